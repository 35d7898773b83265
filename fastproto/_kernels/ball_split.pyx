# The ball tree's split, as Fukunaga and Narendra's: cluster a sample by k-means, and give each
# row to its nearest centre. That one pass also yields the radii and the rings.

cdef enum:
    SAMPLE = 8 * MAX_FAN


cdef inline double* sample_row(const BranchData* branch, Py_ssize_t i) noexcept nogil:
    return branch.sample + i * branch.tree.rows.padded


cdef inline double apart(const TreeData* tree, const double* a, const double* b) noexcept nogil:
    return rough_length(tree.rows.metric, a, b, tree.rows.padded)


cdef Py_ssize_t read_sample(BranchData* branch, const Node* node, Py_ssize_t most) noexcept nogil:
    cdef Py_ssize_t i, count = node.stop - node.start, size = min(count, most)
    for i in range(size):
        read_row(
            &branch.tree.rows, branch.tree.ids[node.start + scattered(i, size, count)],
            sample_row(branch, i),
        )
    return size


cdef void average_members(
    const BranchData* branch, Py_ssize_t size, const uint8_t* groups, int group, double* centre
) noexcept nogil:
    cdef Py_ssize_t i, j, members = 0, padded = branch.tree.rows.padded
    for i in range(size):
        if groups[i] == group:
            if not members:
                memset(centre, 0, padded * sizeof(double))
            members += 1
            for j from 0 <= j < padded by LANES:
                f64_store(centre + j, f64_load(centre + j) + f64_load(sample_row(branch, i) + j))
    for j from 0 <= j < (padded if members else 0) by LANES:
        f64_store(centre + j, f64_load(centre + j) * f64_all(1.0 / members))


cdef double quantile_of(BranchData* branch, double fraction) noexcept nogil:
    cdef Py_ssize_t rank = <Py_ssize_t>(fraction * (branch.hits.count - 1))
    if branch.hits.failed:
        return 0
    order_hits(&branch.hits, &branch.spare, rank, rank + 1)
    return branch.hits.keys[rank]


cdef double spread_of_sample(
    BranchData* branch, Py_ssize_t size, const double* centre, Metric metric, double* lengths
) noexcept nogil:
    """The upper quartile of the sample's distances from the centre."""
    cdef Py_ssize_t i
    branch.hits.count = 0
    for i in range(size):
        lengths[i] = rough_length(metric, sample_row(branch, i), centre, branch.tree.rows.padded)
        append_hit(&branch.hits, lengths[i], i)
    return quantile_of(branch, 0.75)


cdef void fit_step(BranchData* branch, Py_ssize_t node, Py_ssize_t size) noexcept nogil:
    """A step that spans the sample, unless part of it is wild."""
    cdef double lengths[SAMPLE]
    cdef double usual = spread_of_sample(
        branch, size, centre_of(&branch.nodes, node), CHEBYSHEV, lengths
    )
    cdef double most = quantile_of(branch, 1)
    ball_of(&branch.nodes, node).step = 1.25 * (min(most, 3 * usual) if usual else most) / 127


cdef void fit_root_ball(BranchData* branch) noexcept nogil:
    """Centres the root on the mean of a sample's nearer part, which wild rows do not move."""
    cdef double lengths[SAMPLE]
    cdef uint8_t far[SAMPLE]
    cdef Py_ssize_t i, _turn, size = read_sample(branch, branch.nodes.nodes, SAMPLE // 2)
    cdef double* centre = centre_of(&branch.nodes, 0)
    cdef double usual = 0
    memset(far, 0, size)
    for _turn in range(3):
        average_members(branch, size, far, 0, centre)
        usual = spread_of_sample(branch, size, centre, CHEBYSHEV, lengths)
        for i in range(size):
            far[i] = lengths[i] > 2 * usual
    ball_of(&branch.nodes, 0)[0] = Ball(INFINITY, 0, 0)
    fit_step(branch, 0, size)
    branch.tree.codes.unit = unit_near(ball_of(&branch.nodes, 0).step, centre, branch.tree)
    branch.tree.codes.scale = 1 / branch.tree.codes.unit
    if branch.tree.codes.words and branch.tree.rows.metric <= COSINE:
        branch.tree.codes.spread = is_spiky(branch, size, centre)


cdef bint find_other_row(BranchData* branch, const Node* node, double* out) noexcept nogil:
    """Reads a row that differs from the first centre, if the node has one."""
    cdef Py_ssize_t at, j
    for at in range(node.start, node.stop):
        read_row(&branch.tree.rows, branch.tree.ids[at], out)
        for j in range(branch.tree.rows.width):
            if out[j] != branch.centres[j]:
                return True
    return False


cdef void choose_centres(BranchData* branch, Py_ssize_t index) noexcept nogil:
    """Seeds by k-means++, with chances by distance, then moves each seed to its cell's mean."""
    cdef const TreeData* tree = branch.tree
    cdef const Node* node = &branch.nodes.nodes[index]
    cdef double gaps[SAMPLE]
    cdef uint8_t cells[SAMPLE]
    cdef Py_ssize_t padded = tree.rows.padded, count = node.stop - node.start
    cdef int cell, fan = min(tree.fan, 2 * (count - 1) // tree.leaf_size + 1)
    cdef Py_ssize_t i, size = read_sample(branch, node, 8 * fan), seed = size // 2
    cdef double gap, total = 0
    if not can_split(tree, node):
        fan = 1
    for cell in range(fan):
        memcpy(branch.centres + cell * padded, sample_row(branch, seed), padded * sizeof(double))
        branch.centre_count, total = cell + 1, 0
        for i in range(size):
            gap = apart(tree, sample_row(branch, i), sample_row(branch, seed))
            if cell == 0 or gap < gaps[i]:
                gaps[i], cells[i] = gap, cell
            total += gaps[i]
        if not total:
            break
        total *= (mix(mix(node.start) + cell + 1) >> 11) * 2.0**-53
        for i in range(size):
            if gaps[i] and total >= 0:
                seed, total = i, total - gaps[i]
    branch.flat = False
    if branch.centre_count > 1 or fan == 1:
        for cell in range(branch.centre_count):
            average_members(branch, size, cells, cell, branch.centres + cell * padded)
    elif find_other_row(branch, node, branch.centres + padded):
        branch.centre_count = 2
    else:
        branch.flat = not tree.tags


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
    if not branch.centre_count and (can_split(tree, node) or node.depth == 0):
        choose_centres(branch, index)
        assign_to_centres(branch, node.start, node.stop, branch.sample)
    if branch.centre_count:
        divide_among_centres(branch, index)
        node.flat, branch.centre_count = branch.flat, 0
    if not node.children:
        sort_by_ring(branch, node)
        if tree.codes.words and tree.rows.metric > COSINE:
            fit_step(branch, index, read_sample(branch, node, SAMPLE // 4))
