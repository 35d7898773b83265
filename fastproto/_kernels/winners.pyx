# The best candidate of each group, by (key, row), in an open hash table of their places.

ctypedef fused Integer:
    int32_t
    int64_t


cdef inline Integer* winner_of(
    Integer* table, size_t slots, const Integer* groups, Py_ssize_t at
) noexcept nogil:
    """The entry for a candidate's group, which is -1 until it has a winner."""
    cdef size_t slot = mix(groups[at] + 1) & (slots - 1)
    while table[slot] >= 0 and groups[table[slot]] != groups[at]:
        slot = (slot + 1) & (slots - 1)
    return table + slot


cdef inline void challenge(
    Integer* winner, const double* keys, const Integer* rows, Py_ssize_t at
) noexcept nogil:
    cdef Integer rival = winner[0]
    if rival < 0 or keys[at] < keys[rival] or keys[at] == keys[rival] and rows[at] < rows[rival]:
        winner[0] = at


def nearest_of_each(rows, keys, groups):
    """Where in the arrays each group has its lowest (key, row). Groups are any integers."""
    cdef Py_ssize_t i, count = len(rows), slots = 64
    cdef const int64_t* row = int64s(rows, count)
    cdef const double* key = doubles(keys, count)
    cdef const int64_t* group = int64s(groups, count)
    cdef Py_ssize_t used = 0
    cdef int64_t* winners
    cdef int64_t* winner
    while True:  # with a larger table whenever it is half full
        table = np.full(slots, -1, np.int64)
        winners, used = int64s(table, slots), 0
        with nogil:
            for i in range(count):
                winner = winner_of(winners, slots, group, i)
                used += winner[0] < 0
                challenge(winner, key, row, i)
                if 2 * used > slots:
                    break
        if 2 * used <= slots:
            return table[table >= 0]
        slots *= 8
