"""The driver of kernels that make a Sampling. It runs on the buffers of a TileProgram."""

from libcpp.vector cimport vector

from acl_ops._backends.cpu.drivers.scratch cimport claim
from acl_ops._backends.cpu.kernels.calls cimport MOST_SAMPLED, Sampling, SamplingFunction
from acl_ops._backends.cpu.records.structs cimport Sampled


cdef class SamplingProgram(Program):
    """A tile is a plane. The first `plan.sources` ports are sources, and the others targets."""

    cdef Sampled plan
    cdef vector[Py_ssize_t] taps
    cdef bytes weights
    cdef Sampling work

    def __init__(self, tiling, *, plan, taps, weights):
        super().__init__(**tiling)
        self.plan, self.taps, self.weights = plan, taps, weights
        if not 0 < self.ports.size() - self.plan.sources <= MOST_SAMPLED >= self.plan.sources:
            raise ValueError(f"a sampling takes 1 to {MOST_SAMPLED} sources, and as many targets")
        cdef Sampling* work = &self.work
        work.kernel = &self.plan.kernel
        work.rows, work.channels = self.whole.rows, self.whole.channels
        work.length, work.itemsize = self.whole.columns * work.channels, self.ports[0].itemsize
        work.offsets, work.taps = self.taps.data(), self.taps.size()
        work.weights = self.weights
        work.run, work.run_step = self.plan.run, self.plan.run_step
        work.window_step, work.choice = self.ports[0].strides.column, self.plan.choice

    cdef void run_tile(self, const Tile* tile, char* scratch) noexcept nogil:
        cdef Sampling work = self.work
        cdef int sources = self.plan.sources, i
        for i in range(sources):
            work.sources[i] = part_of(&self.ports[i], tile.arrays[i].origin, 0, 0)
        for i in range(sources, <int>self.ports.size()):
            work.targets[i - sources] = part_of(&self.ports[i], tile.arrays[i].origin, 0, 0)
        work.spare, work.watch = claim(scratch, self.plan.spare, self.plan.spare.size), tile.watch
        (<SamplingFunction>self.plan.kernel.function)(&work)
