# A collector keeps the hits within its limit. With k set it keeps the k best, and tightens its
# limit as it goes. Hits are appended without a branch and trimmed in bulk, for any k.
# For a small k, the exact scan uses insertion.pyx instead.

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


cdef inline void schedule_trim(Collector* collector) noexcept nogil:
    collector.trim_at = collector.hits.count + 1 + collector.k // 2


cdef inline double kth_lowest(int vectors, const f64v* lanes, Py_ssize_t k) noexcept nogil:
    cdef f64v ranks[RANKED_VECTORS]
    cdef double values[RANKED]
    cdef Py_ssize_t v
    for v in range(vectors):
        f64_store(values + v * LANES, lanes[v])
    count_lower(vectors, values, vectors * LANES, lanes, ranks)
    cdef f64v kth = f64_all(-INFINITY)
    for v in range(vectors):
        kth = f64_max(kth, f64_select(f64_lt(ranks[v], f64_all(k)), lanes[v], kth))
    return f64_highest(kth)


cdef inline double bound_by_folding(int vectors, const Hits* hits, Py_ssize_t k) noexcept nogil:
    """The k-th lowest of the minima of `vectors` x LANES disjoint groups of the keys."""
    cdef f64v minima[RANKED_VECTORS]
    cdef Py_ssize_t i, v, size = vectors * LANES
    for v in range(vectors):
        minima[v] = f64_load(hits.keys + v * LANES)
    for i from size <= i <= hits.count - size by size:
        for v in range(vectors):
            minima[v] = f64_min(minima[v], f64_load(hits.keys + i + v * LANES))
    return kth_lowest(vectors, minima, k)


cdef double bound_by_counting(const Hits* hits, Py_ssize_t k) noexcept nogil:
    """A key with at least k at or below it, and unless there are ties, not many more."""
    cdef double low, high, guess
    cdef Py_ssize_t i, _turn, within, under = 1, over = hits.count, whole = hits.count - LANES
    fit_side(F64, hits.keys, hits.count, &low, &high)
    for _turn in range(8):
        if over <= k + k // 8 or not high - low < INFINITY:
            break
        guess = low + (high - low) * min(0.9, max(0.1, (1.06 * k - under) / (over - under)))
        within, i = 0, 0
        while i < whole:
            within += count_bits(f64_le(f64_load(hits.keys + i), f64_all(guess)))
            i += LANES
        within += count_bits(
            f64_le(f64_load(hits.keys + i), f64_all(guess)) & first_bits(hits.count - i)
        )
        if within >= k:
            high, over = guess, within
        else:
            low, under = guess, within
    return high


cdef void trim(Collector* collector, Hits* spare) noexcept nogil:
    """Of at least k hits, keeps the k best; for a large k, perhaps a few more."""
    cdef Hits* hits = &collector.hits
    cdef Py_ssize_t k = collector.k
    if k > 3 * LANES:
        collector.limit = bound_by_counting(hits, k)
        keep_within(hits, collector.limit)
    elif 4 * k <= 3 * LANES and hits.count > 2 * LANES:
        keep_within(hits, bound_by_folding(1, hits, k))
    elif 4 * k <= 6 * LANES and hits.count > 4 * LANES:
        keep_within(hits, bound_by_folding(2, hits, k))
    elif hits.count >= 8 * LANES:
        keep_within(hits, bound_by_folding(4, hits, k))
    collector.ordered = 0
    if k <= 3 * LANES or hits.count > k + k // 4:
        collector.ordered = k if hits.count <= NETWORK else 0
        order_hits(hits, spare, k - 1, k)
        hits.count, collector.limit = k, hits.keys[k - 1]
    schedule_trim(collector)


cdef inline void trim_if_due(Collector* collector, Hits* spare) noexcept nogil:
    if collector.hits.count >= collector.trim_at:
        trim(collector, spare)


cdef inline void order_collected(Collector* collector, Hits* spare) noexcept nogil:
    cdef Hits* hits = &collector.hits
    cdef Py_ssize_t wanted = min(collector.k, hits.count) if collector.k else hits.count
    if collector.ordered != hits.count:
        order_hits(hits, spare, 0, wanted)
    hits.count = wanted
