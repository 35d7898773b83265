"""FCNN, Wilson's editing and verification on a `dask.distributed` cluster.

X is a Dask array or DataFrame. y is a Dask array or Series, ordinary labels, or the name of one
of X's columns. Results are those of one machine, and count rows by position, never by a
DataFrame's index. `client` defaults to the current one.
"""

import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastproto._checkpoint import describe_job
from fastproto._chunked.fcnn import condense_chunks
from fastproto._chunked.verify import verify_chunks
from fastproto._editing import EDITORS
from fastproto._extras import needs
from fastproto._progress import Progress
from fastproto._selection import Selection, metric_for, selected_rows, start_rows
from fastproto._validation import METRICS, check_choice, check_crew, check_number

with needs("dask"):
    from distributed import Client

    from fastproto._chunked.partitions import spread
    from fastproto._chunked.wilson import edit_chunks

__all__ = ["condense", "edit", "verify"]

_, _WILSON_K = EDITORS["wilson"]


def condense(
    X: Any,
    y: Any,
    *,
    method: str = "fcnn",
    edit: str | Selection | None = None,
    start: Selection | ArrayLike | None = None,
    tolerance: float = 0.0,
    metric: str | None = None,
    progress: Progress = None,
    checkpoint: str | os.PathLike[str] | None = None,
    client: Client | None = None,
) -> Selection:
    """As `fastproto.condense` with `method="fcnn"`. The checkpoint is a file on this machine."""
    check_choice("method on Dask", method, ["fcnn"])
    tolerance = check_number("tolerance", tolerance, 0, 1)
    if isinstance(edit, Selection):
        metric = metric_for(edit, metric)
    elif edit is not None:
        check_choice("edit on Dask", edit, ["wilson"])
    metric = check_choice("metric", metric_for(start, metric), METRICS)
    with spread(X, y, metric, check_crew(1, progress), client) as chunks:
        start = start_rows(start, chunks.count)
        job = describe_job(method, metric, edit, False, start, None, tolerance)
        edited = edit_chunks(chunks, _WILSON_K) if isinstance(edit, str) else edit
        return condense_chunks(chunks, start, edited, tolerance, checkpoint, job)


def edit(
    X: Any,
    y: Any,
    *,
    method: str = "wilson",
    k: int | None = None,
    metric: str = "euclidean",
    progress: Progress = None,
    client: Client | None = None,
) -> Selection:
    """As `fastproto.edit` with `method="wilson"`. Every chunk visits every worker."""
    check_choice("method on Dask", method, ["wilson"])
    check_choice("metric", metric, METRICS)
    with spread(X, y, metric, check_crew(1, progress), client) as chunks:
        return edit_chunks(chunks, _WILSON_K if k is None else k)


def verify(
    X: Any,
    y: Any,
    selection: Selection | ArrayLike,
    *,
    metric: str | None = None,
    progress: Progress = None,
    client: Client | None = None,
) -> NDArray[np.int64]:
    """As `fastproto.verify`."""
    metric = check_choice("metric", metric_for(selection, metric), METRICS)
    with spread(X, y, metric, check_crew(1, progress), client) as chunks:
        return verify_chunks(chunks, selected_rows(selection, chunks.count))
