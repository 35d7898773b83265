# A collector keeps the hits within its limit. With k set it keeps the k best, and tightens its
# limit as it goes. Hits are appended without a branch and trimmed in bulk, for any k.

cdef struct Collector:
    Hits hits
    double limit  # no larger key can be wanted
    Py_ssize_t k  # 0 keeps everything
    Py_ssize_t trim_at  # the count at which trimming pays
    Py_ssize_t ordered  # the count at which the hits were last in order


cdef inline void reset_collector(Collector* collector, Py_ssize_t k, double limit) noexcept nogil:
    collector.hits.count = collector.ordered = 0
    collector.k, collector.limit = k, limit
    collector.trim_at = k if k else PY_SSIZE_T_MAX


cdef inline double bound_on_kth_in(int vectors, const Hits* hits, Py_ssize_t k) noexcept nogil:
    """The k-th lowest of the minima of `vectors` x LANES disjoint groups of the keys."""
    cdef f64v minima[RANKED_VECTORS]
    cdef double values[RANKED]
    cdef double by_rank[RANKED]
    cdef Py_ssize_t i, v, size = vectors * LANES
    cdef uint64_t below
    for v in range(vectors):
        minima[v] = f64_load(hits.keys + v * LANES)
    i = size
    while i + size <= hits.count:
        for v in range(vectors):
            minima[v] = f64_min(minima[v], f64_load(hits.keys + i + v * LANES))
        i += size
    for v in range(vectors):
        f64_store(values + v * LANES, minima[v])
    for i in range(size):
        below = 0
        for v in range(vectors):
            below |= (
                f64_lt(minima[v], f64_all(values[i]))
                | (f64_eq(minima[v], f64_all(values[i])) & first_bits(max(0, i - v * LANES)))
            ) << (v * LANES)
        by_rank[count_bits(below)] = values[i]
    return by_rank[k - 1]


cdef void trim(Collector* collector, Hits* spare) noexcept nogil:
    """Keeps the k best of at least k hits."""
    cdef Hits* hits = &collector.hits
    cdef Py_ssize_t k = collector.k
    if 4 * k <= 3 * LANES and hits.count >= 2 * LANES:
        keep_within(hits, bound_on_kth_in(1, hits, k))
    elif 4 * k <= 6 * LANES and hits.count >= 4 * LANES:
        keep_within(hits, bound_on_kth_in(2, hits, k))
    elif 4 * k <= 3 * RANKED and hits.count >= 2 * RANKED:
        keep_within(hits, bound_on_kth_in(RANKED_VECTORS, hits, k))
    collector.ordered = k if hits.count <= RANKED else 0
    order_hits(hits, spare, k - 1, k)
    hits.count = k
    collector.limit = hits.keys[k - 1]
    collector.trim_at = k + 1 + k // 2


cdef inline void trim_if_due(Collector* collector, Hits* spare) noexcept nogil:
    if collector.hits.count >= collector.trim_at:
        trim(collector, spare)


cdef inline void order_collected(Collector* collector, Hits* spare) noexcept nogil:
    cdef Hits* hits = &collector.hits
    cdef Py_ssize_t wanted = min(collector.k, hits.count) if collector.k else hits.count
    if collector.ordered != hits.count:
        order_hits(hits, spare, 0, wanted)
    hits.count = wanted
