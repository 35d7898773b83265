# The caller's rows, read in place in their own type and widened to float64 a vector at a time.

cdef enum Cell:
    F64
    F32
    I32
    F16
    U8

cdef enum:
    ROW_PREFETCH = 512  # bytes
    NARROW = 3  # columns

CELL_TYPES = [np.dtype(name) for name in ("float64", "float32", "int32", "float16", "uint8")]
cdef double LARGEST = 1e150  # its square, over the most columns allowed, is still finite
LARGEST_MAGNITUDE = LARGEST

cdef struct RowData:
    const char* first
    const char* end  # a vector may be read past a row's last cell, but never past here
    Py_ssize_t stride
    Py_ssize_t count
    Py_ssize_t width
    Py_ssize_t padded  # the width in whole vectors
    Cell cell
    Metric metric
    const int64_t* subset  # which of the array's rows these are; NULL for all
    const double* norms  # cosine: the divisor of each of the array's rows

cdef struct RowVector:  # a row for each lane
    const char* cells[LANES]
    double norms[LANES]

cdef struct Columns:  # points stored column by column, so that lanes run across points
    char* first
    Py_ssize_t stride  # in cells
    Py_ssize_t width
    Cell cell


cdef int cell_of(cnp.ndarray array) except -2:
    """-1 if the kernels cannot read the array's type."""
    cdef int kind = cnp.PyArray_TYPE(array) if cnp.PyArray_ISNOTSWAPPED(array) else -1
    if kind == cnp.NPY_FLOAT64 or kind == cnp.NPY_FLOAT32:
        return F64 if kind == cnp.NPY_FLOAT64 else F32
    if kind == cnp.NPY_UINT8:
        return U8
    return CELL_TYPES.index(array.dtype) if array.dtype in CELL_TYPES else -1


cdef inline Py_ssize_t cell_size(Cell cell) noexcept nogil:
    return 8 if cell == F64 else 4 if cell <= I32 else 2 if cell == F16 else 1


cdef inline f64v load_cells(Cell cell, const void* cells, Py_ssize_t at) noexcept nogil:
    if cell == F64:
        return f64_load(<const char*>cells + 8 * at)
    if cell == F32:
        return f64_load_f32(<const char*>cells + 4 * at)
    if cell == U8:
        return f64_load_u8(<const char*>cells + at)
    if cell == I32:
        return f64_load_i32(<const char*>cells + 4 * at)
    return f64_load_f16(<const char*>cells + 2 * at)


cdef inline void store_cells(Cell cell, void* cells, Py_ssize_t at, f64v values) noexcept nogil:
    if cell == F64:
        f64_store(<double*>cells + at, values)
    elif cell == F32:
        f64_store_f32(<float*>cells + at, values)
    elif cell == U8:
        f64_store_u8(<uint8_t*>cells + at, values)
    else:
        f64_store_i32(<int32_t*>cells + at, values)


cdef inline char* column_at(const Columns* columns, Py_ssize_t j, Py_ssize_t at) noexcept nogil:
    return columns.first + (j * columns.stride + at) * cell_size(columns.cell)


cdef inline void prefetch_columns(
    const Columns* columns, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef Py_ssize_t _column, line, size = cell_size(columns.cell)
    cdef const char* cells = columns.first
    for _column in range(columns.width):
        for line from start * size & -64 <= line < stop * size by 64:
            prefetch(cells + line)
        cells += columns.stride * size


cdef inline Py_ssize_t array_row(const RowData* rows, Py_ssize_t row) noexcept nogil:
    return rows.subset[row] if rows.subset else row


cdef inline const char* row_cells(const RowData* rows, Py_ssize_t row) noexcept nogil:
    return rows.first + array_row(rows, row) * rows.stride


cdef inline void prefetch_row(const RowData* rows, Py_ssize_t row) noexcept nogil:
    cdef const char* cells = row_cells(rows, row)
    cdef Py_ssize_t line
    for line in range(0, min(rows.width * cell_size(rows.cell), ROW_PREFETCH), 64):
        prefetch(cells + line)


cdef f64v load_array_end(const RowData* rows, const char* cells, Py_ssize_t j) noexcept nogil:
    cdef double spare[LANES]
    f64_store(spare, f64_all(0))
    memcpy(spare, cells + j * cell_size(rows.cell), (rows.width - j) * cell_size(rows.cell))
    return load_cells(rows.cell, spare, 0)


cdef inline f64v load_tail(
    Cell cell, const RowData* rows, const char* cells, Py_ssize_t j
) noexcept nogil:
    """A row's last, partial vector. The lanes past its width hold anything."""
    if rows.end - cells < (j + LANES) * cell_size(cell):
        return load_array_end(rows, cells, j)
    return load_cells(cell, cells, j)


cdef void read_row(const RowData* rows, Py_ssize_t row, double* out) noexcept nogil:
    """Writes the row, zero-padded to whole vectors."""
    cdef const char* cells = row_cells(rows, row)
    cdef Cell cell = rows.cell
    cdef Py_ssize_t j, whole = rows.width // LANES * LANES
    for j from 0 <= j < whole by LANES:
        f64_store(out + j, load_cells(cell, cells, j))
    if whole < rows.width:
        f64_store(out + whole, f64_select(
            first_bits(rows.width - whole), load_tail(cell, rows, cells, whole), f64_all(0)
        ))
    cdef f64v norm
    if rows.norms:
        norm = f64_all(rows.norms[array_row(rows, row)])
        for j from 0 <= j < rows.padded by LANES:
            f64_store(out + j, f64_load(out + j) / norm)


cdef inline void pick_rows(
    const RowData* rows, const int32_t* picks, Py_ssize_t start, Py_ssize_t stop, RowVector* out
) noexcept nogil:
    """Rows picks[start:stop], or start:stop without picks. Spare lanes repeat the last."""
    cdef Py_ssize_t lane, row
    for lane in range(LANES):
        row = min(start + lane, stop - 1)
        row = array_row(rows, picks[row] if picks else row)
        out.cells[lane] = rows.first + row * rows.stride
        if rows.norms:
            out.norms[lane] = rows.norms[row]


cdef inline void load_square(
    Cell cell, const RowData* rows, const RowVector* picked, Py_ssize_t j, f64v* square
) noexcept nogil:
    """Columns j to j + LANES of the picked rows, a vector each."""
    cdef int i
    if j + LANES <= rows.width:
        for i in range(LANES):
            square[i] = load_cells(cell, picked.cells[i], j)
    else:
        for i in range(LANES):
            square[i] = load_tail(cell, rows, picked.cells[i], j)
    transpose(square)
    if rows.norms:
        for i in range(LANES):
            if j + i < rows.width:
                square[i] = square[i] / f64_load(picked.norms)


cdef inline void pack_columns_in(
    Cell cell, const RowData* rows, const int32_t* picks, Py_ssize_t start, Py_ssize_t stop,
    const Columns* out, Py_ssize_t at,
) noexcept nogil:
    cdef RowVector picked
    cdef f64v square[LANES]
    cdef Columns columns = out[0]
    cdef Py_ssize_t row, j, i
    for row from start <= row < stop by LANES:
        pick_rows(rows, picks, row, stop, &picked)
        for j from 0 <= j < columns.width by LANES:
            load_square(cell, rows, &picked, j, square)
            for i in range(LANES):
                if j + i < columns.width:
                    store_cells(
                        columns.cell, columns.first, (j + i) * columns.stride + at, square[i]
                    )
        at += LANES


cdef inline void pack_cells(
    Py_ssize_t size, RowData rows, const int32_t* picks, Py_ssize_t start, Py_ssize_t stop,
    char* out, Py_ssize_t stride,
) noexcept nogil:
    """For rows that would leave most of a square empty."""
    cdef Py_ssize_t row, j
    cdef const char* cells
    for row in range(start, start + round_up(stop - start, LANES)):
        cells = row_cells(&rows, picks[min(row, stop - 1)] if picks else min(row, stop - 1))
        for j in range(NARROW):
            if j < rows.width:
                memcpy(out + j * stride * size, cells + j * size, size)
        out += size


cdef void pack_columns(
    const RowData* rows, const int32_t* picks, Py_ssize_t start, Py_ssize_t stop,
    const Columns* out, Py_ssize_t at,
) noexcept nogil:
    """Copies the picked rows to position `at` of the columns, in whole vectors."""
    cdef bint narrow = rows.width <= NARROW and rows.cell == out.cell and not rows.norms
    if narrow and rows.cell == F64:
        pack_cells(8, rows[0], picks, start, stop, column_at(out, 0, at), out.stride)
    elif narrow and rows.cell == F32:
        pack_cells(4, rows[0], picks, start, stop, column_at(out, 0, at), out.stride)
    elif rows.cell == F64:
        pack_columns_in(F64, rows, picks, start, stop, out, at)
    else:
        pack_columns_in(rows.cell, rows, picks, start, stop, out, at)


cdef bint row_in_range(const RowData* rows, Py_ssize_t row) noexcept nogil:
    cdef const char* cells = row_cells(rows, row)
    cdef Py_ssize_t j, whole = rows.width // LANES * LANES
    cdef f64v limit = f64_all(LARGEST)
    cdef uint64_t good = ALL_LANES
    for j from 0 <= j < whole by LANES:
        good &= f64_le(f64_abs(load_cells(rows.cell, cells, j)), limit)
    if whole < rows.width:
        good &= (
            f64_le(f64_abs(load_tail(rows.cell, rows, cells, whole)), limit)
            | ~first_bits(rows.width - whole)
        )
    return good == ALL_LANES


cdef bint rows_in_range(RowData rows, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Whether rows start:stop hold no NaN and nothing over LARGEST."""
    if rows.cell == U8 or rows.cell == I32:
        return True
    if not rows.subset and rows.stride == rows.width * cell_size(rows.cell):
        rows.first += start * rows.stride  # one long row wastes no lanes on narrow data
        rows.width *= stop - start
        start, stop = 0, 1
    while start < stop and row_in_range(&rows, start):
        start += 1
    return start == stop


cdef inline RowData rows_at(
    const void* first, Py_ssize_t count, Py_ssize_t width, Py_ssize_t stride, Cell cell,
    Metric metric,
) noexcept nogil:
    cdef const char* end = <const char*>first + max(0, (count - 1) * stride)
    return RowData(
        <const char*>first, end + width * cell_size(cell), stride, count, width,
        round_up(width, LANES), cell, metric, NULL, NULL,
    )


@cython.final
cdef class Rows:
    """Some rows of a 2-d array whose type is one of CELL_TYPES and whose rows are contiguous."""

    cdef RowData data
    cdef readonly object array, norms, subset

    def __cinit__(self, cnp.ndarray array not None, Metric metric, norms=None, subset=None):
        cdef RowData* rows = &self.data
        self.array, self.norms, self.subset = array, norms, subset
        require(cell_of(array) >= 0, "an array of one of CELL_TYPES")
        cdef Cell cell = <Cell>cell_of(array)
        if array.ndim != 2 or (array.shape[1] > 1 and array.strides[1] != cell_size(cell)):
            raise ValueError("rows must be contiguous")
        self.data = rows_at(
            cnp.PyArray_DATA(array), array.shape[0], array.shape[1], array.strides[0], cell, metric
        )
        rows.norms = doubles(norms, rows.count)
        rows.subset = int64s(subset, 0)
        if subset is not None:
            if len(subset):
                check_range(subset.min(), subset.max() + 1, rows.count)
            rows.count = len(subset)

    def __len__(self):
        return self.data.count

    @property
    def width(self):
        return self.data.width

    @property
    def metric(self):
        return self.data.metric

    def take(self, rows):
        """A view of the given rows, which are then numbered from 0."""
        subset = np.array(rows, np.int64) if self.subset is None else self.subset[rows]
        return Rows(self.array, self.data.metric, self.norms, subset)

    def read(self, Py_ssize_t start, Py_ssize_t stop):
        """Rows start:stop as the metric sees them: float64, and scaled for cosine."""
        picks = slice(start, stop) if self.subset is None else self.subset[start:stop]
        values = self.array[picks].astype(np.float64)
        return values if self.norms is None else values / self.norms[picks, None]

    def in_range(self, Py_ssize_t start, Py_ssize_t stop):
        check_range(start, stop, self.data.count)
        cdef bint good
        with nogil:
            good = rows_in_range(self.data, start, stop)
        return good
