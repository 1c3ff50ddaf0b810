"""PyTorch tensors: which route they take, `out`, and the tensors that have no plain memory."""

from types import SimpleNamespace

import numpy as np
import pytest
import reference
import samples
from calls import CALLS, DIFFERENTIABLE, RASTER
from compare import assert_equal
from targets.libraries import need

import acl_ops
from acl_ops import BackendError, dilate3x3, floor, pool2d

torch = need("torch")

each_call = pytest.mark.parametrize("call", CALLS, ids=lambda call: call.name)


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def tensors(call, shape=(2, 3, 9, 12)):
    return [torch.from_numpy(x) for x in call.inputs(shape)]


def backend_of(function, *inputs, **options):
    with acl_ops.profile() as events:
        function(*inputs, **options)
    (event,) = events
    return event.backend


@each_call
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_host_tensors_run_the_kernels_with_no_copy(call, memory_format):
    inputs = [x.contiguous(memory_format=memory_format) for x in tensors(call)]
    with acl_ops.profile() as events:
        results = call(*inputs)
        expected = call(*(x.numpy() for x in inputs))
    assert [(event.backend, event.copied_bytes) for event in events] == [("cpu", 0)] * 2
    assert type(results) is (type(expected) if isinstance(expected, tuple) else torch.Tensor)
    for result, wanted in zip(as_tuple(results), as_tuple(expected), strict=True):
        assert result.is_contiguous(memory_format=memory_format)
        assert_equal(result.numpy(), wanted)


@each_call
def test_the_namespace_keeps_channels_last(call):
    inputs = [x.contiguous(memory_format=torch.channels_last) for x in tensors(call)]
    for result in as_tuple(call(*inputs, backend="array_api")):
        assert result.is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("backend", [None, "array_api"])
def test_results_never_share_the_inputs_memory(backend):
    x = torch.zeros(4, 4, dtype=torch.int32)
    for result in (
        floor(x, backend=backend),
        pool2d(x, 1, backend=backend),
        dilate3x3(x, iterations=0, backend=backend),
    ):
        result += 1
    assert not x.any()


def test_a_parameter_takes_the_kernels_but_for_floors_gradient():
    weight = torch.nn.Parameter(torch.rand(4, 4))
    assert backend_of(pool2d, weight, 2) == acl_ops.plan(pool2d, weight, 2).backend == "cpu"
    assert backend_of(acl_ops.logical_not, weight) == "cpu"
    assert backend_of(floor, weight) == "array_api"
    with torch.no_grad():
        assert backend_of(floor, weight) == "cpu"
    with torch.inference_mode():
        assert backend_of(floor, weight * 2) == "cpu"
    with pytest.raises(BackendError, match="requires grad"):
        floor(weight, backend="cpu")
    with pytest.raises(BackendError, match="CUDA"):
        pool2d(weight.detach(), 2, backend="cuda")


def test_lazy_negation_and_conjugation_are_honoured():
    z = torch.complex(torch.zeros(2, 2), torch.tensor([[1.5, 2.5], [0.0, 4.5]]))
    assert z.conj().imag.is_neg()
    assert floor(z.conj().imag).tolist() == [[-2, -3], [0, -5]]
    assert acl_ops.logical_not(z.conj()).tolist() == [[False, False], [True, False]]
    floor(torch.full((2, 2), 7.5), out=z.conj().imag)
    assert (z.imag == -7).all()


def test_scalars_join_tensors():
    x = torch.tensor([3.0, 0.0])
    assert acl_ops.magnitude(x, 4).tolist() == [5, 4]
    assert acl_ops.magnitude(np.float32(4), x).dtype == torch.float32
    assert acl_ops.logical_or(False, x).tolist() == [True, False]
    assert torch.equal(floor(torch.tensor(1.5)), torch.tensor(1.0))


@pytest.mark.parametrize("backend", [None, "cpu"])
def test_overwriting_a_saved_tensor_fails_the_backward_pass(backend):
    weight, x = torch.ones(4, 4, requires_grad=True), torch.rand(4, 4)
    loss = (weight * x).sum()
    assert backend_of(dilate3x3, torch.rand(4, 4), out=x, backend=backend) == "cpu"
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_out_joins_and_leaves_the_graph_as_an_assignment_would():
    x = torch.tensor([[1.0, 2.0], [4.0, 3.0]], requires_grad=True)
    out = torch.empty(1, 1)
    pool2d(x, 2, out=out).sum().backward()
    assert x.grad.tolist() == [[0, 0], [1, 0]]

    x.grad = None
    floor(torch.ones(2, 2), out=x * 2).sum().backward()
    assert not x.grad.any()


def test_outs_that_cannot_be_written_are_refused_untouched():
    x = torch.full((4, 4), 1.5)
    with torch.inference_mode():
        frozen = torch.zeros(4, 4)
    for out, error, message in [
        (torch.zeros(4, 4, requires_grad=True), ValueError, "leaf"),
        (torch.zeros(5, 4, requires_grad=True)[1:], ValueError, "leaf"),
        (frozen, ValueError, "read-only"),
        (torch.zeros(4).expand(4, 4), ValueError, "overlaps itself"),
        (torch.zeros(7).as_strided((4, 4), (1, 1)), ValueError, "overlaps itself"),
        (np.zeros((4, 4), np.float32), TypeError, "torch.Tensor"),
    ]:
        for backend in (None, "array_api"):
            with pytest.raises(error, match=message):
                floor(x, out=out, backend=backend)
        assert not out.any()
    with pytest.raises(TypeError, match="meta"):
        floor(x, out=torch.zeros(4, 4, device="meta"))


def test_a_pair_of_outs_may_interleave_but_not_overlap():
    x, both = torch.rand(4, 4), torch.zeros(4, 4, 2)
    with pytest.raises(ValueError, match="overlap"):
        acl_ops.sobel3x3(x, out=(both[..., 0], both[..., 0]))
    acl_ops.sobel3x3(x, out=both.unbind(-1))
    assert torch.equal(both, torch.stack(acl_ops.sobel3x3(x), -1))


def test_tensors_that_are_not_arrays_of_numbers_are_refused():
    with pytest.raises(TypeError, match="dense"):
        floor(torch.eye(3).to_sparse())
    with pytest.raises(TypeError, match="float8_e5m2"):
        floor(torch.zeros(3, dtype=torch.float8_e5m2))
    with pytest.raises(TypeError, match="meta"):
        acl_ops.logical_or(torch.zeros(3), torch.zeros(3, device="meta"))


@each_call
def test_the_meta_device_gives_shapes_and_dtypes(call):
    inputs = tensors(call)
    results = as_tuple(call(*(x.to("meta") for x in inputs)))
    for result, model in zip(results, as_tuple(call(*inputs)), strict=True):
        assert (result.is_meta, result.shape, result.dtype) == (True, model.shape, model.dtype)


def test_a_profile_gives_no_time_for_work_that_was_only_queued():
    with acl_ops.profile() as events:
        for device in ("cpu", "meta"):
            floor(torch.zeros(3, device=device), backend="array_api")
    assert [event.seconds is None for event in events] == [False, True]


def test_a_subclass_comes_back():
    class Tagged(torch.Tensor):
        pass

    x = torch.rand(4, 4)
    result = pool2d(x.as_subclass(Tagged), 2)
    assert type(result) is Tagged
    assert_equal(result.numpy(), reference.pool2d(x.numpy(), 2))


@pytest.mark.parametrize("mode", ["max", "avg", "rms"])
def test_operations_grow_with_the_logarithm_of_the_window(mode):
    from torch.fx.experimental.proxy_tensor import make_fx

    def operations(size):
        graph = make_fx(lambda x: pool2d(x, size, stride=1, padding="same", mode=mode))
        return len(graph(torch.empty(2048, 2048, device="meta")).graph.nodes)

    assert operations(1023) < 2 * operations(31) + 20


def test_a_call_leaves_its_tensors_free_to_grow():
    x, out = torch.ones(4, 4), torch.ones(4, 4)
    acl_ops.floor(x, out=out)
    acl_ops.dilate(x, footprint := torch.ones(3, 3))
    assert [each.resize_(9, 9).shape for each in (x, out, footprint)] == [(9, 9)] * 3


@pytest.mark.parametrize("role", ["input", "out"])
@pytest.mark.parametrize("way", ["kernels", "array_api", "autograd"])
def test_a_tensor_whose_storage_was_taken_away_is_refused(role, way):
    whole, hollow = torch.ones(4, 4), torch.ones(4, 4)
    x, out = (hollow, whole) if role == "input" else (whole, hollow)
    x.requires_grad_(way == "autograd")
    options = {"mode": "rms", "out": out, "backend": way if way == "array_api" else None}
    pool2d(x, 1, **options)
    hollow.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="storage of only 0 bytes"):
        pool2d(x, 1, **options)


@pytest.mark.parametrize("call", DIFFERENTIABLE + RASTER, ids=lambda call: call.name)
def test_so_it_is_on_every_way_to_a_gradient(call):
    inputs = [torch.tensor(x, requires_grad=True) for x in call.inputs((3, 9, 10))]
    call(*inputs)
    inputs[-1].untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="storage of only 0 bytes"):
        call(*inputs)


def test_so_it_is_in_a_fused_function_which_also_leaves_it_free_to_grow():
    chain, x = acl_ops.fuse(lambda x: acl_ops.dilate3x3(x * 2)), torch.ones(4, 4)
    chain(x)
    x.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="storage of only 0 bytes"):
        chain(x)
    assert chain(x.resize_(9, 9).fill_(1)).sum() == 2 * 81


@pytest.mark.parametrize(("name", "shape"), [("footprint", (3, 3)), ("nodata", ())])
def test_so_it_is_as_an_option(name, shape):
    hollow = torch.ones(shape)
    hollow.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="storage of only 0 bytes"):
        acl_ops.dilate(np.ones((4, 4)), **{"footprint": 3, name: hollow})


@pytest.mark.parametrize("has_fp64", [False, True])
def test_an_intel_gpu_is_asked_whether_it_has_doubles(monkeypatch, has_fp64):
    class OnIntel(torch.Tensor):
        is_xpu = True

    properties = SimpleNamespace(has_fp64=has_fp64)
    monkeypatch.setattr(torch.xpu, "get_device_properties", lambda device: properties)
    mean = pool2d(torch.arange(4).reshape(2, 2).as_subclass(OnIntel), 2, mode="avg")
    assert (mean.item(), mean.dtype) == (1.5, torch.float64 if has_fp64 else torch.float32)


@pytest.mark.parametrize("dtype", ["int32", "int64", "float32"])
@pytest.mark.parametrize(
    "call", [c for c in CALLS + RASTER if "float32" in c.dtypes], ids=lambda call: call.name
)
def test_no_step_makes_a_double_on_a_device_without_them(call, dtype):
    class OnApple(torch.Tensor):
        is_mps = True

        @classmethod
        def __torch_function__(cls, function, types, arguments=(), options=None):
            result = super().__torch_function__(function, types, arguments, options)
            assert not isinstance(result, torch.Tensor) or result.dtype != torch.float64
            return result

    inputs = [samples.values((3, 9, 10), "uint8").astype(dtype) for _ in call.dtypes]
    results = call(*(torch.from_numpy(x).as_subclass(OnApple) for x in inputs))
    expected = call(*inputs)
    pairs = zip(*(y if isinstance(y, tuple) else [y] for y in (results, expected)), strict=True)
    for result, wanted in pairs:
        np.testing.assert_allclose(result.as_subclass(torch.Tensor), wanted, 1e-5, 1e-3)
