"""The Sobel kernel."""

from libc.stdint cimport int16_t

from acl_ops._backends.cpu.kernels.calls cimport Kernel, Rows, row_at
from acl_ops._backends.cpu.kernels.vectors cimport Vec, lanes, load, store_as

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
    cdef Py_ssize_t full = lanes(lane), plane, row, at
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
            at = 0
            while at + full <= length:
                sobel_at(gx + at, gy + at, above + at, centre + at, below + at, step, full)
                at += full
            if at < length:
                sobel_at(gx + at, gy + at, above + at, centre + at, below + at, step, length - at)


KERNELS = {
    "sobel int16": <size_t>sobel[int16_t],
    "sobel float32": <size_t>sobel[float],
    "sobel float64": <size_t>sobel[double],
}
