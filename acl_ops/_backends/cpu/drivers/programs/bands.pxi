"""Runs the stages of a pipeline in turns, each on the next few rows, through line buffers."""

cimport cython
from cpython.ref cimport PyObject
from libc.string cimport memmove, memset
from libcpp.vector cimport vector

from acl_ops._backends.cpu.drivers.scratch cimport claim, require_room
from acl_ops._backends.cpu.kernels.watch cimport is_stopped
from acl_ops._backends.cpu.records.constants cimport MOST_OPERANDS
from acl_ops._backends.cpu.records.structs cimport Access, Buffer, BufferBinding, Move, Turns


@cython.final
cdef class BandsProgram(Program):
    """Its rows are ticks. Each of `turns` has one of `programs`, and `accesses` to its arrays.

    A list of `moves` comes before each, and one after the last. `buffers` are the line
    buffers. The programs share `inner` for their scratch memory.
    """

    cdef vector[BufferBinding] bindings
    cdef vector[Turns] turns
    cdef vector[vector[Access]] accesses
    cdef vector[vector[Move]] moves
    cdef vector[Buffer] buffers
    cdef vector[PyObject*] programs
    cdef list kept_alive
    cdef Buffer inner
    cdef Py_ssize_t longest_warming

    def __init__(self, tiling, *, bindings, turns, accesses, moves, buffers, programs, inner):
        super().__init__(**tiling)
        if not len(turns) == len(accesses) == len(programs) == len(moves) - 1:
            raise ValueError("bands take a program, accesses and moves for each of their turns")
        if max(map(len, accesses)) > MOST_OPERANDS:
            raise ValueError(f"a stage takes at most {MOST_OPERANDS} arrays")
        self.bindings, self.turns, self.accesses, self.inner = bindings, turns, accesses, inner
        self.moves, self.buffers = moves, buffers
        self.longest_warming = max([each["warming"] for each in turns])
        self.kept_alive = list(programs)
        for program in programs:
            self.programs.push_back(<PyObject*><Program?>program)

    cdef void run_tile(self, const Tile* tile, char* scratch) noexcept nogil:
        cdef Py_ssize_t first = tile.row, tick, turn
        cdef const Turns* turns
        cdef size_t i
        if tile.row and not tile.follows:
            # Some rows that the first turns read are never made. They reach no result, but they
            # must not vary from call to call, as some kernels choose their way by what they see.
            first = max(tile.row - self.longest_warming, 0)
            for i in range(self.buffers.size()):
                memset(scratch + self.buffers[i].offset, 0, self.buffers[i].size)
        for tick in range(first, tile.row + tile.box.rows):
            if is_stopped(tile.watch):
                return
            for i in range(self.turns.size()):
                move_rows(self.moves[i], tick, scratch)
                turns = &self.turns[i]
                turn = tick >> turns.doublings
                if (
                    turns.first <= turn < turns.stop
                    and ends_period(tick, turns.doublings)
                    and tick >= tile.row - turns.warming
                ):
                    self.take_turn(i, turn, tick, tile, scratch)
            move_rows(self.moves.back(), tick, scratch)

    cdef void take_turn(
        self, size_t number, Py_ssize_t turn, Py_ssize_t tick, const Tile* tile, char* scratch
    ) noexcept nogil:
        cdef Bounds arrays[MOST_OPERANDS]
        cdef const Access* access
        cdef const BufferBinding* binding
        cdef Py_ssize_t offset
        cdef size_t i
        for i in range(self.accesses[number].size()):
            access = &self.accesses[number][i]
            binding = &self.bindings[access.binding]
            offset = binding.offset + access.offset + turn * access.per_turn
            if binding.buffer.size:
                offset -= (tick >> binding.doublings) * binding.advance
                require_room(0, offset)
                arrays[i].origin = arrays[i].start = claim(scratch, binding.buffer, offset)
                arrays[i].end = arrays[i].start + binding.buffer.size
            else:
                arrays[i] = tile.arrays[binding.port]
            arrays[i].origin += offset
        cdef char* inner = claim(scratch, self.inner, self.inner.size)
        run_within(<Program>self.programs[number], arrays, inner, self.inner.size, tile.watch)


cdef inline bint ends_period(Py_ssize_t tick, int doublings) noexcept nogil:
    return (tick + 1) >> doublings != tick >> doublings


cdef inline void move_rows(
    const vector[Move]& moves, Py_ssize_t tick, char* scratch
) noexcept nogil:
    cdef const Move* move
    cdef Py_ssize_t line
    cdef size_t i
    for i in range(moves.size()):
        move = &moves[i]
        for line in range(move.lines if ends_period(tick, move.doublings) else 0):
            memmove(
                scratch + move.target + line * move.target_step,
                scratch + move.source + line * move.source_step, move.size
            )
