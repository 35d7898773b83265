# Ordering hits with few branches: by rank, by a network, and by partitions down to those.


cdef inline void count_lower(
    int vectors, const double* values, Py_ssize_t count, const f64v* lanes, f64v* ranks
) noexcept nogil:
    """For each lane, how many of the values are lower."""
    cdef Py_ssize_t i, v
    for v in range(vectors):
        ranks[v] = f64_all(0)
    for i in range(count):
        for v in range(vectors):
            ranks[v] = f64_count_lt(ranks[v], f64_all(values[i]), lanes[v])


cdef inline void sort_by_rank(
    int vectors, double* keys, double* ids, Py_ssize_t count
) noexcept nogil:
    """Moves each pair to its rank: the number that precede it."""
    cdef f64v lanes[RANKED_VECTORS]
    cdef f64v ranks[RANKED_VECTORS]
    cdef double old_keys[RANKED]
    cdef double old_ids[RANKED]
    cdef int32_t places[RANKED]
    cdef Py_ssize_t i, v, total = 0
    for v in range(vectors):
        lanes[v] = f64_load(keys + v * LANES)
        f64_store(old_keys + v * LANES, lanes[v])
        f64_store(old_ids + v * LANES, f64_load(ids + v * LANES))
    count_lower(vectors, keys, count, lanes, ranks)
    for v in range(vectors):
        f64_store_i32(places + v * LANES, ranks[v])
    for i in range(count):
        total += places[i]
        keys[places[i]], ids[places[i]] = old_keys[i], old_ids[i]
    if 2 * total == count * (count - 1):  # no two keys are equal
        return
    for i in range(count):
        for v in range(vectors):
            ranks[v] = f64_count_eq_lt(
                ranks[v], f64_all(old_keys[i]), lanes[v], f64_all(old_ids[i]),
                f64_load(old_ids + v * LANES),
            )
    for v in range(vectors):
        f64_store_i32(places + v * LANES, ranks[v])
    for i in range(count):
        keys[places[i]], ids[places[i]] = old_keys[i], old_ids[i]


cdef void sort_few(double* keys, double* ids, Py_ssize_t count) noexcept nogil:
    """Orders at most NETWORK pairs."""
    if count <= LANES:
        sort_by_rank(1, keys, ids, count)
    elif count <= 2 * LANES:
        sort_by_rank(2, keys, ids, count)
    elif count <= RANKED:
        sort_by_rank(RANKED_VECTORS, keys, ids, count)
    else:
        sort_by_network(keys, ids, count)


cdef Py_ssize_t partition_hits(
    const Hits* hits, const Hits* spare, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Splits the range about the median of a sample, and returns where the later part starts."""
    cdef double sample_keys[8]
    cdef double sample_ids[8]
    cdef Py_ssize_t i, pick, count = stop - start, early = start, late = 0
    memset(sample_keys, 0, 8 * sizeof(double))
    memset(sample_ids, 0, 8 * sizeof(double))
    for i in range(5):
        pick = start + scattered(i, 5, count)
        sample_keys[i], sample_ids[i] = hits.keys[pick], hits.ids[pick]
    sort_few(sample_keys, sample_ids, 5)
    cdef f64v keys, ids, key = f64_all(sample_keys[2]), id = f64_all(sample_ids[2])
    cdef uint64_t before, valid
    cdef Hits source = hits[0], target = spare[0]
    cdef f64v beyond_keys = f64_load(source.keys + stop), beyond_ids = f64_load(source.ids + stop)
    for i from start <= i < stop by LANES:  # the early part closes up in place, behind the reads
        keys, ids = f64_load(source.keys + i), f64_load(source.ids + i)
        valid = first_bits(stop - i) & ALL_LANES
        before = precede(keys, ids, key, id)
        early = put_lanes(&source, early, keys, ids, before & valid)
        late = put_lanes(&target, late, keys, ids, ~before & valid)
    f64_store(source.keys + stop, beyond_keys)
    f64_store(source.ids + stop, beyond_ids)
    copy_hits(hits, early, spare, 0, late)
    return early


cdef void order_range(
    const Hits* hits, const Hits* spare, Py_ssize_t start, Py_ssize_t stop,
    Py_ssize_t first, Py_ssize_t last,
) noexcept nogil:
    cdef Py_ssize_t middle
    while start < last and stop > first:
        if stop - start <= NETWORK:
            sort_few(hits.keys + start, hits.ids + start, stop - start)
            return
        middle = partition_hits(hits, spare, start, stop)
        if middle - start < stop - middle:  # recursing on the shorter part bounds the stack
            order_range(hits, spare, start, middle, first, last)
            start = middle
        else:
            order_range(hits, spare, middle, stop, first, last)
            stop = middle


cdef inline bint is_in_order(const Hits* hits) noexcept nogil:
    """As hits on equal rows often are, and their ties would make a sort slow."""
    cdef Py_ssize_t i
    for i from 1 <= i < hits.count by LANES:
        if first_bits(hits.count - i) & precede(
            f64_load(hits.keys + i), f64_load(hits.ids + i), f64_load(hits.keys + i - 1),
            f64_load(hits.ids + i - 1),
        ):
            return False
    return True


cdef inline void order_hits(
    Hits* hits, Hits* spare, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    """Puts ranks first:last in place, with the lower ones before them. Pairs must be distinct."""
    if hits.count > LANES and is_in_order(hits):
        return
    if hits.count <= NETWORK:
        if hits.count > 1:
            sort_few(hits.keys, hits.ids, hits.count)
    elif reserve(spare, hits.count):
        order_range(hits, spare, 0, hits.count, first, last)
