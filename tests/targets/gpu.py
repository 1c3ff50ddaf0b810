"""The GPU kernels: through OpenCL on host and pyopencl arrays, through CUDA on CuPy and PyTorch."""

from functools import cache, cached_property
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest
from numpy.lib.array_utils import byte_bounds

from acl_ops._backends import gpu
from targets.base import Target, missing


@cache
def opencl_queue():
    """A queue on the device that host arrays go to, so that both share what has been built."""
    if not gpu.device_names():
        missing("no OpenCL device: install pyopencl and a driver, such as pocl-opencl-icd")
    from acl_ops._backends.gpu.runtimes import host_device

    return host_device.host().queue.handle


@cache
def sees_cuda(name):
    return find_spec(name) is not None and import_module(name).cuda.is_available()


def cuda_library(name):
    """CuPy or PyTorch. CI has no GPU, so there these tests skip too."""
    if not sees_cuda(name):
        pytest.skip(f"needs {name} and a CUDA device")
    return import_module(name)


class OnCuda(Target):
    on_cuda = True
    fuses = True
    examples = 12

    @property
    def is_present(self):
        return sees_cuda(self.library)


def memory_of(x):
    """A copy of the bytes that `x` spans, as misaligned as they are, and x's offset in it."""
    if not x.size:
        return np.zeros(16, np.uint8), 0
    low, high = byte_bounds(x)
    memory = np.zeros(low % 16 + high - low, np.uint8)
    offset = x.ctypes.data - low + low % 16
    raw = f"V{x.itemsize}"
    np.ndarray(x.shape, raw, memory, offset, x.strides)[...] = x.view(raw)
    return memory, offset


class OpenCLOnHost(Target):
    # Nearly every example compiles a program. tests/gpu/cases.py runs each kernel regardless.
    thinning = 10
    examples = 3
    compiles_examples = True

    @cached_property
    def is_present(self):
        return bool(gpu.device_names())

    def open(self):
        device = opencl_queue().device
        import pyopencl as cl

        self.flushes_subnormals = not device.single_fp_config & cl.device_fp_config.DENORM

    def supports(self, dtype):
        return dtype != "float64" or bool(opencl_queue().device.double_fp_config)


class PyOpenCL(OpenCLOnHost):
    fuses = True

    def to_array(self, x):
        import pyopencl.array

        x, queue = np.asarray(x), opencl_queue()
        memory, offset = memory_of(x)
        data = pyopencl.array.to_device(queue, memory).base_data
        return pyopencl.array.Array(
            queue, x.shape, x.dtype, data=data, offset=offset, strides=x.strides
        )

    def to_operand(self, x):
        # Its kernels ignore strides: a comparison in Fortran order comes out scrambled.
        return self.to_array(_native(x).copy())

    def to_numpy(self, x):
        import pyopencl as cl

        if not x.size:
            return np.empty(x.shape, x.dtype)
        memory = np.empty(x.base_data.size, np.uint8)
        cl.enqueue_copy(x.queue, memory, x.base_data, wait_for=x.events)
        return np.ndarray(x.shape, x.dtype, memory, x.offset, x.strides)


def _native(x):
    x = np.asarray(x)
    return x if x.dtype.isnative else x.astype(x.dtype.newbyteorder())


class CupyOnCuda(OnCuda):
    library = "cupy"

    def open(self):
        self.cupy = import_module("cupy")

    def to_array(self, x):
        x = _native(x)
        memory, offset = memory_of(x)
        return self.cupy.ndarray(
            x.shape, x.dtype, self.cupy.asarray(memory).data + offset, x.strides
        )

    def to_operand(self, x):
        return self.to_array(x if x.flags.aligned else x.copy())

    def to_numpy(self, x):
        if x.data.ptr % x.itemsize == 0:
            return x.get()
        # CuPy's own kernels would fault on it.
        memory = self.cupy.ndarray(x.nbytes, np.uint8, x.data).get()
        return np.ndarray(x.shape, x.dtype, memory, 0, x.strides)


class TorchOnCuda(OnCuda):
    library = "torch"

    def open(self):
        self.torch = import_module("torch")

    def to_array(self, x):
        x = _native(x)
        if x.ctypes.data % x.itemsize or min(x.strides, default=0) < 0:
            x = x.copy()
        memory, offset = memory_of(x)
        flat = self.torch.from_numpy(memory).cuda().view(getattr(self.torch, x.dtype.name))
        steps = [stride // x.itemsize for stride in x.strides]
        return flat.as_strided(x.shape, steps, offset // x.itemsize)

    def to_numpy(self, x):
        return x.cpu().numpy()


TARGETS = [
    OpenCLOnHost("opencl-host", "opencl"),
    PyOpenCL("opencl-pyopencl"),
    CupyOnCuda("cuda-cupy", "cuda"),
    TorchOnCuda("cuda-torch", "cuda"),
]
