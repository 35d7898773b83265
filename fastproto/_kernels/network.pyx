# Batcher's bitonic network, for a few vectors of hits.
#
# It moves one number for each hit, which packs a coarse key, the id and the hit's slot. Hits whose
# keys differ by less than that coarseness are put right afterwards.

cdef enum:
    NETWORK_VECTORS = 16
    NETWORK = NETWORK_VECTORS * LANES  # a power of two
    LANES_WITH_BIT = 0xF0CCAA  # byte b: the lanes whose number has bit b set
    BITS_REVERSED = 0x73516240  # digit i: the three bits of i, backwards


cdef inline void exchange(f64v* low, f64v* high) noexcept nogil:
    low[0], high[0] = f64_min(low[0], high[0]), f64_max(low[0], high[0])


cdef inline void merge_vectors(int vectors, f64v* values, int size) noexcept nogil:
    """In each lane, sorts the bitonic runs of `size` vectors: upwards and downwards by turns."""
    cdef int level, v, gap
    for level in range(lowest_bit(size)):
        gap = size >> 1 >> level
        for v in range(vectors):
            if v & gap:
                continue
            if v & size:
                exchange(values + v + gap, values + v)
            else:
                exchange(values + v, values + v + gap)


cdef inline void run_network(int vectors, f64v* values) noexcept nogil:
    """Sorts down each lane, and the lanes in the order of their bit-reversed numbers."""
    cdef int level, turn, v, bits = lowest_bit(LANES)
    cdef f64v signs
    cdef uint64_t falling, fell = 0
    for level in range(bits + 1):
        # Runs that must fall are negated. They are the lanes with bit (bits - 1 - level) set.
        falling = 0 if level == bits else LANES_WITH_BIT >> 8 * (bits - 1 - level) & ALL_LANES
        signs, fell = f64_select(falling ^ fell, f64_all(-1), f64_all(1)), falling
        for v in range(vectors):
            values[v] = values[v] * signs
        if not level:
            for turn in range(1, lowest_bit(vectors)):
                merge_vectors(vectors, values, 1 << turn)
        else:
            for v in range(vectors // 2):
                for turn in range(bits + 1):  # which ends with every value back in its lane
                    unzip(values + 2 * v, values + 2 * v + 1)
                    if bits - level <= turn < bits:
                        exchange(values + 2 * v, values + 2 * v + 1)
        merge_vectors(vectors, values, vectors)


cdef inline void sort_packed(int vectors, double* packed) noexcept nogil:
    cdef f64v values[NETWORK_VECTORS]
    cdef int v
    for v in range(vectors):
        values[v] = f64_load(packed + v * LANES)
    run_network(vectors, values)
    for v in range(vectors):
        f64_store(packed + v * LANES, values[v])


cdef inline void pack_hits(
    const Hits* hits, Py_ssize_t size, double* packed, const Hits* copy
) noexcept nogil:
    """Whole numbers from 2^52, whose low bits are thus the slot; then infinity, up to `size`."""
    cdef double low, high, _lowest_id, highest_id
    cdef Py_ssize_t i
    fit_side(F64, hits.keys, hits.count, &low, &high)
    fit_side(F64, hits.ids, hits.count, &_lowest_id, &highest_id)
    low, high = min(max(low, -1e307), 1e307), min(max(high, -1e307), 1e307)
    cdef double step = NETWORK * (highest_id + 1)
    cdef f64v keys, ids, rounder = f64_all(2.0**52)
    cdef f64v scale = f64_all((2.0**52 / step - 2) / max(high - low, 1e-290))
    for i from 0 <= i < hits.count by LANES:
        keys, ids = f64_load(hits.keys + i), f64_load(hits.ids + i)
        f64_store(copy.keys + i, keys)
        f64_store(copy.ids + i, ids)
        keys = (f64_min(f64_max(keys, f64_all(low)), f64_all(high)) - f64_all(low)) * scale
        keys = (keys + rounder - rounder) * f64_all(step)
        keys = keys + (ids * f64_all(NETWORK) + positions_from(i) + rounder)
        f64_store(packed + i, f64_select(first_bits(hits.count - i), keys, f64_all(INFINITY)))
    for i from round_up(hits.count, LANES) <= i < size by LANES:
        f64_store(packed + i, f64_all(INFINITY))


cdef void sort_by_network(double* keys, double* ids, Py_ssize_t count) noexcept nogil:
    cdef uint64_t packed[NETWORK]
    cdef double old_keys[NETWORK]
    cdef double old_ids[NETWORK]
    cdef Hits hits = Hits(keys, ids, count, count, False)
    cdef Hits old = Hits(&old_keys[0], &old_ids[0], count, count, False)
    cdef Py_ssize_t vectors = NETWORK_VECTORS // (1 if 2 * count > NETWORK else 2)
    pack_hits(&hits, vectors * LANES, <double*>packed, &old)
    if vectors == NETWORK_VECTORS:
        sort_packed(NETWORK_VECTORS, <double*>packed)
    else:
        sort_packed(NETWORK_VECTORS // 2, <double*>packed)
    cdef Py_ssize_t run, lane, v, slot, at, done = 0
    cdef double key, last = -INFINITY
    for run in range(LANES):
        lane = (BITS_REVERSED >> 4 * run & 7) * LANES // 8
        for v in range(min(vectors, count - done)):
            slot, at = packed[v * LANES + lane] & (NETWORK - 1), done
            key = old_keys[slot]
            if key < last:  # equal keys have come in the order of their ids
                while at and key < keys[at - 1]:
                    keys[at], ids[at] = keys[at - 1], ids[at - 1]
                    at -= 1
            else:
                last = key
            keys[at], ids[at] = key, old_ids[slot]
            done += 1
