# Passes over the misclassified rows of a GrowthState, done with little memory: on millions of
# rows, their temporary arrays would be the job's peak.


def misclassified_rows(GrowthState state not None):
    """In the order of the state's queue."""
    require(state.queue != NULL, "a queue")
    rows = np.empty(state.misclassified, np.int64)
    cdef int64_t* slots = int64s(rows, 0)
    cdef Py_ssize_t i, place = -1
    for i in range(state.misclassified):
        place = state.next_place(place + 1)
        slots[i] = state.tree.ids[state.queue[place]]
    return rows


cdef inline bint nominate_block(
    const Claims* state, const int32_t* ids, int32_t* best, size_t slots, Py_ssize_t start,
    Py_ssize_t stop,
) noexcept nogil:
    """Returns whether any row is misclassified."""
    cdef const double* keys = state.reach.keys
    cdef uint64_t wrong, beaten, lanes, any_wrong = 0
    cdef Py_ssize_t run, i, at
    cdef int32_t claim = 0  # neighbours share a claim, and few of them beat its best key
    cdef double key = 0
    cdef int32_t* winner
    cdef f64v held
    for run from start <= run < stop by RUN:
        lanes = 0
        for i from 0 <= i < RUN by LANES:
            held = f64_load_i32(state.claims + run + i)  # the padding is zero
            wrong = f64_lt(held, f64_all(0))
            any_wrong |= wrong
            beaten = f64_eq(held, f64_all(claim)) & f64_lt(f64_all(key), f64_load(keys + run + i))
            lanes |= (wrong & ~beaten) << i
        while lanes:
            at, lanes = run + lowest_bit(lanes), lanes & (lanes - 1)
            if (state.claims[at] != claim) | (keys[at] <= key):
                winner = winner_of(best, slots, state.claims, at)
                challenge(winner, keys, ids, at)
                claim, key = state.claims[at], keys[winner[0]]
    return any_wrong != 0


def nominees(GrowthState state not None, Py_ssize_t prototypes, Py_ssize_t start, Py_ssize_t stop):
    """The nearest row, then the lowest, that each prototype misclassifies at these positions.

    Returns their rows, keys and claims.
    """
    require(state.queue == NULL and start % BLOCK == 0, "no queue, and the start of a block")
    check_range(start, stop, state.count)
    cdef Py_ssize_t at, slots = 64
    while slots < 4 * min(prototypes + 1, state.misclassified, stop - start):
        slots *= 2
    table = np.full(slots, -1, np.int32)
    cdef int32_t* best = int32s(table, slots)
    cdef Claims claims = state.claims
    with nogil:
        for at from start <= at < stop by BLOCK:
            if claims.blocks[<size_t>at // BLOCK] and not nominate_block(
                &claims, state.tree.ids, best, slots, at, min(state.count, at + BLOCK)
            ):
                claims.blocks[<size_t>at // BLOCK] = False
    found = table[table >= 0]
    held = state.memory.view(claims.claims, state.count, cnp.NPY_INT32)[found]
    rows = state.reach.tree.ids[found]
    return rows.astype(np.int64), state.reach.keys[found], held.astype(np.int64)
