# The hits of some queries, when their number is not known beforehand.


@cython.final
cdef class Lists:
    cdef Hits hits
    cdef Hits sizes  # a query's number of hits, and the query

    def __dealloc__(self):
        PyMem_RawFree(self.hits.keys)
        PyMem_RawFree(self.sizes.keys)

    cdef int check_memory(self) except -1:
        if self.hits.failed or self.sizes.failed:
            raise MemoryError("not enough memory for the search's results")
        return 0

    def unload(self, cursors, values, ids):
        """Copies each query's hits to its cursor in `values` and `ids`, and moves the cursor."""
        cdef int64_t* cursor = int64s(cursors, 0)
        cdef double* value_slots = doubles(values, 0)
        cdef int64_t* id_slots = int64s(ids, len(values))
        with nogil:
            self.copy_out(cursor, value_slots, id_slots)

    cdef void copy_out(self, int64_t* cursors, double* values, int64_t* ids) noexcept nogil:
        cdef Py_ssize_t i, j, size, to, taken = 0
        for i in range(self.sizes.count):
            size, to = <Py_ssize_t>self.sizes.keys[i], cursors[<Py_ssize_t>self.sizes.ids[i]]
            cursors[<Py_ssize_t>self.sizes.ids[i]] += size
            memcpy(values + to, self.hits.keys + taken, size * sizeof(double))
            for j in range(size):
                ids[to + j] = <int64_t>self.hits.ids[taken + j]
            taken += size
