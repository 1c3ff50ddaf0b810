"""What the CPU and the operating system support, asked from code that any CPU runs."""


cdef extern from "simd/features.h":
    bint has_avx2()
    bint has_avx512()


SUPPORTED = {"portable": True, "neon": True, "avx2": has_avx2(), "avx512": has_avx512()}
