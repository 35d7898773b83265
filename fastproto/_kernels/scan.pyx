# The exact scan: measures queries against a range of columns, and offers what is within limit.

cdef struct Measured:  # one query's results over a run
    double keys[RUN]
    uint64_t within


cdef inline void scan_tile(
    Metric metric, Cell cell, int vectors, int sharers, const Walk* walk, const Point* points,
    const double* limits, Py_ssize_t at, Py_ssize_t offset, Measured* out,
) noexcept nogil:
    """Writes the keys of the positions from at + offset, and marks those within limit."""
    cdef f64v keys[SHARERS * STRIP_VECTORS]
    cdef Py_ssize_t r, v, slot
    measure_tile(metric, cell, vectors, sharers, points, &walk.tree.columns, at + offset, keys)
    for r in range(sharers):
        for v in range(vectors):
            slot = offset + v * LANES
            out[r].within |= f64_le(keys[r * vectors + v], f64_all(limits[r])) << slot
            f64_store(&out[r].keys[slot], keys[r * vectors + v])


cdef uint64_t rejudge(
    const Walk* walk, double* keys, double limit, Py_ssize_t at, Py_ssize_t count
) noexcept nogil:
    """Which keys are within limit, once negated for the farthest, or within the points' reach."""
    cdef uint64_t within = 0
    cdef Py_ssize_t i
    for i from 0 <= i < count by LANES:
        if walk.goal == REACHED:
            within |= f64_le(f64_load(keys + i), f64_load(walk.reach.keys + at + i)) << i
        else:
            f64_store(keys + i, f64_all(0) - f64_load(keys + i))
            within |= f64_le(f64_load(keys + i), f64_all(limit)) << i
    return within


cdef inline void offer_with_twins(
    const Walk* walk, Query* query, double key, Py_ssize_t at
) noexcept nogil:
    if walk.goal == COUNT:
        query.counted += 1 + count_twins(walk.tree, at)
        return
    cdef Hits* hits = &query.found.hits
    cdef const int32_t* twins = walk.tree.twins
    cdef const int32_t* ids = walk.tree.ids
    cdef Py_ssize_t i, room, wanted = walk.k or PY_SSIZE_T_MAX
    cdef Hits list
    while wanted and reserve(hits, RUN):
        list, room = hits[0], min(wanted, <Py_ssize_t>RUN)
        for i in range(list.count, list.count + room):
            list.keys[i], list.ids[i], at = key, ids[at], twins[at] if twins else 0
            if not at:
                hits.count = i + 1
                return
        hits.count, wanted = list.count + room, wanted - room


cdef void offer_twinned_run(
    Walk* walk, Py_ssize_t q, const double* keys, Py_ssize_t at, Py_ssize_t count, uint64_t within
) noexcept nogil:
    """With a k, the best go first, as a few of them may bring all the twins that are wanted."""
    cdef Collector* found = &walk.queries[q].found
    cdef uint64_t best
    cdef Py_ssize_t i
    while within:
        best = likely_best(1, keys, count, within, 1) if walk.k else within
        within ^= best
        while best:
            i = lowest_bit(best)
            best &= best - 1
            if keys[i] > found.limit:
                return
            offer_with_twins(walk, &walk.queries[q], keys[i], at + i)
            take_stock(walk, q)


cdef void offer_run(
    Walk* walk, Py_ssize_t q, const double* keys, Py_ssize_t at, Py_ssize_t count, uint64_t within
) noexcept nogil:
    cdef Query* query = &walk.queries[q]
    cdef Py_ssize_t i
    cdef f64v ids
    for i from 0 <= i < (count if walk.tagged else 0) by WORDS:
        within &= ~(i32_eq(i32_load(walk.tree.tags + at + i), i32_all(query.tag)) << i)
    if walk.tree.twins and walk.k != 1:  # a row comes before all its twins
        offer_twinned_run(walk, q, keys, at, count, within)
        return
    if walk.goal == COUNT:
        query.counted += count_bits(within)
        return
    if not within or not reserve(&query.found.hits, count):
        return
    cdef Hits hits = query.found.hits
    if 0 < walk.k <= LANES:
        insert_hits(1, &query.found, keys, walk.tree.ids + at, count, within)
    elif 0 < walk.k <= INSERTED:
        insert_hits(2, &query.found, keys, walk.tree.ids + at, count, within)
    else:
        for i from 0 <= i < count by LANES:
            ids = f64_load_i32(walk.tree.ids + at + i)
            if walk.goal == REACHED:
                ids = positions_from(at + i)
            hits.count = put_lanes(
                &hits, hits.count, f64_load(keys + i), ids, within >> i & ALL_LANES
            )
        query.found.hits.count = hits.count
    if walk.k <= INSERTED or query.found.hits.count >= 2 * walk.k + RUN:
        take_stock(walk, q)


cdef inline uint64_t scan_for_some(
    Metric metric, Cell cell, int sharers, Walk* walk, uint64_t active, Py_ssize_t at,
    Py_ssize_t stop,
) noexcept nogil:
    """Scans for the first `sharers` active queries, and returns the others."""
    cdef Point points[SHARERS]
    cdef Measured measured[SHARERS]
    cdef double limits[SHARERS]
    cdef Py_ssize_t members[SHARERS]
    cdef Py_ssize_t r, i, count
    for r in range(sharers):
        members[r], points[r] = lowest_bit(active), query_point(walk, lowest_bit(active))
        active &= active - 1
    walk.work.scanned += sharers * (stop - at)
    while at < stop:
        count, i = min(stop - at, RUN), 0
        for r in range(sharers):
            limits[r], measured[r].within = walk.queries[members[r]].found.limit, 0
        while count - i > 2 * LANES:
            scan_tile(metric, cell, STRIP_VECTORS, sharers, walk, points, limits, at, i, measured)
            i += STRIP
        while count - i > LANES:
            scan_tile(metric, cell, 2, sharers, walk, points, limits, at, i, measured)
            i += 2 * LANES
        if i < count:
            scan_tile(metric, cell, 1, sharers, walk, points, limits, at, i, measured)
            i += LANES
        walk.work.distances += sharers * i
        for r in range(sharers):
            if walk.goal == FARTHEST or walk.goal == REACHED:
                measured[r].within = rejudge(walk, measured[r].keys, limits[r], at, count)
            measured[r].within &= first_bits(count)
            if measured[r].within:
                offer_run(walk, members[r], measured[r].keys, at, count, measured[r].within)
        at += count
    for r in range(sharers if walk.k > INSERTED else 0):
        take_stock(walk, members[r])
    return active


cdef inline void scan_columns_in(
    Metric metric, Cell cell, Walk* walk, uint64_t active, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    while count_bits(active) >= SHARERS:
        active = scan_for_some(metric, cell, SHARERS, walk, active, start, stop)
    while active:
        active = scan_for_some(metric, cell, 1, walk, active, start, stop)


cdef inline void scan_columns_of(
    Cell cell, Walk* walk, uint64_t active, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    if walk.tree.rows.metric <= COSINE:
        scan_columns_in(EUCLIDEAN, cell, walk, active, start, stop)
    elif walk.tree.rows.metric == MANHATTAN:
        scan_columns_in(MANHATTAN, cell, walk, active, start, stop)
    else:
        scan_columns_in(CHEBYSHEV, cell, walk, active, start, stop)


cdef void scan_columns(
    Walk* walk, uint64_t active, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    if walk.tree.columns.cell == F64:
        scan_columns_of(F64, walk, active, start, stop)
    elif walk.tree.columns.cell == F32:
        scan_columns_of(F32, walk, active, start, stop)
    elif walk.tree.columns.cell == U8:
        scan_columns_of(U8, walk, active, start, stop)
    else:
        scan_columns_of(I32, walk, active, start, stop)
