# A branch grows one node into a subtree in memory of its own, so branches can grow side by side.

cdef struct BranchData:
    TreeData* tree
    Nodes nodes
    Py_ssize_t start  # scratch arrays are indexed from this position
    double* moved  # a value for each position
    uint8_t* sides  # boxes: a mask for each vector; balls: the child of each position
    double* centres  # balls: those of the node being split
    int centre_count  # 0 until they are chosen
    bint flat
    double* sample
    Hits hits
    Hits spare


cdef inline bint can_split(const TreeData* tree, const Node* node) noexcept nogil:
    return node.stop - node.start > tree.leaf_size and node.depth < MAX_DEPTH


cdef bint grow_node(BranchData* branch, Py_ssize_t node, bint whole) noexcept nogil:
    """False if memory ran out."""
    cdef Nodes* nodes = &branch.nodes
    cdef Py_ssize_t i
    if not reserve_nodes(nodes, branch.tree.fan):
        return False
    if branch.tree.bounds == BOXES:
        split_box(branch, node)
    elif branch.tree.bounds == BALLS:
        split_ball(branch, node)
    if not nodes.nodes[node].children:
        tag_leaf(branch.tree, &nodes.nodes[node])
    for i in range(nodes.nodes[node].children if whole else 0):
        if not grow_node(branch, nodes.nodes[node].child + i, True):
            return False
    return not (branch.hits.failed or branch.spare.failed)


@cython.final
cdef class Branch:
    cdef BranchData data
    cdef Tree tree
    cdef Memory memory
    cdef Py_ssize_t root
    cdef bint whole
    cdef readonly Py_ssize_t size

    def __cinit__(self, Tree tree not None, Py_ssize_t root):
        check_range(root, root + 1, tree.data.top.count)
        self.tree, self.root = tree, root
        self.data.tree = &tree.data
        self.data.start = tree.data.top.nodes[root].start
        self.size = tree.data.top.nodes[root].stop - self.data.start
        self.data.nodes.shape_size = tree.data.top.shape_size
        if not reserve_nodes(&self.data.nodes, 1):
            raise MemoryError
        copy_node(&self.data.nodes, 0, &tree.data.top, root)
        self.data.nodes.count = 1

    def __dealloc__(self):
        free_nodes(&self.data.nodes)
        PyMem_RawFree(self.data.hits.keys)
        PyMem_RawFree(self.data.spare.keys)

    cdef prepare(self):
        if self.memory is not None:
            return
        cdef BranchData* branch = &self.data
        cdef TreeData* tree = branch.tree
        cdef Py_ssize_t padded = tree.rows.padded
        self.memory = Memory()
        if tree.bounds != NO_BOUNDS:
            branch.moved = <double*>self.memory.take(self.size, sizeof(double))
            branch.sides = <uint8_t*>self.memory.take(self.size, 1)
        if tree.bounds == BALLS:
            branch.centres = <double*>self.memory.take(tree.fan * padded, sizeof(double))
        if tree.bounds == BALLS or self.tree.coded:
            branch.sample = <double*>self.memory.take(
                (min(self.size, SAMPLE) + LANES) * padded, sizeof(double)
            )
        if self.root == 0:
            if tree.bounds == BOXES:
                fit_root_box(branch)
            elif branch.sample:
                fit_root_ball(branch)

    def choose_centres(self):
        """Starts the split of a large ball, so that threads can share `assign`, if it splits."""
        if not can_split(self.data.tree, self.data.nodes.nodes):
            return False
        self.prepare()
        with nogil:
            choose_centres(&self.data, 0, 0)
        return True

    def assign(self, Py_ssize_t start, Py_ssize_t stop):
        check_range(start, stop, self.size)
        cdef Memory memory = Memory()
        cdef double* rows = <double*>memory.take(LANES * self.tree.data.rows.width, sizeof(double))
        with nogil:
            assign_to_centres(&self.data, self.data.start + start, self.data.start + stop, rows)

    def grow(self, bint whole):
        """Splits the node once, or all the way down."""
        self.prepare()
        self.whole = whole
        cdef bint grown
        with nogil:
            grown = grow_node(&self.data, 0, whole)
        self.memory = None
        if not grown:
            raise MemoryError
