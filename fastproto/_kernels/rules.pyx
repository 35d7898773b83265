# Branch and bound. x is a query, B its k-th best distance so far, and M a node's centre.
#
# Balls prune by Fukunaga and Narendra's rules one and two, and Kamgar-Parsi and Kanal's three and
# four, and the bisector between siblings.
# Boxes prune by the distance to the box, which counts as rule one.


cdef inline double surely_over(double length) noexcept nogil:
    """Only a length above this exceeds `length` whatever the rounding, so ties are kept."""
    return length * (1 + 4 * ROUNDING) + 4 * UNDERFLOW


cdef inline bint rule_one(double to_centre, double bound, const Ball* ball) noexcept nogil:
    """Skip the node when D(x, M) > B + r."""
    return to_centre > surely_over(bound + ball.outer)


cdef inline bint rule_two(double to_centre, double bound, double ring) noexcept nogil:
    """Skip the point xi when D(x, M) > B + D(xi, M)."""
    return to_centre > surely_over(bound + ring)


cdef inline bint rule_three(double to_centre, double bound, const Ball* ball) noexcept nogil:
    """Skip the node when D(x, M) + B < the smallest distance from M to its points."""
    return ball.inner > surely_over(to_centre + bound)


cdef inline bint rule_four(double to_centre, double bound, double ring) noexcept nogil:
    """Skip the point xi when D(x, M) + B < D(xi, M)."""
    return ring > surely_over(to_centre + bound)


cdef inline bint bisector_rule(double to_centre, double bound, double to_sibling) noexcept nogil:
    """Skip the node when D(x, M) > D(x, M') + 2 B, as its points are nearer M than a sibling M'."""
    return to_centre > surely_over(to_sibling + 2 * bound)


cdef inline double bound_at(const Walk* walk, Py_ssize_t node, Py_ssize_t q) noexcept nogil:
    if walk.goal == REACHED:
        return length_of(walk.tree.rows.metric, walk.reach.nodes[node])
    return walk.bounds[q]


cdef inline void keys_to_boxes(
    Metric metric, bint farthest, int boxes, Py_ssize_t width, const double* low,
    const double* queries, Py_ssize_t stride, f64v* keys,
) noexcept nogil:
    # Summed as keys are, in column order. Rounding is monotonic, so no margin is needed.
    cdef f64v x, gap, lows, highs
    cdef Py_ssize_t j, b
    for b in range(boxes):
        keys[b] = f64_all(0)
    for j in range(width):
        x = f64_load(queries + j * stride)
        for b in range(boxes):
            lows, highs = f64_all(low[2 * b * width + j]), f64_all(low[(2 * b + 1) * width + j])
            gap = f64_max(x - lows, highs - x) if farthest else x - f64_min(f64_max(x, lows), highs)
            keys[b] = accumulate(metric, keys[b], gap)
    for b in range(boxes if farthest else 0):
        keys[b] = f64_all(0) - keys[b]


cdef inline void measure_boxes_in(
    Metric metric, bint farthest, const Walk* walk, Py_ssize_t first, uint64_t active, double* gaps
) noexcept nogil:
    cdef const double* low = shape_of(&walk.tree.top, first)
    cdef Columns queries = walk.columns
    cdef f64v keys[2]
    cdef Py_ssize_t q
    while active:
        q = lowest_bit(active) & -LANES
        active &= ~(<uint64_t>ALL_LANES << q)
        keys_to_boxes(
            metric, farthest, 2, queries.width, low, <const double*>queries.first + q,
            queries.stride, keys,
        )
        f64_store(gaps + q, keys[0])
        f64_store(gaps + walk.stride + q, keys[1])


cdef inline void measure_ball(
    Walk* walk, Py_ssize_t node, uint64_t active, double* gaps
) noexcept nogil:
    cdef Py_ssize_t q
    walk.work.distances += count_bits(active)
    while active:
        q = lowest_bit(active)
        active &= active - 1
        gaps[q] = apart(walk.tree, query_row(walk, q), centre_of(&walk.tree.top, node))


cdef inline void measure_children(
    Walk* walk, const Node* node, uint64_t active, double* gaps
) noexcept nogil:
    """Each active query's key to each box, or distance to each centre."""
    cdef Metric metric = walk.tree.rows.metric
    cdef Py_ssize_t i
    if walk.tree.bounds != BOXES:
        for i in range(node.children):
            measure_ball(walk, node.child + i, active, gaps + i * walk.stride)
    elif metric <= COSINE and walk.goal != FARTHEST:
        measure_boxes_in(EUCLIDEAN, False, walk, node.child, active, gaps)
    else:
        measure_boxes_in(metric, walk.goal == FARTHEST, walk, node.child, active, gaps)


cdef inline uint64_t not_pruned(
    Walk* walk, Py_ssize_t node, uint64_t active, const double* gaps, const double* nearest
) noexcept nogil:
    cdef const Ball* ball = ball_of(&walk.tree.top, node)
    cdef uint64_t kept = 0
    cdef Py_ssize_t q
    cdef double bound
    if walk.tree.bounds == BOXES:
        for q from 0 <= q < walk.size by LANES:
            if walk.goal == REACHED:
                kept |= f64_le(f64_load(gaps + q), f64_all(walk.reach.nodes[node])) << q
            else:
                kept |= f64_le(f64_load(gaps + q), f64_load(walk.bounds + q)) << q
        walk.work.rule_one += count_bits(active & ~kept)
        return active & kept
    while active:
        q = lowest_bit(active)
        active &= active - 1
        bound = bound_at(walk, node, q)
        if walk.goal == FARTHEST:  # the mirror of rule three: even the far side is too near
            kept |= <uint64_t>(-bound <= surely_over(gaps[q] + ball.outer)) << q
        elif rule_one(gaps[q], bound, ball):
            walk.work.rule_one += 1
        elif rule_three(gaps[q], bound, ball):
            walk.work.rule_three += 1
        elif bisector_rule(gaps[q], bound, nearest[q]):
            walk.work.bisector += 1
        else:
            kept |= <uint64_t>1 << q
    return kept


cdef Span ring_span(
    Walk* walk, Py_ssize_t leaf, Py_ssize_t q, double to_centre, Span span
) noexcept nogil:
    """The points that rules two and four leave. Rings ascend, so each rule takes one end."""
    cdef const double* rings = walk.tree.rings
    cdef double bound = bound_at(walk, leaf, q)
    cdef Py_ssize_t half, at = span.start, size = span.stop - span.start
    cdef Py_ssize_t fine = PANEL if walk.tree.codes.words else 1  # no use in being finer
    if walk.goal == FARTHEST:
        return span
    if rule_two(to_centre, bound, rings[at]):
        while size > fine:
            half = size // 2
            at += half * rule_two(to_centre, bound, rings[at + half])
            size -= half
        walk.work.rule_two += at + 1 - span.start
        span.start = at + 1
    at, size = span.stop - 1, span.stop - span.start
    if size and rule_four(to_centre, bound, rings[at]):
        while size > fine:
            half = size // 2
            at -= half * rule_four(to_centre, bound, rings[at - half])
            size -= half
        walk.work.rule_four += span.stop - at
        span.stop = at
    return span


cdef inline Py_ssize_t pass_cuts(
    const Walk* walk, Py_ssize_t index, uint64_t active
) noexcept nogil:
    """Descends while the cut alone, far cheaper than two boxes, prunes a child for every query."""
    cdef const Node* nodes = walk.tree.top.nodes
    cdef const double* x
    cdef Py_ssize_t q, child
    cdef uint64_t left, near
    cdef f64v gap
    while not is_leaf(nodes + index, walk.leaf_size):
        x = <const double*>walk.columns.first + nodes[index].column * walk.columns.stride
        left = near = 0
        for q from 0 <= q < walk.size by LANES:
            gap = f64_load(x + q) - f64_all(nodes[index].cut)
            left |= f64_le(gap, f64_all(0)) << q
            gap = gap * gap if walk.tree.rows.metric <= COSINE else f64_abs(gap)
            near |= f64_le(gap, f64_load(walk.bounds + q)) << q
        left &= active
        child = nodes[index].child + (left == 0)
        if near & active or 0 != left != active or is_leaf(nodes + child, walk.leaf_size):
            break
        index = child
    return index
