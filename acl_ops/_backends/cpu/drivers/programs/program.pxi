"""The base of all programs: cuts a result into tiles, and makes a range of them."""

from libc.string cimport memset
from libcpp.vector cimport vector

from acl_ops._backends.cpu.drivers.scratch cimport SANITIZED, poison, require_room, unpoison
from acl_ops._backends.cpu.kernels.calls cimport Block
from acl_ops._backends.cpu.kernels.lookahead cimport Lookahead
from acl_ops._backends.cpu.kernels.watch cimport Watch, is_stopped
from acl_ops._backends.cpu.records.constants cimport MOST_OPERANDS
from acl_ops._backends.cpu.records.structs cimport (
    FOR_INPUT, FOR_NEITHER, FOR_RESULT, STATE_BYTES, Advance, Box, Buffer, Port
)


# An array's first element, and the bounds of its memory.
cdef struct Bounds:
    char* origin
    char* start
    char* end


# A part of the result that one thread makes while its data is in cache.
cdef struct Tile:
    Py_ssize_t plane
    Py_ssize_t row
    Py_ssize_t column
    Box box
    # Whether this thread's last tile was the one just above.
    bint follows
    # One for each Fetch.
    Lookahead* ahead
    # For a tile that may itself take long.
    Watch* watch
    # Each port's array, with its origin at the tile's first plane, row 0 and column 0.
    Bounds arrays[MOST_OPERANDS]


cdef inline Py_ssize_t pieces(Py_ssize_t length, Py_ssize_t step) noexcept nogil:
    return (length + step - 1) // step


cdef inline Block part_of(
    const Port* port, char* origin, Py_ssize_t row, Py_ssize_t column
) noexcept nogil:
    cdef Block part
    part.data = origin + row * port.strides.row + column * port.strides.column
    part.row, part.plane = port.strides.row, port.strides.plane
    return part


cdef inline char* first_row(Block rows, Box box) noexcept nogil:
    """The row of a box that lies lowest in memory."""
    return rows.data + min(0, (box.planes - 1) * rows.plane) + min(0, (box.rows - 1) * rows.row)


cdef inline char* last_row(Block rows, Box box) noexcept nogil:
    return rows.data + max(0, (box.planes - 1) * rows.plane) + max(0, (box.rows - 1) * rows.row)


cdef class Program:
    """One pass over some arrays. A subclass makes the tiles. The arguments are a Tiling."""

    cdef vector[Port] ports
    cdef vector[int] arrays
    cdef vector[Py_ssize_t] offsets
    cdef vector[Py_ssize_t] outer_lengths
    cdef vector[vector[Py_ssize_t]] outer_strides
    cdef Box whole
    cdef Box step
    cdef bint rows_first
    cdef Box counts
    cdef Py_ssize_t tiles
    cdef Advance advance
    cdef readonly Py_ssize_t cost
    cdef readonly Py_ssize_t scratch_bytes
    # What a subclass keeps from tile to tile at the start of scratch memory. It starts as zeros.
    cdef Py_ssize_t state_bytes
    # Filled in sanitized builds only.
    cdef vector[Buffer] reachable

    def __init__(
        self, *, ports, arrays, offsets, outer, whole, step, rows_first, advance, cost,
        scratch_bytes, reachable
    ):
        if not 0 < len(ports) == len(arrays) <= MOST_OPERANDS:
            raise ValueError(
                f"a program takes 1 to {MOST_OPERANDS} ports with an array each, "
                f"got {len(ports)} and {len(arrays)}"
            )
        self.ports = ports
        self.arrays = arrays
        self.offsets = offsets
        self.outer_lengths = [dimension.length for dimension in outer]
        self.outer_strides = [dimension.strides for dimension in outer]
        self.whole = whole._asdict()
        self.step = step._asdict()
        if SANITIZED:
            self.reachable = reachable
        self.rows_first = rows_first
        self.cost = cost
        self.scratch_bytes = scratch_bytes
        self.advance = advance
        self.count_tiles()

    cdef void count_tiles(self) noexcept:
        self.counts.planes = pieces(self.whole.planes, self.step.planes)
        self.counts.rows = pieces(self.whole.rows, self.step.rows)
        self.counts.columns = pieces(self.whole.columns, self.step.columns)
        self.tiles = self.counts.planes * self.counts.rows * self.counts.columns
        for length in self.outer_lengths:
            self.tiles *= length

    def renumber(self, numbers, offsets=None):
        """Its array `n` is to be array `numbers[n]` of the job or program that runs it.

        With `offsets`, it begins `offsets[n]` bytes into that.
        """
        if offsets:
            self.offsets = [own + offsets[n] for own, n in zip(self.offsets, self.arrays)]
        self.arrays = [numbers[number] for number in self.arrays]

    cdef int copy_tiling(self, Program twin) except -1:
        twin.ports, twin.arrays, twin.offsets = self.ports, self.arrays, self.offsets
        twin.outer_lengths, twin.outer_strides = self.outer_lengths, self.outer_strides
        twin.whole, twin.step, twin.counts = self.whole, self.step, self.counts
        twin.scratch_bytes, twin.reachable = self.scratch_bytes, self.reachable
        twin.rows_first, twin.advance = self.rows_first, self.advance
        twin.tiles, twin.cost = self.tiles, self.cost
        return 0

    cdef void run_tile(self, const Tile* tile, char* scratch) noexcept nogil:
        pass


cdef inline Py_ssize_t next_digit(Py_ssize_t* number, Py_ssize_t base) noexcept nogil:
    if base == 1:
        return 0
    cdef Py_ssize_t digit = number[0] % base
    number[0] //= base
    return digit


cdef void locate(
    Program program, const Bounds* arrays, Py_ssize_t number, Tile* tile
) noexcept nogil:
    cdef Box whole = program.whole, step = program.step
    cdef Py_ssize_t plane, place
    cdef size_t axis, port
    if program.rows_first:
        tile.row = step.rows * next_digit(&number, program.counts.rows)
    tile.column = step.columns * next_digit(&number, program.counts.columns)
    if not program.rows_first:
        tile.row = step.rows * next_digit(&number, program.counts.rows)
    tile.plane = plane = step.planes * next_digit(&number, program.counts.planes)
    tile.box.planes = min(step.planes, whole.planes - plane)
    tile.box.rows = min(step.rows, whole.rows - tile.row)
    tile.box.columns = min(step.columns, whole.columns - tile.column)
    tile.box.channels = whole.channels
    for port in range(program.ports.size()):
        tile.arrays[port] = arrays[program.arrays[port]]
        tile.arrays[port].origin += program.offsets[port]
        tile.arrays[port].origin += plane * program.ports[port].strides.plane
    for axis in range(program.outer_lengths.size()):
        place = next_digit(&number, program.outer_lengths[axis])
        for port in range(program.ports.size()):
            tile.arrays[port].origin += place * program.outer_strides[axis][port]


cdef inline void look_ahead(Program program, const Tile* tile) noexcept nogil:
    cdef const Advance* advance = &program.advance
    cdef const Port* source = &program.ports.front()
    cdef const Port* result = &program.ports.back()
    cdef Py_ssize_t plane = tile.box.planes - 1, row = tile.row + tile.box.rows
    cdef char* next_input = tile.arrays[0].origin + (plane + 1) * source.strides.plane
    cdef char* next_result = tile.arrays[program.ports.size() - 1].origin
    next_result += plane * result.strides.plane
    if row < program.whole.rows:
        next_input = part_of(
            source, tile.arrays[0].origin, row * advance.row_stride + advance.row_offset,
            tile.column * advance.column_stride
        ).data
        next_result = part_of(result, next_result, row, tile.column).data
    else:
        next_result += result.strides.plane
    if advance.input_pace:
        tile.ahead[<int>FOR_INPUT].next = next_input
    if advance.result_pace:
        tile.ahead[<int>FOR_RESULT].next = next_result


cdef void run_range(
    Program program, const Bounds* arrays, char* scratch, Py_ssize_t first, Py_ssize_t stop,
    bint resumes, Watch* watch
) noexcept nogil:
    """If it `resumes`, the scratch memory is as the tile before the first left it."""
    cdef Tile tile
    cdef Lookahead ahead[<int>FOR_NEITHER + 1]
    cdef Py_ssize_t number
    if not resumes:
        memset(scratch, 0, program.state_bytes)
    for number in range(<int>FOR_NEITHER + 1):
        ahead[number].next, ahead[number].pace = scratch, 0
    ahead[<int>FOR_INPUT].pace = program.advance.input_pace
    ahead[<int>FOR_RESULT].pace = program.advance.result_pace
    tile.ahead, tile.watch = ahead, watch
    for number in range(first, stop):
        if is_stopped(watch):
            return
        tile.follows = (
            number > first and program.rows_first and tile.row + tile.box.rows < program.whole.rows
        )
        if tile.follows:
            tile.row += tile.box.rows
            tile.box.rows = min(tile.box.rows, program.whole.rows - tile.row)
        else:
            locate(program, arrays, number, &tile)
            tile.follows = resumes and program.rows_first and tile.row > 0
        look_ahead(program, &tile)
        program.run_tile(&tile, scratch)


cdef void run_within(
    Program program, const Bounds* arrays, char* scratch, Py_ssize_t size, Watch* watch
) noexcept nogil:
    """All of a program, as part of another's tile."""
    if SANITIZED:
        fence(program, scratch, size)
    run_range(program, arrays, scratch, 0, program.tiles, False, watch)


cdef void fence(Program program, char* scratch, Py_ssize_t size) noexcept nogil:
    """Leave a thread only its state and its buffers."""
    cdef size_t i
    require_room(program.state_bytes, STATE_BYTES)
    poison(scratch, size)
    unpoison(scratch, program.state_bytes)
    for i in range(program.reachable.size()):
        unpoison(scratch + program.reachable[i].offset, program.reachable[i].size)
