# Each row's nearest prototype.
#
# Among equally near prototypes a foreign one wins, then the lowest row. So one distance a row
# says both whether it is misclassified and, if it is, which foreign prototype is nearest. That
# distance is the row's reach: a new prototype changes only the rows that reach it.
#
# A prototype's *claim* on a row is its row number, made negative if it is foreign. The lowest
# (key, claim) wins, and a row is misclassified when the claim on it is negative.

cdef enum:
    BLOCK = 1024  # places under one summary flag

cdef int32_t FOREIGN = -INT32_MAX - 1
FOREIGN_CLAIM, BLOCK_PLACES = FOREIGN, BLOCK

cdef struct Claims:  # by position. Each thread has its own copy, and its own range of positions.
    ReachData reach
    const int32_t* labels
    int32_t* claims
    const int32_t* places  # in a queue; without one, a row's place is its position
    uint8_t* waiting  # by place in a queue: whether the row is misclassified
    uint8_t* blocks  # clear only if no row in that block of places is misclassified; may be NULL
    Py_ssize_t misclassified  # the change in their number


cdef inline void flag_block(const Claims* state, size_t place) noexcept nogil:
    # Threads share these few cache lines, so a needless write is dear.
    if state.blocks != NULL and not state.blocks[place // BLOCK]:
        state.blocks[place // BLOCK] = True


cdef inline void note_turn(Claims* state, Py_ssize_t at, bint wrong, bint was_wrong) noexcept nogil:
    state.misclassified += wrong - was_wrong
    if state.places:
        at = state.places[at]
        state.waiting[at] = wrong
    flag_block(state, at)


cdef inline void note_turns(Claims* state, Py_ssize_t at, uint64_t lanes) noexcept nogil:
    """Some of a strip of rows have turned."""
    cdef uint64_t wrong = 0
    cdef Py_ssize_t i
    for i from 0 <= i < STRIP by LANES:
        wrong |= f64_lt(f64_load_i32(state.claims + at + i), f64_all(0)) << i
    if state.places:
        while lanes:
            i = lowest_bit(lanes)
            note_turn(state, at + i, wrong >> i & 1, ~wrong >> i & 1)
            lanes &= lanes - 1
        return
    state.misclassified += 2 * count_bits(lanes & wrong) - count_bits(lanes)
    flag_block(state, at)
    flag_block(state, at + STRIP)


cdef inline void set_claim(
    const TreeData* tree, Claims* state, Py_ssize_t at, double key, int32_t claim
) noexcept nogil:
    if not state.places or (claim < 0) != (state.claims[at] < 0):  # the test is hard to predict
        note_turn(state, at, claim < 0, state.claims[at] < 0)
    set_reach(tree, &state.reach, at, key)
    state.claims[at] = claim


cdef inline void offer(
    const TreeData* tree, Claims* state, Py_ssize_t at, double key, int32_t row, int32_t label
) noexcept nogil:
    cdef int32_t claim = row | FOREIGN * (label != state.labels[at])
    if key < state.reach.keys[at] or key == state.reach.keys[at] and claim < state.claims[at]:
        set_claim(tree, state, at, key, claim)


cdef void offer_hits(
    const TreeData* tree, Claims* state, const Hits* hits, int32_t row, int32_t label
) noexcept nogil:
    """`hits` are the positions that reached the prototype, now or at any earlier time."""
    cdef Claims own = state[0]  # which the compiler can keep in registers
    cdef Py_ssize_t i
    for i in range(hits.count):
        offer(tree, &own, <Py_ssize_t>hits.ids[i], hits.keys[i], row, label)
    state.misclassified = own.misclassified


cdef inline uint64_t offer_lanes(
    const Claims* state, Py_ssize_t at, f64v keys, uint64_t lanes, double row, double label
) noexcept nogil:
    """`offer` by the vector, but for the margins of codes. Returns the lanes that turn."""
    cdef f64v reaches = f64_load(state.reach.keys + at), held = f64_load_i32(state.claims + at)
    cdef uint64_t own = f64_eq(f64_load_i32(state.labels + at), f64_all(label))
    cdef f64v claims = f64_select(own, f64_all(row), f64_all(row + FOREIGN))
    lanes &= precede(keys, claims, reaches, held)
    f64_store(state.reach.keys + at, f64_select(lanes, keys, reaches))
    f64_store_i32(state.claims + at, f64_select(lanes, claims, held))
    return lanes & ~(own ^ f64_lt(held, f64_all(0)))
