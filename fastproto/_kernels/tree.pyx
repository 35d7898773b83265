# One flat-array tree serves every algorithm. Its rows are permuted so that a node is a range of
# *positions*. Brute force is a tree of one leaf.
#
# Points are held as exact columns, or as byte codes beside a reference to the rows (codes.pyx).

cpdef enum Bounds:
    NO_BOUNDS
    BOXES  # a node's shape is its low corner, then its high corner
    BALLS  # a node's shape is a Ball, then its centre

cdef enum:
    MIXED = -1  # the tag of a node whose rows' tags differ
    MAX_FAN = 16
    MAX_DEPTH = 128

cdef struct Node:
    int32_t start
    int32_t stop
    int32_t child  # the first, or for a leaf itself; siblings are adjacent, after their parent
    int32_t tag
    uint8_t children
    uint8_t depth
    uint8_t flat  # a leaf of equal rows with equal tags, in row order
    int32_t column  # boxes: in this column, the first child is at most `cut`, the second at least
    double cut

cdef struct Ball:
    double outer  # the largest distance from the centre to a point
    double inner  # the smallest
    double step  # of the codes, for the metrics that need one step a leaf

cdef struct Nodes:
    Node* nodes
    double* shapes
    Py_ssize_t shape_size
    Py_ssize_t count
    Py_ssize_t capacity

cdef struct Codes:
    int32_t* words  # four columns a word: [panel][word][position in panel]; NULL without codes
    Py_ssize_t word_count
    double unit  # a power of two near the data's spread, so that float32 has the range
    double scale  # its reciprocal
    bint spread  # whether rows are rotated before they are coded
    const double* origin
    float* steps  # NaN hides a position from the screen
    float* norms
    float* errors
    int32_t* biases
    bint repeats  # whether most rows are twins

cdef struct TreeData:
    RowData rows  # after the build, readable only beside codes or twins
    Bounds bounds
    Py_ssize_t leaf_size
    Py_ssize_t clump_rows  # the fewest, on average, where a smaller ball is split into clumps
    int fan
    int depth
    Nodes top
    int32_t* ids  # the row at each position
    const int32_t* row_tags
    int32_t* tags  # by position; a search may exclude the rows that share the query's tag
    int32_t* twins  # the next position that holds the same row, or 0; may be NULL
    Py_ssize_t stop  # every position from here on is a hidden twin
    Py_ssize_t longest_chain  # of twins, once they are moved last; until then 0
    double* rings  # balls: each point's distance to its leaf's centre, ascending within the leaf
    Columns columns
    Codes codes


cdef inline double* shape_of(const Nodes* nodes, Py_ssize_t node) noexcept nogil:
    return nodes.shapes + node * nodes.shape_size


cdef inline Ball* ball_of(const Nodes* nodes, Py_ssize_t node) noexcept nogil:
    return <Ball*>shape_of(nodes, node)


cdef inline double* centre_of(const Nodes* nodes, Py_ssize_t node) noexcept nogil:
    return <double*>(ball_of(nodes, node) + 1)


cdef bint reserve_nodes(Nodes* nodes, Py_ssize_t more) noexcept nogil:
    if nodes.count + more <= nodes.capacity:
        return True
    cdef Py_ssize_t capacity = max(nodes.count + more, 2 * nodes.capacity)
    cdef void* grown = PyMem_RawRealloc(nodes.nodes, capacity * sizeof(Node))
    if not grown:
        return False
    nodes.nodes = <Node*>grown
    grown = PyMem_RawRealloc(nodes.shapes, (capacity * nodes.shape_size + LANES) * sizeof(double))
    if not grown:
        return False
    nodes.shapes, nodes.capacity = <double*>grown, capacity
    return True


cdef void free_nodes(Nodes* nodes) noexcept nogil:
    PyMem_RawFree(nodes.nodes)
    PyMem_RawFree(nodes.shapes)


cdef inline Py_ssize_t add_child(
    Nodes* nodes, Py_ssize_t parent, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef Node* above = &nodes.nodes[parent]
    if not above.children:
        above.child = nodes.count
    above.children += 1
    nodes.nodes[nodes.count] = Node(start, stop, 0, MIXED, 0, above.depth + 1, False, 0, INFINITY)
    nodes.count += 1
    return nodes.count - 1


cdef void copy_node(
    Nodes* target, Py_ssize_t to, const Nodes* source, Py_ssize_t node
) noexcept nogil:
    target.nodes[to] = source.nodes[node]
    memcpy(shape_of(target, to), shape_of(source, node), source.shape_size * sizeof(double))


cdef void tag_leaf(const TreeData* tree, Node* leaf) noexcept nogil:
    cdef Py_ssize_t at
    if tree.tags:
        leaf.tag = tree.row_tags[tree.ids[leaf.start]]
        for at in range(leaf.start, leaf.stop):
            tree.tags[at] = tree.row_tags[tree.ids[at]]
            if tree.tags[at] != leaf.tag:
                leaf.tag = MIXED


cdef inline bint is_leaf(const Node* node, Py_ssize_t leaf_size) noexcept nogil:
    """A search may take any node of at most `leaf_size` points as a leaf."""
    return (not node.children) | (node.stop - node.start <= leaf_size)


cdef Py_ssize_t leaf_holding(
    const TreeData* tree, Py_ssize_t at, Py_ssize_t leaf_size
) noexcept nogil:
    cdef Py_ssize_t node = 0
    while not is_leaf(&tree.top.nodes[node], leaf_size):
        node = tree.top.nodes[node].child
        while at >= tree.top.nodes[node].stop:
            node += 1
    return node


@cython.final
cdef class Tree:
    """The storage. `fastproto._tree` fills it in steps, so that threads can share the work."""

    cdef TreeData data
    cdef Memory memory
    cdef object row_tags
    cdef readonly Rows rows
    cdef readonly bint coded

    def __cinit__(
        self, Rows rows not None, Bounds bounds, bint coded, Py_ssize_t leaf_size,
        Py_ssize_t clump_rows, int fan, tags,
    ):
        cdef TreeData* tree = &self.data
        cdef Py_ssize_t i, count = rows.data.count, width = rows.data.width
        check_range(1, count, INT32_MAX - 4 * PADDING)
        check_range(2, fan, MAX_FAN)
        self.memory, self.rows, self.row_tags, self.coded = Memory(), rows, tags, coded
        tree.rows, tree.bounds, tree.leaf_size, tree.fan = rows.data, bounds, leaf_size, fan
        tree.clump_rows, tree.stop = max(1, clump_rows), count
        tree.ids = <int32_t*>self.memory.take(count, sizeof(int32_t))
        for i in range(count):
            tree.ids[i] = i
        tree.row_tags = int32s(tags, count)
        if tags is not None:
            tree.tags = <int32_t*>self.memory.take(count, sizeof(int32_t))
        if bounds == BALLS:
            tree.rings = <double*>self.memory.take(count, sizeof(double))
        tree.top.shape_size = (
            2 * width if bounds == BOXES else sizeof(Ball) // sizeof(double) + rows.data.padded
        )
        if not reserve_nodes(&tree.top, 1):
            raise MemoryError
        tree.top.nodes[0] = Node(0, count, 0, MIXED, 0, 0, False, 0, INFINITY)
        tree.top.count = 1
        if coded:
            allocate_codes(tree, self.memory)

    cdef allocate_columns(self):
        cdef const RowData* rows = &self.data.rows
        cdef Cell cell = F64 if rows.norms else F32 if rows.cell == F16 else rows.cell
        # An odd number of cache lines keeps the columns out of each other's cache sets.
        cdef Py_ssize_t j, line = 64 // cell_size(cell), count = self.data.stop
        cdef Py_ssize_t stride = (round_up(count + STRIP, line) // line | 1) * line
        cdef char* first = <char*>self.memory.take(stride * rows.width, cell_size(cell))
        self.data.columns = Columns(first, stride, rows.width, cell)
        for j in range(rows.width):
            memset(column_at(&self.data.columns, j, count), 0, (stride - count) * cell_size(cell))

    def __dealloc__(self):
        free_nodes(&self.data.top)

    def __len__(self):
        return self.data.rows.count

    @property
    def width(self):
        return self.data.rows.width

    @property
    def bounds(self):
        return self.data.bounds

    @property
    def ids(self):
        return self.memory.view(self.data.ids, self.data.rows.count, cnp.NPY_INT32)

    @property
    def tags(self):
        """By position. They may be changed if every leaf was built with mixed tags or none."""
        return self.memory.view(self.data.tags, self.data.rows.count, cnp.NPY_INT32)

    @property
    def reads_rows(self):
        """Whether searches go on reading the rows."""
        return self.coded or self.data.twins != NULL

    @property
    def twins(self):
        return self.memory.view(self.data.twins, self.data.rows.count, cnp.NPY_INT32)

    def store(self, Py_ssize_t start, Py_ssize_t stop):
        """Copies or encodes the rows at these positions. `start` is a multiple of 64."""
        cdef TreeData* tree = &self.data
        check_range(start, stop, tree.stop)
        if self.coded:
            encode_positions(tree, start, stop)
            return
        if not tree.columns.first:  # only now is it known how many rows are hidden
            self.allocate_columns()
        with nogil:
            pack_columns(&tree.rows, tree.ids, start, stop, &tree.columns, start)

    def graft(self, Branch branch not None):
        """Takes over a grown branch, and returns its nodes that are yet to be grown."""
        cdef Nodes* top = &self.data.top
        cdef const Nodes* grown = &branch.data.nodes
        cdef Py_ssize_t i, to, offset = top.count - 1
        if not reserve_nodes(top, grown.count):
            raise MemoryError
        for i in range(grown.count):
            to = offset + i if i else branch.root
            copy_node(top, to, grown, i)
            top.nodes[to].child += offset
            self.data.depth = max(self.data.depth, top.nodes[to].depth)
        top.count += grown.count - 1
        return [] if branch.whole else list(range(offset + 1, top.count))

    def parts(self, Py_ssize_t most):
        """(node, first, last) that cover the positions, with at most `most` each if they can."""
        cdef const Node* nodes = self.data.top.nodes
        cdef Py_ssize_t node, count = self.data.rows.count
        cdef list parts = [], waiting = [0]
        require(nodes[0].stop == count, "a tree whose root holds every row")
        if self.data.bounds != BOXES:
            most = round_up(max(1, most), 256)
            return [(0, first, min(count, first + most)) for first in range(0, count, most)]
        while waiting:
            node = waiting.pop()
            if is_leaf(nodes + node, most):
                parts.append((node, nodes[node].start, nodes[node].stop))
            else:
                waiting += [nodes[node].child + 1, nodes[node].child]
        return parts

    def finish(self):
        cdef Node* nodes = self.data.top.nodes
        cdef Py_ssize_t node, child
        for node in reversed(range(self.data.top.count)):
            if nodes[node].children:
                nodes[node].tag = nodes[nodes[node].child].tag
                for child in range(nodes[node].child, nodes[node].child + nodes[node].children):
                    if nodes[child].tag != nodes[node].tag:
                        nodes[node].tag = MIXED
            else:
                nodes[node].child, nodes[node].cut = node, INFINITY

    def replace_rows(self, Rows rows):
        """Lets go of the rows, for a copy of them or, unless it `reads_rows`, for None."""
        if rows is not None:
            self.data.rows = rows.data
        self.rows = rows

    def stored_columns(self):
        """The exact columns, as a (width, positions) view. Hidden twins have none."""
        cdef const Columns* columns = &self.data.columns
        cells = self.memory.view(
            columns.first, columns.stride * columns.width, CELL_TYPES[columns.cell].num
        )
        return cells.reshape(columns.width, -1)[:, :self.data.stop]
