# The gap of two classes: the lowest key between their trees.

cdef enum:
    SCAN_QUERIES = TILE_QUERIES // 2

cdef struct GapTask:
    int64_t pair
    int64_t searched  # a class
    int64_t other
    int64_t first  # of the other's rows, in any one order
    int64_t last


cdef inline double nearest_key(const Walk* walk, Py_ssize_t q) noexcept nogil:
    cdef const Hits* hits = &walk.queries[q].found.hits
    cdef double key, lowest = INFINITY
    for key in hits.keys[:hits.count]:
        lowest = min(lowest, key)
    return lowest


cdef inline Py_ssize_t group_for(Tree tree) except -1:
    return min(8 + len(tree) // 4, 16 if tree.data.bounds == BOXES else GROUP)


cdef inline double lowest_key_in(
    Metric metric, const Point* queries, const Columns* panel, Py_ssize_t size
) noexcept nogil:
    """From SCAN_QUERIES queries to a panel, whose last vector is filled with repeats."""
    cdef f64v keys[SCAN_QUERIES * STRIP_VECTORS]
    cdef f64v lowest = f64_all(INFINITY)
    cdef Py_ssize_t i, at = 0
    while at + STRIP <= size:
        measure_tile(metric, F64, STRIP_VECTORS, SCAN_QUERIES, queries, panel, at, keys)
        for i in range(SCAN_QUERIES * STRIP_VECTORS):
            lowest = f64_min(lowest, keys[i])
        at += STRIP
    while at < size:
        measure_tile(metric, F64, 1, SCAN_QUERIES, queries, panel, at, keys)
        for i in range(SCAN_QUERIES):
            lowest = f64_min(lowest, keys[i])
        at += LANES
    return f64_lowest(lowest)


@cython.final
cdef class GapFinder:
    """One class, ready for others. A small one is measured whole, which beats starting searches."""

    cdef Walker walker
    cdef Memory memory
    cdef Columns panel
    cdef double* queries
    cdef Py_ssize_t size

    def __cinit__(self, Tree tree not None):
        cdef const RowData* rows = &tree.data.rows
        self.size = rows.count
        if self.size * rows.width > 4096 or self.size > 32 * rows.width:
            self.walker = Walker(tree, NEAREST, 1, group_for(tree))
            return
        self.memory = Memory()
        self.panel = Columns(NULL, round_up(self.size, LANES), rows.width, F64)
        self.panel.first = <char*>self.memory.take(self.panel.stride * rows.width, sizeof(double))
        self.queries = <double*>self.memory.take(SCAN_QUERIES * rows.padded, sizeof(double))
        pack_columns(rows, NULL, 0, self.size, &self.panel, 0)

    cdef double scan(self, const RowData* rows, const GapTask* task) noexcept nogil:
        cdef Point queries[SCAN_QUERIES]
        cdef double gap = INFINITY
        cdef Py_ssize_t q, row, last = task.last
        for row from task.first <= row < last by SCAN_QUERIES:
            for q in range(SCAN_QUERIES):
                read_row(rows, min(row + q, last - 1), self.queries + q * rows.padded)
                queries[q] = Point(self.queries + q * rows.padded, 1)
            if rows.metric <= COSINE:
                gap = min(gap, lowest_key_in(EUCLIDEAN, queries, &self.panel, self.size))
            else:
                gap = min(gap, lowest_key_in(rows.metric, queries, &self.panel, self.size))
        return gap

    cdef double find(self, const TreeData* other, const GapTask* task, double limit) noexcept nogil:
        cdef double gap = INFINITY
        if self.walker is None:
            gap = self.scan(&other.rows, task)
            return gap if gap <= limit else INFINITY
        cdef Walk* walk = &self.walker.walk
        cdef Py_ssize_t q, start = task.first, group = 2  # a few first, to give the rest a bound
        while start < task.last:
            load_group(walk, &other.rows, other.ids, start, min(task.last, start + group))
            search_loaded(walk, min(gap, limit), 0)
            for q in range(walk.size):
                gap = min(gap, nearest_key(walk, q))
            start, group = start + walk.size, min(4 * group, self.walker.capacity)
        return gap


def narrow_gaps(list trees, tasks, limits, gaps, Py_ssize_t start, Py_ssize_t stop):
    """Fills gaps[start:stop] with each task's lowest key, or infinity if over its pair's limit.

    A row of `tasks` is a GapTask. Those that search one class should be together.
    """
    cdef const GapTask* task = <const GapTask*>int64s(tasks, 5 * stop)
    cdef double* limit = doubles(limits, 0)
    cdef double* gap = doubles(gaps, stop)
    cdef const TreeData* others[GROUP]
    cdef Py_ssize_t i, count
    cdef GapFinder finder
    while start < stop:
        count, finder = 0, GapFinder(trees[task[start].searched])
        for i in range(start, min(stop, start + GROUP)):
            if task[i].searched != task[start].searched:
                break
            others[count] = &(<Tree?>trees[task[i].other]).data
            check_range(task[i].first, task[i].last, others[count].rows.count)
            count += 1
        with nogil:
            for i in range(start, start + count):
                gap[i] = finder.find(others[i - start], task + i, limit[task[i].pair])
                # If threads race here, either limit is safe.
                limit[task[i].pair] = min(limit[task[i].pair], gap[i])
        if finder.walker is not None:
            finder.walker.check_memory()
        start += count
