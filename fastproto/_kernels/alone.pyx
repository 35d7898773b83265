# Where a group has thinned to a few queries among boxes, each finishes the subtree alone. Lanes
# across queries would be mostly empty, and one query can take its side of a cut without a test.

cdef enum:
    THIN = (LANES + 1) // 2  # queries


cdef inline bint is_in_range(
    Metric metric, Walk* walk, Py_ssize_t node, const double* query, double bound
) noexcept nogil:
    """With lanes across the columns, and so with a margin for the order of the sum."""
    cdef const double* low = shape_of(&walk.tree.top, node)
    cdef f64v x, total = f64_all(0)
    cdef Py_ssize_t j, width = walk.columns.width
    for j from 0 <= j < width by LANES:
        x = f64_load(query + j)
        x = x - f64_min(f64_max(x, f64_load(low + j)), f64_load(low + width + j))
        total = accumulate(metric, total, f64_select(first_bits(width - j), x, f64_all(0)))
    if (f64_highest(total) if metric == CHEBYSHEV else f64_sum(total) * (1 - ROUNDING)) <= bound:
        return True
    walk.work.rule_one += 1
    return False


cdef inline void prefetch_boxes(const TreeData* tree, Py_ssize_t first) noexcept nogil:
    cdef const double* shapes = shape_of(&tree.top, first)
    cdef Py_ssize_t j
    for j from 0 <= j < 2 * tree.top.shape_size by 8:
        prefetch(shapes + j)


cdef inline void visit_alone_in(
    Metric metric, Walk* walk, Py_ssize_t index, Py_ssize_t q, const double* x
) noexcept nogil:
    cdef const Node* nodes = walk.tree.top.nodes
    cdef const Node* node
    cdef int32_t far_sides[MAX_DEPTH + 1]  # a stack of the nodes passed by
    cdef double to_cuts[MAX_DEPTH + 1]
    cdef Py_ssize_t waiting = 1, start = index, leaf_size = walk.leaf_size
    cdef uint64_t query = <uint64_t>1 << q
    cdef double gap, bound = walk.bounds[q]
    far_sides[0], to_cuts[0] = start, 0
    while waiting and walk.live & query:
        waiting -= 1
        index, node = far_sides[waiting], nodes + far_sides[waiting]
        if to_cuts[waiting] > bound or not not_excluded(walk, node, query):
            continue
        if index != start and not is_leaf(node, leaf_size):
            if not is_in_range(metric, walk, index, x, bound):
                continue
        while not is_leaf(node, leaf_size):
            if walk.defers:
                prefetch_boxes(walk.tree, node.child)
            gap = x[node.column] - node.cut
            to_cuts[waiting] = gap * gap if metric == EUCLIDEAN else fabs(gap)
            if gap > 0:  # a branch, as its guess starts the next node's load early
                index, far_sides[waiting] = node.child + 1, node.child
            else:
                index, far_sides[waiting] = node.child, node.child + 1
            waiting += to_cuts[waiting] <= bound
            node = nodes + index
        if index != walk.homes[q] and not_excluded(walk, node, query):
            if is_in_range(metric, walk, index, x, bound):
                scan_leaf(walk, index, query, NULL)
                bound = walk.bounds[q]


cdef void visit_alone(Walk* walk, Py_ssize_t index, Py_ssize_t q) noexcept nogil:
    cdef Point point = query_point(walk, q)
    cdef Py_ssize_t j
    if point.stride > 1:
        for j in range(walk.columns.width):
            walk.scratch[j] = point.first[j * point.stride]
        point.first = walk.scratch
    if walk.tree.rows.metric <= COSINE:
        visit_alone_in(EUCLIDEAN, walk, index, q, point.first)
    else:
        visit_alone_in(walk.tree.rows.metric, walk, index, q, point.first)
