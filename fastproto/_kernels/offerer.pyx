# One thread's means of offering new prototypes to a part of a tree's positions.


@cython.final
cdef class Offerer:
    cdef Descent descent
    cdef Reach reach
    cdef Walker walker  # unless the tree has boxes
    cdef Memory memory
    cdef double* scratch
    cdef int32_t* labels
    cdef Py_ssize_t capacity

    def __cinit__(self, Reach reach not None):
        self.reach, self.descent.tree = reach, reach.tree.data
        if self.descent.tree.bounds != BOXES:
            self.walker = Walker(reach.tree, REACHED, 0, largest_group(&self.descent.tree))
            self.walker.walk.reach = &reach.data

    cdef check_memory(self):
        if self.walker is not None:
            self.walker.check_memory()

    cdef make_room(self, Py_ssize_t count):
        if count > self.capacity:
            self.memory, self.capacity = Memory(), 0
            self.labels = <int32_t*>self.memory.take(2 * count, sizeof(int32_t))
            if self.walker is None:
                self.scratch = <double*>self.memory.take(
                    flock_cells(&self.descent.tree, 2 * count), sizeof(double)
                )
            self.capacity = 2 * count

    cdef offer(
        self, const Claims* claims, double* witnesses, const int32_t* rows, Py_ssize_t count,
        Py_ssize_t node, Py_ssize_t first, Py_ssize_t last,
    ):
        """The part is a node of a box tree, and positions first:last of any other."""
        cdef Descent* descent = &self.descent
        cdef Py_ssize_t i
        self.make_room(count)
        descent.state, descent.witnesses = claims[0], witnesses
        for i in range(count):
            check_range(rows[i], rows[i] + 1, descent.tree.rows.count)
            self.labels[i] = descent.tree.row_tags[rows[i]]
        with nogil:
            if descent.tree.bounds == BOXES:
                offer_flocks(
                    descent, node, &descent.tree.rows, rows, rows, self.labels, count, self.scratch
                )
            else:
                self.offer_groups(rows, count, first, last)

    cdef void offer_groups(
        self, const int32_t* rows, Py_ssize_t count, Py_ssize_t first, Py_ssize_t last
    ) noexcept nogil:
        """Reverse searches, each group against the reaches that those before it have left."""
        cdef Walk* walk = &self.walker.walk
        cdef Py_ssize_t q, start = 0
        walk.first, walk.last = first, last
        while start < count:
            load_group(walk, &walk.tree.rows, rows, start, min(count, start + self.walker.capacity))
            for q in range(walk.size):
                start_query(walk, q, INFINITY, 0, -1)
            search_group(walk)
            for q in range(walk.size):
                offer_hits(
                    walk.tree, &self.descent.state, &walk.queries[q].found.hits, rows[start + q],
                    self.labels[start + q],
                )
            start += walk.size
