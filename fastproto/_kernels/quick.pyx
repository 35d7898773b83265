# A few queries, answered in one call: the usual way's Python costs more than their search.

cdef enum:
    FEW = 31
    QUICK_CELLS = 1 << 22  # what a scan may read before threads would repay their start


@cython.final
cdef class QuickSearch:
    """Both methods return None unless the input is plainly valid, so errors arise in one place."""

    cdef Tree tree
    cdef list idle
    cdef Py_ssize_t most, group

    def __cinit__(self, Tree tree not None):
        cdef const RowData* rows = &tree.data.rows
        self.tree, self.idle = tree, []
        self.group = LANES if tree.data.bounds == BOXES else 1  # boxes are tested by the vector
        # Beside codes, several queries go faster as a group.
        self.most = 1 if tree.coded else FEW
        if tree.data.bounds != BOXES or rows.width > 4:
            self.most = min(self.most, max(1, QUICK_CELLS // (rows.count * rows.width)))
        if tree.coded and rows.count * rows.width > 4 * QUICK_CELLS:
            self.most = 0

    cdef Rows plain_rows(self, object queries):
        cdef const RowData* stored = &self.tree.data.rows
        if not cnp.PyArray_CheckExact(queries):
            return None
        cdef cnp.ndarray array = queries
        if array.ndim == 1:
            array = array[None]
        if not (
            array.ndim == 2 and 0 < array.shape[0] <= self.most and array.shape[1] == stored.width
            and cnp.PyArray_IS_C_CONTIGUOUS(array) and cell_of(array) >= 0
        ):
            return None
        cdef Rows rows = Rows.__new__(Rows, array, stored.metric)
        if not rows.in_range(0, rows.data.count):
            return None
        if stored.metric != COSINE:
            return rows
        rows.norms = cnp.PyArray_EMPTY(1, array.shape, cnp.NPY_FLOAT64, 0)
        row_norms(rows, rows.norms, 0, rows.data.count)
        rows.data.norms = doubles(rows.norms, 0)
        cdef Py_ssize_t i
        for i in range(rows.data.count):
            if not rows.data.norms[i]:
                return None
        return rows

    cdef Search start(self, Rows rows, Goal goal, Py_ssize_t k, radii):
        cdef Search search = Search.__new__(
            Search, self.tree, rows, goal, k, False, False, radii, None, None
        )
        search.group, search.idle = self.group, self.idle
        return search

    def nearest(self, queries, k):
        if type(k) is not int or not 0 < k <= min(self.tree.data.rows.count, 1024):
            return None
        cdef Rows rows = self.plain_rows(queries)
        if rows is None:
            return None
        cdef Search search = self.start(rows, NEAREST, k, None)
        search.run(0, search.count)
        return search.values, search.ids

    def within(self, queries, r):
        if not (isinstance(r, float) or type(r) is int) or not 0 <= r <= 1e300:
            return None
        cdef Rows rows = self.plain_rows(queries)
        if rows is None:
            return None
        cdef cnp.npy_intp i, size = rows.data.count
        radii = cnp.PyArray_EMPTY(1, &size, cnp.NPY_FLOAT64, 0)
        for i in range(size):
            doubles(radii, 0)[i] = r
        cdef Search search = self.start(rows, WITHIN, 0, radii)
        cdef Lists lists = search.run(0, size)
        if lists.hits.count > 4096:  # do not hold on to that much memory
            self.idle.clear()
        # The cursors start one place on, so they end as the offsets.
        size += 1
        offsets = cnp.PyArray_ZEROS(1, &size, cnp.NPY_INT64, 0)
        cdef int64_t* cursors = int64s(offsets, 0) + 1
        for i in range(1, search.count):
            cursors[i] = cursors[i - 1] + search.count_slots[i - 1]
        size = lists.hits.count
        values = cnp.PyArray_EMPTY(1, &size, cnp.NPY_FLOAT64, 0)
        ids = cnp.PyArray_EMPTY(1, &size, cnp.NPY_INT64, 0)
        lists.copy_out(cursors, doubles(values, 0), int64s(ids, 0))
        return values, ids, offsets
