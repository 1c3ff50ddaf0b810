"""The driver of kernels that read a pixel's neighbours an arm's length away: Sobel, the cross.

A TileProgram can do the same, but takes 1.2 to 3 times as long. This driver fetches the next tile
ahead, converts as it stages, and makes all passes of an iterated cross on one tile.
"""

from libcpp.vector cimport vector

from acl_ops._backends.cpu.drivers.scratch cimport claim, claim_rows
from acl_ops._backends.cpu.kernels.calls cimport Block, BlockFunction, Rows, block, moved, row_at
from acl_ops._backends.cpu.kernels.watch cimport Watch, is_stopped
from acl_ops._backends.cpu.records.constants cimport MOST_OPERANDS
from acl_ops._backends.cpu.records.structs cimport (
    CONSTANT, MIRROR, REPLICATE, Box, Buffer, Edge, Port, Stencil
)


cdef enum:
    # Long arms make a tile as large as the image. So many of its rows take milliseconds.
    ROWS_UNWATCHED = 256


cdef class StencilProgram(Program):
    """Stages a tile with its halo, and makes a pass for each arm.

    Where the staged region ends inside the image its border is wrong, but that spreads no
    further than the halo. The first port is the input, and each other has one of `results`
    to be staged in.
    """

    cdef Stencil plan
    cdef vector[Py_ssize_t] arms
    cdef vector[Buffer] results

    def __init__(self, tiling, *, plan, arms, results):
        super().__init__(**tiling)
        if <size_t>len(results) + 1 != self.ports.size() or (len(arms) > 1 and len(results) > 1):
            raise ValueError("a stencil takes one input, and has one result unless it has one arm")
        self.results = results
        self.plan = plan
        self.arms = arms

    cdef void run_tile(self, const Tile* tile, char* scratch) noexcept nogil:
        cdef const Stencil* plan = &self.plan
        cdef Py_ssize_t lane = self.ports[0].lane_size, pixel = lane * tile.box.channels
        cdef Py_ssize_t row = tile.row + plan.first_row, column = tile.column + plan.first_column
        cdef Py_ssize_t top = max(row - plan.radius, 0), left = max(column - plan.radius, 0)
        cdef Box box = tile.box
        box.rows = min(row + box.rows + plan.radius, plan.height) - top
        box.columns = min(column + box.columns + plan.radius, plan.width) - left
        cdef Block region = staged_rows(plan, plan.region, box, scratch), other
        cdef Block results[MOST_OPERANDS]
        cdef char* constants = claim(scratch, plan.constant_row, plan.pitch)
        cdef Edge border = plan.border
        cdef size_t count = self.results.size(), i
        cdef const Port* port = &self.ports[0]
        cdef Rows work
        read(
            port, part_of(port, tile.arrays[0].origin, top, left), tile.arrays[0].end, box, region,
            scratch, plan.spare, NULL
        )
        if border == CONSTANT and not tile.follows:
            repeat(constants, plan.constant, lane, plan.pitch // lane)
        constants += plan.margin

        work.planes, work.size, work.ahead = box.planes, box.columns * pixel, tile.ahead
        if self.arms.size() > 1:
            other = staged_rows(plan, plan.other_region, box, scratch)
        for i in range(self.arms.size() - 1):
            fill_margins(region, box, pixel, self.arms[i], border, constants)
            sweep(
                plan, &work, &other, 1, region, box, 0, box.rows, pixel, self.arms[i], border,
                constants, tile.watch
            )
            region, other, border = other, region, REPLICATE

        work.size = tile.box.columns * pixel
        for i in range(count):
            port = &self.ports[i + 1]
            results[i] = (
                part_of(port, tile.arrays[i + 1].origin, tile.row, tile.column)
                if is_direct(port)
                else claim_rows(scratch, self.results[i], box.planes, tile.box.rows, work.size)
            )
        fill_margins(region, box, pixel, self.arms.back(), border, constants)
        sweep(
            plan, &work, results, count, moved(region, (column - left) * pixel), box, row - top,
            row - top + tile.box.rows, pixel, self.arms.back(), border, constants, tile.watch
        )
        for i in range(count):
            port = &self.ports[i + 1]
            if not is_direct(port):
                write(
                    port, results[i], tile.box,
                    part_of(port, tile.arrays[i + 1].origin, tile.row, tile.column), scratch,
                    plan.spare
                )


cdef inline Block staged_rows(
    const Stencil* plan, Buffer buffer, Box box, char* scratch
) noexcept nogil:
    return moved(claim_rows(scratch, buffer, box.planes, box.rows, plan.pitch), plan.margin)


cdef void fill_margins(
    Block region, Box box, Py_ssize_t pixel, Py_ssize_t arm, Edge border, char* constants
) noexcept nogil:
    cdef Py_ssize_t size = box.columns * pixel, line
    cdef Py_ssize_t inward = pixel if border == MIRROR and box.columns > 1 else 0
    cdef char* cells
    cdef char* left = constants
    cdef char* right = constants
    arm = min(arm, box.columns)
    for line in range(box.planes * box.rows):
        cells = row_at(region, 0, line)
        if border != CONSTANT:
            left, right = cells + inward, cells + size - pixel - inward
        if arm == 1 and pixel <= 32:
            copy_up_to_32(cells - pixel, left, pixel)
            copy_up_to_32(cells + size, right, pixel)
        else:
            repeat(cells - arm * pixel, left, pixel, arm)
            repeat(cells + size, right, pixel, arm)


cdef inline Block neighbours(
    Block region, Py_ssize_t rows, Py_ssize_t row, Edge border, char* constants
) noexcept nogil:
    """The rows from `row` on, or the one row that stands for all of them outside the region."""
    cdef Py_ssize_t inward = border == MIRROR and rows > 1
    if 0 <= row < rows:
        return moved(region, row * region.row)
    if border == CONSTANT:
        return block(constants, 0, 0)
    return block(row_at(region, 0, inward if row < 0 else rows - 1 - inward), 0, region.plane)


cdef void sweep(
    const Stencil* plan, Rows* work, const Block* targets, size_t count, Block region, Box box,
    Py_ssize_t first, Py_ssize_t stop, Py_ssize_t pixel, Py_ssize_t arm, Edge border,
    char* constants, Watch* watch
) noexcept nogil:
    """Run the kernel on rows `first` to `stop`, in runs whose neighbours are alike."""
    cdef size_t i
    cdef Py_ssize_t row = first, end
    work.step = min(arm, box.columns) * pixel
    while row < stop:
        end = min(stop, arm) if row < arm else stop
        if row + arm < box.rows:
            end = min(end, box.rows - arm)
        if end - row > ROWS_UNWATCHED and watch:
            if is_stopped(watch):
                return
            end = row + ROWS_UNWATCHED
        work.rows = end - row
        work.sources[0] = neighbours(region, box.rows, row - arm, border, constants)
        work.sources[1] = moved(region, row * region.row)
        work.sources[2] = neighbours(region, box.rows, row + arm, border, constants)
        for i in range(count):
            work.targets[i] = moved(targets[i], (row - first) * targets[i].row)
        (<BlockFunction>plan.kernel.function)(&plan.kernel, work)
        row = end
