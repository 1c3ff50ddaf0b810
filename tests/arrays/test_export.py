"""Exported and traced graphs hold only PyTorch's operators, and serve any height and width."""

import io

import numpy as np
import pytest
from calls import CALLS, DIFFERENTIABLE, RASTER, Call
from targets.libraries import need

import acl_ops

torch = need("torch")
pytestmark = pytest.mark.filterwarnings(
    "error::torch.jit.TracerWarning", "ignore::DeprecationWarning", "ignore::FutureWarning"
)

GLOBAL = {"kernel_size": "global"}
EXPORTED = [
    *(call for call in DIFFERENTIABLE if call.name != "polar"),
    *(call for call in CALLS if call.name in ("mean", "global")),
    *(call for call in RASTER if call.name in ("cubic", "adaptive max")),
    Call("first best", acl_ops.pool2d, ("float32",), GLOBAL | {"return_indices": True}),
    Call("sum of bytes", acl_ops.pool2d, ("uint8",), GLOBAL | {"mode": "avg"}),
    Call("integers", acl_ops.dilate3x3, ("int32",), {"axes": (1, 3)}),
    Call("other axes", acl_ops.pool2d, ("float32",), {"kernel_size": 2, "axes": (3, 1)}),
]


class Model(torch.nn.Module):
    def __init__(self, call):
        super().__init__()
        self.function, self.options = call.function, call.options

    def forward(self, inputs):
        result = self.function(*inputs, **self.options)
        return tuple(result) if isinstance(result, tuple) else (result,)


def free_sizes(example):
    height, width = (
        torch.export.Dim("height", min=8, max=999),
        torch.export.Dim("width", min=8, max=999),
    )
    return ([{2: height, 3: width}] * len(example),)


def exported(model, example, strict=False):
    program = torch.export.export(
        model, (example,), dynamic_shapes=free_sizes(example), strict=strict
    )
    assert "ops.acl_ops" not in program.graph_module.code
    return program.module()


def traced(model, example):
    graph = torch.jit.trace(model, (example,))
    torch.jit.save(graph, io.BytesIO())
    assert "acl_ops::" not in str(graph.inlined_graph)
    return graph


def _session(model):
    session = need("onnxruntime").InferenceSession(model)
    names = [given.name for given in session.get_inputs()]

    def run(inputs):
        return session.run(None, {n: x.numpy() for n, x in zip(names, inputs, strict=True)})

    run.model = model
    return run


def onnx_by_export(model, example):
    need("onnxscript")
    program = torch.onnx.export(
        model.eval(), (example,), dynamic_shapes=free_sizes(example), dynamo=True, verbose=False
    )
    return _session(program.model_proto.SerializeToString())


def onnx_by_trace(model, example):
    file, names = io.BytesIO(), [f"x{number}" for number in range(len(example))]
    free = {name: {2: "height", 3: "width"} for name in names}
    torch.onnx.export(
        model,
        (example,),
        file,
        input_names=names,
        dynamic_axes=free,
        dynamo=False,
        opset_version=18,
    )
    return _session(file.getvalue())


def check(graph, call, has_specials=True):
    for shape in (2, 3, 12, 13), (2, 3, 8, 31), (2, 3, 21, 8):
        inputs = call.inputs(shape)
        if has_specials and inputs[0].dtype.kind == "f":
            inputs[0][0, 0, 2, 3], inputs[0][1, 1, :4, :4] = np.nan, -np.inf
        expected = call(*inputs)
        expected = expected if isinstance(expected, tuple) else (expected,)
        for result, wanted in zip(graph([*map(torch.from_numpy, inputs)]), expected, strict=True):
            np.testing.assert_allclose(
                np.asarray(result), wanted, rtol=1e-5, atol=1e-4, strict=True
            )


def example_for(call):
    return [*map(torch.from_numpy, call.inputs((2, 3, 12, 13)))]


@pytest.mark.parametrize("call", EXPORTED, ids=lambda call: call.name)
@pytest.mark.parametrize("make", [exported, traced, onnx_by_export, onnx_by_trace])
@pytest.mark.sampled(4)
def test_a_graph_is_right_at_other_sizes(make, call):
    # ONNX leaves it to the runtime what its maximum does with NaN and -inf.
    has_specials = make in (exported, traced) or call.options.get("mode") in ("avg", "sum", "rms")
    check(make(Model(call), example_for(call)), call, has_specials)


def test_onnx_keeps_nan_and_infinity_on_request():
    call = DIFFERENTIABLE[0]._replace(options=DIFFERENTIABLE[0].options | {"backend": "array_api"})
    check(onnx_by_trace(Model(call), example_for(call)), call)


def _layer(node, function=acl_ops.pool2d, **options):
    return pytest.param(Call(node, function, ("float32",), options), id=f"{node} {options}")


@pytest.mark.parametrize("make", [onnx_by_export, onnx_by_trace])
@pytest.mark.parametrize(
    "call",
    [
        _layer("MaxPool", kernel_size=3, stride=2, padding=1),
        _layer("MaxPool", kernel_size=3, stride=2, ceil_mode=True),
        _layer("MaxPool", acl_ops.dilate3x3),
        _layer("AveragePool", kernel_size=3, stride=1, padding=1, mode="avg"),
        _layer("AveragePool", kernel_size=2, mode="avg", ceil_mode=True),
        _layer("AveragePool", kernel_size=7, mode="avg"),
        _layer("ReduceMean", kernel_size="global", mode="avg"),
        _layer("ReduceMax", kernel_size="global"),
        _layer("ReduceMean", acl_ops.adaptive_pool, size=1),
        _layer("Resize", acl_ops.resize, size=(5, 17), antialias=False),
    ],
)
def test_onnx_gets_one_node_as_from_pytorchs_layer(make, call):
    if make is onnx_by_export and torch.__version__ < "2.13":
        pytest.skip("its own pooling cannot be exported for any size")
    graph = make(Model(call), example_for(call))
    nodes = need("onnx").load_from_string(graph.model).graph.node
    for_shapes = ("Shape", "Slice", "Concat") if call.name == "Resize" else ()
    ignored = ("Cast", "Constant", *for_shapes)
    assert [node.op_type for node in nodes if node.op_type not in ignored] == [call.name]
    check(graph, call, has_specials=False)


@pytest.mark.parametrize("make", [exported, traced])
@pytest.mark.parametrize("cell", [3e38, -3e38, 3e-45])
def test_an_average_is_lost_neither_by_overflow_nor_by_underflow(make, cell):
    call = Call("avg", acl_ops.pool2d, ("float32",), {"kernel_size": (2, 4), "mode": "avg"})
    x = torch.full((2, 3, 8, 8), cell)
    (means,) = make(Model(call), example_for(call))([x])
    torch.testing.assert_close(means, x[..., :4, :2], rtol=1e-6, atol=0)


class Sized(torch.nn.Module):
    """A pooling whose options depend on its input's height and width."""

    def __init__(self, options):
        super().__init__()
        self.options = options

    def forward(self, inputs):
        result = acl_ops.pool2d(inputs[0], **self.options(*inputs[0].shape[2:]))
        return tuple(result) if isinstance(result, tuple) else (result,)


SIZED = {
    "whole avg": lambda h, w: {"kernel_size": (h, w), "mode": "avg"},
    "whole median": lambda h, w: {"kernel_size": [h, w], "mode": "median"},
    "columns": lambda h, w: {"kernel_size": (h, 1), "mode": "std"},
    "halves": lambda h, w: {"kernel_size": (h // 2, w // 2), "return_indices": True},
    "strided": lambda h, w: {"kernel_size": 2, "stride": (h // 4, 3), "mode": "min"},
    "padded": lambda h, w: {"kernel_size": (h, 3), "padding": (h // 2, 1), "mode": "avg"},
    "mirrored": lambda h, w: {"kernel_size": (h // 2, w), "padding": 1, "border": "mirror"},
}


def strictly_exported(model, example):
    return exported(model, example, strict=True)


@pytest.mark.parametrize(
    ("make", "name"),
    [
        *((traced, name) for name in SIZED),
        *((make, "whole avg") for make in (exported, strictly_exported, onnx_by_trace)),
        (onnx_by_export, "whole avg"),
    ],
)
def test_a_window_that_depends_on_the_shape_follows_it(make, name):
    model = Sized(SIZED[name])
    call = Call(name, lambda x: model([x]), ("float32",), {})
    check(make(model, example_for(call)), call)


class Resized(torch.nn.Module):
    """Resampling to a size that depends on the input's."""

    def __init__(self, function, options):
        super().__init__()
        self.function, self.options = function, options

    def forward(self, inputs):
        height, width = inputs[0].shape[2:]
        result = self.function(inputs[0], (height // 3, 2 * width), **self.options)
        return tuple(result) if isinstance(result, tuple) else (result,)


@pytest.mark.parametrize("make", [exported, traced, onnx_by_export, onnx_by_trace])
@pytest.mark.parametrize(
    ("function", "options"),
    [
        (acl_ops.resize, {}),
        (acl_ops.resize, {"method": "nearest"}),
        (acl_ops.resize, {"method": "area", "nodata": np.nan}),
        (acl_ops.resize, {"method": "cubic", "antialias": False, "align_corners": True}),
        (acl_ops.adaptive_pool, {"mode": "max", "return_indices": True}),
    ],
)
@pytest.mark.sampled(5)
def test_a_size_that_depends_on_the_shape_follows_it(make, function, options):
    model = Resized(function, options)
    call = Call("", lambda x: model([x]), ("float32",), {})
    check(make(model, example_for(call)), call)


@pytest.mark.parametrize("make", [exported, traced])
@pytest.mark.parametrize("mode", ["avg", "max"])
def test_adaptive_windows_that_divide_the_example_need_not_divide_other_sizes(make, mode):
    call = Call("", acl_ops.adaptive_pool, ("float32",), {"size": (4, 1), "mode": mode})
    check(make(Model(call), example_for(call)), call)


def test_a_small_gaussian_is_two_convolutions():
    call = Call("", acl_ops.gaussian, ("float32",), {"sigma": 3})
    graph = traced(Model(call), example_for(call))
    assert str(graph.inlined_graph).count("aten::_convolution") == 2
    check(graph, call)
    flat = torch.full((2, 3, 9, 9), 0.1)
    torch.testing.assert_close(graph([flat])[0], flat, rtol=16 * torch.finfo().eps, atol=0)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: acl_ops.pool2d(x, x.shape, ceil_mode=True),
        lambda x: acl_ops.dilate3x3(x, iterations=x.shape[0] // 2),
        lambda x: acl_ops.erode3x3(x, border="constant", cval=x.max()),
    ],
)
def test_a_trace_raises_if_another_computed_option_changes(function):
    x = torch.arange(16.0).reshape(4, 4)
    graph = torch.jit.trace(function, x)
    assert torch.equal(graph(x.flip(0)), function(x.flip(0)))
    with pytest.raises(torch.jit.Error, match="has changed"):
        graph(torch.arange(64.0).reshape(8, 8))


class Buffered(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("footprint", torch.eye(3, dtype=torch.bool))
        self.register_buffer("nodata", torch.tensor(1.0))

    def forward(self, inputs):
        return (acl_ops.dilate(inputs[0], self.footprint, nodata=self.nodata),)


@pytest.mark.parametrize("make", [exported, strictly_exported, traced])
def test_options_may_be_buffers_and_are_never_stale(make):
    call = Call("", acl_ops.dilate, ("float32",), {"footprint": np.eye(3), "nodata": 1})
    graph = make(Buffered(), example_for(call))
    check(graph, call)
    graph.footprint.fill_(True)
    with pytest.raises((RuntimeError, torch.jit.Error), match="has changed"):
        graph(example_for(call))


def test_a_strict_export_holds_pytorchs_own_pooling():
    call = DIFFERENTIABLE[0]
    graph = exported(Model(call), example_for(call), strict=True)
    check(graph, call)
    assert "max_pool2d" in torch.export.export(Model(call), (example_for(call),)).graph_module.code


def test_a_trace_of_a_fused_function_is_right_at_other_sizes():
    chain = acl_ops.fuse(lambda x: acl_ops.pool2d(acl_ops.dilate3x3(x) * 2, "global", mode="avg"))
    graph = torch.jit.trace(lambda x: chain(x), torch.ones(4, 4))
    x = torch.arange(64.0).reshape(8, 8)
    assert graph(x) == chain(x) == 2 * (31.5 + 9 * 7 / 8)
