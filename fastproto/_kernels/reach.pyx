# Reverse search. Each position has a *reach*, and a query finds the positions that reach it.
# A node keeps the largest reach among its points as its B, so the usual rules prune it.


cdef inline void set_reach(
    const TreeData* tree, const ReachData* reach, Py_ssize_t at, double key
) noexcept nogil:
    """The nodes above stay safe if the key fell. If it rose, refit them."""
    reach.keys[at] = key
    if reach.margins:
        reach.margins[at] = (1 + 2 * FLOAT_SLACK) * (
            tree.codes.errors[at] + length_of(tree.rows.metric, key) * tree.codes.scale
        )


cdef void refit_node(const TreeData* tree, const ReachData* reach, Py_ssize_t index) noexcept nogil:
    cdef const Node* node = &tree.top.nodes[index]
    cdef double lowest
    if node.children:
        fit_side(F64, reach.nodes + node.child, node.children, &lowest, reach.nodes + index)
    elif index:
        fit_side(F64, reach.keys + node.start, node.stop - node.start, &lowest, reach.nodes + index)


@cython.final
cdef class Reach:
    """The reaches of a tree's positions, as keys; at first, infinite. The tree has no twins."""

    cdef ReachData data
    cdef readonly Tree tree
    cdef Memory memory
    cdef Walker walker
    cdef list idle  # walkers, for the many small searches of a growth loop
    cdef Hits changed

    def __cinit__(self, Tree tree not None):
        cdef Py_ssize_t i, count = tree.data.rows.count
        if tree.data.twins or tree.rows is None:
            raise ValueError("a reverse search needs a tree that keeps its rows, without twins")
        self.tree, self.memory, self.idle = tree, Memory(), []
        self.data.keys = <double*>self.memory.take(count, sizeof(double))
        self.data.nodes = <double*>self.memory.take(tree.data.top.count, sizeof(double))
        if tree.coded:
            self.data.margins = <float*>self.memory.take(count, sizeof(float))
        for i in range(count):
            set_reach(&tree.data, &self.data, i, INFINITY)
        for i in range(tree.data.top.count):
            self.data.nodes[i] = INFINITY
        self.walker = Walker(tree, REACHED, 0, 1)
        self.walker.walk.reach, self.walker.walk.changed = &self.data, &self.changed

    def __dealloc__(self):
        PyMem_RawFree(self.changed.keys)

    @property
    def keys(self):
        """By position. Read only: use `assign`."""
        return self.memory.view(self.data.keys, len(self.tree), cnp.NPY_FLOAT64)

    def assign(self, keys):
        """Sets every position's reach."""
        cdef const double* source = doubles(keys, len(self.tree))
        cdef Py_ssize_t at
        for at in range(self.tree.data.rows.count):
            set_reach(&self.tree.data, &self.data, at, source[at])
        self.refit()

    def refit(self):
        cdef Py_ssize_t node
        for node in reversed(range(self.tree.data.top.count)):
            refit_node(&self.tree.data, &self.data, node)

    cdef const Hits* find(self, const RowData* rows, Py_ssize_t row) noexcept nogil:
        """The keys and positions that reach one row, until the next call. See `check_memory`."""
        cdef Walk* walk = &self.walker.walk
        self.changed.count = 0
        load_group(walk, rows, NULL, row, row + 1)
        search_loaded(walk, INFINITY, 0)
        return &walk.queries[0].found.hits

    cdef void refit_found(self) noexcept nogil:
        """Refits the nodes in which the last `find` had hits, once their reaches have fallen."""
        cdef Py_ssize_t i
        for i in range(self.changed.count):
            refit_node(&self.tree.data, &self.data, <Py_ssize_t>self.changed.ids[i])
