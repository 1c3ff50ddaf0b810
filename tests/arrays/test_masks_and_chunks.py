"""Real masks and odd chunkings of every window operator, against the reference."""

import zlib

import hypothesis
import numpy as np
import pytest
import reference
import samples
from compare import assert_equal, assert_pooled
from hypothesis import strategies as st
from targets.base import Target
from targets.libraries import need

import acl_ops

slow = pytest.mark.slow
# Dask has NumPy cast the default fill value of float16, 1e20.
pytestmark = pytest.mark.filterwarnings(
    "ignore:overflow encountered in cast:RuntimeWarning:numpy.ma.core"
)
dtypes = st.sampled_from(["float32", "float64", *samples.REAL])
each_mode = pytest.mark.parametrize("mode", [*samples.MODES, "quantile"])


@pytest.fixture(params=["masks", "chunks", "masks and chunks"])
def wrapping(request):
    """A Target, for its examples and tolerances. It is none of those that `--targets` chooses."""
    target, option = Target(request.param), request.config.getoption
    target.masks, target.chunks = "masks" in request.param, "chunks" in request.param
    target.examples = option("examples") or (25 if option("full") else 3)
    # So few cannot spare one for the simplest.
    target.compiles_examples = target.examples == 3
    target.seed = zlib.crc32(f"{option('seed')} {request.node.nodeid}".encode())
    return target


def masked(data, x):
    rng = np.random.default_rng(data.draw(st.integers(0, 2**16)))
    mask = rng.random(x.shape) < data.draw(st.sampled_from([0.5, 0.95, 0.1, 0]))
    if data.draw(st.booleans()):
        mask[tuple(slice(n // 2 + 1) for n in x.shape)] = False  # Some chunks are then plain.
    layout = samples.LAYOUTS[data.draw(samples.layouts)]
    return np.ma.MaskedArray(x, layout(mask) if mask.any() else np.ma.nomask)


def chunked(data, x, axes):
    def lengths(axis, n):
        most = [1, 7, 4, 2][len(axes) * (axis in axes)]
        cuts = data.draw(st.lists(st.sampled_from([1, n - 1]) | st.integers(0, n), max_size=most))
        return tuple(np.diff([0, *sorted(cuts), n]).tolist())

    def plain_if_possible(chunk):
        return chunk if np.ma.is_masked(chunk) else np.asarray(chunk)

    chunks = tuple(map(lengths, range(x.ndim), x.shape))
    lazy = need("dask.array").from_array(x, chunks, name=False, asarray=False)
    return lazy.map_blocks(plain_if_possible, meta=lazy._meta)


def blanked(result, mask):
    """The data under a result's mask mean nothing, but the index of a missing extreme does."""
    if isinstance(result, reference.Approximate):
        return result._replace(value=blanked(result.value, mask))
    if isinstance(result, tuple):
        return blanked(result[0], mask), *result[1:]
    return np.where(mask, result.dtype.type(0), result)


def assert_as_expected(wrapping, data, name, x, options, expect=None):
    given = masked(data, x) if wrapping.masks else x
    mask = {"mask": np.ma.getmaskarray(given)} if wrapping.masks else {}
    try:
        expected = (expect or getattr(reference, name))(x, **options, **mask)
    except ValueError:
        hypothesis.reject()
    given = chunked(data, given, options["axes"]) if wrapping.chunks else given
    results = getattr(acl_ops, name)(given, **options)
    results = results if isinstance(results, tuple) else (results,)
    if wrapping.chunks:
        promised = [(y.shape, y.dtype) for y in results]
        results = need("dask").compute(*results, scheduler="synchronous")
        assert [(y.shape, y.dtype) for y in results] == promised
    if wrapping.masks:
        expected, mask = expected
        for result in results:
            assert np.ma.isMaskedArray(result)
            assert_equal(np.ma.getmaskarray(result), mask)
    results = tuple(map(np.asarray, results))
    if wrapping.masks:
        results, expected = blanked(results, mask), blanked(expected, mask)
    assert_pooled(wrapping, results if results[1:] else results[0], expected)


@each_mode
def test_pooling(wrapping, mode):
    @samples.examples(wrapping)
    def check(data):
        x, count, options = data.draw(samples.raster_poolings(wrapping, data.draw(dtypes), mode))
        if wrapping.masks and mode != "count" and data.draw(st.booleans()):
            options["min_count"] = 3
        assert_as_expected(wrapping, data, f"pool{count}d", x, options)


@pytest.mark.parametrize("mode", samples.MODES[:-2])
def test_windows_wider_than_the_chunks(wrapping, mode):
    @samples.examples(wrapping)
    def check(data):
        count, dtype = data.draw(st.integers(1, 3)), data.draw(dtypes)
        shape = data.draw(st.lists(st.integers(3, 12), min_size=count, max_size=count))
        x = data.draw(samples.arrays(wrapping, shape, dtype, ("holes", "plain", "ties")))
        axes = data.draw(st.permutations(range(count)))
        sizes = [shape[axis] - data.draw(st.integers(0, 1)) for axis in axes]
        options = {"mode": mode, "axes": axes, "kernel_size": sizes, "ceil_mode": True}
        options["stride"] = [data.draw(st.integers(-(-size // 4), size + 1)) for size in sizes]
        options["padding"] = data.draw(st.sampled_from([0, 1, "same"]))
        options["nan_policy"] = data.draw(st.sampled_from(["omit", "propagate"]))
        options["return_indices"] = mode in ("max", "min")
        if mode in ("avg", "rms"):
            options["count_include_pad"] = data.draw(st.booleans())
        if mode in ("var", "std"):
            options["ddof"] = data.draw(st.sampled_from([1, 0, 3, x.size - 1]))
        if data.draw(st.booleans()):
            options["nodata"] = data.draw(samples.nodata_for(x))
            options["min_count"] = None if mode == "count" else data.draw(st.integers(1, x.size))
        assert_as_expected(wrapping, data, f"pool{count}d", x, options)


@each_mode
def test_focal(wrapping, mode):
    @samples.examples(wrapping)
    def check(data):
        x, options = data.draw(samples.focals(wrapping, data.draw(dtypes), mode))
        assert_as_expected(wrapping, data, "focal", x, options)


@pytest.mark.parametrize("name", ["dilate", "erode", "opening", "closing"])
def test_morphology(wrapping, name):
    @samples.examples(wrapping)
    def check(data):
        x, options = data.draw(samples.morphologies(wrapping, data.draw(dtypes)))
        assert_as_expected(wrapping, data, name, x, options)


def sobel(x, *, mask=None, **options):
    gradient = reference.sobel3x3(x, **options)
    if mask is None:
        return gradient
    holes = np.where(
        mask | reference.missing_cells(reference.clean(x), options["nodata"]), np.nan, 0
    )
    if "cval" in options:
        is_missing = reference.missing_cells(np.array(options["cval"], x.dtype), options["nodata"])
        options["cval"] = np.nan if is_missing else 0
    return gradient, np.isnan(reference.sobel3x3(holes, **options | {"nodata": np.nan})[0])


def test_sobel(wrapping):
    @samples.examples(wrapping, times=2)
    def check(data):
        (shape, axes), dtype = data.draw(samples.image_shapes()), data.draw(dtypes)
        x = data.draw(samples.arrays(wrapping, shape, dtype, ("plain", "ties", "holes")))
        options = data.draw(samples.borders(dtype)) | {"axes": axes}
        options["nodata"] = data.draw(st.none() | samples.nodata_for(x))
        assert_as_expected(wrapping, data, "sobel3x3", x, options, sobel)


@pytest.mark.parametrize("mode", samples.MODES)
def test_pooling_with_a_border_for_each_axis(wrapping, mode):
    @samples.examples(wrapping)
    def check(data):
        x, count, options = data.draw(samples.bordered_poolings(wrapping, data.draw(dtypes), mode))
        assert_as_expected(wrapping, data, f"pool{count}d", x, options)


@pytest.mark.parametrize("name", ["dilate", "opening", "sobel3x3"])
def test_filters_with_a_border_for_each_axis(wrapping, name):
    @samples.examples(wrapping)
    def check(data):
        calls = samples.mixed_sobels if name == "sobel3x3" else samples.mixed_morphologies
        x, options = data.draw(calls(wrapping, data.draw(dtypes)))
        assert_as_expected(wrapping, data, name, x, options, sobel if name == "sobel3x3" else None)


def in_two(x):
    """Each way to cut a line in two."""
    return (need("dask.array").from_array(x, ((n, len(x) - n),)) for n in range(1, len(x)))


@pytest.mark.parametrize("border", ["wrap", "reflect", "constant", None])
def test_iterations_far_beyond_the_array(border):
    x = np.random.default_rng(0).permutation(35).reshape(5, 7)
    options = {"iterations": 10**9, "border": border, "cval": 0 if border == "constant" else None}
    for footprint in 3, [[0, 1, 0], [1, 1, 1], [0, 1, 0]]:
        result = acl_ops.dilate(need("dask.array").from_array(x, 3), footprint, **options)
        assert_equal(result.compute(scheduler="synchronous"), np.full_like(x, 34))


@pytest.mark.parametrize(
    "border", ["mirror", "wrap", *(pytest.param(b, marks=slow) for b in ("reflect", "replicate"))]
)
def test_passes_of_an_even_footprint_read_no_further_than_their_halo(border):
    for seed, footprint in enumerate([[1, 0], [0, 1], [1, 1], [1, 0, 0, 1], [1, 0, 0, 0]]):
        x = np.random.default_rng(seed).permutation(12)
        for name in "opening", "closing":
            expected = getattr(reference, name)(x, footprint, border=border)
            for lazy in in_two(x):
                result = getattr(acl_ops, name)(lazy, footprint, border=border)
                assert_equal(result.compute(scheduler="synchronous"), expected)


@pytest.mark.parametrize("border", [None, "wrap", pytest.param("reflect", marks=slow)])
@pytest.mark.parametrize(("mode", "anchor"), [("sum", -1), ("median", 0), ("max", 1)])
def test_a_footprint_on_one_side_of_its_cell(mode, anchor, border):
    x = np.random.default_rng(0).permutation(9).astype(np.float32)
    for window in np.array([1, 1, 0, 0, 0]), np.array([0, 0, 0, 1, 0, 1]):
        options = {"window": window, "mode": mode, "anchor": anchor, "border": border}
        expected = reference.focal(x, **options)
        for lazy in need("dask.array").from_array(x, 1), *in_two(x):
            result = acl_ops.focal(lazy, **options).compute(scheduler="synchronous")
            assert_pooled(Target(""), result, expected)


def test_a_ring_of_integers_may_meet_no_cell_of_its_own_chunk():
    x, ring = np.random.default_rng(0).permutation(9), np.array([1, 0, 0, 0, 0, 0, 1])
    for lazy in need("dask.array").from_array(x, 1), *in_two(x):
        result = acl_ops.focal(lazy, ring, "min").compute(scheduler="synchronous")
        assert_equal(result, reference.focal(x, ring, "min"))


def test_a_global_variance_takes_ddof_once_from_the_whole():
    x = np.array([1, 4, np.nan, 9, 2])
    for lazy in in_two(x):
        found = [
            acl_ops.pool1d(lazy, "global", mode="var", nodata=np.nan, ddof=n) for n in (1, 3, 4)
        ]
        assert all(any("partial" in str(key) for key in y.dask) for y in found)
        found = need("dask").compute(*found, scheduler="synchronous")
        np.testing.assert_allclose(found, [[38 / 3], [38], [np.nan]], rtol=1e-14)


def test_a_ring_is_masked_where_it_meets_only_masked_cells_or_none():
    x, left = np.ma.masked_equal([1, -1, 4, 8], -1), np.array([1, 0, 0])
    for mode in "max", "sum", "mean", "median":
        assert acl_ops.focal(x, left, mode).tolist() == [None, 1, None, 4]
        assert acl_ops.focal(np.ma.array(x.data), left, mode).tolist() == [None, 1, -1, 4]
    assert acl_ops.focal(x, left, "count").tolist() == [0, 1, 0, 1]
    floats = np.ma.masked_equal([np.nan, -1, 4, 8], -1)
    assert acl_ops.focal(floats, left, "sum", nan_policy="omit").tolist() == [None, 0, None, 4]


@pytest.mark.parametrize(
    "options",
    [
        {"kernel_size": 5, "stride": 2, "padding": 4, "length": 4},
        {"kernel_size": 2, "stride": 1, "padding": 3, "dilation": 6, "length": 14},
        {"kernel_size": 3, "stride": 1, "padding": [(0, 3)], "ceil_mode": True, "length": 9},
    ],
)
def test_keep_missing_follows_each_cell_whatever_its_window(options):
    options = options | {"nodata": 0, "keep_missing": True, "return_indices": True}
    x = np.random.default_rng(0).permutation(options.pop("length")) % 4
    for lazy in in_two(x):
        results = need("dask").compute(*acl_ops.pool1d(lazy, **options), scheduler="synchronous")
        assert_pooled(Target(""), results, reference.pool1d(x, **options))
