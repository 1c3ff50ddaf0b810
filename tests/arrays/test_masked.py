"""Masked arrays, against windows taken one at a time with NumPy's own masked reductions."""

import tracemalloc

import numpy as np
import pytest
import samples
from compare import assert_equal
from targets.libraries import need

import acl_ops
from acl_ops import dilate3x3, erode3x3, pool2d


def sample(shape, dtype, style="ties", hidden=0.6):
    mask = np.random.default_rng(1).random(shape) < hidden
    return np.ma.MaskedArray(samples.values(shape, dtype, style=style), mask)


def assert_masked_equal(actual, expected):
    assert_equal(np.ma.getmaskarray(actual), np.ma.getmaskarray(expected))
    assert_equal(actual.compressed(), expected.compressed())


def windows(x):
    """For 3/2/1 pooling: each output, its unmasked cells' indices and values, and its padding."""
    numbers = np.arange(x.size).reshape(x.shape)
    for row, column in np.ndindex(*((n + 1) // 2 for n in x.shape)):
        window = tuple(slice(max(2 * i - 1, 0), 2 * i + 2) for i in (row, column))
        indices = numbers[window][~x.mask[window]]
        yield (row, column), indices, x.data.flat[indices], 9 - numbers[window].size


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float32"])
@pytest.mark.parametrize("mode", ["max", "min"])
@pytest.mark.parametrize("nan_policy", ["propagate", "omit"])
def test_extremes_are_those_of_the_unmasked_cells(dtype, mode, nan_policy):
    x = sample((21, 23), dtype, "plain" if dtype == "bool" else "ties", hidden=0.75)
    if dtype == "float32":
        x.data[:] = np.random.default_rng(2).choice([np.nan, np.inf, -np.inf, 1], x.shape)
    options = {"stride": 2, "padding": 1, "mode": mode, "nan_policy": nan_policy}
    values, indices = pool2d(x, 3, **options, return_indices=True)
    assert_masked_equal(pool2d(x, 3, **options), values)
    assert values.mask.any()
    for at, numbers, cells, _ in windows(x):
        assert values.mask[at] == indices.mask[at] == (not cells.size)
        if nan_policy == "omit" and (cells == cells).any():
            numbers, cells = numbers[cells == cells], cells[cells == cells]
        if cells.size:
            winner = getattr(cells, f"arg{mode}")()
            assert indices[at] == numbers[winner]
            assert_equal(values[at], cells[winner])


@pytest.mark.parametrize("dtype", ["int16", "float32"])
@pytest.mark.parametrize("mode", ["sum", "avg", "rms"])
@pytest.mark.parametrize("nan_policy", ["propagate", "omit"])
@pytest.mark.parametrize("count_include_pad", [None, True])
def test_sums_leave_masked_cells_out(dtype, mode, nan_policy, count_include_pad):
    x = sample((21, 23), dtype, "plain", hidden=0.75)
    if dtype == "float32":
        x.data[::3] = np.nan
    options = {"mode": mode, "nan_policy": nan_policy, "count_include_pad": count_include_pad}
    result = pool2d(x, 3, stride=2, padding=1, **options)
    assert result.dtype == pool2d(x.data, 3, mode=mode).dtype
    for at, _, cells, padding in windows(x):
        assert result.mask[at] == (not cells.size)
        if cells.size:
            cells = (cells[cells == cells] if nan_policy == "omit" else cells).astype(float)
            divisor = cells.size + padding * bool(count_include_pad) if cells.size else np.nan
            total = (cells**2 if mode == "rms" else cells).sum()
            expected = {"sum": total, "avg": total / divisor, "rms": abs(total / divisor) ** 0.5}
            np.testing.assert_allclose(result[at], expected[mode], rtol=1e-6)


def test_integer_means_round_half_to_even():
    x = np.ma.masked_equal(np.uint8([[1, 2, 9, 2, 3, 9, 9, 9, 9]]), 9)
    assert pool2d(x, (1, 3), mode="avg", dtype="uint8").tolist() == [[2, 2, None]]


def test_padding_is_not_counted_by_default_even_with_nothing_masked():
    assert pool2d(np.ma.ones((2, 2)), 2, padding=1, mode="avg").tolist() == [[1, 1], [1, 1]]


@pytest.mark.parametrize(("function", "mode"), [(dilate3x3, "max"), (erode3x3, "min")])
@pytest.mark.parametrize("footprint", ["square", "cross"])
@pytest.mark.parametrize("border", [{}, {"border": "valid"}, {"border": "constant", "cval": 3}])
def test_morphology_leaves_masked_cells_out(function, mode, footprint, border):
    expected = x = sample((15, 17), "int16", "plain", hidden=0.95)
    for _ in range(2):
        if "cval" in border:
            data, mask = np.pad(expected.data, 1, constant_values=3), np.pad(expected.mask, 1)
        else:
            width = int(not border)
            data, mask = (np.pad(a, width, "edge") for a in (expected.data, expected.mask))
        data, mask = (np.lib.stride_tricks.sliding_window_view(a, (3, 3)) for a in (data, mask))
        corners = np.outer([1, 0, 1], [1, 0, 1]).astype(bool) & (footprint == "cross")
        expected = getattr(np.ma.MaskedArray(data, mask | corners), mode)(axis=(2, 3))
    assert_masked_equal(function(x, iterations=2, footprint=footprint, **border), expected)


def test_sobel_is_masked_round_each_masked_cell():
    x = np.ma.MaskedArray(samples.values((6, 7), "uint8"), False)
    x[2, 3] = np.ma.masked
    mask = np.zeros(x.shape, bool)
    mask[1:4, 2:5] = True
    results = acl_ops.sobel3x3(x, border="constant", cval=9)
    for result, plain in zip(
        results, acl_ops.sobel3x3(x.data, border="constant", cval=9), strict=True
    ):
        assert_masked_equal(result, np.ma.MaskedArray(plain, mask))
    assert not np.shares_memory(results.gx.mask, results.gy.mask)


def test_masks_combine_as_in_numpy():
    x, y = sample((4, 5), "float64", "plain"), sample((5,), "float64")
    assert_masked_equal(acl_ops.floor(x), np.floor(x))
    assert_masked_equal(acl_ops.logical_not(x), np.logical_not(x))
    for a, b in [(x, y), (x.data, y), (x, y.data), (x, 0), (x.data, np.ma.masked)]:
        assert_masked_equal(acl_ops.logical_and(a, b), np.logical_and(a, b))
        assert_equal(acl_ops.magnitude(a, b).mask, np.hypot(a, b).mask)
    assert acl_ops.floor(np.ma.masked) is np.ma.masked


def test_a_result_has_its_own_mask_and_the_inputs_fill_value():
    x = np.ma.masked_equal(np.int16([[1, -9999], [3, 4]]), -9999)
    result = acl_ops.floor(x)
    assert result.fill_value == pool2d(x, 2).fill_value == -9999
    result[0, 0] = np.ma.masked
    assert not x.mask[0, 0]


def test_out_takes_the_mask_too():
    x = sample((9, 9), "float32", hidden=0.9)
    expected = dilate3x3(x)
    for out in (np.ma.zeros((9, 9), np.float32), np.ma.masked_all((9, 9), np.float32), x):
        assert dilate3x3(x, out=out) is out
        assert_masked_equal(out, expected)


def test_an_out_that_would_lose_or_keep_a_mask_is_refused():
    x = sample((4, 4), "float32")
    with pytest.raises(TypeError, match="masked array"):
        acl_ops.floor(x, out=np.zeros((4, 4), np.float32))
    with pytest.raises(TypeError, match="plain NumPy array"):
        acl_ops.floor(x.data, out=x.copy())
    with pytest.raises(ValueError, match="hard mask"):
        acl_ops.floor(x, out=x.copy().harden_mask())


def test_an_object_that_converts_to_a_masked_array_keeps_its_mask():
    class Frame:
        def __array__(self, dtype=None, copy=None):
            return np.ma.masked_equal([[2.0, 900], [4, 6]], 900)

    assert acl_ops.pool2d(Frame(), 2, mode="avg").tolist() == [[4]]


def test_so_does_a_list_of_masked_arrays():
    band = np.ma.masked_equal([[2.0, 900], [4, 6]], 900)
    assert pool2d([band.data, band], 2, mode="avg").tolist() == [[[228]], [[4]]]
    assert pool2d(([[2, 900], band[1]], list(band)), 2, mode="avg").tolist() == [[[228]], [[4]]]


def test_the_masked_constant_is_no_value_for_an_option():
    with pytest.raises(TypeError, match="cval must be a real number, got masked"):
        acl_ops.dilate3x3(np.ones((2, 2)), border="constant", cval=np.ma.masked)


@pytest.mark.parametrize(
    ("dtype", "mode", "chunks"),
    [(">i2", "max", None), ("i2", "avg", None), ("i2", "max", 1), ("i2", "avg", 1)],
)
def test_results_keep_the_fill_value(dtype, mode, chunks):
    x = np.ma.MaskedArray(np.ones((4, 4), dtype), mask=True, fill_value=-999)
    if chunks:
        x = need("dask.array").from_array(x, chunks)
    result = acl_ops.pool2d(x, 4, mode=mode)
    assert (result.compute() if chunks else result).filled().tolist() == [[-999]]


def test_a_call_stores_no_default_fill_value_in_its_input():
    x = np.ma.MaskedArray(np.ones((2, 2), np.int16), mask=True)
    pool2d(x, 2)
    assert x[:1].fill_value == np.ma.default_fill_value(x)


def test_results_keep_the_subclass_and_a_hard_mask():
    class Raster(np.ma.MaskedArray):
        pass

    result = acl_ops.dilate3x3(Raster(np.ones((2, 2)), mask=True, hard_mask=True))
    assert (type(result), result.hardmask) == (Raster, True)


FILTER = {"stride": 1, "padding": "same"}
DISK = np.hypot(*np.indices((5, 5)) - 2) <= 2
LARGE = {
    "mean": ("uint8", lambda x, **out: pool2d(x, 3, mode="avg", dtype="uint8", **FILTER, **out)),
    "indices": ("int16", lambda x, **out: pool2d(x, 3, return_indices=True, **FILTER, **out)),
    "omit": ("float32", lambda x, **out: pool2d(x, 2, mode="avg", nan_policy="omit", **out)),
    "global": ("float32", lambda x, **out: pool2d(x, "global", mode="std", **out)),
    "median": ("uint8", lambda x, **out: pool2d(x, 2, mode="median", **out)),
    "square": ("uint8", dilate3x3),
    "disk": ("uint8", lambda x, **out: acl_ops.erode(x, DISK, keep_missing=True, **out)),
    "sobel": ("uint8", acl_ops.sobel3x3),
    "holed sobel": ("int16", lambda x, **out: acl_ops.sobel3x3(x, nodata=0, border="wrap", **out)),
    "polar": ("float32", lambda x, **out: acl_ops.magnitude_phase(x, x, **out)),
}


@pytest.mark.uninstrumented
@pytest.mark.skipif(acl_ops.config()["isa"] == "none", reason="needs the CPU kernels")
@pytest.mark.parametrize("name", LARGE)
def test_a_mask_costs_at_most_a_megabyte_a_thread(name):
    dtype, call = LARGE[name]
    x, limit = sample((1080, 1920), dtype, "plain"), acl_ops.get_num_threads()
    acl_ops.set_num_threads(1)
    try:
        for options in {}, {"out": call(x)}:
            tracemalloc.start()
            results = call(x, **options)
            kept, peak = tracemalloc.get_traced_memory()
            tracemalloc.stop()
            assert peak - kept <= 1 << 20
            del results
    finally:
        acl_ops.set_num_threads(limit)


@pytest.mark.parametrize("name", LARGE)
def test_out_may_share_the_inputs_memory_or_lie_otherwise(name):
    dtype, call = LARGE[name]
    expected = call(sample((12, 12), dtype, "plain", hidden=0.3))
    is_pair = isinstance(expected, tuple)
    first, *others = expected if is_pair else (expected,)
    for shared in "nothing", "mask", "both":
        x = sample((12, 12), dtype, "plain", hidden=0.3)
        corner = x.T[: first.shape[0], : first.shape[1]]
        out = np.ma.zeros(first.shape, first.dtype, order="F")
        if shared != "nothing":
            data = corner.data if shared == "both" and first.dtype == x.dtype else out.data
            out = np.ma.MaskedArray(data, corner.mask)
            assert np.shares_memory(out.mask, x.mask)
        outs = (out, *(np.ma.masked_all_like(other) for other in others))
        call(x, out=outs if is_pair else out)
        for pair in zip(outs, (first, *others), strict=True):
            assert_masked_equal(*pair)


def test_an_input_without_a_mask_gets_one_only_where_options_can_need_it():
    x, out = np.ma.MaskedArray(np.int16([[1, 2, 0]])), np.ma.masked_all((1, 3), np.int16)
    assert pool2d(x, (1, 3), mode="median").mask is dilate3x3(x).mask is np.ma.nomask
    assert dilate3x3(x, out=out).tolist() == [[2, 2, 2]]
    assert acl_ops.pool1d(x, 3, min_count=3, **FILTER).tolist() == [[None, 2, None]]
    assert acl_ops.pool1d(x, 1, nodata=0).tolist() == [[1, 2, None]]
    assert acl_ops.erode(x, [1, 0, 0]).tolist() == [[None, 1, 2]]
    assert acl_ops.sobel3x3(x, nodata=0).gx.tolist() == [[4, None, None]]


def test_a_refused_call_leaves_the_mask_of_out_alone():
    x, outs = sample((4, 4), "float32"), tuple(np.ma.zeros((4, 4), np.float32) for _ in "xy")
    with pytest.raises(acl_ops.BackendError):
        acl_ops.sobel3x3(x, out=outs, backend="cuda")
    assert outs[0].mask is outs[1].mask is np.ma.nomask
