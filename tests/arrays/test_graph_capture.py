"""Holes, borders, footprints and other axes in PyTorch's and JAX's graphs, and in plans."""

import pickle

import numpy as np
import pytest
import samples
from calls import RASTER, Call
from targets.libraries import need

import acl_ops

torch, jax = need("torch"), need("jax")
pytestmark = pytest.mark.filterwarnings(
    "error::torch.jit.TracerWarning", "ignore::DeprecationWarning", "ignore::FutureWarning"
)
SHAPES = (2, 3, 12, 13), (2, 3, 8, 31), (2, 3, 21, 8)


def each_call(*quick):
    """If some are named, the others are slow."""
    marks = {c.name: [pytest.mark.slow] * bool(quick and c.name not in quick) for c in RASTER}
    assert marks.keys() >= set(quick)
    return pytest.mark.parametrize(
        "call", [pytest.param(c, id=c.name, marks=marks[c.name]) for c in RASTER]
    )


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


class Model(torch.nn.Module):
    def __init__(self, call):
        super().__init__()
        self.function, self.options = call.function, call.options

    def forward(self, x):
        result = self.function(x, **self.options)
        return tuple(result) if isinstance(result, tuple) else (result,)


def values(shape):
    x = samples.values(shape, "float32", style="ties")
    x[..., ::3, ::2] *= 3
    return x


def check(graph, call, convert=torch.from_numpy, shapes=SHAPES):
    for x in map(values, shapes):
        for result, wanted in zip(graph(convert(x)), Model(call)(x), strict=True):
            assert result.shape == wanted.shape
            np.testing.assert_allclose(np.asarray(result), wanted, rtol=1e-5, atol=1e-5)


@each_call(
    "volume",
    "wrapped max",
    "holed avg",
    "global var",
    "majority",
    "holed opening",
    "holed quantile",
    "trailing std",
    "ring",
)
def test_a_trace_is_right_at_other_sizes(call):
    check(torch.jit.trace(Model(call), torch.zeros(SHAPES[0])), call)


@each_call("line")
def test_an_export_is_right_at_other_sizes(call):
    free = {2: torch.export.Dim("h", min=8, max=999), 3: torch.export.Dim("w", min=8, max=999)}
    program = torch.export.export(Model(call), (torch.zeros(SHAPES[0]),), dynamic_shapes=[free])
    assert "ops.acl_ops" not in program.graph_module.code
    check(program.module(), call)


@each_call("volume")
def test_a_compiled_model_infers_and_trains(call):
    model = torch.compile(Model(call), fullgraph=True, backend="aot_eager")
    check(model, call, shapes=SHAPES[:1])
    x = torch.tensor(values(SHAPES[2]), requires_grad=True)  # A second size makes it symbolic.
    slopes = (torch.autograd.grad(each(x)[0].nansum(), x) for each in (model, Model(call)))
    torch.testing.assert_close(*slopes)


def test_a_compiled_footprint_is_never_stale():
    def function(x, footprint):
        return acl_ops.erode(acl_ops.dilate(x, footprint, nodata=np.float32(1)), np.eye(2))

    model = torch.compile(function, fullgraph=True, backend="aot_eager")
    x = torch.from_numpy(values((9, 9)))
    for footprint in np.eye(3, dtype=bool), np.ones((1, 3), bool), [[1, 0]], [[0, 1]]:
        assert torch.equal(model(x, footprint), function(x, footprint))
    with pytest.raises(RuntimeError, match="footprint, has changed"):
        model(x, ~np.eye(3, dtype=bool))


def test_a_graph_takes_an_array_as_a_footprint_and_a_flat_list_as_sizes():
    x = torch.from_numpy(values((4, 9, 9)))
    for window in np.ones(3, int), [1, 1, 1], torch.tensor([1, 0, 1]):
        call = Call("", acl_ops.focal, ("float32",), {"window": window, "mode": "mean"})
        torch.compiler.reset()
        compiled = torch.compile(Model(call), fullgraph=True, backend="aot_eager")
        for graph in compiled, torch.export.export(Model(call), (x,)).module():
            check(graph, call, shapes=[x.shape])


@each_call("holed avg", "median", "disk")
def test_batching(call):
    check(torch.func.vmap(Model(call)), call, shapes=SHAPES[:1])
    check(jax.jit(jax.vmap(Model(call).forward)), call, jax.numpy.asarray, [(2, 3, 30, 31)])


@each_call()
def test_a_pickled_plan_runs_as_the_call_does(call):
    plan = acl_ops.plan(call.function, acl_ops.Spec(SHAPES[0], "float32"), **call.options)
    plan, x = pickle.loads(pickle.dumps(plan)), values(SHAPES[0])
    np.testing.assert_equal(plan(x), call(x))
    assert plan.outputs == tuple(acl_ops.Spec(y.shape, y.dtype) for y in Model(call)(x))
