# A growing list of (key, id) pairs, and its branch-free ordering by key, then id.
# Ids are held as float64, so that they share lanes and masks with their keys.

cdef enum:
    RANKED = RANKED_VECTORS * LANES

cdef struct Hits:
    double* keys
    double* ids
    Py_ssize_t count
    Py_ssize_t capacity
    bint failed  # an allocation did; the owner raises MemoryError


cdef bint grow_hits(Hits* hits, Py_ssize_t needed) noexcept nogil:
    cdef Py_ssize_t capacity = round_up(max(needed, 2 * hits.capacity), 32)
    cdef double* keys = <double*>PyMem_RawMalloc(2 * (capacity + RANKED) * sizeof(double))
    if not keys:
        hits.failed = True
        return False
    if hits.count:
        memcpy(keys, hits.keys, hits.count * sizeof(double))
        memcpy(keys + capacity + RANKED, hits.ids, hits.count * sizeof(double))
    PyMem_RawFree(hits.keys)
    hits.keys, hits.ids, hits.capacity = keys, keys + capacity + RANKED, capacity
    return True


cdef inline bint reserve(Hits* hits, Py_ssize_t more) noexcept nogil:
    return hits.count + more <= hits.capacity or grow_hits(hits, hits.count + more)


cdef inline Py_ssize_t put_lanes(
    const Hits* hits, Py_ssize_t at, f64v keys, f64v ids, uint64_t chosen
) noexcept nogil:
    """Writes the chosen lanes from `at`, and returns their end. It may soil a whole vector."""
    cdef double* id_slots = hits.ids
    f64_store(hits.keys + at, f64_compress(keys, chosen))
    f64_store(id_slots + at, f64_compress(ids, chosen))
    return at + count_bits(chosen)


cdef inline void append_hit(Hits* hits, double key, double id) noexcept nogil:
    if reserve(hits, 1):
        hits.keys[hits.count], hits.ids[hits.count] = key, id
        hits.count += 1


cdef inline void copy_hits(
    const Hits* target, Py_ssize_t to, const Hits* source, Py_ssize_t start, Py_ssize_t count
) noexcept nogil:
    memcpy(target.keys + to, source.keys + start, count * sizeof(double))
    memcpy(target.ids + to, source.ids + start, count * sizeof(double))


cdef inline bint append_hits(
    Hits* hits, const Hits* source, Py_ssize_t start, Py_ssize_t count
) noexcept nogil:
    if not reserve(hits, count):
        return False
    copy_hits(hits, hits.count, source, start, count)
    hits.count += count
    return True


cdef inline uint64_t precede(f64v keys, f64v ids, f64v key, f64v id) noexcept nogil:
    return f64_lt(keys, key) | (f64_eq(keys, key) & f64_lt(ids, id))


cdef inline void keep_within(Hits* hits, double limit) noexcept nogil:
    cdef Hits list = hits[0]
    cdef Py_ssize_t i, kept = 0
    cdef f64v keys
    for i from 0 <= i < list.count by LANES:
        keys = f64_load(list.keys + i)
        kept = put_lanes(
            &list, kept, keys, f64_load(list.ids + i),
            f64_le(keys, f64_all(limit)) & first_bits(list.count - i),
        )
    hits.count = kept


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


cdef inline void sort_by_rank_in(
    int vectors, double* keys, double* ids, Py_ssize_t count
) noexcept nogil:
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


cdef void sort_by_rank(double* keys, double* ids, Py_ssize_t count) noexcept nogil:
    """Moves each of at most RANKED pairs to its rank: the number that precede it."""
    if count <= LANES:
        sort_by_rank_in(1, keys, ids, count)
    elif count <= 2 * LANES:
        sort_by_rank_in(2, keys, ids, count)
    elif count <= 4 * LANES:
        sort_by_rank_in(4, keys, ids, count)
    else:
        sort_by_rank_in(RANKED_VECTORS, keys, ids, count)


cdef Py_ssize_t partition_hits(
    const Hits* hits, const Hits* spare, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Splits the range about the median of a sample, and returns where the later part starts."""
    cdef double sample_keys[RANKED + 8]
    cdef double sample_ids[RANKED + 8]
    cdef Py_ssize_t i, pick, count = stop - start, early = 0, late = count + LANES
    memset(sample_keys, 0, 8 * sizeof(double))
    memset(sample_ids, 0, 8 * sizeof(double))
    for i in range(5):
        pick = start + scattered(i, 5, count)
        sample_keys[i], sample_ids[i] = hits.keys[pick], hits.ids[pick]
    sort_by_rank(sample_keys, sample_ids, 5)
    cdef f64v keys, ids, key = f64_all(sample_keys[2]), id = f64_all(sample_ids[2])
    cdef uint64_t before, valid
    cdef Hits source = hits[0], target = spare[0]
    for i from start <= i < stop by LANES:
        keys, ids = f64_load(source.keys + i), f64_load(source.ids + i)
        valid = first_bits(stop - i) & ALL_LANES
        before = precede(keys, ids, key, id)
        early = put_lanes(&target, early, keys, ids, before & valid)
        late = put_lanes(&target, late, keys, ids, ~before & valid)
    copy_hits(hits, start, spare, 0, early)
    copy_hits(hits, start + early, spare, count + LANES, count - early)
    return start + early


cdef void order_range(
    const Hits* hits, const Hits* spare, Py_ssize_t start, Py_ssize_t stop,
    Py_ssize_t first, Py_ssize_t last,
) noexcept nogil:
    cdef Py_ssize_t middle
    while start < last and stop > first:
        if stop - start <= RANKED:
            sort_by_rank(hits.keys + start, hits.ids + start, stop - start)
            return
        middle = partition_hits(hits, spare, start, stop)
        if middle - start < stop - middle:  # recursing on the shorter part bounds the stack
            order_range(hits, spare, start, middle, first, last)
            start = middle
        else:
            order_range(hits, spare, middle, stop, first, last)
            stop = middle


cdef inline void order_hits(
    Hits* hits, Hits* spare, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    """Puts ranks first:last in place, with the lower ones before them. Pairs must be distinct."""
    if hits.count <= RANKED:
        if hits.count > 1:
            sort_by_rank(hits.keys, hits.ids, hits.count)
    elif reserve(spare, 2 * (hits.count + LANES)):
        order_range(hits, spare, 0, hits.count, first, last)
