"""Labels as class numbers, in order of first appearance, so that their spelling changes nothing."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastproto._equal_rows import first_equal_rows
from fastproto._kernels import kernels
from fastproto._progress import Crew
from fastproto._validation import check_label_array


class Labels(NamedTuple):
    codes: NDArray[np.int32]  # each row's class
    names: NDArray  # each class's label


def number_by_appearance(values: NDArray) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """Number the distinct values as they first appear. Returns the numbers, and the first rows."""
    count = len(values)
    if values.dtype.kind in "biu" and int(values.max()) - int(values.min()) < max(count, 256):
        small = values.astype(np.int64)
        small -= small.min()
    elif values.dtype.kind == "U" and values.itemsize:  # as rows of character codes
        letters = np.ascontiguousarray(values).view(np.int32).reshape(count, -1)
        small = first_equal_rows(kernels.Rows(letters, kernels.Metric.EUCLIDEAN), Crew())
    elif values.dtype.kind in "OUST":
        seen: dict[object, int] = {}
        small = np.empty(count, np.int64)
        for start in range(0, count, 2**16):
            part = values[start : start + 2**16].tolist()
            for value in dict.fromkeys(part):
                seen.setdefault(value, len(seen))
            small[start : start + 2**16] = np.fromiter(map(seen.__getitem__, part), np.int64)
    else:
        small = np.searchsorted(np.unique(values), values)
    firsts = np.full(small.max() + 1, count)
    np.minimum.at(firsts, small, np.arange(count))
    present = np.flatnonzero(firsts < count)
    order = present[np.argsort(firsts[present])]
    numbers = np.empty(len(firsts), np.int32)
    numbers[order] = np.arange(len(order))
    return numbers[small], firsts[order]


def encode_labels(y: ArrayLike, count: int, *, classes: int = 2) -> Labels:
    """Check and number the labels, of which there must be at least `classes` kinds."""
    labels = check_label_array(y, count)
    codes, firsts = number_by_appearance(labels)
    check_class_count(labels[firsts], classes)
    return Labels(codes, labels[firsts])


def check_class_count(names: NDArray, classes: int = 2) -> None:
    if len(names) < classes:
        raise ValueError(f"y has only one class ({names.tolist()[0]!r}); two are needed")


def members_of_classes(codes: NDArray[np.int32]) -> list[NDArray[np.int64]]:
    """Each class's rows, ascending."""
    sizes = np.bincount(codes)
    order = np.argsort(codes.astype(np.min_scalar_type(len(sizes))), kind="stable")  # radix sort
    return np.split(order, np.cumsum(sizes)[:-1])
