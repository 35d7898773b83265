# Rows dealt into parts, which judge one another. A row's *hand* is the number of its part.

from cpython.pycapsule cimport PyCapsule_GetPointer


cdef extern from "numpy/random/bitgen.h":
    ctypedef struct bitgen_t:
        void* state
        uint32_t (*next_uint32)(void* state) noexcept nogil

cdef enum:
    DEALT_AHEAD = 256  # rows that are looked up together, so that their cache misses overlap


def shuffle(capsule, rows, Py_ssize_t start, Py_ssize_t stop):
    """Settles rows[start:stop], from the end, with the very draws of NumPy's `shuffle`.

    Each place swaps with the first draw that, masked to the place's bits, is not beyond it.
    """
    check_range(1, start, stop)
    check_range(start, stop, INT32_MAX)
    cdef bitgen_t bits = (<bitgen_t*>PyCapsule_GetPointer(capsule, "BitGenerator"))[0]
    cdef int64_t* row = int64s(rows, stop)
    cdef uint32_t partners[DEALT_AHEAD]
    cdef uint32_t draw, i, drawn, count, mask = INT32_MAX, place = stop - 1
    with nogil:
        while place >= start:
            while mask >> 1 >= place:
                mask >>= 1
            drawn, count = 0, place - max(<uint32_t>start - 1, mask >> 1)
            count = min(count, <uint32_t>DEALT_AHEAD)
            while drawn < count:
                partners[drawn] = draw = bits.next_uint32(bits.state) & mask
                prefetch(row + min(draw, place))
                drawn += draw <= place - drawn
            for i in range(count):
                row[place - i], row[partners[i]] = row[partners[i]], row[place - i]
            place -= count


def deal_hands(
    shuffled, labels, dealt, int32_t parts, hands, Py_ssize_t start, Py_ssize_t stop
):
    """Deals rows shuffled[start:stop] round the parts; `dealt` has each class's next part."""
    cdef const int64_t* rows = int64s(shuffled, stop)
    cdef const int32_t* label_of = int32s(labels, 0)
    cdef int32_t* turns = int32s(dealt, 0)
    cdef uint8_t* hand_of = <uint8_t*>data_of(hands, cnp.NPY_UINT8, len(labels))
    cdef int32_t classes[DEALT_AHEAD]
    cdef Py_ssize_t i, count
    cdef int32_t turn
    with nogil:
        while start < stop:
            count = min(stop - start, <Py_ssize_t>DEALT_AHEAD)
            for i in range(count):
                classes[i] = label_of[rows[start + i]]
                prefetch(hand_of + rows[start + i])
            for i in range(count):
                hand_of[rows[start + i]] = turn = turns[classes[i]]
                turns[classes[i]] = (turn + 1) * (turn + 1 < parts)
            start += count


def list_unsure(guards, judged, hands, Py_ssize_t needed, Py_ssize_t start, Py_ssize_t stop):
    """Those of judged[start:stop] with fewer than `needed` of their guards among their judges."""
    cdef Py_ssize_t j, count = 0, width = guards.shape[1]
    cdef const int32_t* guards_of = int32s(guards, len(hands) * width)
    cdef const int64_t* rows = int64s(judged, stop)
    cdef const uint8_t* hand_of = <const uint8_t*>data_of(hands, cnp.NPY_UINT8, 0)
    unsure = np.empty(stop - start, np.int64)
    cdef int64_t* out = int64s(unsure, 0)
    cdef const int32_t* guard
    cdef int64_t row
    cdef int32_t votes, judging
    with nogil:
        for row in rows[start:stop]:
            votes, judging, guard = 0, (hand_of[row] + 2) % 3, guards_of + row * width
            prefetch(<const char*>guard + 2048)
            for j from 0 <= j < width - 3 by 4:
                votes += (hand_of[guard[j]] == judging) + (hand_of[guard[j + 1]] == judging)
                votes += (hand_of[guard[j + 2]] == judging) + (hand_of[guard[j + 3]] == judging)
            out[count] = row
            count += votes < needed
    return unsure[:count]


def pick_judges(lists, listed, judged, hands, picks, Py_ssize_t start, Py_ssize_t stop):
    """Fills picks[i] from lists[listed[i]], with the first rows of the part before judged[i]'s.

    There are three parts. If a list has too few, the picks end in -1.
    """
    cdef Py_ssize_t i, count, width = lists.shape[1], k = picks.shape[1]
    cdef const int32_t* neighbours = int32s(lists, 0)
    cdef const int64_t* line = int64s(listed, stop)
    cdef const int64_t* rows = int64s(judged, stop)
    cdef const uint8_t* hand_of = <const uint8_t*>data_of(hands, cnp.NPY_UINT8, 0)
    cdef int64_t* out = int64s(picks, stop * k)
    cdef int32_t neighbour, judging
    with nogil:
        for i in range(start, stop):
            prefetch(neighbours + line[min(i + 16, stop - 1)] * width)
            prefetch(neighbours + line[min(i + 16, stop - 1)] * width + min(width, 16))
            count, judging = 0, (hand_of[rows[i]] + 2) % 3
            for neighbour in neighbours[line[i] * width:(line[i] + 1) * width]:
                out[i * k + count] = neighbour
                count += hand_of[neighbour] == judging
                if count == k:
                    break
            else:
                for count in range(count, k):
                    out[i * k + count] = -1
