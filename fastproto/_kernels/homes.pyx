# A query's home is the leaf that it falls in. Sorting queries by home makes a group's members
# want the same leaves.


cdef inline void find_homes_in_boxes(bint early, const Walk* walk, int32_t* homes) noexcept nogil:
    """`early` if the search takes some inner nodes as leaves. A true leaf leads to itself."""
    # Taking a level for each query in turn overlaps their cache misses, and needs no branch.
    cdef const Node* nodes = walk.tree.top.nodes
    cdef const Node* node
    cdef const double* x = <const double*>walk.columns.first
    cdef Py_ssize_t stride = walk.columns.stride, leaf_size = walk.leaf_size
    cdef Py_ssize_t i, q, moving, size = walk.size
    cdef int32_t queries[GROUP]
    cdef int32_t step, _level
    for q in range(size):
        queries[q], homes[q] = q, 0
    while size:
        for _level in range(4):
            for i in range(size):
                q = queries[i]
                node = nodes + homes[q]
                step = node.child + (x[node.column * stride + q] > node.cut) - homes[q]
                homes[q] += step & (is_leaf(node, leaf_size) - 1) if early else step
        moving = 0
        for i in range(size):
            q = queries[moving] = queries[i]
            moving += not is_leaf(nodes + homes[q], leaf_size)
        size = moving


cdef Py_ssize_t home_in_balls(Walk* walk, const double* row) noexcept nogil:
    cdef const Nodes* top = &walk.tree.top
    cdef Py_ssize_t child, first, home = 0
    cdef double gap, nearest
    while top.nodes[home].children:
        first, nearest = top.nodes[home].child, INFINITY
        walk.work.distances += top.nodes[home].children
        for child in range(first, first + top.nodes[home].children):
            gap = apart(walk.tree, row, centre_of(top, child))
            home = child if gap <= nearest else home
            nearest = min(nearest, gap)
    return home


cdef void find_homes(Walk* walk, int32_t* homes) noexcept nogil:
    cdef Py_ssize_t q
    if walk.tree.bounds == BOXES and walk.leaf_size > walk.tree.leaf_size:
        find_homes_in_boxes(True, walk, homes)
    elif walk.tree.bounds == BOXES:
        find_homes_in_boxes(False, walk, homes)
    else:
        for q in range(walk.size):
            homes[q] = home_in_balls(walk, query_row(walk, q))
