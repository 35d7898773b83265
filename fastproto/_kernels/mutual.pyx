# The neighbours of all a tree's own rows, for half the screening: a pair's distance serves both.
#
# A position's reach is its k-th best so far. A query that searches later positions also *answers*
# those that reach it. Threads lock a position to change it, but read reaches freely: a reach only
# falls, so a stale one costs only time.

cdef enum:
    LOCKS = 64

cdef struct Neighbourhoods:
    const TreeData* tree
    Py_ssize_t k
    Hits best  # k for each position, in order
    ReachData reach
    PyThread_type_lock locks[LOCKS]


cdef bint enter_neighbour(Neighbourhoods* near, size_t at, double key, double row) noexcept nogil:
    """Returns whether the row is among the position's k best."""
    cdef double* keys = near.best.keys + at * near.k
    cdef double* ids = near.best.ids + at * near.k
    cdef Py_ssize_t i = near.k
    if key > near.reach.keys[at]:
        return False
    PyThread_acquire_lock(near.locks[at % LOCKS], WAIT_LOCK)
    while i and (key < keys[i - 1] or key == keys[i - 1] and row < ids[i - 1]):
        i -= 1
        if i + 1 < near.k:
            keys[i + 1], ids[i + 1] = keys[i], ids[i]
    if i < near.k:
        keys[i], ids[i] = key, row
        set_reach(near.tree, &near.reach, at, keys[near.k - 1])
    PyThread_release_lock(near.locks[at % LOCKS])
    return i < near.k


cdef void answer(const Walk* walk, Py_ssize_t q, Py_ssize_t at, double key) noexcept nogil:
    """Offers the query, and then its twins, to a position at this key from it."""
    cdef Py_ssize_t twin = walk.own_start + q
    while enter_neighbour(walk.answering, at, key, walk.tree.ids[twin]):
        twin = next_twin(walk.tree, twin)
        if not twin:
            return


@cython.final
cdef class Mutual:
    """Fills in a Search's results, in place of its `run`."""

    cdef Search search
    cdef Memory memory
    cdef Neighbourhoods near

    def __cinit__(self, Search search not None):
        require(search.tree.coded and search.tree.data.bounds == NO_BOUNDS, "one screened leaf")
        require(
            search.own and search.goal == NEAREST and not (search.windowed or search.limits),
            "a plain search for the nearest to all the tree's rows",
        )
        self.search, self.memory = search, Memory()
        search.for_twins = search.tree.data.twins != NULL  # as no query answers a hidden row
        cdef Neighbourhoods* near = &self.near
        cdef Py_ssize_t i, count = search.count
        near.tree, near.k = &search.tree.data, search.k + search.leave_out
        near.reach.keys = <double*>self.memory.take(count, sizeof(double))
        near.reach.margins = <float*>self.memory.take(count, sizeof(float))
        near.best.keys = <double*>self.memory.take(count * near.k, sizeof(double))
        near.best.ids = <double*>self.memory.take(count * near.k, sizeof(double))
        for i in range(count):
            set_reach(near.tree, &near.reach, i, INFINITY)
        for i in range(count * near.k):
            near.best.keys[i], near.best.ids[i] = INFINITY, -1
        for i in range(LOCKS):
            near.locks[i] = PyThread_allocate_lock()
            if not near.locks[i]:
                raise MemoryError

    def __dealloc__(self):
        cdef Py_ssize_t i
        for i in range(LOCKS):
            if self.near.locks[i]:
                PyThread_free_lock(self.near.locks[i])

    cdef void search_group_at(self, Walk* walk, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef const Hits* hits
        cdef Py_ssize_t q, i
        load_own_group(walk, start, stop)
        for q in range(walk.size):
            start_query(
                walk, q, self.near.reach.keys[start + q],
                walk.tree.tags[start + q] if walk.tagged else 0, -1,
            )
            walk.live ^= <uint64_t>is_hidden(walk.tree, start + q) << q
        search_group(walk)
        for q in range(walk.size):
            hits = &walk.queries[q].found.hits
            for i in range(hits.count):
                enter_neighbour(&self.near, start + q, hits.keys[i], hits.ids[i])

    def run(self, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t first, Py_ssize_t last):
        """Positions start:stop search first:last, and answer them too if they all lie beyond."""
        check_range(first, last, self.search.count)
        cdef Walker walker = self.search.hire_walker(start, stop)
        cdef Walk* walk = &walker.walk
        walk.first, walk.last, walk.tagged = first, last, self.search.tags != NULL
        walk.answering = &self.near if first >= stop else NULL
        with nogil:
            while start < stop:
                self.search_group_at(walk, start, min(stop, start + walker.capacity))
                start += walk.size
        self.search.release(walker)

    def finish(self, Py_ssize_t start, Py_ssize_t stop):
        """Writes the results of these positions."""
        cdef Walker walker = self.search.hire_walker(start, stop)
        cdef Collector* found = &walker.walk.queries[0].found
        cdef Py_ssize_t at, k = self.near.k
        walker.walk.size = 1
        for at in range(start, stop):
            reset_collector(found, k, INFINITY)
            append_hits(&found.hits, &self.near.best, at * k, k)
            found.ordered = found.hits.count
            self.search.finish_group(&walker.walk, at, None)
        self.search.release(walker)
