# The one traversal: nearest child first, the others tested again on the way back. It takes a
# group of queries, for any goal, through boxes or balls, and leaves its stragglers to alone.pyx.

cdef enum:
    CACHED_BYTES = 1 << 21


cdef void scan_in_stretches(
    Walk* walk, Py_ssize_t leaf, uint64_t active, const double* gaps, Span whole
) noexcept nogil:
    """All the queries use a stretch of the leaf while it is in cache."""
    cdef Span spans[GROUP]
    cdef bint coded = walk.tree.codes.words != NULL
    cdef Py_ssize_t q, stop, start = whole.start
    cdef Py_ssize_t size = stretch_of(&walk.tree.codes) if coded else 4 * RUN
    cdef Span common = whole
    cdef uint64_t rest = active, present
    while rest:
        q = lowest_bit(rest)
        rest &= rest - 1
        spans[q] = ring_span(walk, leaf, q, gaps[q], whole) if gaps else whole
        if spans[q].start >= spans[q].stop:
            active ^= <uint64_t>1 << q
        elif coded:
            encode_query(walk, leaf, q)
            common = Span(max(common.start, spans[q].start), min(common.stop, spans[q].stop))
    while active and start < whole.stop:
        stop = min(whole.stop, start + size - (start % PANEL if coded else 0))
        rest, present = active & walk.live, 0
        if coded and common.start < stop and start < common.stop:
            rest, present = 0, rest
        while rest:
            q = lowest_bit(rest)
            rest &= rest - 1
            if max(start, spans[q].start) < min(stop, spans[q].stop):
                present |= <uint64_t>1 << q
                if gaps and not coded:  # each has a span of its own
                    scan_columns(
                        walk, <uint64_t>1 << q, max(start, spans[q].start), min(stop, spans[q].stop)
                    )
        if walk.guessing:
            walk.rank = rank_to_guess(walk.k, stop - whole.start, whole.stop - whole.start)
        if coded and present:
            screen_stretch(walk, present, start, stop)
        elif not gaps:
            scan_columns(walk, present, start, stop)
        start = stop


cdef inline bint is_out_of_cache(const TreeData* tree) noexcept nogil:
    return tree.stop * tree.columns.width * cell_size(tree.columns.cell) > CACHED_BYTES


cdef inline void scan_deferred(Walk* walk) noexcept nogil:
    cdef uint64_t active = walk.deferred_queries & walk.live
    walk.deferred_queries = 0
    if active:
        scan_columns(walk, active, walk.deferred.start, walk.deferred.stop)


cdef inline void scan_leaf(
    Walk* walk, Py_ssize_t leaf, uint64_t active, const double* gaps
) noexcept nogil:
    cdef const Node* node = &walk.tree.top.nodes[leaf]
    cdef Span span = Span(max(node.start, walk.first), min(node.stop, walk.last, walk.tree.stop))
    cdef Py_ssize_t at
    if node.flat and walk.k:  # equal rows rank by row number
        span.stop = min(span.stop, span.start + walk.k)
    if not active or span.start >= span.stop:
        return
    walk.work.leaves += count_bits(active)
    if walk.tree.bounds != BOXES:
        scan_in_stretches(walk, leaf, active, gaps if walk.tree.rings else NULL, span)
        return
    for at from span.start <= at < min(span.stop, span.start + 2 * RUN) by 16:
        prefetch(walk.tree.ids + at)
    if walk.defers:
        prefetch_columns(&walk.tree.columns, span.start, min(span.stop, span.start + 2 * RUN))
        scan_deferred(walk)
    if walk.defers and (walk.size > 1 or walk.bounds[0] < INFINITY):  # or it has no home yet
        walk.deferred, walk.deferred_queries = span, active
    else:
        scan_columns(walk, active, span.start, span.stop)


cdef inline uint64_t at_home(const Walk* walk, Py_ssize_t node) noexcept nogil:
    cdef uint64_t queries = 0
    cdef Py_ssize_t q
    for q from 0 <= q < walk.size by LANES:
        queries |= f64_eq(f64_load(walk.homes + q), f64_all(node)) << q
    return queries


cdef inline uint64_t not_excluded(
    const Walk* walk, const Node* node, uint64_t active
) noexcept nogil:
    """The queries that may find something in the node, by its tag and its positions."""
    cdef uint64_t rest = active if walk.tagged and node.tag != MIXED else 0
    cdef Py_ssize_t q
    while rest:
        q = lowest_bit(rest)
        rest &= rest - 1
        active &= ~(<uint64_t>(walk.queries[q].tag == node.tag) << q)
    return active if node.stop > walk.first and node.start < walk.last else 0


cdef void visit(Walk* walk, Py_ssize_t index, uint64_t active, double* gaps) noexcept nogil:
    """Searches a node that the active queries could not prune. `gaps` are their distances to it."""
    if walk.tree.bounds == BOXES and walk.goal != FARTHEST and walk.goal != REACHED:
        while active and count_bits(active) <= THIN:
            visit_alone(walk, index, lowest_bit(active))
            active &= active - 1
        if not active:
            return
        index = pass_cuts(walk, index, active)
    cdef const Node* node = &walk.tree.top.nodes[index]
    cdef f64v least
    cdef Py_ssize_t i, j, q, lead, stride = walk.stride
    cdef Py_ssize_t hits_before = walk.queries[0].found.hits.count
    cdef uint8_t order[MAX_FAN]
    cdef double lead_gaps[MAX_FAN]
    cdef double* nearest = walk.gaps + (1 + node.depth * (walk.tree.fan + 1)) * stride
    cdef double* below = nearest + stride
    cdef double sign = -1 if walk.goal == FARTHEST and walk.tree.bounds == BALLS else 1
    cdef uint64_t wanting
    active = not_excluded(walk, node, active & walk.live)
    if not active:
        return
    if is_leaf(node, walk.leaf_size):
        scan_leaf(walk, index, active & ~at_home(walk, index), gaps)
    else:
        # The nearest child, as the first query sees it, comes first.
        lead = lowest_bit(active)
        measure_children(walk, node, active, below)
        for i in range(node.children):
            j, lead_gaps[i] = i, sign * below[i * stride + lead]
            while j and lead_gaps[order[j - 1]] > lead_gaps[i]:
                order[j] = order[j - 1]
                j -= 1
            order[j] = i
        for q from 0 <= q < (walk.size if walk.tree.bounds == BALLS else 0) by LANES:
            least = f64_load(below + q)
            for i in range(1, node.children):
                least = f64_min(least, f64_load(below + i * stride + q))
            f64_store(nearest + q, least)
        # Each is tested when its turn comes, against the bounds that the others have left.
        for i in range(node.children):
            j = order[i]
            wanting = not_pruned(walk, node.child + j, active, below + j * stride, nearest)
            if wanting:
                visit(walk, node.child + j, wanting, below + j * stride)
    if walk.changed and walk.queries[0].found.hits.count != hits_before:
        append_hit(walk.changed, 0, index)


cdef void walk_tree(Walk* walk) noexcept nogil:
    """Each query scans its home leaf first, if it has one, so the walk starts with good bounds."""
    cdef const TreeData* tree = walk.tree
    cdef uint64_t neighbours, rest = walk.live if walk.homes[0] >= 0 else 0
    cdef Py_ssize_t q, home
    walk.defers = tree.bounds == BOXES and walk.goal != REACHED and is_out_of_cache(tree)
    while rest:
        home = <Py_ssize_t>walk.homes[lowest_bit(rest)]
        neighbours = at_home(walk, home) & rest
        rest ^= neighbours
        neighbours = not_excluded(walk, &tree.top.nodes[home], neighbours)
        scan_leaf(walk, home, rank_home(walk, &tree.top.nodes[home], neighbours), NULL)
    scan_deferred(walk)
    if tree.rings and not tree.top.nodes[0].children:
        measure_ball(walk, 0, walk.live, walk.gaps)
    visit(walk, 0, walk.live, walk.gaps)
    scan_deferred(walk)
    walk.rank = walk.k
    for q in range(walk.size if tree.codes.words else 0):
        if walk.live >> q & 1:
            check_pending(walk, q)


cdef void search_group(Walk* walk) noexcept nogil:
    cdef uint64_t live = walk.live, missed = 0
    cdef Py_ssize_t q
    walk.rank, walk.guessing = walk.k, may_guess(walk) and walk.credit >= 0
    walk.credit = min(walk.credit + walk.size, <Py_ssize_t>MOST_CREDIT)
    for q in range(walk.size if walk.guessing else 0):
        walk.queries[q].caps.trim_at = FEWEST_GUESSED
    walk_tree(walk)
    for q in range(walk.size if walk.guessing else 0):
        if guessed_too_low(walk, q):
            start_query(walk, q, walk.queries[q].found.limit, walk.queries[q].tag, -1)
            missed |= <uint64_t>1 << q
    if missed:
        walk.credit -= MISS_COST * count_bits(missed)
        walk.live, walk.guessing = missed, False
        walk_tree(walk)
        walk.live = live
