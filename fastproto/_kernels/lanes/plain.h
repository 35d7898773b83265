/* One lane, for compilers without vector operators (MSVC) and for other processors. */
enum { LANES = 1, WORDS = 1, TILE_QUERIES = 2, TILE_VECTORS = 4 };
enum { QUERY_BIAS = 0, QUERY_LEVELS = 127 };
typedef double f64v;
typedef float f32v;
typedef int32_t i32v;

#define LANE_SAME(v) (v)
#define f64_all LANE_SAME
#define f64_load(p) cell_f64(p, 0)
#define f64_load_f32(p) ((double)cell_f32(p, 0))
#define f64_load_f16(p) cell_f16(p, 0)
#define f64_load_i32(p) ((double)cell_i32(p, 0))
#define f64_load_u8(p) ((double)cell_u8(p, 0))
#define f64_store(p, v) (*(double *)(p) = (v))
#define f64_store_f32(p, v) (*(float *)(p) = (float)(v))
#define f64_store_i32(p, v) (*(int32_t *)(p) = (int32_t)(v))
#define f64_store_u8(p, v) (*(uint8_t *)(p) = (uint8_t)(int)(v))
LANE_OP f64v f64_min(f64v a, f64v b) { return a < b ? a : b; }
LANE_OP f64v f64_max(f64v a, f64v b) { return a > b ? a : b; }
#define f64_abs fabs
#define f64_sqrt sqrt
#define f64_sum LANE_SAME
#define f64_lowest LANE_SAME
#define f64_highest LANE_SAME
#define f64_lt(a, b) ((uint64_t)((a) < (b)))
#define f64_le(a, b) ((uint64_t)((a) <= (b)))
#define f64_eq(a, b) ((uint64_t)((a) == (b)))
#define f64_count_lt(n, a, b) ((n) + ((a) < (b)))
#define f64_count_eq_lt(n, a, b, c, d) ((n) + ((a) == (b) && (c) < (d)))
#define f64_where_lt(a, b, x, y) ((a) < (b) ? (x) : (y))
#define f64_select(m, a, b) ((m) & 1 ? (a) : (b))
#define f64_compress(v, m) (v)
#define f64_shift(a, b) (a)
#define f64_evens(a, b) (a)
#define f64_odds(a, b) (b)

#define f32_all(x) ((float)(x))
#define f32_load(p) (*(p))
#define f32_store(p, v) (*(p) = (v))
#define f32_from_i32 f32_all
#define f32_abs fabsf
#define f32_min(a, b) ((float)f64_min(a, b))
#define f32_minus_product(c, a, b) ((c) - (a) * (b))
#define f32_le f64_le

#define nonzero_halves(p) 0xffff /* may name too many */
#define i32_all LANE_SAME
#define i32_load(p) cell_i32(p, 0)
#define i32_eq f64_eq
#define i32_shift(v, n) ((int32_t)((uint32_t)(v) >> (n)))
#define i32_low_byte(v) ((v) & 255)
#define BYTE_AT(v, n) ((uint32_t)(v) >> (n) & 255)
#define EACH_BYTE(op, a, b) (int32_t)(op(a, b, 0) + op(a, b, 8) + op(a, b, 16) + op(a, b, 24))
#define BYTE_MAX(a, b, n) ((BYTE_AT(a, n) > BYTE_AT(b, n) ? BYTE_AT(a, n) : BYTE_AT(b, n)) << (n))
#define BYTE_GAP(a, b, n) ((uint32_t)abs((int)BYTE_AT(a, n) - (int)BYTE_AT(b, n)) << (n))
#define BYTE_PRODUCT(a, b, n) ((int8_t)BYTE_AT(a, n) * (int8_t)BYTE_AT(b, n))
#define BYTE_SQUARE(a, b, n) (BYTE_AT(a, n) * BYTE_AT(a, n))
#define BYTE_FIRST(a, b, n) BYTE_AT(a, n)
LANE_OP i32v bytes_max(i32v a, i32v b) { return EACH_BYTE(BYTE_MAX, a, b); }
LANE_OP i32v bytes_gap(i32v a, i32v b) { return EACH_BYTE(BYTE_GAP, a, b); }
LANE_OP i32v bytes_dot(i32v sum, i32v a, i32v b) { return sum + EACH_BYTE(BYTE_PRODUCT, a, b); }
LANE_OP i32v bytes_sum(i32v sum, i32v u) { return sum + EACH_BYTE(BYTE_FIRST, u, 0); }
LANE_OP i32v bytes_squares(i32v sum, i32v u) { return sum + EACH_BYTE(BYTE_SQUARE, u, 0); }
