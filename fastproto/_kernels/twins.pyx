# Repeated rows, beside codes. Only the first is screened, and it brings its twins along.


cdef inline bint is_hidden(const Codes* codes, Py_ssize_t at) noexcept nogil:
    return at >= codes.stop or codes.steps[at] != codes.steps[at]


cdef inline Py_ssize_t next_twin(const Codes* codes, Py_ssize_t at) noexcept nogil:
    """0 if there is none."""
    return codes.twins[at] if codes.twins else 0


cdef bint are_twins(const TreeData* tree, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return (not tree.tags or tree.tags[a] == tree.tags[b]) and not memcmp(
        row_cells(&tree.rows, tree.ids[a]), row_cells(&tree.rows, tree.ids[b]),
        tree.rows.width * cell_size(tree.rows.cell),
    )


def link_twins(Tree tree not None):
    """Hides each repeated row behind its first, so that a mass of them costs one exact check.

    Row numbers ascend along a chain of twins, so a search may stop at its k-th.
    The table forgets rows when it is crowded: a twin missed costs only time.
    Returns how many are hidden.
    """
    cdef TreeData* data = &tree.data
    cdef Codes* codes = &data.codes
    cdef Py_ssize_t at, slot, later, _probe, hidden = 0
    cdef Py_ssize_t count = data.rows.count, slots = min(count, 1 << 16)
    cdef Memory memory = Memory()
    cdef int32_t* table = <int32_t*>memory.take(slots, sizeof(int32_t), True)
    cdef uint64_t* hashes = <uint64_t*>memory.take(slots, sizeof(uint64_t), True)
    cdef uint64_t bits
    cdef uint32_t error, norm
    for at in reversed(range(count)):
        heed_signals(at)
        memcpy(&error, codes.errors + at, 4)
        memcpy(&norm, codes.norms + at, 4)
        bits = mix(<uint64_t>error << 32 | norm) + <uint32_t>words_at(codes, at)[0]
        bits = mix(bits + (<uint64_t>data.tags[at] << 32 if data.tags else 0))
        slot = (bits >> 32) * slots >> 32
        for _probe in range(3):  # the table has padding
            slot += table[slot] != 0 and hashes[slot] != bits
        later = table[slot]
        if (
            hashes[slot] == bits and data.ids[at] < data.ids[later] and later
            and are_twins(data, at, later)
        ):
            if not codes.twins:
                codes.twins = <int32_t*>tree.memory.take(count, sizeof(int32_t), True)
            codes.twins[at], codes.steps[later] = later, NAN
            hidden += 1
        table[slot], hashes[slot] = at, bits
    codes.repeats = 2 * hidden > count
    while is_hidden(codes, codes.stop - 1):
        codes.stop -= 1
    return hidden


def move_twins_last(Tree tree not None):
    """Lets the screen of a tree of one leaf stop early. Returns how many to store again."""
    cdef TreeData* data = &tree.data
    cdef Py_ssize_t count = data.rows.count
    hidden = np.isnan(tree.memory.view(data.codes.steps, count, cnp.NPY_FLOAT32))
    twins = tree.memory.view(data.codes.twins, count, cnp.NPY_INT32)
    order, places = np.argsort(hidden, kind="stable"), np.empty(count, np.int32)
    places[order] = np.arange(count, dtype=np.int32)
    tree.ids[:], twins[:] = tree.ids[order], places[twins[order]]
    tag_leaf(data, data.top.nodes)
    data.codes.stop = count - np.count_nonzero(hidden)
    return data.codes.stop
