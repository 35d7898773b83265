# A ball's centres, and the step of its codes, chosen from a sample of its rows.

cdef enum:
    SAMPLE = 8 * MAX_FAN

cdef double CLUMP_SHARE = 0.6  # of the distance from a centre to its nearest row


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


cdef double median_clamping(
    BranchData* branch, Py_ssize_t size, const double* centre, double step
) noexcept nogil:
    """How far codes with this step would move a row of the sample, by the Manhattan distance."""
    cdef Py_ssize_t i, j
    cdef f64v moved, beyond
    branch.hits.count = 0
    for i in range(size):
        moved = f64_all(0)
        for j from 0 <= j < branch.tree.rows.padded by LANES:
            beyond = f64_abs(f64_load(sample_row(branch, i) + j) - f64_load(centre + j))
            moved = moved + f64_max(beyond - f64_all(127 * step), f64_all(0))
        append_hit(&branch.hits, f64_sum(moved), i)
    return quantile_of(branch, 0.5)


cdef void fit_step(BranchData* branch, Py_ssize_t node, Py_ssize_t size) noexcept nogil:
    """A step that spans the sample, unless part of it is wild."""
    cdef const RowData* rows = &branch.tree.rows
    cdef const double* centre = centre_of(&branch.nodes, node)
    cdef double lengths[SAMPLE]
    cdef double usual = spread_of_sample(branch, size, centre, CHEBYSHEV, lengths)
    cdef double most = quantile_of(branch, 1), clamped, clamped_before = 0
    cdef double step = 1.25 * (min(most, 3 * usual) if usual else most) / 127
    # Manhattan sums every column's rounding, which under heavy tails costs more than clamping.
    while rows.metric == MANHATTAN and branch.tree.codes.words and step > usual * 2.0**-15 > 0:
        clamped = median_clamping(branch, size, centre, step / 2)
        if clamped - clamped_before >= rows.width * step / 4:
            break
        step, clamped_before = step / 2, clamped
    ball_of(&branch.nodes, node).step = step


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


cdef double clump_size(BranchData* branch, Py_ssize_t index) noexcept nogil:
    """A distance that parts a small node into separate clumps, or 0 if it has none.

    Codes about a centre between clumps are too coarse to tell a clump's own rows apart.
    """
    cdef const TreeData* tree = branch.tree
    cdef const Node* node = &branch.nodes.nodes[index]
    cdef double nearest, size = CLUMP_SHARE * ball_of(&branch.nodes, index).inner
    cdef Py_ssize_t fewest = max(tree.leaf_size // 6, 2 * tree.clump_rows, SAMPLE // 4)
    if not tree.codes.words or node.stop - node.start < fewest:
        return 0
    cdef Py_ssize_t probe, i, count = read_sample(branch, node, SAMPLE // 4), clumped = 0
    for probe in range(4):
        nearest = INFINITY
        for i in range(4, count):
            nearest = min(nearest, apart(tree, sample_row(branch, probe), sample_row(branch, i)))
        clumped += 0 < nearest < size
    return size if clumped >= 2 and node.depth < MAX_DEPTH else 0


cdef void choose_centres(BranchData* branch, Py_ssize_t index, double clump) noexcept nogil:
    """Seeds by k-means++, with chances by distance, then moves each seed to its cell's mean.

    No two seeds are within `clump`. If the rows do not lie in such clumps, `centre_count` is 0.
    """
    cdef const TreeData* tree = branch.tree
    cdef const Node* node = &branch.nodes.nodes[index]
    cdef double gaps[SAMPLE]
    cdef uint8_t cells[SAMPLE]
    cdef Py_ssize_t padded = tree.rows.padded, count = node.stop - node.start
    cdef int cell, fan = min(tree.fan, 2 * (count - 1) // tree.leaf_size + 1)
    if not can_split(tree, node):
        fan = min(tree.fan, count // tree.clump_rows) if clump else 1
    cdef Py_ssize_t i, size = read_sample(branch, node, 8 * fan), seed = size // 2
    cdef double gap, total = 0
    for cell in range(fan):
        memcpy(branch.centres + cell * padded, sample_row(branch, seed), padded * sizeof(double))
        branch.centre_count, total = cell + 1, 0
        for i in range(size):
            gap = apart(tree, sample_row(branch, i), sample_row(branch, seed))
            if cell == 0 or gap < gaps[i]:
                gaps[i], cells[i] = gap * (gap >= clump), cell
            total += gaps[i]
        if not total:
            break
        total *= (mix(mix(node.start) + cell + 1) >> 11) * 2.0**-53
        for i in range(size):
            if gaps[i] and total >= 0:
                seed, total = i, total - gaps[i]
    branch.flat = False
    cdef Py_ssize_t strays = 0
    for i in range(size):
        strays += gaps[i] > 0
    if clump and (branch.centre_count == 1 or 4 * strays > size):  # the parts would be no tighter
        branch.centre_count = 0
    elif branch.centre_count > 1 or fan == 1:
        for cell in range(branch.centre_count):
            average_members(branch, size, cells, cell, branch.centres + cell * padded)
    elif find_other_row(branch, node, branch.centres + padded):
        branch.centre_count = 2
    else:
        branch.flat = not tree.tags
