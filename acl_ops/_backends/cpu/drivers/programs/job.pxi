"""A task's programs with their arrays and scratch memory, run on the thread pool."""

from math import prod

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from cpython.ref cimport Py_INCREF, PyObject, PyTypeObject
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

from acl_ops._backends.cpu.drivers.acl_ops_pool cimport share, share_watching, threads_for
from acl_ops._backends.cpu.drivers.scratch cimport SANITIZED, unpoison
from acl_ops._backends.cpu.kernels.watch cimport Watch
from acl_ops._backends.cpu.records.constants cimport MOST_OPERANDS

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


cdef inline bint overlap(Bounds a, Bounds b) noexcept:
    return a.start < b.end and b.start < a.end


# Where an array's bytes begin and end, counted from its first element.
cdef struct ByteRange:
    Py_ssize_t low
    Py_ssize_t high


@cython.final
cdef class Job:
    """The programs that carry out one task on arrays of one layout.

    Its arrays are numbered: first the inputs, then a result for each of `dtypes`. Each has
    one of `byte_ranges`, and comes as a NumPy array or as the address of its first element.
    `shapes` and `strides` are those of the results. Last comes a temporary that threads share.

    If its arithmetic overflows, or underflows and it `minds_underflow`, it calls `mending`
    unless that is None. That returns a second job, which then corrects the results.

    A job that a ResizableJob made leaves that to the one that `tuned` makes. It also gives way to
    that once it has no `uses_left`, unless those are negative.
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
    cdef object tuned
    cdef Py_ssize_t uses_left
    # Empty until the tuned job is made. Unlike an attribute, threads can share a list's item.
    cdef list successor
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
        cdef Job twin = self.twin()
        twin.preset = preset
        return twin

    cdef Job twin(self):
        cdef Job twin = Job.__new__(Job)
        twin.programs, twin.inputs, twin.byte_ranges = self.programs, self.inputs, self.byte_ranges
        twin.temporary_bytes = self.temporary_bytes
        twin.dtypes, twin.shapes, twin.strides = self.dtypes, self.shapes, self.strides
        twin.kernel, twin.copied_bytes, twin.tiles = self.kernel, self.copied_bytes, self.tiles
        twin.mending, twin.watched_flags = self.mending, self.watched_flags
        return twin

    cpdef Job for_next_run(self):
        """This job, or the tuned one that has taken over from it."""
        if self.tuned is None or self.uses_left < 0:
            return self
        if self.uses_left > 0:
            self.uses_left -= 1
            return self
        return self.tuned_job()

    cdef Job tuned_job(self):
        if self.tuned is None:
            return self
        if not self.successor:
            self.successor.append(self.tuned())
        return self.successor[0]

    def run_or_defer(self, int most_threads, otherwise, tuple inputs, tuple results, report):
        """Return the results, which are new unless given. Whatever needs reporting, or a closer
        look at its memory, goes to `otherwise`."""
        if report is None:
            if results is None:
                return self.for_next_run().run_fresh(inputs, most_threads)
            if self.are_apart(inputs, results):
                self.for_next_run().run(inputs, results, most_threads)
                return results
        return otherwise(inputs, results, report)

    cpdef tuple run_fresh(self, tuple inputs, int most_threads):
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
            second = self.tuned_job().mending()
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
