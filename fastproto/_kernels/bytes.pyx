# The exact distance between rows of bytes. Every partial sum is a whole number that float64 holds
# exactly, so the order of the columns does not matter, and lanes can run along a row.

cdef enum:
    VECTOR_BYTES = 4 * WORDS
    WIDEST_BYTES = 1 << 15  # so that a sum of squares fits in 32 bits

cdef uint8_t OVERLAPS[2 * VECTOR_BYTES]  # a window on this covers the first bytes of a vector
memset(OVERLAPS, 255, VECTOR_BYTES)


cdef inline bint holds_bytes(const RowData* rows) noexcept nogil:
    return rows.cell == U8 and not rows.norms and VECTOR_BYTES <= rows.width <= WIDEST_BYTES


cdef inline i32v add_gaps(Metric metric, i32v total, i32v a, i32v b) noexcept nogil:
    if metric == MANHATTAN:
        return bytes_sum(total, bytes_gap(a, b))
    if metric == CHEBYSHEV:
        return bytes_max(total, bytes_gap(a, b))
    return bytes_squares(total, bytes_gap(a, b))


cdef inline i32v word_totals(Metric metric, i32v total) noexcept nogil:
    """Chebyshev's maxima are byte by byte until here."""
    if metric == CHEBYSHEV:
        total = bytes_max(total, i32_shift(total, 16))
        return i32_low_byte(bytes_max(total, i32_shift(total, 8)))
    return total


cdef inline f64v measure_bytes_in(
    Metric metric, const char* query, Py_ssize_t width, const RowVector* picked
) noexcept nogil:
    cdef Metric fold = CHEBYSHEV if metric == CHEBYSHEV else MANHATTAN
    cdef Py_ssize_t i, j, last = width - VECTOR_BYTES
    cdef i32v totals[LANES]
    cdef f64v square[LANES]
    cdef f64v keys = f64_all(0)
    # The last vector ends with the row. Bytes that the others cover are made equal.
    cdef i32v covered = i32_load(OVERLAPS + VECTOR_BYTES - (-width & VECTOR_BYTES - 1))
    cdef i32v x = bytes_max(covered, i32_load(query + last))
    for i in range(LANES):
        totals[i] = add_gaps(
            metric, i32_all(0), x, bytes_max(covered, i32_load(picked.cells[i] + last))
        )
    for j from 0 <= j < last by VECTOR_BYTES:
        x = i32_load(query + j)
        for i in range(LANES):
            totals[i] = add_gaps(metric, totals[i], x, i32_load(picked.cells[i] + j))
    for i in range(LANES):
        totals[i], square[i] = word_totals(metric, totals[i]), f64_all(0)
        for j from 0 <= j < WORDS by LANES:
            square[i] = accumulate(fold, square[i], f64_load_i32(<int32_t*>&totals[i] + j))
    transpose(square)
    for i in range(LANES):
        keys = accumulate(fold, keys, square[i])
    return keys


cdef f64v measure_bytes(
    const char* query, const RowData* rows, const RowVector* picked
) noexcept nogil:
    if rows.metric == MANHATTAN:
        return measure_bytes_in(MANHATTAN, query, rows.width, picked)
    if rows.metric == CHEBYSHEV:
        return measure_bytes_in(CHEBYSHEV, query, rows.width, picked)
    return measure_bytes_in(EUCLIDEAN, query, rows.width, picked)
