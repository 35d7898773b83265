# The state of one thread's search. A *group* of up to GROUP queries walks the tree together, and
# a bit mask says which of them are still active at a node.

cpdef enum Goal:
    NEAREST  # the k best
    FARTHEST  # the k best by negated keys
    WITHIN  # all within a radius
    COUNT  # their number
    REACHED  # the positions that have the query within *their* reach

cdef enum:
    GROUP = 64

LARGEST_GROUP = GROUP

cdef struct Span:
    Py_ssize_t start
    Py_ssize_t stop

cdef struct Work:
    int64_t distances
    int64_t screened
    int64_t scanned  # points measured exactly, without spare lanes
    int64_t leaves
    int64_t rule_one
    int64_t rule_two
    int64_t rule_three
    int64_t rule_four
    int64_t bisector

cdef struct ReachData:  # see reach.pyx
    double* keys  # by position
    double* nodes  # at least the largest key in each node
    float* margins  # beside codes: a position's error plus its reach

cdef struct Query:
    Collector found
    int32_t tag
    int64_t counted
    const char* bytes  # its cells, if it and the tree's rows suit bytes.pyx; or NULL
    # For the screen, in lengths and units:
    Collector caps  # upper bounds; the k-th is a bound on the k-th distance
    double guess  # at such a bound: see guesses.pyx
    Hits pending  # lower bounds, with positions, of the points that await the exact check
    Py_ssize_t review_at  # the number of them at which to look for some to drop
    double error  # of its code in the current leaf

cdef struct Walk:
    const TreeData* tree
    Goal goal
    Py_ssize_t k
    Py_ssize_t rank  # of the upper bound that the screen goes by: k, or fewer for a guess
    Py_ssize_t credit  # guesses are made unless it is negative
    bint guessing
    Py_ssize_t leaf_size  # a node this small is scanned whole
    Py_ssize_t first  # only these positions are searched
    Py_ssize_t last
    Py_ssize_t most  # a query with more hits than this gives up
    bint tagged
    const ReachData* reach
    Neighbourhoods* answering  # NEAREST: see mutual.pyx; may be NULL
    Hits* changed  # REACHED: gathers the nodes with hits, children first; may be NULL

    Py_ssize_t size
    Py_ssize_t own_start  # the first query's position, if they are the tree's own rows
    uint64_t live
    bint defers  # whether each scan waits until the next leaf is found, and on its way from memory
    Span deferred
    uint64_t deferred_queries
    Query* queries
    Py_ssize_t stride  # the most queries, in whole vectors
    Columns columns  # the group's coordinates, beside boxes; a lone query's may have stride 1
    double* rows  # and otherwise
    double* gaps  # each query's distance to the root, then by level: the nearest child, and each
    int32_t* words  # the group's codes
    double* scratch  # a row
    Hits spare
    Work work
    double homes[GROUP]  # the leaf that each query has scanned first, or -1
    double bounds[GROUP]  # B, the k-th best so far: a key beside boxes, a length beside balls
    float thresholds[GROUP]
    float norms[GROUP]
    float steps[GROUP]


cdef inline double* query_row(const Walk* walk, Py_ssize_t q) noexcept nogil:
    return walk.rows + q * walk.tree.rows.padded


cdef inline Point query_point(const Walk* walk, Py_ssize_t q) noexcept nogil:
    if walk.tree.bounds == BOXES:
        return Point(<const double*>walk.columns.first + q, walk.columns.stride)
    return Point(query_row(walk, q), 1)


cdef inline void take_stock(Walk* walk, Py_ssize_t q) noexcept nogil:
    """After a run of offers: trims them, and brings B up to date."""
    cdef Query* query = &walk.queries[q]
    trim_if_due(&query.found, &walk.spare)
    if query.found.hits.count > walk.most:
        walk.live &= ~(<uint64_t>1 << q)
    walk.bounds[q] = query.found.limit
    if walk.tree.bounds != BOXES:
        walk.bounds[q] = length_of(walk.tree.rows.metric, query.found.limit)
    if walk.tree.codes.words:
        walk.bounds[q] = min(
            walk.bounds[q], min(query.caps.limit, query.guess) * walk.tree.codes.unit
        )


cdef inline void start_query(
    Walk* walk, Py_ssize_t q, double limit, int32_t tag, Py_ssize_t home
) noexcept nogil:
    cdef Query* query = &walk.queries[q]
    reset_collector(&query.found, walk.k, limit)
    reset_collector(&query.caps, walk.k, INFINITY)
    query.guess = INFINITY
    query.tag, query.counted, query.pending.count, walk.homes[q] = tag, 0, 0, home
    query.review_at = 2 * walk.k + 2 * BURST if walk.k else BURST
    take_stock(walk, q)
