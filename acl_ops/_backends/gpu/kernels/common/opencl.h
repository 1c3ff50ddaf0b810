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
#define TABLE __constant
// Without its optimiser, a CPU device keeps each inlined call's variables for every thread of a
// group, which can outgrow its stack.
#if defined(__NO_INLINE__) && !PTX
#define INLINE static inline __attribute__((noinline))
#else
#define INLINE static inline __attribute__((always_inline))
#endif

// The host cannot add to a buffer's address, so each array's offset comes beside it.
typedef struct { long inputs[INPUTS], outputs[OUTPUTS]; } Offsets;
#define INPUT_ARGUMENT(n) GLOBAL const uchar *input_##n,
#define OUTPUT_ARGUMENT(n) GLOBAL uchar *output_##n,
#define KERNEL(name)                                                                   \
    __kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void name(             \
        EACH_INPUT(INPUT_ARGUMENT) EACH_OUTPUT(OUTPUT_ARGUMENT) const Offsets offsets, \
        const Parameters p)
#define INPUT(n) (input_##n + offsets.inputs[n])
#define OUTPUT(n) (output_##n + offsets.outputs[n])

#define GROUP_ID ((Index)get_group_id(0))
#define LOCAL_ID ((int)get_local_id(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
// The same for a work group whose threads also read what the others wrote to global memory.
#define GLOBAL_BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

#if PTX < 90
INLINE uint max_shorts(uint a, uint b) { return as_uint(max(as_ushort2(a), as_ushort2(b))); }
INLINE uint min_shorts(uint a, uint b) { return as_uint(min(as_ushort2(a), as_ushort2(b))); }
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
