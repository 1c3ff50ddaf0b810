"""Extremes of floats with their indices, in one pass. Taps compete in row-major order."""

from libc.stdint cimport int64_t, uint8_t

from acl_ops._backends.cpu.kernels.calls cimport Band, row_at
from acl_ops._backends.cpu.kernels.lookahead cimport Lookahead, fetch_lines
from acl_ops._backends.cpu.kernels.recipes cimport (
    Best, MaxBfloat16, MaxFloat16, MaxFloat32, MaxFloat64, MinBfloat16, MinFloat16, MinFloat32,
    MinFloat64, better, blend, candidate, cells_before, cells_between, cells_in_vector, even_cells,
    odd_cells, offsets_of, put_indices, source_size
)
from acl_ops._backends.cpu.kernels.vectors cimport VECTOR_BYTES, Vec, in_order, load, store_as

ctypedef fused FloatMax:
    MaxFloat16
    MaxBfloat16
    MaxFloat32
    MaxFloat64
    MinFloat16
    MinBfloat16
    MinFloat32
    MinFloat64


cdef inline void put_best(
    FloatMax* how, const Band* band, Py_ssize_t at, Best best, Py_ssize_t count, int64_t first,
    int64_t step
) noexcept nogil:
    """`at` counts the elements of the band's results."""
    cdef Py_ssize_t size = source_size(how)
    store_as(<uint8_t*>band.target.data + at * size, best.stored, count * size)
    put_indices(how, band.second + at * band.index_size, band.index_size, best, count, first, step)


cdef inline Best best_of_pixels(
    FloatMax* how, const Band* band, char* source, Py_ssize_t rows, Py_ssize_t columns
) noexcept nogil:
    cdef Py_ssize_t step = band.channels * source_size(how), row, column
    cdef Best best = candidate(how, load(<uint8_t*>source), offsets_of(how, 0))
    for row in range(rows):
        for column in range(0 if row else 1, columns):
            best = better(how, best, candidate(
                how, load(<uint8_t*>source + row * band.source.row + column * step),
                offsets_of(how, row * band.row_weight + column * band.column_weight)
            ))
    return best


cdef void pixels(const Band* given, FloatMax* how) noexcept nogil:
    """Undilated windows of pixels that are a vector or more. Nothing else is read."""
    cdef Band band = given[0]
    cdef Lookahead reading = band.ahead[0], writing = band.ahead[1]
    cdef Py_ssize_t full = cells_in_vector(how), channels = band.channels, made = 0
    cdef Py_ssize_t width = band.width // channels, plane, row, column, top, left, rows, columns, at
    cdef int64_t first
    cdef char* source
    cdef Best best
    for plane in range(band.planes):
        for row in range(band.rows):
            top = max(row * band.row_stride, band.top)
            rows = min(row * band.row_stride + band.row_taps, band.bottom) - top
            for column in range(band.length // channels):
                left = column * band.column_stride - band.left
                columns = min(left + band.column_taps, width) - max(left, 0)
                left, at = max(left, 0), 0
                first = band.first_index + top * band.row_weight + left * band.column_weight
                while at < channels:
                    at = min(at, channels - full)
                    source = row_at(band.source, plane, top)
                    source += (left * channels + at) * source_size(how)
                    fetch_lines(&reading, 4 * VECTOR_BYTES)
                    fetch_lines(&writing, VECTOR_BYTES)
                    if rows == 3 and columns == 3:
                        best = best_of_pixels(how, &band, source, 3, 3)
                    else:
                        best = best_of_pixels(how, &band, source, rows, columns)
                    put_best(how, &band, made + at, best, full, first, 0)
                    at += full
                made += channels


cdef inline Best best_of_row(
    FloatMax* how, int taps, const Band* band, char* source, Py_ssize_t rest, bint at_edge,
    int64_t offset
) noexcept nogil:
    """`source` is the first window's second last tap, and the row has `rest` cells from there."""
    cdef Py_ssize_t full = cells_in_vector(how), size = source_size(how)
    cdef Vec[uint8_t] a = load(<uint8_t*>source), b = load(<uint8_t*>source + VECTOR_BYTES)
    cdef Vec[uint8_t] middle = offsets_of(how, offset), earlier, offsets
    if rest < 2 * full:
        earlier = load(<uint8_t*>band.filler_row)
        a = blend(cells_between(how, 0, rest), a, earlier)
        b = blend(cells_between(how, 0, rest - full), b, earlier)
    a, b = in_order(even_cells(how, a, b)), in_order(odd_cells(how, a, b))
    cdef Best best = candidate(how, a, middle)
    if taps == 3:
        # At the edge, the first cell stands in for the padding before it.
        earlier = load(<uint8_t*>source - VECTOR_BYTES + at_edge * size)
        offsets = offsets_of(how, offset - band.column_weight)
        if at_edge:
            offsets = cells_before(how, middle, offsets)
        best = better(how, candidate(how, cells_before(how, earlier, b), offsets), best)
    return better(how, best, candidate(how, b, offsets_of(how, offset + band.column_weight)))


cdef inline void halve_indexed(FloatMax* how, int taps, const Band* given) noexcept nogil:
    cdef Band band = given[0]
    cdef Lookahead reading = band.ahead[0], writing = band.ahead[1]
    cdef Py_ssize_t full = cells_in_vector(how), skip = taps == 3 and not band.left, made = 0
    cdef Py_ssize_t total = band.planes * band.rows * band.length
    cdef Py_ssize_t plane, row, top, rows, at, cell, tap
    cdef int64_t first
    cdef char* source
    cdef Best best
    for plane in range(band.planes):
        for row in range(band.rows):
            top, at = max(2 * row, band.top), 0
            rows = min(2 * row + taps, band.bottom) - top
            while at < band.length:
                fetch_lines(&reading, 4 * VECTOR_BYTES)
                fetch_lines(&writing, VECTOR_BYTES)
                cell = 2 * at + skip
                source = row_at(band.source, plane, top) + cell * source_size(how)
                best = best_of_row(how, taps, &band, source, band.width - cell, cell == 0, 0)
                for tap in range(1, taps):
                    if tap < rows:
                        best = better(how, best, best_of_row(
                            how, taps, &band, source + tap * band.source.row, band.width - cell,
                            cell == 0, tap * band.row_weight
                        ))
                first = band.first_index + top * band.row_weight + cell * band.column_weight
                # Lanes that are no results land on later ones, which have yet to be made.
                if made + at + full <= total:
                    put_best(how, &band, made + at, best, full, first, 2 * band.column_weight)
                else:
                    put_best(
                        how, &band, made + at, best, total - made - at, first,
                        2 * band.column_weight
                    )
                at += full
            made += band.length


cdef void halving_indexed(const Band* band, FloatMax* how) noexcept nogil:
    """Of the windows that boxes.pxi's `halving` takes."""
    if band.row_taps == 2:
        halve_indexed(how, 2, band)
    else:
        halve_indexed(how, 3, band)


cdef enter_indexed(str name, FloatMax* how):
    cdef void (*typed)(const Band*, FloatMax*) noexcept nogil
    typed = halving_indexed
    register("indices", "halving", name, <size_t>typed)
    typed = pixels
    register("indices", "pixels", name, <size_t>typed)


enter_indexed("max float16", <MaxFloat16*>NULL)
enter_indexed("max bfloat16", <MaxBfloat16*>NULL)
enter_indexed("max float32", <MaxFloat32*>NULL)
enter_indexed("max float64", <MaxFloat64*>NULL)
enter_indexed("min float16", <MinFloat16*>NULL)
enter_indexed("min bfloat16", <MinBfloat16*>NULL)
enter_indexed("min float32", <MinFloat32*>NULL)
enter_indexed("min float64", <MinFloat64*>NULL)
