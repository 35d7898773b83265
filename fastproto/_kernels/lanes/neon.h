#include <arm_neon.h>

enum { LANES = 2, WORDS = 4, TILE_QUERIES = 4, TILE_VECTORS = 4 };
enum { QUERY_BIAS = 0, QUERY_LEVELS = 127 }; /* signed by signed */
typedef float64x2_t f64v;
typedef float32x4_t f32v;
typedef int32x4_t i32v;

#define NEON_BYTES(p) vld1q_u8((const uint8_t *)(p))
#define NEON_HALF(p) vld1_u8((const uint8_t *)(p))
#define f64_all vdupq_n_f64
#define f64_load(p) ((f64v)NEON_BYTES(p))
#define f64_load_f32(p) vcvt_f64_f32((float32x2_t)NEON_HALF(p))
#define f64_load_f16(p) \
    vcvt_f64_f32(vget_low_f32(vcvt_f32_f16((float16x4_t)vdup_n_s32(cell_i32(p, 0)))))
#define f64_load_i32(p) vcvtq_f64_s64(vmovl_s32((int32x2_t)NEON_HALF(p)))
#define f64_load_u8(p) ((f64v){cell_u8(p, 0), cell_u8(p, 1)})
#define f64_store(p, v) vst1q_f64((double *)(p), v)
#define f64_store_f32(p, v) vst1_f32((float *)(p), vcvt_f32_f64(v))
#define f64_store_i32(p, v) vst1_s32((int32_t *)(p), vmovn_s64(vcvtq_s64_f64(v)))
LANE_OP void f64_store_u8(void *p, f64v v) {
    ((uint8_t *)p)[0] = (uint8_t)(int)v[0], ((uint8_t *)p)[1] = (uint8_t)(int)v[1];
}
#define f64_min vminq_f64
#define f64_max vmaxq_f64
#define f64_abs vabsq_f64
#define f64_sqrt vsqrtq_f64
#define f64_sum vaddvq_f64
#define f64_lowest vminvq_f64
#define f64_highest vmaxvq_f64
#define NEON_MASK(m) vaddvq_u64((m) & (uint64x2_t){1, 2})
#define f64_lt(a, b) NEON_MASK(vcltq_f64(a, b))
#define f64_le(a, b) NEON_MASK(vcleq_f64(a, b))
#define f64_eq(a, b) NEON_MASK(vceqq_f64(a, b))
#define f64_shift(a, b) vextq_f64(a, b, 1)
#define f64_evens vuzp1q_f64
#define f64_odds vuzp2q_f64
#define f64_compress(v, m) vbslq_f64(vdupq_n_u64(-((uint64_t)(m) & 1)), v, f64_odds(v, v))

#define f32_all vdupq_n_f32
#define f32_load vld1q_f32
#define f32_store vst1q_f32
#define f32_from_i32 vcvtq_f32_s32
#define f32_abs vabsq_f32
#define f32_min vminq_f32
#define f32_minus_product vfmsq_f32
#define f32_le(a, b) ((uint64_t)vaddvq_u32(vcleq_f32(a, b) & (uint32x4_t){1, 2, 4, 8}))

#define NEON_NONZERO(p) (uint64_t)vaddvq_u16( \
    vtstq_u16(vld1q_u16(p), vld1q_u16(p)) & (uint16x8_t){1, 2, 4, 8, 16, 32, 64, 128})
#define nonzero_halves(p) (NEON_NONZERO(p) | NEON_NONZERO((p) + 8) << 8)
#define i32_all vdupq_n_s32
#define i32_load(p) ((i32v)NEON_BYTES(p))
#define i32_eq(a, b) ((uint64_t)vaddvq_u32(vceqq_s32(a, b) & (uint32x4_t){1, 2, 4, 8}))
#define i32_shift(v, n) ((i32v)((uint32x4_t)(v) >> (n)))
#define i32_low_byte(v) ((v) & 255)
#define bytes_max(a, b) ((i32v)vmaxq_u8((uint8x16_t)(a), (uint8x16_t)(b)))
#define bytes_gap(a, b) ((i32v)vabdq_u8((uint8x16_t)(a), (uint8x16_t)(b)))
#if defined(__ARM_FEATURE_DOTPROD)
#define bytes_dot(sum, a, b) vdotq_s32(sum, (int8x16_t)(a), (int8x16_t)(b))
#define bytes_sum(sum, u) ((i32v)vdotq_u32((uint32x4_t)(sum), (uint8x16_t)(u), vdupq_n_u8(1)))
#else
/* Two products of at most 127 * 127 fit in 16 bits. */
#define bytes_dot(sum, a, b) vpadalq_s16(sum, vpaddq_s16( \
    vmull_s8(vget_low_s8((int8x16_t)(a)), vget_low_s8((int8x16_t)(b))), \
    vmull_high_s8((int8x16_t)(a), (int8x16_t)(b))))
#define bytes_sum(sum, u) ((i32v)vpadalq_u16((uint32x4_t)(sum), vpaddlq_u8((uint8x16_t)(u))))
#endif
LANE_OP i32v bytes_squares(i32v sum, i32v v) {
    uint8x16_t u = (uint8x16_t)v;
    uint32x4_t low = vpaddlq_u16(vmull_u8(vget_low_u8(u), vget_low_u8(u)));
    return sum + (i32v)vpaddq_u32(low, vpaddlq_u16(vmull_high_u8(u, u)));
}
