# All the kernels as one unit, so that the compiler inlines across them. builds/ compiles it once
# for each instruction set.

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_RawFree, PyMem_RawRealloc
from cpython.pyport cimport PY_SSIZE_T_MAX
from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock,
    PyThread_release_lock, PyThread_type_lock,
)
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN, copysign, fabs, frexp, ldexp, nextafter, sqrt
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memchr, memcmp, memcpy, memset

import numpy as np

cnp.import_array()

include "lanes.pyx"
include "memory.pyx"
include "metrics.pyx"
include "rows.pyx"
include "distances.pyx"
include "bytes.pyx"
include "hits.pyx"
include "network.pyx"
include "ordering.pyx"
include "collector.pyx"
include "insertion.pyx"

include "tree.pyx"
include "branch.pyx"
include "box_split.pyx"
include "centres.pyx"
include "ball_split.pyx"
include "spreading.pyx"
include "codes.pyx"
include "twins.pyx"

include "walk.pyx"
include "scan.pyx"
include "ranking.pyx"
include "guesses.pyx"
include "survivors.pyx"
include "screen.pyx"
include "rules.pyx"
include "traversal.pyx"
include "alone.pyx"
include "homes.pyx"
include "walker.pyx"
include "reach.pyx"
include "lists.pyx"
include "search.pyx"
include "quick.pyx"
include "mutual.pyx"

include "duplicates.pyx"
include "labels.pyx"
include "sums.pyx"
include "claims.pyx"
include "shadows.pyx"
include "stored.pyx"
include "offerer.pyx"
include "growth.pyx"
include "winners.pyx"
include "sweeps.pyx"
include "lookahead.pyx"
include "votes.pyx"
include "dealing.pyx"
include "contest.pyx"
include "squeeze.pyx"
include "pruning.pyx"
include "pairs.pyx"
include "gaps.pyx"
include "entries.pyx"
include "duels.pyx"
