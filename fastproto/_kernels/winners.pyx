# The best row of each group, for candidates that come from several threads or chunks.


def nearest_of_each(rows, keys, groups):
    """Where in the arrays each group has its lowest (key, row). Groups are any integers."""
    cdef Py_ssize_t i, slot, best, count = len(rows), slots = 64
    cdef const int64_t* row = int64s(rows, count)
    cdef const double* key = doubles(keys, count)
    cdef const int64_t* group = int64s(groups, count)
    cdef Py_ssize_t used = 0
    cdef int64_t* winners
    while True:  # an open hash table, made larger whenever it is half full
        table = np.full(slots, -1, np.int64)
        winners, used = int64s(table, slots), 0
        with nogil:
            for i in range(count):
                slot = mix(group[i] + 1) & (slots - 1)
                while winners[slot] >= 0 and group[winners[slot]] != group[i]:
                    slot = (slot + 1) & (slots - 1)
                best = winners[slot]
                used += best < 0
                if best < 0 or key[i] < key[best] or key[i] == key[best] and row[i] < row[best]:
                    winners[slot] = i
                if 2 * used > slots:
                    break
        if 2 * used <= slots:
            return table[table >= 0]
        slots *= 8
