"""Plans and profiles."""

import enum
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import samples
from calls import CALLS

import acl_ops
from acl_ops import Spec, plan, pool2d, profile


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.name)
def test_a_pickled_plan_runs_any_layout_as_the_call_does(call):
    inputs = call.inputs((2, 9, 21))
    made = plan(call.function, *(Spec(x.shape, x.dtype) for x in inputs), **call.options)
    made = pickle.loads(pickle.dumps(made))
    assert made.backend == "cpu"
    for layout in samples.LAYOUTS.values():
        arrays = list(map(layout, inputs))
        for _ in range(2):
            result = made(*arrays)
            np.testing.assert_equal(result, call(*arrays))
        results = result if isinstance(result, tuple) else (result,)
        assert made.outputs == tuple(Spec(y.shape, y.dtype) for y in results)


def test_a_plan_keeps_the_values_of_options_that_can_change_or_cannot_be_pickled():
    class Two:
        def __index__(self):
            return 2

    mode = enum.Enum("Mode", {"MEAN": "avg"}, type=str).MEAN
    x, stride, footprint = samples.values((6, 8), "uint8"), np.array([1, 2]), np.eye(3)
    expected = pool2d(x, 2, mode="avg", stride=stride, dtype=float), acl_ops.erode(x, footprint)
    plans = [
        plan(pool2d, x, [Two(), np.int8(2)], mode=mode, stride=stride, out=expected[0]),
        plan(acl_ops.erode, x, footprint),
    ]
    stride[:], footprint[:] = 3, 1
    for made, result in zip(pickle.loads(pickle.dumps(plans)), expected, strict=True):
        np.testing.assert_array_equal(made(x), result, strict=True)


def test_calls_and_plans_take_an_array_as_a_footprint_and_a_flat_list_as_sizes():
    x = samples.values((3, 4, 5), "int16")
    for ones, along_rows in ([1, 1, 1], [1, 1, 3]), ([1, 1], [1, 2]), ([1], [1]):
        cases = [(ones, x), (np.array(ones), acl_ops.focal(x, along_rows, "max")), (tuple(ones), x)]
        for window, expected in cases * 2:
            made = pickle.loads(pickle.dumps(plan(acl_ops.focal, x, window, "max")))
            np.testing.assert_equal((acl_ops.focal(x, window, "max"), made(x)), (expected,) * 2)
    gapped = np.array([1, 0, 1])
    made = pickle.loads(pickle.dumps(plan(acl_ops.focal, np.arange(4), gapped, "sum")))
    gapped[1] = 1
    assert made(np.arange(4)).tolist() == [1, 2, 4, 2]
    assert acl_ops.focal(np.arange(4), gapped, "sum").tolist() == [1, 3, 6, 5]


def test_a_plan_refuses_other_inputs_and_change():
    made = plan(pool2d, np.zeros((4, 4), np.float32), 2)
    made(np.zeros((4, 4), np.float32))
    with pytest.raises(ValueError, match=r"shape \(4, 4\)"):
        made(np.zeros((4, 5), np.float32))
    with pytest.raises(TypeError, match="dtype float32"):
        made(np.zeros((4, 4)))
    with pytest.raises(TypeError, match="1 input"):
        made()
    with pytest.raises(AttributeError, match="immutable"):
        made.backend = "cuda"
    with pytest.raises(TypeError, match="function must be"):
        plan(np.floor, Spec(3, float))


def test_a_spec_needs_no_memory():
    made = plan(pool2d, Spec((2**20, 2**20), "uint8"), kernel_size=4, mode="sum")
    assert made.outputs == (Spec((2**18, 2**18), np.uint64),)


@pytest.mark.parametrize(
    ("shape", "dtype", "error"),
    [((-1,), "f4", ValueError), ((1.0,), "f4", TypeError), (1, "?!", TypeError)],
)
def test_a_bad_spec_is_refused(shape, dtype, error):
    with pytest.raises(error, match=r"shape|dtype"):
        Spec(shape, dtype)


def test_a_profile_has_an_event_for_each_call_in_its_block():
    x = np.zeros((8, 8), np.float32)
    pool2d(x, 2)
    with profile() as outer:
        pool2d(x, 2)
        with profile() as inner:
            acl_ops.floor(x[:, ::2])
        with ThreadPoolExecutor() as elsewhere:
            elsewhere.submit(acl_ops.floor, x).result()
        acl_ops.floor(x)
    acl_ops.floor(x)
    assert [event.op for event in outer] == ["pool2d", "floor", "floor"]
    assert inner == outer[1:2]
    first = outer[0]
    assert (first.backend, first.shape, first.dtype, first.bytes) == ("cpu", (8, 8), "float32", 320)
    assert acl_ops.config()["isa"] in first.kernel
    assert [event.copied_bytes for event in outer] == [0, 128, 0]
    assert first.seconds > 0 and first.configure_seconds > 0 and first.threads == 1
    header, *rows = str(outer).splitlines()
    assert "GB/s" in header and len(rows) == 3
