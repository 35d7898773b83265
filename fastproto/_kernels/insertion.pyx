# A vector or two of best hits, kept in order in registers. Appending and trimming so few would
# spend longer waiting for its own stores than on the work.

cdef enum:
    INSERTED = 2 * LANES  # the largest k


cdef inline uint64_t likely_best(
    int vectors, const double* keys, Py_ssize_t count, uint64_t lanes, Py_ssize_t k
) noexcept nogil:
    """Of the chosen keys, the k lowest and a few more: up to the k-th of the lanes' minima."""
    cdef f64v minima[2]
    cdef Py_ssize_t i, v, at
    cdef uint64_t within = 0
    minima[0] = minima[1] = f64_all(INFINITY)
    for i from 0 <= i < count by vectors * LANES:
        for v in range(vectors):
            at = i + v * LANES
            minima[v] = f64_select(lanes >> at, f64_min(minima[v], f64_load(keys + at)), minima[v])
    cdef f64v bound = f64_all(f64_lowest(minima[0]) if k == 1 else kth_lowest(vectors, minima, k))
    for i from 0 <= i < count by LANES:
        within |= f64_le(f64_load(keys + i), bound) << i
    return lanes & within


cdef uint64_t fewer_ties(
    const double* keys, const int32_t* ids, Py_ssize_t count, uint64_t lanes, Py_ssize_t k
) noexcept nogil:
    """Of the chosen hits that tie with the first, keeps the k lowest ids and a few more."""
    cdef double rows[RUN]
    cdef f64v key = f64_all(keys[lowest_bit(lanes)])
    cdef uint64_t tied = 0
    cdef Py_ssize_t i
    for i from 0 <= i < RUN by LANES:
        tied |= f64_eq(f64_load(keys + i), key) << i
        f64_store(rows + i, f64_load_i32(ids + i))
    return lanes & ~tied | likely_best(2, rows, count, lanes & tied, k)


cdef inline void insert_hits(
    int vectors, Collector* collector, const double* keys, const int32_t* ids, Py_ssize_t count,
    uint64_t lanes,
) noexcept nogil:
    """Offers the chosen of up to RUN hits to a collector whose hits are in order."""
    cdef Hits* hits = &collector.hits
    cdef f64v best[2]
    cdef f64v best_ids[2]
    cdef f64v key, id
    cdef uint64_t later, held = first_bits(hits.count)
    cdef Py_ssize_t v
    for v in range(vectors):
        best[v] = f64_select(held >> v * LANES, f64_load(hits.keys + v * LANES), f64_all(INFINITY))
        best_ids[v] = f64_load(hits.ids + v * LANES)
    if count_bits(lanes) > collector.k + 6:
        lanes = likely_best(vectors, keys, count, lanes, collector.k)
        if count_bits(lanes) > collector.k + 6:
            lanes = fewer_ties(keys, ids, count, lanes, collector.k)
    hits.count = collector.ordered = min(collector.k, hits.count + count_bits(lanes))
    while lanes:
        key, id = f64_all(keys[lowest_bit(lanes)]), f64_all(ids[lowest_bit(lanes)])
        lanes &= lanes - 1
        later = 0  # these move up, and the first makes way
        for v in range(vectors):
            later |= precede(key, id, best[v], best_ids[v]) << v * LANES
        for v in reversed(range(vectors)):
            best[v] = f64_min(best[v], f64_max(key, f64_shift(best[v - 1] if v else key, best[v])))
            best_ids[v] = f64_select(
                later << 1 >> v * LANES, f64_shift(best_ids[v - 1] if v else id, best_ids[v]),
                f64_select(later >> v * LANES, id, best_ids[v]),
            )
    for v in range(vectors):
        f64_store(hits.keys + v * LANES, best[v])
        f64_store(hits.ids + v * LANES, best_ids[v])
    collector.trim_at = PY_SSIZE_T_MAX
    if hits.count == collector.k:
        collector.limit = hits.keys[hits.count - 1]
