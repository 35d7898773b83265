#include <immintrin.h>

enum { LANES = 8, WORDS = 16, TILE_QUERIES = 8, TILE_VECTORS = 2 };
typedef __m512d f64v;
typedef __m512 f32v;
typedef __m512i i32v;

#define f64_all _mm512_set1_pd
#define f64_load _mm512_loadu_pd
#define f64_load_f32(p) _mm512_cvtps_pd(_mm256_loadu_ps((const float *)(p)))
#define f64_load_f16(p) _mm512_cvtps_pd(_mm256_cvtph_ps(_mm_loadu_si128((const void *)(p))))
#define f64_load_i32(p) _mm512_cvtepi32_pd(_mm256_loadu_si256((const void *)(p)))
#define f64_load_u8(p) _mm512_cvtepi64_pd(_mm512_cvtepu8_epi64(_mm_loadu_si64(p)))
#define f64_store _mm512_storeu_pd
#define f64_store_f32(p, v) _mm256_storeu_ps((float *)(p), _mm512_cvtpd_ps(v))
#define f64_store_i32(p, v) _mm256_storeu_si256((void *)(p), _mm512_cvttpd_epi32(v))
#define f64_store_u8(p, v) _mm_storeu_si64(p, _mm256_cvtepi32_epi8(_mm512_cvttpd_epi32(v)))
#define f64_min _mm512_min_pd
#define f64_max _mm512_max_pd
#define f64_fused_minus(a, b) _mm512_fnmadd_pd(b, f64_all(hidden_one()), a)
#define f64_abs _mm512_abs_pd
#define f64_sqrt _mm512_sqrt_pd
#define f64_sum _mm512_reduce_add_pd
#define f64_lowest _mm512_reduce_min_pd
#define f64_highest _mm512_reduce_max_pd
#define f64_lt(a, b) ((uint64_t)_mm512_cmp_pd_mask(a, b, _CMP_LT_OQ))
#define f64_le(a, b) ((uint64_t)_mm512_cmp_pd_mask(a, b, _CMP_LE_OQ))
#define f64_eq(a, b) ((uint64_t)_mm512_cmp_pd_mask(a, b, _CMP_EQ_OQ))
#define f64_count_lt(n, a, b) _mm512_mask_add_pd(n, f64_lt(a, b), n, f64_all(1))
#define f64_count_eq_lt(n, a, b, c, d) _mm512_mask_add_pd(n, f64_eq(a, b) & f64_lt(c, d), n, f64_all(1))
#define f64_select(m, a, b) _mm512_mask_blend_pd((__mmask8)(m), b, a)
#define f64_where_lt(a, b, x, y) f64_select(f64_lt(a, b), x, y)
/* Merging into v, not zeroing: Zen 4 and 5 wait for the old destination either way. */
LANE_OP f64v f64_compress(f64v v, uint64_t m) { return _mm512_mask_compress_pd(v, (__mmask8)m, v); }
LANE_OP void words_compress(void *out, const void *in, uint64_t m) {
    __m256i v = _mm256_loadu_si256(in);
    _mm256_storeu_si256(out, _mm256_mask_compress_epi32(v, (__mmask8)m, v));
}
#define words_compress words_compress
#define f64_shift(a, b) ((f64v)_mm512_alignr_epi64((i32v)(b), (i32v)(a), 7))
#define f64_evens(a, b) _mm512_permutex2var_pd(a, _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14), b)
#define f64_odds(a, b) _mm512_permutex2var_pd(a, _mm512_setr_epi64(1, 3, 5, 7, 9, 11, 13, 15), b)
#define f64_zip_evens _mm512_unpacklo_pd
#define f64_zip_odds _mm512_unpackhi_pd
#define f64_even_pairs(a, b) _mm512_shuffle_f64x2(a, b, 0x88)
#define f64_odd_pairs(a, b) _mm512_shuffle_f64x2(a, b, 0xdd)

#define f32_all _mm512_set1_ps
#define f32_load _mm512_loadu_ps
#define f32_store _mm512_storeu_ps
#define f32_from_i32 _mm512_cvtepi32_ps
#define f32_abs _mm512_abs_ps
#define f32_min _mm512_min_ps
#define f32_minus_product(c, a, b) _mm512_fnmadd_ps(a, b, c)
#define f32_le(a, b) ((uint64_t)_mm512_cmp_ps_mask(a, b, _CMP_LE_OQ))

#define nonzero_halves(p) \
    _mm256_cmpneq_epi16_mask(_mm256_loadu_si256((const void *)(p)), _mm256_setzero_si256())
#define i32_all _mm512_set1_epi32
#define i32_load _mm512_loadu_si512
#define i32_eq(a, b) ((uint64_t)_mm512_cmpeq_epi32_mask(a, b))
#define i32_shift _mm512_srli_epi32
#define i32_low_byte(v) _mm512_and_si512(v, i32_all(255))
#define bytes_max _mm512_max_epu8
#define bytes_gap(a, b) _mm512_sub_epi8(_mm512_max_epu8(a, b), _mm512_min_epu8(a, b))
#if defined(__AVX512VNNI__)
enum { QUERY_BIAS = 128, QUERY_LEVELS = 127 };
/* With the intrinsic, GCC 12 copies every sum around the instruction, at a third of the speed. */
LANE_OP i32v bytes_dot(i32v sum, i32v u, i32v s) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(u), "v"(s));
    return sum;
}
#else
enum { QUERY_BIAS = 64, QUERY_LEVELS = 63 }; /* 7 bits, or maddubs saturates */
#define bytes_dot(sum, u, s) \
    _mm512_add_epi32(sum, _mm512_madd_epi16(_mm512_maddubs_epi16(u, s), _mm512_set1_epi16(1)))
#endif
#define bytes_sum(sum, u) bytes_dot(sum, u, _mm512_set1_epi8(1))
LANE_OP i32v bytes_squares(i32v sum, i32v u) {
    i32v even = _mm512_and_si512(u, _mm512_set1_epi16(255)), odd = _mm512_srli_epi16(u, 8);
    return _mm512_add_epi32(sum, _mm512_add_epi32(_mm512_madd_epi16(even, even), _mm512_madd_epi16(odd, odd)));
}
