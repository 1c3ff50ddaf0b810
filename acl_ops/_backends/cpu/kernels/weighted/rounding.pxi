"""Row kernels that store sums in the dtypes which pointwise/convert.pxi cannot round them to."""

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t

from acl_ops._backends.cpu.kernels.calls cimport Row
from acl_ops._backends.cpu.kernels.vectors cimport (
    Real, Vec, bfloat16, bits_as, float16, lanes, larger, load_as, lowest, rounder, smaller, splat,
    store_as
)
from acl_ops._backends.cpu.records.constants cimport WIDEST_VECTOR, Kernel

ctypedef fused Rounded:
    uint8_t
    int8_t
    uint16_t
    int16_t
    float16
    bfloat16


cdef inline void round_vector(Real* source, Rounded* target, Py_ssize_t count) noexcept nogil:
    cdef Vec[Real] sums = load_as(source, source, count)
    cdef float floats[WIDEST_VECTOR]
    cdef Real least
    if Rounded is float16 or Rounded is bfloat16:
        store_as(&floats[0], sums, count)
        store_as(target, load_as(<float*>NULL, &floats[0], count), count)
    else:
        least = lowest(target)
        sums = smaller(larger(sums, splat(least)), splat(least + ((1 << 8 * sizeof(Rounded)) - 1)))
        sums = sums + rounder(source)
        if Real is float and sizeof(Rounded) == 1:
            store_as(<uint8_t*>target, bits_as(<int32_t*>NULL, sums), count)
        elif Real is float:
            store_as(<uint16_t*>target, bits_as(<int32_t*>NULL, sums), count)
        elif sizeof(Rounded) == 1:
            store_as(<uint8_t*>target, bits_as(<int64_t*>NULL, sums), count)
        else:
            store_as(<uint16_t*>target, bits_as(<int64_t*>NULL, sums), count)


cdef void round_row(
    const Kernel* kernel, const Row* row, Real* source, Rounded* target
) noexcept nogil:
    """Integers are rounded half to even, and saturated."""
    cdef Py_ssize_t left = row.length, full = lanes(source), v
    source, target = <Real*>row.sources[0], <Rounded*>row.targets[0]
    while left >= 4 * full:
        for v in range(4):
            round_vector(source + v * full, target + v * full, full)
        source, target, left = source + 4 * full, target + 4 * full, left - 4 * full
    while left >= full:
        round_vector(source, target, full)
        source, target, left = source + full, target + full, left - full
    if left:
        round_vector(source, target, left)


KERNELS["rounding"] = {
    "round float32 uint8": <size_t>round_row[float, uint8_t],
    "round float32 int8": <size_t>round_row[float, int8_t],
    "round float32 uint16": <size_t>round_row[float, uint16_t],
    "round float32 int16": <size_t>round_row[float, int16_t],
    "round float64 uint8": <size_t>round_row[double, uint8_t],
    "round float64 int8": <size_t>round_row[double, int8_t],
    "round float64 uint16": <size_t>round_row[double, uint16_t],
    "round float64 int16": <size_t>round_row[double, int16_t],
    "round float64 float16": <size_t>round_row[double, float16],
    "round float64 bfloat16": <size_t>round_row[double, bfloat16],
}
