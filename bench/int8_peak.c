/* The machine's int8 ceiling: independent dot-product instructions, all in registers.
 * Inline assembly keeps the compiler from merging or moving them. */
#if defined(__AVX512VNNI__)
#define BYTES 64
#define SUMS 24
#define DOT(sum, a) __asm__ volatile("vpdpbusd %1, %1, %0" : "+v"(sum) : "v"(a))
#elif defined(__ARM_FEATURE_DOTPROD)
#define BYTES 16
#define SUMS 24
#define DOT(sum, a) __asm__ volatile("sdot %0.4s, %1.16b, %1.16b" : "+w"(sum) : "w"(a))
#else
#error "this CPU has no int8 dot product that the probe knows"
#endif

typedef int lanes __attribute__((vector_size(BYTES)));

/* Returns the operations done, a multiply and an add for each byte. */
double spin(long rounds) {
    lanes sums[SUMS] = {0}, a = (lanes){0} + 0x5a3c7e19;
    for (long round = 0; round < rounds; round++) {
#pragma GCC unroll 24
        for (int i = 0; i < SUMS; i++) DOT(sums[i], a);
    }
    return 2.0 * BYTES * SUMS * rounds;
}
