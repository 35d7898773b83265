# Every pair of a tree's own rows that lie within a radius, found from one end only.


cdef struct PairList:
    int32_t* rows  # two for each pair, the lower first
    Py_ssize_t count
    Py_ssize_t capacity


cdef bint add_pairs(PairList* pairs, const Hits* hits, int32_t row, bint both_ends) noexcept nogil:
    """With `both_ends`, each hit has a query of its own that finds this row too."""
    cdef int32_t other
    cdef int32_t* rows = pairs.rows
    cdef Py_ssize_t i, count = pairs.count
    if count + hits.count > pairs.capacity:
        pairs.capacity = 2 * (count + hits.count) + 4096
        rows = <int32_t*>PyMem_RawRealloc(rows, 2 * pairs.capacity * sizeof(int32_t))
        if not rows:
            return False
    for i in range(hits.count):
        other = <int32_t>hits.ids[i]
        rows[2 * count], rows[2 * count + 1] = min(row, other), max(row, other)
        count += (other > row) | (not both_ends)
    pairs.rows, pairs.count = rows, count
    return True


cdef bint pair_group(
    Walk* walk, PairList* pairs, Py_ssize_t start, double limit, Span among
) noexcept nogil:
    """The loaded queries are the tree's points from `start`. They search these positions."""
    cdef Py_ssize_t q
    walk.first, walk.last = among.start, among.stop
    search_loaded(walk, limit, 0)
    for q in range(walk.size):
        if not add_pairs(
            pairs, &walk.queries[q].found.hits, walk.tree.ids[start + q], among.start <= start
        ):
            return False
    return True


def pairs_within(Tree tree not None, double radius, Py_ssize_t start, Py_ssize_t stop):
    """The share of positions start:stop, as an (n, 2) array of int32 rows."""
    check_range(start, stop, len(tree))
    cdef Walker walker = Walker(tree, WITHIN, 0, largest_group(&tree.data))
    cdef Walk* walk = &walker.walk
    cdef PairList pairs = PairList(NULL, 0, 0)
    cdef double limit = largest_key_within(tree.data.rows.metric, radius)
    cdef Py_ssize_t end, count = len(tree)
    cdef bint fits = True
    try:
        with nogil:
            while start < stop and fits:
                end = min(stop, start + walker.capacity)
                load_own_group(walk, start, end)
                if tree.data.twins:  # a twin is found at its first's position, not its own
                    fits = pair_group(walk, &pairs, start, limit, Span(0, count))
                else:
                    fits = pair_group(walk, &pairs, start, limit, Span(start, end))
                    fits = fits and pair_group(walk, &pairs, start, limit, Span(end, count))
                start = end
        walker.check_memory()
        if not fits:
            raise MemoryError("not enough memory for the search's results")
        found = np.empty((pairs.count, 2), np.int32)
        if pairs.count:
            memcpy(int32s(found, 0), pairs.rows, 2 * pairs.count * sizeof(int32_t))
        return found
    finally:
        PyMem_RawFree(pairs.rows)
