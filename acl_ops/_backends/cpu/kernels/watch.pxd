# How long work learns that it should stop, as after Ctrl-C. Short work has NULL for a watch.


cdef struct Watch:
    # Once true it stays so, and the results are given up. Asking takes some nanoseconds.
    bint (*is_stopped)(Watch* watch) noexcept nogil


cdef enum:
    # Reading so many cells hides the cost of asking, and takes a few milliseconds at most.
    CELLS_UNWATCHED = 1 << 16
    # A tile of windows with fewer taps is quick, so it need not ask.
    LEAST_WATCHED_TAPS = 256


cdef inline bint is_stopped(Watch* watch) noexcept nogil:
    return watch != NULL and watch.is_stopped(watch)


cdef inline bint stops_before(Watch* watch, Py_ssize_t cells, Py_ssize_t* unwatched) noexcept nogil:
    """For a kernel that is about to read so many cells. It keeps `unwatched`, from 0 on."""
    unwatched[0] += cells
    if unwatched[0] < CELLS_UNWATCHED:
        return False
    unwatched[0] = 0
    return is_stopped(watch)
