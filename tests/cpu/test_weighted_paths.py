"""Each way through the kernels of weighted sums, on arrays that are large enough to reach it."""

import numpy as np
import pytest
import samples
from compare import assert_equal, assert_matches_reference

import acl_ops
from acl_ops import adaptive_pool, correlate, gaussian, resize

RNG = np.random.default_rng(0)
#: Zeros break its runs, and it has more terms than a block of blocks.
SPARSE = RNG.normal(size=(37, 41)) * (RNG.random((37, 41)) < 0.8)
COLOUR = {"axes": (0, 1)}
NEAREST = {"method": "nearest", **COLOUR}

PATHS = [
    ("weigh_down float32", gaussian, (300, 1100), "float32", {"sigma": 1}),
    ("weigh_along float32", gaussian, (70, 900), "uint8", {"sigma": 7, "dtype": "uint8"}),
    ("weigh_along float32", gaussian, (50, 300, 3), "int16", {"sigma": 2, **COLOUR}),
    ("weigh_along float64", gaussian, (40, 200, 3), "float64", {"sigma": (0, 3), **COLOUR}),
    ("weigh_along float32", gaussian, (3, 2000), "float32", {"sigma": 150, "axes": 1}),
    ("weigh_down float32", gaussian, (600, 150), "float16", {"sigma": 9, "axes": 0}),
    ("weigh_down float32", gaussian, (20, 30, 300), "float32", {"sigma": 1, **COLOUR}),
    ("unzip", gaussian, (90, 700), "float32", {"sigma": 2, "stride": 2}),
    ("weigh_down float64", correlate, (20, 70), "int32", {"weights": SPARSE, "stride": (2, 3)}),
    ("bands", gaussian, (30, 100, 90), "float32", {"sigma": (1, 0.5, 1), "border": "mirror"}),
    ("bands", gaussian, (520, 530), "float32", {"sigma": 1, "nodata": 1, "keep_missing": True}),
    ("shuffle sum float32", resize, (60, 3000), "float32", {"size": (37, 5001)}),
    ("shuffle sum float32", resize, (21, 900, 3), "uint8", {"size": (50, 1501), **COLOUR}),
    ("shuffle sum float32", resize, (50, 16), "uint16", {"size": (133, 41), "method": "cubic"}),
    ("shuffle sum float32", resize, (70, 300), "float32", {"size": (101, 390)}),
    ("shuffle sum float64", resize, (40, 9, 11), "int32", {"size": 17}),
    ("dot sum float32", resize, (2000, 300), "bool", {"size": (1, 5)}),
    ("dot sum float64", resize, (3, 9000, 2), "float64", {"size": (2, 3), **COLOUR}),
    ("lines", resize, (20, 90, 70), "float32", {"size": (9, 2), **COLOUR}),
    ("rows sum float32", resize, (100, 4100), "uint16", {"size": 31, "axes": 0}),
    ("shuffle uint8", resize, (9, 3000, 3), "uint8", {"size": (20, 4001), **NEAREST}),
    ("shuffle uint32", resize, (9, 1500), "int32", {"size": (4, 1999), "method": "nearest"}),
    ("lines", resize, (9, 20, 90), "float32", {"size": 31, **NEAREST}),
    ("pixel sum float32", resize, (23, 2000, 3), "uint8", {"size": (11, 401), **COLOUR}),
    ("pixel sum float64", resize, (9, 50, 4), "float64", {"size": (6, 7), **COLOUR}),
    ("pixel max float32", adaptive_pool, (9, 91, 4), "int8", {"size": 9, "mode": "max", **COLOUR}),
    ("pixel uint8", resize, (20, 900, 3), "float32", {"size": (31, 200), **NEAREST}),
    ("pixel uint8", resize, (20, 900, 3), "float64", {"size": (7, 201), **NEAREST}),
    ("pixel uint8", resize, (3, 9, 4000), "int16", {"size": (9, 41), "method": "nearest"}),
    ("packs sum float32", resize, (30, 5000), "float32", {"size": (11, 1003)}),
    ("packs sum float64", resize, (2, 9, 200), "int32", {"size": (9, 53), "method": "cubic"}),
    ("packs min float32", adaptive_pool, (5, 20, 300), "float32", {"size": (3, 35), "mode": "min"}),
    ("shuffle max float32", adaptive_pool, (50, 28, 28), "int16", {"size": 37, "mode": "max"}),
    ("dot min float64", adaptive_pool, (301, 2000), "float64", {"size": 3, "mode": "min"}),
]  # fmt: skip


@pytest.mark.parametrize("layout", ["c", "reversed", "strided"])
@pytest.mark.parametrize(
    ("kernel", "function", "shape", "dtype", "options"),
    PATHS,
    ids=[f"{function.__name__} {shape}" for _, function, shape, _, _ in PATHS],
)
@pytest.mark.shared(3)
def test_each_path(cpu_target, kernel, function, shape, dtype, options, layout):
    x = samples.LAYOUTS[layout](samples.values(shape, dtype))
    with acl_ops.profile() as events:
        result = function(x, **options)
    assert_matches_reference(cpu_target, result, function, x, **options)
    if layout == "c" and cpu_target.name in ("cpu-avx2", "cpu-avx512"):
        assert kernel in events[0].kernel


@pytest.mark.parametrize("colours", [(), (3,)])
@pytest.mark.parametrize("sigma", [1, (5, 0), (0, 7), 5])
def test_the_bits_of_a_filter_do_not_depend_on_its_tile(cpu_target, sigma, colours):
    x = RNG.normal(size=(300, 1000, *colours)).astype(np.float32)
    whole, crop = (gaussian(y, sigma, **COLOUR) for y in (x, x[100:170, 500:570]))
    assert_equal(crop[28:-28, 28:-28], whole[128:142, 528:542])


@pytest.mark.parametrize("method", ["nearest", "linear"])
def test_a_tile_of_results_is_converted_and_scattered_as_one_row(cpu_target, method):
    x = samples.values((40, 30), "uint8")
    options = {"size": (64, 90), "method": method, "dtype": "uint8"}
    out = np.zeros((64, 180), np.uint8)[:, ::2]
    assert acl_ops.resize(x, **options, out=out) is out
    np.testing.assert_array_equal(out, acl_ops.resize(x, **options))


@pytest.mark.parametrize("pixel_bytes", [1, 3, 4, 6, 8, 12, 24, 64])
def test_nearest_ends_each_row_exactly(tuned_target, pixel_bytes):
    x = RNG.integers(1, 256, (3, 50, pixel_bytes), np.uint8)
    for width in [*range(1, 10), 31, 67, 130]:
        room = np.zeros((5, width + 64, pixel_bytes), np.uint8)
        options = {"size": (5, width), **NEAREST}
        result = resize(x, **options, out=room[:, :width])
        assert_matches_reference(tuned_target, result, resize, x, **options)
        assert not room[:, width:].any()
