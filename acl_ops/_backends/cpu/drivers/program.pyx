"""Cuts work into tiles, and runs them on the pool."""

from math import prod

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from cpython.ref cimport Py_INCREF, PyObject, PyTypeObject
from libc.string cimport memset

from acl_ops._backends.cpu.drivers.acl_ops_pool cimport share, threads_for

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    PyTypeObject PyArray_Type
    object PyArray_NewFromDescr(
        PyTypeObject*, cnp.dtype, int, const cnp.npy_intp*, const cnp.npy_intp*, void*, int, void*
    )


cdef extern from "<cstdlib>":
    """
    // glibc gives freed memory back to the system once it exceeds twice the largest block
    // freed so far. Two results freed together just do, and faulting them in again on each
    // call takes ten times as long as the work. An untouched block of their joint size
    // lifts that bar, as any temporary array of that size would.
    static void free_one_block(size_t size) {
      void* volatile block = std::malloc(size);
      std::free(block);
    }
    """
    void free_one_block(size_t size)


cdef enum:
    # Shorter work costs less than it would to give up the GIL and get it back.
    LEAST_COST_WITHOUT_GIL = 1 << 14
    PAGE = 4096


cdef class Program:
    """One pass over some arrays. A subclass makes the tiles.

    `arrays` numbers the job's array behind each port. `whole` is the result's box, which
    the `outer` axes repeat, and `step` a full tile's. Tiles go down the rows first if
    `rows_first`. `cost` is the bytes that a copy would move in the same time.
    """

    def __init__(
        self, *, ports, arrays, outer, whole, step, advance, cost, scratch_bytes, rows_first=True
    ):
        self.ports = ports
        self.arrays = arrays
        self.outer = outer
        self.whole = whole
        self.step = step
        self.rows_first = rows_first
        self.cost = cost
        self.scratch_bytes = scratch_bytes
        self.advance = advance
        self.counts.planes = pieces(self.whole.planes, self.step.planes)
        self.counts.rows = pieces(self.whole.rows, self.step.rows)
        self.counts.columns = pieces(self.whole.columns, self.step.columns)
        self.tiles = self.counts.planes * self.counts.rows * self.counts.columns
        for axis in self.outer:
            self.tiles *= axis.length

    cdef void run_tile(self, const Tile* tile, char* scratch) noexcept nogil:
        pass


cdef struct Run:
    PyObject* program
    char* origins[MOST_ARRAYS]
    char* starts[MOST_ARRAYS]
    char* ends[MOST_ARRAYS]
    char* scratch
    Py_ssize_t scratch_bytes


cdef inline Py_ssize_t pieces(Py_ssize_t length, Py_ssize_t step) noexcept nogil:
    return (length + step - 1) // step


cdef inline Py_ssize_t next_digit(Py_ssize_t* number, Py_ssize_t base) noexcept nogil:
    if base == 1:
        return 0
    cdef Py_ssize_t digit = number[0] % base
    number[0] //= base
    return digit


cdef void locate(Program program, const Run* run, Py_ssize_t number, Tile* tile) noexcept nogil:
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
        tile.origins[port] = run.origins[program.arrays[port]]
        tile.origins[port] += plane * program.ports[port].strides.plane
        tile.starts[port] = run.starts[program.arrays[port]]
        tile.ends[port] = run.ends[program.arrays[port]]
    for axis in range(program.outer.size()):
        place = next_digit(&number, program.outer[axis].length)
        for port in range(program.ports.size()):
            tile.origins[port] += place * program.outer[axis].strides[port]


cdef inline void look_ahead(Program program, const Tile* tile) noexcept nogil:
    cdef const Advance* advance = &program.advance
    cdef const Port* source = &program.ports.front()
    cdef const Port* result = &program.ports.back()
    cdef Py_ssize_t plane = tile.box.planes - 1, row = tile.row + tile.box.rows
    cdef char* next_input = tile.origins[0] + (plane + 1) * source.strides.plane
    cdef char* next_result = tile.origins[program.ports.size() - 1] + plane * result.strides.plane
    if row < program.whole.rows:
        next_input = part_of(
            source, tile.origins[0], row * advance.row_stride + advance.row_offset,
            tile.column * advance.column_stride
        ).data
        next_result = part_of(result, next_result, row, tile.column).data
    else:
        next_result += result.strides.plane
    if advance.paces[0]:
        tile.ahead[FOR_INPUT].next = next_input
    if advance.paces[1]:
        tile.ahead[FOR_RESULT].next = next_result


cdef void run_range(
    Program program, const Run* run, char* scratch, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    cdef Tile tile
    cdef Lookahead ahead[3]
    cdef Py_ssize_t number
    for number in range(3):
        ahead[number].next = scratch
        ahead[number].pace = program.advance.paces[number] if number < FOR_NEITHER else 0
    tile.ahead = ahead
    for number in range(first, stop):
        tile.follows = (
            number > first and program.rows_first and tile.row + tile.box.rows < program.whole.rows
        )
        if tile.follows:
            tile.row += tile.box.rows
            tile.box.rows = min(tile.box.rows, program.whole.rows - tile.row)
        else:
            locate(program, run, number, &tile)
        look_ahead(program, &tile)
        program.run_tile(&tile, scratch)


cdef void run_tiles(void* context, int seat, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef Run* run = <Run*>context
    cdef char* scratch = run.scratch + seat * run.scratch_bytes
    memset(scratch, 0, STATE_BYTES)
    run_range(<Program>run.program, run, scratch, first, stop)


cdef int note_arrays(Run* run, tuple arrays) except -1:
    cdef int number = 0, axis
    cdef cnp.ndarray array
    for array in arrays:
        run.origins[number] = run.starts[number] = <char*>cnp.PyArray_DATA(array)
        run.ends[number] = run.starts[number] + cnp.PyArray_ITEMSIZE(array)
        for axis in range(array.ndim):
            run.starts[number] += min(0, array.strides[axis] * (array.shape[axis] - 1))
            run.ends[number] += max(0, array.strides[axis] * (array.shape[axis] - 1))
        number += 1
    return number


@cython.final
cdef class Job:
    """The programs that carry out one task on arrays of one layout. It is immutable."""

    cdef list programs
    cdef list dtypes
    cdef vector[cnp.npy_intp] shape
    cdef vector[vector[cnp.npy_intp]] strides
    cdef readonly str kernel
    cdef readonly Py_ssize_t copied_bytes
    cdef readonly Py_ssize_t tiles

    def __init__(self, programs, shape, dtypes, strides, kernel, copied_bytes):
        self.programs = programs
        self.shape = shape
        self.dtypes = dtypes
        self.strides = strides
        self.kernel = kernel
        self.copied_bytes = copied_bytes
        self.tiles = sum([(<Program?>program).tiles for program in programs])
        if len(dtypes) == 2:
            free_one_block(prod(shape) * (dtypes[0].itemsize + dtypes[1].itemsize))

    def run_fresh(self, tuple inputs):
        """Run into new arrays, and return them."""
        cdef tuple results = (self.empty(0),)
        if len(self.dtypes) == 2:
            results += (self.empty(1),)
        self.run(inputs, results, 0)
        return results

    def run_into(self, tuple inputs, tuple results):
        """Run, and return `results`, unless one is read-only or may overlap another array."""
        cdef Run run
        cdef int count = note_arrays(&run, inputs + results), result, other
        for result in range(len(inputs), count):
            if not cnp.PyArray_ISWRITEABLE(results[result - len(inputs)]):
                return None
            for other in range(result):
                if run.starts[result] < run.ends[other] and run.starts[other] < run.ends[result]:
                    return None
        self.run(inputs, results, 0)
        return results

    cdef empty(self, int number):
        cdef cnp.dtype dtype = self.dtypes[number]
        Py_INCREF(dtype)
        return PyArray_NewFromDescr(
            &PyArray_Type, dtype, self.shape.size(), self.shape.data(),
            self.strides[number].data(), NULL, 0, NULL
        )

    cpdef int run(self, tuple inputs, tuple results, int most_threads) except -1:
        """Returns the number of threads used."""
        cdef Run run
        cdef Program program
        cdef int threads = 1, used = 1, wanted
        note_arrays(&run, inputs + results)
        run.scratch_bytes = 0
        for program in self.programs:
            threads = max(threads, threads_for(program.cost, program.tiles, most_threads))
            run.scratch_bytes = max(run.scratch_bytes, program.scratch_bytes)
        run.scratch_bytes = pieces(run.scratch_bytes, PAGE) * PAGE
        cdef char* memory = <char*>PyMem_RawMalloc(threads * run.scratch_bytes + PAGE)
        if not memory:
            raise MemoryError(f"no room for {threads} x {run.scratch_bytes} bytes of work space")
        run.scratch = memory + (-<size_t>memory & (PAGE - 1))
        for program in self.programs:
            run.program = <PyObject*>program
            wanted = threads_for(program.cost, program.tiles, threads)
            if program.cost < LEAST_COST_WITHOUT_GIL:
                share(run_tiles, &run, program.tiles, 1)
            else:
                with nogil:
                    used = max(used, share(run_tiles, &run, program.tiles, wanted))
        PyMem_RawFree(memory)
        return used
