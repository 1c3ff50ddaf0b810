"""Cuts work into tiles, and runs them on the pool."""

from math import prod

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from cpython.ref cimport Py_INCREF, PyObject, PyTypeObject
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.string cimport memcpy, memset

from acl_ops._backends.cpu.drivers.acl_ops_pool cimport share, share_watching, threads_for
from acl_ops._backends.cpu.drivers.scratch cimport SANITIZED, poison, require_room, unpoison
from acl_ops._backends.cpu.drivers.structs cimport FOR_INPUT, FOR_NEITHER, FOR_RESULT, STATE_BYTES
from acl_ops._backends.cpu.kernels.watch cimport is_stopped

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    PyTypeObject PyArray_Type
    object PyArray_NewFromDescr(
        PyTypeObject*, cnp.dtype, int, const cnp.npy_intp*, const cnp.npy_intp*, void*, int, void*
    )


cdef extern from "<cstdlib>":
    """
    // glibc gives freed memory back to the system once it exceeds twice the largest block
    // freed so far. Results and work space freed together may just do, and faulting them in
    // again on each call takes ten times as long as the work. An untouched block of their joint
    // size lifts that bar, as any temporary array of that size would.
    static void free_one_block(size_t size) {
      void* volatile block = std::malloc(size);
      std::free(block);
    }
    """
    void free_one_block(size_t size)


cdef extern from "drivers/float_state.h" nogil:
    const unsigned OVERFLOWED, UNDERFLOWED
    unsigned take_flags(unsigned wanted)


cdef enum:
    # Shorter work costs less than it would to give up the GIL and get it back.
    LEAST_COST_WITHOUT_GIL = 1 << 14
    # Costs are rough, but none is the thousand times too low that would let this much be felt.
    LEAST_WATCHED_COST = 1 << 20
    PAGE = 4096


cdef class Program:
    """One pass over some arrays. A subclass makes the tiles. The arguments are a Tiling."""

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
        self.counts.planes = pieces(self.whole.planes, self.step.planes)
        self.counts.rows = pieces(self.whole.rows, self.step.rows)
        self.counts.columns = pieces(self.whole.columns, self.step.columns)
        self.tiles = self.counts.planes * self.counts.rows * self.counts.columns
        for length in self.outer_lengths:
            self.tiles *= length

    def renumber(self, numbers):
        """Its array `n` is to be array `numbers[n]` of the job or chain that runs it."""
        self.arrays = [numbers[number] for number in self.arrays]

    cdef void run_tile(self, const Tile* tile, char* scratch) noexcept nogil:
        pass


# What a run keeps for each of its threads.
cdef struct Seat:
    # The tile after the last one that it made.
    Py_ssize_t reached
    # Those of the watched floating-point flags that its tiles raised.
    unsigned raised


cdef struct Run:
    PyObject* program
    char* scratch
    Py_ssize_t scratch_bytes
    unsigned watched_flags
    Seat* seats
    Bounds arrays[MOST_OPERANDS]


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
    plane = step.planes * next_digit(&number, program.counts.planes)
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


cdef void run_tiles(
    void* context, int seat, Py_ssize_t first, Py_ssize_t stop, Watch* watch
) noexcept nogil:
    cdef Run* run = <Run*>context
    cdef char* scratch = run.scratch + seat * run.scratch_bytes
    cdef bint resumes = run.seats[seat].reached == first
    run.seats[seat].reached = stop
    if run.watched_flags:
        take_flags(run.watched_flags)
    run_range(<Program>run.program, run.arrays, scratch, first, stop, resumes, watch)
    if run.watched_flags:
        run.seats[seat].raised |= take_flags(run.watched_flags)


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


cdef inline bint overlap(Bounds a, Bounds b) noexcept:
    return a.start < b.end and b.start < a.end


# Where an array's bytes begin and end, counted from its first element.
cdef struct ByteRange:
    Py_ssize_t low
    Py_ssize_t high


@cython.final
cdef class Job:
    """The programs that carry out one task on arrays of one layout. It is immutable.

    Its arrays are numbered: first the inputs, then a result for each of `dtypes`. Each has
    one of `byte_ranges`, and comes as a NumPy array or as the address of its first element.
    `shapes` and `strides` are those of the results. Last comes a temporary that threads share.

    If its arithmetic overflows, or underflows and it `minds_underflow`, it calls `mending`
    unless that is None. That returns a second job, which then corrects the results.
    """

    cdef list programs
    cdef Py_ssize_t inputs
    cdef vector[ByteRange] byte_ranges
    cdef Py_ssize_t temporary_bytes
    cdef bytes preset
    cdef list dtypes
    cdef vector[vector[cnp.npy_intp]] shapes
    cdef vector[vector[cnp.npy_intp]] strides
    cdef object mending
    cdef unsigned watched_flags
    cdef readonly str kernel
    cdef readonly Py_ssize_t copied_bytes
    cdef readonly Py_ssize_t tiles

    def __init__(
        self, *, programs, byte_ranges, temporary_bytes, shapes, dtypes, strides, kernel,
        copied_bytes, mending, minds_underflow
    ):
        cdef Program program
        cdef Py_ssize_t operands = len(byte_ranges)
        if operands >= MOST_OPERANDS:
            raise ValueError(f"a job takes fewer than {MOST_OPERANDS} arrays, got {operands}")
        for program in programs:
            self.tiles += program.tiles
            for number in program.arrays:
                if not 0 <= number < operands + (temporary_bytes > 0):
                    raise ValueError(f"a program uses array {number} of a job with {operands}")
        self.programs = programs
        self.inputs = operands - len(dtypes)
        self.byte_ranges = [{"low": low, "high": high} for low, high in byte_ranges]
        self.temporary_bytes = temporary_bytes
        self.shapes = shapes
        self.dtypes = dtypes
        self.strides = strides
        self.kernel = kernel
        self.copied_bytes = copied_bytes
        self.mending = mending
        if mending is not None:
            self.watched_flags = OVERFLOWED | (UNDERFLOWED if minds_underflow else 0)
        free_one_block(
            sum([prod(shape) * dtype.itemsize for shape, dtype in zip(shapes, dtypes)])
            + max([program.scratch_bytes for program in programs], default=0)
        )

    def with_preset(self, bytes preset):
        """The same job, with a temporary that holds these bytes when each run begins."""
        if len(preset) > self.temporary_bytes:
            raise ValueError(f"{len(preset)} bytes overfill a temporary of {self.temporary_bytes}")
        cdef Job twin = Job.__new__(Job)
        twin.programs, twin.inputs, twin.byte_ranges = self.programs, self.inputs, self.byte_ranges
        twin.temporary_bytes, twin.preset = self.temporary_bytes, preset
        twin.dtypes, twin.shapes, twin.strides = self.dtypes, self.shapes, self.strides
        twin.kernel, twin.copied_bytes, twin.tiles = self.kernel, self.copied_bytes, self.tiles
        twin.mending, twin.watched_flags = self.mending, self.watched_flags
        return twin

    def run_or_defer(self, int most_threads, otherwise, tuple inputs, tuple results, report):
        """Return the results, which are new unless given. Whatever needs reporting, or a closer
        look at its memory, goes to `otherwise`."""
        if report is None:
            if results is None:
                return self.run_fresh(inputs, most_threads)
            if self.are_apart(inputs, results):
                self.run(inputs, results, most_threads)
                return results
        return otherwise(inputs, results, report)

    cdef tuple run_fresh(self, tuple inputs, int most_threads):
        cdef tuple results = PyTuple_New(len(self.dtypes))
        cdef int number
        for number in range(len(self.dtypes)):
            result = self.empty(number)
            Py_INCREF(result)
            PyTuple_SET_ITEM(results, number, result)
        self.run(inputs, results, most_threads)
        return results

    cdef bint are_apart(self, tuple inputs, tuple results) except -1:
        """Whether each result is writable, and clear of every other array."""
        cdef Bounds arrays[MOST_OPERANDS]
        cdef Py_ssize_t result, other
        self.note_arrays(arrays, inputs, results)
        for result in range(self.inputs, self.inputs + len(results)):
            array = results[result - self.inputs]
            if cnp.PyArray_Check(array) and not cnp.PyArray_ISWRITEABLE(array):
                return False
            for other in range(result):
                if overlap(arrays[result], arrays[other]):
                    return False
        return True

    cdef int note_arrays(self, Bounds* arrays, tuple inputs, tuple results) except -1:
        if len(inputs) != self.inputs or len(results) != len(self.dtypes):
            raise ValueError(
                f"the job takes {self.inputs} inputs and {len(self.dtypes)} results, "
                f"got {len(inputs)} and {len(results)}"
            )
        cdef Py_ssize_t number
        cdef char* origin
        for number in range(<Py_ssize_t>self.byte_ranges.size()):
            array = inputs[number] if number < self.inputs else results[number - self.inputs]
            if cnp.PyArray_Check(array):
                origin = <char*>cnp.PyArray_DATA(array)
            else:
                origin = <char*><size_t>array
            arrays[number].origin = origin
            arrays[number].start = origin + self.byte_ranges[number].low
            arrays[number].end = origin + self.byte_ranges[number].high
        return 0

    cdef empty(self, int number):
        cdef cnp.dtype dtype = self.dtypes[number]
        Py_INCREF(dtype)
        return PyArray_NewFromDescr(
            &PyArray_Type, dtype, self.shapes[number].size(), self.shapes[number].data(),
            self.strides[number].data(), NULL, 0, NULL
        )

    cpdef int run(self, tuple inputs, tuple results, int most_threads) except -1:
        """Returns the number of threads used."""
        cdef Run run
        cdef Program program
        cdef int threads = 1, used = 1, seat
        cdef unsigned raised = 0
        self.note_arrays(run.arrays, inputs, results)
        run.scratch_bytes, run.watched_flags = 0, self.watched_flags
        for program in self.programs:
            threads = max(threads, threads_for(program.cost, program.tiles, most_threads))
            run.scratch_bytes = max(run.scratch_bytes, program.scratch_bytes)
        run.scratch_bytes = pieces(run.scratch_bytes, PAGE) * PAGE
        cdef Py_ssize_t size = PAGE + self.temporary_bytes
        size += threads * (sizeof(Seat) + run.scratch_bytes)
        cdef char* memory = <char*>PyMem_RawMalloc(size)
        if not memory:
            raise MemoryError(f"no room for {size} bytes of work space")
        run.seats = <Seat*>memset(memory, 0, threads * sizeof(Seat))
        run.scratch = <char*>(run.seats + threads)
        run.scratch += -<size_t>run.scratch & (PAGE - 1)
        cdef Bounds* temporary = &run.arrays[self.byte_ranges.size()]
        temporary.origin = temporary.start = run.scratch + threads * run.scratch_bytes
        temporary.end = temporary.start + self.temporary_bytes
        if self.preset is not None:
            memcpy(temporary.start, <char*>self.preset, len(self.preset))
        try:
            for program in self.programs:
                used = max(used, run_program(program, &run, threads))
            for seat in range(threads):
                raised |= run.seats[seat].raised
        finally:
            unpoison(run.scratch, threads * run.scratch_bytes)
            PyMem_RawFree(memory)
        if raised:
            second = self.mending()
            second = second if self.preset is None else second.with_preset(self.preset)
            second.run(inputs, results, most_threads)
        return used


cdef inline int run_program(Program program, Run* run, int threads) except -1:
    """Returns how many of those threads it used."""
    cdef int seat
    run.program = <PyObject*>program
    for seat in range(threads):
        run.seats[seat].reached = -1
        if SANITIZED:
            fence(program, run.scratch + seat * run.scratch_bytes, run.scratch_bytes)
    if program.cost < LEAST_COST_WITHOUT_GIL:
        return share(run_tiles, run, program.tiles, 1)
    threads = threads_for(program.cost, program.tiles, threads)
    if program.cost < LEAST_WATCHED_COST:
        with nogil:
            return share(run_tiles, run, program.tiles, threads)
    return share_watching(run_tiles, run, program.tiles, threads)
