"""What the CPU and the operating system support, asked from code that any CPU runs."""


cdef extern from *:
    """
    #ifdef __x86_64__
    #define HAS(feature) __builtin_cpu_supports(feature)
    #else
    #define HAS(feature) 0
    #endif
    #define HAS_AVX2 (HAS("avx2") && HAS("fma"))
    #define HAS_AVX512 (HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl"))
    """
    bint HAS_AVX2
    bint HAS_AVX512


SUPPORTED = {"portable": True, "neon": True, "avx2": HAS_AVX2, "avx512": HAS_AVX512}
