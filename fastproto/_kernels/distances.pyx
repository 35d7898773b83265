# The exact distance: one lane a pair, so that each sum runs in column order.

cdef enum:
    STRIP_VECTORS = 4  # independent sums that hide the latency of an addition
    STRIP = STRIP_VECTORS * LANES
    SHARERS = TILE_QUERIES // 2  # queries whose sums fit in registers, to share a strip's loads

cdef struct Point:
    const double* first
    Py_ssize_t stride


cdef inline void measure_tile(
    Metric metric, Cell cell, int vectors, int count, const Point* queries, const Columns* points,
    Py_ssize_t at, f64v* keys,
) noexcept nogil:
    """The keys from `count` queries to `vectors` vectors of points. Callers fix the first four."""
    cdef Py_ssize_t j, q, v
    cdef f64v column[STRIP_VECTORS]
    cdef f64v x, difference
    for v in range(count * vectors):
        keys[v] = f64_all(0)
    for j in range(points.width):
        for v in range(vectors):
            column[v] = load_cells(cell, points.first, at + v * LANES)
        for q in range(count):
            x = f64_all(queries[q].first[j * queries[q].stride])
            for v in range(vectors):
                # Some processors add and multiply in separate units, so both take a share.
                difference = x - column[v]
                if count > 1 and (metric > COSINE or (q + v) & 1):
                    difference = f64_fused_minus(x, column[v])
                keys[q * vectors + v] = accumulate(metric, keys[q * vectors + v], difference)
        at += points.stride


cdef inline void measure_strip(
    Metric metric, Cell cell, int vectors, Point query, const Columns* points, Py_ssize_t at,
    f64v* keys,
) noexcept nogil:
    measure_tile(metric, cell, vectors, 1, &query, points, at, keys)


cdef inline f64v measure_rows_in(
    Metric metric, Cell cell, const double* query, const RowData* rows, const RowVector* picked
) noexcept nogil:
    cdef f64v square[LANES]
    cdef f64v keys = f64_all(0)
    cdef Py_ssize_t j, i
    for j from 0 <= j < rows.width by LANES:
        if not j * cell_size(cell) & 63:  # a row ends before the processor would learn to fetch it
            for i in range(LANES):
                prefetch(picked.cells[i] + j * cell_size(cell) + ROW_PREFETCH)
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
    if rows.cell == F64:
        return measure_rows_in(EUCLIDEAN, F64, query, rows, picked)
    return measure_rows_in(EUCLIDEAN, rows.cell, query, rows, picked)


cdef inline void store_some(double* out, f64v values, Py_ssize_t count) noexcept nogil:
    cdef double spare[LANES]
    if count >= LANES:
        f64_store(out, values)
    elif count > 0:
        f64_store(spare, values)
        memcpy(out, spare, count * sizeof(double))


cdef void measure_norms(
    const RowData* rows, const double* origin, double* norms, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef RowVector picked
    cdef Py_ssize_t row
    for row from start <= row < stop by LANES:
        pick_rows(rows, NULL, row, stop, &picked)
        store_some(norms + row, f64_sqrt(measure_rows(origin, rows, &picked)), stop - row)


def row_norms(Rows rows not None, out, Py_ssize_t start, Py_ssize_t stop):
    """Fills out[start:stop] with the rows' distances from the origin."""
    check_range(start, stop, rows.data.count)
    cdef Memory memory = Memory()
    cdef double* origin = <double*>memory.take(rows.data.padded, sizeof(double), True)
    cdef double* norms = doubles(out, stop)
    with nogil:
        measure_norms(&rows.data, origin, norms, start, stop)


cdef inline void fill_distances_in(
    Metric metric, int rows, Metric report, const Point* queries, const Columns* points,
    Py_ssize_t count, double* out, Py_ssize_t stride,
) noexcept nogil:
    cdef f64v keys[TILE_QUERIES * STRIP_VECTORS]
    cdef Py_ssize_t at, q, v
    for at from 0 <= at < count by STRIP:
        measure_tile(metric, F64, STRIP_VECTORS, rows, queries, points, at, keys)
        for q in range(rows):
            for v in range(STRIP_VECTORS):
                store_some(
                    out + q * stride + at + v * LANES,
                    reported(report, keys[q * STRIP_VECTORS + v]), count - at - v * LANES,
                )


cdef inline void fill_distances(
    Metric metric, int rows, Metric report, const Point* queries, const Columns* points,
    Py_ssize_t count, double* out, Py_ssize_t stride,
) noexcept nogil:
    if metric == MANHATTAN:
        fill_distances_in(MANHATTAN, rows, report, queries, points, count, out, stride)
    elif metric == CHEBYSHEV:
        fill_distances_in(CHEBYSHEV, rows, report, queries, points, count, out, stride)
    else:
        fill_distances_in(EUCLIDEAN, rows, report, queries, points, count, out, stride)


def pairwise(
    Rows left not None, Rows right not None, out, bint keys, Py_ssize_t start, Py_ssize_t stop,
    Py_ssize_t first, Py_ssize_t last,
):
    """Fills out[start:stop, first:last] with reported distances, or with their keys."""
    cdef const RowData* rows = &right.data
    check_range(start, stop, left.data.count)
    check_range(first, last, rows.count)
    require(left.data.width == rows.width, "rows of one width")
    cdef double* matrix = doubles(out, left.data.count * rows.count)
    # A panel stays in cache while the left rows pass; the odd vector breaks cache aliasing.
    cdef Py_ssize_t size = round_up(min(last - first, 32768 // rows.width + 1), STRIP)
    cdef Memory memory = Memory()
    cdef Columns panel = Columns(NULL, size + LANES, rows.width, F64)
    panel.first = <char*>memory.take(panel.stride * rows.width, sizeof(double), True)
    cdef double* lefts = <double*>memory.take(TILE_QUERIES * rows.padded, sizeof(double))
    cdef Point queries[TILE_QUERIES]
    cdef Metric report = MANHATTAN if keys else rows.metric
    cdef Py_ssize_t i, q, count, height
    cdef double* line
    with nogil:
        while first < last:
            count, i = min(size, last - first), start
            pack_columns(rows, NULL, first, first + count, &panel, 0)
            while i < stop:  # several rows share each load of the panel
                height = SHARERS if i + SHARERS <= stop else 1
                for q in range(height):
                    read_row(&left.data, i + q, lefts + q * rows.padded)
                    queries[q] = Point(lefts + q * rows.padded, 1)
                line, i = matrix + i * rows.count + first, i + height
                if height > 1:
                    fill_distances(
                        rows.metric, SHARERS, report, queries, &panel, count, line, rows.count
                    )
                else:
                    fill_distances(rows.metric, 1, report, queries, &panel, count, line, 0)
            first += count
