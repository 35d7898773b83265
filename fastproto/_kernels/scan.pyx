# The exact scan: measures one query against a range of columns, and offers what is within limit.


cdef inline uint64_t scan_strip(
    Metric metric, Cell cell, int vectors, const Walk* walk, Point point, double limit,
    Py_ssize_t at, double* out,
) noexcept nogil:
    """Writes the keys, and returns which are within limit."""
    cdef f64v keys[STRIP_VECTORS]
    cdef f64v limits = f64_all(limit)
    cdef uint64_t within = 0
    cdef Py_ssize_t v
    measure_strip(metric, cell, vectors, point, &walk.tree.columns, at, keys)
    if walk.goal == FARTHEST:
        for v in range(vectors):
            keys[v] = f64_all(0) - keys[v]
    for v in range(vectors):
        if walk.goal == REACHED:
            limits = f64_load(walk.reach.keys + at + v * LANES)
        within |= f64_le(keys[v], limits) << (v * LANES)
        f64_store(out + v * LANES, keys[v])
    return within


cdef void offer_run(
    Walk* walk, Py_ssize_t q, const double* keys, Py_ssize_t at, Py_ssize_t count, uint64_t within
) noexcept nogil:
    cdef Query* query = &walk.queries[q]
    cdef Py_ssize_t i
    cdef f64v ids
    for i from 0 <= i < (count if walk.tagged else 0) by WORDS:
        within &= ~(i32_eq(i32_load(walk.tree.tags + at + i), i32_all(query.tag)) << i)
    if walk.goal == COUNT:
        query.counted += count_bits(within)
        return
    if not within or not reserve(&query.found.hits, count):
        return
    cdef Hits hits = query.found.hits
    if 0 < walk.k <= LANES:
        insert_hits(&query.found, keys, walk.tree.ids + at, count, within)
    else:
        for i from 0 <= i < count by LANES:
            ids = f64_load_i32(walk.tree.ids + at + i)
            if walk.goal == REACHED:
                ids = positions_from(at + i)
            hits.count = put_lanes(
                &hits, hits.count, f64_load(keys + i), ids, within >> i & ALL_LANES
            )
        query.found.hits.count = hits.count
    if walk.k <= LANES or query.found.hits.count >= 2 * walk.k + RUN:
        take_stock(walk, q)


cdef inline void scan_columns_in(
    Metric metric, Cell cell, Walk* walk, Py_ssize_t q, Py_ssize_t at, Py_ssize_t stop
) noexcept nogil:
    cdef Point point = query_point(walk, q)
    cdef double keys[RUN]
    cdef double limit
    cdef uint64_t within
    cdef Py_ssize_t i, count
    walk.work.scanned += stop - at
    while at < stop:
        count, limit, within, i = min(stop - at, RUN), walk.queries[q].found.limit, 0, 0
        while count - i > 2 * LANES:
            within |= scan_strip(
                metric, cell, STRIP_VECTORS, walk, point, limit, at + i, keys + i
            ) << i
            i += STRIP
        if count - i > LANES:
            within |= scan_strip(metric, cell, 2, walk, point, limit, at + i, keys + i) << i
            i += 2 * LANES
        elif i < count:
            within |= scan_strip(metric, cell, 1, walk, point, limit, at + i, keys + i) << i
            i += LANES
        walk.work.distances += i
        within &= first_bits(count)
        if within:
            offer_run(walk, q, keys, at, count, within)
        at += count
    if walk.k > LANES:
        take_stock(walk, q)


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
