# One thread's means of offering new prototypes to a part of a tree's positions.


@cython.final
cdef class Offerer:
    cdef Descent descent
    cdef Reach reach
    cdef Walker walker  # unless the tree has boxes
    cdef Memory memory
    cdef double* scratch
    cdef Py_ssize_t capacity

    def __cinit__(self, Reach reach not None):
        self.reach, self.descent.tree = reach, reach.tree.data
        if self.descent.tree.bounds != BOXES:
            self.walker = Walker(reach.tree, REACHED, 0, largest_group(&self.descent.tree))
            self.walker.walk.reach = &reach.data

    cdef check_memory(self):
        if self.walker is not None:
            self.walker.check_memory()

    cdef offer(
        self, const Claims* claims, double* witnesses, const int32_t* rows, Py_ssize_t count,
        Py_ssize_t node, Py_ssize_t first, Py_ssize_t last, bint screened,
    ):
        """The part is positions first:last; in a box tree, those of a node."""
        cdef Descent* descent = &self.descent
        cdef const TreeData* tree = &self.reach.tree.data
        cdef Py_ssize_t i, strip = STRIP * tree.rows.width if tree.codes.words else 0
        descent.state, descent.witnesses, descent.stop = claims[0], witnesses, last
        for i in range(count):
            check_range(rows[i], rows[i] + 1, tree.rows.count)
        if tree.bounds == BOXES or tree.codes.words != NULL and not screened:
            self.make_room(strip + flock_cells(tree, count))
            with nogil:
                self.offer_flocks(rows, count, node, first, self.scratch + strip)
        else:
            with nogil:
                self.offer_groups(rows, count, first, last)

    cdef void offer_flocks(
        self, const int32_t* rows, Py_ssize_t count, Py_ssize_t node, Py_ssize_t first, double* room
    ) noexcept nogil:
        cdef const TreeData* tree = &self.descent.tree
        cdef int32_t labels[FLOCK]
        cdef Py_ssize_t i, start
        cdef Flock flock
        for start from 0 <= start < count by FLOCK:
            for i in range(min(count - start, FLOCK)):
                labels[i] = tree.row_tags[rows[start + i]]
            flock = gather_flock(
                &tree.rows, rows + start, rows + start, labels, count - start, room
            )
            if tree.bounds == BOXES:
                descend(&self.descent, node, flock)
            else:
                self.offer_unscreened(flock, first, self.descent.stop, self.scratch)

    cdef make_room(self, Py_ssize_t cells):
        if cells > self.capacity:
            self.memory, self.capacity = Memory(), 0
            self.scratch = <double*>self.memory.take(2 * cells, sizeof(double))
            self.capacity = 2 * cells

    cdef void offer_unscreened(
        self, Flock flock, Py_ssize_t first, Py_ssize_t last, double* strip
    ) noexcept nogil:
        """Measures every pair, with the rows made into columns a strip at a time."""
        cdef TreeData* tree = &self.descent.tree
        cdef const ReachData* reach = &self.descent.state.reach
        cdef Py_ssize_t start, stop, at
        for start from first <= start < last by STRIP:
            stop = min(start + STRIP, last)
            tree.columns = Columns(<char*>(strip - start), STRIP, tree.rows.width, F64)
            pack_columns(&tree.rows, tree.ids, start, stop, &tree.columns, start)
            offer_range(&self.descent, flock, start, stop)
            for at in range(start, stop):
                set_reach(tree, reach, at, reach.keys[at])

    cdef void offer_groups(
        self, const int32_t* rows, Py_ssize_t count, Py_ssize_t first, Py_ssize_t last
    ) noexcept nogil:
        """Reverse searches, each group against the reaches that those before it have left."""
        cdef Walk* walk = &self.walker.walk
        cdef Py_ssize_t q, start = 0
        walk.first, walk.last = first, last
        while start < count:
            load_group(walk, &walk.tree.rows, rows, start, min(count, start + self.walker.capacity))
            search_loaded(walk, INFINITY, 0)
            for q in range(walk.size):
                offer_hits(
                    walk.tree, &self.descent.state, &walk.queries[q].found.hits, rows[start + q],
                    walk.tree.row_tags[rows[start + q]],
                )
            start += walk.size
