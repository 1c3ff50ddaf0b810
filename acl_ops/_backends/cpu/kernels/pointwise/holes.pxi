"""Row kernels that find missing cells and mark missing results. The compiler vectorises them.

A cell is valid, and a result present, where its byte is not 0.
"""

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t

from acl_ops._backends.cpu.kernels.calls cimport Row
from acl_ops._backends.cpu.kernels.vectors cimport Signed as Bits, read, write
from acl_ops._backends.cpu.records.constants cimport Kernel, SiftConstants


cdef inline void sift_row(
    bint masked, bint fills, const Kernel* kernel, const Row* row, Bits* source
) noexcept nogil:
    cdef const SiftConstants* asked = &kernel.constants.sift
    cdef Bits compared = <Bits>asked.compared, nodata = <Bits>asked.nodata, cell
    cdef Bits size = <Bits>asked.size, infinity = <Bits>asked.infinity, filler = <Bits>asked.filler
    cdef uint8_t* mask = <uint8_t*>row.sources[1]
    cdef uint8_t* valid = <uint8_t*>row.targets[0]
    cdef Bits* filled = <Bits*>row.targets[1]
    cdef Py_ssize_t length = row.length, i
    cdef uint8_t is_valid
    source = <Bits*>row.sources[0]
    for i in range(length):
        cell = read(source + i)
        is_valid = <uint8_t>(<Bits>(cell & compared) != nodata) & (<Bits>(cell & size) <= infinity)
        if masked:
            is_valid &= mask[i] == 0
        valid[i] = is_valid
        if fills:
            filled[i] = cell if is_valid else filler


cdef void sift(const Kernel* kernel, const Row* row, Bits* source) noexcept nogil:
    """From cells and perhaps their mask, to 1 for each valid one and perhaps the cells filled."""
    if kernel.constants.sift.masked and kernel.constants.sift.fills:
        sift_row(True, True, kernel, row, source)
    elif kernel.constants.sift.masked:
        sift_row(True, False, kernel, row, source)
    elif kernel.constants.sift.fills:
        sift_row(False, True, kernel, row, source)
    else:
        sift_row(False, False, kernel, row, source)


cdef void enough(const Kernel* kernel, const Row* row, Bits* counts) noexcept nogil:
    cdef Bits least = <Bits>kernel.constants.enough.least
    cdef uint8_t* present = <uint8_t*>row.targets[0]
    cdef Py_ssize_t length = row.length, i
    counts = <Bits*>row.sources[0]
    for i in range(length):
        present[i] = counts[i] >= least


cdef void mark(const Kernel* kernel, const Row* row, Bits* source) noexcept nogil:
    """The sources are the results and whether each is present."""
    cdef Bits filler = <Bits>kernel.constants.mark.filler, cell
    cdef uint8_t* present = <uint8_t*>row.sources[1]
    cdef Bits* target = <Bits*>row.targets[0]
    cdef Py_ssize_t length = row.length, i
    source = <Bits*>row.sources[0]
    for i in range(length):
        cell = read(source + i)
        write(target + i, cell if present[i] else filler)


cdef void choose(const Kernel* kernel, const Row* row) noexcept nogil:
    """As `mark` for indices, with a third source in place of the filler."""
    cdef int64_t* source = <int64_t*>row.sources[0]
    cdef uint8_t* present = <uint8_t*>row.sources[1]
    cdef int64_t* others = <int64_t*>row.sources[2]
    cdef int64_t* target = <int64_t*>row.targets[0]
    cdef int64_t index, other
    cdef Py_ssize_t length = row.length, i
    for i in range(length):
        index, other = source[i], others[i]
        write(target + i, index if present[i] else other)


KERNELS["holes"] = {"choose": <size_t>&choose}


cdef enter_width(Bits* bits):
    cdef void (*typed)(const Kernel*, const Row*, Bits*) noexcept nogil
    typed = sift
    register("holes", "sift", str(sizeof(Bits)), <size_t>typed)
    typed = enough
    register("holes", "enough", str(sizeof(Bits)), <size_t>typed)
    typed = mark
    register("holes", "mark", str(sizeof(Bits)), <size_t>typed)


enter_width(<int8_t*>NULL)
enter_width(<int16_t*>NULL)
enter_width(<int32_t*>NULL)
enter_width(<int64_t*>NULL)
