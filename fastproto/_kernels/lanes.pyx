# The lane operations of lanes/*.h. Comparisons give a bit mask, lowest lane first.
# Vectors are declared as scalars so that Cython passes + - * / through to the C compiler.

cdef extern from "lanes/lanes.h" nogil:
    enum:
        LANES  # float64 values in a vector
        WORDS  # 32-bit values in a vector
        TILE_QUERIES  # a tile of the screen keeps queries x vectors sums in registers
        TILE_VECTORS
        QUERY_BIAS  # added to a query's bytes, where the dot product wants one side unsigned
        QUERY_LEVELS  # the largest magnitude of a query's bytes that cannot saturate

    ctypedef double f64v
    ctypedef float f32v
    ctypedef int i32v

    void prefetch(const void*)
    int count_bits(uint64_t)
    int lowest_bit(uint64_t)

    f64v f64_all(double)
    f64v f64_load(const void*)
    f64v f64_load_f32(const void*)
    f64v f64_load_f16(const void*)
    f64v f64_load_i32(const void*)
    f64v f64_load_u8(const void*)
    void f64_store(void*, f64v)
    void f64_store_f32(void*, f64v)
    void f64_store_i32(void*, f64v)
    void f64_store_u8(void*, f64v)  # the low byte of each whole number
    f64v f64_min(f64v, f64v)
    f64v f64_max(f64v, f64v)
    f64v f64_fused_minus(f64v a, f64v b)  # exactly a - b, as a - 1 * b by the multiplier on x86
    f64v f64_abs(f64v)
    f64v f64_sqrt(f64v)
    double f64_sum(f64v)
    double f64_lowest(f64v)
    double f64_highest(f64v)
    uint64_t f64_lt(f64v, f64v)
    uint64_t f64_le(f64v, f64v)
    uint64_t f64_eq(f64v, f64v)
    f64v f64_count_lt(f64v n, f64v a, f64v b)  # n + (a < b)
    f64v f64_count_eq_lt(f64v n, f64v a, f64v b, f64v c, f64v d)  # n + (a == b and c < d)
    f64v f64_where_lt(f64v a, f64v b, f64v x, f64v y)  # x if a < b else y
    f64v f64_select(uint64_t, f64v, f64v)  # the first in the chosen lanes, else the second
    f64v f64_compress(f64v, uint64_t)  # the chosen lanes first, then anything
    void words_compress(void* out, const void*, uint64_t)  # the same, of LANES 32-bit cells
    f64v f64_shift(f64v, f64v)  # the last lane of the first, then the second
    f64v f64_evens(f64v, f64v)  # lanes 0, 2, 4... of the two vectors laid end to end
    f64v f64_odds(f64v, f64v)
    f64v f64_zip_evens(f64v, f64v)  # lane 0 of each, then lane 2 of each...
    f64v f64_zip_odds(f64v, f64v)
    f64v f64_even_pairs(f64v, f64v)  # like f64_evens, with two lanes as one
    f64v f64_odd_pairs(f64v, f64v)

    f32v f32_all(float)
    f32v f32_load(const float*)
    void f32_store(float*, f32v)
    f32v f32_from_i32(i32v)
    f32v f32_abs(f32v)
    f32v f32_min(f32v, f32v)
    f32v f32_minus_product(f32v, f32v, f32v)  # first - second * third
    uint64_t f32_le(f32v, f32v)

    uint64_t nonzero_halves(const uint16_t*)  # at least the nonzero ones of 16 masks

    i32v i32_all(int32_t)
    i32v i32_load(const void*)
    uint64_t i32_eq(i32v, i32v)
    i32v i32_shift(i32v, int)
    i32v i32_low_byte(i32v)
    i32v bytes_max(i32v, i32v)
    i32v bytes_gap(i32v, i32v)  # |a - b| of unsigned bytes
    i32v bytes_dot(i32v, i32v, i32v)  # adds each word's four query x point products to its sum
    i32v bytes_squares(i32v, i32v)  # adds the squares of each word's four bytes to its sum
    i32v bytes_sum(i32v, i32v)  # adds each word's four bytes to its sum

cdef enum:
    ALL_LANES = (1 << LANES) - 1
    PADDING = 64  # cells past the end of any array that the kernels own and read by the vector


cdef inline uint64_t first_bits(Py_ssize_t count) noexcept nogil:
    return (<uint64_t>1 << count) - 1 if count < 64 else ~<uint64_t>0


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t multiple) noexcept nogil:
    return (count + multiple - 1) // multiple * multiple


cdef inline void unzip(f64v* first, f64v* second) noexcept nogil:
    """Parts two vectors by the lowest bit of the lane number. Doing it again parts by the next."""
    first[0], second[0] = f64_evens(first[0], second[0]), f64_odds(first[0], second[0])


cdef inline void transpose(f64v* square) noexcept nogil:
    # Zipping transposes each block of 2 x 2. Each later shuffle rotates a block's index by one bit.
    cdef f64v shuffled[LANES]
    cdef f64v a, b
    cdef int turn, i
    for turn in range(lowest_bit(LANES)):
        for i in range(LANES // 2):
            a, b = square[2 * i], square[2 * i + 1]
            shuffled[i] = f64_even_pairs(a, b) if turn else f64_zip_evens(a, b)
            shuffled[i + LANES // 2] = f64_odd_pairs(a, b) if turn else f64_zip_odds(a, b)
        for i in range(LANES):
            square[i] = shuffled[i]


cdef double[8] LANE_NUMBERS = [0, 1, 2, 3, 4, 5, 6, 7]


cdef inline f64v positions_from(Py_ssize_t first) noexcept nogil:
    return f64_all(first) + f64_load(LANE_NUMBERS)
