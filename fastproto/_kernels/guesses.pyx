# A guessed bound, for a screen of all the rows.
#
# A bound from the k best so far lets through about k ln(n / k) points. But once a share f of the
# rows is screened, only about f k of the k best are among them, so a little past that rank lies a
# far tighter bound that is nearly always right. The finished search shows whether it was, and a
# query whose guess was too low searches again without one.

cdef enum:
    FEWEST_GUESSED = 8  # neighbours
    MISS_COST = 16  # in right guesses; on sorted rows misses are common, and guessing pauses
    MOST_CREDIT = 256


cdef inline bint may_guess(const Walk* walk) noexcept nogil:
    return (
        walk.k >= FEWEST_GUESSED and walk.tree.bounds == NO_BOUNDS and walk.tree.codes.words
        and not walk.answering
    )


cdef inline Py_ssize_t rank_to_guess(Py_ssize_t k, double screened, double count) noexcept nogil:
    """Over three standard deviations past the number of the k best among the screened rows."""
    cdef double expected = k * screened / count
    return min(k, <Py_ssize_t>(expected + 3 * sqrt(expected * (1 - screened / count))) + 4)


cdef void tighten(Walk* walk, Py_ssize_t q) noexcept nogil:
    """Takes a bound, or a guess at one, from the survivors' upper bounds."""
    cdef Query* query = &walk.queries[q]
    cdef Collector* caps = &query.caps
    caps.k = walk.rank
    if caps.hits.count < caps.k:
        caps.trim_at = caps.k
        return
    trim(caps, &walk.spare)
    if caps.k < walk.k:
        query.guess, caps.limit = min(query.guess, caps.limit), INFINITY
    take_stock(walk, q)


cdef bint guessed_too_low(Walk* walk, Py_ssize_t q) noexcept nogil:
    """Whether a finished query may have missed a neighbour."""
    cdef Query* query = &walk.queries[q]
    if query.caps.limit <= query.guess:
        return False
    if query.found.hits.count >= walk.k:
        trim(&query.found, &walk.spare)
    return length_of(walk.tree.rows.metric, query.found.limit) > query.guess * walk.tree.codes.unit
