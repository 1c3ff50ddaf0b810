"""What fuses into one pass, what splits a chain, and how much memory a pass takes."""

import functools
import operator
import tracemalloc

import numpy as np
import pytest
import samples
from fused import assert_same, cover, passes_of
from graphs import COMPARISONS

import acl_ops

SAME = {"stride": 1, "padding": "same"}
DISK = np.hypot(*np.ogrid[-3:4, -3:4]) <= 3


def rejoining(x):
    return acl_ops.dilate(x, DISK) - acl_ops.erode(acl_ops.closing(x, 3), 5)


def with_holes(x):
    filled = acl_ops.pool2d(x, 5, mode="median", nodata=7, border="reflect", **SAME)
    gx, gy = acl_ops.sobel3x3(filled, nodata=7)
    return np.where(gx > gy, gx, 0.5), acl_ops.pool2d(filled, 3, stride=2, mode="count", nodata=7)


def ranks_in_a_disk(x):
    low = acl_ops.focal(x, DISK, "quantile", q=0.25, border="reflect", dtype=x.dtype)
    ring = DISK & ~np.pad(np.ones((3, 3), bool), 2)
    return acl_ops.focal(low ^ x, ring, "sum", anchor=(-1, 3), nodata=0, dtype="int32")


def pyramid(x):
    half = acl_ops.pool2d(x, 2, ceil_mode=True)
    return half, acl_ops.pool2d(half, 3, stride=2, padding=1, mode="sum")


def long(x, steps=200):
    for step in range(steps // 2):
        x = (acl_ops.dilate if step % 2 else acl_ops.erode)(x, 3) ^ (step % 4)
    return x


CHAINS = [cover, rejoining, with_holes, ranks_in_a_disk, pyramid, long]
each_chain = pytest.mark.parametrize("chain", CHAINS)


@each_chain
@pytest.mark.parametrize("shape", [(9, 11), (700, 301), (3, 90, 1000)])
def test_a_chain_is_one_pass(cpu_target, chain, shape):
    assert passes_of(chain, samples.values(shape, "uint8")) == 1


def test_so_are_channels_last_and_volumes(cpu_target):
    def colours(x):
        gx, gy = acl_ops.sobel3x3(x, axes=(0, 1))
        return acl_ops.pool2d((gx - gy) * np.int16([1, 2, 3]), 4, axes=(0, 1))

    def volume(x):
        return acl_ops.pool3d(x - acl_ops.opening(x, np.ones((3, 3, 3))), 2)

    assert passes_of(colours, samples.values((300, 200, 3), "uint8")) == 1
    assert passes_of(volume, samples.values((40, 100, 120), "uint16")) == 1


@pytest.mark.parametrize("dtype", ["uint8", "int8", "bool"])
@pytest.mark.parametrize("border", ["replicate", "mirror", "constant", "valid"])
def test_sobel_takes_its_own_l1_magnitude_unless_a_gradient_is_needed(cpu_target, dtype, border):
    options = {"border": border, "cval": 1 if border == "constant" else None}

    def strength(x, axes=(-2, -1)):
        return acl_ops.magnitude(*acl_ops.sobel3x3(x, axes=axes, **options), norm="l1")

    def with_gradient(x):
        gx, gy = acl_ops.sobel3x3(x, **options)
        return acl_ops.magnitude(gy, gx, norm="l1") + gx

    for shape in (3, 4), (9, 20), (2, 23, 131):
        x = samples.values(shape, dtype)
        assert passes_of(strength, x) == passes_of(strength, x.mT) == 1
        assert passes_of(with_gradient, x) == 1
    assert_same(strength, samples.values((20, 45, 3), dtype), (0, 1))


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16"])
@pytest.mark.parametrize("wide", ["uint8", "int16", "int32", "float32"])
def test_absolute_differences(cpu_target, dtype, wide):
    def distances(a, b):
        difference = a.astype(wide) - b.astype(wide)
        return abs(difference), abs(b.astype(wide) - a), difference

    a = samples.values((7, 131), dtype)
    assert_same(distances, a, a[::-1])


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@pytest.mark.parametrize("compare", COMPARISONS, ids=lambda compare: compare.__name__)
@pytest.mark.parametrize("of_sobel", [False, True])
def test_a_magnitude_is_compared_as_it_is_rounded(cpu_target, dtype, compare, of_sobel):
    def length(x, y):
        return acl_ops.magnitude(*(acl_ops.sobel3x3(x) if of_sobel else (x, y)))

    def compared(x, y, limit):
        magnitude = length(x, y)
        return compare(magnitude, limit), compare(limit, magnitude)

    x = samples.values((30, 131), dtype)
    roots = assert_same(length, x, x[::-1]).ravel()[:8]
    near = [np.nextafter(roots, -np.inf), roots, np.nextafter(roots, np.inf)]
    for limit in *np.ravel(near).tolist(), 0, -0.0, -3, 1e-30, 1e30, np.inf, -np.inf, np.nan:
        assert_same(compared, x, x[::-1], limit)


@pytest.mark.uninstrumented
@pytest.mark.parametrize("chain", [cover, rejoining, with_holes, pyramid])
@pytest.mark.parametrize("layout", ["c", "fortran", "strided", "swapped"])
def test_there_is_no_intermediate_of_the_images_size(chain, layout):
    x, fused = samples.LAYOUTS[layout](samples.values((3000, 2000), "int16")), acl_ops.fuse(chain)
    with acl_ops.profile() as events:
        fused(x)
    tracemalloc.start()
    results = fused(x)
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept >= sum(y.nbytes for y in (results if isinstance(results, tuple) else [results]))
    assert peak - kept <= events[0].threads << 20


@pytest.mark.uninstrumented
def test_memory_grows_in_step_with_the_length():
    x, peaks = samples.values((2000, 1000), "uint8"), []
    for steps in 50, 200:
        tracemalloc.start()
        acl_ops.fuse(long)(x, steps)
        peaks.append(tracemalloc.get_traced_memory()[1] - x.nbytes)
        tracemalloc.stop()
    assert peaks[1] < 5 * peaks[0]


@pytest.mark.parametrize(
    ("chain", "passes"),
    [
        (lambda x: (x + 1) - acl_ops.pool2d(x + 2, "global"), 3),
        (lambda x: acl_ops.dilate3x3(x + 1, border="wrap") * 2, 2),
        (lambda x: acl_ops.dilate3x3(x, border="wrap") * 2, 1),
        (lambda x: acl_ops.pool2d(x + 1, 2, return_indices=True), 2),
        (lambda x: acl_ops.dilate3x3(x + 1, backend="array_api") * 2, 3),
        (lambda x: acl_ops.logical_not(x * 1j), 2),
    ],
    ids=["global", "wrapped", "a wrapped input", "indices", "another back end", "complex"],
)
def test_a_step_that_cannot_fuse_splits_the_chain(chain, passes):
    assert passes_of(chain, samples.values((60, 50), "int16")) == passes


def test_what_no_result_needs_is_not_run():
    x = samples.values((9, 9), "uint8")
    assert passes_of(lambda x: [acl_ops.pool2d(x, "global"), x + 1][1], x) == 1


def test_more_arrays_than_a_pass_takes(cpu_target):
    bands = [*samples.values((40, 30, 70), "int16")]
    assert_same(lambda *xs: acl_ops.dilate3x3(functools.reduce(operator.add, xs)), *bands)
    assert_same(lambda x: tuple(acl_ops.dilate3x3(x) + n for n in range(40)), bands[0])


@pytest.mark.parametrize("shape", [(0, 16, 16), (2, 0), (1, 1)])
def test_empty_and_tiny_arrays(shape):
    assert_same(lambda x: acl_ops.dilate3x3(x > 3) | (x < 1), np.ones(shape, np.uint8))


@pytest.mark.parametrize(
    "chain",
    [
        lambda x: -x.astype(np.float32),
        lambda x: x.astype(np.float32) * (x > 0).astype(np.float32),
        lambda x: acl_ops.floor(x.astype(np.float16)) * -0.0,
        lambda x: abs(x.astype(np.float64)) - abs(x),
    ],
)
def test_narrow_lanes_keep_the_sign_of_zero(cpu_target, chain):
    x = np.arange(-100, 100, dtype=np.int8)
    assert acl_ops.fuse(chain)(x).tobytes() == chain(x).tobytes()


@pytest.mark.parametrize("padding", ["same", ((4, 0), (1, 3))])
def test_kept_holes_stay_in_place_from_band_to_band(fusing_target, padding):
    def sums(x):
        options = {"stride": 1, "padding": padding, "nodata": 1, "keep_missing": True}
        return acl_ops.pool2d(x * 1, 5, mode="sum", **options)

    cells = np.random.default_rng(0).integers(0, 9, (300, 700)).astype(np.float32)
    x = fusing_target.to_operand(cells)
    fused, unfused = (fusing_target.to_numpy(y) for y in (acl_ops.fuse(sums)(x), sums(x)))
    np.testing.assert_array_equal(fused, unfused)


def difference_of_gaussians(x):
    return acl_ops.gaussian(x, 1) - acl_ops.gaussian(x, 2.5)


def sharpened_level(x):
    level = acl_ops.gaussian(x, 1, stride=2, border=None, nodata=7)
    return acl_ops.correlate(level, [[0, -1, 0], [-1, 5, -1], [0, -1, 0]], border="mirror") > 9


@pytest.mark.parametrize("chain", [difference_of_gaussians, sharpened_level])
@pytest.mark.parametrize("shape", [(9, 11), (700, 301)])
def test_weighted_filters_join_a_pass(cpu_target, chain, shape):
    assert passes_of(chain, samples.values(shape, "uint8")) == 1


@pytest.mark.parametrize("function", [acl_ops.resize, acl_ops.adaptive_pool])
def test_resampling_is_a_pass_of_its_own(tuned_target, function):
    def chain(x):
        return acl_ops.gaussian(function(x * 2 + 1, (20, 30)), 1) * 3

    assert passes_of(chain, samples.values((41, 70), "float32")) == 3
    fused = acl_ops.fuse(chain)
    for shape in (40, 60), (41, 70), (80, 30):
        x = samples.values(shape, "float32")
        np.testing.assert_array_equal(fused(x), chain(x), strict=True)
