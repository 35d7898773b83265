# A search of many queries, in steps that threads can share: locate, sort, run.

cdef enum:
    MOST_TWINS_SERVED = 1024  # by one query, whose step neither threads nor Ctrl-C can divide


@cython.final
cdef class Search:
    """Finds each query's hits. The options are those of `fastproto._search`.

    With k, they go to `values` and `ids`, padded with infinity and -1. Without, `run` returns
    them, and adds their number to `counts`, unless they have room from `collect`.
    Without `queries`, they are the tree's own rows: all of them, or those at the positions in
    `window`, whose results then come in that order. `count` is of the queries to run, which leaves
    out twins that take their first row's results.
    """

    cdef Tree tree
    cdef Rows queries
    cdef RowData rows
    cdef bint own, windowed
    cdef bint for_twins  # whether a hidden twin takes the results of its first, and no search
    cdef Py_ssize_t offset  # the position of the first own query
    cdef Goal goal
    cdef readonly Py_ssize_t k, count
    cdef bint leave_out, ordered
    cdef Metric report
    cdef Reach reach
    cdef object limit_array, tag_array, offset_array
    cdef const double* limits
    cdef double limit  # as a key, where there are no `limits`
    cdef const int32_t* tags
    cdef list idle
    cdef Memory memory
    cdef int32_t* homes
    cdef int32_t* order
    cdef double* value_slots
    cdef int64_t* id_slots
    cdef int64_t* count_slots
    cdef const int64_t* offsets
    cdef public Py_ssize_t group, most  # they may be lowered before the first step
    cdef readonly object values, ids, counts, gave_up
    cdef readonly Work work

    def __cinit__(
        self, Tree tree not None, Rows queries, Goal goal, *, Py_ssize_t k=0, bint leave_out=False,
        bint keys=False, bint sort=True, limits=None, tags=None, Reach reach=None, window=None,
    ):
        self.own = queries is None
        self.rows = tree.data.rows if self.own else queries.data
        if self.rows.width != tree.data.rows.width or (k > 0) != (goal <= FARTHEST):
            raise ValueError("the search does not fit the tree")
        if (tags is not None and not tree.data.tags) or (
            goal == REACHED and (reach is None or reach.tree is not tree)
        ):
            raise ValueError("the tree lacks what the search needs")
        self.tree, self.queries, self.goal, self.k, self.reach = tree, queries, goal, k, reach
        self.leave_out, self.ordered, self.most, self.idle = leave_out, sort, PY_SSIZE_T_MAX, []
        self.report, self.count = MANHATTAN if keys else tree.data.rows.metric, self.rows.count
        self.limit_array, self.limits, self.limit = limits, doubles(limits, self.count), INFINITY
        self.tag_array, self.tags = tags, int32s(tags, self.count)
        if reach is not None:
            self.idle = reach.idle
        if window is not None:
            require(self.own and k > 0, "own rows and a k, for a window")
            check_range(window.start, window.stop, self.count)
            self.windowed, self.offset, self.count = True, window.start, len(window)
        self.group = min(largest_group(&tree.data), max(1, self.count))
        if self.own:
            self.order = tree.data.ids + self.offset
        if k:
            self.make_room(2, self.count)
            if self.own and window is None and limits is None and tags is None:
                self.for_twins = 0 < tree.data.longest_chain <= MOST_TWINS_SERVED
                self.count = tree.data.stop if self.for_twins else self.count
        else:
            self.counts, self.gave_up = np.zeros(self.count, np.int64), set()
            self.count_slots = int64s(self.counts, 0)

    cdef int make_room(self, int dimensions, Py_ssize_t count) except -1:
        cdef cnp.npy_intp shape[2]
        shape[0], shape[1] = count, self.k
        self.values = cnp.PyArray_SimpleNew(dimensions, shape, cnp.NPY_FLOAT64)
        self.ids = cnp.PyArray_SimpleNew(dimensions, shape, cnp.NPY_INT64)
        self.value_slots = <double*>cnp.PyArray_DATA(<cnp.ndarray>self.values)
        self.id_slots = <int64_t*>cnp.PyArray_DATA(<cnp.ndarray>self.ids)
        return 0

    def collect(self):
        """Turns a finished count into a search that fills `values` and `ids`. Returns offsets."""
        require(self.goal == COUNT, "a count")
        self.offset_array = np.concatenate([[0], np.cumsum(self.counts)])
        self.offsets, self.goal = int64s(self.offset_array, self.count + 1), WITHIN
        self.make_room(1, self.offsets[self.count])
        return self.offset_array

    cdef Walker hire_walker(self, Py_ssize_t start, Py_ssize_t stop):
        """An idle one if there is any, as fresh memory costs page faults."""
        check_range(start, stop, self.count)
        cdef Py_ssize_t k = self.k + self.leave_out if self.k else 0
        while self.idle and (<Walker>self.idle[-1]).capacity < self.group:
            self.idle.pop()
        if not self.idle:
            return Walker.__new__(Walker, self.tree, self.goal, k, self.group)
        cdef Walker walker = self.idle.pop()
        walker.aim(self.goal, k)
        return walker

    cdef release(self, Walker walker):
        cdef size_t i
        walker.check_memory()
        for i in range(sizeof(Work) // sizeof(int64_t)):
            (<int64_t*>&self.work)[i] += (<const int64_t*>&walker.walk.work)[i]
        memset(&walker.walk.work, 0, sizeof(Work))
        self.idle.append(walker)

    def locate(self, Py_ssize_t start, Py_ssize_t stop):
        """Finds the queries' home leaves."""
        require(not self.own, "queries other than the tree's rows")
        cdef Walker walker = self.hire_walker(start, stop)
        cdef Walk* walk = &walker.walk
        if self.memory is None:
            self.memory = Memory()
            self.homes = <int32_t*>self.memory.take(self.count, sizeof(int32_t))
        with nogil:
            while start < stop:
                load_group(walk, &self.rows, NULL, start, min(stop, start + self.group))
                find_homes(walk, self.homes + start)
                start += walk.size
        self.release(walker)

    def sort(self):
        """Orders the located queries by home, so that a group wants the same leaves."""
        cdef const Nodes* top = &self.tree.data.top
        cdef Py_ssize_t i, bucket, count = self.count, shift = 0
        while top.count >> shift > 4 * count:
            shift += 1
        cdef Memory memory = Memory()
        cdef Py_ssize_t buckets = (top.count >> shift) + 2
        cdef int32_t* slots = <int32_t*>memory.take(buckets, sizeof(int32_t), True)
        self.order = <int32_t*>self.memory.take(count, sizeof(int32_t))
        with nogil:
            for i in range(count):
                slots[(self.homes[i] >> shift) + 1] += 1
            for i in range(1, buckets):
                slots[i] += slots[i - 1]
            for i in range(count):
                bucket = self.homes[i] >> shift
                self.order[slots[bucket]] = i
                slots[bucket] += 1

    cdef inline Py_ssize_t row_at(self, Py_ssize_t i) noexcept nogil:
        return self.order[i] if self.order else i

    cdef inline Py_ssize_t slot_at(self, Py_ssize_t i) noexcept nogil:
        return self.k * (i if self.windowed else self.row_at(i))

    cdef void load_homes(self, Walk* walk, Py_ssize_t start, int32_t* homes) noexcept nogil:
        cdef Py_ssize_t q, at = self.offset + start
        if self.goal != NEAREST or walk.tree.bounds == NO_BOUNDS:
            memset(homes, -1, walk.size * sizeof(int32_t))
        elif self.homes:
            for q in range(walk.size):
                homes[q] = self.homes[self.row_at(start + q)]
        elif self.own and at + walk.size <= walk.tree.stop:
            for q in range(walk.size):
                if q and at + q < walk.tree.top.nodes[homes[q - 1]].stop:
                    homes[q] = homes[q - 1]
                else:
                    homes[q] = leaf_holding(walk.tree, at + q, walk.leaf_size)
        elif self.own or walk.tree.bounds == BOXES and walk.size > 1:
            find_homes(walk, homes)
        else:  # alone, a query finds its home by visiting the nearest child first
            memset(homes, -1, walk.size * sizeof(int32_t))

    cdef void start_group(self, Walk* walk, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t i, row, end = min(stop, start + self.group)
        cdef double limit = self.limit, radius = NAN
        cdef int32_t tag
        cdef int32_t homes[GROUP]
        if self.own:
            load_own_group(walk, self.offset + start, self.offset + end)
        else:
            load_group(walk, &self.rows, self.order, start, end)
        self.load_homes(walk, start, homes)
        for i in range(start, end):
            row = self.row_at(i)
            if self.limits != NULL and self.limits[row] != radius:
                radius = self.limits[row]
                limit = largest_key_within(self.report, radius)
            tag = self.tags[row] if self.tags else 0
            start_query(walk, i - start, limit, tag, homes[i - start])
            if self.k:
                prefetch(self.value_slots + self.slot_at(i))
                prefetch(self.id_slots + self.slot_at(i))
                prefetch(self.value_slots + self.slot_at(i) + self.k - 1)
                prefetch(self.id_slots + self.slot_at(i) + self.k - 1)
        for i in range(end, min(stop, end + self.group) if self.order else 0):
            self.prefetch_query(self.order[i])

    cdef inline void prefetch_query(self, Py_ssize_t row) noexcept nogil:
        if self.homes:
            prefetch(row_cells(&self.rows, row))
            prefetch(row_cells(&self.rows, row) + 63)  # the end of its first vector
            prefetch(self.homes + row)
        if self.limits:
            prefetch(self.limits + row)
        if self.tags:
            prefetch(self.tags + row)

    cdef inline void finish_hits(self, Walk* walk, Collector* found, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t i
        cdef double* keys = found.hits.keys
        if self.goal == REACHED:
            return
        if self.ordered:
            order_collected(found, &walk.spare)
        for i from 0 <= i < found.hits.count by LANES:
            f64_store(keys + i, reported(self.report, f64_abs(f64_load(keys + i))))
        if self.leave_out and not self.for_twins:
            drop_id(&found.hits, row)

    cdef inline void write_hits(
        self, const Hits* hits, Py_ssize_t to, Py_ssize_t room
    ) noexcept nogil:
        cdef Py_ssize_t i, count = min(room, hits.count)
        cdef double* values = self.value_slots + to
        cdef int64_t* ids = self.id_slots + to
        for i in range(count):
            values[i], ids[i] = hits.keys[i], <int64_t>hits.ids[i]
        for i in range(count, room):
            values[i], ids[i] = INFINITY, -1

    cdef void write_twins(self, Walk* walk, const Hits* hits, Py_ssize_t at) noexcept nogil:
        """Writes the results of a position and of the twins that it hides."""
        cdef bint due = not is_hidden(walk.tree, at)
        while due:
            walk.spare.count = 0
            append_hits(&walk.spare, hits, 0, hits.count)
            if self.leave_out:
                drop_id(&walk.spare, self.row_at(at))
            self.write_hits(&walk.spare, self.slot_at(at), self.k)
            at = next_twin(walk.tree, at)
            due = at != 0

    cdef void finish_group(self, Walk* walk, Py_ssize_t start, Lists lists) noexcept nogil:
        cdef Py_ssize_t q, row
        cdef Hits* hits
        for q in range(walk.size):  # apart, so that no copy waits for a square root
            self.finish_hits(walk, &walk.queries[q].found, self.row_at(start + q))
        for q in range(walk.size):
            row, hits = self.row_at(start + q), &walk.queries[q].found.hits
            if self.for_twins:
                self.write_twins(walk, hits, start + q)
            elif self.k:
                self.write_hits(hits, self.slot_at(start + q), self.k)
            elif self.offsets:
                self.write_hits(hits, self.offsets[row], self.offsets[row + 1] - self.offsets[row])
            elif self.goal == COUNT:
                self.count_slots[row] = walk.queries[q].counted - self.leave_out
            elif hits.count and append_hits(&lists.hits, hits, 0, hits.count):
                append_hit(&lists.sizes, hits.count, row)

    cdef void run_groups(
        self, Walk* walk, Py_ssize_t start, Py_ssize_t stop, Lists lists
    ) noexcept nogil:
        while start < stop:
            self.start_group(walk, start, stop)
            search_group(walk)
            self.finish_group(walk, start, lists)
            start += walk.size

    def run(self, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t first=0, Py_ssize_t last=-1):
        """Searches for queries start:stop, in sorted order, among positions first:last."""
        cdef Walker walker = self.hire_walker(start, stop)
        cdef Walk* walk = &walker.walk
        cdef Lists lists = None if self.k else Lists()
        cdef Py_ssize_t i
        walk.first, walk.last = first, last if last >= 0 else self.tree.data.rows.count
        walk.tagged, walk.most = self.tags != NULL, self.most
        if self.reach is not None:
            walk.reach = &self.reach.data
        with nogil:
            self.run_groups(walk, start, stop, lists)
        self.release(walker)
        if lists is not None:
            lists.check_memory()
            for i in range(lists.sizes.count):
                self.count_slots[<Py_ssize_t>lists.sizes.ids[i]] += <int64_t>lists.sizes.keys[i]
                if lists.sizes.keys[i] > self.most:
                    self.gave_up.add(<Py_ssize_t>lists.sizes.ids[i])
        return lists
