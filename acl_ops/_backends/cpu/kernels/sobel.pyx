"""The Sobel kernel."""

from libc.stdint cimport int16_t

from acl_ops._backends.cpu.kernels.calls cimport Kernel, Rows, row_at
from acl_ops._backends.cpu.kernels.lookahead cimport Lookahead, fetch
from acl_ops._backends.cpu.kernels.vectors cimport (
    VECTOR_BYTES, Vec, lanes, load, misalignment_for, store_as
)

ctypedef fused Lane:
    int16_t
    float
    double


cdef inline void sobel_at(
    Lane* gx, Lane* gy, Lane* above, Lane* centre, Lane* below, Py_ssize_t step, Py_ssize_t count
) noexcept nogil:
    cdef Vec[Lane] above_left = load(above - step), above_right = load(above + step)
    cdef Vec[Lane] below_left = load(below - step), below_right = load(below + step)
    cdef Vec[Lane] across = load(centre + step) - load(centre - step)
    cdef Vec[Lane] down = load(below) - load(above)
    store_as(gx, (above_right - above_left) + (below_right - below_left) + (across + across), count)
    store_as(gy, (below_left - above_left) + (below_right - above_right) + (down + down), count)


cdef void sobel(const Kernel* kernel, const Rows* work, Lane* lane) noexcept nogil:
    """The sources are the rows above, at and below; left and right lie `step` away."""
    cdef Py_ssize_t length = work.size // sizeof(Lane), step = work.step // sizeof(Lane)
    cdef Py_ssize_t full = lanes(lane), last = length - full, plane, row, at, following
    cdef size_t misalignment = misalignment_for(work.size)
    cdef Lookahead reading = work.ahead[0], writing = work.ahead[1]
    cdef Lane* gx
    cdef Lane* gy
    cdef Lane* above
    cdef Lane* centre
    cdef Lane* below
    for plane in range(work.planes):
        for row in range(work.rows):
            gx = <Lane*>row_at(work.targets[0], plane, row)
            gy = <Lane*>row_at(work.targets[1], plane, row)
            above = <Lane*>row_at(work.sources[0], plane, row)
            centre = <Lane*>row_at(work.sources[1], plane, row)
            below = <Lane*>row_at(work.sources[2], plane, row)
            at, following = 0, full - (<size_t>gx & misalignment) // sizeof(Lane)
            while at < last:
                fetch(&reading, VECTOR_BYTES)
                fetch(&writing, VECTOR_BYTES)
                sobel_at(gx + at, gy + at, above + at, centre + at, below + at, step, full)
                at, following = following, following + full
            at = max(last, 0)
            sobel_at(gx + at, gy + at, above + at, centre + at, below + at, step, length - at)
    work.ahead[0], work.ahead[1] = reading, writing


KERNELS = {
    "sobel int16": <size_t>sobel[int16_t],
    "sobel float32": <size_t>sobel[float],
    "sobel float64": <size_t>sobel[double],
}
