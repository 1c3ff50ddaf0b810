"""Huge options are quick, or else refused by an error that names the argument and the limit."""

import tracemalloc

import numpy as np
import pytest
import reference
import samples
from compare import assert_equal

import acl_ops
from acl_ops import Spec, closing, dilate, erode, magnitude, plan, pool2d, pool3d

X = np.ones((6, 6), np.float32)
VOLUME = samples.values((10, 10, 20), "uint8")
HUGE = 2**31 - 1
FULL = {"kernel_size": HUGE, "stride": 1, "padding": HUGE - 1}
WIDEST = {"kernel_size": 2049, "padding": 1024, "border": "wrap"}
COLUMN = np.broadcast_to(np.float32(1), (2**40, 1))
BORDERS = [
    *({"border": name} for name in (None, "replicate", "mirror", "reflect", "wrap")),
    {"border": "constant", "cval": 3},
]


@pytest.fixture
def little_memory():
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**27


@pytest.mark.parametrize(
    ("function", "inputs", "options", "words"),
    [
        (pool2d, [X], FULL | {"mode": "avg"}, "at most.*bytes.*padding"),
        (pool2d, [X.astype("u1")], FULL | {"mode": "std"}, "at most.*bytes.*padding"),
        (pool3d, [VOLUME], FULL, "at most.*bytes.*padding"),
        (magnitude, [COLUMN, COLUMN.T], {}, "at most.*bytes.*gx and gy"),
        (pool2d, [X], {"kernel_size": range(10**30)}, "kernel_size"),
        (pool2d, [X], {"kernel_size": 2, "axes": range(10**30)}, "axes"),
        (pool3d, [VOLUME], WIDEST | {"mode": "median"}, "median.*16777216.*padding"),
        (dilate, [X], {"footprint": range(10**18)}, "footprint.*1025"),
        (dilate, [X], {"footprint": range(10**30)}, "footprint.*1025"),
        (dilate, [X], {"footprint": [range(10**18)]}, "footprint.*1025"),
        (dilate, [X], {"footprint": [[1], range(10**18)]}, "footprint"),
        (dilate, [VOLUME], {"footprint": [[[1] * 1025] * 1025] * 1025}, "footprint.*16777216"),
        (dilate, [VOLUME], {"footprint": np.broadcast_to(1, (1025,) * 3)}, "footprint.*16777216"),
    ],
)
@pytest.mark.parametrize("backend", [None, "array_api"])
@pytest.mark.usefixtures("little_memory")
def test_what_is_too_large_is_refused_by_name(function, inputs, options, words, backend):
    with pytest.raises(ValueError, match=words):
        function(*inputs, **options, backend=backend)


def test_an_input_too_large_to_convert_is_named():
    with pytest.raises(MemoryError, match="input, a range"):
        acl_ops.floor(range(10**18))


@pytest.mark.parametrize("is_fused", [False, True])
@pytest.mark.usefixtures("cpu_target", "little_memory")
def test_a_border_that_dwarfs_its_input_is_left_to_the_array_api(is_fused):
    def halved_maximum(x):
        return pool3d(x, **WIDEST) / 2

    result = (acl_ops.fuse(halved_maximum) if is_fused else halved_maximum)(VOLUME)
    assert result.tolist() == [[[VOLUME.max() / 2]]]
    with pytest.raises(acl_ops.BackendError, match=r"16777216.*padding"):
        pool3d(VOLUME, **WIDEST, backend="cpu")


@pytest.mark.usefixtures("cpu_target")
def test_wide_borders_of_real_inputs_keep_the_kernels():
    same = {"stride": 1, "padding": "same", "border": "mirror", "mode": "avg"}
    assert plan(pool3d, Spec((1, 4096, 4096), "f4"), 101, **same).backend == "cpu"
    assert plan(pool3d, VOLUME, 3, dilation=1000, **same).backend == "cpu"
    assert plan(pool2d, X, 2049, **same).backend == "cpu"


@pytest.mark.parametrize("border", BORDERS, ids=str)
@pytest.mark.shared(2)
def test_a_footprint_much_larger_than_its_input(backend_target, border):
    """So few taps are set that each decides some result."""
    random = np.random.default_rng(0)
    for shape, sides in [((4, 7), (40, 33)), ((1, 30), (35, 32)), ((2, 3, 5), (9, 12, 14))]:
        x, footprint = samples.values(shape, "int16"), np.zeros(sides, bool)
        footprint.flat[random.integers(0, footprint.size, 3)] = True
        footprint[tuple(side // 2 + 1 for side in sides)] = True
        for function in dilate, erode, closing:
            options = {"footprint": footprint, "nodata": x.flat[1], **border}
            expected = getattr(reference, function.__name__)(x, **options)
            assert_equal(backend_target.call(function, x, **options), expected)


@pytest.mark.parametrize("backend", [None, "array_api"])
@pytest.mark.usefixtures("little_memory")
def test_the_largest_footprint_costs_little_on_a_small_input(backend):
    footprint = np.ones((256,) * 3, bool)
    footprint[::2, ::2, ::2] = False
    result = dilate(VOLUME, footprint, border="mirror", backend=backend)
    assert_equal(result, np.full_like(VOLUME, VOLUME.max()))
