// CUDA's spellings of what the kernels use. opencl.h defines the same names.

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef long long Long;
typedef unsigned long long ULong;

#define GLOBAL
#define LOCAL __shared__
#define SHARED
#define TABLE static __device__ const
#define INLINE static __device__ __forceinline__

#define INPUT_ARGUMENT(n) const uchar *input_##n,
#define OUTPUT_ARGUMENT(n) uchar *output_##n,
#define KERNEL(name)                                          \
    extern "C" __global__ __launch_bounds__(GROUP) void name( \
        EACH_INPUT(INPUT_ARGUMENT) EACH_OUTPUT(OUTPUT_ARGUMENT) const Parameters p)
#define INPUT(n) input_##n
#define OUTPUT(n) output_##n

#define GROUP_ID ((Index)blockIdx.x)
#define LOCAL_ID ((int)threadIdx.x)
#define BARRIER() __syncthreads()
#define GLOBAL_BARRIER() __syncthreads()

#define INFINITY __uint_as_float(0x7f800000u)
#define NAN __uint_as_float(0x7fc00000u)

INLINE float as_float(uint bits) { return __uint_as_float(bits); }
INLINE uint as_uint(float value) { return __float_as_uint(value); }
INLINE double as_double(ULong bits) { return __longlong_as_double((Long)bits); }
INLINE ULong as_ulong(double value) { return (ULong)__double_as_longlong(value); }
INLINE uint popcount(uint bits) { return __popc(bits); }
INLINE uint clz(uint bits) { return __clz(bits); }
INLINE uint mul_hi(uint a, uint b) { return __umulhi(a, b); }
INLINE ULong mul_hi(ULong a, ULong b) { return __umul64hi(a, b); }

#if PTX < 90
INLINE uint max_shorts(uint a, uint b) { return __vmaxu2(a, b); }
INLINE uint min_shorts(uint a, uint b) { return __vminu2(a, b); }
#endif
