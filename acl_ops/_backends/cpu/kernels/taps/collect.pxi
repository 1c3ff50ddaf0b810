"""The backward kernels of windows. Each element adds up its terms in the order of the taps."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from acl_ops._backends.cpu.kernels.calls cimport Rows, Tap, Terms, row_at
from acl_ops._backends.cpu.kernels.lookahead cimport FETCH_DISTANCE, prefetch
from acl_ops._backends.cpu.kernels.vectors cimport (
    VECTOR_BYTES, Real, Vec, bits_as, load, or_zero, permute, splat, store, store_bytes
)
from acl_ops._backends.cpu.records.constants cimport Kernel

ctypedef fused Index:
    int32_t
    int64_t


cdef enum Form:
    CHOSEN
    WHOLE
    MASKED
    WEIGHTED


cdef enum:
    # Vectors made at once. They share the reading of a tap, and hide each other's additions.
    ABREAST = 4


cdef struct Line:
    char* target
    char* values
    char* keys
    int64_t index


cdef inline void collect_at(
    Form form, Real* real, Index* bits, const Terms* work, Line line, Py_ssize_t at,
    int vectors, Py_ssize_t size
) noexcept nogil:
    """`size` is that of each vector's store."""
    cdef Vec[Real] sums[ABREAST]
    cdef Vec[Index] own[ABREAST]
    cdef Vec[Index] value, key
    cdef const Tap* tap = work.taps
    cdef Py_ssize_t i, place, _number
    for i in range(vectors):
        sums[i] = splat(<Real>0)
        if form == CHOSEN:
            own[i] = load(<Index*>(work.index_offsets + at + i * VECTOR_BYTES)) + <Index>line.index
            own[i] = own[i] & <Index>work.index_mask
    for _number in range(work.count):
        for i in range(vectors):
            place = at + i * VECTOR_BYTES
            value = load(<Index*>(line.values + tap.value + place))
            if form == CHOSEN or form == MASKED:
                key = load(<Index*>(line.keys + tap.key + place))
                value = or_zero(key == own[i], value) if form == CHOSEN else value & key
            if form == WEIGHTED:
                sums[i] = sums[i] + bits_as(real, value) * <Real>tap.weight
            else:
                sums[i] = sums[i] + bits_as(real, value)
        tap += 1
    for i in range(vectors):
        prefetch(line.target + at + i * VECTOR_BYTES + FETCH_DISTANCE)
        store_bytes(<Real*>(line.target + at + i * VECTOR_BYTES), sums[i], size)


cdef inline void collect(Form form, Real* real, Index* bits, const Terms* given) noexcept nogil:
    """A row ends in a vector that overlaps the one before, unless it is narrower than one."""
    cdef Terms work = given[0]
    cdef Py_ssize_t size = work.size, vector = VECTOR_BYTES, plane, row, at
    cdef Line line
    for plane in range(work.planes):
        for row in range(work.rows):
            line.target = row_at(work.target, plane, row)
            line.values, line.keys = row_at(work.values, plane, row), row_at(work.keys, plane, row)
            line.index = work.first_index + plane * work.plane_step + row * work.row_step
            if size < vector:
                collect_at(form, real, bits, &work, line, 0, 1, size)
                continue
            at = 0
            while at + ABREAST * vector <= size:
                collect_at(form, real, bits, &work, line, at, ABREAST, vector)
                at += ABREAST * vector
            if at + 2 * vector <= size:
                collect_at(form, real, bits, &work, line, at, 2, vector)
                at += 2 * vector
            while at < size:
                collect_at(form, real, bits, &work, line, min(at, size - vector), 1, vector)
                at += vector


cdef void chosen(const Terms* work, Real* real, Index* bits) noexcept nogil:
    """The values whose key is the element's own index."""
    collect(CHOSEN, real, bits, work)


cdef void plain(const Terms* work, Real* real, Index* bits) noexcept nogil:
    collect(WHOLE, real, bits, work)


cdef void masked(const Terms* work, Real* real, Index* bits) noexcept nogil:
    """The values whose key has all bits set. The other keys have none."""
    collect(MASKED, real, bits, work)


cdef void weighted(const Terms* work, Real* real, Index* bits) noexcept nogil:
    collect(WEIGHTED, real, bits, work)


cdef void stretch(const Kernel* kernel, const Rows* work) noexcept nogil:
    """Repeat pixels, but for the first `step` bytes. A vector past each row is overwritten."""
    cdef Vec[uint8_t] table = load(<uint8_t*>kernel.constants.stretch.table)
    cdef Py_ssize_t store_step = kernel.constants.stretch.store_step
    cdef Py_ssize_t target_step = kernel.constants.stretch.target_step
    cdef Py_ssize_t source_step = kernel.constants.stretch.source_step
    cdef Py_ssize_t size = work.size, plane, row, at, end
    cdef Vec[uint32_t] pixels
    cdef char* source
    cdef char* target
    for plane in range(work.planes):
        for row in range(work.rows):
            source = row_at(work.sources[0], plane, row)
            target = row_at(work.targets[0], plane, row)
            at, end = 0, target_step - work.step
            while at < size:
                pixels = permute(load(<uint32_t*>source), table)
                store(<uint32_t*>(target + at), pixels)
                if store_step < target_step:
                    while at + store_step < min(end, size):
                        at += store_step
                        store(<uint32_t*>(target + at), pixels)
                source, at, end = source + source_step, end, end + target_step


KERNELS["collect"] = {
    "chosen float32": <size_t>chosen[float, int32_t],
    "chosen float64": <size_t>chosen[double, int64_t],
    "plain float32": <size_t>plain[float, int32_t],
    "plain float64": <size_t>plain[double, int64_t],
    "masked float32": <size_t>masked[float, int32_t],
    "masked float64": <size_t>masked[double, int64_t],
    "weighted float32": <size_t>weighted[float, int32_t],
    "weighted float64": <size_t>weighted[double, int64_t],
    "stretch": <size_t>&stretch,
}
