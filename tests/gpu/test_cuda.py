"""What CuPy arrays and PyTorch tensors need of the CUDA back end. These tests need a GPU."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import reference
import samples
from calls import CALLS, DIFFERENTIABLE, RASTER
from compare import assert_equal
from internals import forget_prepared_calls
from targets.gpu import cuda_library, sees_cuda

import acl_ops
from acl_ops._backends import gpu

if not (sees_cuda("torch") or sees_cuda("cupy")):
    pytest.skip("needs a CUDA device, and PyTorch or CuPy", allow_module_level=True)

each_call = pytest.mark.parametrize("call", CALLS, ids=lambda call: call.name)


@pytest.fixture
def torch():
    return cuda_library("torch")


@pytest.fixture
def cupy():
    return cuda_library("cupy")


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def test_cuda_is_chosen_unasked_and_reports_device_time(cuda_target):
    x = cuda_target.to_array(samples.values((64, 64), "uint8"))
    with acl_ops.profile() as events:
        result = acl_ops.dilate3x3(x)
    assert (type(result), result.device) == (type(x), x.device)
    assert (events[0].backend, events[0].copied_bytes) == ("cuda", 0)
    assert events[0].seconds > 0


def test_results_keep_the_memory_order(cuda_target):
    x = samples.values((2, 6, 6, 8), "float32").transpose(0, 3, 1, 2)
    result = acl_ops.pool2d(cuda_target.to_array(x), 2)
    steps = result.stride() if hasattr(result, "stride") else np.divide(result.strides, 4)
    assert tuple(steps) == (72, 1, 24, 8)


def test_work_is_queued_on_torch_s_current_stream(torch):
    x = torch.zeros(64, 64, device="cuda")
    acl_ops.pool2d(x, 21, stride=1)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        x.fill_(7)
        assert (acl_ops.pool2d(x, 21, stride=1) == 7).all()


def test_work_is_queued_on_cupy_s_current_stream(cupy):
    code = """extern "C" __global__ void late(float *x) {
        for (long long start = clock64(); clock64() < start + 100000000;) {}
        x[0] = 7.5f;
    }"""
    x = cupy.zeros(1, "float32")
    acl_ops.floor(x)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True):
        cupy.RawKernel(code, "late")((1,), (1,), (x,))
        assert acl_ops.floor(x).get() == 7


@each_call
def test_a_warm_call_can_be_captured_in_a_graph(torch, call):
    """Capture also fails on any synchronisation."""
    inputs = [torch.from_numpy(x).cuda() for x in call.inputs((2, 9, 37))]
    expected = as_tuple(call(*inputs))
    placeholders = [torch.zeros_like(x) for x in inputs]
    graph = torch.cuda.CUDAGraph()
    with acl_ops.profile() as events, torch.cuda.graph(graph):
        results = as_tuple(call(*placeholders))
    for placeholder, x in zip(placeholders, inputs, strict=True):
        placeholder.copy_(x)
    graph.replay()
    torch.testing.assert_close([*results], [*expected], rtol=0, atol=0, equal_nan=True)
    assert (events[0].backend, events[0].seconds) == ("cuda", None)


@pytest.mark.parametrize("call", DIFFERENTIABLE + RASTER, ids=lambda call: call.name)
def test_a_warm_training_step_can_be_captured_in_a_graph(torch, call):
    def step(inputs):
        results = [y for y in as_tuple(call(*inputs)) if y.requires_grad]
        return torch.autograd.grad(sum(y.nan_to_num().square().sum() for y in results), inputs)

    inputs = [torch.from_numpy(x).cuda().requires_grad_() for x in call.inputs((3, 9, 37))]
    expected = step(inputs)
    placeholders = [torch.zeros_like(x, requires_grad=True) for x in inputs]
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        slopes = step(placeholders)
    for placeholder, x in zip(placeholders, inputs, strict=True):
        placeholder.detach().copy_(x)
    graph.replay()
    torch.testing.assert_close(slopes, expected, rtol=1e-4, atol=1e-3)


def test_a_graph_keeps_the_weights_that_it_captured(torch, monkeypatch):
    from acl_ops._backends.gpu.runtimes import cuda

    monkeypatch.setattr(cuda, "_MOST_IDLE_BYTES", 0)
    x = torch.rand(40, 50, device="cuda")
    expected = acl_ops.resize(acl_ops.gaussian(x, 1.25), 33)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = acl_ops.resize(acl_ops.gaussian(x, 1.25), 33)
    for sigma in 1.3, 1.35, 1.4:
        forget_prepared_calls()
        gc.collect()
        acl_ops.resize(acl_ops.gaussian(x, sigma), round(25 * sigma))
    graph.replay()
    assert torch.equal(result, expected)


def test_new_weights_can_reach_the_device_during_a_capture(torch):
    x = torch.rand(40, 50, device="cuda")
    acl_ops.gaussian(x, 1)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = acl_ops.gaussian(x, 1.111)
    graph.replay()
    torch.testing.assert_close(result, acl_ops.gaussian(x, 1.111, backend="array_api"))


def test_weights_that_one_stream_brought_serve_another(torch):
    x = torch.rand(40, 50, device="cuda")
    expected = acl_ops.gaussian(x, 1.222, backend="array_api")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        acl_ops.gaussian(x, 1.222)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.testing.assert_close(acl_ops.gaussian(x, 1.222), expected)
    torch.cuda.synchronize()


def test_threads_that_have_never_called_cuda(cuda_target):
    images = [samples.values((40, 48), "uint8", seed) for seed in range(8)]
    arrays = list(map(cuda_target.to_array, images))
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(acl_ops.dilate3x3, arrays * 50))
    for result, expected in zip(results, [*map(reference.dilate3x3, images)] * 50, strict=True):
        assert_equal(cuda_target.to_numpy(result), expected)


def test_bfloat16(torch):
    x = torch.randn(3, 16, 32, device="cuda").bfloat16()
    functional, options = torch.nn.functional, {"backend": "cuda"}
    assert torch.equal(acl_ops.floor(x, **options), x.floor())
    assert torch.equal(acl_ops.pool2d(x, 2, **options), functional.max_pool2d(x, 2))
    for size in (2, 16):
        average = acl_ops.pool2d(x, size, mode="avg", **options)
        torch.testing.assert_close(average, functional.avg_pool2d(x, size))
    torch.testing.assert_close(acl_ops.magnitude(x[0], x[1], **options), torch.hypot(x[0], x[1]))
    framed = acl_ops.dilate3x3(x, border="constant", cval=100.3, **options)
    assert framed[0, 0, 0] == torch.tensor(100.3).bfloat16()


@pytest.mark.filterwarnings("ignore:CUDA arrays take the slower")
def test_without_the_extra(cuda_target, monkeypatch):
    def absent(name):
        raise ImportError("No module named 'cuda'")

    monkeypatch.setattr(gpu, "import_module", absent)
    monkeypatch.setattr(gpu, "missing_cuda_extra", gpu.missing_cuda_extra.__wrapped__)
    x = cuda_target.to_array(np.array([1.5, -1.5]))
    assert_equal(cuda_target.to_numpy(acl_ops.floor(x)), np.array([1.0, -2.0]))
    with pytest.raises(acl_ops.BackendError, match=r"acl_ops\[cuda\]"):
        acl_ops.floor(x, backend="cuda")


def test_a_failed_launch_is_an_error(cuda_target, monkeypatch):
    x = cuda_target.to_array(np.zeros(4))
    monkeypatch.setattr("acl_ops._backends.gpu.runtimes.cuda.GROUP", 4096)
    with pytest.raises(acl_ops.BackendError, match="CUDA_ERROR_INVALID_VALUE"):
        acl_ops.floor(x)


def test_a_repeated_call_notices_what_has_changed(torch):
    x = torch.randn(8, 8, device="cuda")
    for _ in range(2):
        expected = acl_ops.pool2d(x, 2, mode="avg")
    assert acl_ops.pool2d(x.clone().requires_grad_(), 2, mode="avg").grad_fn is not None
    torch.testing.assert_close(acl_ops.pool2d(x._neg_view(), 2, mode="avg"), -expected)
    torch.testing.assert_close(acl_ops.pool2d(x.T, 2, mode="avg"), expected.T)
    with pytest.raises(TypeError, match="kernel_size"):
        acl_ops.pool2d(x, 2.0, mode="avg")


def test_a_gpu_of_a_later_generation_than_nvrtc_runs_ptx(cuda_target, monkeypatch):
    from acl_ops._backends.gpu.runtimes import cuda

    if cuda.context(0).capability < 90:
        pytest.skip("needs a GPU of compute capability 9.0 or later")
    monkeypatch.setattr(cuda.nvrtc, "nvrtcGetSupportedArchs", lambda: (0, [75, 80, 86]))
    context = cuda.Context(0)
    monkeypatch.setattr(cuda, "context", lambda number: context)
    forget_prepared_calls()
    x = samples.values((40, 48), "uint8")
    for options in {"mode": "max"}, {"mode": "median", "stride": 1}:
        result = cuda_target.call(acl_ops.pool2d, x, kernel_size=3, **options)
        assert_equal(result, reference.pool2d(x, 3, **options))
    assert {module.code_type for module in context._modules.values()} == {"ptx"}
    forget_prepared_calls()
