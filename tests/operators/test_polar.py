"""magnitude, phase and magnitude_phase against the reference."""

import itertools

import numpy as np
import pytest
import samples
from compare import assert_magnitude, assert_phase
from hypothesis import strategies as st

from acl_ops import magnitude, magnitude_phase, phase


def check_polar(target, gx, gy, norm="l2", fixed_point=False, **units):
    both = target.call(magnitude_phase, gx, gy, norm=norm, fixed_point=fixed_point, **units)
    for length in (
        both.magnitude,
        target.call(magnitude, gx, gy, norm=norm, fixed_point=fixed_point),
    ):
        assert_magnitude(target, length, gx, gy, norm=norm, fixed_point=fixed_point)
    for angle in both.phase, target.call(phase, gx, gy, fixed_point=fixed_point, **units):
        assert_phase(target, angle, gx, gy, fixed_point=fixed_point, **units)


@pytest.mark.parametrize("dtype", samples.REAL)
def test_magnitude_and_phase(target, dtype):
    @samples.examples(target)
    def _(data):
        other = data.draw(st.just(dtype) | st.sampled_from(samples.REAL).filter(target.supports))
        gx, gy = (
            data.draw(samples.arrays(target, shape, kind))
            for shape, kind in zip(
                data.draw(samples.broadcast_shapes()), (dtype, other), strict=True
            )
        )
        signed, degrees = data.draw(st.tuples(st.booleans(), st.booleans()))
        norm = data.draw(st.sampled_from(["l2", "l1"]))
        check_polar(target, gx, gy, norm, signed=signed, degrees=degrees)


@pytest.mark.parametrize("signed", [True, False])
@pytest.mark.parametrize("norm", ["l2", "l1"])
def test_fixed_point(target, norm, signed):
    edges = [0, 1, 2, 3, 4, 100, 181, 10000, 23169, 23170, 23171, 32766, 32767]
    line = np.concatenate([edges, np.negative(edges), [-32768], samples.values((300,), "int16")])
    line = line.astype(np.int16)
    check_polar(target, line[:, None], line, norm, fixed_point=True, signed=signed)


def test_fixed_point_roots_near_a_half_round_the_right_way(target):
    # n**4 + n**2 lies a quarter below (n**2 + 1/2)**2; one more lies above it.
    n = np.arange(1, 182, dtype=np.int16)
    check_polar(target, np.stack([n * n, n * n - 1]), n, fixed_point=True)


@pytest.mark.parametrize("dtype", samples.FLOATS)
@pytest.mark.parametrize("signed", [True, False])
@pytest.mark.parametrize("degrees", [True, False])
def test_every_pair_of_special_values(target, dtype, signed, degrees):
    info = np.finfo(dtype)
    sizes = [0, info.smallest_normal, info.eps, 1, 3, info.max**0.5 * 3, info.max, np.inf, np.nan]
    if not target.flushes_subnormals:
        sizes += [info.smallest_subnormal, info.smallest_subnormal * 3]
    line = np.array([size * sign for size, sign in itertools.product(sizes, (1, -1))], dtype)
    check_polar(target, line[:, None], line, signed=signed, degrees=degrees)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("degrees", [True, False])
def test_phase_all_round_the_circle(target, dtype, degrees):
    angles = np.linspace(0, 2 * np.pi, 200_001)
    check_polar(target, np.cos(angles).astype(dtype), np.sin(angles).astype(dtype), degrees=degrees)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_special_value_changes_no_other_result(cpu_target, dtype):
    info = np.finfo(dtype)
    gx, gy = samples.values((2, 1003), dtype, style="plain")
    gx[::50], gy[::75] = 0, 0
    plain = magnitude_phase(gx, gy)
    for special in np.nan, np.inf, -info.max, info.smallest_subnormal:
        for place in 0, 300, 1002:
            x, y = gx.copy(), gy.copy()
            x[place], y[place] = special, special if place else 1
            check_polar(cpu_target, x, y)
            for after, before in zip(magnitude_phase(x, y, out=(y, x)), plain, strict=True):
                np.testing.assert_array_equal(np.delete(after, place), np.delete(before, place))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_small_phase_keeps_its_digits(cpu_target, dtype):
    slopes = np.geomspace(1e-30, 0.9, 500, dtype=dtype)
    angles = phase(np.ones_like(slopes), slopes)
    np.testing.assert_allclose(angles, np.arctan(slopes), rtol=4 * np.finfo(dtype).eps)


@pytest.mark.exhaustive
@pytest.mark.parametrize("signed", [True, False])
def test_fixed_point_over_every_pair(target, signed):
    line = np.arange(-32768, 32768, dtype=np.int16)
    options = {"fixed_point": True, "norm": "l2" if signed else "l1"}
    for rows in line.reshape(-1, 8, 1):
        result = target.call(magnitude_phase, line, rows, signed=signed, **options)
        assert_magnitude(target, result.magnitude, line, rows, **options)
        assert_phase(target, result.phase, line, rows, signed=signed, fixed_point=True)
