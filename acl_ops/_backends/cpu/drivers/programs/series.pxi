"""The driver of the kernels that take a Series."""

from acl_ops._backends.cpu.drivers.scratch cimport claim
from acl_ops._backends.cpu.kernels.calls cimport Block, Series, SeriesFunction, block
from acl_ops._backends.cpu.records.structs cimport ABSENT, CONSTANT, Box, Port, SeriesPlan


cdef class SeriesProgram(Program):
    """The ports are the input and the result, of one float dtype. A tile is part of one row."""

    cdef SeriesPlan plan

    def __init__(self, tiling, *, plan):
        super().__init__(**tiling)
        self.plan = plan

    cdef SeriesProgram twin(self):
        cdef SeriesProgram twin = SeriesProgram.__new__(SeriesProgram)
        self.copy_tiling(twin)
        twin.plan = self.plan
        return twin

    cdef void run_tile(self, const Tile* tile, char* scratch) noexcept nogil:
        cdef const SeriesPlan* plan = &self.plan
        cdef const Port* source = &self.ports[0]
        cdef const Port* result = &self.ports[1]
        cdef Block results = part_of(result, tile.arrays[1].origin, tile.row, tile.column)
        cdef Py_ssize_t first = tile.column - plan.line.before
        cdef Py_ssize_t stop = first + tile.box.columns + plan.line.size - 1
        cdef Series work
        work.kernel, work.size, work.outputs = &plan.kernel, plan.line.size, tile.box.columns
        work.before = 0
        if plan.edge == ABSENT:
            work.before, first, stop = max(-first, 0), max(first, 0), min(stop, plan.line.length)
        work.length = stop - first
        if source.packed and first >= 0 and stop <= plan.line.length:
            work.cells = part_of(source, tile.arrays[0].origin, tile.row, first).data
        else:
            work.cells = staged_series(plan, source, tile, first, stop, scratch)
        work.target = results.data
        if not result.packed:
            work.target = claim(scratch, plan.made, work.outputs * result.itemsize)
        work.spare, work.watch = claim(scratch, plan.spare, plan.spare.size), tile.watch
        (<SeriesFunction>plan.kernel.function)(&work)
        if not result.packed:
            write(result, block(work.target, 0, 0), tile.box, results, scratch, plan.spare)


cdef char* staged_series(
    const SeriesPlan* plan, const Port* port, const Tile* tile, Py_ssize_t first, Py_ssize_t stop,
    char* scratch
) noexcept nogil:
    """Copies those places of the tile's row, with their border."""
    cdef Py_ssize_t size = port.itemsize, length = plan.line.length, place = first
    cdef char* stage = claim(scratch, plan.stage, (stop - first) * size)
    cdef float narrow_constant = plan.constant
    cdef const void* constant = <const void*>&narrow_constant if size == 4 else &plan.constant
    cdef Box box = tile.box
    cdef Block cells
    cdef CellRun run
    cdef char* target
    while place < stop:
        run.content, run.cell, run.direction = COPIES, place, 1
        run.count = min(stop, 0 if place < 0 else length if place < length else stop) - place
        if not 0 <= place < length and plan.edge == CONSTANT:
            run.content = BORDER
        elif not 0 <= place < length:
            copy_border(&run, plan.edge, length, 1)
        target, box.columns = stage + (place - first) * size, run.count
        cells = part_of(port, tile.arrays[0].origin, tile.row, run.cell)
        if run.content == BORDER:
            repeat(target, constant, size, run.count)
        elif run.direction == 1:
            read(port, cells, tile.arrays[0].end, box, block(target, 0, 0), NULL, plan.spare, NULL)
        else:
            move_elements(
                port, target, size, cells.data, run.direction * port.strides.column, run.count
            )
        place += run.count
    return stage
