# Adding a prototype in a few columns, where a node's largest reach is a poor bound.
#
# Far from a class boundary every reach is long, so each new prototype on the boundary passes rule
# one for a wide wedge of nodes, though it takes only a sliver of their rows. The work then grows as
# rows^1.25. So each node keeps a *witness*, an earlier prototype near it, and is skipped when its
# whole box lies in the witness's shadow: on its side of the bisector with the new prototype.

cdef enum:
    WIDEST_SHADOW = 4

SHADOW_WIDTH = WIDEST_SHADOW


cdef inline double term_of(Metric metric, double difference) noexcept nogil:
    return fabs(difference) if metric == MANHATTAN else difference * difference


@cython.final
cdef class Shadows:
    """Adds prototypes to a GrowthState on boxes, under any metric whose key is a sum."""

    cdef GrowthState state
    cdef const TreeData* tree
    cdef Walk* walk
    cdef Memory memory
    cdef double* witnesses  # by node; NaN until it has one
    cdef double point[WIDEST_SHADOW]
    cdef int32_t row, label

    def __cinit__(self, GrowthState state not None):
        self.state, self.tree, self.walk = state, state.tree, &state.reach.walker.walk
        if self.tree.bounds != BOXES or self.tree.rows.metric == CHEBYSHEV:
            raise ValueError("shadows need boxes, and a key that is a sum")
        check_range(1, self.tree.rows.width, WIDEST_SHADOW)
        cdef Py_ssize_t i, size = self.tree.top.count * self.tree.rows.width
        self.memory = Memory()
        self.witnesses = <double*>self.memory.take(size, sizeof(double))
        for i in range(size):
            self.witnesses[i] = NAN

    def add(self, Py_ssize_t row):
        """As `GrowthState.add`."""
        self.row, self.label = row, self.state.choose(row).label
        load_group(self.walk, &self.tree.rows, NULL, row, row + 1)
        start_query(self.walk, 0, INFINITY, 0, -1)
        cdef Point point = query_point(self.walk, 0)
        cdef Py_ssize_t j
        for j in range(self.tree.rows.width):
            self.point[j] = point.first[j * point.stride]
        self.descend(0)
        self.state.reach.walker.check_memory()

    cdef inline bint may_take(self, Metric metric, Py_ssize_t node) noexcept nogil:
        """Whether the prototype could take a row of the node. It may become the witness."""
        cdef Py_ssize_t j, width = self.tree.rows.width
        cdef const double* low = shape_of(&self.tree.top, node)
        cdef const double* high = low + width
        cdef const double* x = self.point
        cdef double* witness = self.witnesses + node * width
        cdef double corner, middle, gap = 0, ours = 0, theirs = 0, diagonal = 0, lead = 0
        for j in range(width):  # summed as keys are, so rule one needs no margin
            gap += term_of(metric, x[j] - min(max(x[j], low[j]), high[j]))
            corner = high[j] if x[j] > witness[j] else low[j]  # the one that favours us most
            ours += term_of(metric, corner - x[j])
            theirs += term_of(metric, corner - witness[j])
            diagonal += term_of(metric, high[j] - low[j])
            middle = 0.5 * (low[j] + high[j])
            lead += term_of(metric, middle - witness[j]) - term_of(metric, middle - x[j])
        # A row's two keys add up to at most 4 (ours + theirs + diagonal), which bounds their
        # rounding. So a tie is never skipped.
        if gap > self.walk.reach.nodes[node] or ours - theirs > (
            16 * ROUNDING * (ours + theirs + diagonal) + UNDERFLOW * UNDERFLOW
        ):
            return False
        if not lead <= 0:
            for j in range(width):
                witness[j] = x[j]
        return True

    cdef bint descend(self, Py_ssize_t index) noexcept nogil:
        """Offers the prototype to the node's rows. Returns whether any reached it."""
        cdef const Node* node = &self.tree.top.nodes[index]
        cdef Hits* hits = &self.walk.queries[0].found.hits
        cdef Py_ssize_t i
        cdef bint reached = False
        if not self.may_take(self.tree.rows.metric, index):
            return False
        for i in range(node.children):
            reached |= self.descend(node.child + i)
        if not node.children:
            hits.count = 0
            scan_columns(self.walk, 0, node.start, node.stop)
            for i in range(hits.count):
                self.state.offer(<Py_ssize_t>hits.ids[i], hits.keys[i], self.row, self.label)
            reached = hits.count > 0
        if reached:
            refit_node(self.tree, self.walk.reach, index)
        return reached
