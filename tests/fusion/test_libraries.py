"""`fuse` on the arrays of other libraries."""

import numpy as np
import pytest
import samples
from compare import assert_equal
from fused import assert_same, cover, passes_of
from processes import run_python
from targets.libraries import need

import acl_ops

IMAGE = samples.values((96, 80), "uint8")
HEIGHTS = np.random.default_rng(0).random((2, 96, 80), np.float32)


def smooth(x):
    return acl_ops.pool2d(acl_ops.dilate3x3(x * 2) - x, 2)


def operators_run(function, *arguments):
    with acl_ops.profile() as events:
        result = acl_ops.fuse(function)(*arguments)
    return result, [event.op for event in events]


def test_masked_arrays_run_the_function():
    x, weights = np.ma.masked_greater(HEIGHTS, 0.3), np.ma.masked_less(HEIGHTS, 0.5)
    for chain, given in (smooth, x), (lambda x: smooth(x * weights), HEIGHTS):
        result, names = operators_run(chain, given)
        assert "fuse" not in names and result.mask.any()
        assert_equal(result.filled(-1), chain(given).filled(-1))


def test_tensors_fuse_with_pytorchs_spellings():
    torch = need("torch")

    def chain(x):
        grown = acl_ops.dilate3x3(x.to(torch.int16) - 9)
        return torch.where(grown > x, torch.maximum(grown, x), 3).clamp(min=20) / 4

    assert passes_of(chain, torch.from_numpy(IMAGE)) == 1


def test_bfloat16_rounds_at_each_step():
    torch = need("torch")
    x, y = torch.from_numpy(HEIGHTS).bfloat16()

    def chain(x, y):
        return (acl_ops.dilate3x3(x * y + x) / y - x).to(torch.float32)

    assert passes_of(chain, x, y) == 1


def test_autograd_runs_the_function():
    torch = need("torch")
    x = torch.from_numpy(HEIGHTS).requires_grad_()
    weight = torch.tensor(2.0, requires_grad=True)
    for chain, given, leaf in (smooth, x, x), (lambda x: smooth(x * weight), x.detach(), weight):
        gradients = [
            torch.autograd.grad(f(given).sum(), leaf) for f in (chain, acl_ops.fuse(chain))
        ]
        torch.testing.assert_close(*gradients, rtol=0, atol=0)
    with torch.no_grad():
        assert passes_of(smooth, x) == 1


@pytest.mark.parametrize("outside", ["enable_grad", "no_grad"])
@pytest.mark.parametrize("inside", ["enable_grad", "no_grad", "inference_mode"])
@pytest.mark.parametrize("step", ["product", "window", "both"])
def test_a_change_of_grad_mode_inside_acts_as_it_does_unfused(outside, inside, step):
    torch = need("torch")
    weight = torch.from_numpy(HEIGHTS).requires_grad_()

    def chain(x):
        with getattr(torch, inside)():
            y = x * weight if step != "window" else acl_ops.magnitude(x, weight)
            return smooth(y) if step == "both" else y

    with getattr(torch, outside)():
        result, expected = (f(weight.detach()) for f in (acl_ops.fuse(chain), chain))
    assert torch.equal(result, expected) and result.requires_grad == expected.requires_grad


def test_no_grad_inside_still_fuses_where_it_changes_nothing():
    torch = need("torch")
    assert passes_of(torch.no_grad()(smooth), torch.from_numpy(HEIGHTS)) == 1


def test_a_default_dtype_that_is_set_inside_applies_there_alone():
    torch = need("torch")

    def chain(x, dtype):
        torch.set_default_dtype(dtype)
        try:
            return acl_ops.dilate3x3(x / 3)
        finally:
            torch.set_default_dtype(torch.float32)

    for dtype in torch.float64, torch.float32, torch.float64:
        assert_same(chain, torch.from_numpy(IMAGE), dtype)


def test_so_do_torch_compile_and_vmap():
    torch = need("torch")
    x, fused = torch.from_numpy(HEIGHTS), acl_ops.fuse(smooth)
    for transformed in torch.compile(fused, backend="aot_eager", fullgraph=True), torch.vmap(fused):
        assert torch.equal(transformed(x), smooth(x))


def test_jax_arrays_fuse_and_its_tracers_run_the_function():
    jax = need("jax")
    x, fused = jax.device_put(HEIGHTS, jax.devices("cpu")[0]), acl_ops.fuse(smooth)
    assert passes_of(smooth, x) == 1
    for transformed in jax.jit(fused), jax.vmap(fused):
        assert_equal(transformed(x), smooth(x))
    assert_equal(*(jax.grad(lambda x, f=f: f(x).sum())(x) for f in (fused, smooth)))


def test_a_concrete_array_inside_jit_leaves_no_tracer_behind():
    jax = need("jax")
    x, fused = jax.device_put(HEIGHTS[:, :31], jax.devices("cpu")[0]), acl_ops.fuse(smooth)
    for _ in range(2):
        with jax.checking_leaks():
            assert_equal(jax.jit(lambda gain: fused(x) * gain)(1), smooth(x))
        assert passes_of(smooth, x) == 1


def test_jax_functions_work_in_either_spelling():
    jax = need("jax")
    x = jax.device_put(HEIGHTS, jax.devices("cpu")[0])
    assert_same(lambda x: smooth(jax.numpy.where(x > 0.5, x, 0)), x)
    assert passes_of(lambda x: smooth(x.__array_namespace__().where(x > 0.5, x, 0)), x) == 1


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_jax_decides_what_nan_times_false_is(dtype):
    jax = need("jax")
    x = np.resize(np.array([np.nan, np.inf, -2, 3], dtype), (96, 80))
    x, keep = jax.device_put((x, IMAGE > 200), jax.devices("cpu")[0])
    for factors in (x, keep), (keep, x), (x, keep[0]), (keep, np.nan), (x[0, 0], False):
        assert_same(lambda a, b: abs(a * b) + 1, *factors)


def labelled(data):
    xr = need("xarray")
    coords = {"y": np.arange(96) * 30.0, "x": np.arange(80) * -2, "band": ["red", "green"]}
    return xr.DataArray(data, coords, ("band", "y", "x"), "scene", {"units": "m"})


@pytest.mark.parametrize("is_lazy", [False, True])
def test_a_data_array_keeps_its_labels(is_lazy):
    xr = need("xarray")
    x = labelled(need("dask.array").from_array(HEIGHTS, 32) if is_lazy else HEIGHTS)
    gains = xr.DataArray(np.float32([3, 2]), {"band": ["green", "red"]})

    def chain(x, gains):
        grown = acl_ops.dilate(x * gains, 5, axes=("y", "x"))
        return acl_ops.pool2d(xr.where(grown > 1.9, x, grown.clip(0, 1)), 4, axes=("y", "x"))

    result, names = operators_run(chain, x, gains)
    assert bool(result.chunks) == is_lazy and (is_lazy or names == ["fuse"])
    xr.testing.assert_identical(result, chain(x, gains))


def test_dask_reads_each_chunk_once_and_has_one_halo_for_the_chain():
    da, reads = need("dask.array"), []
    x = da.from_array(IMAGE, (32, 40)).map_blocks(
        lambda x: reads.append(x) or x, meta=IMAGE[:0, :0]
    )
    lazy = acl_ops.fuse(cover)(x)
    assert not reads
    assert_equal(lazy.compute(), cover(IMAGE))
    assert len(reads) == 6
    assert len(lazy.dask) <= len(acl_ops.dilate3x3(x).dask) < len(cover(x).dask) / 2


def test_dask_graphs_differ_by_their_numbers():
    da = need("dask.array")
    x, fused = da.from_array(IMAGE, 32), acl_ops.fuse(cover)
    assert fused(x, 500).name == fused(x, 500).name
    low, high = da.compute(fused(x, 500), fused(x, 1000))
    assert_equal(low, cover(IMAGE, 500))
    assert_equal(high, cover(IMAGE, 1000))


def test_dask_with_masked_chunks_or_its_own_functions():
    da = need("dask.array")
    x = da.from_array(np.ma.masked_greater(HEIGHTS, 0.3), 32, asarray=False)
    result, wanted = da.compute(acl_ops.fuse(smooth)(x), smooth(x))
    assert_equal(result.filled(-1), wanted.filled(-1))
    for where in np.where, da.where:
        assert_same(lambda x, where=where: smooth(where(x > 0.5, x, 0)), da.from_array(HEIGHTS, 32))
    with pytest.raises(TypeError, match="a function of Dask's"):
        acl_ops.fuse(lambda x: da.stack([x, x]))(da.from_array(HEIGHTS, 32))


@pytest.mark.uninstrumented
def test_dask_with_query_planning():
    need("dask.array")
    run_python("""
        import dask
        dask.config.set({"array.query-planning": True})
        import dask.array as da
        x = np.random.default_rng(0).random((50, 60))
        chain = lambda x: acl_ops.sobel3x3(acl_ops.pool2d(x > 0.7, 2))
        for lazy, wanted in zip(acl_ops.fuse(chain)(da.from_array(x, 16)), chain(x)):
            assert np.array_equal(lazy.compute(), wanted)
    """)
