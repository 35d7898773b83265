import numpy as np
import pytest

import fastproto as fp

X = np.arange(1.0, 19).reshape(6, 3)
y = [0, 0, 0, 1, 1, 1]

TAKES_ROWS = {
    "pairwise X": lambda rows, **options: fp.pairwise_distances(rows, **options),
    "pairwise Y": lambda rows, **options: fp.pairwise_distances(X, rows, **options),
    "Index": lambda rows, **options: fp.Index(rows, **options),
    "query": lambda rows, **options: fp.Index(X, **options).query(rows),
    "query_radius": lambda rows, **options: fp.Index(X, **options).query_radius(rows, 1),
    "risk": lambda rows, **options: fp.risk(rows, y, **options),
    "condense": lambda rows, **options: fp.condense(rows, y, **options),
    "verify": lambda rows, **options: fp.verify(rows, y, [0, 3], **options),
}
every_call = pytest.mark.parametrize("call", TAKES_ROWS.values(), ids=TAKES_ROWS)


@every_call
@pytest.mark.parametrize(
    ("value", "dtype", "cause"),
    [
        *[(np.nan, dtype, "NaN") for dtype in ("float64", "float32", "float16", object)],
        *[(-np.inf, dtype, "infinity") for dtype in ("float64", "float32", "float16")],
        (np.nextafter(1e150, np.inf), "float64", "1e150"),
        (-1e200, "longdouble", "1e150"),
        (None, object, "missing"),
    ],
)
def test_a_bad_value_is_named_with_its_place(call, value, dtype, cause):
    rows = X.astype(dtype)
    rows[4, 2] = rows[5, 0] = value
    with pytest.raises(ValueError, match=f"{cause}.*row 4, column 2"):
        call(rows)


def test_the_first_bad_value_is_named_on_any_threads():
    rows = np.zeros((300_000, 9), np.float32)
    rows[123_456:, 8] = np.nan
    with pytest.raises(ValueError, match="row 123456, column 8"):
        fp.Index(rows, n_jobs=4)


@every_call
def test_a_zero_row_has_no_cosine(call):
    with pytest.raises(ValueError, match=r"row 2 .* zero"):
        call(X * [[1], [1], [0], [1], [1], [1]], metric="cosine")


@every_call
@pytest.mark.parametrize(
    ("rows", "error", "cause"),
    [
        (X[:0], ValueError, "no rows"),
        ([], ValueError, "no rows"),
        (X[:, :0], ValueError, "columns"),
        (X[None], ValueError, "2-d"),
        (3.0, ValueError, "2-d"),
        ([[1, 2, 3], [1]], ValueError, "differ in length"),
        (np.ma.masked_equal(X, 5), ValueError, "row 1, column 1"),
        (X.astype(str), TypeError, "numeric"),
        (X.astype(complex), TypeError, "numeric"),
        (X.astype("int64").astype("datetime64[s]"), TypeError, "numeric"),
        (np.array([[1, "a", 2]], object), TypeError, "row 0, column 1"),
    ],
)
def test_rows_of_the_wrong_form(call, rows, error, cause):
    with pytest.raises(error, match=cause):
        call(rows)


@every_call
def test_sparse_rows(call):
    with pytest.raises(TypeError, match="sparse"):
        call(pytest.importorskip("scipy.sparse").csr_array(X))


@every_call
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"metric": "hamming"}, "hamming.*euclidean.*cosine.*manhattan.*chebyshev"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"n_jobs": 1.5}, "n_jobs"),
        ({"progress": "yes"}, "progress"),
    ],
)
def test_bad_common_options(call, options, cause):
    with pytest.raises(ValueError, match=cause):
        call(X, **options)


@pytest.mark.parametrize("call", [fp.risk, fp.condense, lambda X, y: fp.verify(X, y, [0])])
@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (y[:5], "lengths differ"),
        ([7] * 6, "one class"),
        (np.ones((6, 2)), "1-d"),
        ([0, 0, 1, np.nan, 1, 1], "missing label at row 3"),
        (["a", "a", "b", None, "b", "b"], "missing label at row 3"),
        (["a", "a", "b", np.nan, "b", "b"], "missing label at row 3"),
    ],
)
def test_bad_labels(call, labels, cause):
    with pytest.raises(ValueError, match=cause):
        call(X, labels)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: fp.Index(X, algorithm="tree"), "auto.*ball_tree"),
        (lambda: fp.Index(X, metric="sqeuclidean"), "unknown metric"),
        (lambda: fp.Index(X, leaf_size=0), "leaf_size"),
        (lambda: fp.Index(X[0]), "2-d"),
        (lambda: fp.Index(np.broadcast_to(1.0, (2**31, 1))), "limit"),
        (lambda: fp.Index(np.broadcast_to(1.0, (2, 2**30))), "limit"),
        (lambda: fp.Index(X).query(X[:, :2]), "widths differ"),
        (lambda: fp.pairwise_distances(X, X[:, :2]), "widths differ"),
        (lambda: fp.Index(X).query(X, k=7), "k=7 is too large"),
        (lambda: fp.Index(X).query(k=6), "k=6 is too large"),
        (lambda: fp.Index(X[:1]).query(), "too large"),
        (lambda: fp.Index(X).work(X, k=2**70), "too large"),
        (lambda: fp.Index(X).query(k=0), "k must be"),
        (lambda: fp.Index(X).query(k=1.5), "k must be"),
        (lambda: fp.Index(X).query_radius(X, -1), "radius"),
        (lambda: fp.Index(X).query_radius(X, np.nan), "radius"),
        (lambda: fp.Index(X).query_radius(X, [1, 2]), "each of 6 queries"),
        (lambda: fp.condense(X, y, method="cnn"), "stolp.*hart.*fcnn"),
        (lambda: fp.condense(X, y, tolerance=1.5), "tolerance"),
        (lambda: fp.condense(X, y, tolerance=np.nan), "tolerance"),
        (lambda: fp.condense(X, y, max_risk=-1), "max_risk"),
        (lambda: fp.condense(X, y, method="hart", max_risk=1), "max_risk"),
        (lambda: fp.condense(X, y, start=[6]), "row 6"),
        (lambda: fp.condense(X, y, start=[0.5]), "integers"),
        (lambda: fp.verify(X, y, [-1]), "row -1"),
        (lambda: fp.verify(X, y, []), "empty"),
        (lambda: fp.verify(X[1:], y[1:], fp.condense(X, y)), "lengths differ"),
        (lambda: fp.verify(X, y, fp.condense(X, y), metric="cosine"), "differs"),
    ],
)
def test_bad_arguments(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@every_call
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_callers_rows_are_left_alone(call, metric):
    rows = X.copy()
    call(rows, metric=metric)
    assert rows.flags.writeable
    assert rows.tolist() == X.tolist()


def test_a_column_of_vectors_is_named():
    cells = np.fromiter(X, object)
    with pytest.raises(TypeError, match=r"sequence at row 0: .*np\.stack"):
        fp.condense(cells, y)


def test_large_integer_labels_in_a_list_are_not_rounded():
    labels = [1, 1, 2**63, 2**63, 2**63 + 1, 2**63 + 1]
    assert fp.Model(X, labels, fp.condense(X, labels)).predict(X).tolist() == labels
