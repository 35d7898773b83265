/* Vector types and one-line lane operations: all that Cython cannot say.
 * lanes.pyx declares and explains them; each header below spells them for one instruction set. */
#include <math.h>
#include <stdint.h>
#include <string.h>

#if defined(__GNUC__)
#define LANE_OP static inline __attribute__((always_inline))
#define prefetch(p) __builtin_prefetch(p)
#define count_bits(m) __builtin_popcountll(m)
#define lowest_bit(m) __builtin_ctzll(m)
#else
#include <intrin.h>
#define LANE_OP static __forceinline
#define prefetch(p) ((void)0)
#define count_bits(m) ((int)__popcnt64(m))
LANE_OP int lowest_bit(uint64_t m) { unsigned long i; _BitScanForward64(&i, m); return (int)i; }
#endif

/* The caller's cells may be unaligned. */
#define CELL_READER(name, type) \
    LANE_OP type name(const void *p, int i) { \
        type v; memcpy(&v, (const char *)p + i * sizeof v, sizeof v); return v; }
CELL_READER(cell_f64, double)
CELL_READER(cell_f32, float)
CELL_READER(cell_i32, int32_t)
CELL_READER(cell_u16, uint16_t)
CELL_READER(cell_u8, uint8_t)
LANE_OP double cell_f16(const void *p, int i) {
    uint32_t h = cell_u16(p, i), bits = (h & 0x8000) << 16 | (h & 0x7fff) << 13;
    return (h & 0x7c00) == 0x7c00 ? NAN : cell_f32(&bits, 0) * 0x1p112;
}

#if defined(FASTPROTO_PLAIN) || !defined(__GNUC__)
#include "plain.h"
#elif defined(__AVX512BW__)
#include "avx512.h"
#elif defined(__AVX2__)
#include "avx2.h"
#elif defined(__x86_64__)
#include "sse2.h"
#elif defined(__aarch64__)
#include "neon.h"
#else
#include "plain.h"
#endif

#if defined(f64_fused_minus)
/* A compiler that saw the 1 would turn the product back into a subtraction. */
LANE_OP double hidden_one(void) { double one = 1; __asm__("" : "+x"(one)); return one; }
#else
#define f64_fused_minus(a, b) ((a) - (b))
#endif

#if !defined(f64_zip_evens) /* at most one pair */
#define f64_zip_evens f64_evens
#define f64_zip_odds f64_odds
#define f64_even_pairs(a, b) (a)
#define f64_odd_pairs(a, b) (b)
#endif

#if !defined(f64_count_lt) /* a true lane compares as all ones */
#define LANE_ONES(m) ((f64v)((m) & (__typeof__(m))f64_all(1)))
#define f64_count_lt(n, a, b) ((n) + LANE_ONES((a) < (b)))
#define f64_count_eq_lt(n, a, b, c, d) ((n) + LANE_ONES(((a) == (b)) & ((c) < (d))))
typedef int64_t i64v __attribute__((vector_size(sizeof(f64v))));
static const union { int64_t bits[4]; i64v lanes; } LANE_BITS = {{1, 2, 4, 8}};
LANE_OP f64v f64_blend(i64v m, f64v a, f64v b) { return (f64v)((m & (i64v)a) | (~m & (i64v)b)); }
#define f64_select(m, a, b) f64_blend((i64v)((LANE_BITS.lanes & (int64_t)(m)) != 0), a, b)
#define f64_where_lt(a, b, x, y) f64_blend((i64v)((a) < (b)), x, y)
#endif

#if !defined(words_compress)
#define words_compress(out, in, m) f64_store_i32(out, f64_compress(f64_load_i32(in), m))
#endif
