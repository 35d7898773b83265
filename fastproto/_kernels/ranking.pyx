# The first k best of queries that share a home leaf, found a query a lane and with no branch.
#
# Alone, each would stall on its own insertions, which are most of its work at home. A leaf of
# boxes is in row order, so a point that ties with a ranked one just comes after it.

cdef enum:
    RANKS = 16  # the largest k
    WIDEST_RANKED = 16  # in more columns, a home leaf is a small part of the search
    FEWEST_RANKED = 3  # queries, to repay the empty lanes

cdef struct Ranks:  # a vector for each place
    f64v keys[RANKS]
    f64v ids[RANKS]


cdef inline void rank_points(
    int places, Ranks* ranks, const f64v* keys, const double* ids, Py_ssize_t count
) noexcept nogil:
    cdef f64v best[RANKS]
    cdef f64v best_ids[RANKS]
    cdef f64v key, id
    cdef Py_ssize_t i, place
    for place in range(places):
        best[place], best_ids[place] = ranks.keys[place], ranks.ids[place]
    for i in range(count):
        key, id = keys[i], f64_all(ids[i])
        for place in range(places - 1, 0, -1):
            best_ids[place] = f64_where_lt(
                key, best[place - 1], best_ids[place - 1],
                f64_where_lt(key, best[place], id, best_ids[place]),
            )
            best[place] = f64_min(best[place], f64_max(key, best[place - 1]))
        best_ids[0] = f64_where_lt(key, best[0], id, best_ids[0])
        best[0] = f64_min(key, best[0])
    for place in range(places):
        ranks.keys[place], ranks.ids[place] = best[place], best_ids[place]


cdef void rank_run(
    Py_ssize_t k, Ranks* ranks, const f64v* keys, const double* ids, Py_ssize_t count
) noexcept nogil:
    """A constant number of places keeps them in registers."""
    if k <= 1:
        rank_points(1, ranks, keys, ids, count)
    elif k <= 2:
        rank_points(2, ranks, keys, ids, count)
    elif k <= 4:
        rank_points(4, ranks, keys, ids, count)
    elif k <= 6:
        rank_points(6, ranks, keys, ids, count)
    elif k <= 8:
        rank_points(8, ranks, keys, ids, count)
    elif k <= 11:  # the common 10, and a row that finds itself
        rank_points(11, ranks, keys, ids, count)
    else:
        rank_points(RANKS, ranks, keys, ids, count)


cdef inline void measure_across(
    Metric metric, const Walk* walk, Py_ssize_t first, const double* cells, Py_ssize_t count,
    f64v* keys,
) noexcept nogil:
    """The keys from each point to the queries from `first`: the scan with its sides swapped."""
    cdef Point points[LANES]
    cdef Py_ssize_t i, p
    for i from 0 <= i < count by LANES:
        for p in range(LANES):
            points[p] = Point(cells + i + p, RUN)
        measure_tile(metric, F64, 1, LANES, points, &walk.columns, first, keys + i)


cdef void measure_run(
    const Walk* walk, Py_ssize_t first, Py_ssize_t at, Py_ssize_t count, f64v* keys
) noexcept nogil:
    cdef const Columns* columns = &walk.tree.columns
    cdef double cells[WIDEST_RANKED * RUN]
    cdef Py_ssize_t i, j
    for j in range(columns.width):
        for i from 0 <= i < count by LANES:
            f64_store(cells + j * RUN + i, load_cells(columns.cell, column_at(columns, j, at), i))
    if walk.tree.rows.metric <= COSINE:
        measure_across(EUCLIDEAN, walk, first, cells, count, keys)
    else:
        measure_across(walk.tree.rows.metric, walk, first, cells, count, keys)


cdef inline void hand_out_ranks(
    Walk* walk, Py_ssize_t first, uint64_t lanes, Ranks* ranks
) noexcept nogil:
    """Fills each lane's collector, as if it had scanned the leaf itself."""
    cdef Py_ssize_t i, lane, count, k = walk.k
    cdef Collector* found
    for i from 0 <= i < k by LANES:
        transpose(ranks.keys + i)
        transpose(ranks.ids + i)
    while lanes:
        lane, count = lowest_bit(lanes), 0
        lanes &= lanes - 1
        found = &walk.queries[first + lane].found
        if not reserve(&found.hits, RANKS):
            return
        for i from 0 <= i < k by LANES:
            f64_store(found.hits.keys + i, ranks.keys[i + lane])
            f64_store(found.hits.ids + i, ranks.ids[i + lane])
            count += count_bits(f64_le(ranks.keys[i + lane], f64_all(min(found.limit, DBL_MAX))))
        found.hits.count = found.ordered = min(count, k)
        if count >= k:
            found.limit = walk.bounds[first + lane] = found.hits.keys[k - 1]
            schedule_trim(found)


cdef void rank_lanes(Walk* walk, Py_ssize_t first, uint64_t lanes, const Node* home) noexcept nogil:
    """`lanes` count from the query `first`."""
    cdef Ranks ranks
    cdef f64v keys[RUN]
    cdef double ids[RUN]
    cdef double tags[LANES]
    cdef Py_ssize_t i, at, count
    cdef uint64_t excluded
    for i in range(RANKS):
        ranks.keys[i] = ranks.ids[i] = f64_all(INFINITY)
    for i in range(LANES if walk.tagged else 0):
        tags[i] = walk.queries[first + i].tag if lanes >> i & 1 else 0
    for at from home.start <= at < home.stop by RUN:
        count = min(home.stop - at, RUN)
        measure_run(walk, first, at, count, keys)
        for i in range(count if walk.tagged else 0):
            excluded = f64_eq(f64_load(tags), f64_all(walk.tree.tags[at + i]))
            keys[i] = f64_select(excluded, f64_all(INFINITY), keys[i])
        for i from 0 <= i < count by LANES:
            f64_store(ids + i, f64_load_i32(walk.tree.ids + at + i))
        rank_run(walk.k, &ranks, keys, ids, count)
    hand_out_ranks(walk, first, lanes, &ranks)
    walk.work.leaves += count_bits(lanes)
    walk.work.scanned += count_bits(lanes) * (home.stop - home.start)
    walk.work.distances += LANES * round_up(home.stop - home.start, LANES)


cdef inline uint64_t rank_home(Walk* walk, const Node* home, uint64_t active) noexcept nogil:
    """Returns the queries that are left to scan it in the usual way."""
    cdef uint64_t lanes, alone = 0
    cdef Py_ssize_t first
    if walk.tree.bounds != BOXES or walk.tree.columns.width > WIDEST_RANKED or walk.tree.twins:
        return active
    if walk.k > RANKS or home.children or home.flat or walk.first or walk.last < home.stop:
        return active
    while active:
        first = lowest_bit(active)
        lanes = active >> first & ALL_LANES
        active ^= lanes << first
        if count_bits(lanes) >= FEWEST_RANKED:
            rank_lanes(walk, first, lanes, home)
        else:
            alone |= lanes << first
    return alone
