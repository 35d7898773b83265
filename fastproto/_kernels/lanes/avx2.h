#include <immintrin.h>

enum { LANES = 4, WORDS = 8, TILE_QUERIES = 4, TILE_VECTORS = 2 };
enum { QUERY_BIAS = 64, QUERY_LEVELS = 63 }; /* 7 bits, or maddubs saturates */
typedef __m256d f64v;
typedef __m256 f32v;
typedef __m256i i32v;

#define f64_all _mm256_set1_pd
#define f64_load(p) _mm256_loadu_pd((const double *)(p))
#define f64_load_f32(p) _mm256_cvtps_pd(_mm_loadu_ps((const float *)(p)))
#define f64_load_f16(p) _mm256_cvtps_pd(_mm_cvtph_ps(_mm_loadu_si64(p)))
#define f64_load_i32(p) _mm256_cvtepi32_pd(_mm_loadu_si128((const void *)(p)))
#define f64_load_u8(p) _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(_mm_cvtsi32_si128(cell_i32(p, 0))))
#define f64_store(p, v) _mm256_storeu_pd((double *)(p), v)
#define f64_store_f32(p, v) _mm_storeu_ps((float *)(p), _mm256_cvtpd_ps(v))
#define f64_store_i32(p, v) _mm_storeu_si128((void *)(p), _mm256_cvttpd_epi32(v))
#define f64_store_u8(p, v) \
    _mm_storeu_si32(p, _mm_shuffle_epi8(_mm256_cvttpd_epi32(v), _mm_set1_epi32(0x0c080400)))
#define f64_min _mm256_min_pd
#define f64_max _mm256_max_pd
#define f64_fused_minus(a, b) _mm256_fnmadd_pd(b, f64_all(hidden_one()), a)
#define f64_abs(v) _mm256_andnot_pd(f64_all(-0.0), v)
#define f64_sqrt _mm256_sqrt_pd
#define LANE_FOLD(name, op) LANE_OP double name(f64v v) { \
    v = op(v, _mm256_permute2f128_pd(v, v, 1)); return op(v, _mm256_permute_pd(v, 1))[0]; }
LANE_FOLD(f64_sum, _mm256_add_pd)
LANE_FOLD(f64_lowest, _mm256_min_pd)
LANE_FOLD(f64_highest, _mm256_max_pd)
#define f64_lt(a, b) ((uint64_t)_mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_LT_OQ)))
#define f64_le(a, b) ((uint64_t)_mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_LE_OQ)))
#define f64_eq(a, b) ((uint64_t)_mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_EQ_OQ)))
/* For each mask, the 32-bit halves to pick: a hexadecimal digit each, lowest first. */
static const int32_t COMPRESS_PICKS[16] = {
    0x10101010, 0x10101010, 0x10101032, 0x10103210, 0x10101054, 0x10105410, 0x10105432, 0x10543210,
    0x10101076, 0x10107610, 0x10107632, 0x10763210, 0x10107654, 0x10765410, 0x10765432, 0x76543210};
#define f64_compress(v, m) ((f64v)_mm256_permutevar8x32_epi32((i32v)(v), _mm256_srlv_epi32( \
    _mm256_set1_epi32(COMPRESS_PICKS[(m) & 15]), _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28))))
#define f64_shift(a, b) _mm256_shuffle_pd(_mm256_permute2f128_pd(a, b, 0x21), b, 5)
#define f64_evens(a, b) _mm256_permute4x64_pd(_mm256_unpacklo_pd(a, b), 0xd8)
#define f64_odds(a, b) _mm256_permute4x64_pd(_mm256_unpackhi_pd(a, b), 0xd8)
#define f64_zip_evens _mm256_unpacklo_pd
#define f64_zip_odds _mm256_unpackhi_pd
#define f64_even_pairs(a, b) _mm256_permute2f128_pd(a, b, 0x20)
#define f64_odd_pairs(a, b) _mm256_permute2f128_pd(a, b, 0x31)

#define f32_all _mm256_set1_ps
#define f32_load _mm256_loadu_ps
#define f32_store _mm256_storeu_ps
#define f32_from_i32 _mm256_cvtepi32_ps
#define f32_abs(v) _mm256_andnot_ps(f32_all(-0.0f), v)
#define f32_min _mm256_min_ps
#define f32_minus_product(c, a, b) _mm256_fnmadd_ps(a, b, c)
#define f32_le(a, b) ((uint64_t)_mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_LE_OQ)))

#define nonzero_halves(p) (0xffff ^ _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_setzero_si128(), \
    _mm_packus_epi16(_mm_loadu_si128((const void *)(p)), _mm_loadu_si128((const void *)((p) + 8))))))
#define i32_all _mm256_set1_epi32
#define i32_load(p) _mm256_loadu_si256((const void *)(p))
#define i32_eq(a, b) ((uint64_t)_mm256_movemask_ps((f32v)_mm256_cmpeq_epi32(a, b)))
#define i32_shift _mm256_srli_epi32
#define i32_low_byte(v) _mm256_and_si256(v, i32_all(255))
#define bytes_max _mm256_max_epu8
#define bytes_gap(a, b) _mm256_sub_epi8(_mm256_max_epu8(a, b), _mm256_min_epu8(a, b))
#define bytes_dot(sum, u, s) \
    _mm256_add_epi32(sum, _mm256_madd_epi16(_mm256_maddubs_epi16(u, s), _mm256_set1_epi16(1)))
#define bytes_sum(sum, u) bytes_dot(sum, u, _mm256_set1_epi8(1))
LANE_OP i32v bytes_squares(i32v sum, i32v u) {
    i32v even = _mm256_and_si256(u, _mm256_set1_epi16(255)), odd = _mm256_srli_epi16(u, 8);
    return _mm256_add_epi32(sum, _mm256_add_epi32(_mm256_madd_epi16(even, even), _mm256_madd_epi16(odd, odd)));
}
