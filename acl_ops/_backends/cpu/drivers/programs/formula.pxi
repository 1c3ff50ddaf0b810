"""Runs row kernels one after the other on each chunk of a row, through buffers that stay in L1."""

cimport cython
from libcpp.vector cimport vector

from acl_ops._backends.cpu.drivers.scratch cimport claim
from acl_ops._backends.cpu.kernels.calls cimport Row, RowFunction
from acl_ops._backends.cpu.records.structs cimport Argument, Instruction


@cython.final
cdef class FormulaProgram(MapProgram):
    """Each instruction takes the next of `arguments`. A chunk has so many elements."""

    cdef vector[Instruction] instructions
    cdef vector[Argument] arguments
    cdef Py_ssize_t chunk

    def __init__(self, tiling, *, instructions, arguments, chunk, **mapping):
        super().__init__(tiling, **mapping)
        if sum([each["sources"] + each["targets"] for each in instructions]) != len(arguments):
            raise ValueError("a formula takes an argument for each source and target")
        self.instructions, self.arguments, self.chunk = instructions, arguments, chunk

    cdef void run_row(self, const Row* row, char* scratch) noexcept nogil:
        cdef const Instruction* instruction
        cdef const Argument* argument
        cdef Py_ssize_t at = 0
        cdef size_t number
        cdef int i
        cdef Row part
        part.prefetched = part.streamed = False
        while at < row.length:
            part.length, argument = min(self.chunk, row.length - at), self.arguments.data()
            for number in range(self.instructions.size()):
                instruction = &self.instructions[number]
                for i in range(instruction.sources):
                    part.sources[i] = self.locate(argument, row, at, part.length, scratch)
                    argument += 1
                for i in range(instruction.targets):
                    part.targets[i] = self.locate(argument, row, at, part.length, scratch)
                    argument += 1
                (<RowFunction>instruction.kernel.function)(&instruction.kernel, &part)
            at += part.length

    cdef inline char* locate(
        self, const Argument* argument, const Row* row, Py_ssize_t at, Py_ssize_t length,
        char* scratch
    ) noexcept nogil:
        cdef int port = argument.port
        if argument.buffer.size:
            return claim(scratch, argument.buffer, length * argument.itemsize)
        cdef char* start = (
            row.sources[port] if port < self.sources else row.targets[port - self.sources]
        )
        return start + argument.offset + at * argument.itemsize
