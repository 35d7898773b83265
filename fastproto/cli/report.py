"""The HTML report and the picture. All of the user's text passes through `escape`."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import fastproto as fp
from fastproto import plot
from fastproto._files import atomic_write
from fastproto.cli import summary
from fastproto.cli.audit import Audit
from fastproto.cli.dataset import LabelledDataset
from fastproto.cli.source import Kind

_SUSPECTS = 25
_WIDE, _HALF = (10, 6), (5.6, 3.6)  # inches
_PLOT_STYLE = {"axes.spines.top": False, "axes.spines.right": False, "axes.edgecolor": "#888888"}

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1d2430; background: white;
       max-width: 1040px; margin: 2.5rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.7rem; margin: 0 0 .6rem }
h2 { font-size: 1.15rem; margin: 2rem 0 .3rem }
p { margin: .15rem 0; color: #4a5463 }
img { display: block; max-width: 100%; margin-top: 1rem }
.beside { display: flex; flex-wrap: wrap; gap: 0 2rem }
.beside section { flex: 1 1 22rem; max-width: 42rem }
.scroll { overflow: auto; margin-top: .7rem }
.beside .scroll { max-height: 24rem }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .7rem; text-align: left; border-bottom: 1px solid #e4e7ec }
th { position: sticky; top: 0; background: #f3f5f8; white-space: nowrap }
td { min-width: 4rem }
.number { text-align: right; white-space: nowrap }
i { display: inline-block; width: .7em; height: .7em; border-radius: 50%; margin-right: .5em }
</style>
"""


def _render(draw: Callable[[Axes], Any], size: tuple[float, float], kind: str = "png") -> bytes:
    # The default style first: a user's own might send the labels through TeX.
    with style.context(["default", _PLOT_STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(figsize=size, layout="constrained")
        draw(figure.subplots())
        figure.savefig(buffer := io.BytesIO(), format=kind, dpi=150)
    return buffer.getvalue()


def _prototypes(data: LabelledDataset, selection: fp.Selection) -> Callable[[Axes], Any]:
    scaled = f" ({data.scaling.kind} scale)" if data.scaling else ""
    columns = [name + scaled for name in data.dimensions]
    return lambda ax: plot.prototypes(data.X, data.labels.values, selection, columns=columns, ax=ax)


def write_plot(path: Path, data: LabelledDataset, selection: fp.Selection) -> None:
    data.source.workspace.announce("drawing")
    picture = _render(_prototypes(data, selection), _WIDE, path.name[-3:].lower())
    with atomic_write(path) as draft:
        draft.write_bytes(picture)


def write_report(path: Path, audit: Audit, facts: summary.Facts, curve: Any) -> None:
    data = audit.data
    data.source.workspace.announce("drawing")
    charts = [
        _section(
            "Risk",
            "Above 1, a row lies nearer to another class than to its own: it is on a border, "
            "or its label is wrong.",
            _image(lambda ax: plot.risk_histogram(audit.risk, ax=ax), _HALF, "Histogram of risk"),
        )
    ]
    if curve is not None:
        words = "From a second selection that did not see a fifth of the rows, tested on those."
        picture = _image(lambda ax: plot.accuracy_curve(curve, ax=ax), _HALF, "Accuracy by size")
        charts.append(_section("Size and accuracy", words, picture))
    title = escape(data.source.path.name)
    page = [
        _HEAD,
        f"<title>{title}: fastproto {facts['command']}</title><p>{title}</p>",
        f"<h1>{escape(summary.headline(facts))}</h1>",
        *(f"<p>{escape(line)}</p>" for line in summary.details(facts)),
        _image(_prototypes(data, audit.selection), _WIDE, "The rows, with the kept ones marked"),
        f'<div class="beside">{"".join(charts)}{_classes(data, facts)}</div>',
        _suspects(audit),
    ]
    with atomic_write(path) as draft:
        draft.write_text("\n".join(page), encoding="utf-8", errors="replace")


def _image(draw: Callable[[Axes], Any], size: tuple[float, float], description: str) -> str:
    picture = base64.b64encode(_render(draw, size)).decode()
    return f'<img alt="{description}" src="data:image/png;base64,{picture}">'


def _section(title: str, words: str, body: str) -> str:
    return f"<section><h2>{title}</h2><p>{words}</p>{body}</section>"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]], numbers: range) -> str:
    """The cells are HTML already; the columns in `numbers` align right."""

    def line(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(
            f"<{tag}{' class=number' * (at in numbers)}>{cell}</{tag}>"
            for at, cell in enumerate(cells)
        )

    body = "\n".join(line(row, "td") for row in rows)
    return f'<div class="scroll"><table>{line(header, "th")}\n{body}</table></div>'


def _badges(data: LabelledDataset) -> dict[str, str]:
    """Each label beside its colour in the picture."""
    names = data.labels.names
    return {
        name: f'<i style="background: {colour}"></i>{escape(name)}'
        for name, colour in zip(names, plot.class_colours(len(names)), strict=True)
    }


def _classes(data: LabelledDataset, facts: summary.Facts) -> str:
    badges = _badges(data)
    rows = [
        [badges[str(label)], f"{rows:,}", f"{kept:,}", f"{kept / rows:.1%}"]
        for label, rows, kept in (one.values() for one in facts["classes"])
    ]
    table = _table([escape(data.label_name), "rows", "kept", "share kept"], rows, range(1, 4))
    return _section("Classes", f"{len(rows):,} in all, coloured as in the picture.", table)


def _suspects(audit: Audit) -> str:
    data, codes = audit.data, audit.data.labels.codes
    # A row alone in its class has an infinite risk, which says nothing about its label.
    alone = np.isinf(audit.risk) & ~audit.conflict
    risky = np.flatnonzero((audit.risk > 1) & ~alone)
    worst = risky[np.argsort(-audit.risk[risky], kind="stable")[:_SUSPECTS]]
    title = "Most suspicious rows"
    if not len(worst):
        return _section(title, "None: no row lies nearer to another class than to its own.", "")
    known_by = [one for one in data.carried if one.kind not in (Kind.VECTOR, Kind.EMPTY)][:3]
    known_by += [one for one in data.features if one.kind is not Kind.VECTOR][: 4 - len(known_by)]
    fields = ", ".join(f"left({column.key}::VARCHAR, 120)" for column in known_by)
    picked = data.source.pick(data.rows[worst], known_by, listed=worst)
    cells = data.source.workspace.rows(f"SELECT listed, {fields} FROM {picked}")
    badges = list(_badges(data).values())
    rows = [
        [
            str(data.rows[row]),
            "conflict" if np.isinf(audit.risk[row]) else f"{audit.risk[row]:,.2f}",
            badges[codes[row]],
            badges[codes[audit.enemy[row]]],
            audit.selection.fate[row],
            *(escape(cell or "") for cell in own),
        ]
        for row, *own in cells
    ]
    header = ["row", "risk", "labelled", "lies nearest to", "fate"]
    table = _table([*header, *(escape(column.name) for column in known_by)], rows, range(2))
    words = "The highest risks, whose labels are worth checking. Rows count from 0."
    return _section(title, words, table)
