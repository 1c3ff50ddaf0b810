"""`acl_ops.nn` gives what PyTorch's layers give, eagerly and in every kind of graph."""

import copy
import io
import pickle
import runpy
import sys
from pathlib import Path
from types import ModuleType

import pytest
from targets.libraries import need

import acl_ops

torch, ours = need("torch"), need("acl_ops.nn")
nn = torch.nn
pytestmark = pytest.mark.filterwarnings(
    "ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning"
)


@pytest.fixture(autouse=True)
def _small_tensors_take_kernels(monkeypatch):
    for name in [name for name in vars(ours) if name.startswith("_LEAST_CELLS")]:
        monkeypatch.setattr(ours, name, 0)
    torch.manual_seed(0)
    torch.compiler.reset()


@pytest.fixture(params=["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])
def device(request):
    return request.param


def with_gradient(layer, x):
    x = x.detach().requires_grad_()
    y, *indices = results if type(results := layer(x)) is tuple else (results,)
    weights = torch.arange(y.numel(), device=x.device).reshape(y.shape).cos()
    return y, *indices, *torch.autograd.grad((y * weights).sum(), x)


LAYERS = [
    ("MaxPool", (3, 2, 1), {}),
    ("MaxPool", (2,), {"dilation": 2, "ceil_mode": True, "return_indices": True}),
    ("AvgPool", (3, 2, 1), {"ceil_mode": True}),
    ("AvgPool", (3, 1, 1), {"count_include_pad": False}),
    ("AdaptiveMaxPool", (3,), {"return_indices": True}),
    ("AdaptiveMaxPool", (1,), {}),
    ("AdaptiveAvgPool", (4,), {}),
]


@pytest.mark.parametrize(("family", "arguments", "options"), LAYERS)
@pytest.mark.parametrize("count", [1, 2, 3])
def test_results_gradients_and_strides_are_pytorchs(family, arguments, options, count, device):
    name, x = f"{family}{count}d", torch.randn(2, 5, *(9, 8, 11)[:count], device=device).relu()
    layer, expected = (getattr(module, name)(*arguments, **options) for module in (ours, nn))
    assert isinstance(layer, type(expected))
    last = x.movedim(1, -1).contiguous().movedim(-1, 1)
    for each in [x, x[0], x.double(), last][: 4 if count == 2 else 3]:
        with acl_ops.profile() as events:
            actual, wanted = with_gradient(layer, each), with_gradient(expected, each.cpu())
        # On a GPU, PyTorch 2.11 gets the gradient of a padded mean wrong if channels come last.
        torch.testing.assert_close(actual, wanted, rtol=1e-5, atol=1e-5, check_device=False)
        assert actual[0].is_contiguous() >= wanted[0].is_contiguous()
        is_left = family == "AdaptiveMaxPool" and (device == "cuda" or each is last)
        assert {event.backend for event in events} == (set() if is_left else {device})


@pytest.mark.parametrize(
    ("layer", "change"),
    [
        (nn.AvgPool2d(2, divisor_override=3), torch.clone),
        (nn.AdaptiveAvgPool2d(1), torch.clone),
        (nn.MaxPool2d(2), lambda x: x.transpose(2, 3)),
        (nn.MaxPool2d(2), lambda x: (x * 9).long()),
        (nn.MaxPool2d((2,)), torch.clone),
        (nn.MaxPool2d(2), lambda x: x.to("meta")),
    ],
)
def test_other_calls_are_left_to_pytorch(layer, change):
    x = change(torch.randn(2, 3, 8, 8))
    with acl_ops.profile() as events:
        actual = ours.swap_pooling(copy.deepcopy(layer))(x)
    torch.testing.assert_close(actual, layer(x), check_stride=True)
    assert not events


def test_a_size_of_none_keeps_its_axis():
    x = torch.randn(2, 3, 8, 9)
    torch.testing.assert_close(*(m.AdaptiveAvgPool2d((None, 4))(x) for m in (ours, nn)))


@pytest.mark.parametrize("arguments", [(3, 1, 2), (9,), (2, 0)])
def test_errors_are_pytorchs(arguments):
    with pytest.raises(RuntimeError):
        ours.MaxPool2d(*arguments)(torch.randn(1, 1, 8, 8))


def test_swapping_keeps_hooks_and_sharing_and_leaves_subclasses():
    class Padded(nn.MaxPool2d):
        pass

    shared, seen = nn.MaxPool2d(2), []
    shared.register_forward_hook(lambda *_: seen.append(1))
    model = nn.Sequential(shared, nn.Sequential(shared), Padded(2))
    assert ours.swap_pooling(model) is model
    assert model[0] is model[1][0] is shared
    assert [type(model[0]), type(model[2])] == [ours.MaxPool2d, Padded]
    model(torch.randn(1, 1, 8, 8))
    assert seen == [1, 1]
    with pytest.raises(TypeError, match=r"model must be a torch.nn.Module"):
        ours.swap_pooling([shared])


@pytest.mark.parametrize("name", ["resnet18", "squeezenet1_1"])
def test_torchvisions_models(name, monkeypatch):
    # Its models need none of its compiled operators, which load only beside a PyTorch for CUDA.
    monkeypatch.setitem(sys.modules, "torchvision._meta_registrations", ModuleType("unused"))
    model = getattr(need("torchvision.models"), name)(num_classes=5).eval()
    swapped, x = ours.swap_pooling(copy.deepcopy(model)), torch.randn(2, 3, 48, 48)
    with acl_ops.profile() as events:
        torch.testing.assert_close(with_gradient(swapped, x), with_gradient(model, x))
    assert {event.op for event in events} == {"pool2d", "pool2d_backward"}
    for make in GRAPHS.values() if name == "squeezenet1_1" else ():
        torch.testing.assert_close(make(swapped, x)(x), model(x))


def test_a_swapped_resnet_takes_the_same_steps(device):
    resnet18 = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/resnet.py"))["resnet18"]
    original = resnet18(classes=5, width=8).to(device, torch.float64)
    models = original, ours.swap_pooling(copy.deepcopy(original))
    images = torch.randn(4, 3, 64, 64, dtype=torch.float64, device=device)
    for model in models:
        optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
        with acl_ops.profile() as events:
            for _ in range(3):
                optimizer.zero_grad()
                nn.functional.cross_entropy(
                    model(images), torch.arange(4, device=device)
                ).backward()
                optimizer.step()
    assert [event.op for event in events] == ["pool2d", "pool2d_backward"] * 3
    torch.testing.assert_close(*(model.state_dict() for model in models))


GRAPHS = {
    "pickle": lambda model, x: pickle.loads(pickle.dumps(model)),
    "compile": lambda model, x: torch.compile(model, fullgraph=True, backend="aot_eager"),
    "script": lambda model, x: torch.jit.script(model),
    "trace": lambda model, x: torch.jit.trace(model, x),
    "fx": lambda model, x: torch.fx.symbolic_trace(model),
    "export": lambda model, x: torch.export.export(model, (x,)).module(),
}


def network():
    layers = (
        nn.MaxPool2d(3, 2, 1),
        nn.AvgPool2d(2),
        nn.AdaptiveMaxPool2d(5),
        nn.AdaptiveAvgPool2d(2),
    )
    return nn.Sequential(*layers)


@pytest.mark.parametrize("name", [*GRAPHS, "strict export"])
def test_only_pickles_and_the_compiler_keep_our_kernels(name):
    x, swapped = torch.randn(2, 3, 24, 28), ours.swap_pooling(network())
    make = GRAPHS.get(name, lambda m, x: torch.export.export(m, (x,), strict=True).module())
    graph = make(swapped, x)
    graph(x)
    with acl_ops.profile() as events:
        torch.testing.assert_close(graph(x), network()(x))
    assert len(events) == (4 if name in ("pickle", "compile") else 0)


def test_a_scripted_layer_may_return_indices():
    layer, x = ours.MaxPool1d(2, return_indices=True), torch.randn(2, 3, 8)
    torch.testing.assert_close(torch.jit.script(layer)(x), layer(x))


@pytest.mark.parametrize("dynamo", [False, True])
def test_onnx_gets_pytorchs_own_nodes(dynamo):
    onnx, _ = need("onnx"), need("onnxscript")
    model, x, file = ours.swap_pooling(network()[:2]).eval(), torch.randn(1, 2, 8, 8), io.BytesIO()
    program = torch.onnx.export(model, (x,), None if dynamo else file, dynamo=dynamo, verbose=False)
    graph = (program.model_proto if dynamo else onnx.load_from_string(file.getvalue())).graph
    assert [node.op_type for node in graph.node] == ["MaxPool", "AveragePool"]
