"""An operator needs only its Op and an array-API implementation to work with every wrapper."""

import pickle

import numpy as np
import pytest
import samples
from compare import assert_equal
from numpy.lib.stride_tricks import sliding_window_view
from targets.libraries import need

import acl_ops
from acl_ops._backends import array_api
from acl_ops._core.geometry import Border, centred
from acl_ops._core.op import Op
from acl_ops._runtime import operators
from acl_ops._runtime.entry import call


class Spread(Op):
    """Of three arrays: the sums of `a - b` and of `b * c` over a box, with zeros outside."""

    radii: tuple[int, int]

    names = ("a", "b", "c")

    def result_dtypes(self, *inputs):
        return [inputs[0]] * 2

    def window(self, number, length):
        return centred(length, self.radii[number], self.border)


def spread_in_namespace(space, task, a, b, c):
    def box(x):
        for axis, window in zip(task.op.axes, task.windows, strict=True):
            x = space.pad(x, axis, window.before, window.after, 0)
            x = sum(space.cells(x, axis, tap, window.outputs) for tap in range(window.size))
        return x

    return [box(a - b), box(b * c)]


def spread(a, b, c, /, radii, *, out=None, backend=None):
    return call(operators.BY_KEY["spread"], (a, b, c), (radii,), out, backend)


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    def build(request, radii):
        return Spread(axes=(1, 2), border=Border("constant", 0), radii=radii)

    monkeypatch.setitem(array_api.IMPLEMENTATIONS, Spread, spread_in_namespace)
    operators.Operator(spread, build, results=tuple)
    yield
    for key in "spread", "plan of spread":
        operators.BY_KEY.pop(key, None)


RADII = (3, 1)
INPUTS = [samples.values((2, 17, 13), "int32", seed) % 100 for seed in range(3)]


def over_boxes(x, reduce):
    padded = np.pad(x, [(0, 0), *[(radius, radius) for radius in RADII]])
    boxes = sliding_window_view(padded, [2 * radius + 1 for radius in RADII], (1, 2))
    return reduce(boxes, (-2, -1)).astype(x.dtype)


def assert_right(results):
    a, b, c = INPUTS
    for result, terms in zip(results, (a - b, b * c), strict=True):
        assert_equal(np.asarray(result), over_boxes(terms, np.sum))


def test_numpy_with_and_without_out():
    assert_right(spread(*INPUTS, RADII))
    a, b, c = (x.copy() for x in INPUTS)
    spread(a, b, c, RADII, out=(c, a))
    assert_right((c, a))


@pytest.mark.parametrize("chunks", [(1, 6, 5), (2, 2, 1)])
def test_dask_takes_halos(chunks):
    da = need("dask.array")
    results = spread(*(da.from_array(x, chunks) for x in INPUTS), RADII)
    assert results[0].npartitions > 4
    assert_right(results)


@pytest.mark.parametrize("lazy", [False, True])
def test_a_masked_cell_spreads_to_its_windows(lazy):
    a, b, c = INPUTS
    mask = np.zeros(c.shape, bool)
    mask[0, 5, 4] = mask[1, 16, 0] = True
    c = np.ma.MaskedArray(c, mask)
    if lazy:
        results = [y.compute() for y in spread(a, b, need("dask.array").from_array(c, 6), RADII)]
    else:
        results = spread(a, b, c, RADII)
    for result, plain in zip(results, spread(*INPUTS, RADII), strict=True):
        assert_equal(result.mask, over_boxes(mask, np.any))
        assert_equal(result.compressed(), plain[~result.mask])


def test_a_plan_and_its_pickle():
    plan = acl_ops.plan(spread, *INPUTS, radii=RADII)
    assert (plan.backend, plan.outputs) == ("array_api", (acl_ops.Spec((2, 17, 13), "i4"),) * 2)
    assert_right(plan(*INPUTS))
    assert_right(pickle.loads(pickle.dumps(plan))(*INPUTS))


def test_tensors():
    assert_right(spread(*map(need("torch").from_numpy, INPUTS), RADII))


@pytest.mark.parametrize("backend", ["cpu", "opencl"])
def test_a_back_end_without_a_kernel_refuses_it(backend):
    with pytest.raises(acl_ops.BackendError, match=r"Spread|needs|found no"):
        spread(*INPUTS, RADII, backend=backend)
