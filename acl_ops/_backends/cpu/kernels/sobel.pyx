"""The Sobel kernel."""

from libc.stdint cimport int16_t

from acl_ops._backends.cpu.kernels.calls cimport Block, Rows, row_at
from acl_ops._backends.cpu.kernels.constants cimport Kernel
from acl_ops._backends.cpu.kernels.lookahead cimport Lookahead, fetch, prefetch
from acl_ops._backends.cpu.kernels.vectors cimport (
    VECTOR_BYTES, Vec, lanes, load, misalignment_for, store_as
)

ctypedef fused Lane:
    int16_t
    float
    double


cdef inline void sobel_at(
    Lane* lane, Block* rows, Py_ssize_t lines, Py_ssize_t at, Py_ssize_t step, Py_ssize_t count
) noexcept nogil:
    """`rows` is gx, gy, above, centre and below. A second line reuses the first one's loads."""
    cdef Vec[Lane] left[4]
    cdef Vec[Lane] middle[4]
    cdef Vec[Lane] right[4]
    cdef Vec[Lane] across, down
    cdef char* source
    cdef Py_ssize_t i
    for i in range(lines + 2):
        source = at + (rows[2 + i].data if i < 3 else rows[4].data + rows[4].row)
        left[i], right[i] = load(<Lane*>(source - step)), load(<Lane*>(source + step))
        middle[i] = load(<Lane*>source)
    for i in range(lines):
        across, down = right[i + 1] - left[i + 1], middle[i + 2] - middle[i]
        across = (right[i] - left[i]) + (right[i + 2] - left[i + 2]) + (across + across)
        down = (left[i + 2] - left[i]) + (right[i + 2] - right[i]) + (down + down)
        store_as(<Lane*>(rows[0].data + i * rows[0].row + at), across, count)
        store_as(<Lane*>(rows[1].data + i * rows[1].row + at), down, count)


cdef inline void sobel_lines(
    Lane* lane, const Rows* work, Py_ssize_t plane, Py_ssize_t row, Py_ssize_t lines
) noexcept nogil:
    cdef Py_ssize_t last = work.size - VECTOR_BYTES, step = work.step, at = 0, following, i
    cdef Lookahead reading = work.ahead[0], writing = work.ahead[1]
    cdef Block rows[5]
    for i in range(5):
        rows[i] = work.targets[i] if i < 2 else work.sources[i - 2]
        rows[i].data = row_at(rows[i], plane, row)
    cdef Py_ssize_t apart = rows[0].data - rows[1].data if writing.pace else 0
    following = VECTOR_BYTES - (<size_t>rows[0].data & misalignment_for(work.size))
    while at < last:
        fetch(&reading, lines * VECTOR_BYTES)
        # The driver aims at one result; the other lies as far on.
        prefetch(writing.next + apart)
        fetch(&writing, lines * VECTOR_BYTES)
        sobel_at(lane, rows, lines, at, step, lanes(lane))
        at, following = following, following + VECTOR_BYTES
    at = max(last, 0)
    sobel_at(lane, rows, lines, at, step, (work.size - at) // sizeof(Lane))
    work.ahead[0], work.ahead[1] = reading, writing


cdef void sobel(const Kernel* kernel, const Rows* work, Lane* lane) noexcept nogil:
    """The sources are the rows above, at and below; left and right lie `step` away."""
    cdef Py_ssize_t plane, row
    for plane in range(work.planes):
        for row in range(0, work.rows - 1, 2):
            sobel_lines(lane, work, plane, row, 2)
        if work.rows % 2:
            sobel_lines(lane, work, plane, work.rows - 1, 1)


KERNELS = {
    "sobel int16": <size_t>sobel[int16_t],
    "sobel float32": <size_t>sobel[float],
    "sobel float64": <size_t>sobel[double],
}
