"""Window operators under JAX's transformations."""

from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import samples
from calls import DIFFERENTIABLE, RASTER
from processes import run_python
from targets.libraries import need

import acl_ops

jax = need("jax")
jnp = jax.numpy
WINDOWS = [call for call in DIFFERENTIABLE if len(call.dtypes) == 1]
each_call = pytest.mark.parametrize("call", WINDOWS, ids=lambda call: call.name)
halve = partial(acl_ops.pool2d, kernel_size=3, stride=2, padding=1)
#: Large enough for the kernels, and too small for them.
LARGE, SMALL = (3, 40, 50), (2, 13, 14)


def values(shape, style="ties"):
    return jnp.asarray(samples.values(shape, "float32", style=style))


def loss(function):
    def total(x):
        results = [y for y in jax.tree.leaves(function(x)) if y.dtype == x.dtype]
        return sum((y * y * jnp.cos(jnp.arange(y.shape[-1]))).sum() for y in results)

    return total


def assert_close(actual, expected):
    for a, b in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-3)


@each_call
@pytest.mark.parametrize("shape", [LARGE, SMALL])
@pytest.mark.sampled(3)
def test_values_and_gradients_are_the_array_apis(call, shape):
    def both(function):
        return jax.jit(lambda x: (function(x), jax.grad(loss(function))(x)))(values(shape))

    assert_close(both(call), both(partial(call, backend="array_api")))


@pytest.mark.parametrize("name", ["max", "uneven avg", "rms", "sobel", "gaussian", "linear"])
def test_forward_mode_second_derivatives_and_batches(name):
    def everything(function):
        def derivatives(x):
            slopes = jax.grad(loss(function))
            return (
                jax.jvp(function, (x,), (jnp.sin(x + 1),))[1],
                jax.jvp(slopes, (x,), (jnp.sin(x + 1),))[1],
                jax.grad(lambda x: (slopes(x) ** 2).sum())(x),
            )

        return jax.jit(jax.vmap(derivatives, in_axes=1))(values((20, 2, 30), "plain") / 10)

    (call,) = (call for call in WINDOWS if call.name == name)
    assert_close(everything(call), everything(partial(call, backend="array_api")))


@pytest.mark.skipif(acl_ops.config()["isa"] == "none", reason="needs the CPU kernels")
def test_kernels_run_in_both_directions_on_the_cpu():
    x = jax.device_put(values(LARGE), jax.devices("cpu")[0])
    step = jax.jit(jax.grad(loss(halve)))
    step(x).block_until_ready()
    with acl_ops.profile() as events:
        step(x).block_until_ready()
    assert [(e.op, e.backend) for e in events] == [("pool2d", "cpu"), ("pool2d_backward", "cpu")]


def test_without_jit_in_a_scan_and_transposed():
    x = values(LARGE)
    expected = jax.grad(loss(partial(halve, backend="array_api")))(x)
    with jax.disable_jit():
        assert_close(jax.grad(loss(halve))(x), expected)
    scanned = jax.grad(lambda x: jax.lax.map(jax.checkpoint(loss(halve)), x[None]).sum())
    assert_close(scanned(x), expected)
    sums = partial(halve, mode="sum")
    assert_close(jax.linear_transpose(sums, x)(sums(x)), jax.vjp(sums, x)[1](sums(x)))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_batch_that_is_large_enough_for_a_gpus_kernels(dtype):
    x = values((64, 256, 257)).astype(dtype)
    slopes = [
        jax.jit(jax.grad(lambda x, backend=backend: halve(x, backend=backend).sum()))(x)
        for backend in (None, "array_api")
    ]
    assert (slopes[0] == slopes[1]).all()


def test_bfloat16_under_jit():
    x = values(LARGE, "plain").astype(jnp.bfloat16)
    assert (jax.jit(halve)(x) == halve(x.astype(jnp.float32))).all()


def test_an_export_needs_no_call_back_and_takes_any_batch():
    x, function = values(LARGE), jax.jit(jax.value_and_grad(loss(halve)))
    function(x)
    shape = jax.export.symbolic_shape("batch, 40, 50")
    for like in x, jax.ShapeDtypeStruct(shape, x.dtype):
        program = jax.export.export(function)(like)
        assert "custom_call @xla" not in program.mlir_module()
        assert_close(program.call(x), function(x))


def each_with_rasters(*quick):
    return pytest.mark.parametrize(
        "call",
        [
            pytest.param(call, id=call.name, marks=[pytest.mark.slow] * (call.name not in quick))
            for call in WINDOWS + RASTER
        ],
    )


@each_with_rasters("max", "global max", "avg omit", "global avg", "framed sum", "linear")
@pytest.mark.sampled(3)
def test_an_export_of_a_gradient_takes_any_sides(call):
    function = jax.jit(jax.grad(loss(lambda x: jax.tree.map(jnp.nan_to_num, call(x)))))
    shape = jax.export.symbolic_shape("batch, 3, h, w", constraints=["h >= 8", "w >= 8"])
    program = jax.export.export(function)(jax.ShapeDtypeStruct(shape, "float32"))
    for x in values((2, 3, 8, 13)), values((1, 3, 15, 10)):
        assert_close(program.call(x), function(x))


@pytest.mark.parametrize("method", ["nearest", "linear"])
def test_an_export_resamples_lengths_whose_products_exceed_32_bits(method):
    function = jax.jit(partial(acl_ops.resize, size=70_001, method=method))
    program = jax.export.export(function)(
        jax.ShapeDtypeStruct(jax.export.symbolic_shape("n"), "f4")
    )
    x = values((100_003,), "plain")
    assert_close(program.call(x), function(x))


@each_with_rasters("max", "uneven avg", "median", "majority", "std", "disk", "quantile")
@pytest.mark.sampled(3)
def test_gradients_need_no_implicit_promotion(call):
    def total(x):
        return sum(jnp.nansum(y * y) for y in jax.tree.leaves(call(x)) if y.dtype == x.dtype)

    x = values((3, 9, 10))
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        slopes = jax.jit(jax.grad(total))(x)
    assert_close(slopes, jax.jit(jax.grad(total))(x))


def test_gradients_of_each_example_in_a_spread_batch():
    run_python(
        """
        import jax, sys
        from jax.sharding import AxisType, NamedSharding, PartitionSpec
        sys.path.append("")
        from calls import DIFFERENTIABLE, RASTER
        x = np.random.default_rng(0).random((4, 3, 9, 10), np.float32)
        mesh = jax.make_mesh((2,), ("batch",), (AxisType.Explicit,))
        spread = jax.device_put(x, NamedSharding(mesh, PartitionSpec("batch")))
        for call in DIFFERENTIABLE + RASTER:
            if call.name in ("max", "framed", "cross", "median"):
                step = jax.jit(jax.vmap(jax.grad(lambda x: (call(x) ** 2).sum())))
                slopes = step(spread)
                assert np.allclose(slopes, step(x), atol=1e-5), call.name
                assert slopes.addressable_shards[0].data.shape[0] == 2
        """,
        cwd=Path(__file__).parents[1],
        XLA_FLAGS="--xla_force_host_platform_device_count=2",
        JAX_PLATFORMS="cpu",
    )


@pytest.mark.skipif(acl_ops.config()["isa"] == "none", reason="needs the CPU kernels")
@pytest.mark.parametrize("loop", ["in_python", "in_both", "in_xla"])
def test_ctrl_c_in_a_loop_is_a_keyboard_interrupt(loop):
    """The signals arrive in our kernels, in XLA's own steps, and between programs."""
    run_python(
        f"""
        import faulthandler, gc, jax, signal, threading
        gc.disable()  # Python drops an interrupt that arrives in JAX's callback for collections.
        faulthandler.dump_traceback_later(60, exit=True)
        step = jax.jit(lambda x: acl_ops.dilate3x3(jax.numpy.sin(x)))
        steps = jax.jit(lambda x, count: jax.lax.fori_loop(0, count, lambda _, x: step(x), x))
        x, small = jax.numpy.ones((300, 300)), jax.numpy.ones((64, 64))
        expected = step(x), steps(x, 1), steps(small, 1)
        def in_python():
            while True:
                step(x).block_until_ready()
        def in_both():
            while True:
                steps(x, 50).block_until_ready()
        def in_xla():  # XLA keeps such small steps on the calling thread.
            steps(small, 2**31 - 1).block_until_ready()
        for attempt in range(12):
            try:
                threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
                {loop}()
            except KeyboardInterrupt:
                assert np.array_equal(step(x), expected[0])
            else:
                raise AssertionError("the loop went on")
        """,
        JAX_PLATFORMS="cpu",
    )


def test_choosing_cuda_kernels_opens_no_gpu(monkeypatch):
    need("cuda.core")
    from acl_ops._backends.gpu.runtimes import cuda
    from acl_ops._core.gradients import gradient_of
    from acl_ops._core.operand import Operand
    from acl_ops._core.pipeline.pooling import Reduce, Sliding
    from acl_ops._core.statistics import MAX
    from acl_ops._core.task import task_of
    from acl_ops._runtime.arrays.jax import callbacks

    op = gradient_of(Reduce(axes=(0, 1), statistic=MAX, sliding=(Sliding(2, 2),) * 2)).forward
    task, opened = task_of(op, [Operand((2048, 2048), "float32")]), []
    monkeypatch.setattr(cuda, "context", opened.append)
    # NVRTC refuses the second.
    for capability, has_kernels in ("8.0", True), ("1.0", False):
        gpus = [SimpleNamespace(compute_capability=capability)]
        monkeypatch.setattr(jax, "local_devices", lambda backend, gpus=gpus: gpus)
        assert bool(callbacks.for_cuda(task, "pool2d")) == has_kernels
    assert not opened


def test_a_batch_stays_spread_over_its_devices():
    run_python(
        """
        import jax
        from jax.sharding import AxisType, NamedSharding, PartitionSpec
        def halve(x):
            return acl_ops.pool2d(x, 3, stride=2, padding=1)
        def framed(x):
            return acl_ops.dilate3x3(x, border="constant", cval=0.5)
        def ragged(x):
            return acl_ops.pool2d(x, 4)  # Two devices cannot share 15 rows.
        step = jax.jit(jax.grad(lambda x: (halve(x) ** 2).sum()))
        x = np.random.default_rng(0).random((4, 60, 60), np.float32)
        expected, batch = step(x), PartitionSpec("batch")
        mesh = jax.make_mesh((2,), ("batch",), (AxisType.Auto,))
        spread = jax.device_put(x, NamedSharding(mesh, batch))
        by_shard = jax.jit(jax.shard_map(step, mesh=mesh, in_specs=batch, out_specs=batch))
        for slopes in step(spread), by_shard(spread):
            assert np.allclose(slopes, expected) and slopes.addressable_shards[0].data.shape[0] == 2
        assert np.allclose(jax.pmap(step)(x.reshape(2, 2, 60, 60)).reshape(x.shape), expected)
        with jax.set_mesh(jax.make_mesh((2,), ("batch",), (AxisType.Explicit,))):
            spread = jax.device_put(x, batch)
            assert np.array_equal(jax.jit(halve)(spread), halve(x))
            assert np.allclose(step(spread), expected)
            for spec in batch, PartitionSpec(None, "batch"):
                for function in halve, acl_ops.sobel3x3, framed, ragged:
                    for run in function, jax.jit(function):
                        assert np.allclose(run(jax.device_put(x, spec)), function(x), atol=1e-5)
                slope = jax.jit(jax.grad(lambda x: ragged(x).sum()))
                assert np.array_equal(slope(jax.device_put(x, spec)), slope(x))
        """,
        XLA_FLAGS="--xla_force_host_platform_device_count=2",
        JAX_PLATFORMS="cpu",
    )


def test_an_adaptive_mean_of_integers_is_exact_or_refused():
    def means(x):
        return acl_ops.adaptive_pool(x, 2, dtype=x.dtype, backend="array_api")

    assert jax.jit(means)(np.uint16([65535, 65532, 65534])).tolist() == [65534, 65533]
    with pytest.raises(ValueError, match="dtype='uint32' needs 64-bit floats"):
        jax.jit(means)(np.uint32([3653403231] * 3))
