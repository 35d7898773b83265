"""What the plots draw."""

import io

import datasets
import numpy as np
import pytest

import fastproto as fp

matplotlib = pytest.importorskip("matplotlib")
plot = pytest.importorskip("fastproto.plot")


@pytest.fixture
def ax():
    from matplotlib.figure import Figure

    return Figure().subplots()


def drawn(ax):
    return [np.asarray(dots.get_offsets()) for dots in ax.collections]


def test_two_columns_are_drawn_as_they_are_in_their_classes_colours(ax):
    X, y = datasets.labelled("clustered", 300, 2)
    selection = fp.condense(X, y)
    rows, marks = drawn(plot.prototypes(X, y, selection, ax=ax))
    assert sorted(rows.tolist()) == sorted(X.tolist())
    colours = dict(zip(np.unique(y), plot.class_colours(3), strict=True))
    painted = map(matplotlib.colors.to_hex, ax.collections[1].get_facecolors())
    assert dict(zip(map(tuple, marks), painted, strict=True)) == {
        tuple(X[row]): colours[y[row]] for row in selection.indices
    }


def test_wide_rows_are_projected_on_the_plane_that_holds_them(ax):
    generator = np.random.default_rng(0)
    flat = generator.normal(size=(50, 2))
    X = flat @ np.linalg.qr(generator.normal(size=(30, 2))).Q.T + 5
    rows, _ = drawn(plot.prototypes(X, flat[:, 0] > 0, [0, 1], ax=ax))
    ours, theirs = (np.sort(fp.pairwise_distances(one), axis=None) for one in (rows, flat))
    assert np.allclose(ours, theirs)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(2, 1), (2, 3), (3, 500)])
def test_degenerate_data(ax, shape):
    rows, _ = drawn(plot.prototypes(np.ones(shape), np.arange(shape[0]), [0], ax=ax))
    assert rows.shape == (shape[0], 2) and np.isfinite(rows).all()


def test_many_rows_are_sampled(ax):
    X, y = datasets.checkerboard(70_000)
    assert list(map(len, drawn(plot.prototypes(X, y, np.arange(500), ax=ax)))) == [60_000, 500]


def test_names_stay_text(ax):
    labels = ["$\\nope$", "_hidden"]
    plot.prototypes([[0, 0], [1, 1]], labels, [0, 1], columns=["$\\bad$", "b"], ax=ax)
    ax.figure.savefig(io.BytesIO())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == labels
    assert ax.get_xlabel() == "$\\bad$"


def test_every_class_has_its_own_colour():
    assert len(set(plot.class_colours(246))) == 246


def test_the_histogram_counts_every_row(ax):
    heights = [
        bar.get_height() for bar in plot.risk_histogram([0, 1, 1.01, 9, np.inf], ax=ax).patches
    ]
    assert (sum(heights[:20]), sum(heights[20:]), heights[-1]) == (2, 3, 2)


def test_the_curve_on_a_new_figure():
    matplotlib.use("agg")
    X, y = datasets.labelled("clustered", 300, 2)
    curve = fp.accuracy_curve(X[:200], y[:200], fp.select(X[:200], y[:200], 30), X[200:], y[200:])
    selected, random, full = plot.accuracy_curve(curve).lines
    matplotlib.pyplot.close()
    assert list(selected.get_ydata()) == list(curve.accuracy)
    assert (list(random.get_ydata()), full.get_ydata()[0]) == (list(curve.random), curve.full)
