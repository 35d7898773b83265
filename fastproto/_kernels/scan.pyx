# The exact scan: measures one query against a range of columns, and offers what is within limit.

cdef enum:
    RUN = 256  # positions between two looks at the collector


cdef inline void scan_strip(
    Metric metric, Cell cell, int vectors, const Walk* walk, Query* query, Point point,
    Py_ssize_t at, Py_ssize_t stop,
) noexcept nogil:
    cdef f64v keys[STRIP_VECTORS]
    cdef f64v ids, limit = f64_all(query.found.limit)
    cdef uint64_t lanes, within = 0
    cdef Py_ssize_t v, first
    measure_strip(metric, cell, vectors, point, &walk.tree.columns, at, keys)
    if walk.goal == FARTHEST:
        for v in range(vectors):
            keys[v] = f64_all(0) - keys[v]
    for v in range(vectors):
        if walk.goal == REACHED:
            limit = f64_load(walk.reach.keys + at + v * LANES)
        within |= f64_le(keys[v], limit) << (v * LANES)
    within &= first_bits(stop - at)
    if not within:
        return
    if walk.goal == COUNT and not walk.tagged:
        query.counted += count_bits(within)
        return
    cdef Hits hits = query.found.hits
    for v in range(vectors):
        first = at + v * LANES
        lanes = within >> (v * LANES) & allowed(walk, query, first)
        if walk.goal == REACHED:
            ids = positions_from(first)
        else:
            ids = f64_load_i32(walk.tree.ids + first)
        hits.count = put_lanes(&hits, hits.count, keys[v], ids, lanes)
    query.found.hits.count = hits.count


cdef inline void scan_columns_in(
    Metric metric, Cell cell, Walk* walk, Py_ssize_t q, Py_ssize_t at, Py_ssize_t stop
) noexcept nogil:
    cdef Query* query = &walk.queries[q]
    cdef Point point = query_point(walk, q)
    cdef Py_ssize_t end
    walk.work.scanned += stop - at
    walk.work.distances -= at
    while at < stop and reserve(&query.found.hits, min(stop - at, RUN) + STRIP):
        end = min(stop, at + RUN)
        while end - at > 2 * LANES:
            scan_strip(metric, cell, STRIP_VECTORS, walk, query, point, at, end)
            at += STRIP
        if end - at > LANES:
            scan_strip(metric, cell, 2, walk, query, point, at, end)
            at += 2 * LANES
        elif at < end:
            scan_strip(metric, cell, 1, walk, query, point, at, end)
            at += LANES
        take_stock(walk, q)
    walk.work.distances += at


cdef inline void scan_columns_of(
    Cell cell, Walk* walk, Py_ssize_t q, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    if walk.tree.rows.metric <= COSINE:
        scan_columns_in(EUCLIDEAN, cell, walk, q, start, stop)
    elif walk.tree.rows.metric == MANHATTAN:
        scan_columns_in(MANHATTAN, cell, walk, q, start, stop)
    else:
        scan_columns_in(CHEBYSHEV, cell, walk, q, start, stop)


cdef void scan_columns(
    Walk* walk, Py_ssize_t q, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    if walk.tree.columns.cell == F64:
        scan_columns_of(F64, walk, q, start, stop)
    elif walk.tree.columns.cell == F32:
        scan_columns_of(F32, walk, q, start, stop)
    elif walk.tree.columns.cell == U8:
        scan_columns_of(U8, walk, q, start, stop)
    else:
        scan_columns_of(I32, walk, q, start, stop)
