# Offering new prototypes to the rows of a box tree. They go down it together, a lane each, and
# every node filters out those that can take none of its rows.
#
# Far from a class boundary every reach is long, so each new prototype on the boundary passes rule
# one for a wide wedge of nodes, though it takes only a sliver of their rows. The work then grows as
# rows^1.25. So each node keeps a *witness*, the nearest prototype so far to its middle, and drops a
# prototype if its whole box lies in the witness's shadow: on its side of their bisector.

cdef enum:
    FLOCK = 512  # the most prototypes that go down together
    AHEAD = 128  # rows that are fetched before their turn

cdef struct Flock:  # prototypes, as columns: their coordinates, then their rows, then their labels
    double* first
    Py_ssize_t stride
    Py_ssize_t count

cdef struct Descent:
    TreeData tree  # only its metric, nodes and columns
    Claims state
    double* witnesses  # by node, NaN until it has one; NULL where shadows do not pay
    Py_ssize_t stop  # another thread may own the positions from here


cdef inline double fold(Metric metric, double difference) noexcept nogil:
    return fabs(difference) if metric == MANHATTAN else difference * difference


cdef inline void choose_witness(
    Metric metric, Py_ssize_t width, const double* low, Flock flock, double* witness
) noexcept nogil:
    cdef Py_ssize_t i, j, winner = -1
    cdef double best = 0
    cdef f64v total
    cdef uint64_t nearer
    for j in range(width):
        best += fold(metric, 0.5 * (low[j] + low[width + j]) - witness[j])
    for i from 0 <= i < flock.count by LANES:
        total = f64_all(0)
        for j in range(width):
            total = accumulate(
                metric, total,
                f64_all(0.5 * (low[j] + low[width + j]))
                - f64_load(flock.first + j * flock.stride + i),
            )
        nearer = (f64_le(f64_all(best), total) ^ ALL_LANES) & first_bits(flock.count - i)
        if nearer:
            total = f64_select(nearer, total, f64_all(INFINITY))
            best = f64_lowest(total)
            winner = i + lowest_bit(f64_eq(total, f64_all(best)))
    for j in range(width if winner >= 0 else 0):
        witness[j] = flock.first[j * flock.stride + winner]


cdef inline uint64_t in_shadow(
    Metric metric, Py_ssize_t width, const double* low, const double* x, Py_ssize_t stride,
    const double* witness, f64v gaps,
) noexcept nogil:
    """The lanes that are farther than the witness from the whole box.

    A column's share of that lead is monotonic, so it is least at one of the box's sides.
    """
    cdef f64v column, lead = f64_all(0), zero = f64_all(0)
    cdef double to_low, to_high, farthest = 0
    cdef Py_ssize_t j
    for j in range(width):
        column = f64_load(x + j * stride)
        to_low = fold(metric, low[j] - witness[j])
        to_high = fold(metric, low[width + j] - witness[j])
        farthest += max(to_low, to_high)
        lead = lead + f64_min(
            accumulate(metric, zero - f64_all(to_low), column - f64_all(low[j])),
            accumulate(metric, zero - f64_all(to_high), column - f64_all(low[width + j])),
        )
    # A row's two keys add up to at most 2 gap + 9 farthest, which bounds their rounding and that
    # of the lead. So a tie is never skipped.
    return f64_lt(
        (gaps + f64_all(farthest)) * f64_all(32 * ROUNDING) + f64_all(UNDERFLOW * UNDERFLOW), lead
    )


cdef inline Flock filter_flock(
    Metric metric, const Descent* descent, Py_ssize_t node, Flock flock
) noexcept nogil:
    """Those that could take a row of the node. If that is not all, they are copied after them."""
    cdef Py_ssize_t i, j, at, count = 0, width = descent.tree.columns.width
    cdef const double* low = shape_of(&descent.tree.top, node)
    cdef double* witness = NULL
    cdef uint8_t kept[FLOCK]  # at the first of each vector
    cdef uint64_t lanes
    cdef f64v gaps
    if descent.witnesses and metric != CHEBYSHEV:  # a shadow needs a sum
        witness = descent.witnesses + node * width
        if flock.count > 1:
            choose_witness(metric, width, low, flock, witness)
    for i from 0 <= i < flock.count by LANES:
        keys_to_boxes(metric, False, 1, width, low, flock.first + i, flock.stride, &gaps)
        lanes = f64_le(gaps, f64_all(descent.state.reach.nodes[node])) & first_bits(flock.count - i)
        if lanes and witness:
            lanes &= ~in_shadow(metric, width, low, flock.first + i, flock.stride, witness, gaps)
        kept[i] = lanes
        count += count_bits(lanes)
    if count == flock.count == 1 and witness:
        choose_witness(metric, width, low, flock, witness)
    if count == flock.count or not count:
        return Flock(flock.first, flock.stride, count)
    cdef Flock rest = Flock(flock.first + (width + 2) * flock.stride, count + LANES, count)
    at = 0
    for i from 0 <= i < flock.count by LANES:
        lanes = kept[i]
        for j in range(width + 2):
            f64_store(
                rest.first + j * rest.stride + at,
                f64_compress(f64_load(flock.first + j * flock.stride + i), lanes),
            )
        at += count_bits(lanes)
    return rest


cdef inline bint offer_strip(
    Metric metric, Cell cell, int vectors, Descent* descent, Flock flock, Py_ssize_t at,
    Py_ssize_t stop,
) noexcept nogil:
    cdef Claims* state = &descent.state
    cdef const double* rows = flock.first + descent.tree.columns.width * flock.stride
    cdef const double* labels = rows + flock.stride
    cdef f64v keys[STRIP_VECTORS]
    cdef double spilled[LANES]
    cdef uint64_t lanes, turned = 0, reached = 0
    cdef Py_ssize_t i, v, lane
    for i in range(flock.count):
        measure_strip(
            metric, cell, vectors, Point(flock.first + i, flock.stride), &descent.tree.columns, at,
            keys,
        )
        lanes = 0
        for v in range(vectors):
            lanes |= f64_le(keys[v], f64_load(state.reach.keys + at + v * LANES)) << (v * LANES)
        lanes &= first_bits(stop - at)
        reached |= lanes
        if lanes and at + vectors * LANES <= descent.stop:
            for v in range(vectors):
                turned ^= offer_lanes(
                    state, at + v * LANES, keys[v], lanes >> (v * LANES), rows[i], labels[i]
                ) << (v * LANES)
        elif lanes:  # whole vectors would write to another thread's rows
            for v in range(vectors):
                f64_store(spilled, keys[v])
                for lane in range(min(stop - at - v * LANES, LANES)):
                    offer(
                        &descent.tree, state, at + v * LANES + lane, spilled[lane],
                        <int32_t>rows[i], <int32_t>labels[i],
                    )
    if turned:
        note_turns(state, at, turned)
    return reached != 0


cdef inline void prefetch_strips(
    const Descent* descent, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef Py_ssize_t at, j
    for at from start <= at < stop by 8:
        for j in range(min(descent.tree.columns.width, 3)):  # past this, the wait is shared
            prefetch(column_at(&descent.tree.columns, j, at))
        prefetch(descent.state.reach.keys + at)
        prefetch(descent.state.claims + at)
        prefetch(descent.state.labels + at)


cdef inline bint offer_range_in(
    Metric metric, Cell cell, Descent* descent, Flock flock, Py_ssize_t at, Py_ssize_t stop
) noexcept nogil:
    cdef bint reached = False
    prefetch_strips(descent, at, min(at + AHEAD, stop))
    while stop - at > 2 * LANES:
        prefetch_strips(descent, at + AHEAD, min(at + AHEAD + STRIP, stop))
        reached |= offer_strip(metric, cell, STRIP_VECTORS, descent, flock, at, stop)
        at += STRIP
    if at < stop:
        reached |= offer_strip(metric, cell, 2, descent, flock, at, stop)
    return reached


cdef bint offer_range(
    Descent* descent, Flock flock, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef Metric metric = descent.tree.rows.metric
    cdef Cell cell = descent.tree.columns.cell
    if metric > COSINE:
        return offer_range_in(metric, cell, descent, flock, start, stop)
    if cell == F64:
        return offer_range_in(EUCLIDEAN, F64, descent, flock, start, stop)
    return offer_range_in(EUCLIDEAN, cell, descent, flock, start, stop)


cdef inline void prefetch_children(const Descent* descent, const Node* node) noexcept nogil:
    cdef Py_ssize_t child
    prefetch(descent.state.reach.nodes + node.child)
    for child in range(node.child, node.child + 2):
        prefetch(descent.tree.top.nodes + child)
        prefetch(shape_of(&descent.tree.top, child))
        if descent.witnesses:
            prefetch(descent.witnesses + child * descent.tree.columns.width)


cdef bint descend(Descent* descent, Py_ssize_t index, Flock flock) noexcept nogil:
    """Offers the prototypes to the node's rows. Returns whether they reached any."""
    cdef const Node* node = &descent.tree.top.nodes[index]
    cdef Metric metric = descent.tree.rows.metric
    cdef bint reached
    if node.children:
        prefetch_children(descent, node)
    if metric <= COSINE:
        flock = filter_flock(EUCLIDEAN, descent, index, flock)
    else:
        flock = filter_flock(metric, descent, index, flock)
    if not flock.count:
        return False
    if node.children:
        reached = descend(descent, node.child, flock)
        reached |= descend(descent, node.child + 1, flock)
    else:
        reached = offer_range(descent, flock, node.start, node.stop)
    if reached:
        refit_node(&descent.tree, &descent.state.reach, index)
    return reached


cdef inline Py_ssize_t flock_cells(const TreeData* tree, Py_ssize_t count) noexcept nogil:
    """Room for so many prototypes, and for the copy that each level may make."""
    cdef Py_ssize_t copies = tree.depth + 2 if tree.bounds == BOXES else 1
    return copies * (tree.rows.width + 2) * (min(count, FLOCK) + LANES)


cdef Flock gather_flock(
    const RowData* points, const int32_t* picks, const int32_t* rows, const int32_t* labels,
    Py_ssize_t count, double* scratch,
) noexcept nogil:
    """Up to FLOCK of the picked points, which have these rows and labels."""
    cdef Py_ssize_t i, width = points.width
    count = min(count, FLOCK)
    cdef Columns columns = Columns(<char*>scratch, count + LANES, width, F64)
    pack_columns(points, picks, 0, count, &columns, 0)
    for i in range(count):
        scratch[width * columns.stride + i] = rows[i]
        scratch[(width + 1) * columns.stride + i] = labels[i]
    return Flock(scratch, columns.stride, count)
