"""What holds for every operator and target: dtypes, `out`, empty arrays, broadcast inputs."""

import numpy as np
import pytest
import reference
import samples
from calls import CALLS, DISK, FILTER, RESAMPLING
from compare import assert_equal

import acl_ops
from acl_ops import dilate, pool3d

each_call = pytest.mark.parametrize("call", CALLS, ids=lambda call: call.name)


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


@pytest.mark.unthinned
@pytest.mark.parametrize("dtype", samples.NUMERIC)
def test_every_dtype_gets_there_and_back(target, dtype):
    x = samples.values((3, 37), dtype, style="ties")
    if dtype in samples.REAL:
        assert_equal(target.call(acl_ops.dilate3x3, x), reference.dilate3x3(x))
    else:
        assert_equal(target.call(acl_ops.logical_not, x), x == 0)


@pytest.mark.writes_out
@each_call
@pytest.mark.parametrize("layout", ["c", "fortran", "strided", "reversed", "unaligned"])
def test_out_is_filled_and_returned(target, call, layout):
    inputs = call.inputs((2, 9, 37))
    expected = as_tuple(target.call(call.function, *inputs, **call.options))
    outs = tuple(target.to_array(samples.LAYOUTS[layout](np.zeros_like(e))) for e in expected)
    out = outs if len(outs) == 2 else outs[0]
    result = target.apply(call.function, *map(target.to_array, inputs), **call.options, out=out)
    for returned, given, wanted in zip(as_tuple(result), outs, expected, strict=True):
        assert returned is given
        if (target.name, layout, wanted.dtype.kind) == ("masked", "fortran", "f"):
            # Weighted sums with holes lie as `out` does, which orders their additions.
            np.testing.assert_allclose(target.to_numpy(given), wanted, 1e-5, 1e-5)
        else:
            assert_equal(target.to_numpy(given), wanted)


@pytest.mark.writes_out
@pytest.mark.parametrize(
    ("function", "dtype"),
    [(acl_ops.floor, "float32"), (acl_ops.logical_not, "bool"), (acl_ops.dilate3x3, "uint8")],
)
@pytest.mark.parametrize("shift", [-1, 0, 1])
def test_out_may_overlap_the_input(target, function, dtype, shift):
    host = samples.values((42, 101), dtype)
    expected = target.call(function, host[1:41].copy())
    array = target.to_array(host)
    out = array[1 + shift : 41 + shift, :]
    target.apply(function, array[1:41, :], out=out)
    assert_equal(target.to_numpy(out), expected)


@pytest.mark.parametrize("call", [c for c in CALLS if c not in RESAMPLING], ids=lambda c: c.name)
@pytest.mark.parametrize("shape", [(0, 6, 6), (2, 0, 6), (2, 6, 0), (0, 0)])
def test_empty_arrays_give_empty_results(target, call, shape):
    filled = tuple(length or 6 for length in shape)
    empty, full = (
        as_tuple(target.call(call.function, *call.inputs(s), **call.options))
        for s in (shape, filled)
    )
    for result, model in zip(empty, full, strict=True):
        assert result.dtype == model.dtype
        assert result.shape == tuple(n and m for n, m in zip(shape, model.shape, strict=True))


@each_call
@pytest.mark.parametrize("shape", [(1, 9, 37), (3, 1, 37), (3, 9, 1), (1, 1, 1)])
def test_broadcast_views_give_the_result_of_their_copies(target, call, shape):
    views = [np.broadcast_to(x, (3, 9, 37)) for x in call.inputs(shape)]
    results = (
        as_tuple(target.call(call.function, *inputs, **call.options))
        for inputs in (views, [view.copy() for view in views])
    )
    for of_view, of_copy in zip(*results, strict=True):
        step = 1 if call.name == "shrink" else 1e-4  # The order of additions can tip a tie.
        np.testing.assert_allclose(of_view, of_copy, rtol=1e-6, atol=step, strict=True)


@pytest.mark.shared(2)
@pytest.mark.parametrize("shape", [(0, 4, 4), (3, 0, 4), (3, 4, 0)])
def test_empty_arrays_give_empty_results_with_borders_and_missing_cells(target, shape):
    x = np.zeros(shape, np.int16)
    for mode, dtype in ("count", "int64"), ("std", "float32"), ("median", "int16"):
        result = target.call(pool3d, x, kernel_size=3, mode=mode, border="wrap", **FILTER, nodata=1)
        assert_equal(result, x.astype(target.result_dtype(np.dtype(dtype))))
    assert_equal(target.call(acl_ops.opening, x, footprint=DISK, border="reflect"), x)
    assert_equal(target.call(dilate, x, footprint=np.ones((3, 3, 3)), nodata=0, iterations=2), x)
