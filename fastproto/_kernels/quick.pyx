# A few queries, answered in one call: the usual way's Python costs more than their search.

cdef enum:
    FEW = 31
    QUICK_CELLS = 1 << 22  # what a scan may read before threads would repay their start
    BRIEF_CELLS = 1 << 16  # and before other threads gain by a release of the GIL
    MOST_CELLS = 1 << 30  # what several queries might read, deaf to Ctrl-C
    SCREEN_SPEED = 4  # over the scan's
    KEPT_HITS = 4096  # more than this, and their memory is let go
    MOST_HITS = 1 << 16  # and the usual way, with its threads and Ctrl-C, takes over


cdef inline bint is_plain_radius(object r):
    return (isinstance(r, float) or type(r) is int) and 0 <= r <= 1e300


@cython.final
cdef class QuickSearch:
    """The methods return None unless the input is plainly valid, so errors arise in one place.

    They reuse one Search and one Walker, and make no object but their results.
    """

    cdef Tree tree
    cdef Search search  # None until first used
    cdef Walker walker
    cdef Lists lists
    cdef Memory memory
    cdef double* origin
    cdef double norms[FEW]
    cdef bint busy
    cdef Py_ssize_t most, group
    cdef Py_ssize_t cells  # what a query may read
    cdef Py_ssize_t usual_cells  # and what the latest did

    def __cinit__(self, Tree tree not None):
        cdef const RowData* rows = &tree.data.rows
        self.tree, self.cells = tree, rows.count * rows.width
        self.group = LANES if tree.data.bounds == BOXES else 1  # boxes are tested by the vector
        if tree.data.bounds == BOXES and rows.width <= 4:
            self.cells = min(self.cells, BRIEF_CELLS // FEW)
        self.most = min(FEW, max(1, MOST_CELLS // self.cells))
        if tree.data.bounds == NO_BOUNDS:
            self.usual_cells = self.cells // (SCREEN_SPEED if tree.coded else 1)
        if tree.coded:  # several queries go faster as a group
            self.group = min(self.most, largest_group(&tree.data))

    cdef prepare(self):
        self.memory, self.lists = Memory(), Lists()
        self.origin = <double*>self.memory.take(self.tree.data.rows.padded, sizeof(double), True)
        self.walker = Walker(self.tree, NEAREST, 1, self.group)
        stand_in = Rows(np.zeros((1, self.tree.width)), self.tree.data.rows.metric)
        search = Search(self.tree, stand_in, NEAREST, k=1)
        search.group, self.search = self.group, search

    cdef QuickSearch ready_for(self, object queries, object n_jobs):
        """This one, or another if it is in use, made busy with the queries; or None."""
        cdef const RowData* stored = &self.tree.data.rows
        if not cnp.PyArray_CheckExact(queries) or not (
            n_jobs is None or type(n_jobs) is int and n_jobs
        ):
            return None
        cdef cnp.ndarray array = <cnp.ndarray>queries
        if not (
            1 <= array.ndim <= 2 and array.shape[array.ndim - 1] == stored.width
            and cnp.PyArray_IS_C_CONTIGUOUS(array)
        ):
            return None
        cdef int cell = cell_of(array)
        cdef Py_ssize_t i, count = array.shape[0] if array.ndim == 2 else 1
        if cell < 0 or not 0 < count <= self.most:
            return None
        if count > 1 and count * self.usual_cells > QUICK_CELLS:
            self.usual_cells -= self.usual_cells // 16  # in time, it measures again
            return None
        cdef RowData rows = rows_at(
            cnp.PyArray_DATA(array), count, stored.width, stored.width * cell_size(<Cell>cell),
            <Cell>cell, stored.metric,
        )
        if not rows_in_range(rows, 0, count):
            return None
        if self.busy:
            self = QuickSearch(self.tree)
        self.busy = True  # an error leaves it so, and never half used
        if self.search is None:
            self.prepare()
        if stored.metric == COSINE:
            measure_norms(&rows, self.origin, self.norms, 0, count)
            rows.norms = self.norms
            for i in range(count):
                self.busy &= self.norms[i] != 0
        self.search.rows, self.search.count = rows, count
        return self if self.busy else None

    cdef int run(self, Goal goal, double limit) except -1:
        cdef Search search = self.search
        search.goal, search.limit = goal, limit
        self.walker.aim(goal, search.k)
        self.walker.walk.most = MOST_HITS if goal == WITHIN else PY_SSIZE_T_MAX
        if goal == NEAREST and search.count * self.cells <= BRIEF_CELLS:
            search.run_groups(&self.walker.walk, 0, search.count, self.lists)
        else:
            with nogil:
                search.run_groups(&self.walker.walk, 0, search.count, self.lists)
        cdef Work* work = &self.walker.walk.work
        cdef Py_ssize_t rows = work.distances + work.screened // SCREEN_SPEED
        self.usual_cells = rows * search.rows.width // search.count
        work.distances = work.screened = 0
        return self.walker.check_memory()

    cdef inline void finish(self) noexcept:
        self.search.values = self.search.ids = None
        if self.lists.hits.count > KEPT_HITS:
            self.search = self.walker = self.lists = None
        self.busy = False

    def nearest(self, queries, k, r, n_jobs):
        if type(k) is not int or not 0 < k <= 1024 or <int>k > self.tree.data.rows.count:
            return None
        if not (r is None or is_plain_radius(r)):
            return None
        self = self.ready_for(queries, n_jobs)
        if self is None:
            return None
        self.search.k, self.search.ordered = k, True
        self.search.make_room(2, self.search.count)
        self.run(NEAREST, INFINITY if r is None else largest_key_within(self.search.report, r))
        found = self.search.values, self.search.ids
        self.finish()
        return found

    def within(self, queries, r, bint sort, n_jobs):
        if not is_plain_radius(r):
            return None
        self = self.ready_for(queries, n_jobs)
        if self is None:
            return None
        cdef Search search = self.search
        cdef Hits* sizes = &self.lists.sizes
        search.k = sizes.count = self.lists.hits.count = 0
        search.ordered = sort
        self.run(WITHIN, largest_key_within(search.report, r))
        self.lists.check_memory()
        if self.lists.hits.count > MOST_HITS:
            self.finish()
            return None
        cdef cnp.npy_intp row, taken = 0, size = search.count + 1
        offsets = cnp.PyArray_SimpleNew(1, &size, cnp.NPY_INT64)
        cdef int64_t* offset = <int64_t*>cnp.PyArray_DATA(<cnp.ndarray>offsets)
        offset[0] = 0
        for row in range(search.count):  # the queries with hits are listed in order
            offset[row + 1] = offset[row]
            if taken < sizes.count and sizes.ids[taken] == row:
                offset[row + 1] += <int64_t>sizes.keys[taken]
                taken += 1
        search.make_room(1, self.lists.hits.count)
        search.write_hits(&self.lists.hits, 0, self.lists.hits.count)
        found = search.values, search.ids, offsets
        self.finish()
        return found

    def count(self, queries, r, n_jobs):
        if not is_plain_radius(r):
            return None
        self = self.ready_for(queries, n_jobs)
        if self is None:
            return None
        cdef cnp.npy_intp size = self.search.count
        counts = cnp.PyArray_SimpleNew(1, &size, cnp.NPY_INT64)
        self.search.k, self.search.count_slots = 0, int64s(counts, size)
        self.run(COUNT, largest_key_within(self.search.report, r))
        self.finish()
        return counts
