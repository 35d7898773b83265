# The first k best of queries that share a home leaf, found a query a lane and with no branch.
#
# Alone, each would stall on its own insertions, which are most of its work at home. A leaf of
# boxes is in row order, so a point that ties with a ranked one just comes after it.

cdef enum:
    RANKS = 16  # the largest k
    RANKED_WIDTH = 16

cdef struct Ranks:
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
    elif k <= 11:
        rank_points(11, ranks, keys, ids, count)
    else:
        rank_points(RANKS, ranks, keys, ids, count)


cdef inline void measure_across(
    Metric metric, const Walk* walk, Py_ssize_t first, const double* cells, Py_ssize_t count,
    f64v* keys,
) noexcept nogil:
    """The keys from each point to the queries from `first`: the scan with its sides swapped."""
    cdef Point points[LANES]
    cdef f64v tile[LANES]
    cdef Py_ssize_t i, p
    for i from 0 <= i < count by LANES:
        for p in range(LANES):
            points[p] = Point(cells + i + p, RUN)
        measure_tile(metric, F64, 1, LANES, points, &walk.columns, first, tile)
        for p in range(LANES):
            keys[i + p] = tile[p]


cdef void rank_lanes(
    Walk* walk, Py_ssize_t first, uint64_t lanes, Py_ssize_t at, Py_ssize_t stop
) noexcept nogil:
    cdef const TreeData* tree = walk.tree
    cdef Ranks ranks
    cdef f64v keys[RUN]
    cdef double cells[RANKED_WIDTH * RUN]
    cdef double ids[RUN]
    cdef double tags[LANES]
    cdef Py_ssize_t i, j, count, lane, k = walk.k
    cdef Collector* found
    for i in range(RANKS):
        ranks.keys[i] = ranks.ids[i] = f64_all(INFINITY)
    for lane in range(LANES if walk.tagged else 0):
        tags[lane] = walk.queries[first + lane].tag if lanes >> lane & 1 else 0
    walk.work.leaves += count_bits(lanes)
    walk.work.scanned += count_bits(lanes) * (stop - at)
    while at < stop:
        count = min(stop - at, RUN)
        for i from 0 <= i < count by LANES:
            f64_store(ids + i, f64_load_i32(tree.ids + at + i))
            for j in range(tree.columns.width):
                f64_store(
                    cells + j * RUN + i,
                    load_cells(tree.columns.cell, column_at(&tree.columns, j, at), i),
                )
        if tree.rows.metric <= COSINE:
            measure_across(EUCLIDEAN, walk, first, cells, count, keys)
        else:
            measure_across(tree.rows.metric, walk, first, cells, count, keys)
        for i in range(count if walk.tagged else 0):
            keys[i] = f64_select(
                f64_eq(f64_load(tags), f64_all(tree.tags[at + i])), f64_all(INFINITY), keys[i]
            )
        rank_run(k, &ranks, keys, ids, count)
        walk.work.distances += LANES * round_up(count, LANES)
        at += count
    for i from 0 <= i < k by LANES:
        transpose(ranks.keys + i)
        transpose(ranks.ids + i)
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        found = &walk.queries[first + lane].found
        if not reserve(&found.hits, RANKS):
            return
        count = 0
        for i from 0 <= i < k by LANES:
            f64_store(found.hits.keys + i, ranks.keys[i + lane])
            f64_store(found.hits.ids + i, ranks.ids[i + lane])
            count += count_bits(f64_le(ranks.keys[i + lane], f64_all(min(found.limit, 1.79e308))))
        found.hits.count = found.ordered = min(count, k)
        if count >= k:
            found.limit = walk.bounds[first + lane] = found.hits.keys[k - 1]
            found.trim_at = k + 1 + k // 2


cdef inline uint64_t rank_home(Walk* walk, const Node* home, uint64_t active) noexcept nogil:
    """Returns the queries that are left to scan it in the usual way."""
    cdef uint64_t lanes, alone = 0
    cdef Py_ssize_t first
    if walk.tree.bounds != BOXES or walk.tree.columns.width > RANKED_WIDTH:
        return active
    if walk.k > RANKS or home.children or home.flat:
        return active
    while active:
        first = lowest_bit(active)
        lanes = active >> first & ALL_LANES
        active ^= lanes << first
        if count_bits(lanes) >= 3:
            rank_lanes(walk, first, lanes, home.start, home.stop)
        else:
            alone |= lanes << first
    return alone
