"""Labels as class numbers, in order of first appearance, so that their spelling changes nothing."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastproto._kernels import kernels
from fastproto._validation import check_label_array


class Labels(NamedTuple):
    codes: NDArray[np.int32]  # each row's class
    names: NDArray  # each class's label


def number_by_appearance(values: NDArray) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """Number the distinct values as they first appear. Returns the numbers, and the first rows."""
    if values.dtype.kind in "OT":
        seen: dict[object, int] = {}
        numbers = np.empty(len(values), np.int32)
        for start in range(0, len(values), 2**16):
            part = values[start : start + 2**16].tolist()
            for value in dict.fromkeys(part):
                seen.setdefault(value, len(seen))
            numbers[start : start + 2**16] = np.fromiter(map(seen.__getitem__, part), np.int32)
        values = numbers
    elif values.dtype.kind == "b":  # any nonzero byte is true
        values = values.astype(np.uint8)
    elif values.dtype.kind not in "iuUS":  # equal values may differ in their bytes, as 0 and -0 do
        values = np.searchsorted(np.unique(values), values)
    return kernels.number_cells(np.ascontiguousarray(values))


def encode_labels(y: ArrayLike, count: int, *, classes: int = 2) -> Labels:
    """Check and number the labels, of which there must be at least `classes` kinds."""
    labels = check_label_array(y, count)
    codes, firsts = number_by_appearance(labels)
    check_class_count(labels[firsts], classes)
    return Labels(codes, labels[firsts])


def check_class_count(names: NDArray, classes: int = 2) -> None:
    if len(names) < classes:
        raise ValueError(f"y has only one class ({names.tolist()[0]!r}); two are needed")


def rows_by_class(codes: NDArray[np.int32]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The rows by class and then by number, and where each class ends."""
    sizes = np.bincount(codes, minlength=1)
    cursors = np.cumsum(sizes) - sizes
    return kernels.order_by_class(np.ascontiguousarray(codes, np.int32), cursors), cursors


def members_of_classes(codes: NDArray[np.int32]) -> list[NDArray[np.int64]]:
    """Each class's rows, ascending."""
    order, ends = rows_by_class(codes)
    return np.split(order, ends[:-1])
