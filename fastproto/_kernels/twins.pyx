# Repeated rows. Only the first is screened or scanned, and it brings its twins along.


cdef inline bint is_hidden(const TreeData* tree, Py_ssize_t at) noexcept nogil:
    return at >= tree.stop or tree.codes.words and tree.codes.steps[at] != tree.codes.steps[at]


cdef inline Py_ssize_t next_twin(const TreeData* tree, Py_ssize_t at) noexcept nogil:
    """0 if there is none."""
    return tree.twins[at] if tree.twins else 0


cdef inline Py_ssize_t count_twins(const TreeData* tree, Py_ssize_t at) noexcept nogil:
    cdef Py_ssize_t start, count = 0
    while next_twin(tree, at):
        start = at = tree.twins[at]
        while tree.twins[at] == at + 1:  # a guessed branch is quicker than a chain of loads
            at += 1
        count += at + 1 - start
    return count


cdef bint are_twins(const TreeData* tree, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return (not tree.tags or tree.tags[a] == tree.tags[b]) and not memcmp(
        row_cells(&tree.rows, tree.ids[a]), row_cells(&tree.rows, tree.ids[b]),
        tree.rows.width * cell_size(tree.rows.cell),
    )


cdef inline uint64_t hash_code(const TreeData* tree, Py_ssize_t at) noexcept nogil:
    cdef uint32_t error, norm
    memcpy(&error, tree.codes.errors + at, 4)
    memcpy(&norm, tree.codes.norms + at, 4)
    cdef uint64_t bits = mix(<uint64_t>error << 32 | norm) + <uint32_t>words_at(&tree.codes, at)[0]
    return mix(bits + (<uint64_t>tree.tags[at] << 32 if tree.tags else 0))


cdef inline uint64_t hash_cells(const RowData* rows, Py_ssize_t row) noexcept nogil:
    """Of a row of at least eight bytes."""
    cdef const char* cells = row_cells(rows, row)
    cdef Py_ssize_t j, last = rows.width * cell_size(rows.cell) - 8
    cdef uint64_t word, bits = 0
    for j from 0 <= j < last + 8 by 8:
        memcpy(&word, cells + min(j, last), 8)
        bits += mix(word + <uint64_t>j * <uint64_t>0xD6E8FEB86659FD93ULL)
    return mix(bits)


cdef struct Seen:  # the first position so far with this hash
    uint32_t hash
    int32_t at


cdef inline void suspect_twins(
    const TreeData* tree, Seen* table, Py_ssize_t slots, Py_ssize_t start, Py_ssize_t count,
    int32_t* suspects,
) noexcept nogil:
    """For each position of a run, the next with its hash, or 0. In passes, so misses overlap."""
    cdef uint64_t hashes[RUN]
    cdef Py_ssize_t i, _probe
    cdef Seen* seen
    for i in range(count):
        if tree.codes.words:
            hashes[i] = hash_code(tree, start + i)
        else:
            prefetch_row(&tree.rows, tree.ids[max(0, start + i - RUN)])
            hashes[i] = hash_cells(&tree.rows, tree.ids[start + i])
        prefetch(table + ((hashes[i] >> 32) * slots >> 32))
    for i in reversed(range(count)):
        seen = table + ((hashes[i] >> 32) * slots >> 32)
        for _probe in range(3):  # the table has padding
            seen += (seen.at != 0) & (seen.hash != <uint32_t>hashes[i])
        suspects[i] = seen.at if seen.hash == <uint32_t>hashes[i] else 0
        seen[0] = Seen(<uint32_t>hashes[i], start + i)
        prefetch(tree.ids + suspects[i])
    for i in range(count):
        if suspects[i]:
            prefetch_row(&tree.rows, tree.ids[suspects[i]])


def link_twins(Tree tree not None):
    """Hides each repeated row behind its first, so that a mass of them costs one distance.

    Row numbers ascend along a chain of twins, so a search may stop at its k-th.
    The table forgets rows when it is crowded: a twin missed costs only time.
    Returns how many are hidden. Without codes, `move_twins_last` or `forget_twins` must follow.
    """
    cdef TreeData* data = &tree.data
    require(tree.coded or data.rows.width >= 8 and not data.tags, "codes, or wide untagged rows")
    cdef Py_ssize_t start, at, later, hidden = 0
    cdef Py_ssize_t count = data.rows.count, slots = min(count, 1 << 17)
    cdef Memory memory = Memory()
    cdef Seen* table = <Seen*>memory.take(slots, sizeof(Seen), True)
    cdef int32_t suspects[RUN]
    for start in reversed(range(0, count, RUN)):
        heed_signals(start)
        suspect_twins(data, table, slots, start, min(count - start, RUN), suspects)
        for at in range(start, min(count, start + RUN)):
            later = suspects[at - start]
            if later and data.ids[at] < data.ids[later] and are_twins(data, at, later):
                if not data.twins:
                    data.twins = <int32_t*>tree.memory.take(count, sizeof(int32_t), True)
                data.twins[at], hidden = later, hidden + 1
                if tree.coded:
                    data.codes.steps[later] = NAN
    data.codes.repeats = 2 * hidden > count
    while is_hidden(data, data.stop - 1):
        data.stop -= 1
    return hidden


def forget_twins(Tree tree not None):
    require(not tree.coded, "a tree without codes")
    tree.data.twins = NULL


def move_twins_last(Tree tree not None):
    """Leaves a tree of one leaf with only the first rows in it, and each chain together beyond.

    Returns how many are first. The rows that moved must be stored again.
    """
    cdef TreeData* data = &tree.data
    require(data.twins != NULL and data.top.count == 1, "one leaf with twins")
    cdef Py_ssize_t at, place, following, count = data.rows.count, firsts = 0, end = count
    cdef Memory memory = Memory()
    cdef int32_t* ids = <int32_t*>memory.take(count, sizeof(int32_t))
    cdef int32_t* twins = <int32_t*>memory.take(count, sizeof(int32_t))
    # Each position's number of later twins, until the one before it leaves minus its place there.
    cdef int32_t* marks = <int32_t*>memory.take(count, sizeof(int32_t))
    with nogil:
        memcpy(ids, data.ids, count * sizeof(int32_t))
        memcpy(twins, data.twins, count * sizeof(int32_t))
        for at in reversed(range(count)):
            marks[at] = marks[twins[at]] + 1 if twins[at] else 0
        for at in range(count):
            if marks[at] < 0:
                place, following = -marks[at], 1 - marks[at]
            else:
                end, data.longest_chain = end - marks[at], max(data.longest_chain, marks[at])
                place, following, firsts = firsts, end, firsts + 1
            marks[twins[at]] = -following  # without a twin, to position 0, which is done with
            data.ids[place], data.twins[place] = ids[at], following if twins[at] else 0
    tag_leaf(data, data.top.nodes)
    data.stop = firsts
    if not tree.coded:
        data.top.nodes[0].stop = firsts
    return firsts
