"""The driver of kernels that read a pixel's neighbours an arm's length away: Sobel, the cross."""

from libc.stdint cimport uint8_t
from libcpp.vector cimport vector

from acl_ops._backends.cpu.drivers.program cimport Program, Tile, part_of
from acl_ops._backends.cpu.drivers.staging cimport (
    Box, copy_up_to_32, is_direct, read, repeat, write
)
from acl_ops._backends.cpu.kernels.calls cimport (
    Block, BlockFunction, Kernel, Rows, block, moved, row_at
)


cdef enum Border:
    REPLICATE
    MIRROR
    CONSTANT


cdef struct Stencil:
    Kernel kernel
    Py_ssize_t height
    Py_ssize_t width
    # The sum of the arms, and where result (0, 0) lies in the input.
    Py_ssize_t radius
    Py_ssize_t crop
    # The first pass's border. The others replicate.
    int border
    uint8_t constant[8]
    # The bytes before the first pixel of a staged row, and from one such row to the next.
    Py_ssize_t margin
    Py_ssize_t pitch
    # Offsets in scratch memory.
    Py_ssize_t regions[2]
    Py_ssize_t results[2]
    Py_ssize_t constant_row
    Py_ssize_t spare


cdef class StencilProgram(Program):
    """Stages a tile with its halo, and makes a pass for each arm.

    Where the staged region ends inside the image its border is wrong, but that spreads no
    further than the halo.
    """

    cdef Stencil plan
    cdef vector[Py_ssize_t] arms

    def __init__(self, *, plan, arms, **tiling):
        super().__init__(**tiling)
        self.plan = plan
        self.arms = arms

    cdef void run_tile(self, const Tile* tile, char* scratch) noexcept nogil:
        cdef const Stencil* plan = &self.plan
        cdef Py_ssize_t lane = self.ports[0].lane_size, pixel = lane * tile.box.channels
        cdef Py_ssize_t row = tile.row + plan.crop, column = tile.column + plan.crop
        cdef Py_ssize_t top = max(row - plan.radius, 0), left = max(column - plan.radius, 0)
        cdef Box box = tile.box
        box.rows = min(row + box.rows + plan.radius, plan.height) - top
        box.columns = min(column + box.columns + plan.radius, plan.width) - left
        cdef Block region = block(
            scratch + plan.regions[0] + plan.margin, plan.pitch, plan.pitch * box.rows
        )
        cdef Block other = moved(region, plan.regions[1] - plan.regions[0])
        cdef char* constants = scratch + plan.constant_row
        cdef int border = plan.border
        cdef size_t i
        cdef Rows work
        read(
            &self.ports[0], part_of(&self.ports[0], tile.origins[0], top, left), tile.ends[0], box,
            region, scratch + plan.spare, NULL
        )
        if border == CONSTANT and not tile.follows:
            repeat(constants, plan.constant, lane, plan.pitch // lane)
        constants += plan.margin

        work.planes, work.size, work.ahead = box.planes, box.columns * pixel, tile.ahead
        for i in range(self.arms.size() - 1):
            work.targets[0] = work.targets[1] = other
            fill_margins(region, box, pixel, self.arms[i], border, constants)
            sweep(plan, &work, region, box, 0, box.rows, pixel, self.arms[i], border, constants)
            region, other, border = other, region, REPLICATE

        work.size = tile.box.columns * pixel
        for i in range(1, self.ports.size()):
            work.targets[i - 1] = work.targets[1] = (
                part_of(&self.ports[i], tile.origins[i], tile.row, tile.column)
                if is_direct(&self.ports[i])
                else block(scratch + plan.results[i - 1], work.size, work.size * tile.box.rows)
            )
        fill_margins(region, box, pixel, self.arms.back(), border, constants)
        sweep(
            plan, &work, moved(region, (column - left) * pixel), box, row - top,
            row - top + tile.box.rows, pixel, self.arms.back(), border, constants
        )
        for i in range(1, self.ports.size()):
            if not is_direct(&self.ports[i]):
                write(
                    &self.ports[i], work.targets[i - 1], tile.box,
                    part_of(&self.ports[i], tile.origins[i], tile.row, tile.column),
                    scratch + plan.spare
                )


cdef void fill_margins(
    Block region, Box box, Py_ssize_t pixel, Py_ssize_t arm, int border, char* constants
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
    Block region, Py_ssize_t rows, Py_ssize_t row, int border, char* constants
) noexcept nogil:
    """The rows from `row` on, or the one row that stands for all of them outside the region."""
    cdef Py_ssize_t inward = border == MIRROR and rows > 1
    if 0 <= row < rows:
        return moved(region, row * region.row)
    if border == CONSTANT:
        return block(constants, 0, 0)
    return block(row_at(region, 0, inward if row < 0 else rows - 1 - inward), 0, region.plane)


cdef void sweep(
    const Stencil* plan, const Rows* whole, Block region, Box box, Py_ssize_t first,
    Py_ssize_t stop, Py_ssize_t pixel, Py_ssize_t arm, int border, char* constants
) noexcept nogil:
    """Run the kernel on rows `first` to `stop`, in runs whose neighbours are alike."""
    cdef Rows work = whole[0]
    cdef Py_ssize_t row = first, end
    work.step = min(arm, box.columns) * pixel
    while row < stop:
        end = min(stop, arm) if row < arm else stop
        if row + arm < box.rows:
            end = min(end, box.rows - arm)
        work.rows = end - row
        work.sources[0] = neighbours(region, box.rows, row - arm, border, constants)
        work.sources[1] = moved(region, row * region.row)
        work.sources[2] = neighbours(region, box.rows, row + arm, border, constants)
        (<BlockFunction>plan.kernel.function)(&plan.kernel, &work)
        work.targets[0].data += work.rows * work.targets[0].row
        work.targets[1].data += work.rows * work.targets[1].row
        row = end
