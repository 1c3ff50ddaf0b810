"""`torch.compile` runs our window kernels."""

from functools import partial

import pytest
import samples
from calls import DIFFERENTIABLE
from targets.libraries import need

import acl_ops

torch = need("torch")
WINDOWS = [call for call in DIFFERENTIABLE if len(call.dtypes) == 1]
each_call = pytest.mark.parametrize("call", WINDOWS, ids=lambda call: call.name)
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


def plain(call):
    """The compiler reads no named tuple's `__call__`."""
    function, options = call.function, call.options
    return lambda x: function(x, **options)


def step(function, x):
    results = function(x)
    results = list(results) if isinstance(results, tuple) else [results]
    if x.requires_grad:
        results += torch.autograd.grad(sum(y.square().sum() for y in results if y.requires_grad), x)
    return results


@each_call
@pytest.mark.parametrize("trains", [False, True])
@pytest.mark.sampled(3)
def test_one_graph_serves_all_sizes(torch_device, call, trains):
    graphs = []

    def counting(graph, example):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, example)

    model = torch.compile(plain(call), fullgraph=True, dynamic=True, backend=counting)
    for shape in [(2, 3, 12, 13), (5, 2, 17, 22), (3, 4, 30, 11)]:
        x = torch.tensor(samples.values(shape, "f4", style="ties"), device=torch_device)
        with acl_ops.profile() as events:
            results = step(model, x.requires_grad_(trains))
        torch.testing.assert_close(results, step(call, x))
    # The compiler starts again on its first call when it finds that a float is a constant.
    assert len(graphs) == 1 + (call.name in ("gaussian", "quantile"))
    name = call.function.__name__
    assert {event.op for event in events} == {name, name + "_backward" * trains}
    assert {event.backend for event in events} == {torch_device}


@pytest.mark.parametrize("name", ["max", "indices", "avg", "global avg", "dilate", "sobel"])
def test_the_operators_pass_opcheck(torch_device, name):
    from torch._dynamo.backends.common import aot_autograd

    seen = []

    class Recorder(torch.fx.Interpreter):
        def call_function(self, target, arguments, keywords):
            if getattr(target, "namespace", None) == "acl_ops":
                seen.append((target, arguments))
            return super().call_function(target, arguments, keywords)

    def recording(graph, example):
        run = lambda inputs: Recorder(graph).run(*inputs)  # noqa: E731
        run._boxed_call = True
        return run

    (call,) = (call for call in WINDOWS if call.name == name)
    model = torch.compile(plain(call), fullgraph=True, backend=aot_autograd(fw_compiler=recording))
    x = torch.randn(2, 8, 9, 10, device=torch_device).to(memory_format=torch.channels_last)
    step(model, x)
    step(model, x.clone().requires_grad_())
    assert len(seen) == 3
    for operator, arguments in seen[:2]:
        torch.library.opcheck(operator, (x.clone().requires_grad_(), arguments[1]))
    torch.library.opcheck(*seen[2])


def test_the_default_compiler_with_neighbours_to_fuse(torch_device):
    def edges(x):
        x = acl_ops.pool2d(x.relu(), 3, stride=2, padding=1)
        return acl_ops.magnitude(*acl_ops.sobel3x3(x)) + 1

    mode = "reduce-overhead" if torch_device == "cuda" else None
    model = torch.compile(edges, fullgraph=True, mode=mode)
    for _ in range(4):
        x = torch.randn(2, 8, 20, 20, device=torch_device).to(memory_format=torch.channels_last)
        torch.testing.assert_close(
            step(model, x.requires_grad_()), step(edges, x), rtol=1e-4, atol=1e-3
        )
    assert not torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]


def test_transforms_inside_a_compiled_function_keep_working():
    slopes = torch.func.vmap(torch.func.grad(lambda x: acl_ops.pool2d(x, 2).sum()))
    x = torch.randn(3, 4, 6)
    assert torch.equal(torch.compile(slopes, fullgraph=True, backend="aot_eager")(x), slopes(x))


def test_adaptive_windows_that_divide_one_size_need_not_divide_the_next():
    for mode in "avg", "max":
        function = partial(acl_ops.adaptive_pool, size=4, mode=mode)
        model = torch.compile(function, fullgraph=True, dynamic=True, backend="aot_eager")
        for shape in (2, 8, 12), (2, 9, 14):
            x = torch.randn(shape)
            torch.testing.assert_close(model(x), function(x))


@pytest.mark.parametrize("function", [acl_ops.correlate, acl_ops.gaussian])
def test_weights_that_require_grad_are_refused_in_a_compiled_function(function):
    model = torch.compile(lambda x, weights: function(x, weights), backend="aot_eager")
    with pytest.raises(TypeError, match="no gradient"):
        model(torch.ones(5, 5), torch.ones(2, requires_grad=True))
