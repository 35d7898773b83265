"""Which rows a set of prototypes misclassifies."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastproto._auto import best_tree
from fastproto._chunked.stream import stream
from fastproto._chunked.verify import verify_chunks
from fastproto._helpers import leaving_no_thread
from fastproto._labels import encode_labels
from fastproto._memory import Table, streaming_limit
from fastproto._owners import misclassified
from fastproto._progress import Progress
from fastproto._selection import Selection, metric_for, selected_rows
from fastproto._validation import check_crew, check_rows


@leaving_no_thread()
def verify(
    X: ArrayLike,
    y: ArrayLike,
    selection: Selection | ArrayLike,
    *,
    metric: str | None = None,
    n_jobs: int | None = None,
    progress: Progress = None,
    memory_limit: int | str | None = None,
) -> NDArray[np.int64]:
    """The rows, ascending, whose nearest selected row is not strictly one of their own class.

    Data that does not fit in `memory_limit` (bytes, or as "2GB") is read in chunks.

    >>> verify([[0], [1], [2]], ["a", "a", "b"], [0, 2])
    array([1])
    """
    crew, metric = check_crew(n_jobs, progress), metric_for(selection, metric)
    table = Table.of(X, metric, crew)
    kept = selected_rows(selection, table.count)
    if limit := streaming_limit(table, "verify", memory_limit, indexed=len(kept)):
        with stream(table, y, crew, limit) as chunks:
            return verify_chunks(chunks, kept)
    rows = check_rows(table.X, metric, crew)
    codes = encode_labels(y, len(rows)).codes
    tree = best_tree(rows.take(kept), crew, tags=codes[kept])
    return misclassified(tree, codes[kept], rows, codes, crew)
