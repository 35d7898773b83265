# A spike in one column coarsens a row's step, and so the rounding of all its other columns.
# Euclidean codes of spiky data are therefore made after a rotation that spreads each spike over
# many columns. It keeps distances, but for rounding that is far inside the margin of codes.pyx.


cdef void spread_difference(
    const double* row, const double* centre, const RowData* rows, double* out
) noexcept nogil:
    """The Walsh-Hadamard transform of row - centre, in power-of-two blocks."""
    cdef Py_ssize_t j, pair, half, size, _turn, start = 0
    cdef f64v low, high, scale
    while start < rows.padded:
        size = LANES
        while start + 2 * size <= rows.width:  # the padding has no bytes, so it must stay zero
            size *= 2
        scale = f64_all(1 / sqrt(size if size > LANES else 1))
        for j from start <= j < start + size by LANES:
            f64_store(out + j, (f64_load(row + j) - f64_load(centre + j)) * scale)
        for j from start <= j < start + size - LANES by 2 * LANES:  # within the vectors
            low, high = f64_load(out + j), f64_load(out + j + LANES)
            for _turn in range(lowest_bit(LANES) + 1):
                unzip(&low, &high)
                low, high = low + high, low - high
            f64_store(out + j, low)
            f64_store(out + j + LANES, high)
        half = 2 * LANES
        while half < size:
            for pair from 0 <= pair < size // 2 by LANES:
                j = start + pair + (pair & -half)
                low, high = f64_load(out + j), f64_load(out + j + half)
                f64_store(out + j, low + high)
                f64_store(out + j + half, low - high)
            half *= 2
        start += size


cdef bint is_spiky(const BranchData* branch, Py_ssize_t size, const double* centre) noexcept nogil:
    """Whether spreading would lower the peaks of most of the sample, and by much."""
    cdef const TreeData* tree = branch.tree
    cdef Py_ssize_t i, lowered = 0, padded = tree.rows.padded, tried = min(size, 16)
    cdef double* spread = sample_row(branch, size)
    cdef const double* row
    for i in range(tried):
        row = sample_row(branch, i * size // tried)
        spread_difference(row, centre, &tree.rows, spread)
        lowered += (
            rough_length(CHEBYSHEV, spread, tree.codes.origin, padded)
            < 0.6 * rough_length(CHEBYSHEV, row, centre, padded)
        )
    return 2 * lowered > tried
