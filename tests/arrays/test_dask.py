"""Dask: laziness, what travels, and the cases that random chunkings seldom reach."""

import itertools
import os

import numpy as np
import pytest
import samples
from calls import CALLS
from compare import assert_equal
from internals import forget_prepared_calls
from processes import run_python
from targets.libraries import need

import acl_ops
from acl_ops import BackendError, dilate3x3, pool2d

dask, da = need("dask"), need("dask.array")


@pytest.fixture(autouse=True)
def _in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def assert_same(lazy, whole):
    if not isinstance(whole, tuple):
        lazy, whole = (lazy,), (whole,)
    for array, result, expected in zip(lazy, dask.compute(*lazy), whole, strict=True):
        assert type(result) is type(array._meta) is type(expected)
        assert (result.dtype, result.shape) == (array.dtype, array.shape)
        assert_equal(np.ma.getmaskarray(result), np.ma.getmaskarray(expected))
        result, expected = np.ma.filled(result, 0), np.ma.filled(expected, 0)
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(result, expected, rtol=1e-5, atol=1e-4, strict=True)
        else:
            assert_equal(result, expected)


def bytes_by_task(array):
    """The size of what each of our tasks returns."""
    from dask.callbacks import Callback
    from dask.sizeof import sizeof

    sizes = {}
    with Callback(posttask=lambda key, result, *_: sizes.__setitem__(key, sizeof(result))):
        dask.get(dict(array.dask), array.__dask_keys__())
    return {key: size for key, size in sizes.items() if "acl_ops" in key[0]}


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.name)
def test_calls_are_lazy(call):
    def explode(block):
        raise AssertionError("computed")

    inputs = [da.from_array(x, 5) for x in call.inputs((12, 14))]
    result = call(*(x.map_blocks(explode, meta=x._meta) for x in inputs))
    with pytest.raises(AssertionError, match="computed"):
        dask.compute(result)


WIDE = [
    {"kernel_size": "global"},
    {"kernel_size": 8, "ceil_mode": True},
    {"kernel_size": 9, "stride": 4, "padding": 3},
    {"kernel_size": (7, 2), "stride": (11, 1), "padding": (6, 1)},
    {"kernel_size": (1, 10), "stride": (5, 3), "padding": "same"},
]
MODES = [
    {"mode": "max", "return_indices": True},
    {"mode": "min"},
    {"mode": "sum"},
    {"mode": "avg"},
    {"mode": "rms", "count_include_pad": True},
]


@pytest.mark.parametrize(
    "geometry", [*WIDE, {"kernel_size": 3, "stride": 2, "padding": 1}], ids=str
)
@pytest.mark.parametrize("mode", MODES, ids=lambda options: options["mode"])
def test_windows_that_span_chunks_with_and_without_masks(geometry, mode):
    rng = np.random.default_rng(0)
    chunks = ((5, 0, 4, 6, 1, 3), (1, 1), (3, 6, 6, 2))
    floats = rng.choice(np.float32([-np.inf, np.nan, 0, 1]), (19, 2, 17), p=[0.05, 0.05, 0.8, 0.1])
    floats[:10, 0] = np.nan
    cases = [(floats, "omit"), (floats, "propagate"), (rng.integers(-9, 9, floats.shape), "omit")]
    mask = rng.random(floats.shape) < 0.7
    mask[8:, :, :9] = True
    for (data, nan_policy), hide in itertools.product(cases, (False, True)):
        x = np.ma.MaskedArray(data, mask) if hide else data
        options = {**geometry, **mode, "nan_policy": nan_policy, "axes": (2, 0)}
        assert_same(
            pool2d(da.from_array(x, chunks, asarray=False), **options), pool2d(x, **options)
        )


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.name)
def test_masked_chunks_and_chunks_of_one_cell(call):
    mask = np.random.default_rng(0).random((5, 6)) < 0.3
    inputs = [np.ma.MaskedArray(x, mask) for x in call.inputs(mask.shape)]
    assert_same(call(*(da.from_array(x, 1, asarray=False) for x in inputs)), call(*inputs))


def test_sums_over_many_chunks_do_not_drift():
    result = pool2d(da.full((2, 1500), 0.1, chunks=(2, 1)), "global", mode="avg").compute()
    assert abs(result - 0.1) <= 16 * np.finfo(float).eps / 10


def test_a_filter_keeps_the_chunks_and_cuts_only_halos():
    x = da.ones((300, 300), chunks=100)
    result = dilate3x3(x, iterations=2)
    assert result.chunks == x.chunks
    cuts = [size for key, size in bytes_by_task(result).items() if key[0].startswith("cut")]
    assert max(cuts) == 2 * 100 * 8


def test_aligned_pooling_needs_no_neighbours():
    x = da.ones((300, 250), chunks=100)
    assert len(bytes_by_task(pool2d(x, 4, ceil_mode=True))) == x.npartitions


@pytest.mark.parametrize("mode", ["avg", "count", "std"])
@pytest.mark.parametrize("kernel_size", ["global", 250])
def test_wide_windows_are_never_gathered(kernel_size, mode):
    x = da.ones((500, 500), chunks=100)
    sizes = bytes_by_task(pool2d(x, kernel_size, mode=mode, nodata=0))
    assert max(sizes.values()) < 100 * 100 * 8 / 10


def test_a_wrapped_border_takes_only_a_halo_from_the_other_edge():
    sizes = bytes_by_task(dilate3x3(da.ones((300, 300), chunks=100), border="wrap"))
    assert max(sizes.values()) == 102 * 102 * 8


@pytest.mark.parametrize(("dtype", "level"), [("float32", 3000), ("float64", 1e12)])
def test_variances_of_chunks_merge_without_cancelling(dtype, level):
    x = (level + np.random.default_rng(0).normal(0, 0.3, (40, 50))).astype(dtype)
    expected, eps = (x - level).std(dtype=float), np.finfo(dtype).eps
    result = pool2d(da.from_array(x, 7), "global", mode="std").compute()
    assert abs(result - expected) <= 16 * eps * expected + 4 * eps * level
    assert pool2d(da.full(x.shape, x[0, 0], chunks=7), "global", mode="var").compute() == 0


@pytest.mark.parametrize("kernel_size", [3, 25])
def test_a_call_on_ten_thousand_chunks_lists_no_tasks(kernel_size):
    x = da.ones((1000, 1000), chunks=10)
    graph = pool2d(x, kernel_size).dask
    ours = [layer for name, layer in graph.layers.items() if "acl_ops" in name]
    assert ours and not any(layer.is_materialized() for layer in ours)


def test_under_query_planning():
    code = """
        import dask.array as da
        assert hasattr(da.Array, "expr")
        cells = np.random.default_rng(0).random((12, 14))
        for call in [
            acl_ops.floor,
            lambda x: acl_ops.magnitude_phase(x, cells[:1]).phase,
            lambda x: acl_ops.pool2d(x, 5, ceil_mode=True),
            lambda x: acl_ops.pool2d(x, "global", return_indices=True).indices,
            lambda x: acl_ops.pool2d(acl_ops.sobel3x3(x + 1, border="wrap").gy, 2)[1:],
            lambda x: acl_ops.dilate3x3(x[:0]),
        ]:
            result = call(da.from_array(cells, 7).rechunk(5)).compute(scheduler="synchronous")
            np.testing.assert_array_equal(result, call(cells), strict=True)
    """
    run_python(code, DASK_ARRAY__QUERY_PLANNING="True")


def test_each_chunk_runs_on_one_thread(monkeypatch):
    from acl_ops._runtime.arrays import host

    limits, prepare = set(), host.prepare
    monkeypatch.setattr(host, "prepare", lambda *given: limits.add(given[3]) or prepare(*given))
    forget_prepared_calls()
    x = da.ones((40, 40), chunks=20)
    dask.compute(acl_ops.floor(x), dilate3x3(x), pool2d(x, 2), pool2d(x, "global"))
    assert limits == {1}


def test_numpy_arrays_and_scalars_join_and_chunks_need_not_match():
    x, y = samples.values((6, 8), "float32"), samples.values((8,), "float32", seed=1)
    lazy = da.from_array(x, (4, 3))
    for other, whole in [(y, y), (da.from_array(y, 5), y), (2.5, 2.5), (y.tolist(), y.tolist())]:
        assert_same(acl_ops.magnitude_phase(other, lazy), acl_ops.magnitude_phase(whole, x))


def test_graph_keys_tell_calls_apart():
    x = da.ones((8, 8), chunks=4)
    assert pool2d(x, 2).name == pool2d(x, 2).name
    others = [pool2d(x, 2), pool2d(x, 2, mode="min"), pool2d(x + 1, 2), pool2d(x, 2, stride=1)]
    assert len({result.name for result in others}) == 4


def test_errors_come_before_any_work():
    x = da.ones((8, 8), chunks=4)
    for function in (acl_ops.floor, dilate3x3):
        with pytest.raises(ValueError, match="compute_chunk_sizes"):
            function(x[x[:, 0] > 0])
    with pytest.raises(TypeError, match="immutable"):
        dilate3x3(x, out=x)
    with pytest.raises(BackendError, match="CUDA"):
        dilate3x3(x, backend="cuda")


def test_chunks_that_are_not_what_the_array_declares_are_refused():
    x = da.ones((8, 8), chunks=4)
    with pytest.raises(TypeError, match="true dtype"):
        pool2d(x.map_blocks(lambda block: block.astype("uint8"), dtype=float), 2).compute()
    with pytest.raises(ValueError, match="true chunks"):
        pool2d(x.map_blocks(lambda block: block[:2], meta=x._meta), 2).compute()


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
@pytest.mark.parametrize("size", [3, "global"])
def test_masked_chunks_that_a_python_number_has_widened_count_as_declared(dtype, size):
    x = np.ma.masked_equal(np.arange(64, dtype=dtype).reshape(8, 8), 9)
    lazy = da.from_array(x, chunks=4, asarray=False)
    assert_same(pool2d(lazy * 2, size, mode="avg"), pool2d(x + x, size, mode="avg"))
    if dtype == "uint8":
        with pytest.raises(TypeError, match="true dtype"):
            pool2d(lazy * 200, size).compute()


def test_a_cluster_of_worker_processes():
    distributed = need("distributed")
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        distributed.LocalCluster(**settings, processes=True, dashboard_address=None) as cluster,
        distributed.Client(cluster),
    ):
        assert da.ones(1).map_blocks(lambda x: x * os.getpid()).compute()[0] != os.getpid()
        for call in CALLS:
            inputs = call.inputs((2, 45, 50))
            assert_same(call(*(da.from_array(x, (1, 17, 20)) for x in inputs)), call(*inputs))


def test_plain_and_masked_chunks_in_one_array_give_what_the_computed_array_does():
    plain = np.full((3, 3), 4.0)
    x = da.concatenate([da.from_array(plain), da.from_array(np.ma.MaskedArray(plain, False))])
    assert (pool2d(x, 3, stride=1, padding=1, mode="avg").compute() == 4).all()


@pytest.mark.parametrize("kernel_size", [1, 2, "global"])
def test_plain_chunks_take_the_fill_value_of_the_masked_ones(kernel_size):
    cells = np.ones((3, 4), np.int16)
    hidden = np.ma.MaskedArray(cells, True, fill_value=-999)
    x = da.concatenate([da.from_array(cells), da.from_array(hidden)])
    assert pool2d(x, kernel_size, mode="avg").compute().fill_value == -999


@pytest.mark.parametrize("kernel_size", [3, "global"])
def test_blocks_joined_from_masked_chunks_take_after_them(kernel_size):
    x = np.ma.MaskedArray(np.ones((3, 3), np.int16), np.eye(3), hard_mask=True)
    result = pool2d(da.from_array(x, 2, name=False), kernel_size, mode="avg").compute()
    assert result.hardmask and result.fill_value == np.ma.ones(1, np.float32).fill_value


def test_an_empty_chunk_does_not_broadcast():
    x = np.array([[True, False, True, False]])
    result = acl_ops.logical_or(da.from_array(x, ((0, 1), (4,))), da.from_array(~x))
    assert result.shape == result.compute().shape == (1, 4)


@pytest.mark.parametrize("chunks", [(1, 3), ((5, 0, 1, 13), (2, 15))], ids=["tiny", "ragged"])
@pytest.mark.parametrize("size", [(4, 40), (50, 3)], ids=str)
@pytest.mark.parametrize(
    ("function", "options"),
    [
        (acl_ops.resize, {"method": "cubic"}),
        (acl_ops.resize, {"method": "nearest", "nodata": 1}),
        (acl_ops.resize, {"antialias": False, "align_corners": True}),
        (acl_ops.adaptive_pool, {"nan_policy": "omit"}),
        (acl_ops.adaptive_pool, {"mode": "max", "nan_policy": "omit", "return_indices": True}),
    ],
)
@pytest.mark.sampled(2)
def test_resampling_of_masked_chunks(function, options, size, chunks):
    x = samples.values((19, 17), "float32", style="ties")
    x[:9, :6] = np.nan
    x = np.ma.MaskedArray(x, np.random.default_rng(0).random(x.shape) < 0.3)
    lazy = da.from_array(x, chunks, asarray=False)
    assert_same(function(lazy, size, **options), function(x, size, **options))


def test_an_enlarged_array_has_chunks_of_a_sensible_size():
    x = samples.values((2, 20, 30), "float32")
    lazy = da.from_array(x, (2, 12, 30))
    assert acl_ops.resize(lazy, (40, 60)).chunks == ((2,), (24, 16), (60,))
    assert 2**25 < np.prod(acl_ops.resize(lazy, 10**5).chunksize) * 4 <= 2**27
    with dask.config.set({"array.chunk-size": "20kB"}):
        enlarged = acl_ops.resize(lazy, (150, 170), method="cubic")
    assert 5000 < np.prod(enlarged.chunksize) * 4 <= 20_000
    assert_same(enlarged, acl_ops.resize(x, (150, 170), method="cubic"))
    assert enlarged.name != acl_ops.resize(lazy, (150, 170), method="cubic").name
