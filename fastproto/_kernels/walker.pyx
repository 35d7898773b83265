# The owner of a Walk's memory, and the loading of a group into it.


cdef inline Py_ssize_t largest_group(const TreeData* tree) noexcept nogil:
    return min(GROUP, (1 << 21) // tree.rows.width)


@cython.final
@cython.no_gc  # or the collector could free `memory` before __dealloc__ reads the queries in it
cdef class Walker:
    cdef Walk walk
    cdef Tree tree
    cdef Memory memory
    cdef Py_ssize_t capacity

    def __cinit__(self, Tree tree not None, Goal goal, Py_ssize_t k, Py_ssize_t capacity):
        check_range(1, capacity, GROUP)
        cdef Walk* walk = &self.walk
        cdef const TreeData* data = &tree.data
        cdef Py_ssize_t stride = round_up(capacity, LANES), width = data.rows.width
        self.tree, self.memory = tree, Memory()
        walk.tree, walk.last, walk.most = data, data.rows.count, PY_SSIZE_T_MAX
        self.aim(goal, k)
        walk.queries = <Query*>self.memory.take(capacity * sizeof(Query), 1, True)
        self.capacity = capacity
        walk.gaps = <double*>self.memory.take(
            (1 + data.depth * (data.fan + 1)) * stride, sizeof(double), True
        )
        walk.stride, walk.columns = stride, Columns(NULL, stride, width, F64)
        if data.bounds == BOXES:
            walk.columns.first = <char*>self.memory.take(width * stride, sizeof(double), True)
        else:
            walk.rows = <double*>self.memory.take(capacity * data.rows.padded, 8, True)
        walk.scratch = <double*>self.memory.take(data.rows.padded, sizeof(double))
        if data.codes.words:
            walk.words = <int32_t*>self.memory.take(capacity * (data.codes.word_count + 2), 4, True)

    cdef void aim(self, Goal goal, Py_ssize_t k) noexcept:
        self.walk.goal, self.walk.k = goal, k
        cdef const TreeData* tree = &self.tree.data
        if tree.bounds == BOXES:  # a home leaf usually holds k points, counting their twins
            self.walk.leaf_size = 4 * k * tree.stop // tree.rows.count

    def __dealloc__(self):
        cdef Py_ssize_t q
        for q in range(self.capacity):
            PyMem_RawFree(self.walk.queries[q].found.hits.keys)
            PyMem_RawFree(self.walk.queries[q].caps.hits.keys)
            PyMem_RawFree(self.walk.queries[q].pending.keys)
        PyMem_RawFree(self.walk.spare.keys)

    cdef int check_memory(self) except -1:
        cdef bint failed = self.walk.spare.failed
        cdef const Query* query
        for query in self.walk.queries[:self.capacity]:
            failed |= query.found.hits.failed | query.caps.hits.failed | query.pending.failed
        if failed:
            raise MemoryError("not enough memory for the search's results")
        return 0


cdef void load_group(
    Walk* walk, const RowData* rows, const int32_t* picks, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef Py_ssize_t i, row
    cdef bint in_bytes = holds_bytes(rows) and holds_bytes(&walk.tree.rows)
    walk.size, walk.live = stop - start, first_bits(stop - start)
    walk.columns.stride = 1 if walk.size == 1 and rows.width >= LANES else walk.stride
    if walk.tree.bounds != BOXES:
        for i in range(start, stop):
            row = picks[i] if picks else i
            read_row(rows, row, query_row(walk, i - start))
            walk.queries[i - start].bytes = row_cells(rows, row) if in_bytes else NULL
    elif walk.columns.stride == 1:
        read_row(rows, picks[start] if picks else start, <double*>walk.columns.first)
    else:
        pack_columns(rows, picks, start, stop, &walk.columns, 0)


cdef void load_own_group(Walk* walk, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """The queries are the tree's own points, at these positions."""
    cdef const TreeData* tree = walk.tree
    cdef const Columns* columns = &tree.columns
    cdef Py_ssize_t j, q
    walk.own_start = start
    if tree.codes.words or tree.twins:
        load_group(walk, &tree.rows, tree.ids, start, stop)
        return
    walk.size, walk.live = stop - start, first_bits(stop - start)
    walk.columns.stride = walk.stride
    for j in range(columns.width):
        if tree.bounds == BOXES:
            for q from 0 <= q < walk.size by LANES:
                f64_store(
                    column_at(&walk.columns, j, q),
                    load_cells(columns.cell, column_at(columns, j, start), q),
                )
        else:
            for q in range(walk.size):
                query_row(walk, q)[j] = cell_at(columns.cell, column_at(columns, j, start), q)


cdef void search_loaded(Walk* walk, double limit, int32_t tag) noexcept nogil:
    """Searches from the root, for a group whose queries share a limit and a tag."""
    cdef Py_ssize_t q
    for q in range(walk.size):
        start_query(walk, q, limit, tag, -1)
    search_group(walk)
