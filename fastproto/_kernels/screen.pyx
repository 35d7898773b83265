# The screened scan: byte arithmetic rules points out, within the margin proved in codes.pyx.
#
# A *tile* is a few queries against a panel of points, with its sums in registers. A *stretch* is
# a few panels, which stay in the first-level cache while every query passes.

cdef enum:
    STRETCH_VECTORS = 16
    STRETCH = STRETCH_VECTORS * WORDS  # at most
    STRETCH_BYTES = 16384

cdef struct Screened:  # one query's results over a stretch
    float estimates[STRETCH]  # squared, for Euclidean
    uint16_t passed[STRETCH_VECTORS]


cdef inline Py_ssize_t stretch_of(const Codes* codes) noexcept nogil:
    return PANEL * max(1, min(STRETCH // PANEL, STRETCH_BYTES // (4 * PANEL * codes.word_count)))


cdef void encode_query(Walk* walk, Py_ssize_t leaf, Py_ssize_t q) noexcept nogil:
    cdef Code code = encode(
        walk.tree, leaf, query_row(walk, q), True, walk.scratch, <uint8_t*>query_words(walk, q)
    )
    walk.norms[q], walk.steps[q], walk.queries[q].error = code.norm, 2 * code.step, code.error
    set_threshold(walk, q)


cdef inline int32_t* query_words(const Walk* walk, Py_ssize_t q) noexcept nogil:
    return walk.words + q * (walk.tree.codes.word_count + 2)  # a vector's worth of bytes to spare


cdef inline i32v add_word(Metric metric, i32v total, i32v query, i32v points) noexcept nogil:
    if metric == EUCLIDEAN:
        return bytes_dot(total, query, points)
    return add_gaps(metric, total, query, points)


cdef inline f32v estimate_of(
    Metric metric, bint farthest, i32v total, f32v steps, f32v norms, float step, float norm
) noexcept nogil:
    """But for the errors: a lower bound, or an upper one for the farthest. See codes.pyx."""
    cdef f32v scaled = f32_from_i32(word_totals(metric, total)) * steps
    if metric == EUCLIDEAN:
        return f32_minus_product(norms + f32_all(norm), scaled, f32_all(step))
    if farthest:
        return scaled + norms + f32_all(norm)
    cdef f32v moved = f32_abs(norms - f32_all(norm))
    if metric == MANHATTAN:
        return scaled + moved
    return scaled + moved - f32_min(scaled, moved)  # their maximum, but NaN if the step is


cdef inline uint64_t passes(
    Metric metric, bint farthest, f32v estimates, f32v limits
) noexcept nogil:
    if farthest:
        estimates, limits = f32_abs(estimates), f32_abs(f32_min(limits, f32_all(0)))
    if metric == EUCLIDEAN:
        limits = limits * limits
    return f32_le(limits, estimates) if farthest else f32_le(estimates, limits)


cdef inline void screen_tiles(
    Metric metric, Goal goal, int rows, const Walk* walk, const uint8_t* members,
    Py_ssize_t at, Py_ssize_t stop, const char* ahead, Screened* out,
) noexcept nogil:
    """`rows` queries against the panels from `at`, fetching memory from `ahead` meanwhile.

    The goal NEAREST serves any search but for the farthest. REACHED is a Euclidean short cut: the
    queries share their largest threshold, so most of the test is done once for each point.
    """
    cdef bint farthest = goal == FARTHEST
    cdef float loosest = 0
    cdef Codes codes = walk.tree.codes
    cdef const int32_t* panel = words_at(&codes, at)
    cdef const float* margins = walk.reach.margins if walk.goal == REACHED else codes.errors
    cdef const int32_t* words[TILE_QUERIES]
    cdef const int32_t* tags = walk.tree.tags if walk.tagged else NULL
    cdef int32_t query_tags[TILE_QUERIES]
    cdef float query_norms[TILE_QUERIES]
    cdef float query_steps[TILE_QUERIES]
    cdef float thresholds[TILE_QUERIES]
    cdef i32v totals[TILE_QUERIES][TILE_VECTORS]
    cdef i32v points[TILE_VECTORS]
    cdef i32v word
    cdef f32v estimate, steps, norms, errors
    cdef Py_ssize_t r, v, w, slot = 0
    for r in range(rows):
        words[r], thresholds[r] = query_words(walk, members[r]), walk.thresholds[members[r]]
        query_norms[r], query_steps[r] = walk.norms[members[r]], walk.steps[members[r]]
        query_tags[r], loosest = walk.queries[members[r]].tag, max(loosest, thresholds[r])
    while at < stop:
        for v in range(TILE_VECTORS):
            word = i32_load(codes.biases + at + v * WORDS) if metric == EUCLIDEAN else i32_all(0)
            for r in range(rows):
                totals[r][v] = word
        for w in range(codes.word_count):
            prefetch(ahead)
            ahead += 4 * PANEL * TILE_QUERIES // GROUP
            for v in range(TILE_VECTORS):
                points[v] = i32_load(panel + v * WORDS)
            panel += PANEL
            for r in range(rows):
                word = i32_all(words[r][w])
                for v in range(TILE_VECTORS):
                    totals[r][v] = add_word(metric, totals[r][v], word, points[v])
        for v in range(TILE_VECTORS):
            steps, norms = f32_load(codes.steps + at), f32_load(codes.norms + at)
            errors = f32_load(margins + at)
            if goal == REACHED:
                errors = errors + f32_all(loosest)
                norms = norms - errors * errors
            for r in range(rows if goal == REACHED else 0):
                estimate = f32_from_i32(totals[r][v]) * steps
                estimate = f32_minus_product(norms, estimate, f32_all(query_steps[r]))
                out[r].passed[slot] = f32_le(estimate, f32_all(-query_norms[r]))
            for r in range(0 if goal == REACHED else rows):
                estimate = estimate_of(
                    metric, farthest, totals[r][v], steps, norms, query_steps[r], query_norms[r]
                )
                f32_store(&out[r].estimates[slot * WORDS], estimate)
                out[r].passed[slot] = passes(
                    metric, farthest, estimate, f32_all(thresholds[r]) + errors
                )
            if tags:
                word = i32_load(tags + at)
                for r in range(rows):
                    out[r].passed[slot] &= ~i32_eq(word, i32_all(query_tags[r]))
            at, slot = at + WORDS, slot + 1


cdef inline void screen_tiles_of(
    int rows, const Walk* walk, const uint8_t* members, Py_ssize_t at, Py_ssize_t stop,
    const char* ahead, Screened* out,
) noexcept nogil:
    cdef Metric metric = walk.tree.rows.metric
    if walk.goal == FARTHEST and metric <= COSINE:
        screen_tiles(EUCLIDEAN, FARTHEST, rows, walk, members, at, stop, ahead, out)
    elif walk.goal == FARTHEST:
        screen_tiles(metric, FARTHEST, rows, walk, members, at, stop, ahead, out)
    elif metric == MANHATTAN:
        screen_tiles(MANHATTAN, NEAREST, rows, walk, members, at, stop, ahead, out)
    elif metric == CHEBYSHEV:
        screen_tiles(CHEBYSHEV, NEAREST, rows, walk, members, at, stop, ahead, out)
    elif walk.goal == REACHED and walk.tree.rows.width <= 64:  # wider, and the test is a small part
        screen_tiles(EUCLIDEAN, REACHED, rows, walk, members, at, stop, ahead, out)
    else:
        screen_tiles(EUCLIDEAN, NEAREST, rows, walk, members, at, stop, ahead, out)


cdef void pass_reached(
    const Walk* walk, Py_ssize_t q, Screened* screened, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """Also passes the points that may have the query within their own reach."""
    cdef Metric metric = EUCLIDEAN if walk.tree.rows.metric <= COSINE else MANHATTAN
    cdef f32v limits, error = f32_all(walk.queries[q].error * (1 + FLOAT_SLACK))
    cdef i32v tag = i32_all(walk.queries[q].tag)
    cdef Py_ssize_t slot
    cdef uint64_t lanes
    for slot in range((stop - first + WORDS - 1) // WORDS):
        limits = error + f32_load(walk.answering.reach.margins + first + slot * WORDS)
        lanes = passes(metric, False, f32_load(&screened.estimates[slot * WORDS]), limits)
        if walk.tagged:
            lanes &= ~i32_eq(i32_load(walk.tree.tags + first + slot * WORDS), tag)
        screened.passed[slot] |= lanes


cdef uint64_t pass_again(
    const Walk* walk, Py_ssize_t q, Screened* screened, Py_ssize_t first, uint64_t vectors
) noexcept nogil:
    """Holds these vectors to a threshold that has fallen. Returns those that still have a point."""
    cdef Metric metric = EUCLIDEAN if walk.tree.rows.metric <= COSINE else MANHATTAN
    cdef uint64_t left = 0
    cdef Py_ssize_t slot
    while vectors:
        slot = lowest_bit(vectors)
        vectors &= vectors - 1
        screened.passed[slot] &= passes(
            metric, walk.goal == FARTHEST, f32_load(&screened.estimates[slot * WORDS]),
            f32_all(walk.thresholds[q]) + f32_load(walk.tree.codes.errors + first + slot * WORDS),
        )
        left |= <uint64_t>(screened.passed[slot] != 0) << slot
    return left


cdef inline void sift(
    Walk* walk, Py_ssize_t q, Screened* screened, Py_ssize_t first, Py_ssize_t start,
    Py_ssize_t stop,
) noexcept nogil:
    """Takes up what passed among positions start:stop, of a stretch that began at `first`."""
    cdef Query* query = &walk.queries[q]
    cdef uint64_t lanes, vectors = nonzero_halves(screened.passed)
    cdef Py_ssize_t slot, offset, at
    vectors &= first_bits((stop - first + WORDS - 1) // WORDS)
    if not vectors:
        return
    while vectors:
        slot = lowest_bit(vectors)
        vectors &= vectors - 1
        at = first + slot * WORDS
        lanes = screened.passed[slot] & first_bits(stop - at) & ~first_bits(max(0, start - at))
        while lanes:
            offset = lowest_bit(lanes) & -LANES
            note_survivors(
                walk, q, at + offset, &screened.estimates[slot * WORDS + offset],
                lanes >> offset & ALL_LANES,
            )
            lanes &= ~(<uint64_t>ALL_LANES << offset)
        if query.caps.hits.count - BURST >= query.caps.trim_at:
            review_survivors(walk, q)
            vectors = vectors if walk.answering else pass_again(walk, q, screened, first, vectors)
    if query.caps.hits.count >= query.caps.trim_at or query.pending.count >= query.review_at:
        review_survivors(walk, q)


cdef void screen_stretch(
    Walk* walk, uint64_t active, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef uint8_t members[GROUP + TILE_QUERIES]
    cdef Screened screened[TILE_QUERIES]
    cdef const Codes* codes = &walk.tree.codes
    cdef Py_ssize_t r, rows, i = 0, count = 0, first = start - start % PANEL
    cdef Py_ssize_t size = 4 * codes.word_count * round_up(stop - first, PANEL)
    cdef const char* ahead
    while active:
        members[count] = lowest_bit(active)
        active &= active - 1
        count += 1
    memset(members + count, members[0], TILE_QUERIES)
    walk.work.screened += count * (stop - start)
    while i < count:
        # Each tile of queries fetches its share of the next stretch.
        ahead = <const char*>words_at(codes, first) + size + size * i // GROUP
        rows = min(count - i, TILE_QUERIES)
        if rows > TILE_QUERIES // 2:
            screen_tiles_of(TILE_QUERIES, walk, members + i, first, stop, ahead, screened)
        elif rows > 1:
            screen_tiles_of(TILE_QUERIES // 2, walk, members + i, first, stop, ahead, screened)
        else:
            screen_tiles_of(1, walk, members + i, first, stop, ahead, screened)
        for r in range(rows if walk.answering else 0):
            pass_reached(walk, members[i + r], screened + r, first, stop)
        for r in range(rows):
            sift(walk, members[i + r], screened + r, first, start, stop)
        i += rows
