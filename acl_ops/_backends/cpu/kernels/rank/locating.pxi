"""Finds which cell of its window a quantile or a majority chose. The kernel makes a Sampling.

The sources are the cells' keys, their indices, the key that each window chose, and that cell's
depth unless it is the lower depth of the Choice. The taps come in the order that breaks ties.
"""

from libc.stdint cimport int32_t, int64_t

from acl_ops._backends.cpu.kernels.calls cimport Sampling, row_at
from acl_ops._backends.cpu.kernels.vectors cimport (
    Mask, Vec, lanes, load, select, splat, store_as, tallied
)
from acl_ops._backends.cpu.kernels.watch cimport stops_before

ctypedef fused Number:
    int32_t
    int64_t


cdef inline void locate_at(
    const Sampling* work, Py_ssize_t row, Py_ssize_t first, Py_ssize_t at, Py_ssize_t count,
    Number* lane
) noexcept nogil:
    """Of `count` windows from element `at` on, whose first cells lie `first` bytes into the row."""
    cdef char* keys = row_at(work.sources[0], 0, row) + first
    cdef char* indices = row_at(work.sources[1], 0, row) + first
    cdef Vec[Number] wanted = load(<Number*>row_at(work.sources[2], 0, row) + at)
    cdef Vec[Number] depth = splat(<Number>work.choice.lower_depth)
    cdef Vec[Number] seen = splat(<Number>0), place = seen, found = seen
    cdef Mask[Number] is_equal
    cdef Py_ssize_t line, tap, offset
    if not work.choice.is_majority:
        if work.sources[3].data:
            depth = load(<Number*>row_at(work.sources[3], 0, row) + at)
        place = splat(<Number>(work.taps * work.run - 1)) - depth
        for line in range(work.taps):
            for tap in range(work.run):
                offset = work.offsets[line] + tap * work.run_step
                seen = tallied(seen, wanted > load(<Number*>(keys + offset)))
    for line in range(work.taps):
        for tap in range(work.run):
            offset = work.offsets[line] + tap * work.run_step
            is_equal = wanted == load(<Number*>(keys + offset))
            found = select(is_equal & (seen == place), load(<Number*>(indices + offset)), found)
            seen = tallied(seen, is_equal)
    store_as(<Number*>row_at(work.targets[0], 0, row) + at, found, count)


cdef void locate(const Sampling* given, Number* lane) noexcept nogil:
    """A vector holds neighbouring windows if their cells are gapless, and else one's channels."""
    cdef Sampling work = given[0]
    cdef Py_ssize_t size = sizeof(Number), full = lanes(lane), unwatched = 0, row, part, at
    cdef bint is_gapless = work.window_step == work.channels * size
    cdef Py_ssize_t length = work.length if is_gapless else work.channels
    for row in range(work.rows):
        for part in range(work.length // length):
            at = 0
            while at < length:
                if stops_before(work.watch, work.taps * work.run, &unwatched):
                    return
                locate_at(
                    &work, row, part * work.window_step + at * size, part * length + at,
                    min(full, length - at), lane
                )
                at += full


KERNELS["locating"] = {
    "locate int32": <size_t>locate[int32_t],
    "locate int64": <size_t>locate[int64_t],
}
