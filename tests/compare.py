"""Assertions that hold results to the documented tolerances."""

import numpy as np
import reference
import weighted_reference


def reference_of(function):
    name = function.__name__
    return getattr(reference, name, None) or getattr(weighted_reference, name)


def assert_equal(actual, expected):
    """Equal shapes, dtypes and values, with NaN equal to NaN and bools of 0 and 1 only."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    np.testing.assert_array_equal(actual, expected, strict=True)
    if actual.dtype == bool:
        assert (actual.view(np.uint8) <= 1).all()


def _assert_within(actual, expected, dtype, tolerance):
    assert (actual.dtype, actual.shape) == (dtype, expected.shape)
    with np.errstate(all="ignore"):
        good = (actual == expected.astype(dtype)) | (np.isnan(actual) & np.isnan(expected))
        good |= np.isfinite(expected) & (abs(actual - expected) <= tolerance)
    assert good.all(), f"at {np.argwhere(~good)[:5]}: {actual[~good][:5]} != {expected[~good][:5]}"


def _least(target, dtype):
    info = np.finfo(dtype)
    return info.smallest_normal if target.flushes_subnormals else info.smallest_subnormal


def _assert_rounded(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.value.shape)
    wanted, nodata = np.clip(expected.value, *reference.limits(actual.dtype)), expected.nodata
    good = abs(actual - wanted) <= 0.55
    if nodata is not None:
        assert_equal(actual == nodata, expected.value == nodata)
        good |= (abs(wanted - nodata) <= 0.55) & (abs(actual - float(nodata)) == 1)
    assert good.all(), f"at {np.argwhere(~good)[:5]}: {actual[~good][:5]} != {wanted[~good][:5]}"


def assert_pooled(target, actual, expected):
    """Hold a result of a window operator to what its reference returned."""
    if isinstance(expected, reference.Approximate) and expected.dtype.kind != "f":
        _assert_rounded(actual, expected)
    elif isinstance(expected, reference.Approximate):
        dtype = target.result_dtype(expected.dtype)
        steps = 2 if dtype.itemsize == 2 else 16
        tolerance = steps * np.finfo(dtype).eps * expected.scale
        if expected.spread == "var":
            tolerance = tolerance * (2 * np.sqrt(expected.value) + tolerance)
        tolerance = tolerance + _least(target, dtype) * (not expected.spread or expected.scale > 0)
        assert not (expected.spread and (actual < 0).any())
        _assert_within(actual, expected.value, dtype, tolerance)
        if expected.nodata is not None:
            assert_equal(actual == expected.nodata, expected.value == expected.nodata)
    elif isinstance(expected, tuple):
        for pair in zip(actual, expected, strict=True):
            assert_pooled(target, *pair)
    else:
        assert_equal(actual, expected.astype(target.result_dtype(expected.dtype)))


def assert_magnitude(target, actual, gx, gy, **options):
    expected = reference.magnitude(gx, gy, **options)
    if options.get("fixed_point"):
        return assert_equal(actual, expected)
    dtype = target.result_dtype(expected.dtype)
    with np.errstate(all="ignore"):
        below_overflow = np.minimum(expected.value, np.finfo(dtype).max / 2).astype(dtype)
        ulp = np.maximum(np.spacing(below_overflow), expected.value * (np.finfo(dtype).eps / 2))
    tolerance = 2 * np.maximum(ulp, _least(target, dtype))
    return _assert_within(np.asarray(actual), np.asarray(expected.value), dtype, tolerance)


def assert_phase(target, actual, gx, gy, *, signed=True, degrees=False, fixed_point=False):
    actual, turns = np.asarray(actual), reference.angle(gx, gy)
    assert actual.shape == turns.shape
    if fixed_point:
        return _assert_phase_codes(actual, gx, gy, turns, signed)
    dtype = target.result_dtype(reference.polar_dtype(gx, gy))
    assert actual.dtype == dtype
    np.testing.assert_array_equal(np.isnan(actual), np.isnan(turns))
    actual, turns = actual[~np.isnan(turns)], turns[~np.isnan(turns)]
    turn = 360 if degrees else 2 * np.pi
    period = 1 if signed else 0.5
    assert not np.signbit(actual).any()
    assert (actual < dtype.type(turn * period)).all()
    error = abs(actual.astype(reference.WIDE) / turn - turns) % period
    allowed = {2: float(np.spacing(np.float16(turn))) * 2 * np.pi / turn, 4: 1e-6, 8: 2e-15}
    assert (np.minimum(error, period - error) * 2 * np.pi <= allowed[dtype.itemsize]).all()
    return None


def assert_matches_reference(target, actual, function, *inputs, **options):
    name = function.__name__
    if name == "magnitude_phase":
        assert_magnitude(target, actual.magnitude, *inputs, **options)
        assert_phase(target, actual.phase, *np.broadcast_arrays(*inputs), **options)
    elif name.startswith("logical_"):
        assert_equal(actual, getattr(np, name)(*map(reference.clean, inputs)))
    else:
        assert_pooled(target, actual, reference_of(function)(*inputs, **options))


def _assert_phase_codes(actual, gx, gy, turns, signed):
    assert actual.dtype == np.uint8
    x, y = abs(gx.astype(np.int32)), abs(gy.astype(np.int32))
    on_a_line = (x == 0) | (y == 0) | (x == y)
    steps = turns * 256 + 0.5 if signed else turns * 360 + 180 * (turns < 0)
    low = np.floor(steps + np.where(on_a_line, 1e-9, -0.01))
    high = np.floor(steps + np.where(on_a_line, 1e-9, 0.01))
    if not signed:
        low = np.maximum(low, 0)
    good = (actual == low % 256) | (actual == high % 256)
    assert good.all(), f"codes {actual[~good][:5]} for steps {steps[~good][:5]}"
