"""Tracers and compilers record the operations, not one input's results."""

import numpy as np
import pytest
from calls import CALLS
from targets.libraries import need

import acl_ops
from acl_ops import pool2d

torch, jax = need("torch"), need("jax")

# Back ends may differ in a phase code near the edge of a step.
_CALLS = [c._replace(function=acl_ops.magnitude) if c.name == "codes" else c for c in CALLS]
# So may weighted sums that are rounded near a tie.
_CALLS = [c._replace(options={"size": (5, 7)}) if c.name == "shrink" else c for c in _CALLS]
each_call = pytest.mark.parametrize("call", _CALLS, ids=lambda call: call.name)
SHAPE = (3, 9, 12)


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


def assert_matches(results, expected):
    if not isinstance(expected, tuple):
        results, expected = (results,), (expected,)
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(np.asarray(result), wanted, rtol=1e-5, atol=1e-4)


class Model(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        result = self.function(*inputs)
        return tuple(result) if isinstance(result, tuple) else result


def compiled(function, example):
    model = torch.compile(function, fullgraph=True, backend="aot_eager")
    model(*example)
    return model


TORCH_TRACERS = {
    "compile": compiled,
    "export": lambda function, example: torch.export.export(Model(function), example).module(),
    "jit": lambda function, example: torch.jit.trace(Model(function), example),
    "vmap": lambda function, example: torch.func.vmap(function),
}


@each_call
@pytest.mark.parametrize("tracer", TORCH_TRACERS)
@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning")
@pytest.mark.sampled(2)
def test_torch_graphs_work_on_new_data(call, tracer):
    inputs = call.inputs(SHAPE)
    tensors = tuple(map(torch.from_numpy, inputs))
    function, options = call.function, call.options
    graph = TORCH_TRACERS[tracer](
        lambda *arrays: function(*arrays, **options), tuple(map(torch.zeros_like, tensors))
    )
    assert_matches(graph(*tensors), call(*inputs))


SELECTED = {
    "floor": acl_ops.floor,
    "magnitude": lambda x: acl_ops.magnitude(x, x[:, :1]),
    "max": lambda x: pool2d(x, 2),
    "padded avg": lambda x: pool2d(x, 3, stride=1, padding=1, mode="avg", border="mirror"),
    "median": lambda x: pool2d(x, 2, mode="median"),
    "along the selection": lambda x: acl_ops.pool1d(x, 3, stride=1, padding=1, axes=0),
    "over the selection": lambda x: acl_ops.pool1d(x, "global", mode="avg", axes=0),
}


@pytest.mark.parametrize("name", SELECTED)
@pytest.mark.parametrize("tracer", ["compile", "export"])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_length_may_depend_on_the_data(tracer, name):
    def function(x, mask):
        return SELECTED[name](x[mask])

    x = torch.randn(5, 6, 8) * 9
    graph = TORCH_TRACERS[tracer](function, (x, torch.ones(5, dtype=torch.bool)))
    for count in 1, 2, 5, 0:
        mask = torch.arange(5) < count
        if count or "selection" not in name:
            torch.testing.assert_close(graph(x, mask), function(x, mask))


@each_call
def test_jax_vmap(call):
    inputs = call.inputs(SHAPE)
    assert_matches(jax.vmap(call)(*map(jax.numpy.asarray, inputs)), call(*inputs))


def test_named_pairs_scalars_and_out_compile():
    def edges(x, out):
        gradient = acl_ops.sobel3x3(x, border="constant", cval=0.5)
        return acl_ops.magnitude(gradient.gx, 2.0, out=out)

    x, out = torch.rand(6, 6), torch.zeros(6, 6)
    torch.compile(edges, fullgraph=True, backend="aot_eager")(x, out)
    assert_matches(out, edges(x.numpy(), None))


def test_plans_compile():
    x = torch.rand(SHAPE)
    run = torch.compile(lambda plan, x: plan(x).indices, fullgraph=True, backend="aot_eager")
    for size in (2, 3):
        plan = acl_ops.plan(pool2d, x, size, return_indices=True)
        assert_matches(run(plan, x), plan(x.numpy()).indices)


def test_the_default_compiler_gives_pytorchs_values_and_gradients():
    x = torch.randint(0, 3, (2, 3, 10, 10)).float().requires_grad_()
    ours = torch.compile(lambda x: pool2d(x, 3, stride=2, padding=1), fullgraph=True)(x)
    theirs = torch.nn.functional.max_pool2d(x, 3, 2, 1)
    assert torch.equal(ours, theirs)
    assert torch.equal(*(torch.autograd.grad(y.sum(), x)[0] for y in (ours, theirs)))


def test_numpy_arrays_still_work_inside_a_compiled_function():
    mask = np.eye(5, dtype=np.float32)
    model = torch.compile(lambda x: x + torch.from_numpy(acl_ops.dilate3x3(mask)), backend="eager")
    assert_matches(model(torch.zeros(5, 5)), acl_ops.dilate3x3(mask))
