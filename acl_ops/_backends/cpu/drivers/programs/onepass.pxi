"""The driver of the kernels in kernels/onepass."""

from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from acl_ops._backends.cpu.drivers.scratch cimport claim, claim_rows
from acl_ops._backends.cpu.kernels.calls cimport Band, BandFunction, Block, Pick, block, moved
from acl_ops._backends.cpu.records.structs cimport (
    FILLER_BYTES, MIRROR, REPLICATE, Averaging, Box, Edge, OnePass, Port, ReducedAxis
)


cdef struct OnePassState:
    bint has_filler
    Tables tables


cdef class OnePassProgram(Program):
    """The ports are the input, and one or two results. The tables are those of a Band."""

    cdef OnePass plan
    cdef Averaging averaging
    cdef bytes filler, masks, picks, shuffles
    cdef vector[int32_t] originals
    cdef Band band

    def __init__(self, tiling, *, plan, averaging, filler, masks, picks, shuffles, lists_originals):
        super().__init__(**tiling)
        self.state_bytes = sizeof(OnePassState)
        self.plan = plan
        if averaging:
            self.averaging = averaging
        self.filler, self.masks, self.picks, self.shuffles = filler, masks, picks, shuffles
        cdef Band* band = &self.band
        if lists_originals:
            self.list_originals()
        band.running = &self.plan.kernel.constants.running
        band.masks, band.shuffles = self.masks, self.shuffles
        band.picks = <Pick*><char*>self.picks if picks else NULL
        band.channels = self.whole.channels
        band.width = self.plan.columns.length * band.channels
        band.length = self.whole.columns * band.channels
        band.row_taps, band.row_dilation = self.plan.rows.size, self.plan.rows.dilation
        band.column_taps, band.column_dilation = self.plan.columns.size, self.plan.columns.dilation
        band.left, band.filler = self.plan.columns.before, self.filler
        band.row_stride, band.column_stride = self.plan.rows.stride, self.plan.columns.stride
        band.row_weight, band.column_weight = self.plan.row_weight, self.plan.column_weight
        band.index_size = self.ports.back().itemsize
        band.replicates, band.mirrors = self.plan.edge == REPLICATE, self.plan.edge == MIRROR
        band.divisor = self.plan.divisor
        band.lanes_pitch, band.mask_pitch = self.plan.lanes_pitch, self.plan.mask_pitch

    cdef int list_originals(self) except -1:
        """Make the table of that name in Band."""
        add_originals(self.originals, self.plan.edge, &self.plan.rows, 1)
        add_originals(self.originals, self.plan.edge, &self.plan.columns, self.whole.channels)
        self.band.originals = self.originals.data()
        return 0

    cdef OnePassProgram twin(self):
        """A copy that shares the tables."""
        cdef OnePassProgram twin = OnePassProgram.__new__(OnePassProgram)
        self.copy_tiling(twin)
        twin.state_bytes, twin.plan, twin.averaging = self.state_bytes, self.plan, self.averaging
        twin.filler, twin.masks, twin.picks = self.filler, self.masks, self.picks
        twin.shuffles, twin.band = self.shuffles, self.band
        twin.band.running = &twin.plan.kernel.constants.running
        return twin

    cdef void run_tile(self, const Tile* tile, char* scratch) noexcept nogil:
        cdef const OnePass* plan = &self.plan
        cdef const Port* out = &self.ports[1]
        cdef OnePassState* state = <OnePassState*>scratch
        cdef Band band = self.band
        cdef Block result = part_of(out, tile.arrays[1].origin, tile.row, 0), made
        cdef Py_ssize_t start = start_of(&plan.rows, tile.row), size = band.length * plan.made_size
        cdef bint averages = self.averaging.divide.function != 0
        band.planes, band.rows, band.ahead = tile.box.planes, tile.box.rows, tile.ahead
        band.follows, band.first_row = tile.follows, start
        band.top = max(-start, 0)
        band.bottom = min(end_of(&plan.rows, tile.row + band.rows - 1), plan.rows.length) - start
        band.source = rows_to_read(plan, &self.ports[0], tile, start + band.top, &band, scratch)
        band.source = moved(band.source, -band.top * band.source.row)
        band.lanes = claim(scratch, plan.lanes, band.planes * plan.lanes_pitch)
        band.filler_row = claim(scratch, plan.filler_row, plan.filler_row.size)
        if not state.has_filler:
            repeat(
                band.filler_row, plan.stored_filler, FILLER_BYTES,
                plan.filler_row.size // FILLER_BYTES
            )
            state.has_filler = True
        band.filler_row += plan.overread

        band.target = block(result.data, result.row if band.rows > 1 else size, band.rows * size)
        if plan.made.size:
            band.target = claim_rows(scratch, plan.made, band.planes, band.rows, size)
        if self.ports.size() > 2:
            band.second = part_of(&self.ports[2], tile.arrays[2].origin, tile.row, 0).data
            band.first_index = start * band.row_weight
        (<BandFunction>plan.kernel.function)(&band)
        made = band.target
        if averages:
            made = result
            if not is_direct(out):
                size = band.length * out.lane_size
                made = claim_rows(scratch, plan.means, band.planes, band.rows, size)
            average(&self.averaging, tile, scratch, &state.tables, band.target, band.target, made)
        if made.data != result.data:
            write(out, made, tile.box, result, scratch, plan.spare)


cdef int add_originals(
    vector[int32_t]& table, Edge edge, const ReducedAxis* axis, Py_ssize_t channels
) except -1:
    cdef Py_ssize_t place, cell, channel
    for place in range(-axis.before, axis.outputs + axis.size - 1 - axis.before - axis.length):
        cell = original(edge, place if place < 0 else axis.length + place, axis.length)
        for channel in range(channels):
            table.push_back(cell * channels + channel)
    return 0


cdef Block rows_to_read(
    const OnePass* plan, const Port* port, const Tile* tile, Py_ssize_t first, const Band* band,
    char* scratch
) noexcept nogil:
    """In place, unless the kernel would stray outside the array or cannot take its layout."""
    cdef Block source = part_of(port, tile.arrays[0].origin, first, 0), stage
    cdef Py_ssize_t size = band.width * port.itemsize
    cdef Box box = tile.box
    box.rows, box.columns = band.bottom - band.top, plan.columns.length
    if (
        port.packed
        and (source.row == size or box.rows == 1 or not plan.joins_rows)
        and first_row(source, box) - tile.arrays[0].start >= plan.overread
        and tile.arrays[0].end - last_row(source, box) >= size + plan.overread
    ):
        return source
    stage = block(NULL, size, box.rows * size)
    stage.data = claim(scratch, plan.stage, box.planes * stage.plane + 2 * plan.overread)
    stage.data += plan.overread
    read(port, source, tile.arrays[0].end, box, stage, scratch, plan.spare, NULL)
    return stage
