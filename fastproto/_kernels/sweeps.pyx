# Passes over the misclassified rows of a GrowthState, done with little memory: on millions of
# rows, their temporary arrays would be the job's peak.


def misclassified_rows(GrowthState state not None):
    """In the order of the state's queue."""
    check_range(0, 0 if state.queue else -1, 0)
    rows = np.empty(state.misclassified, np.int64)
    cdef int64_t* slots = int64s(rows, 0)
    cdef Py_ssize_t i, place = -1
    for i in range(state.misclassified):
        place = state.next_place(place + 1)
        slots[i] = state.tree.ids[state.queue[place]]
    return rows


cdef inline int32_t nominate(
    const Claims* state, const int32_t* ids, int32_t* best, size_t slots, Py_ssize_t at
) noexcept nogil:
    """Enters a position in the table of each claim's best, and returns the best for its claim."""
    cdef const double* keys = state.reach.keys
    cdef size_t slot = mix(<uint32_t>state.claims[at]) & (slots - 1)
    while best[slot] >= 0 and state.claims[best[slot]] != state.claims[at]:
        slot = (slot + 1) & (slots - 1)
    cdef int32_t rival = best[slot]
    if rival < 0 or keys[at] < keys[rival] or keys[at] == keys[rival] and ids[at] < ids[rival]:
        best[slot] = at
    return best[slot]


def nominees(GrowthState state not None, Py_ssize_t prototypes):
    """The nearest row, then the lowest, that each prototype misclassifies. There is no queue."""
    check_range(0, -1 if state.queue else 0, 0)
    cdef Py_ssize_t block, at, stop, slots = 64
    while slots < 2 * min(prototypes + 1, state.misclassified):
        slots *= 2
    table = np.full(slots, -1, np.int32)
    cdef int32_t* best = int32s(table, slots)
    cdef Claims claims = state.claims
    cdef uint64_t lanes, any_wrong
    cdef f64v held, keys, last_claim = f64_all(0), last_key = f64_all(0)
    cdef int32_t winner
    with nogil:
        for block in range(state.count // BLOCK + 1):
            if not claims.blocks[block]:
                continue
            any_wrong, stop = 0, min(state.count, (block + 1) * BLOCK)
            for at from block * BLOCK <= at < stop by LANES:
                held = f64_load_i32(claims.claims + at)  # the padding is zero
                lanes = f64_lt(held, f64_all(0))
                any_wrong |= lanes
                while lanes:  # neighbours share a claim, and few of them beat its best
                    keys = f64_load(claims.reach.keys + at)
                    lanes &= ~(f64_eq(held, last_claim) & f64_lt(last_key, keys))
                    if lanes:
                        winner = nominate(
                            &claims, state.tree.ids, best, slots, at + lowest_bit(lanes)
                        )
                        last_claim = f64_all(claims.claims[winner])
                        last_key = f64_all(claims.reach.keys[winner])
                        lanes &= lanes - 1
            claims.blocks[block] = any_wrong != 0
    return np.sort(state.reach.tree.ids[table[table >= 0]])
