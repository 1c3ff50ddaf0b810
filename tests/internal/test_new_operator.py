"""An operator that is made of primitives needs only its Op and its function to work everywhere."""

import pickle

import numpy as np
import pytest
import samples
from compare import assert_equal
from numpy.lib.stride_tricks import sliding_window_view
from targets.libraries import need

import acl_ops
from acl_ops._core.geometry import Border, Window
from acl_ops._core.pipeline.correlate import Correlate, weights_of
from acl_ops._core.pipeline.lowering import Composite
from acl_ops._core.pipeline.pooling import Rank, Reduce, sliding_of
from acl_ops._core.statistics import MAX, MEDIAN
from acl_ops._ops import checks
from acl_ops._runtime import operators
from acl_ops._runtime.entry import call

#: Neither symmetric nor separable, and with zeros.
WEIGHTS = np.array([[0, 1, 2], [3, -8, 0], [0, 1, 1]])


class Relief(Composite):
    """Half of a weighted sum, plus the distance from a 3 x 3 median to the maximum."""

    def result_dtypes(self, *inputs):
        return inputs[:1]

    def window(self, number, length):
        return Window(length, length, 3, before=1, after=1)

    def lower(self, steps, windows, x):
        shared = {"axes": self.axes, "border": self.border}
        filters, sliding = ((weights_of(WEIGHTS),),), sliding_of(windows)
        weighing = Correlate(filters=filters, padding=((1, 1), (1, 1)), dtype=x.dtype, **shared)
        (weighted,) = steps.apply(weighing, x)
        (highest,) = steps.apply(Reduce(statistic=MAX, sliding=sliding, **shared), x)
        (middle,) = steps.apply(Rank(statistic=MEDIAN, sliding=sliding, **shared), x)
        distance = steps.compute("subtract", highest, middle)
        return [steps.compute("add", steps.compute("multiply", weighted, 0.5), distance)]


def relief(x, /, *, axes=None, out=None, backend=None):
    return call(operators.BY_KEY["relief"], (x,), (axes,), out, backend)


@pytest.fixture(autouse=True)
def _registered():
    def build(request, axes):
        return Relief(axes=checks.window_axes(request, axes), border=Border("mirror"))

    operators.Operator(relief, build)
    yield
    for key in "relief", "plan of relief":
        operators.BY_KEY.pop(key, None)


#: Different whole numbers, so that every sum is exact and no gradient meets a tie.
X = np.random.default_rng(0).permutation(2 * 70 * 41).reshape(2, 70, 41).astype(np.float32)


def windows_of(x):
    padded = np.pad(x, [(0, 0), (1, 1), (1, 1)], "reflect")
    return sliding_window_view(padded, (3, 3), (1, 2)).reshape(*x.shape, 9)


def expected_relief(x):
    cells = windows_of(x)
    return (cells @ WEIGHTS.ravel() / 2 + cells.max(-1) - np.median(cells, -1)).astype(x.dtype)


def expected_gradient(slopes):
    cells, numbers = windows_of(X), windows_of(np.arange(X.size).reshape(X.shape))
    ranks = cells.argsort(-1, stable=True).argsort(-1)
    shares = WEIGHTS.ravel() / 2 + (ranks == 8) - (ranks == 4)
    return np.bincount(numbers.ravel(), (shares * slopes[..., None]).ravel()).reshape(X.shape)


@pytest.mark.unthinned
@pytest.mark.parametrize("layout", ["c", "fortran", "rolled"])
def test_it_runs_on_every_back_end_and_kind_of_array(target, layout):
    assert_equal(target.call(relief, samples.LAYOUTS[layout](X)), expected_relief(X))


def test_it_runs_on_kernels_and_into_its_input(backend_target):
    x = backend_target.to_array(X.copy())
    with acl_ops.profile() as events:
        backend_target.apply(relief, x, out=x)
    assert_equal(backend_target.to_numpy(x), expected_relief(X))
    assert (events[0].backend == "array_api") == (backend_target.backend == "array_api")


def test_it_fuses_into_one_pass(fusing_target):
    x, fused = fusing_target.to_operand(X), acl_ops.fuse(lambda x: relief(x + 1) * 2)
    with acl_ops.profile() as events:
        result = fused(x)
    assert_equal(fusing_target.to_numpy(result), expected_relief(X + 1) * 2)
    assert len(events) == 1


@pytest.mark.skipif(acl_ops.config()["isa"] == "none", reason="needs the CPU kernels")
@pytest.mark.parametrize("library", ["torch", "jax"])
def test_it_trains_on_kernels(library):
    module, slopes = need(library), samples.values(X.shape, "float32").round()
    with acl_ops.profile() as events:
        if library == "torch":
            x = module.tensor(X, requires_grad=True)
            (gradient,) = module.autograd.grad(relief(x), x, module.tensor(slopes))
        else:
            gradient = module.grad(lambda x: (relief(x) * slopes).sum())(X).block_until_ready()
    np.testing.assert_array_equal(gradient, expected_gradient(slopes))
    assert [e.backend for e in events if e.op == "relief_backward"] == ["cpu"] * 3


@pytest.mark.parametrize("chunks", [(1, 9, 5), (2, 2, 41)])
def test_dask_takes_halos(chunks):
    result = relief(need("dask.array").from_array(X, chunks))
    assert result.npartitions > 4
    assert_equal(result.compute(), expected_relief(X))


def test_xarray_keeps_its_labels():
    labelled = need("xarray").DataArray(X, dims=("t", "y", "x"), coords={"x": np.arange(41) * 2})
    result = relief(labelled, axes=("y", "x"))
    assert result.coords.equals(labelled.coords)
    assert_equal(result.values, expected_relief(X))


def test_a_masked_cell_spreads_to_its_windows():
    mask = np.zeros(X.shape, bool)
    mask[0, 5, 4] = mask[1, 69, 0] = True
    result = relief(np.ma.MaskedArray(X, mask))
    assert_equal(result.mask, windows_of(mask).any(-1))
    assert_equal(result.compressed(), expected_relief(X)[~result.mask])


def test_a_plan_and_its_pickle():
    plan = acl_ops.plan(relief, X)
    assert plan.outputs == (acl_ops.Spec(X.shape, "float32"),)
    assert_equal(pickle.loads(pickle.dumps(plan))(X), expected_relief(X))
