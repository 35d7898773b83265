# Offering a new prototype to the rows of a box tree, in a few columns.
#
# Far from a class boundary every reach is long, so each new prototype on the boundary passes rule
# one for a wide wedge of nodes, though it takes only a sliver of their rows. The work then grows as
# rows^1.25. So each node keeps a *witness*, an earlier prototype near it, and is skipped when its
# whole box lies in the witness's shadow: on its side of the bisector with the new prototype.

cdef enum:
    WIDEST_SHADOW = 8

SHADOW_WIDTH = WIDEST_SHADOW


cdef inline double fold(Metric metric, double total, double difference) noexcept nogil:
    if metric == CHEBYSHEV:
        return max(total, fabs(difference))
    return total + (fabs(difference) if metric == MANHATTAN else difference * difference)


cdef class Shadows:
    """The descent. A subclass points it at a tree, and says what to do with the rows it reaches."""

    cdef TreeData tree  # only its metric, nodes and columns
    cdef ReachData reach
    cdef double* witnesses  # by node; NaN until it has one
    cdef double point[WIDEST_SHADOW + 2 * LANES]
    cdef int32_t row, label

    cdef void take(self, Py_ssize_t at, uint64_t lanes, const double* keys) noexcept nogil:
        pass

    cdef inline bint may_take(self, Metric metric, Py_ssize_t node) noexcept nogil:
        """Whether the prototype could take a row of the node. It may become the witness."""
        cdef Py_ssize_t j, width = self.tree.columns.width
        cdef const double* low = shape_of(&self.tree.top, node)
        cdef const double* high = low + width
        cdef const double* x = self.point
        cdef double* witness = self.witnesses + node * width
        cdef double corner, middle, gap = 0, ours = 0, theirs = 0, diagonal = 0, lead = 0
        for j in range(width):  # summed as keys are, so rule one needs no margin
            gap = fold(metric, gap, x[j] - min(max(x[j], low[j]), high[j]))
        if gap > self.reach.nodes[node] or metric == CHEBYSHEV:  # a shadow needs a sum
            return gap <= self.reach.nodes[node]
        for j in range(width):
            corner = high[j] if x[j] > witness[j] else low[j]  # the one that favours us most
            ours = fold(metric, ours, corner - x[j])
            theirs = fold(metric, theirs, corner - witness[j])
            diagonal = fold(metric, diagonal, high[j] - low[j])
            middle = 0.5 * (low[j] + high[j])
            lead += fold(metric, 0, middle - witness[j]) - fold(metric, 0, middle - x[j])
        # A row's two keys add up to at most 2 (ours + theirs) + 4 diagonal, which bounds their
        # rounding. So a tie is never skipped.
        if ours - theirs > 8 * ROUNDING * (ours + theirs + diagonal) + UNDERFLOW * UNDERFLOW:
            return False
        if not lead <= 0:
            for j in range(width):
                witness[j] = x[j]
        return True

    cdef inline bint scan(self, Metric metric, Cell cell, const Node* leaf) noexcept nogil:
        cdef f64v keys[STRIP_VECTORS]
        cdef Point point = Point(&self.point[0], 1)
        cdef uint64_t lanes, reached = 0
        cdef Py_ssize_t v, at
        for at from leaf.start <= at < leaf.stop by STRIP:
            measure_strip(metric, cell, STRIP_VECTORS, point, &self.tree.columns, at, keys)
            lanes = 0
            for v in range(STRIP_VECTORS):
                lanes |= f64_le(keys[v], f64_load(self.reach.keys + at + v * LANES)) << (v * LANES)
            lanes &= first_bits(leaf.stop - at)
            if lanes:
                self.take(at, lanes, <const double*>keys)
            reached |= lanes
        return reached != 0

    cdef bint descend(self, Py_ssize_t index) noexcept nogil:
        """Offers the prototype to the node's rows. Returns whether it reached any."""
        cdef const Node* node = &self.tree.top.nodes[index]
        cdef Metric metric = self.tree.rows.metric
        cdef Py_ssize_t i
        cdef bint reached = False
        if not (
            self.may_take(EUCLIDEAN, index) if metric <= COSINE else self.may_take(metric, index)
        ):
            return False
        if node.children:
            for i in range(node.children):
                reached |= self.descend(node.child + i)
        elif metric <= COSINE and self.tree.columns.cell == F64:
            reached = self.scan(EUCLIDEAN, F64, node)
        else:
            reached = self.scan(metric, self.tree.columns.cell, node)
        if reached:
            refit_node(&self.tree, &self.reach, index)
        return reached


@cython.final
cdef class GrowthShadows(Shadows):
    """A quicker `add` for a GrowthState."""

    cdef GrowthState state
    cdef object witness_array

    def __cinit__(self, GrowthState state not None):
        self.state, self.tree, self.reach = state, state.tree[0], state.reach.data
        check_range(1, self.tree.rows.width * (self.tree.bounds == BOXES), WIDEST_SHADOW)
        self.witness_array = np.full(self.tree.top.count * self.tree.rows.width, NAN)
        self.witnesses = doubles(self.witness_array, 0)

    cdef void take(self, Py_ssize_t at, uint64_t lanes, const double* keys) noexcept nogil:
        cdef uint64_t rest = lanes if self.state.standings[at].place != at else 0
        while rest:  # a queue scatters the places, so ask for them all before waiting on any
            prefetch(self.state.waiting + self.state.standings[at + lowest_bit(rest)].place)
            rest &= rest - 1
        while lanes:
            self.state.offer(at + lowest_bit(lanes), keys[lowest_bit(lanes)], self.row, self.label)
            lanes &= lanes - 1

    def add(self, Py_ssize_t row):
        self.row, self.label = row, self.state.choose(row).label
        read_row(&self.tree.rows, row, self.point)
        self.descend(0)


def box_arrays(Tree tree not None):
    """What StoredShadows needs of a box tree, as arrays that can go to a file or a worker."""
    cdef const Nodes* top = &tree.data.top
    check_range(1, tree.width * (tree.data.bounds == BOXES), WIDEST_SHADOW)
    return {
        "nodes": tree.memory.view(top.nodes, top.count * sizeof(Node), cnp.NPY_UINT8).copy(),
        "boxes": tree.memory.view(top.shapes, top.count * top.shape_size, cnp.NPY_FLOAT64).copy(),
        "columns": np.pad(tree.stored_columns(), ((0, 0), (0, PADDING))),
        "reaches": np.full(top.count + PADDING, INFINITY),
        "witnesses": np.full(top.count * tree.width, NAN),
    }


@cython.final
cdef class StoredShadows(Shadows):
    """Works on a mapping of arrays: `box_arrays`, and by position "keys" (padded as the columns
    are), "classes", "owners" and "wrong".
    """

    cdef dict arrays
    cdef const int32_t* classes
    cdef int32_t* owners
    cdef uint8_t* wrong

    def __cinit__(self, stored, Metric metric):
        names = "nodes boxes columns reaches witnesses keys classes owners wrong".split()
        self.arrays = arrays = {name: stored[name] for name in names}
        cdef cnp.ndarray columns = arrays["columns"]
        cdef Py_ssize_t width = columns.shape[0], count = columns.shape[1] - PADDING
        cdef Py_ssize_t nodes = len(arrays["nodes"]) // sizeof(Node)
        check_range(1, width, WIDEST_SHADOW)
        self.tree.rows.metric = metric
        self.tree.columns = Columns(
            <char*>data_of(columns, columns.dtype.num, 0), count + PADDING, width,
            CELL_TYPES.index(columns.dtype),
        )
        self.tree.top.nodes = <Node*>data_of(arrays["nodes"], cnp.NPY_UINT8, 1)
        self.tree.top.shapes = doubles(arrays["boxes"], 2 * nodes * width)
        self.tree.top.shape_size = 2 * width
        self.witnesses = doubles(arrays["witnesses"], nodes * width)
        self.reach.nodes = doubles(arrays["reaches"], nodes)
        self.reach.keys = doubles(arrays["keys"], count + PADDING)
        self.classes = int32s(arrays["classes"], count)
        self.owners = int32s(arrays["owners"], count)
        self.wrong = <uint8_t*>data_of(arrays["wrong"], cnp.NPY_BOOL, count)

    cdef void take(self, Py_ssize_t at, uint64_t lanes, const double* keys) noexcept nogil:
        cdef Py_ssize_t i
        cdef uint8_t foreign
        while lanes:
            i, lanes = at + lowest_bit(lanes), lanes & (lanes - 1)
            foreign = self.label != self.classes[i]
            if keys[i - at] < self.reach.keys[i] or (
                foreign > self.wrong[i] or foreign == self.wrong[i] and self.row < self.owners[i]
            ):
                self.reach.keys[i], self.owners[i], self.wrong[i] = keys[i - at], self.row, foreign

    def offer(self, Rows points not None, rows, labels, Py_ssize_t start, Py_ssize_t stop):
        """Offers prototypes start:stop, which have these row numbers and labels."""
        check_range(start, stop, len(points) * (points.width == self.tree.columns.width))
        cdef const int64_t* row = int64s(rows, stop)
        cdef const int32_t* label = int32s(labels, stop)
        cdef Py_ssize_t i
        with nogil:
            for i in range(start, stop):
                self.row, self.label = row[i], label[i]
                read_row(&points.data, i, self.point)
                self.descend(0)
