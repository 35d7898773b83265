# The screened scan: byte arithmetic rules points out, within the margin proved in codes.pyx, and
# the exact distance decides the rest. Survivors wait, since later upper bounds rule out most.

cdef enum:
    STRETCH = 8 * PANEL  # positions between two choices of the queries that need them
    PENDING = 256  # survivors that may wait, besides 4 k


cdef inline void set_threshold(Walk* walk, Py_ssize_t q) noexcept nogil:
    """A point can be wanted only if its signed estimate is within this plus its own margin."""
    cdef double threshold = walk.queries[q].below
    if walk.goal != REACHED:
        threshold += walk.bounds[q] / walk.tree.codes.unit
    threshold = max(threshold, -WILD * WILD)
    walk.thresholds[q] = threshold + fabs(threshold) * FLOAT_SLACK


cdef void encode_query(Walk* walk, Py_ssize_t leaf, Py_ssize_t q) noexcept nogil:
    cdef Query* query = &walk.queries[q]
    cdef Code code = encode(
        walk.tree, leaf, query_row(walk, q), True, <uint8_t*>query_words(walk, q)
    )
    walk.norms[q], walk.steps[q] = code.norm, 2 * code.step
    query.below = code.error
    query.above = code.error + code.outside * (1 + FLOAT_SLACK)
    if walk.tree.rows.metric == MANHATTAN:
        query.below -= code.outside * (1 - FLOAT_SLACK)
    if walk.goal == FARTHEST:
        query.below, query.above = query.above, query.below
    set_threshold(walk, q)


cdef inline int32_t* query_words(const Walk* walk, Py_ssize_t q) noexcept nogil:
    return walk.words + q * (walk.tree.codes.word_count + 2)  # a vector's worth of bytes to spare


cdef void offer_checked(
    Walk* walk, Query* query, f64v exact, const double* positions, Py_ssize_t count
) noexcept nogil:
    cdef const TreeData* tree = walk.tree
    cdef double keys[LANES]
    cdef Py_ssize_t lane, at, offered
    f64_store(keys, f64_all(0) - exact if walk.goal == FARTHEST else exact)
    for lane in range(count):
        at = <Py_ssize_t>positions[lane]
        if walk.goal == REACHED:
            if keys[lane] <= walk.reach.keys[at]:
                append_hit(&query.found.hits, keys[lane], at)
        elif keys[lane] <= query.found.limit:
            append_hit(&query.found.hits, keys[lane], tree.ids[at])
            offered = 1
            while tree.codes.twins != NULL and tree.codes.twins[at] and offered != walk.k:
                at, offered = tree.codes.twins[at], offered + 1
                append_hit(&query.found.hits, keys[lane], tree.ids[at])


cdef void check_pending(Walk* walk, Py_ssize_t q) noexcept nogil:
    """Measures the survivors exactly, likeliest first, until the rest are ruled out."""
    cdef const TreeData* tree = walk.tree
    cdef Query* query = &walk.queries[q]
    cdef Hits* pending = &query.pending
    cdef int32_t rows[LANES]
    cdef RowVector picked
    cdef Py_ssize_t i, lane, count
    if walk.k:
        if query.caps.hits.count > walk.k:
            trim(&query.caps, &walk.spare)
            take_stock(walk, q)
        keep_within(pending, walk.bounds[q] / tree.codes.unit)
        if pending.count > round_up(walk.k + 1, LANES):
            order_hits(pending, &walk.spare, walk.k, pending.count)
    for i from 0 <= i < pending.count by LANES:
        if i > walk.k > 0:
            if query.found.hits.count > walk.k and i < walk.k + 4 * LANES:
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
        offer_checked(
            walk, query, measure_rows(query_row(walk, q), &tree.rows, &picked), pending.ids + i,
            count,
        )
    pending.count = 0
    take_stock(walk, q)


cdef void sift(
    Walk* walk, Py_ssize_t q, Py_ssize_t at, const float* estimates, uint64_t passed
) noexcept nogil:
    """Records the bounds of a panel's points that passed the screen."""
    cdef const TreeData* tree = walk.tree
    cdef Query* query = &walk.queries[q]
    cdef Hits* pending = &query.pending
    cdef Hits* caps = &query.caps.hits
    cdef Py_ssize_t offset
    cdef uint64_t lanes
    cdef f64v length, error, upper, positions
    if walk.tagged:
        lanes = 0
        for offset from 0 <= offset < PANEL by LANES:
            lanes |= allowed(walk, query, at + offset) << offset
        passed &= lanes
    if not (passed and reserve(pending, PANEL + LANES) and reserve(caps, PANEL + LANES)):
        return
    while passed:
        offset = lowest_bit(passed) & -LANES
        lanes = passed >> offset & ALL_LANES
        passed ^= lanes << offset
        length = f64_abs(f64_load_f32(estimates + offset))
        if tree.rows.metric <= COSINE:
            length = f64_sqrt(length)
        if walk.goal == FARTHEST:
            length = f64_all(0) - length
        error, positions = f64_load_f32(tree.codes.errors + at + offset), positions_from(at + offset)
        pending.count = put_lanes(
            pending, pending.count, length - f64_all(query.below) - error, positions, lanes
        )
        if walk.k:
            upper = length + f64_all(query.above) + error
            lanes &= f64_lt(upper, f64_all(query.caps.limit))
            caps.count = put_lanes(caps, caps.count, upper, positions, lanes)
    if caps.count >= query.caps.trim_at:
        trim(&query.caps, &walk.spare)
        take_stock(walk, q)
        set_threshold(walk, q)
    if pending.count > PENDING + 4 * walk.k:
        if walk.k:
            keep_within(pending, walk.bounds[q] / tree.codes.unit)
        if 2 * pending.count > PENDING + 4 * walk.k:
            check_pending(walk, q)
            set_threshold(walk, q)


cdef inline i32v add_word(Metric metric, i32v total, i32v query, i32v points) noexcept nogil:
    if metric == MANHATTAN:
        return bytes_sum(total, bytes_gap(query, points))
    if metric == CHEBYSHEV:
        return bytes_max(total, bytes_gap(query, points))
    return bytes_dot(total, query, points)


cdef inline i32v finish_word(Metric metric, i32v total) noexcept nogil:
    if metric == CHEBYSHEV:
        total = bytes_max(total, i32_shift(total, 16))
        return i32_low_byte(bytes_max(total, i32_shift(total, 8)))
    return total


cdef inline uint64_t passes(
    Metric metric, bint farthest, f32v estimates, f32v limits
) noexcept nogil:
    if farthest:
        estimates, limits = f32_abs(estimates), f32_abs(f32_min(limits, f32_all(0)))
    if metric == EUCLIDEAN:
        limits = limits * limits
    return f32_le(limits, estimates) if farthest else f32_le(estimates, limits)


cdef inline void screen_tile(
    Metric metric, bint farthest, int rows, Walk* walk, const uint8_t* members, Py_ssize_t count,
    Py_ssize_t at, uint64_t valid, const char* ahead,
) noexcept nogil:
    """`rows` queries, of which the first `count` matter, against the panel at `at`."""
    cdef const Codes* codes = &walk.tree.codes
    cdef const int32_t* panel = codes.words + at * codes.word_count
    cdef const float* margins = walk.reach.margins if walk.goal == REACHED else codes.errors
    cdef const int32_t* words[TILE_QUERIES]
    cdef i32v totals[TILE_QUERIES][TILE_VECTORS]
    cdef i32v points[TILE_VECTORS]
    cdef float estimates[TILE_QUERIES][PANEL]
    cdef f32v steps[TILE_VECTORS]
    cdef f32v norms[TILE_VECTORS]
    cdef f32v errors[TILE_VECTORS]
    cdef uint64_t passed[TILE_QUERIES]
    cdef uint64_t lanes, any_passed = 0
    cdef i32v word
    cdef f32v estimate, norm, step, threshold
    cdef Py_ssize_t r, v, w, q
    for r in range(rows):
        words[r] = query_words(walk, members[r])
        for v in range(TILE_VECTORS):
            totals[r][v] = i32_all(0)
            if metric == EUCLIDEAN:
                totals[r][v] = i32_load(codes.biases + at + v * WORDS)
    for w in range(codes.word_count):
        prefetch(ahead + w * (4 * PANEL * TILE_QUERIES // GROUP))
        for v in range(TILE_VECTORS):
            points[v] = i32_load(panel + w * PANEL + v * WORDS)
        for r in range(rows):
            word = i32_all(words[r][w])
            for v in range(TILE_VECTORS):
                totals[r][v] = add_word(metric, totals[r][v], word, points[v])
    for v in range(TILE_VECTORS):
        steps[v] = f32_load(codes.steps + at + v * WORDS)
        norms[v] = f32_load(codes.norms + at + v * WORDS)
        errors[v] = f32_load(margins + at + v * WORDS)
    for r in range(rows):
        q, lanes = members[r], 0
        norm, step = f32_all(walk.norms[q]), f32_all(walk.steps[q])
        threshold = f32_all(walk.thresholds[q])
        for v in range(TILE_VECTORS):
            estimate = f32_from_i32(finish_word(metric, totals[r][v])) * steps[v]
            if metric == EUCLIDEAN:  # then it is squared
                estimate = f32_minus_product(norms[v] + norm, estimate, step)
            f32_store(&estimates[r][v * WORDS], estimate)
            lanes |= passes(metric, farthest, estimate, threshold + errors[v]) << (v * WORDS)
        passed[r] = lanes
        any_passed |= <uint64_t>(lanes != 0) << r
    any_passed &= first_bits(count)
    while any_passed:
        r = lowest_bit(any_passed)
        any_passed &= any_passed - 1
        sift(walk, members[r], at, estimates[r], passed[r] & valid)


cdef inline void screen_stretch_in(
    Metric metric, bint farthest, Walk* walk, const uint8_t* members, Py_ssize_t count,
    Py_ssize_t start, Py_ssize_t stop,
) noexcept nogil:
    cdef Py_ssize_t at, i, panel_size = 4 * PANEL * walk.tree.codes.word_count
    cdef uint64_t valid
    cdef const char* ahead
    for at from start - start % PANEL <= at < stop by PANEL:
        valid = first_bits(stop - at) & ~first_bits(max(0, start - at))
        i = 0
        while i < count:
            # Each tile fetches its share of the next panel.
            ahead = <const char*>words_at(&walk.tree.codes, at) + panel_size * (GROUP + i) // GROUP
            if count - i > TILE_QUERIES // 2:
                screen_tile(
                    metric, farthest, TILE_QUERIES, walk, members + i, count - i, at, valid, ahead
                )
                i += TILE_QUERIES
            elif count - i > 1:
                screen_tile(metric, farthest, 2, walk, members + i, 2, at, valid, ahead)
                i += 2
            else:
                screen_tile(metric, farthest, 1, walk, members + i, 1, at, valid, ahead)
                i += 1


cdef void screen_stretch(
    Walk* walk, uint64_t active, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef uint8_t members[GROUP + TILE_QUERIES]
    cdef Py_ssize_t count = 0
    cdef Metric metric = walk.tree.rows.metric
    while active:
        members[count] = lowest_bit(active)
        active &= active - 1
        count += 1
    memset(members + count, members[0], TILE_QUERIES)
    walk.work.screened += count * (stop - start)
    if walk.goal == FARTHEST:
        if metric <= COSINE:
            screen_stretch_in(EUCLIDEAN, True, walk, members, count, start, stop)
        else:
            screen_stretch_in(metric, True, walk, members, count, start, stop)
    elif metric == MANHATTAN:
        screen_stretch_in(MANHATTAN, False, walk, members, count, start, stop)
    elif metric == CHEBYSHEV:
        screen_stretch_in(CHEBYSHEV, False, walk, members, count, start, stop)
    else:
        screen_stretch_in(EUCLIDEAN, False, walk, members, count, start, stop)
