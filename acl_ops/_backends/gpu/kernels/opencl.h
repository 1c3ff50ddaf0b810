// OpenCL's spellings of what the kernels use. cuda.h defines the same names.

#pragma OPENCL FP_CONTRACT OFF
#if DOUBLES
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

typedef long Long;
typedef ulong ULong;

#define GLOBAL __global
#define LOCAL __local
#define SHARED __local  // What a pointer to LOCAL memory points to.
#define INLINE static inline __attribute__((always_inline))

// Every kernel has two inputs and two outputs; those that it does not use are null.
#define KERNEL(name)                                                                      \
    __kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void name(                \
        GLOBAL const uchar *input_0, GLOBAL const uchar *input_1, GLOBAL uchar *output_0, \
        GLOBAL uchar *output_1, const long4 offsets, const Parameters p)
#define INPUT_0 (input_0 + offsets.s0)
#define INPUT_1 (input_1 + offsets.s1)
#define OUTPUT_0 (output_0 + offsets.s2)
#define OUTPUT_1 (output_1 + offsets.s3)

#define GROUP_ID ((Index)get_group_id(0))
#define LOCAL_ID ((int)get_local_id(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)

#if PTX < 90
INLINE uint max_halves(uint a, uint b) { return as_uint(max(as_ushort2(a), as_ushort2(b))); }
INLINE uint min_halves(uint a, uint b) { return as_uint(min(as_ushort2(a), as_ushort2(b))); }
#endif

#if !PTX
// These two need no cl_khr_fp16.
INLINE float half_to_float(ushort bits) { return vload_half(0, (const half *)&bits); }

INLINE ushort float_to_half(float value) {
    ushort bits;
    vstore_half_rte(value, 0, (half *)&bits);
    return bits;
}
#endif
