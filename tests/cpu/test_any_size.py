"""Small arrays of new shapes share their jobs, and get the answers that tuned jobs give."""

from functools import partial

import numpy as np
import pytest
import reference
import samples
from compare import assert_equal, assert_matches_reference
from internals import forget_prepared_calls
from targets.base import Target

import acl_ops
from acl_ops._backends import cpu
from acl_ops._runtime.arrays.numpy import NumpyKind

pytestmark = pytest.mark.skipif(cpu.isa.current == "none", reason="needs the CPU kernels")

DISK = np.hypot(*np.indices((5, 5)) - 2) <= 2
SAME = {"stride": 1, "padding": "same"}
#: Each has exact results, or rounds in one order.
CALLS = {
    "disk": (acl_ops.dilate, {"footprint": DISK}),
    "opening": (acl_ops.opening, {"footprint": DISK, "border": "mirror"}),
    "shrinking cross": (
        acl_ops.erode3x3,
        {"footprint": "cross", "iterations": 3, "border": "valid"},
    ),
    "indices": (
        acl_ops.pool2d,
        {"kernel_size": 3, "stride": 2, "padding": "same", "return_indices": True},
    ),
    "ceil": (acl_ops.pool2d, {"kernel_size": 3, "mode": "sum", "ceil_mode": True}),
    "mean": (acl_ops.pool2d, {"kernel_size": 4, "mode": "avg", "dtype": "uint8", **SAME}),
    "kept": (
        acl_ops.pool2d,
        {"kernel_size": 3, "mode": "median", "nodata": 7, "keep_missing": True, **SAME},
    ),
    "global": (acl_ops.pool2d, {"kernel_size": "global", "mode": "majority"}),
    "columns": (acl_ops.pool1d, {"kernel_size": 9, "axes": -2, "border": "wrap", **SAME}),
}
IMAGE = samples.values((3, 200, 200), "uint8")


@pytest.fixture(autouse=True)
def _fresh():
    cpu.isa.use(cpu.isa.current)


def crops(image, count, least=9):
    sides = np.random.default_rng(0).integers(least, 100, (count, 2)).tolist()
    return [image[..., 5 : 5 + rows, 3 : 3 + columns] for rows, columns in sides]


def kernel_of(function, x):
    with acl_ops.profile() as events:
        function(x)
    return events[0].kernel


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    "view", [lambda x: x[0], np.asarray, lambda x: x[1].T, lambda x: x[0, ::-1, ::2]]
)
def test_crops_get_the_references_results(name, view):
    function, options = CALLS[name]
    for x in crops(view(IMAGE), 12):
        results, expected = (
            function(x, **options),
            getattr(reference, function.__name__)(x, **options),
        )
        for actual, wanted in zip(
            *((y if isinstance(y, tuple) else (y,)) for y in (results, expected)), strict=True
        ):
            assert_equal(actual, wanted)
            assert (
                actual.flags.f_contiguous
                if x.strides[-1] > abs(x.strides[-2])
                else actual.flags.c_contiguous
            )


@pytest.mark.parametrize("name", [name for name in CALLS if name != "global"])
def test_new_shapes_are_not_prepared(monkeypatch, name):
    function, options = CALLS[name]
    first, *others = crops(IMAGE[0], 30)
    function(first, **options)
    monkeypatch.delattr(NumpyKind, "prepare")
    for x in others:
        function(
            x,
            **{
                key: value.copy() if key == "footprint" and name != "shrinking cross" else value
                for key, value in options.items()
            },
        )


@pytest.mark.parametrize("function", [acl_ops.sobel3x3, acl_ops.dilate3x3])
def test_masked_crops_keep_their_masks(function):
    image = np.ma.masked_greater(IMAGE[0], 100)
    for x in crops(image, 6):
        function(x.data)
        result = function(x)
        masks = np.lib.stride_tricks.sliding_window_view(np.pad(x.mask, 1, "edge"), (3, 3))
        if function is acl_ops.sobel3x3:
            assert_equal(result.gx.mask, masks.any((2, 3)))
        else:
            assert_equal(result.mask, masks.all((2, 3)))


def test_a_footprint_that_has_changed_is_another():
    x, footprint = IMAGE[0, :20, :30], DISK.copy()
    for cell in range(4):
        footprint[0, cell] ^= True
        assert_equal(acl_ops.dilate(x, footprint), reference.dilate(x, footprint))


@pytest.mark.parametrize(
    ("function", "good", "bad", "message"),
    [
        (partial(acl_ops.pool2d, kernel_size=5), (9, 9), (9, 4), "spans 5 columns"),
        (partial(acl_ops.dilate3x3, border="valid"), (9, 9), (2, 9), "needs 3 by 3"),
        (acl_ops.dilate3x3, (3, 20, 20), (20, 20, 3), "looks channels-last"),
        (
            partial(acl_ops.pool2d, kernel_size="global", mode="sum", dtype="uint16"),
            (15, 17),
            (16, 17),
            "dtype is uint16",
        ),
    ],
)
def test_a_new_shape_is_still_validated(function, good, bad, message):
    function(np.zeros(good, np.uint8))
    with pytest.raises((TypeError, ValueError), match=message):
        function(np.zeros(bad, np.uint8))


def test_a_plan_still_takes_only_its_own_shape():
    plan = acl_ops.plan(acl_ops.dilate3x3, IMAGE[0, :20, :30])
    plan(IMAGE[0, :20, :30])
    with pytest.raises(ValueError, match="as planned"):
        plan(IMAGE[0, :21, :30])


def test_a_shape_that_keeps_coming_gets_a_tuned_job():
    x = IMAGE[0, :41, :53]
    assert kernel_of(acl_ops.dilate3x3, x).startswith("any size")
    for _ in range(100):
        assert_equal(acl_ops.dilate3x3(x), reference.dilate3x3(x))
    assert not kernel_of(acl_ops.dilate3x3, x).startswith("any size")


def test_many_bytes_get_a_tuned_job_sooner():
    def calls_until_tuned(dtype):
        x = np.zeros((301, 403), dtype)
        return next(n for n in range(100) if "any size" not in kernel_of(acl_ops.dilate3x3, x))

    assert 0 < calls_until_tuned("float64") < calls_until_tuned("uint8") / 4


def test_a_frame_is_tuned_at_once():
    x = np.zeros((320, 400), np.uint8)
    assert kernel_of(acl_ops.dilate3x3, x[1:]).startswith("any size")
    assert not kernel_of(acl_ops.dilate3x3, x).startswith("any size")


@pytest.mark.parametrize("mode", ["avg", "std"])
@pytest.mark.parametrize("size", [3, 21, "global"])
def test_no_bit_depends_on_earlier_calls(mode, size):
    options = {} if size == "global" else SAME
    function = partial(acl_ops.pool2d, kernel_size=size, mode=mode, **options)
    image = samples.values((200, 200), "float32")
    arrays = [*crops(image, 8), *crops(image.T, 2), image[:64, :48], image[:150, :149]]

    def alone(x):
        cpu.isa.use(cpu.isa.current)
        return function(x).tobytes()

    expected = [*map(alone, arrays)]
    forget_prepared_calls()
    for _ in range(60):
        assert [function(x).tobytes() for x in arrays] == expected


def test_a_sum_that_overflows_is_mended_at_any_size():
    for x in crops(np.full((120, 120), 3e38, np.float32), 4):
        means = acl_ops.pool2d(x, 3, mode="avg", border="mirror", **SAME)
        np.testing.assert_allclose(means, x, rtol=1e-6)


RESIZINGS = [
    {"method": "nearest"},
    {"method": "linear", "antialias": False, "dtype": "uint8"},
    {"method": "cubic"},
]
#: Each with the axes of its rows and columns.
PICTURES = {
    "grey": (IMAGE[0], (0, 1)),
    "planes": (IMAGE, (1, 2)),
    "pixels": (np.moveaxis(IMAGE, 0, -1).copy(), (0, 1)),
    "upside down": (IMAGE[::-1, ::-1], (1, 2)),
    "transposed": (IMAGE[0].T, (0, 1)),
    "strided": (IMAGE.repeat(2, -1)[..., ::2], (1, 2)),
}


@pytest.mark.parametrize("options", RESIZINGS, ids=lambda options: options["method"])
@pytest.mark.parametrize("picture", PICTURES)
def test_resized_crops_get_the_bits_of_tuned_jobs(monkeypatch, picture, options):
    image, axes = PICTURES[picture]
    function = partial(acl_ops.resize, size=(7, 20), axes=axes, **options)
    arrays = []
    for columns in 33, 20, 1, 150:
        for rows in 9, 3, 7, 200, 1, 40:
            crop = image[(slice(None),) * axes[0] + (slice(rows), slice(columns))]
            arrays += crop, crop.copy("K")
    results = [*map(function, arrays)]
    monkeypatch.setattr("acl_ops._backends.cpu.planning.any_size.job_for", lambda *_: None)
    cpu.isa.use(cpu.isa.current)
    for x, result in zip(arrays, results, strict=True):
        assert_equal(result, function(x))


def test_a_resizing_is_planned_once_for_each_width(monkeypatch):
    for rows in 60, 61:
        acl_ops.resize(IMAGE[:, :rows, :40], 16, antialias=False)
    monkeypatch.delattr("acl_ops._backends.cpu.planning.jobs.tuned")
    for rows in range(17, 50):
        assert acl_ops.resize(IMAGE[:, :rows, :40].copy(), 16, antialias=False).shape == (3, 16, 16)


@pytest.mark.parametrize("picture", PICTURES)
@pytest.mark.parametrize(
    ("dtype", "sides", "options"),
    [
        ("uint8", (7, 4), {"border": "mirror", "dtype": "uint8"}),
        ("uint8", (3, 15), {"border": "wrap", "dtype": "float64"}),
        ("int16", (6, 2), {"border": "constant", "cval": 3, "mode": "sum"}),
        ("float32", (41, 2), {"border": "reflect"}),
        ("float64", (3, 5), {"border": "replicate", "anchor": (0, -1)}),
    ],
)
def test_box_filters_of_crops(picture, dtype, sides, options):
    image, axes = PICTURES[picture]
    options = {"mode": "mean", "axes": axes} | options
    for rows, columns in (2, 70), (90, 127), (33, 128), (70, 199), (5, 64), (40, 31), (9, 150):
        x = image[(slice(None),) * axes[0] + (slice(rows), slice(columns))]
        x = x if dtype == "uint8" else x.astype(dtype)
        result = acl_ops.focal(x, sides, **options)
        assert_matches_reference(Target("cpu"), result, acl_ops.focal, x, sides, **options)


def test_a_box_filter_of_any_size_reads_in_place():
    function = partial(acl_ops.focal, window=15, mode="mean", border="reflect")
    x = samples.values((41, 150), "float32")
    assert kernel_of(function, x).startswith("any size: running")


@pytest.mark.parametrize("mode", ["mean", "std", "max", "median"])
def test_series_of_new_lengths(mode):
    function = partial(acl_ops.focal, window=9, mode=mode, anchor=-1, min_count=3)
    series = samples.values((17001,), "float64", style="holes")
    assert kernel_of(function, series).startswith("any size")
    for x in series, series[:1090], series[:1024:-1]:
        out = np.zeros(2 * len(x))[::2]
        assert_matches_reference(Target("cpu"), function(x), acl_ops.focal, x, **function.keywords)
        np.testing.assert_array_equal(function(x, out=out), function(x))
