# Finding equal rows by hashing. Rows compare as the metric sees them, with tiny values as zero.

NEGLIGIBLE = 1e-140  # the square of anything smaller would underflow


cdef inline double snapped(double value, double negligible) noexcept nogil:
    return 0 if fabs(value) < negligible else value


def hash_rows(Rows rows not None, out, Py_ssize_t start, Py_ssize_t stop):
    """Fills out[start:stop] with hashes that do not depend on the rows' type or the build."""
    check_range(start, stop, rows.data.count)
    cdef Memory memory = Memory()
    cdef double* values = <double*>memory.take(rows.data.padded, sizeof(double))
    cdef int64_t* hashes = int64s(out, stop)
    cdef double value, negligible = NEGLIGIBLE
    cdef uint64_t bits, total
    cdef Py_ssize_t row, j, width = rows.data.width
    with nogil:
        for row in range(start, stop):
            read_row(&rows.data, row, values)
            total = 0
            for j in range(width):  # a sum, so that the columns' work overlaps
                value = snapped(values[j], negligible)
                memcpy(&bits, &value, 8)
                total += mix(bits + <uint64_t>(j + 1) * <uint64_t>0xD6E8FEB86659FD93ULL)
            hashes[row] = mix(total)


def find_firsts(Rows rows not None, hashes, table, out, Py_ssize_t start, Py_ssize_t stop):
    """Fills out[start:stop] with the first row equal to each. Call it on ranges in order.

    `table` starts as zeros, and has more slots than there are rows.
    """
    check_range(start, stop, min(rows.data.count, len(table) - 1))
    cdef Memory memory = Memory()
    cdef double* a = <double*>memory.take(rows.data.padded, sizeof(double))
    cdef double* b = <double*>memory.take(rows.data.padded, sizeof(double))
    cdef const uint64_t* hashed = <const uint64_t*>int64s(hashes, stop)
    cdef int32_t* slots = int32s(table, 0)
    cdef int64_t* firsts = int64s(out, stop)
    cdef double negligible = NEGLIGIBLE
    cdef uint64_t slot, size = len(table)
    cdef Py_ssize_t row, other, j, width = rows.data.width
    with nogil:
        for row in range(start, stop):
            prefetch(slots + ((hashed[min(row + 16, stop - 1)] >> 32) * size >> 32))
            slot = (hashed[row] >> 32) * size >> 32
            while slots[slot]:
                other = slots[slot] - 1
                if hashed[other] == hashed[row]:
                    read_row(&rows.data, row, a)
                    read_row(&rows.data, other, b)
                    j = 0
                    while j < width and snapped(a[j], negligible) == snapped(b[j], negligible):
                        j += 1
                    if j == width:
                        break
                slot = slot + 1 if slot + 1 < size else 0
            if not slots[slot]:
                slots[slot] = row + 1
            firsts[row] = slots[slot] - 1
