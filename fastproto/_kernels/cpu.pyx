"""Which instruction sets the processor and the operating system both support."""

cdef extern from *:
    """
    #if defined(__GNUC__) && defined(__x86_64__)
    #define x86_has(name) __builtin_cpu_supports(name)
    #else
    #define x86_has(name) 0
    #endif
    #if defined(__aarch64__) && defined(__linux__)
    #include <sys/auxv.h>
    #define HAS_DOTPROD (getauxval(AT_HWCAP) >> 20 & 1) /* HWCAP_ASIMDDP */
    #elif defined(__aarch64__) && defined(__APPLE__)
    #define HAS_DOTPROD 1
    #else
    #define HAS_DOTPROD 0
    #endif
    #define HAS_AVX2 (x86_has("avx2") && x86_has("fma") && x86_has("bmi") && x86_has("bmi2"))
    #define HAS_AVX512 (HAS_AVX2 && x86_has("avx512f") && x86_has("avx512bw") \\
        && x86_has("avx512dq") && x86_has("avx512vl"))
    #define HAS_VNNI (HAS_AVX512 && x86_has("avx512vnni"))
    """
    const bint HAS_AVX2, HAS_AVX512, HAS_VNNI, HAS_DOTPROD


def supported():
    """The names of the builds that can run here, fastest first."""
    present = {
        "avx512vnni": HAS_VNNI,
        "avx512": HAS_AVX512,
        "avx2": HAS_AVX2,
        "dotprod": HAS_DOTPROD,
        "baseline": True,
    }
    return [name for name in present if present[name]]
