"""The driver of Resample and Gather: down a tile's rows into a buffer, and then along those.

Going along a row costs more. So where rows are added, it comes first.
"""

cimport cython
cimport numpy as cnp
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

from acl_ops._backends.cpu.drivers.scratch cimport claim, claim_rows, member
from acl_ops._backends.cpu.kernels.calls cimport Block, block, moved, row_at
from acl_ops._backends.cpu.kernels.watch cimport Watch, is_stopped
from acl_ops._backends.cpu.kernels.weighing cimport (
    RowSum, RowSumFunction, TabledRows, TabledRowsFunction
)
from acl_ops._backends.cpu.records.constants cimport TERMS_IN_TURN, WIDEST_VECTOR
from acl_ops._backends.cpu.records.structs cimport Box, Port, Resampling


# A planner's Terms.
cdef struct TermTable:
    const Py_ssize_t* bounds
    const Py_ssize_t* offsets
    const char* weights
    const unsigned char* shuffles


# Lines of elements that terms refer to by their offsets: the input's rows, or a buffer's pixels.
cdef struct Lines:
    const TermTable* terms
    char* origin
    # The bytes for each unit of an offset.
    Py_ssize_t step
    Box box
    # For the input: its port, and the end of its memory. NULL for a buffer.
    const Port* port
    char* end


cdef inline char* line_of(const Lines* lines, Py_ssize_t term) noexcept nogil:
    return lines.origin + lines.terms.offsets[term] * lines.step


cdef TermTable table_of(terms) except *:
    cdef TermTable table
    table.bounds = <const Py_ssize_t*>cnp.PyArray_DATA(terms.bounds)
    table.offsets = <const Py_ssize_t*>cnp.PyArray_DATA(terms.offsets)
    table.weights = <const char*>cnp.PyArray_DATA(terms.weights)
    table.shuffles = <const unsigned char*>cnp.PyArray_DATA(terms.shuffles)
    return table


@cython.final
cdef class ResamplingProgram(Program):
    """Its ports are the input's and the result's. `down` and `along` are the planner's Terms, and
    the offsets of `down` count rows.

    The tiles that begin at one column read the input's columns from one of `starts` up to one of
    `stops`. Without `along`, those are their own.
    """

    cdef Resampling plan
    cdef tuple tables
    cdef TermTable down, along
    cdef bint has_along
    cdef vector[Py_ssize_t] starts, stops

    def __init__(self, tiling, *, plan, down, along, starts, stops):
        super().__init__(**tiling)
        self.plan, self.tables, self.starts, self.stops = plan, (down, along), starts, stops
        self.down, self.has_along = table_of(down), along is not None
        if self.has_along:
            self.along = table_of(along)

    cdef ResamplingProgram with_rows(self, down, Py_ssize_t row_stride, Py_ssize_t plane_stride):
        cdef ResamplingProgram twin = ResamplingProgram.__new__(ResamplingProgram)
        self.copy_tiling(twin)
        twin.plan, twin.starts, twin.stops = self.plan, self.starts, self.stops
        twin.along, twin.has_along = self.along, self.has_along
        twin.down, twin.tables = table_of(down), (down, self.tables[1])
        twin.ports[0].strides.row, twin.ports[0].strides.plane = row_stride, plane_stride
        twin.cost = self.cost // self.down.bounds[self.whole.rows]
        twin.cost *= twin.down.bounds[self.whole.rows]
        return twin

    cdef void run_tile(self, const Tile* tile, char* scratch) noexcept nogil:
        cdef const Resampling* plan = &self.plan
        cdef const Port* result = &self.ports[1]
        cdef Box box = tile.box
        cdef Py_ssize_t strip = tile.column // self.step.columns, start = self.starts[strip]
        cdef Py_ssize_t pixel = box.channels * result.lane_size
        cdef Block target = part_of(result, tile.arrays[1].origin, tile.row, tile.column)
        cdef Block made = target
        cdef Lines rows
        if self.whole.rows == 1:
            made.row = made.plane
        if plan.results.size:
            made = claim_rows(scratch, plan.results, box.planes, box.rows, box.columns * pixel)
        rows.terms, rows.port, rows.end = &self.down, &self.ports[0], tile.arrays[0].end
        rows.origin = tile.arrays[0].origin + start * rows.port.strides.column
        rows.step = rows.port.strides.row
        rows.box.planes = rows.box.rows = 1
        rows.box.columns, rows.box.channels = self.stops[strip] - start, box.channels
        if plan.interpolated.size:
            self.go_along_first(tile, rows, made, scratch)
        elif self.has_along and not plan.sum_of_lanes.function:
            self.copy_rows(tile, rows, made, scratch)
        else:
            self.go_down_first(tile, rows, made, scratch)
        if plan.results.size:
            write(result, made, box, target, scratch, plan.spare)

    cdef void go_down_first(
        self, const Tile* tile, Lines rows, Block made, char* scratch
    ) noexcept nogil:
        cdef const Resampling* plan = &self.plan
        cdef Box box = tile.box
        cdef Block summed = made
        cdef Py_ssize_t plane, row
        cdef TabledRows work
        if self.has_along:
            summed = claim_rows(scratch, plan.summed, box.planes, box.rows, plan.summed_pitch)
        for plane in range(box.planes):
            for row in range(box.rows):
                self.make(&rows, tile.row + row, row_at(summed, plane, row), scratch, tile.watch)
            rows.origin += rows.port.strides.plane
        if self.has_along:
            work = self.tabled_rows(tile, box.planes * box.rows, summed, made)
            self.go_along(tile, &work, scratch)

    cdef void go_along_first(
        self, const Tile* tile, Lines rows, Block made, char* scratch
    ) noexcept nogil:
        cdef const Resampling* plan = &self.plan
        cdef const Py_ssize_t* bounds = self.down.bounds + tile.row
        cdef Py_ssize_t first = self.down.offsets[bounds[0]], last = first, term, plane, row
        cdef Py_ssize_t size = rows.box.columns * rows.box.channels * self.ports[1].lane_size
        for term in range(bounds[0], bounds[tile.box.rows]):
            first, last = min(first, self.down.offsets[term]), max(last, self.down.offsets[term])
        cdef Py_ssize_t planes = tile.box.planes, count = last + 1 - first
        cdef Block cells = block(rows.origin, rows.step, rows.port.strides.plane)
        cells = moved(cells, first * rows.step)
        cdef char* furthest = max(cells.data, row_at(cells, 0, count - 1))
        cdef Block staged
        if planes > 1 or not is_direct(rows.port) or rows.end - furthest < size + WIDEST_VECTOR:
            staged = claim_rows(scratch, plan.summed, planes, count, plan.summed_pitch)
            rows.box.planes, rows.box.rows = planes, count
            read(rows.port, cells, rows.end, rows.box, staged, scratch, plan.spare, NULL)
            cells = staged
        cdef Block wide = claim_rows(
            scratch, plan.interpolated, planes, count, plan.interpolated_pitch
        )
        cdef TabledRows work = self.tabled_rows(tile, planes * count, cells, wide)
        self.go_along(tile, &work, scratch)
        rows.port = NULL
        rows.step, rows.box.columns = wide.row, tile.box.columns
        for plane in range(planes):
            rows.origin = row_at(wide, plane, -first)
            for row in range(tile.box.rows):
                self.make(&rows, tile.row + row, row_at(made, plane, row), scratch, tile.watch)

    cdef void copy_rows(
        self, const Tile* tile, Lines rows, Block made, char* scratch
    ) noexcept nogil:
        """Make a Gather's tile. An input's row is read where it lies, and only once."""
        cdef Py_ssize_t pixel = tile.box.channels * self.ports[1].lane_size, plane, row
        cdef Py_ssize_t reach = rows.box.columns * pixel + WIDEST_VECTOR
        cdef const Py_ssize_t* offsets = self.down.offsets + tile.row
        cdef char* staged = claim(scratch, self.plan.summed, reach)
        cdef TabledRows work = self.tabled_rows(tile, 1, block(staged, 0, 0), made)
        # The tables' offsets count from column 0, which lies so many bytes before the tile's cells.
        cdef Py_ssize_t skipped = staged - work.source.data
        cdef char* cells
        for plane in range(tile.box.planes):
            for row in range(tile.box.rows):
                cells, work.target.data = line_of(&rows, tile.row + row), row_at(made, plane, row)
                if row and offsets[row] == offsets[row - 1]:
                    memcpy(work.target.data, work.target.data - made.row, tile.box.columns * pixel)
                    continue
                if not is_direct(rows.port) or rows.end - cells < reach:
                    cells = staged
                    self.stage(&rows, tile.row + row, cells, scratch)
                work.source.data = cells - skipped
                self.go_along(tile, &work, scratch)
            rows.origin += rows.port.strides.plane

    cdef TabledRows tabled_rows(
        self, const Tile* tile, Py_ssize_t count, Block source, Block target
    ) noexcept nogil:
        """So many rows of results, from rows that begin at the tile's first cell."""
        cdef Py_ssize_t pixel = tile.box.channels * self.ports[1].lane_size
        cdef TabledRows work
        work.rows, work.target = count, target
        work.source = moved(source, -self.starts[tile.column // self.step.columns] * pixel)
        if self.plan.along.function:
            work.length = tile.box.columns * pixel // self.plan.unit
            work.channels = pixel // self.plan.unit
            work.bounds = self.along.bounds + tile.column * pixel // self.plan.bytes_per_bound
            work.offsets, work.weights = self.along.offsets, self.along.weights
            work.shuffles = self.along.shuffles
        return work

    cdef inline void go_along(
        self, const Tile* tile, const TabledRows* work, char* scratch
    ) noexcept nogil:
        if self.plan.along.function:
            (<TabledRowsFunction>self.plan.along.function)(work)
        else:
            self.make_pixels(tile, work, scratch)

    cdef void make_pixels(
        self, const Tile* tile, const TabledRows* work, char* scratch
    ) noexcept nogil:
        """Go along rows without a kernel, by taking each pixel as a line."""
        cdef Py_ssize_t pixel = tile.box.channels * self.ports[1].lane_size, row, column
        cdef Lines pixels
        pixels.terms, pixels.box = &self.along, tile.box
        pixels.port = NULL
        pixels.step = 1
        pixels.box.columns = 1
        for row in range(work.rows):
            pixels.origin = row_at(work.source, 0, row)
            for column in range(tile.box.columns):
                self.make(
                    &pixels, tile.column + column, row_at(work.target, 0, row) + column * pixel,
                    scratch, tile.watch
                )

    cdef inline void make(
        self, const Lines* lines, Py_ssize_t output, char* target, char* scratch, Watch* watch
    ) noexcept nogil:
        """Make one output's line: a weighted sum of some others, or a copy of one."""
        cdef Py_ssize_t first = lines.terms.bounds[output], stop = lines.terms.bounds[output + 1]
        cdef Py_ssize_t size = lines.box.columns * lines.box.channels * self.ports[1].lane_size
        if first == stop:
            memset(target, 0, size)
        elif self.plan.sum_of_lanes.function:
            self.add_up(lines, first, stop, target, 0, scratch, watch)
        elif lines.port:
            self.stage(lines, first, target, scratch)
        else:
            memcpy(target, line_of(lines, first), size)

    cdef void add_up(
        self, const Lines* lines, Py_ssize_t first, Py_ssize_t stop, char* target, int depth,
        char* scratch, Watch* watch
    ) noexcept nogil:
        """A long sum is that of its halves, so that rounding errors do not pile up."""
        cdef const Resampling* plan = &self.plan
        cdef Py_ssize_t lane_size = self.ports[1].lane_size, term, middle = (first + stop) // 2
        cdef size_t function = plan.sum_of_cells.function if lines.port else 0
        cdef bint stages = lines.port and not function
        cdef float[2] float_ones = [1, 1]
        cdef double[2] double_ones = [1, 1]
        cdef char* line
        cdef RowSum work
        work.target, work.length = target, lines.box.columns * lines.box.channels
        if stop - first > (plan.staged.count if stages else <Py_ssize_t>TERMS_IN_TURN):
            if is_stopped(watch):
                return
            line = claim(scratch, member(&plan.halves, depth), work.length * lane_size)
            self.add_up(lines, first, middle, target, depth, scratch, watch)
            self.add_up(lines, middle, stop, line, depth + 1, scratch, watch)
            work.count, work.rows[0], work.rows[1], function = 2, target, line, 0
            work.weights = <char*>float_ones if lane_size == sizeof(float) else <char*>double_ones
        else:
            work.count, work.weights = stop - first, lines.terms.weights + first * lane_size
            for term in range(work.count):
                line = line_of(lines, first + term)
                if stages:
                    line = claim(scratch, member(&plan.staged, term), work.length * lane_size)
                    self.stage(lines, first + term, line, scratch)
                work.rows[term] = line
        (<RowSumFunction>(function or plan.sum_of_lanes.function))(&work)

    cdef void stage(
        self, const Lines* rows, Py_ssize_t term, char* target, char* scratch
    ) noexcept nogil:
        cdef Block source = block(line_of(rows, term), 0, 0)
        read(
            rows.port, source, rows.end, rows.box, block(target, 0, 0), scratch, self.plan.spare,
            NULL
        )
