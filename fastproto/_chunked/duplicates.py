"""Duplicates and conflicts across chunks, exactly.

Hashes meet first, to clear the rows that have no twin. The other rows' coordinates then meet, so
that no hash is trusted. A chunk sends one *ballot* for its equal rows of one class, which keeps a
row that is repeated millions of times from flooding its bucket.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastproto._chunked.chunk import Chunk, Chunks
from fastproto._equal_rows import first_equal_rows, hash_rows
from fastproto._kernels import kernels
from fastproto._progress import Crew
from fastproto._selection import Fate
from fastproto._standing import elect_standing

HASH_BYTES = 32  # of memory for each hash in a bucket
BALLOT_BYTES = 200  # likewise, besides two copies of its coordinates


class Ballots(NamedTuple):
    rows: NDArray[np.int64]  # the first of the rows that each speaks for, ascending
    codes: NDArray[np.int32]
    votes: NDArray[np.int64]
    points: NDArray


class Verdicts(NamedTuple):
    rows: NDArray[np.int64]  # the ballots'
    standing: NDArray[np.int64]
    conflict: NDArray[np.bool_]


def find_standing(chunks: Chunks, survivors: NDArray[np.int64] | None) -> None:
    """Give each chunk its "fates", with standing rows REDUNDANT, and any "standing" that moved.

    If there are `survivors` of an editor, the other rows are noise.
    """
    chunks.update(_set_fates, Fate.REDUNDANT if survivors is None else Fate.NOISE)
    if survivors is not None:
        chunks.update(_revive, rows=survivors)
    buckets = chunks.pieces_for(chunks.count * HASH_BYTES)
    chunks.exchange(_send_hashes, _find_repeats, _make_ballots, buckets, "finding duplicates")
    if ballots := sum(chunks.ask(_count_ballots)):
        buckets = chunks.pieces_for(ballots * (BALLOT_BYTES + 2 * chunks.point_bytes))
        chunks.exchange(_send_ballots, _elect, _take_verdicts, buckets, "settling duplicates")


def standing_places(chunk: Chunk) -> NDArray[np.int64]:
    return np.flatnonzero(chunk.state["fates"] == Fate.REDUNDANT)


def _set_fates(chunk: Chunk, fate: np.uint8) -> None:
    chunk.state["fates"] = np.full(chunk.count, fate, np.uint8)


def _revive(chunk: Chunk, places: NDArray[np.int64]) -> None:
    fates = chunk.state["fates"].copy()
    fates[places] = Fate.REDUNDANT
    chunk.state["fates"] = fates


def _hashes(chunk: Chunk, places: NDArray[np.int64]) -> NDArray[np.uint64]:
    return hash_rows(chunk.rows.take(places), chunk.crew).view(np.uint64)


def _bucket_of(hashes: NDArray[np.uint64], buckets: int) -> NDArray[np.int64]:
    """By the low bits, as `first_equal_rows` spreads a bucket's rows by the high ones."""
    return ((hashes & (2**32 - 1)) * buckets >> 32).astype(np.int64)


def _deal(hashes: NDArray[np.uint64], buckets: int) -> list[NDArray[np.int64]]:
    """For each bucket, where its hashes are, ascending."""
    homes = _bucket_of(hashes, buckets)
    order = np.argsort(homes.astype(np.min_scalar_type(buckets)), kind="stable")
    return np.split(order, np.cumsum(np.bincount(homes, minlength=buckets))[:-1])


def _send_hashes(chunk: Chunk, buckets: int) -> list[NDArray[np.uint64]]:
    hashes = np.sort(_hashes(chunk, standing_places(chunk)))
    third = np.zeros(len(hashes), bool)
    third[2:] = hashes[2:] == hashes[:-2]
    hashes = hashes[~third]  # two show a repeat as well as any number
    return [hashes[some] for some in _deal(hashes, buckets)]


def _among(hashes: NDArray[np.uint64], ascending: NDArray[np.uint64]) -> NDArray[np.bool_]:
    if not len(ascending):
        return np.zeros(len(hashes), bool)
    return ascending.take(np.searchsorted(ascending, hashes), mode="clip") == hashes


def _find_repeats(pieces: list[NDArray[np.uint64]]) -> list[NDArray[np.uint64]]:
    hashes = np.concatenate(pieces)
    hashes.sort()
    repeats = hashes[1:][hashes[1:] == hashes[:-1]]
    return [piece[_among(piece, repeats)] for piece in pieces]


def _make_ballots(chunk: Chunk, replies: list[NDArray[np.uint64]]) -> None:
    """The "suspects" are the places whose hash repeats. Each is given the place of its ballot."""
    repeats = np.sort(np.concatenate(replies))
    suspects = ballots = np.empty(0, np.int64)
    if len(repeats):
        places = standing_places(chunk)
        suspects = places[_among(_hashes(chunk, places), repeats)]
        firsts = first_equal_rows(chunk.rows.take(suspects), chunk.crew)
        kinds = firsts << 32 | chunk.state["codes"][suspects]
        _, leaders, kind = np.unique(kinds, return_index=True, return_inverse=True)
        ballots = suspects[leaders[kind]]
    chunk.state["suspects"] = suspects.astype(np.int32)
    chunk.state["ballots"] = ballots.astype(np.int32)


def _count_ballots(chunk: Chunk) -> int:
    return int(np.count_nonzero(chunk.state["suspects"] == chunk.state["ballots"]))


def _send_ballots(chunk: Chunk, buckets: int) -> list[Ballots]:
    votes = np.bincount(chunk.state["ballots"])
    places, codes = np.flatnonzero(votes), chunk.state["codes"]
    dealt = (places[some] for some in _deal(_hashes(chunk, places), buckets))
    return [
        Ballots(chunk.offset + some, codes[some], votes[some], chunk.points(some)) for some in dealt
    ]


def _elect(pieces: list[Ballots]) -> list[Verdicts]:
    rows, codes, votes, points = map(np.concatenate, zip(*pieces, strict=True))
    winners = np.empty(0, np.int64)
    if len(rows):
        seen = kernels.Rows(points, kernels.Metric.EUCLIDEAN)
        winners = elect_standing(first_equal_rows(seen, Crew()), codes, votes)
    cuts = np.cumsum([len(piece.rows) for piece in pieces])[:-1]
    columns = (np.split(column, cuts) for column in (rows, rows[winners], codes != codes[winners]))
    return list(map(Verdicts, *columns))


def _take_verdicts(chunk: Chunk, replies: list[Verdicts]) -> None:
    rows, winners, conflict = map(np.concatenate, zip(*replies, strict=True))
    verdict_at = np.empty(chunk.count, np.int64)
    verdict_at[rows - chunk.offset] = np.arange(len(rows))
    suspects, verdicts = chunk.state["suspects"], verdict_at[chunk.state["ballots"]]
    moved = winners[verdicts] - chunk.offset != suspects
    fates = chunk.state["fates"].copy()
    fates[suspects[moved]] = np.where(conflict[verdicts[moved]], Fate.CONFLICT, Fate.DUPLICATE)
    chunk.state["fates"], chunk.state["standing"] = fates, winners[verdicts]


def standing_rows(chunk: Chunk) -> NDArray[np.int64]:
    """For each row, the row that stands for it."""
    standing = np.arange(chunk.offset, chunk.offset + chunk.count)
    if "standing" in chunk.state:
        standing[chunk.state["suspects"]] = chunk.state["standing"]
    return standing
