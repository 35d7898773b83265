# Steps of a GrowthState that touch most of its rows, done with little memory: on millions
# of rows, their temporary arrays would be the job's peak.


def add_measured(GrowthState state not None, Py_ssize_t row, keys):
    """Makes the row a prototype, given its key to every row."""
    cdef const double* key = doubles(keys, state.count)
    cdef int32_t label = state.choose(row).label
    cdef Py_ssize_t at
    with nogil:
        for at in range(state.count):
            state.offer(at, key[state.tree.ids[at]], row, label)


def misclassified_rows(GrowthState state not None):
    rows = np.empty(state.misclassified, np.int64)
    cdef int64_t* slots = int64s(rows, 0)
    cdef Py_ssize_t i, place = -1
    for i in range(state.misclassified):
        place = state.next_place(place + 1)
        slots[i] = state.tree.ids[state.queue[place]]
    return rows


def nominees(GrowthState state not None, Py_ssize_t prototypes):
    """The nearest row, then the lowest, that each of the state's prototypes misclassifies."""
    cdef Py_ssize_t slot, at, place = 0, slots = 64
    while slots < 2 * min(prototypes + 1, state.misclassified):
        slots *= 2
    table = np.full(slots, -1, np.int32)  # positions, hashed by their owner
    cdef int32_t* best = int32s(table, slots)
    cdef const double* keys = state.reach.data.keys
    cdef const int32_t* ids = state.tree.ids
    cdef int32_t owner, rival
    with nogil:
        for _ in range(state.misclassified):
            if not state.waiting[place]:
                place = state.next_place(place)
            at, place = state.queue[place], place + 1
            owner = state.standings[at].owner
            slot = mix(owner + 1) & (slots - 1)
            while best[slot] >= 0 and state.standings[best[slot]].owner != owner:
                slot = (slot + 1) & (slots - 1)
            rival = best[slot]
            if rival < 0 or keys[at] < keys[rival] or (
                keys[at] == keys[rival] and ids[at] < ids[rival]
            ):
                best[slot] = at
    return np.sort(state.reach.tree.ids[table[table >= 0]])
