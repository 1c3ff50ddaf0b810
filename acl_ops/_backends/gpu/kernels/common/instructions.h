// Single instructions of NVIDIA's GPUs, under CUDA and OpenCL alike, and what others do instead.
// PTX is the compute capability, or 0 on any other device.

#if PTX
INLINE float half_to_float(ushort bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

INLINE ushort float_to_half(float value) {
    ushort bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

// This and rough_reciprocal are within a few ulp for normal numbers.
INLINE float rough_sqrt(float x) {
    asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

INLINE float rough_reciprocal(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
#else
// The native_ functions promise no accuracy at all.
INLINE float rough_sqrt(float x) { return sqrt(x); }
INLINE float rough_reciprocal(float x) { return 1.0f / x; }
#endif

// Unlike fmax and fmin, these two return NaN if either argument is.
#if PTX >= 80
INLINE float max_or_nan(float a, float b) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}

INLINE float min_or_nan(float a, float b) {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}
#else
INLINE float max_or_nan(float a, float b) { return b > a || b != b ? b : a; }
INLINE float min_or_nan(float a, float b) { return b < a || b != b ? b : a; }
#endif

// The high bytes of two words' halves, interleaved.
INLINE uint high_bytes(uint even, uint odd) {
#if PTX
    asm("prmt.b32 %0, %0, %1, 0x7351;" : "+r"(even) : "r"(odd));
    return even;
#else
    return (even >> 8 & 0x00ff00ffu) | (odd & 0xff00ff00u);
#endif
}

// The maximum and the minimum of both 16-bit halves at once. cuda.h and opencl.h define these for
// other devices.
#if PTX >= 90
INLINE uint max_shorts(uint a, uint b) {
    asm("max.u16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}

INLINE uint min_shorts(uint a, uint b) {
    asm("min.u16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}
#endif
