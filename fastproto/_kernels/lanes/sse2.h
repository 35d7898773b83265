#include <emmintrin.h>

enum { LANES = 2, WORDS = 4, TILE_QUERIES = 4, TILE_VECTORS = 2 };
enum { QUERY_BIAS = 128, QUERY_LEVELS = 127 };
typedef __m128d f64v;
typedef __m128 f32v;
typedef __m128i i32v;

#define f64_all _mm_set1_pd
#define f64_load(p) _mm_loadu_pd((const double *)(p))
#define f64_load_f32(p) _mm_cvtps_pd((f32v)_mm_loadu_si64(p))
#define f64_load_f16(p) ((f64v){cell_f16(p, 0), cell_f16(p, 1)})
#define f64_load_i32(p) _mm_cvtepi32_pd(_mm_loadu_si64(p))
#define f64_load_u8(p) ((f64v){cell_u8(p, 0), cell_u8(p, 1)})
#define f64_store(p, v) _mm_storeu_pd((double *)(p), v)
#define f64_store_f32(p, v) _mm_storeu_si64(p, (i32v)_mm_cvtpd_ps(v))
#define f64_store_i32(p, v) _mm_storeu_si64(p, _mm_cvttpd_epi32(v))
LANE_OP void f64_store_u8(void *p, f64v v) {
    ((uint8_t *)p)[0] = (uint8_t)(int)v[0], ((uint8_t *)p)[1] = (uint8_t)(int)v[1];
}
#define f64_min _mm_min_pd
#define f64_max _mm_max_pd
#define f64_abs(v) _mm_andnot_pd(f64_all(-0.0), v)
#define f64_sqrt _mm_sqrt_pd
#define f64_shift(a, b) _mm_shuffle_pd(a, b, 1)
#define f64_evens _mm_unpacklo_pd
#define f64_odds _mm_unpackhi_pd
LANE_OP double f64_sum(f64v v) { return v[0] + v[1]; }
LANE_OP double f64_lowest(f64v v) { return f64_min(v, f64_odds(v, v))[0]; }
LANE_OP double f64_highest(f64v v) { return f64_max(v, f64_odds(v, v))[0]; }
#define f64_lt(a, b) ((uint64_t)_mm_movemask_pd(_mm_cmplt_pd(a, b)))
#define f64_le(a, b) ((uint64_t)_mm_movemask_pd(_mm_cmple_pd(a, b)))
#define f64_eq(a, b) ((uint64_t)_mm_movemask_pd(_mm_cmpeq_pd(a, b)))
LANE_OP f64v f64_compress(f64v v, uint64_t m) { return (f64v){v[~m & 1], v[1]}; }

#define f32_all _mm_set1_ps
#define f32_load _mm_loadu_ps
#define f32_store _mm_storeu_ps
#define f32_from_i32 _mm_cvtepi32_ps
#define f32_abs(v) _mm_andnot_ps(f32_all(-0.0f), v)
#define f32_min _mm_min_ps
#define f32_minus_product(c, a, b) ((c) - (a) * (b))
#define f32_le(a, b) ((uint64_t)_mm_movemask_ps(_mm_cmple_ps(a, b)))

#define nonzero_halves(p) (0xffff ^ _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_setzero_si128(), \
    _mm_packus_epi16(_mm_loadu_si128((const void *)(p)), _mm_loadu_si128((const void *)((p) + 8))))))
#define i32_all _mm_set1_epi32
#define i32_load(p) _mm_loadu_si128((const void *)(p))
#define i32_eq(a, b) ((uint64_t)_mm_movemask_ps((f32v)_mm_cmpeq_epi32(a, b)))
#define i32_shift _mm_srli_epi32
#define i32_low_byte(v) _mm_and_si128(v, i32_all(255))
#define bytes_max _mm_max_epu8
#define bytes_gap(a, b) _mm_sub_epi8(_mm_max_epu8(a, b), _mm_min_epu8(a, b))
#define bytes_dot(sum, u, s) _mm_add_epi32(sum, _mm_add_epi32( \
    _mm_madd_epi16(_mm_and_si128(u, _mm_set1_epi16(255)), _mm_srai_epi16(_mm_slli_epi16(s, 8), 8)), \
    _mm_madd_epi16(_mm_srli_epi16(u, 8), _mm_srai_epi16(s, 8))))
#define bytes_sum(sum, u) bytes_dot(sum, u, _mm_set1_epi8(1))
LANE_OP i32v bytes_squares(i32v sum, i32v u) {
    i32v even = _mm_and_si128(u, _mm_set1_epi16(255)), odd = _mm_srli_epi16(u, 8);
    return _mm_add_epi32(sum, _mm_add_epi32(_mm_madd_epi16(even, even), _mm_madd_epi16(odd, odd)));
}
