# Fetches the next tile's input and result into cache while kernels work on this one.
#
# A tile is read in one phase and written in another, in short interleaved rows, which
# defeats the hardware's own prefetching.
from acl_ops._backends.cpu.records.constants cimport CACHE_LINE, PACE_UNIT


cdef extern from "simd/features.h" nogil:
    """
    static const bool FOLLOWS_STREAMS = is_amd();
    """
    void prefetch "__builtin_prefetch"(const void*)
    # Whether a plain stream is best left to the hardware. Fetching ahead in one takes a quarter
    # longer on Zen 4, whereas a Xeon needs it to reach its bandwidth.
    const bint FOLLOWS_STREAMS


cdef enum:
    # Row kernels have no tiles, and fetch this far ahead of themselves.
    FETCH_DISTANCE = 2048


cdef inline void fetch_after(const void* start, Py_ssize_t size) noexcept nogil:
    """For a kernel that memory bounds, and is about to move so many bytes, a constant."""
    cdef Py_ssize_t line
    if not FOLLOWS_STREAMS:
        for line in range((size + CACHE_LINE - 1) // CACHE_LINE):
            prefetch(<const char*>start + line * CACHE_LINE + FETCH_DISTANCE)


cdef struct Lookahead:
    char* next
    # The bytes to move on for every PACE_UNIT that a kernel makes: at most a CACHE_LINE.
    Py_ssize_t pace


cdef inline void fetch(Lookahead* ahead, Py_ssize_t made) noexcept nogil:
    """`made` is a constant, and `ahead` a local copy, so that this is two instructions."""
    cdef Py_ssize_t _line
    for _line in range(max(made // PACE_UNIT, 1)):
        prefetch(ahead.next)
        ahead.next += ahead.pace if made >= PACE_UNIT else ahead.pace >> 1


cdef inline void fetch_lines(Lookahead* ahead, Py_ssize_t size) noexcept nogil:
    """For kernels that are short of load slots: only as many lines as `size` has, and none in vain.

    The pace is that for half of `size`.
    """
    if ahead.pace:
        fetch(ahead, size >> 1)
