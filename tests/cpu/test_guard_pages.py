"""No kernel touches a byte outside its arrays: each lies against an unreadable page."""

import mmap
from inspect import signature

import numpy as np
import pytest
import samples
from c_library import make_unreadable
from calls import CALLS, CHAINS, Call
from fused import assert_same, cover

import acl_ops

ROOM = 64 * mmap.PAGESIZE

SAME = {"stride": 1, "padding": "same"}
MORE_CALLS = [
    *(
        Call(f"{mode} {size}/{stride} {dtype}", acl_ops.pool2d, (dtype,), options)
        for dtype in ("uint8", "float16", "float64")
        for mode in ("max", "avg")
        for size, stride in [(2, 2), ((1, 3), 3), (3, 1), ("global", 1)]
        for options in [{"kernel_size": size, "stride": stride, "mode": mode}]
    ),
    Call("running", acl_ops.pool2d, ("uint8",), {"kernel_size": 9, "mode": "avg", **SAME}),
    *(
        Call(f"running {dtype}", acl_ops.focal, (dtype,), options | {"border": "mirror"})
        for dtype in ("uint8", "float32")
        for options in [{"window": (7, 3), "mode": "mean", "dtype": dtype}]
    ),
    Call("running std", acl_ops.pool2d, ("int8",), {"kernel_size": 3, "mode": "std", "stride": 1}),
    Call("rms 3/3", acl_ops.pool2d, ("uint8",), {"kernel_size": 3, "mode": "rms"}),
    Call("5/1", acl_ops.pool2d, ("float16",), {"kernel_size": 5, **SAME}),
    Call("global sum", acl_ops.pool2d, ("int16",), {"kernel_size": "global", "mode": "sum"}),
    Call(
        "global index", acl_ops.pool2d, ("int8",), {"kernel_size": "global", "return_indices": True}
    ),
    Call("floor float16", acl_ops.floor, ("float16",), {}),
    Call("polar int16", acl_ops.magnitude_phase, ("int16", "uint8"), {}),
    Call("sobel float32", acl_ops.sobel3x3, ("float32",), {}),
]


class Fenced:
    """Memory between two unreadable pages."""

    def __init__(self):
        self.memory = mmap.mmap(-1, ROOM + 2 * mmap.PAGESIZE)
        start = np.frombuffer(self.memory, np.uint8).ctypes.data
        for page in start, start + mmap.PAGESIZE + ROOM:
            make_unreadable(page)

    def copy(self, x, at_end):
        offset = mmap.PAGESIZE + at_end * (ROOM - x.nbytes)
        placed = np.ndarray(x.shape, x.dtype, self.memory, offset)
        placed[...] = x
        return placed


@pytest.fixture(scope="module")
def fences():
    return [Fenced() for _ in range(4)]


def check(call, inputs, view, fences, **more):
    try:
        expected = call(*(view(x) for x in inputs), **more)
    except ValueError:
        assert min(view(inputs[0]).shape[:2]) < 3
        return
    pair = isinstance(expected, tuple)
    for at_end in (False, True):
        placed = [view(fence.copy(x, at_end)) for fence, x in zip(fences, inputs, strict=False)]
        wanted = expected if pair else [expected]
        outs = [f.copy(np.zeros_like(y), at_end) for f, y in zip(fences[2:], wanted, strict=False)]
        np.testing.assert_equal(call(*placed, out=outs if pair else outs[0], **more), expected)


each_call = pytest.mark.parametrize("call", CALLS + CHAINS + MORE_CALLS, ids=lambda call: call.name)


@each_call
@pytest.mark.shared(2)
def test_every_tail_length(cpu_target, call, fences):
    for width in range(1, 132):
        check(call, call.inputs((5, width)), np.asarray, fences)


@each_call
@pytest.mark.parametrize(
    "view",
    [np.asarray, lambda x: x[::-1, ::-1], lambda x: x[..., ::-1], lambda x: x[:, ::2, :1]],
    ids=["packed", "reversed", "channels reversed", "sparse"],
)
@pytest.mark.shared(2)
def test_pixels_of_three_channels(cpu_target, call, view, fences):
    axes = {"axes": (0, 1)} if "axes" in signature(call.function).parameters else {}
    for width in range(1, 46, 2):
        check(call, call.inputs((4, width, 3)), view, fences, **axes)


@pytest.mark.parametrize("method", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize(("dtype", "colours"), [("uint8", 3), ("float32", 1), ("float32", 3)])
def test_resampled_rows(tuned_target, method, dtype, colours, fences):
    for width, size in (7, 3), (40, 9), (41, 23), (23, 41), (300, 17):
        options = {"size": (5, size), "method": method, "dtype": dtype, "axes": (0, 1)}
        for height in 3, 7:
            x = samples.values((height, width, colours), dtype)
            check(Call("", acl_ops.resize, (), options), [x], np.asarray, fences)


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("side", [3, 5])
def test_medians_of_an_interior(tuned_target, side, dtype, fences):
    options = {"kernel_size": side, "stride": 1, "mode": "median"}
    for width in 5, 9, 37, 70, 131:
        x = samples.values((30, width), dtype)
        check(Call("", acl_ops.pool2d, (), options), [x], np.asarray, fences)


def test_many_tiles_and_long_rows(cpu_target, fences):
    x = samples.values((3, 70, 301), "float32")
    check(Call("", acl_ops.dilate3x3, (), {}), [x], np.asarray, fences)
    for mode in "max", "avg":
        whole = {"kernel_size": "global", "mode": mode, "axes": (0, 1)}
        check(Call("", acl_ops.pool2d, (), whole), [x.reshape(70, 301, 3)], np.asarray, fences)
    for rows in x, x.reshape(1, -1)[:, 1:]:
        check(Call("", acl_ops.pool2d, (), {"kernel_size": "global"}), [rows], np.asarray, fences)


@pytest.mark.parametrize("name", ["logical_or", "logical_and"])
def test_a_column_is_read_where_it_lies(tuned_target, name, fences):
    call, column = Call(name, getattr(acl_ops, name), (), {}), np.uint8([[0], [1], [2], [128]])
    for width in range(60, 200):
        x = samples.values((4, width), "uint8") % 3
        for pair in (x, column), (column, x.astype("float32")), (x[:1], column.view(bool)):
            np.testing.assert_array_equal(call(*pair), getattr(np, name)(*(y != 0 for y in pair)))
            check(call, pair, np.asarray, fences)


def motion(a, b):
    return acl_ops.opening(abs(a.astype("int16") - b) > 25, 3), np.where(a > b, a / 3, np.sqrt(b))


@pytest.mark.parametrize("view", [np.asarray, lambda x: x[::-1, ::-1]], ids=["packed", "reversed"])
@pytest.mark.parametrize("at_end", [False, True])
def test_fused_chains(cpu_target, view, at_end, fences):
    for shape in [*((9, width) for width in range(8, 132, 3)), (200, 1001)]:
        x = samples.values(shape, "uint8")
        a, b = (view(fence.copy(y, at_end)) for fence, y in zip(fences, (x, ~x), strict=False))
        assert_same(cover, a)
        assert_same(motion, a, b)


def test_an_empty_out_is_not_written_to(cpu_target):
    x, room = np.ones(64, np.float32), np.full(64, 7, np.float32)
    acl_ops.floor(x[:0], out=room[:0])
    acl_ops.logical_not(x.view(bool)[:0], out=room.view(bool)[:0])
    assert (room == 7).all()
