# Up to a vector of best hits, kept in order in registers. Appending and trimming so few would
# spend longer waiting for its own stores than on the work.


cdef inline uint64_t likely_best(
    const double* keys, Py_ssize_t count, uint64_t lanes, Py_ssize_t k
) noexcept nogil:
    """Of the chosen keys, the k lowest and a few more: up to the k-th of the lanes' minima."""
    cdef f64v minima = f64_all(INFINITY)
    cdef Py_ssize_t i
    cdef uint64_t within = 0
    for i from 0 <= i < count by LANES:
        minima = f64_select(lanes >> i, f64_min(minima, f64_load(keys + i)), minima)
    cdef f64v bound = f64_all(f64_lowest(minima) if k == 1 else kth_lowest(1, &minima, k))
    for i from 0 <= i < count by LANES:
        within |= f64_le(f64_load(keys + i), bound) << i
    return lanes & within


cdef inline void insert_hits(
    Collector* collector, const double* keys, const int32_t* ids, Py_ssize_t count, uint64_t lanes
) noexcept nogil:
    """Offers the chosen of up to 64 hits to a collector that takes hits in no other way."""
    cdef Hits* hits = &collector.hits
    cdef f64v best = f64_select(first_bits(hits.count), f64_load(hits.keys), f64_all(INFINITY))
    cdef f64v key, id, best_ids = f64_load(hits.ids)
    cdef uint64_t later
    if count_bits(lanes) > collector.k + 6:
        lanes = likely_best(keys, count, lanes, collector.k)
    hits.count = collector.ordered = min(collector.k, hits.count + count_bits(lanes))
    while lanes:
        key, id = f64_all(keys[lowest_bit(lanes)]), f64_all(ids[lowest_bit(lanes)])
        lanes &= lanes - 1
        later = precede(key, id, best, best_ids)  # these move up, and the first makes way
        best = f64_min(best, f64_max(key, f64_shift(key, best)))
        best_ids = f64_select(later << 1, f64_shift(id, best_ids), f64_select(later, id, best_ids))
    f64_store(hits.keys, best)
    f64_store(hits.ids, best_ids)
    collector.trim_at = PY_SSIZE_T_MAX
    if hits.count == collector.k:
        collector.limit = hits.keys[hits.count - 1]
