# The exact distance: one lane a pair, so that each sum runs in column order.

cdef enum:
    STRIP_VECTORS = 4  # independent sums that hide the latency of an addition
    STRIP = STRIP_VECTORS * LANES

cdef struct Point:
    const double* first
    Py_ssize_t stride


cdef inline void measure_strip(
    Metric metric, Cell cell, int vectors, Point query, const Columns* points, Py_ssize_t at,
    f64v* keys,
) noexcept nogil:
    """The keys from the query to `vectors` vectors of points. Callers fix the first three."""
    cdef Py_ssize_t j, v
    cdef f64v coordinate
    for v in range(vectors):
        keys[v] = f64_all(0)
    for j in range(points.width):
        coordinate = f64_all(query.first[j * query.stride])
        for v in range(vectors):
            keys[v] = accumulate(
                metric, keys[v], coordinate - load_cells(cell, points.first, at + v * LANES)
            )
        at += points.stride


cdef inline f64v measure_rows_in(
    Metric metric, Cell cell, const double* query, const RowData* rows, const RowVector* picked
) noexcept nogil:
    cdef f64v square[LANES]
    cdef f64v keys = f64_all(0)
    cdef Py_ssize_t j, i
    for j from 0 <= j < rows.width by LANES:
        load_square(cell, rows, picked, j, square)
        for i in range(LANES):
            if j + i < rows.width:
                keys = accumulate(metric, keys, f64_all(query[j + i]) - square[i])
    return keys


cdef f64v measure_rows(
    const double* query, const RowData* rows, const RowVector* picked
) noexcept nogil:
    """The keys from the query to a vector of rows, read where they lie."""
    if rows.metric > COSINE:
        return measure_rows_in(rows.metric, rows.cell, query, rows, picked)
    if rows.cell == F32:
        return measure_rows_in(EUCLIDEAN, F32, query, rows, picked)
    return measure_rows_in(EUCLIDEAN, rows.cell, query, rows, picked)


cdef inline void store_some(double* out, f64v values, Py_ssize_t count) noexcept nogil:
    cdef double spare[LANES]
    if count >= LANES:
        f64_store(out, values)
    elif count > 0:
        f64_store(spare, values)
        memcpy(out, spare, count * sizeof(double))


def row_norms(Rows rows not None, out, Py_ssize_t start, Py_ssize_t stop):
    """Fills out[start:stop] with the rows' distances from the origin."""
    check_range(start, stop, rows.data.count)
    cdef Memory memory = Memory()
    cdef double* origin = <double*>memory.take(rows.data.padded, sizeof(double), True)
    cdef double* norms = doubles(out, stop)
    cdef RowVector picked
    cdef Py_ssize_t row
    with nogil:
        for row from start <= row < stop by LANES:
            pick_rows(&rows.data, NULL, row, stop, &picked)
            store_some(norms + row, f64_sqrt(measure_rows(origin, &rows.data, &picked)), stop - row)


cdef inline void fill_distances(
    Metric metric, Metric report, Point query, const Columns* points, Py_ssize_t count, double* out
) noexcept nogil:
    cdef f64v keys[STRIP_VECTORS]
    cdef Py_ssize_t at, v
    for at from 0 <= at < count by STRIP:
        measure_strip(metric, F64, STRIP_VECTORS, query, points, at, keys)
        for v in range(STRIP_VECTORS):
            store_some(out + at + v * LANES, reported(report, keys[v]), count - at - v * LANES)


def pairwise(
    Rows left not None, Rows right not None, out, bint keys, Py_ssize_t start, Py_ssize_t stop,
    Py_ssize_t first, Py_ssize_t last,
):
    """Fills out[start:stop, first:last] with reported distances, or with their keys."""
    cdef const RowData* rows = &right.data
    check_range(start, stop, left.data.count)
    check_range(first, last, rows.count)
    check_range(rows.width, left.data.width, rows.width)
    cdef double* matrix = doubles(out, left.data.count * rows.count)
    # A panel stays in cache while the left rows pass; the odd vector breaks cache aliasing.
    cdef Py_ssize_t size = round_up(min(last - first, 32768 // rows.width + 1), STRIP)
    cdef Memory memory = Memory()
    cdef Columns panel = Columns(NULL, size + LANES, rows.width, F64)
    panel.first = <char*>memory.take(panel.stride * rows.width, sizeof(double), True)
    cdef double* row = <double*>memory.take(rows.padded, sizeof(double))
    cdef Point query = Point(row, 1)
    cdef Metric report = MANHATTAN if keys else rows.metric
    cdef Py_ssize_t i, count
    cdef double* line
    with nogil:
        while first < last:
            count = min(size, last - first)
            pack_columns(rows, NULL, first, first + count, &panel, 0)
            for i in range(start, stop):
                read_row(&left.data, i, row)
                line = matrix + i * rows.count + first
                if rows.metric == MANHATTAN:
                    fill_distances(MANHATTAN, report, query, &panel, count, line)
                elif rows.metric == CHEBYSHEV:
                    fill_distances(CHEBYSHEV, report, query, &panel, count, line)
                else:
                    fill_distances(EUCLIDEAN, report, query, &panel, count, line)
            first += count
