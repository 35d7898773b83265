# The ball tree's split, as Fukunaga and Narendra's: cluster a sample by k-means, and give each
# row to its nearest centre. That one pass also yields the radii and the rings.


cdef inline void assign_to_centres_in(
    Metric metric, const BranchData* branch, Py_ssize_t start, Py_ssize_t stop, double* scratch
) noexcept nogil:
    cdef const TreeData* tree = branch.tree
    cdef Columns panel = Columns(<char*>scratch, LANES, tree.rows.width, F64)
    cdef Point centres[STRIP_VECTORS]
    cdef f64v keys[STRIP_VECTORS]
    cdef f64v lowest, nearest
    cdef uint8_t sides[LANES]
    cdef Py_ssize_t at, i, cell, last = branch.centre_count - 1
    for at from start <= at < stop by LANES:
        for i in range(at + LANES, min(at + 2 * LANES, stop)):
            prefetch_row(&tree.rows, tree.ids[i])
        pack_columns(&tree.rows, tree.ids, at, min(at + LANES, stop), &panel, 0)
        lowest, nearest = f64_all(INFINITY), f64_all(0)
        for cell from 0 <= cell <= last by STRIP_VECTORS:
            for i in range(STRIP_VECTORS):  # a repeat of the last is never nearer
                centres[i] = Point(branch.centres + min(cell + i, last) * tree.rows.padded, 1)
            measure_tile(metric, F64, 1, STRIP_VECTORS, centres, &panel, 0, keys)
            for i in range(STRIP_VECTORS):
                nearest = f64_where_lt(keys[i], lowest, f64_all(cell + i), nearest)
                lowest = f64_min(keys[i], lowest)
        store_some(tree.rings + at, reported(metric, lowest), stop - at)
        f64_store_u8(sides, nearest)
        for i in range(min(<Py_ssize_t>LANES, stop - at)):
            branch.sides[at + i - branch.start] = sides[i]


cdef void assign_to_centres(
    const BranchData* branch, Py_ssize_t start, Py_ssize_t stop, double* scratch
) noexcept nogil:
    """`scratch` has room for LANES rows."""
    if branch.tree.rows.metric <= COSINE:
        assign_to_centres_in(EUCLIDEAN, branch, start, stop, scratch)
    else:
        assign_to_centres_in(branch.tree.rows.metric, branch, start, stop, scratch)


cdef void divide_among_centres(BranchData* branch, Py_ssize_t index) noexcept nogil:
    """Makes a child of each centre that has rows. A sole one makes the node a leaf."""
    cdef TreeData* tree = branch.tree
    cdef Py_ssize_t start = branch.nodes.nodes[index].start, stop = branch.nodes.nodes[index].stop
    cdef const uint8_t* sides = branch.sides + start - branch.start
    cdef int32_t* moved_ids = <int32_t*>branch.moved
    cdef Py_ssize_t slots[MAX_FAN]
    cdef Ball balls[MAX_FAN]
    cdef Py_ssize_t i, child, size, count = stop - start, end = 0
    cdef int cell
    for cell in range(branch.centre_count):
        slots[cell], balls[cell] = 0, Ball(0, INFINITY, 0)
    for i in range(count):
        cell = sides[i]
        slots[cell] += 1
        balls[cell].outer = max(balls[cell].outer, tree.rings[start + i])
        balls[cell].inner = min(balls[cell].inner, tree.rings[start + i])
    for cell in range(branch.centre_count):
        size, slots[cell] = slots[cell], end
        if size == count and branch.nodes.nodes[index].depth:
            # The siblings' rows were assigned against the old centre, so it has to stay.
            memcpy(
                branch.centres, centre_of(&branch.nodes, index), tree.rows.padded * sizeof(double)
            )
            branch.centre_count = 1
            assign_to_centres(branch, start, stop, branch.sample)
            return
        if size:
            child = index
            if size < count:
                child = add_child(&branch.nodes, index, start + end, start + end + size)
            ball_of(&branch.nodes, child)[0] = balls[cell]
            memcpy(
                centre_of(&branch.nodes, child), branch.centres + cell * tree.rows.padded,
                tree.rows.padded * sizeof(double),
            )
            end += size
    for i in range(count):
        branch.moved[slots[sides[i]]] = tree.rings[start + i]
        slots[sides[i]] += 1
    memcpy(tree.rings + start, branch.moved, count * sizeof(double))
    for i in reversed(range(count)):
        slots[sides[i]] -= 1
        moved_ids[slots[sides[i]]] = tree.ids[start + i]
    memcpy(tree.ids + start, moved_ids, count * sizeof(int32_t))


cdef void sort_by_ring(BranchData* branch, const Node* leaf) noexcept nogil:
    """So that the points which rules two and four leave are a range."""
    cdef TreeData* tree = branch.tree
    cdef Py_ssize_t at
    branch.hits.count = 0
    for at in range(leaf.start, leaf.stop):
        append_hit(&branch.hits, tree.rings[at], tree.ids[at])
    order_hits(&branch.hits, &branch.spare, 0, branch.hits.count)
    for at in range(branch.hits.count):
        tree.rings[leaf.start + at] = branch.hits.keys[at]
        tree.ids[leaf.start + at] = <int32_t>branch.hits.ids[at]


cdef void split_ball(BranchData* branch, Py_ssize_t index) noexcept nogil:
    cdef TreeData* tree = branch.tree
    cdef Node* node = &branch.nodes.nodes[index]
    # A root has no rings until it has been assigned, even if it stays a leaf.
    cdef bint due = can_split(tree, node) or node.depth == 0
    cdef double clump = 0 if due else clump_size(branch, index)
    if not branch.centre_count and (due or clump):
        choose_centres(branch, index, clump)
        if branch.centre_count:
            assign_to_centres(branch, node.start, node.stop, branch.sample)
    if branch.centre_count:
        divide_among_centres(branch, index)
        node.flat, branch.centre_count = branch.flat, 0
    if not node.children:
        sort_by_ring(branch, node)
        if tree.codes.words and tree.rows.metric > COSINE:
            fit_step(branch, index, read_sample(branch, node, SAMPLE // 4))
