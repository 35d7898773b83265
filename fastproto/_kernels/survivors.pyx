# What happens to the points that pass the screen. They wait, since the upper bounds of later ones
# rule out most, and the exact distance decides the rest.

cdef enum:
    PENDING = 256  # survivors that may wait, besides 3 k
    BURST = 48  # survivors that may come before the bound is tightened


cdef inline void set_threshold(Walk* walk, Py_ssize_t q) noexcept nogil:
    """A point can be wanted only if its signed estimate is within this plus its own margin."""
    cdef double threshold = walk.queries[q].error
    if walk.goal != REACHED:
        threshold += walk.bounds[q] * walk.tree.codes.scale
    threshold = max(threshold, -WILD * WILD)
    walk.thresholds[q] = threshold + fabs(threshold) * FLOAT_SLACK


cdef void offer_checked(
    Walk* walk, Query* query, f64v exact, const double* positions, Py_ssize_t count
) noexcept nogil:
    cdef double keys[LANES]
    cdef Hits* hits = &query.found.hits
    cdef Py_ssize_t lane, at, found = hits.count
    f64_store(keys, f64_all(0) - exact if walk.goal == FARTHEST else exact)
    if walk.goal == REACHED:
        for lane in range(count if reserve(hits, LANES) else 0):
            hits.keys[found], hits.ids[found] = keys[lane], positions[lane]
            found += keys[lane] <= walk.reach.keys[<Py_ssize_t>positions[lane]]
        hits.count = found
        return
    for lane in range(count):
        at = <Py_ssize_t>positions[lane]
        if walk.answering:
            answer(walk, query - walk.queries, at, keys[lane])
        if keys[lane] <= query.found.limit:
            offer_with_twins(walk, query, keys[lane], at)


cdef void check_pending(Walk* walk, Py_ssize_t q) noexcept nogil:
    """Measures the survivors exactly, likeliest first, until the rest are ruled out."""
    cdef const TreeData* tree = walk.tree
    cdef Query* query = &walk.queries[q]
    cdef Hits* pending = &query.pending
    cdef int32_t rows[LANES]
    cdef RowVector picked
    cdef f64v exact
    cdef Py_ssize_t i, lane, count
    # It takes k checks to find k hits, unless each brings its twins.
    cdef Py_ssize_t needed = 0 if tree.codes.repeats else walk.k
    if walk.k:
        if query.caps.hits.count > walk.rank:
            tighten(walk, q)
        keep_within(pending, walk.bounds[q] * tree.codes.scale)
        if pending.count > round_up(needed + 1, LANES):
            order_hits(pending, &walk.spare, needed, pending.count)
    for i from 0 <= i < pending.count by LANES:
        if walk.k and i > needed:
            if query.found.hits.count > walk.k and i <= walk.k + LANES:
                trim(&query.found, &walk.spare)
            take_stock(walk, q)
            if pending.keys[i] * tree.codes.unit > walk.bounds[q]:
                break
        count = min(<Py_ssize_t>LANES, pending.count - i)
        for lane in range(count):
            rows[lane] = tree.ids[<Py_ssize_t>pending.ids[i + lane]]
        for lane in range(i + count, min(i + count + LANES, pending.count)):
            prefetch_row(&tree.rows, tree.ids[<Py_ssize_t>pending.ids[lane]])
        pick_rows(&tree.rows, rows, 0, count, &picked)
        walk.work.distances += LANES
        walk.work.scanned += count
        if query.bytes:
            exact = measure_bytes(query.bytes, &tree.rows, &picked)
        else:
            exact = measure_rows(query_row(walk, q), &tree.rows, &picked)
        offer_checked(walk, query, exact, pending.ids + i, count)
    pending.count = 0
    take_stock(walk, q)


cdef void review_survivors(Walk* walk, Py_ssize_t q) noexcept nogil:
    """Tightens the bound, and drops or checks survivors if many are waiting."""
    cdef Query* query = &walk.queries[q]
    if query.caps.hits.count >= query.caps.trim_at:
        tighten(walk, q)
    if query.pending.count >= query.review_at:
        if walk.k:
            keep_within(&query.pending, walk.bounds[q] * walk.tree.codes.scale)
        # Without k none will be dropped, and the group's other queries may have the rows in cache.
        if not walk.k or query.pending.count > PENDING + 3 * walk.k:
            check_pending(walk, q)
        query.review_at = 2 * query.pending.count + BURST
    set_threshold(walk, q)


cdef inline void note_survivors(
    Walk* walk, Py_ssize_t q, Py_ssize_t at, const float* estimates, uint64_t lanes
) noexcept nogil:
    """Records the bounds of a vector of positions."""
    cdef Query* query = &walk.queries[q]
    cdef Hits* pending = &query.pending
    cdef Hits* caps = &query.caps.hits
    cdef f64v positions = positions_from(at)
    if not walk.k:  # no bound will come to rule any out
        if reserve(pending, LANES):
            pending.count = put_lanes(pending, pending.count, positions, positions, lanes)
        return
    cdef f64v length = f64_abs(f64_load_f32(estimates))
    cdef f64v error = f64_load_f32(walk.tree.codes.errors + at) + f64_all(query.error)
    cdef f64v lower, margins, outside
    cdef f64v doubt = f64_all(0)  # how far apart clamping leaves the two bounds
    if walk.tree.rows.metric <= COSINE:
        length = f64_sqrt(length)
    else:
        outside = f64_load_f32(walk.tree.codes.norms + at)
        doubt = outside + f64_all(walk.norms[q])
        if walk.tree.rows.metric == MANHATTAN:
            doubt = f64_all(2) * f64_min(outside, f64_all(walk.norms[q]))
    if walk.goal == FARTHEST:
        length = f64_all(0) - length
    lower = length - error
    if walk.answering:  # no bound of the query's may rule out a point that might reach it
        margins = f64_load_f32(walk.answering.reach.margins + at) + f64_all(query.error)
        lower = f64_select(f64_le(length, margins), f64_all(0), lower)
    lanes &= f64_le(lower, f64_all(walk.bounds[q] * walk.tree.codes.scale))
    if reserve(pending, LANES):
        pending.count = put_lanes(pending, pending.count, lower, positions, lanes)
    if reserve(caps, LANES):
        caps.count = put_lanes(caps, caps.count, length + doubt + error, positions, lanes)
