"""Fits jobs to arrays of other sizes, in microseconds."""

from functools import partial

cimport cython
cimport numpy as cnp
from libc.stdlib cimport llabs
from libcpp.vector cimport vector

from acl_ops._backends.cpu.records.constants cimport CACHE_LINE
from acl_ops._backends.cpu.records.structs cimport (
    CELLS, INDICES, RESULTS, WINDOW_AXES, Box, FedAxis, Feed, Strides
)

ctypedef vector[cnp.npy_intp] Lengths


# An array that a stage reads or makes. `offset` is that of a temporary one in the job's own.
cdef struct Placed:
    Lengths shape
    Lengths strides
    Py_ssize_t offset


@cython.final
cdef class ResizableJob:
    """A job whose lengths and strides are not yet known.

    The `stages` are planning's ResizableStages. They number their values as `itemsizes` does:
    first the arrays of the `model` job, and then temporary ones. All values have the axes of
    `order`, from slowest to fastest. It takes inputs within `length_ranges` and `cell_range`,
    unless there are `round_axes` and all those are multiples of `round_side` long. The arrays that
    are `gathered` count as copied.

    `tuned` makes the job that is tuned to a shape and some strides. That has the mending, and takes
    over after so many `uses`, or never if that is None.
    """

    cdef Job model
    cdef tuple stages
    cdef vector[Py_ssize_t] itemsizes
    cdef vector[int] order, round_axes, gathered
    cdef vector[Py_ssize_t] least_lengths, most_lengths
    cdef Py_ssize_t least_cells, most_cells, round_side, uses
    cdef object tuned

    def __init__(
        self, *, model, stages, itemsizes, order, length_ranges, cell_range, round_axes, round_side,
        gathered, tuned, uses
    ):
        self.gathered = gathered
        self.round_axes, self.round_side = round_axes, round_side
        self.model, self.stages, self.itemsizes = model, tuple(stages), itemsizes
        self.order, self.tuned, self.uses = order, tuned, -1 if uses is None else uses
        self.least_lengths = [lengths.start for lengths in length_ranges]
        self.most_lengths = [lengths.stop - 1 for lengths in length_ranges]
        self.least_cells, self.most_cells = cell_range.start, cell_range.stop - 1

    def sized(self, tuple shape, tuple strides):
        """The job for inputs of this shape, or None if this is not the one for them.

        `strides` has those of each input, and then those of the results unless they are new.
        """
        cdef vector[Placed] values = vector[Placed](self.itemsizes.size())
        cdef Job job = self.model.twin()
        cdef Program program
        cdef Py_ssize_t number
        for number in range(len(strides)):
            values[number].strides = strides[number]
        for number in range(job.inputs):
            values[number].shape = shape
        if not self.takes(&values[0]):
            return None
        job.programs, job.tiles, job.temporary_bytes = [], 0, 0
        for stage in self.stages:
            if isinstance(stage.program, OnePassProgram):
                program = self.sized_box_filter(stage, values, job)
            elif isinstance(stage.program, SeriesProgram):
                program = self.sized_series(stage, values, job)
            else:
                program = self.sized_stage(stage, values, job)
            if program is None:
                return None
            job.programs.append(program)
            job.tiles += program.tiles
        for number in range(<Py_ssize_t>job.byte_ranges.size()):
            job.byte_ranges[number] = byte_range(&values[number], self.itemsizes[number])
            if number >= job.inputs:
                job.shapes[number - job.inputs] = values[number].shape
                job.strides[number - job.inputs] = values[number].strides
        for number in self.gathered:
            job.copied_bytes += size_of(&values[number]) * self.itemsizes[number]
        job.tuned, job.successor = partial(self.tuned, shape, strides), []
        job.uses_left = self.uses
        return job

    cdef bint takes(self, const Placed* x) noexcept:
        """Whether the first input's lengths are within the ranges, and its axes lie in order."""
        cdef Py_ssize_t cells = 1, slower = -1, length, stride
        cdef bint is_round = not self.round_axes.empty()
        for axis in self.round_axes:
            is_round = is_round and x.shape[axis] % self.round_side == 0
        for axis in self.order:
            length, stride = x.shape[axis], llabs(x.strides[axis])
            if not self.least_lengths[axis] <= length <= self.most_lengths[axis]:
                return False
            if length > 1:
                if not stride or 0 <= slower <= stride:
                    return False
                slower, cells = stride, cells * length
            if cells > self.most_cells:
                return False
        return cells >= self.least_cells and not is_round

    cdef TileProgram sized_stage(self, stage, vector[Placed]& values, Job job):
        """The stage's program, or None if a row of some array does not lie as it expects."""
        cdef TileProgram program = (<TileProgram>stage.program).twin()
        cdef vector[int] ports = stage.values, box_axes = stage.box_axes, outer = stage.outer_axes
        cdef Lengths shape = values[ports[0]].shape
        cdef Py_ssize_t weights[<int>WINDOW_AXES]
        cdef Py_ssize_t tiles = 1, weight = 1, sources = stage.sources, place
        cdef size_t i, port
        cdef FedAxis* fed
        cdef Feed* feed
        weights[0] = weights[1] = weights[2] = 0
        for number, place in stage.places:
            fed = &program.plan.axes[place]
            size_axis(fed, stage.window(number, shape[box_axes[place]]))
            shape[box_axes[place]], tiles = fed.window.outputs, tiles * fed.tiles
            if number is not None:
                weights[place], weight = weight, weight * fed.window.length
        for port in range(<size_t>sources, ports.size()):
            self.place(&values[ports[port]], ports[port], shape, job)
        for i in range(program.feeds.size()):
            feed = &program.feeds[i]
            if feed.supply == INDICES:
                feed.cell.plane, feed.cell.row = weights[0], weights[1]
                feed.cell.column = feed.port.strides.column = weights[2]
            elif feed.supply == CELLS or feed.supply == RESULTS:
                if not set_strides(&feed.cell, &values[ports[feed.source]], box_axes):
                    return None
            feed.port.strides.plane, feed.port.strides.row = feed.cell.plane, feed.cell.row
        program.whole.columns = program.counts.columns = tiles
        for i in range(outer.size()):
            program.outer_lengths[i], tiles = shape[outer[i]], tiles * shape[outer[i]]
            for port in range(ports.size()):
                program.outer_strides[i][port] = values[ports[port]].strides[outer[i]]
        for port in range(ports.size()):
            program.offsets[port] = values[ports[port]].offset
        program.tiles, program.cost = tiles, program.cost * tiles
        return program

    cdef OnePassProgram sized_box_filter(self, stage, vector[Placed]& values, Job job):
        """The same for the `running` kernel, from the job's input to a result of that shape."""
        cdef OnePassProgram program = (<OnePassProgram>stage.program).twin()
        cdef Box* whole = &program.whole
        self.place(&values[1], 1, values[0].shape, job)
        if not cover(program, stage, values):
            return None
        program.plan.rows.length = program.plan.rows.outputs = whole.rows
        program.plan.columns.length = program.plan.columns.outputs = whole.columns
        program.plan.kernel.constants.running.height = whole.rows
        program.band.width = program.band.length = whole.columns * whole.channels
        if program.band.originals:
            program.list_originals()
        return program

    cdef SeriesProgram sized_series(self, stage, vector[Placed]& values, Job job):
        """The same for a window along the rows, from the job's input to its result."""
        cdef SeriesProgram program = (<SeriesProgram>stage.program).twin()
        cdef Lengths shape = values[0].shape
        cdef Py_ssize_t column = stage.box_axes[2]
        shape[column] += program.plan.line.outputs - program.plan.line.length
        if shape[column] < 1:
            return None
        program.plan.line.length = values[0].shape[column]
        self.place(&values[1], 1, shape, job)
        return program if cover(program, stage, values) else None

    cdef void place(self, Placed* y, size_t number, const Lengths& shape, Job job) noexcept:
        """Give a new value its shape, strides unless it has them, and any room in the temporary."""
        cdef Py_ssize_t size = self.itemsizes[number], i
        y.shape = shape
        if y.strides.empty():
            y.strides = shape
            for i in range(<Py_ssize_t>self.order.size() - 1, -1, -1):
                y.strides[self.order[i]] = size
                size *= shape[self.order[i]]
        if number >= job.byte_ranges.size():
            y.offset = job.temporary_bytes
            job.temporary_bytes += pieces(size, CACHE_LINE) * CACHE_LINE


def with_rows(Job model, down, shape, strides, Py_ssize_t row_stride, Py_ssize_t plane_stride):
    """A job of one ResamplingProgram, for an input of another height. `down` are its Terms."""
    cdef ResamplingProgram program = model.programs[0]
    cdef Job job = model.twin()
    cdef Placed x
    x.shape, x.strides = shape, strides
    job.programs = [program.with_rows(down, row_stride, plane_stride)]
    job.byte_ranges[0] = byte_range(&x, program.ports[0].itemsize)
    return job


cdef bint cover(Program program, stage, const vector[Placed]& values) except -1:
    """Fit a program with a plane to a tile, and a port for each value, to the last of those.

    Returns whether their rows lie as it expects.
    """
    cdef vector[int] box_axes = stage.box_axes, outer = stage.outer_axes
    cdef const Lengths* shape = &values.back().shape
    cdef Box* whole = &program.whole
    cdef Py_ssize_t pixel_cost = program.cost // (whole.planes * whole.rows * whole.columns)
    cdef bint takes_whole_rows = program.step.columns == whole.columns
    cdef size_t port
    if not outer.empty():
        box_axes[0] = outer[0]
    for port in range(values.size()):
        if not set_strides(&program.ports[port].strides, &values[port], box_axes):
            return False
    whole.planes = shape[0][box_axes[0]] if box_axes[0] >= 0 else 1
    whole.rows = shape[0][box_axes[1]] if box_axes[1] >= 0 else 1
    whole.columns = shape[0][box_axes[2]]
    if takes_whole_rows:
        program.step.columns = whole.columns
    program.count_tiles()
    program.cost = pixel_cost * whole.planes * whole.rows * whole.columns
    return True


cdef int size_axis(FedAxis* fed, window) except -1:
    cdef ReducedAxis* axis = &fed.window
    axis.length, axis.outputs, axis.size, axis.stride, axis.dilation = window[:5]
    axis.before, axis.after = window[5:7]
    fed.whole_window, fed.tiles = axis[0], pieces(axis.outputs, fed.outputs)
    return 0


cdef bint set_strides(Strides* cell, const Placed* x, const vector[int]& box_axes) noexcept:
    """Take the strides of planes and rows. Returns whether those within a row are the same."""
    cdef int plane = box_axes[0], row = box_axes[1], column = box_axes[2], channel = box_axes[3]
    cell.plane = x.strides[plane] if plane >= 0 else 0
    cell.row = x.strides[row] if row >= 0 else 0
    is_alike = x.shape[column] == 1 or x.strides[column] == cell.column
    return is_alike and (channel < 0 or x.strides[channel] == cell.channel)


cdef Py_ssize_t size_of(const Placed* x) noexcept:
    cdef Py_ssize_t size = 1
    cdef size_t axis
    for axis in range(x.shape.size()):
        size *= x.shape[axis]
    return size


cdef ByteRange byte_range(const Placed* x, Py_ssize_t itemsize) noexcept:
    cdef ByteRange found
    cdef size_t axis
    found.low, found.high = 0, itemsize
    for axis in range(x.shape.size()):
        found.low += min((x.shape[axis] - 1) * x.strides[axis], 0)
        found.high += max((x.shape[axis] - 1) * x.strides[axis], 0)
    return found
