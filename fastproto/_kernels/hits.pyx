# A growing list of (key, id) pairs, which are ordered by key, then id.
# Ids are held as float64, so that they share lanes and masks with their keys.

cdef enum:
    RUN = 64  # keys under one mask
    RANKED_VECTORS = 4  # what ordering.pyx may read at once
    RANKED = RANKED_VECTORS * LANES

cdef struct Hits:
    double* keys
    double* ids
    Py_ssize_t count
    Py_ssize_t capacity
    bint failed  # an allocation did; the owner raises MemoryError


cdef bint grow_hits(Hits* hits, Py_ssize_t needed) noexcept nogil:
    cdef Py_ssize_t capacity = round_up(max(needed, 2 * hits.capacity), 32)
    # A large block is remapped, so its pages are neither copied nor faulted in again.
    cdef double* keys = <double*>PyMem_RawRealloc(
        hits.keys, 2 * (capacity + RANKED) * sizeof(double)
    )
    if not keys:
        hits.failed = True
        return False
    memcpy(keys + capacity + RANKED, keys + hits.capacity + RANKED, hits.count * sizeof(double))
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


cdef inline void filter_hits(bint by_id, Hits* hits, double value) noexcept nogil:
    cdef Hits list = hits[0]
    cdef Py_ssize_t i, kept = 0
    cdef f64v keys, ids
    cdef uint64_t wanted
    for i from 0 <= i < list.count by LANES:
        keys, ids = f64_load(list.keys + i), f64_load(list.ids + i)
        wanted = f64_eq(ids, f64_all(value)) ^ ALL_LANES if by_id else f64_le(keys, f64_all(value))
        kept = put_lanes(&list, kept, keys, ids, wanted & first_bits(list.count - i))
    hits.count = kept


cdef inline void keep_within(Hits* hits, double limit) noexcept nogil:
    filter_hits(False, hits, limit)


cdef inline void drop_id(Hits* hits, double id) noexcept nogil:
    filter_hits(True, hits, id)
