"""Our kernels under PyTorch's autograd, on the CPU and on a GPU if there is one."""

from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
import samples
from calls import DIFFERENTIABLE, RASTER, Call
from targets.libraries import need

import acl_ops
from acl_ops import pool2d

torch = need("torch")
F = torch.nn.functional
each_call = pytest.mark.parametrize("call", DIFFERENTIABLE, ids=lambda call: call.name)
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def leaves(call, shape, device, dtype="float32", style="plain"):
    arrays = (samples.values(shape, dtype, seed, style) for seed in range(len(call.dtypes)))
    return [torch.tensor(x, device=device, requires_grad=True) for x in arrays]


def floats(results):
    return [y for y in (results if isinstance(results, tuple) else [results]) if y.requires_grad]


def gradients_of(function, inputs):
    results = floats(function(*inputs))
    slopes = [torch.tensor(samples.values(y.shape, "f4", 9).round()).to(y) for y in results]
    return torch.autograd.grad(results, inputs, slopes)


@each_call
def test_first_and_second_gradients_match_finite_differences(torch_device, call):
    inputs = leaves(call, (2, 7, 8), torch_device, "float64")
    options = {"fast_mode": True, "check_batched_grad": True}
    assert torch.autograd.gradcheck(call, inputs, check_forward_ad=True, **options)
    assert torch.autograd.gradgradcheck(call, inputs, nondet_tol=1e-9, **options)


@each_call
@pytest.mark.parametrize("channels_last", [False, True])
def test_kernels_give_the_array_apis_gradients_ties_included(torch_device, call, channels_last):
    style = "holes" if call.options.get("nan_policy") and "mode" not in call.options else "ties"
    inputs = leaves(call, (2, 12, 13, 20), torch_device, style=style)
    if call.options.get("nan_policy"):
        inputs[0].data[:, :, ::3, :7] = np.nan
    if channels_last:
        inputs = [x.detach().to(memory_format=torch.channels_last).requires_grad_() for x in inputs]
    with acl_ops.profile() as events:
        actual = gradients_of(call, inputs)
    name = call.function.__name__
    assert {(e.op, e.backend) for e in events} == {
        (name, torch_device),
        (f"{name}_backward", torch_device),
    }
    wide = [x.detach().cpu().double().requires_grad_() for x in inputs]
    expected = gradients_of(partial(call, backend="array_api"), wide)
    for got, wanted, x in zip(actual, expected, inputs, strict=True):
        torch.testing.assert_close(got.cpu(), wanted.float(), rtol=1e-5, atol=1e-3)
        assert np.array_equal(np.argsort(got.stride()), np.argsort(x.stride()))
    assert all(map(torch.equal, actual, gradients_of(call, inputs)))


@each_call
def test_bfloat16_gives_float32s_gradients_rounded(torch_device, call):
    inputs = [
        x.detach().bfloat16().requires_grad_() for x in leaves(call, (2, 9, 16), torch_device)
    ]
    expected = gradients_of(call, [x.detach().float().requires_grad_() for x in inputs])
    for got, wanted in zip(gradients_of(call, inputs), expected, strict=True):
        torch.testing.assert_close(got.float(), wanted, rtol=2**-7, atol=wanted.abs().max() / 100)


@pytest.mark.parametrize(
    "call", [c for c in DIFFERENTIABLE if c.name != "rms"], ids=lambda call: call.name
)
def test_inputs_and_results_may_be_changed_in_place(torch_device, call):
    inputs = leaves(call, (2, 9, 10), torch_device)

    def meddling(*inputs):
        inputs = [x * 1 for x in inputs]
        results = call(*inputs)
        for x in *inputs, *(results if isinstance(results, tuple) else [results]):
            x += 1
        return results

    assert all(map(torch.equal, gradients_of(meddling, inputs), gradients_of(call, inputs)))


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing(torch_device, reentrant):
    from torch.utils.checkpoint import checkpoint

    x = torch.randn(2, 9, 9, device=torch_device, requires_grad=True)
    checkpoint(lambda x: pool2d(x.sin(), 3, stride=2), x, use_reentrant=reentrant).sum().backward()
    assert torch.equal(x.grad, *torch.autograd.grad(F.max_pool2d(x.sin(), 3, 2).sum(), x))


@pytest.mark.parametrize("call", DIFFERENTIABLE + RASTER, ids=lambda call: call.name)
@pytest.mark.parametrize("watched", ["forward", "backward"])
def test_checkpointing_with_a_dispatch_mode_round_one_pass(torch_device, call, watched):
    from torch.utils.checkpoint import checkpoint
    from torch.utils.flop_counter import FlopCounterMode

    def during(half):
        return FlopCounterMode(display=False) if half == watched else nullcontext()

    def loss(*inputs):
        return sum(y.nan_to_num().square().sum() for y in floats(call(*inputs)))

    inputs = leaves(call, (2, 4, 12, 13), torch_device, style="ties")
    inputs = [x.detach().to(memory_format=torch.channels_last).requires_grad_() for x in inputs]
    with during("forward"):
        total = checkpoint(loss, *inputs, use_reentrant=False)
    with during("backward"):
        slopes = torch.autograd.grad(total, inputs)
    expected = torch.autograd.grad(loss(*inputs), inputs)
    torch.testing.assert_close(slopes, expected, rtol=1e-4, atol=1e-3)


ROUTED = [
    *DIFFERENTIABLE,
    *RASTER,
    Call("floor", acl_ops.floor, ("float32",), {}),
    Call("long", acl_ops.pool1d, ("float32",), {"kernel_size": 301, "stride": 1, "padding": 150}),
    Call("huge frame", acl_ops.erode, ("float32",), {"footprint": 41, "border": "wrap"}),
    Call(
        "bare cross", acl_ops.dilate, ("float32",), {"footprint": [[0, 1, 0], [1] * 3, [0, 1, 0]]}
    ),
]


@pytest.mark.parametrize("call", ROUTED, ids=lambda call: call.name)
def test_the_back_end_is_the_planned_one_and_a_forced_one_runs_or_refuses(torch_device, call):
    inputs = leaves(call, (3, 9, 10), torch_device)
    planned = acl_ops.plan(call.function, *inputs, **call.options).backend
    with acl_ops.profile() as events:
        expected = gradients_of(call, inputs)
    assert {event.backend for event in events} == {planned}
    assert any(event.op.endswith("_backward") for event in events) == (planned == torch_device)
    if planned == "array_api":
        for function in call.function, partial(acl_ops.plan, call.function):
            with pytest.raises(acl_ops.BackendError, match="no backward kernels"):
                function(*inputs, **call.options, backend=torch_device)
    else:
        with acl_ops.profile() as events:
            slopes = gradients_of(partial(call, backend=torch_device), inputs)
        assert {event.backend for event in events} == {torch_device}
        torch.testing.assert_close(slopes, expected)


def test_a_maximum_saves_a_byte_for_each_window_and_a_mean_nothing(torch_device):
    x, saved = torch.randn(4, 32, 32, device=torch_device, requires_grad=True), []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.nbytes), lambda t: t):
        pool2d(x, 3, stride=2, padding=1), pool2d(x, 3, stride=1, mode="avg")
    assert saved == [4 * 16 * 16]


def test_out_broadcasting_and_other_dtypes_join_the_graph(torch_device):
    x = torch.tensor([[3.0, 6.0]], device=torch_device, requires_grad=True)
    y = torch.tensor([[4.0], [0.0]], dtype=torch.float64, device=torch_device, requires_grad=True)
    out = torch.empty(2, 2, dtype=torch.float64, device=torch_device)
    pool2d(acl_ops.magnitude(x, y, out=out), 2, mode="sum", dtype="float32").backward()
    expected = torch.autograd.grad(torch.hypot(x, y).sum(), (x, y))
    torch.testing.assert_close((x.grad, y.grad), expected)


@pytest.mark.parametrize("backend", [None, "array_api"])
@pytest.mark.parametrize("autocast", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_autocast_leaves_the_dtype_as_pytorchs_pooling_does(torch_device, dtype, autocast, backend):
    x = torch.randn(1, 2, 8, 8, device=torch_device).to(dtype).requires_grad_()
    with torch.autocast(torch_device, autocast):
        for mode, theirs in ("max", F.max_pool2d), ("avg", F.avg_pool2d):
            ours = pool2d(x, 3, stride=2, padding=1, mode=mode, backend=backend)
            torch.testing.assert_close(ours, theirs(x, 3, 2, 1))
            ours.sum().backward()


@pytest.mark.parametrize("trains", [False, True])
@pytest.mark.parametrize("backend", [None, "array_api"])
@pytest.mark.parametrize("mode", ["max", "avg", "rms", "std", "median"])
def test_autocast_changes_nothing_in_three_dimensions(torch_device, mode, backend, trains):
    x = torch.randn(1, 2, 4, 6, 6, device=torch_device).bfloat16().requires_grad_(trains)
    pool = partial(acl_ops.pool3d, x, 3, stride=2, padding=1, mode=mode, backend=backend)
    with torch.autocast(torch_device, torch.bfloat16):
        result = pool()
    torch.testing.assert_close(result, pool(), rtol=0, atol=0)
    assert result.dtype == torch.bfloat16


@pytest.mark.parametrize("call", ROUTED, ids=lambda call: call.name)
@pytest.mark.parametrize("backend", [None, "array_api"])
def test_nothing_is_uploaded_while_a_graph_is_captured(call, backend, monkeypatch):
    """`tests/gpu/test_cuda.py` captures real graphs."""
    inputs, function = leaves(call, (3, 9, 10), "cpu"), partial(call, backend=backend)
    expected = gradients_of(function, inputs)
    monkeypatch.setattr("acl_ops._runtime.arrays.torch._is_capturing", lambda x: True)
    monkeypatch.delattr(acl_ops._runtime.arrays.torch._namespace(), "asarray")
    # A table of weights is then computed on the device, with its terms in another order.
    atol = 1e-5 * (call.function is acl_ops.resize)
    torch.testing.assert_close(gradients_of(function, inputs), expected, rtol=0, atol=atol)
