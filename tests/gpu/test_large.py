"""Arrays of more than 2**31 elements, where a GPU has room for them."""

import numpy as np
import pytest
import reference
import samples
from compare import assert_equal
from targets.gpu import cuda_library

import acl_ops

ROWS, COLUMNS, TAIL = 2**15 + 64, 2**16, 40
ROOM = 5 * ROWS * COLUMNS


def on_cupy(tail):
    cupy = cuda_library("cupy")
    if cupy.cuda.Device().mem_info[0] < ROOM:
        pytest.skip("the GPU has too little free memory")
    x = cupy.zeros((ROWS, COLUMNS), "uint8")
    x[-TAIL:] = cupy.asarray(tail)
    return x, cupy.asnumpy


def on_torch(tail):
    torch = cuda_library("torch")
    if torch.cuda.mem_get_info()[0] < ROOM:
        pytest.skip("the GPU has too little free memory")
    x = torch.zeros((ROWS, COLUMNS), dtype=torch.uint8, device="cuda")
    x[-TAIL:] = torch.from_numpy(tail)
    return x, lambda y: y.cpu().numpy()


def check(x, fetch, tail):
    """Only x's last rows are not zero, and they all lie past element 2**31."""
    assert_equal(fetch(acl_ops.logical_not(x)[-TAIL:]), tail == 0)
    for options in {}, {"iterations": 7}, {"iterations": 3, "footprint": "cross"}:
        dilated = acl_ops.dilate3x3(x, **options)
        assert_equal(fetch(dilated[-TAIL:]), reference.dilate3x3(tail, **options))
    assert fetch(acl_ops.pool2d(x, "global", mode="sum")) == tail.sum()
    peak = acl_ops.pool2d(x, "global", return_indices=True)
    assert fetch(peak.indices) == (ROWS - TAIL) * COLUMNS + tail.argmax()


@pytest.fixture
def tail():
    return samples.values((TAIL, COLUMNS), "uint8")


@pytest.mark.parametrize("place", [on_cupy, on_torch], ids=["cuda-cupy", "cuda-torch"])
def test_cuda(place, tail):
    check(*place(tail), tail)


def test_opencl(queue, tail):
    import pyopencl as cl
    import pyopencl.array

    device = queue.device
    if not device.type & cl.device_type.GPU or device.max_mem_alloc_size < ROOM:
        pytest.skip("this needs a GPU with large buffers; on a CPU it takes minutes")
    x = np.zeros((ROWS, COLUMNS), np.uint8)
    x[-TAIL:] = tail
    check(cl.array.to_device(queue, x), lambda y: y.get(), tail)
