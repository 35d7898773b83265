# Rows dealt into parts, which judge one another. A row's *hand* is the number of its part.


def deal_hands(
    shuffled, labels, dealt, int32_t parts, hands, Py_ssize_t start, Py_ssize_t stop
):
    """Deals rows shuffled[start:stop] round the parts; `dealt` has each class's next part."""
    cdef const int64_t* rows = int64s(shuffled, stop)
    cdef const int32_t* label_of = int32s(labels, 0)
    cdef int32_t* turns = int32s(dealt, 0)
    cdef uint8_t* hand_of = <uint8_t*>data_of(hands, cnp.NPY_UINT8, len(labels))
    cdef int64_t row
    cdef int32_t turn
    with nogil:
        for row in rows[start:stop]:
            hand_of[row] = turn = turns[label_of[row]]
            turns[label_of[row]] = (turn + 1) * (turn + 1 < parts)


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
            count, judging = 0, (hand_of[rows[i]] + 2) % 3
            for neighbour in neighbours[line[i] * width:(line[i] + 1) * width]:
                out[i * k + count] = neighbour
                count += hand_of[neighbour] == judging
                if count == k:
                    break
            else:
                for count in range(count, k):
                    out[i * k + count] = -1
