# Column sums without rounding, and the row nearest their mean.


def exact_terms(Rows rows not None, Py_ssize_t start, Py_ssize_t stop):
    """A few rows whose columns sum exactly to those of rows start:stop.

    Knuth's two-sum gives what an addition lost, and that goes into the next term.
    """
    check_range(start, stop, rows.data.count)
    cdef Py_ssize_t row, j, level, padded = rows.data.padded, used = 1
    cdef Memory memory = Memory()
    cdef double* values = <double*>memory.take(padded, sizeof(double))
    terms = np.zeros((4, padded))
    cdef double* term = doubles(terms, 0)
    cdef Py_ssize_t capacity = len(terms)
    cdef f64v old, value, total, part
    with nogil:
        for row in range(start, stop):
            prefetch_row(&rows.data, min(row + 8, stop - 1))
            read_row(&rows.data, row, values)
            for j from 0 <= j < padded by LANES:
                value, level = f64_load(values + j), 0
                while level < 2 or f64_eq(value, f64_all(0)) != ALL_LANES:
                    if level == capacity:
                        with gil:
                            terms = np.concatenate([terms, np.zeros_like(terms)])
                            term, capacity = doubles(terms, 0), len(terms)
                    old = f64_load(term + level * padded + j)
                    total = old + value
                    part = total - old
                    value = (old - (total - part)) + (value - part)
                    f64_store(term + level * padded + j, total)
                    level += 1
                used = max(used, level)
    return np.array(terms[:used, :rows.data.width])


def nearest_row(Rows rows not None, point, Py_ssize_t start, Py_ssize_t stop):
    """The lowest (key, row) from the point to rows start:stop."""
    check_range(start, stop, rows.data.count)
    cdef const double* query = doubles(point, rows.data.width)
    cdef Py_ssize_t row, ahead, nearest = start
    cdef double best = INFINITY
    cdef RowVector picked
    cdef f64v keys
    with nogil:
        for row from start <= row < stop by LANES:
            for ahead in range(row + 2 * LANES, min(row + 3 * LANES, stop)):
                prefetch_row(&rows.data, ahead)
            pick_rows(&rows.data, NULL, row, stop, &picked)
            keys = measure_rows(query, &rows.data, &picked)
            if f64_lt(keys, f64_all(best)):
                best = f64_lowest(keys)
                nearest = row + lowest_bit(f64_eq(keys, f64_all(best)))
    return best, nearest
