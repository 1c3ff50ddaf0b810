"""Runs other programs one after the other on each tile, through buffers that stay in cache."""

cimport cython
from cpython.ref cimport PyObject
from libc.string cimport memchr, memset
from libcpp.vector cimport vector

from acl_ops._backends.cpu.drivers.scratch cimport claim
from acl_ops._backends.cpu.kernels.watch cimport is_stopped
from acl_ops._backends.cpu.records.constants cimport WIDEST_VECTOR
from acl_ops._backends.cpu.records.structs cimport (
    AXES, MOST_BINDINGS, RESULTS, Box, Buffer, FedAxis, TilePlan, Feed, TileBinding, Strides
)


cdef inline Py_ssize_t offset_of(Strides strides, const Py_ssize_t* place) noexcept nogil:
    return (
        place[0] * strides.plane + place[1] * strides.row + place[2] * strides.column
        + place[3] * strides.channel
    )


@cython.final
cdef class TileProgram(Program):
    """Its tiles are all alike, and are numbered as columns. Inner programs use `bindings`.

    The feeds and the first programs run for each chunk of a tile's windows, and then the last.
    The `zeroed` buffers hold zeros before a tile's first chunk. The `guards` come before all, and
    can find that the tile needs no work: see `plan.wanted`.
    """

    cdef TilePlan plan
    cdef vector[TileBinding] bindings
    cdef vector[Feed] feeds
    cdef vector[Buffer] zeroed
    cdef tuple programs
    cdef vector[PyObject*] guards, for_each_chunk, at_last

    def __init__(self, tiling, *, plan, bindings, feeds, zeroed, guards, for_each_chunk, at_last):
        super().__init__(**tiling)
        if len(bindings) > MOST_BINDINGS:
            raise ValueError(f"a tile takes at most {MOST_BINDINGS} arrays, got {len(bindings)}")
        self.plan, self.bindings, self.feeds, self.zeroed = plan, bindings, feeds, zeroed
        self.programs = (*guards, *for_each_chunk, *at_last)
        for program in guards:
            self.guards.push_back(<PyObject*><Program?>program)
        for program in for_each_chunk:
            self.for_each_chunk.push_back(<PyObject*><Program?>program)
        for program in at_last:
            self.at_last.push_back(<PyObject*><Program?>program)

    cdef TileProgram twin(self):
        """A copy that shares the inner programs."""
        cdef TileProgram twin = TileProgram.__new__(TileProgram)
        self.copy_tiling(twin)
        twin.plan, twin.bindings, twin.feeds = self.plan, self.bindings, self.feeds
        twin.zeroed, twin.programs, twin.guards = self.zeroed, self.programs, self.guards
        twin.for_each_chunk, twin.at_last = self.for_each_chunk, self.at_last
        return twin

    cdef void run_tile(self, const Tile* tile, char* scratch) noexcept nogil:
        cdef const TilePlan* plan = &self.plan
        cdef Position position
        cdef Bounds arrays[<int>MOST_BINDINGS]
        cdef Py_ssize_t number = tile.column, chunks = 1, chunk
        cdef char* inner = claim(scratch, plan.inner, plan.inner.size)
        cdef const Feed* feed
        cdef size_t i
        cdef int axis
        for axis in range(<int>AXES - 1, -1, -1):
            position.output[axis] = plan.axes[axis].first
            position.output[axis] += number % plan.axes[axis].tiles * plan.axes[axis].outputs
            number //= plan.axes[axis].tiles
            chunks *= plan.axes[axis].chunks
        for i in range(self.zeroed.size()):
            memset(claim(scratch, self.zeroed[i], self.zeroed[i].size), 0, self.zeroed[i].size)
        for chunk in range(chunks):
            if is_stopped(tile.watch):
                return
            number = chunk
            for axis in range(<int>AXES - 1, -1, -1):
                position.chunk[axis] = number % plan.axes[axis].chunks
                number //= plan.axes[axis].chunks
            for i in range(self.bindings.size()):
                arrays[i] = bounds_of(&self.bindings[i], tile, &position, scratch)
            if chunk == 0 and plan.wanted.size:
                run_all(self.guards, arrays, inner, plan, tile)
                if not memchr(claim(scratch, plan.wanted, plan.wanted.size), 1, plan.wanted.size):
                    return
            for i in range(self.feeds.size()):
                feed = &self.feeds[i]
                if feed.supply != RESULTS:
                    fill_feed(
                        plan, feed, &position, tile.arrays[feed.source],
                        arrays[feed.binding].origin, tile.watch
                    )
                elif is_inner_line(plan, feed, &position):
                    arrays[feed.binding] = tile.arrays[feed.source]
                    arrays[feed.binding].origin += offset_of(feed.cell, position.output)
            run_all(self.for_each_chunk, arrays, inner, plan, tile)
        run_all(self.at_last, arrays, inner, plan, tile)
        for i in range(self.feeds.size()):
            feed = &self.feeds[i]
            if feed.supply == RESULTS and not is_inner_line(plan, feed, &position):
                drain(plan, feed, &position, arrays[feed.binding].origin, tile.arrays[feed.source])


cdef inline bint is_inner_line(
    const TilePlan* plan, const Feed* feed, const Position* position
) noexcept nogil:
    """Whether a tile's results are one packed run, which programs can make where it belongs.

    A vector of results follows it, since programs may read that far past a buffer.
    """
    cdef const FedAxis* line = &plan.axes[2]
    return (
        plan.axes[0].outputs == plan.axes[1].outputs == 1
        and feed.port.packed
        and position.output[2] + line.outputs + WIDEST_VECTOR <= line.window.outputs
    )


cdef void drain(
    const TilePlan* plan, const Feed* feed, const Position* position, char* buffer, Bounds result
) noexcept nogil:
    """Copy those of a tile's outputs that exist from its buffer to the result."""
    cdef Py_ssize_t counts[<int>AXES]
    cdef Box box
    cdef Buffer no_spare
    cdef int axis
    for axis in range(<int>AXES):
        counts[axis] = plan.axes[axis].window.outputs - position.output[axis]
        counts[axis] = min(counts[axis], plan.axes[axis].outputs)
    box.planes, box.rows, box.columns, box.channels = counts[0], counts[1], counts[2], counts[3]
    no_spare.offset = no_spare.size = 0
    cdef char* corner = result.origin + offset_of(feed.cell, position.output)
    write(
        &feed.port, block(buffer, feed.place.row, feed.place.plane), box,
        block(corner, feed.cell.row, feed.cell.plane), NULL, no_spare
    )


cdef inline void run_all(
    const vector[PyObject*]& programs, const Bounds* arrays, char* inner, const TilePlan* plan,
    const Tile* tile
) noexcept nogil:
    cdef size_t i
    for i in range(programs.size()):
        run_within(<Program>programs[i], arrays, inner, plan.inner.size, tile.watch)


cdef inline Bounds bounds_of(
    const TileBinding* binding, const Tile* tile, const Position* position, char* scratch
) noexcept nogil:
    cdef Bounds bounds
    if binding.buffer.size:
        bounds.origin = bounds.start = claim(scratch, binding.buffer, binding.buffer.size)
        bounds.end = bounds.start + binding.buffer.size
    else:
        bounds = tile.arrays[binding.port]
    bounds.origin += binding.offset + offset_of(binding.per_output, position.output)
    bounds.origin += offset_of(binding.per_chunk, position.chunk)
    return bounds
