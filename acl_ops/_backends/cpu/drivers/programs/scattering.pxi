"""The drivers of backward passes in which each gradient goes to one cell.

They scatter, so their cost does not grow with the window. No instruction set can add to scattered
cells in a vector, if several lanes may name the same one.
"""

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memset

from acl_ops._backends.cpu.drivers.scratch cimport claim, member
from acl_ops._backends.cpu.kernels.calls cimport block, moved
from acl_ops._backends.cpu.kernels.watch cimport stops_before
from acl_ops._backends.cpu.records.structs cimport (
    WINDOW_AXES, Box, Folding, Port, ReducedAxis, Scattering, Strides
)

ctypedef fused Gradient:
    float
    double


# A tile's sums. `data` is that of its first cell, and the others are along each axis of a Box.
cdef struct Sums:
    char* data
    Py_ssize_t first[<int>WINDOW_AXES]
    Py_ssize_t count[<int>WINDOW_AXES]


cdef class ScatterProgram(Program):
    """Adds each window's gradient to the cell that its index names, if that is in the tile.

    The ports are the result, the gradient and the indices.
    """

    cdef Scattering plan

    def __init__(self, tiling, *, plan):
        super().__init__(**tiling)
        self.plan = plan

    cdef void run_tile(self, const Tile* tile, char* scratch) noexcept nogil:
        cdef const Scattering* plan = &self.plan
        cdef const Port* out = &self.ports[0]
        cdef Box box = tile.box
        cdef Py_ssize_t size = out.lane_size, plane, row, earliest, unwatched = 0
        cdef Py_ssize_t window[<int>WINDOW_AXES]
        cdef Py_ssize_t low[<int>WINDOW_AXES]
        cdef Py_ssize_t high[<int>WINDOW_AXES]
        cdef Sums sums
        cdef int axis
        sums.data = <char*>memset(claim(scratch, plan.sums, plan.sums.size), 0, plan.sums.size)
        sums.data += plan.corner * size
        sums.first[0], sums.first[1], sums.first[2] = tile.plane, tile.row, tile.column
        sums.count[0], sums.count[1], sums.count[2] = box.planes, box.rows, box.columns
        for axis in range(<int>WINDOW_AXES):
            earliest = sums.first[axis] - (plan.axes[axis].size - 1) * plan.axes[axis].dilation
            low[axis] = windows_before(&plan.axes[axis], earliest)
            high[axis] = windows_before(&plan.axes[axis], sums.first[axis] + sums.count[axis])
        box.planes, box.rows, box.columns = 1, 1, high[2] - low[2]
        for plane in range(low[0], high[0] if box.columns > 0 else 0):
            for row in range(low[1], high[1]):
                if stops_before(tile.watch, box.columns * box.channels, &unwatched):
                    return
                window[0], window[1], window[2] = plane, row, low[2]
                self.scatter_row(tile, window, box, &sums, scratch)
        write(
            out, block(sums.data, plan.steps[1] * size, plan.steps[0] * size), tile.box,
            part_of(out, tile.arrays[0].origin, tile.row, tile.column), scratch, plan.spare
        )

    cdef void scatter_row(
        self, const Tile* tile, const Py_ssize_t* window, Box box, const Sums* sums, char* scratch
    ) noexcept nogil:
        """Stage and scatter a `box` of one row of windows, from that `window` on."""
        cdef const Scattering* plan = &self.plan
        cdef const Port* port
        cdef char* staged[2]
        cdef int source
        for source in range(2):
            port = &self.ports[source + 1]
            staged[source] = claim(
                scratch, member(&plan.staged, source), box.columns * box.channels * port.lane_size
            )
            read(
                port,
                moved(
                    part_of(port, tile.arrays[source + 1].origin, window[1], window[2]),
                    (window[0] - tile.plane) * port.strides.plane
                ),
                tile.arrays[source + 1].end, box, block(staged[source], 0, 0), scratch, plan.spare,
                NULL
            )
        if self.ports[0].lane_size == sizeof(float):
            scatter(plan, window, box, sums, <float*>staged[0], staged[1])
        else:
            scatter(plan, window, box, sums, <double*>staged[0], staged[1])


cdef inline Py_ssize_t windows_before(const ReducedAxis* axis, Py_ssize_t cell) noexcept nogil:
    """How many windows begin before a cell."""
    return min(pieces(max(cell + axis.before, 0), axis.stride), axis.outputs)


cdef inline void scatter(
    const Scattering* plan, const Py_ssize_t* window, Box box, const Sums* sums,
    const Gradient* slopes, const char* indices
) noexcept nogil:
    if plan.has_byte_indices:
        scatter_by_table(plan, window, box, sums, slopes, <const uint8_t*>indices)
    else:
        scatter_by_digits(plan, window[0], box, sums, slopes, <const int64_t*>indices)


cdef void scatter_by_table(
    const Scattering* plan, const Py_ssize_t* window, Box box, const Sums* sums,
    const Gradient* slopes, const uint8_t* indices
) noexcept nogil:
    """The sums have a margin, which takes what falls outside the tile."""
    cdef Gradient* first_tap = <Gradient*>sums.data
    cdef Py_ssize_t stride = plan.axes[2].stride, start, _column, channel
    cdef uint8_t own = 0, advance = <uint8_t>(stride * plan.weights[2])
    cdef int axis
    for axis in range(<int>WINDOW_AXES):
        start = start_of(&plan.axes[axis], window[axis])
        first_tap += (start - sums.first[axis]) * plan.steps[axis]
        own += <uint8_t>(start * plan.weights[axis])
    for _column in range(box.columns):
        for channel in range(box.channels):
            first_tap[plan.taps[<uint8_t>(indices[channel] - own)] + channel] += slopes[channel]
        slopes, indices = slopes + box.channels, indices + box.channels
        first_tap, own = first_tap + stride * box.channels, own + advance


cdef void scatter_by_digits(
    const Scattering* plan, Py_ssize_t plane, Box box, const Sums* sums, const Gradient* slopes,
    const int64_t* indices
) noexcept nogil:
    """Divisions take each index apart into its cell along each axis."""
    cdef Py_ssize_t place, cell, _column, channel
    cdef uint64_t rest
    cdef int digit, axis
    for _column in range(box.columns):
        for channel in range(box.channels):
            rest, place = indices[channel], channel
            for digit in range(<int>WINDOW_AXES):
                axis, cell = plan.digit_axes[digit], plane
                if plan.weights[axis]:
                    cell, rest = rest // plan.weights[axis], rest % plan.weights[axis]
                cell -= sums.first[axis]
                if not 0 <= cell < sums.count[axis]:
                    break
                place += cell * plan.steps[axis]
            else:
                (<Gradient*>sums.data)[place] += slopes[channel]
        slopes, indices = slopes + box.channels, indices + box.channels


cdef class FoldProgram(Program):
    """Adds the gradient of each of a border's cells to that of the cell which it copied.

    The ports are the result and the gradient with its border. Both are floats of one dtype, and
    a tile has all the cells of the axes with a border.
    """

    cdef Folding plan

    def __init__(self, tiling, *, plan):
        super().__init__(**tiling)
        self.plan = plan

    cdef void run_tile(self, const Tile* tile, char* scratch) noexcept nogil:
        cdef const ReducedAxis* axes = self.plan.axes
        cdef Strides to = self.ports[0].strides, of = self.ports[1].strides
        cdef Py_ssize_t planes = axes[0].outputs - axes[0].length + tile.box.planes
        cdef Py_ssize_t plane, row, column, count, unwatched = 0
        cdef Py_ssize_t interior = axes[2].before
        cdef bint has_input
        cdef char* source
        cdef char* target
        for plane in range(planes):
            for row in range(axes[1].outputs):
                if stops_before(tile.watch, axes[2].outputs * tile.box.channels, &unwatched):
                    return
                source = tile.arrays[1].origin + plane * of.plane + row * of.row
                target = tile.arrays[0].origin + self.cell_of(0, plane) * to.plane
                target += self.cell_of(1, row) * to.row
                column, has_input = 0, self.is_input(0, plane) and self.is_input(1, row)
                while column < axes[2].outputs:
                    count = axes[2].length if column == interior else 1
                    if column != interior or not has_input:
                        self.add_pixels(
                            target + self.cell_of(2, column) * to.column,
                            source + column * of.column, count
                        )
                    column += count

    cdef inline bint is_input(self, int axis, Py_ssize_t place) noexcept nogil:
        return 0 <= place - self.plan.axes[axis].before < self.plan.axes[axis].length

    cdef inline Py_ssize_t cell_of(self, int axis, Py_ssize_t place) noexcept nogil:
        cdef Py_ssize_t cell = place - self.plan.axes[axis].before
        if self.is_input(axis, place):
            return cell
        return original(self.plan.edge, cell, self.plan.axes[axis].length)

    cdef inline void add_pixels(self, char* target, char* source, Py_ssize_t count) noexcept nogil:
        cdef Strides to = self.ports[0].strides, of = self.ports[1].strides
        cdef Py_ssize_t size = self.ports[0].itemsize, channels = self.whole.channels
        cdef Py_ssize_t column, channel
        if self.ports[0].packed and self.ports[1].packed:
            add(target, source, count * channels * size, size)
            return
        for column in range(count):
            for channel in range(channels):
                add(
                    target + column * to.column + channel * to.channel,
                    source + column * of.column + channel * of.channel, size, size
                )
