"""Pictures of a selection, with Matplotlib. Each function draws on `ax`, or on a new figure."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastproto._extras import needs
from fastproto._labels import encode_labels
from fastproto._selection import Selection, metric_for, selected_rows
from fastproto._validation import check_array

with needs("plot"):
    from matplotlib import colormaps, colors, ticker
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

__all__ = ["accuracy_curve", "class_colours", "prototypes", "risk_histogram"]

_MOST_POINTS = 60_000  # more only take longer to draw
_MOST_CELLS = 4_000_000
_LEGEND_CLASSES = 12
_BLUE, _RED, _GREY = "#2f6db3", "#c8402f", "#777777"


def class_colours(count: int) -> list[str]:
    """The colours that `prototypes` gives to this many classes, in the sorted order of labels."""
    if count <= 10:
        return [colors.to_hex(colormaps["tab10"](at)) for at in range(count)]
    steps = np.arange(count)  # by the golden ratio, so that no two in a row are alike
    hsv = np.column_stack([steps * 0.618034 % 1, 0.85 - 0.3 * (steps % 2), 0.9 - steps % 3 / 7])
    return [colors.to_hex(tuple(rgb)) for rgb in colors.hsv_to_rgb(hsv)]


def prototypes(
    X: ArrayLike,
    y: ArrayLike,
    selection: Selection | ArrayLike,
    *,
    columns: list[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The rows as pale dots and the selected ones as solid dots, coloured by class.

    Wider data is projected on its first two principal components. Of more than 60,000 rows, or
    prototypes, a sample is drawn. `columns` names the axes.
    """
    array = check_array(X)
    labels = encode_labels(y, len(array), classes=1)
    kept = selected_rows(selection, len(array))
    order = _sorted_order(labels.names)
    palette = colors.to_rgba_array(class_colours(len(order)))
    tints = palette[np.argsort(order)]
    generator = np.random.default_rng(0)
    most = min(_MOST_POINTS, max(5000, _MOST_CELLS // array.shape[1]))
    shown = generator.choice(len(array), min(len(array), most), replace=False)
    marked = generator.permutation(kept)[: max(1, len(kept) * len(shown) // len(array), most // 4)]
    drawn = array[np.concatenate([shown, marked])].astype(float)
    if metric_for(selection, None) == "cosine":
        drawn /= np.linalg.norm(drawn, axis=1, keepdims=True)
    columns = list(getattr(X, "columns", [])) if columns is None else columns
    points, titles = _flattened(drawn, [str(name) for name in columns] or ["x0", "x1"])

    ax = ax or _new_axes()
    dots, marks = np.split(points, [len(shown)])
    dot, mark = np.clip(50_000 / len(dots), 2, 16), np.clip(14_000 / len(marks), 4, 36)
    pale, solid = tints[labels.codes[shown]], tints[labels.codes[marked]]
    ax.scatter(dots[:, 0], dots[:, 1], s=dot, c=pale, alpha=0.3, lw=0, rasterized=True)
    ax.scatter(marks[:, 0], marks[:, 1], s=mark, c=solid, edgecolors="#222222", lw=mark / 45)
    ax.set_xlabel(titles[0], parse_math=False)
    ax.set_ylabel(titles[1], parse_math=False)
    ax.set_title(f"{len(kept):,} of {len(array):,} rows kept (solid dots)", loc="left")
    if len(order) <= _LEGEND_CLASSES:
        handles = [Line2D([], [], marker="o", ls="", color=colour) for colour in palette]
        legend = ax.legend(
            handles, ["."] * len(order), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
        )
        # Set afterwards, as Matplotlib gives a meaning to "$" and to a leading "_".
        for text, name in zip(legend.get_texts(), labels.names[order], strict=True):
            text.set(text=_shortened(str(name)), parse_math=False)
    return ax


def risk_histogram(ratio: Any, *, ax: Axes | None = None) -> Axes:
    """How many rows have each risk. Takes the result of `fastproto.risk`, or its `ratio`."""
    ratio = np.asarray(getattr(ratio, "ratio", ratio), float)
    edges = np.linspace(0, 3, 61)
    # Bins closed on the right, so that a risk of exactly 1 is not drawn as above it.
    counts = np.bincount(np.searchsorted(edges[1:-1], ratio), minlength=len(edges) - 1)
    ax = ax or _new_axes()
    tints = [_RED if edge > 0.99 else _BLUE for edge in edges[:-1]]
    ax.bar(edges[:-1], counts, np.diff(edges), align="edge", color=tints, log=True, lw=0)
    ax.set_xticks([0, 0.5, 1, 1.5, 2, 2.5, 3], ["0", "0.5", "1", "1.5", "2", "2.5", "3+"])
    ax.set_ylim(bottom=0.7)
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.yaxis.set_minor_formatter(ticker.NullFormatter())
    ax.set(xlabel="risk: distance to own class / distance to another", ylabel="rows")
    ax.set_title(f"{np.mean(ratio > 1):.1%} of rows have a risk above 1", loc="left")
    return ax


def accuracy_curve(curve: Any, *, ax: Axes | None = None) -> Axes:
    """Held-out accuracy against size. Takes the result of `fastproto.accuracy_curve`."""
    ax = ax or _new_axes()
    ax.plot(curve.sizes, curve.accuracy, "o-", color=_BLUE, markersize=3, label="selected rows")
    ax.plot(curve.sizes, curve.random, "o-", color=_GREY, markersize=3, label="random rows")
    ax.axhline(curve.full, color=_RED, ls="--", lw=1, label="all rows")
    ax.set(xscale="log", xlabel="rows kept", ylabel="1-NN accuracy on held-out rows")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.xaxis.set_minor_formatter(ticker.LogFormatter())
    ax.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    ax.set_title(f"{curve.accuracy[-1]:.1%} accurate; {curve.full:.1%} with all rows", loc="left")
    ax.legend(frameon=False, loc="lower right")
    return ax


def _new_axes() -> Axes:
    from matplotlib import pyplot  # it chooses a window system, which a given `ax` never needs

    return pyplot.subplots(layout="constrained")[1]


def _sorted_order(names: NDArray[Any]) -> NDArray[np.intp]:
    return np.argsort(names.astype(str) if names.dtype == object else names)


def _shortened(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= 24 else text[:23] + "\N{HORIZONTAL ELLIPSIS}"


def _flattened(points: NDArray[Any], names: list[str]) -> tuple[NDArray[Any], list[str]]:
    """The points in two dimensions, and a name for each."""
    if points.shape[1] == 2:
        return points, names
    if points.shape[1] == 1:
        jitter = np.random.default_rng(0).random(len(points))
        return np.column_stack([points, jitter]), [names[0], "spread at random"]
    centred = points - points.mean(axis=0)
    # Subspace iteration: its time grows with the width, not with the width's square.
    axes = np.random.default_rng(0).normal(size=(points.shape[1], 8))
    for _ in range(6):
        axes = np.linalg.qr(centred.T @ np.linalg.qr(centred @ axes).Q).Q
    left, spreads, _ = np.linalg.svd(centred @ axes, full_matrices=False)
    shares = np.square(spreads[:2] / (np.linalg.norm(centred) or 1))
    titles = [f"principal component {at + 1} ({shares[at]:.0%} of variance)" for at in (0, 1)]
    return left[:, :2] * spreads[:2], titles
