from enum import IntEnum
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Int32s: TypeAlias = NDArray[np.int32]
_Int64s: TypeAlias = NDArray[np.int64]

CELL_TYPES: list[np.dtype]
LARGEST_MAGNITUDE: float
NEGLIGIBLE: float

class Metric(IntEnum):
    EUCLIDEAN = 0
    COSINE = 1
    MANHATTAN = 2
    CHEBYSHEV = 3

class Bounds(IntEnum):
    NO_BOUNDS = 0
    BOXES = 1
    BALLS = 2

class Goal(IntEnum):
    NEAREST = 0
    FARTHEST = 1
    WITHIN = 2
    COUNT = 3
    REACHED = 4

class Rows:
    array: NDArray
    norms: _Floats | None
    subset: _Int64s | None
    width: int
    metric: Metric
    def __init__(
        self,
        array: NDArray,
        metric: Metric,
        norms: _Floats | None = None,
        subset: _Int64s | None = None,
    ) -> None: ...
    def __len__(self) -> int: ...
    def take(self, rows: NDArray[np.integer]) -> Rows: ...
    def read(self, start: int, stop: int) -> _Floats: ...
    def in_range(self, start: int, stop: int) -> bool: ...

def row_norms(rows: Rows, out: _Floats, start: int, stop: int) -> None: ...
def pairwise(
    left: Rows, right: Rows, out: _Floats, keys: bool, start: int, stop: int, first: int, last: int
) -> None: ...

class Tree:
    rows: Rows | None
    coded: bool
    width: int
    bounds: Bounds
    ids: _Int32s
    tags: _Int32s
    def __init__(
        self,
        rows: Rows,
        bounds: Bounds,
        coded: bool,
        leaf_size: int,
        fan: int,
        tags: _Int32s | None,
    ) -> None: ...
    def __len__(self) -> int: ...
    def store(self, start: int, stop: int) -> None: ...
    def graft(self, branch: Branch) -> list[int]: ...
    def finish(self) -> None: ...
    def replace_rows(self, rows: Rows | None) -> None: ...
    def stored_columns(self) -> NDArray: ...

class Branch:
    size: int
    def __init__(self, tree: Tree, root: int) -> None: ...
    def choose_centres(self) -> bool: ...
    def assign(self, start: int, stop: int) -> None: ...
    def grow(self, whole: bool) -> None: ...

def link_twins(tree: Tree) -> None: ...

class Reach:
    tree: Tree
    keys: _Floats
    def __init__(self, tree: Tree) -> None: ...
    def assign(self, keys: _Floats) -> None: ...
    def refit(self) -> None: ...

class Lists:
    def unload(self, cursors: _Int64s, values: _Floats, ids: _Int64s) -> None: ...

class Search:
    group: int
    most: int
    values: _Floats
    ids: _Int64s
    counts: _Int64s
    gave_up: set[int]
    work: dict[str, int]
    def __init__(
        self,
        tree: Tree,
        queries: Rows,
        goal: Goal,
        k: int,
        leave_out: bool,
        keys: bool,
        limits: _Floats | None,
        tags: _Int32s | None,
        reach: Reach | None,
    ) -> None: ...
    def locate(self, start: int, stop: int) -> None: ...
    def sort(self) -> None: ...
    def run(self, start: int, stop: int, first: int = 0, last: int = -1) -> Lists: ...

def hash_rows(rows: Rows, out: _Int64s, start: int, stop: int) -> None: ...
def find_firsts(
    rows: Rows, hashes: _Int64s, table: _Int32s, out: _Int64s, start: int, stop: int
) -> None: ...
def exact_terms(rows: Rows, start: int, stop: int) -> _Floats: ...

class GrowthState:
    reach: Reach
    misclassified: int
    def __init__(self, tree: Tree, labels: _Int32s, queue: _Int64s | None) -> None: ...
    def add(self, row: int) -> None: ...
    def add_found(self, row: int, keys: _Floats, positions: _Int64s) -> None: ...
    def spoiled_by(
        self, row: int, keys: _Floats, positions: _Int64s, horizon: int
    ) -> list[int]: ...
    def next_wrong(self, place: int) -> int: ...
    def place_of(self, row: int) -> int: ...
    def wrong_rows(self) -> tuple[_Int64s, _Floats, _Int64s]: ...

def nearest_of_each(rows: _Int64s, keys: _Floats, groups: _Int64s) -> _Int64s: ...
def count_votes(
    neighbours: _Int64s,
    labels: _Int32s,
    classes: int,
    k: int,
    own: _Int64s | None,
    steady: bool,
    winners: _Int32s,
    start: int,
    stop: int,
) -> None: ...

OCTAVE: int

def levels_of(keys: _Floats) -> _Int32s: ...
def links_of(
    keys: _Floats, ids: _Int64s, voters: _Int64s, members: _Int64s, selves: _Int64s
) -> _Int32s: ...

class Contest:
    voter_count: int
    member_count: int
    size: int
    score: int
    def __init__(
        self, horizons: _Int32s, weights: _Int32s, labels: _Int32s, size: int, fewest: _Int64s
    ) -> None: ...
    def count(self, side: int, links: _Int32s) -> None: ...
    def link(self, side: int, links: _Int32s) -> None: ...
    def use_curve(self, scores: _Int32s, band: int, shift: int) -> None: ...
    def seat(self, start: int, stop: int) -> None: ...
    def chosen(self) -> _Int64s: ...
    def improve(self, start: int, stop: int) -> None: ...
    def shed(self, out: _Int64s, start: int, stop: int) -> None: ...
