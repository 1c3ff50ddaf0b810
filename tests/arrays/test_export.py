"""Exported and traced graphs hold only PyTorch's operators, and serve any height and width."""

import io

import numpy as np
import pytest
from calls import CALLS, DIFFERENTIABLE, Call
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
    return lambda inputs: session.run(
        None, {n: x.numpy() for n, x in zip(names, inputs, strict=True)}
    )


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


def check(graph, call):
    for shape in (2, 3, 12, 13), (2, 3, 8, 31), (2, 3, 21, 8):
        inputs = call.inputs(shape)
        if inputs[0].dtype.kind == "f":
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
@pytest.mark.sampled(2)
def test_a_graph_is_right_at_other_sizes(make, call):
    check(make(Model(call), example_for(call)), call)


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
