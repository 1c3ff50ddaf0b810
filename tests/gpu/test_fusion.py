"""The kernels that are written for fused chains, against the reference and the unfused calls."""

import functools
import itertools
import operator

import internals
import numpy as np
import pytest
import samples
from compare import assert_equal, assert_magnitude, assert_phase
from gpu.cases import FILTER, ball
from gpu.chains import CHAINS, cast, edge_cover, schedule_of
from gpu.test_geometries import check, pick

import acl_ops
from acl_ops._backends.gpu.planning import schedules

MODES = ["max", "min", "sum", "avg", "rms", "count", "var", "std"]
COPYING = [{"border": name} for name in ("replicate", "mirror", "reflect", "wrap")]


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def fused_results(target, function, *inputs, passes=1):
    with acl_ops.profile() as events:
        results = as_tuple(acl_ops.fuse(function)(*map(target.to_array, inputs)))
    if passes:
        assert [event.backend for event in events] == [target.backend or "opencl"] * passes
    return [*map(target.to_numpy, results)]


def check_chain(target, function, *inputs, passes=1, scale=None):
    """Floats may differ by what a few sums of cells as large as `scale` round off."""
    actual = fused_results(target, function, *inputs, passes=passes)
    unfused = as_tuple(function(*map(target.to_array, inputs)))
    for result, expected in zip(actual, map(target.to_numpy, unfused), strict=True):
        if scale and expected.dtype.kind == "f":
            tolerance = 64 * np.finfo(expected.dtype).eps
            np.testing.assert_allclose(result, expected, tolerance, tolerance * scale, strict=True)
        else:
            assert_equal(result, expected)


def in_a_chain(function):
    """The operator after a step that changes nothing, since a lone one keeps its own kernels."""

    @acl_ops.fuse
    @functools.wraps(function)
    def chain(x, **options):
        if options.get("border") == "wrap":  # Only an input can wrap and still fuse.
            return as_first(function(x, **options))
        return function(acl_ops.pool2d(x, 1, axes=(0, 1)), **options)

    def as_first(y):
        return y._make(map(as_first, y)) if isinstance(y, tuple) else acl_ops.pool1d(y, 1)

    return chain


def image(rng, dtype, style=None):
    """Its first three axes are for windows."""
    rows, columns = pick(rng, 1, 5, 8, 13, 16), pick(rng, 1, 7, 16, 32, 35, 48)
    shape = pick(rng, 1, 1, 3), rows, columns, pick(rng, 1, 1, 1, 3, 4, 8)
    x = samples.values(
        shape, dtype, rng.integers(2**16), style or pick(rng, "plain", "ties", "holes")
    )
    layout = pick(rng, "c", "c", "c", "c", "fortran", "cropped", "flipped", "unaligned", "aligned")
    if layout == "aligned":
        return np.pad(x, [(0, 0), (0, 0), (0, -columns % 16), (0, 0)])[:, :, :columns]
    return samples.LAYOUTS[layout](x)


def holes(rng, x):
    nodata = {"nodata": x.flat[0].item()}
    return pick(rng, {}, {}, nodata) if x.dtype != bool and x.flat[0] == x.flat[0] else {}


def border(rng):
    return pick(rng, *COPYING, {"border": "constant", "cval": 1})


@pytest.mark.unthinned
@pytest.mark.parametrize("chain", CHAINS, ids=str)
def test_each_chain_in_long_tiles(device_target, chain, long_tiles):
    check_chain(device_target, chain.function, chain.input(), scale=255)


@pytest.mark.parametrize("chain", CHAINS, ids=str)
def test_each_chain_with_64_bit_indices(device_target, chain, long_tiles, monkeypatch):
    wide = internals.force_64_bit_indices(monkeypatch)
    check_chain(device_target, chain.function, chain.input(), scale=255)
    assert set(wide) == {True}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", samples.REAL)
def test_pooling(device_target, dtype, mode, long_tiles):
    rng = np.random.default_rng(device_target.seed)
    for _ in range(device_target.examples):
        x, sizes = image(rng, dtype), [pick(rng, 1, 1, 2), *rng.integers(1, 7, 2).tolist()]
        options = {"kernel_size": sizes, "stride": pick(rng, 1, 1, 2, sizes), "mode": mode}
        options |= {"padding": pick(rng, 0, "same", "same"), "dilation": pick(rng, 1, 1, 1, 2)}
        options |= holes(rng, x) | (pick(rng, {}, border(rng)) if options["padding"] else {})
        if not options["padding"]:
            options |= {
                "padding": [side // 2 for side in sizes],
                "ceil_mode": pick(rng, False, True),
            }
        if x.dtype.kind == "f" and mode != "count":
            options |= pick(rng, {}, {}, {"nan_policy": "omit"}, {"min_count": 3})
        if mode in ("avg", "rms") and "border" not in options:
            options |= pick(rng, {}, {"count_include_pad": pick(rng, False, True)})
        if mode == "avg" and x.dtype.kind in "iu" and x.itemsize < 8:
            options |= pick(rng, {}, {"dtype": dtype})
        if mode == "sum" and x.dtype.kind == "u":
            options.pop("nodata", None)
        check(device_target, in_a_chain(acl_ops.pool3d), x, axes=(0, 1, 2), **options)


@pytest.mark.parametrize("name", ["dilate", "erode", "opening", "closing", "erode3x3"])
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "uint32", "float16", "float64"])
def test_morphology(device_target, dtype, name, long_tiles):
    rng = np.random.default_rng(device_target.seed)
    for _ in range(device_target.examples):
        x, uneven = image(rng, dtype), np.array([[1, 0, 0, 1], [0, 0, 0, 0], [0, 1, 1, 0]])
        shapes = ["cross", "square"] if name == "erode3x3" else [2, 5, ball(2), ball(5), uneven]
        options = {"footprint": pick(rng, *shapes), "iterations": pick(rng, 1, 1, 2, 3)}
        options |= pick(rng, {}, {"border": "valid"}, border(rng), border(rng)) | holes(rng, x)
        if "nodata" in options and options.get("border") != "valid":
            options["keep_missing"] = pick(rng, False, True)
        check(device_target, in_a_chain(getattr(acl_ops, name)), x, axes=(1, 2), **options)


def test_holes_are_kept_whichever_kernel_takes_the_footprint(device_target):
    x = np.random.default_rng(0).integers(-3, 4, (13, 35), np.int16)
    dilate, kept = in_a_chain(acl_ops.dilate), {"nodata": 1, "keep_missing": True}
    for footprint, iterations in itertools.product([ball(2), ball(5), 35], [1, 2]):
        check(device_target, dilate, x, footprint=footprint, iterations=iterations, **kept)


@pytest.mark.parametrize("dtype", samples.REAL)
def test_sobel(device_target, dtype, long_tiles):
    rng = np.random.default_rng(device_target.seed)
    for _ in range(device_target.examples):
        x = image(rng, dtype)
        options = pick(rng, {"border": "valid"}, border(rng), border(rng)) | holes(rng, x)
        axes = pick(rng, (1, 2), (2, 1))
        check(device_target, in_a_chain(acl_ops.sobel3x3), x, axes=axes, **options)


@pytest.mark.parametrize("dtype", ["uint8", "int16", *samples.FLOATS])
def test_magnitude_and_phase(device_target, dtype, long_tiles):
    gx, gy = (samples.values((3, 67), dtype, seed, "holes") for seed in (0, 1))
    for fixed in [False, True][: 1 + (dtype == "int16")]:
        sizes = [{"norm": norm, "fixed_point": fixed} for norm in ("l1", "l2")]
        angles = [{"signed": signed, "fixed_point": fixed} for signed in (False, True)]
        angles += [{"degrees": True}]

        def chain(gx, gy, sizes=sizes, angles=angles):
            lengths = (acl_ops.magnitude(gx, gy, **options) for options in sizes)
            return *lengths, *(acl_ops.phase(gx, gy, **options) for options in angles)

        results = iter(fused_results(device_target, chain, gx, gy))
        for options in sizes:
            assert_magnitude(device_target, next(results), gx, gy, **options)
        for options in angles:
            assert_phase(device_target, next(results), gx, gy, **options)


@pytest.mark.parametrize("turn", range(20))
def test_random_windows_on_windows(device_target, turn, long_tiles):
    """Each border but the first is one of an intermediate, and results differ in shape."""
    rng = np.random.default_rng(device_target.seed)

    def step():
        window = {"kernel_size": int(rng.integers(2, 6)), "stride": pick(rng, 1, 1, 2, (3, 1))}
        window |= {"padding": "same"} | pick(rng, {}, border(rng))
        return pick(
            rng,
            functools.partial(acl_ops.pool2d, mode=pick(rng, "max", "median"), **window),
            functools.partial(acl_ops.pool2d, mode="avg", dtype="int16", **window),
            functools.partial(acl_ops.opening, footprint=pick(rng, 2, 3, ball(1)), **border(rng)),
            functools.partial(slopes, **border(rng)),
        )

    def slopes(x, **options):
        return cast(operator.sub(*acl_ops.sobel3x3(x & 1023, **options)), "int16")

    for _ in range(device_target.examples):
        steps = [step() for _ in range(rng.integers(2, 5))]
        wanted = [pick(rng, False, False, True) for _ in steps[1:]] + [True]

        def chain(x, steps=steps, wanted=wanted):
            made = itertools.accumulate(steps, lambda x, step: step(x, axes=(1, 2)), initial=x + 1)
            return tuple(itertools.compress(made, [False, *wanted]))

        check_chain(device_target, chain, image(rng, "int16").copy(), passes=None)


def test_operands_broadcast(device_target, long_tiles):
    x = samples.values((6, 16, 3), "float32")
    others = [samples.values(shape, "float32") for shape in [(3,), (6, 1, 1), (16, 1), ()]]

    def chain(x, *others):
        lengths = (acl_ops.magnitude(x, other, norm="l1") for other in others)
        return tuple(acl_ops.dilate3x3(length, axes=(0, 1)) for length in lengths)

    check_chain(device_target, chain, x, *others)


def test_results_that_are_an_input_or_each_other(device_target):
    def chain(x):
        return acl_ops.floor(x), acl_ops.dilate3x3(x), acl_ops.floor(acl_ops.dilate3x3(x))

    check_chain(device_target, chain, samples.values((5, 9), "int16"))


def test_results_of_very_different_strides(device_target):
    def chain(x):
        return tuple(acl_ops.pool1d(x, 2, stride=stride) for stride in (1, 499, 500))

    check_chain(device_target, chain, samples.values((2, 1500), "uint8"))


def test_a_new_number_compiles_nothing(device_target):
    x = samples.values((16, 32), "uint8")
    check_chain(device_target, edge_cover, x)
    planned = schedules.chain_schedule.cache_info().misses
    for threshold in 0, 1100.5, 5000:
        check_chain(device_target, functools.partial(edge_cover, threshold=threshold), x)
    assert schedules.chain_schedule.cache_info().misses == planned


def test_200_steps_reuse_their_programs_and_temporaries(device_target):
    def chain(x, rounds=50):
        for turn in range(rounds):
            x = acl_ops.erode3x3(acl_ops.dilate3x3(x) ^ turn % 7) + 1
        return x

    x = samples.values((12, 16), "uint8")
    check_chain(device_target, chain, x, passes=None)
    schedule = schedule_of(functools.partial(chain, rounds=16), x)
    assert len(schedule.scratch_bytes) <= 2
    assert len({launch.program for launch in schedule.launches}) <= len(schedule.launches) / 2


def test_a_large_edge_cover_is_one_launch():
    schedule = schedule_of(edge_cover, np.broadcast_to(np.uint8(0), (8192, 12288)))
    assert (len(schedule.launches), schedule.scratch_bytes) == (1, ())


def test_wide_windows_keep_their_own_kernels():
    def chain(x):
        return acl_ops.pool2d(x, 51, mode="avg", **FILTER) > 3

    first, *_, last = schedule_of(chain, np.zeros((99, 99), np.float32)).launches
    assert (first.program.text, last.kernel) == ("", "chain")
