"""Weighted sums over any set of taps, a vector of windows at a time."""

from libc.stdint cimport int16_t

from acl_ops._backends.cpu.kernels.calls cimport Sampling, row_at
from acl_ops._backends.cpu.kernels.vectors cimport Vec, lanes, load, multiply_add, splat, store_as
from acl_ops._backends.cpu.kernels.watch cimport stops_before

ctypedef fused Term:
    int16_t
    float
    double


cdef enum:
    # So many vectors share the load of each weight, and hide the time that an addition takes.
    WEIGHTED_ABREAST = 8


cdef inline void weigh_at(
    int count, const Sampling* work, Term* source, Term* target, Py_ssize_t stored
) noexcept nogil:
    """Make `count` vectors, of which `stored` lanes each are results."""
    cdef const Term* weights = <const Term*>work.weights
    cdef Py_ssize_t full = lanes(target), tap, i
    cdef Vec[Term] sums[WEIGHTED_ABREAST]
    cdef Vec[Term] weight = splat(weights[0])
    cdef Term* cells = <Term*>(<char*>source + work.offsets[0])
    for i in range(count):
        sums[i] = weight * load(cells + i * full)
    for tap in range(1, work.taps):
        weight, cells = splat(weights[tap]), <Term*>(<char*>source + work.offsets[tap])
        for i in range(count):
            if Term is int16_t:
                sums[i] = sums[i] + weight * load(cells + i * full)
            else:
                sums[i] = multiply_add(weight, load(cells + i * full), sums[i])
    for i in range(count):
        store_as(target + i * full, sums[i], stored)


cdef void weigh(const Sampling* given, Term* target) noexcept nogil:
    cdef Sampling work = given[0]
    cdef Py_ssize_t full = lanes(target), row, at, unwatched = 0
    cdef Term* source
    for row in range(work.rows):
        if stops_before(work.watch, work.taps * work.length // full, &unwatched):
            return
        source, target = <Term*>row_at(work.sources[0], 0, row), <Term*>row_at(
            work.targets[0], 0, row
        )
        at = 0
        while at + WEIGHTED_ABREAST * full <= work.length:
            weigh_at(WEIGHTED_ABREAST, &work, source + at, target + at, full)
            at += WEIGHTED_ABREAST * full
        while at < work.length:
            weigh_at(1, &work, source + at, target + at, min(full, work.length - at))
            at += full


KERNELS["weighted"] = {
    "weigh int16": <size_t>weigh[int16_t],
    "weigh float32": <size_t>weigh[float],
    "weigh float64": <size_t>weigh[double],
}
