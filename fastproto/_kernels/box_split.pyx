# The k-d tree's split: cut the widest side of a tight box at its middle, and partition every
# column by vector compress. The partition is stable, so a leaf's rows stay in row order.

cdef enum:
    CUT_SAMPLE = 24
    GUARDED_SIZE = 512  # smaller nodes cannot make a long chain of lopsided cuts...
    GUARDED_DEPTH = 48  # ...and past this depth, cuts go through a sampled point


cdef inline double cell_at(Cell cell, const void* cells, Py_ssize_t at) noexcept nogil:
    if cell == F64:
        return (<const double*>cells)[at]
    if cell == F32:
        return (<const float*>cells)[at]
    return (<const uint8_t*>cells)[at] if cell == U8 else (<const int32_t*>cells)[at]


cdef inline void fit_side(
    Cell cell, const void* cells, Py_ssize_t count, double* low, double* high
) noexcept nogil:
    cdef Py_ssize_t i
    if count < LANES:
        low[0] = high[0] = cell_at(cell, cells, 0)
        for i in range(1, count):
            low[0] = min(low[0], cell_at(cell, cells, i))
            high[0] = max(high[0], cell_at(cell, cells, i))
        return
    cdef f64v values = load_cells(cell, cells, count - LANES)
    cdef f64v lows = values, highs = values
    for i from 0 <= i < count - LANES by LANES:
        values = load_cells(cell, cells, i)
        lows, highs = f64_min(lows, values), f64_max(highs, values)
    low[0], high[0] = f64_lowest(lows), f64_highest(highs)


cdef inline void fit_column(
    Cell cell, BranchData* branch, Py_ssize_t node, Py_ssize_t j
) noexcept nogil:
    cdef const Columns* columns = &branch.tree.columns
    cdef const Node* span = &branch.nodes.nodes[node]
    cdef double* low = shape_of(&branch.nodes, node) + j
    fit_side(
        cell, column_at(columns, j, span.start), span.stop - span.start, low, low + columns.width
    )


cdef void fit_root_box(BranchData* branch) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(branch.tree.columns.width):
        fit_column(branch.tree.columns.cell, branch, 0, j)


cdef double choose_cut(
    Cell cell, const void* cells, Py_ssize_t count, double low, double high, int depth
) noexcept nogil:
    """A value in [low, high)."""
    cdef double cut = low + (high - low) / 2, lowest = high, highest = low, value
    cdef Py_ssize_t i
    if depth > GUARDED_DEPTH:
        cut = cell_at(cell, cells, scattered(0, 1, count))
    elif count > GUARDED_SIZE:
        # Staying within a sample's range sheds a whole tail at once, not one wild value a level.
        for i in range(CUT_SAMPLE):
            value = cell_at(cell, cells, i * (count - 1) // (CUT_SAMPLE - 1))
            lowest, highest = min(lowest, value), max(highest, value)
        cut = nextafter(lowest, -INFINITY) if cut < lowest else min(cut, highest)
    return cut if cut < high else nextafter(high, -INFINITY)


cdef inline Py_ssize_t mark_sides(
    Cell cell, const void* cells, Py_ssize_t count, double cut, uint8_t* sides
) noexcept nogil:
    cdef Py_ssize_t v, whole = count // LANES, left = 0
    cdef uint64_t mask
    for v in range(whole):
        mask = f64_le(load_cells(cell, cells, v * LANES), f64_all(cut))
        sides[v] = mask
        left += count_bits(mask)
    mask = 0
    for v in range(whole * LANES, count):  # another thread may be moving the cells beyond
        mask |= <uint64_t>(cell_at(cell, cells, v) <= cut) << (v % LANES)
    sides[whole] = mask
    return left + count_bits(mask)


cdef inline void part_vector(
    Cell cell, const char* cells, uint64_t mask, char* left, char* right
) noexcept nogil:
    """`left` may overlap the cells."""
    cdef f64v values = load_cells(cell, cells, 0)
    if cell == F32 or cell == I32:
        words_compress(right, cells, mask ^ ALL_LANES)
        words_compress(left, cells, mask)
    else:
        store_cells(cell, right, 0, f64_compress(values, mask ^ ALL_LANES))
        store_cells(cell, left, 0, f64_compress(values, mask))


cdef inline void partition_cells(
    Cell cell, char* cells, Py_ssize_t count, const uint8_t* sides, char* moved
) noexcept nogil:
    """The left part closes up in place, behind the reads; the right part waits in `moved`."""
    cdef Py_ssize_t v, whole = count // LANES, size = cell_size(cell)
    cdef Py_ssize_t at = 0, left = 0  # in bytes
    cdef uint64_t mask
    cdef char last[8 * LANES]
    for v in range(whole):
        mask = sides[v]
        part_vector(cell, cells + at, mask, cells + left, moved + at - left)
        at, left = at + LANES * size, left + count_bits(mask) * size
    part_vector(cell, cells + at, sides[whole], last, moved + at - left)
    memcpy(cells + left, last, count_bits(sides[whole]) * size)
    left += count_bits(sides[whole]) * size
    memcpy(cells + left, moved, count * size - left)


cdef inline void split_box_in(Cell cell, BranchData* branch, Py_ssize_t index) noexcept nogil:
    cdef TreeData* tree = branch.tree
    cdef Node* node = &branch.nodes.nodes[index]
    cdef Py_ssize_t j, left, width = tree.columns.width, count = node.stop - node.start
    cdef const double* low = shape_of(&branch.nodes, index)
    cdef const double* high = low + width
    cdef double first_tag, last_tag, widest = 0
    cdef const char* cells
    for j in range(width):
        if high[j] - low[j] > widest:
            widest, node.column = high[j] - low[j], j
    if widest:
        cells = column_at(&tree.columns, node.column, node.start)
        node.cut = choose_cut(cell, cells, count, low[node.column], high[node.column], node.depth)
        left = mark_sides(cell, cells, count, node.cut, branch.sides)
    else:
        tag_leaf(tree, node)
        node.flat = not tree.tags or node.tag != MIXED
        if node.flat:
            return
        # Equal rows are parted by tag, so that no search has to wade through them.
        node.column, node.cut = 0, low[0]
        cells = <const char*>(tree.tags + node.start)
        fit_side(I32, cells, count, &first_tag, &last_tag)
        left = mark_sides(I32, cells, count, (first_tag + last_tag) / 2, branch.sides)
    add_child(&branch.nodes, index, node.start, node.start + left)
    add_child(&branch.nodes, index, node.start + left, node.stop)
    cdef char* moved = <char*>branch.moved
    partition_cells(I32, <char*>(tree.ids + node.start), count, branch.sides, moved)
    for j in range(width):
        partition_cells(cell, column_at(&tree.columns, j, node.start), count, branch.sides, moved)
        fit_column(cell, branch, node.child, j)
        fit_column(cell, branch, node.child + 1, j)


cdef void split_box(BranchData* branch, Py_ssize_t index) noexcept nogil:
    if not can_split(branch.tree, &branch.nodes.nodes[index]):
        return
    if branch.tree.columns.cell == F64:
        split_box_in(F64, branch, index)
    elif branch.tree.columns.cell == F32:
        split_box_in(F32, branch, index)
    else:
        split_box_in(branch.tree.columns.cell, branch, index)
