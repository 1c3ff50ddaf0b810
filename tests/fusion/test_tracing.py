"""What a fused function may do with its stand-ins, and what it may not."""

import collections
import copy
import inspect
import operator
import pickle

import numpy as np
import pytest
import samples
from compare import assert_equal
from fused import assert_same, cover, passes_of

import acl_ops

IMAGE = samples.values((70, 90), "uint8")
HEIGHTS = np.random.default_rng(0).random((70, 90), np.float32)
limit = 100


def test_it_keeps_the_name_and_signature():
    fused = acl_ops.fuse(cover)
    assert (fused.__name__, inspect.signature(fused)) == ("cover", inspect.signature(cover))


@acl_ops.fuse
def bright(x):
    return acl_ops.dilate3x3(x > limit)


def test_a_decorated_function_can_be_pickled():
    assert pickle.loads(pickle.dumps(bright)) is bright


def test_a_changed_global_is_never_stale(monkeypatch):
    for value in 100, 250, 99.5, -1, 300, np.nan, HEIGHTS * 255:
        monkeypatch.setitem(bright.__wrapped__.__globals__, "limit", value)
        assert_equal(bright(IMAGE), acl_ops.dilate3x3(np.greater(IMAGE, value)))


def test_nor_is_an_option_or_a_branch():
    def chain(x, size, grows):
        return (acl_ops.dilate if grows else acl_ops.erode)(x + 1, size)

    for size, grows in [(3, True), (5, True), (5, False), (3, True)]:
        assert_same(chain, IMAGE, size, grows=grows)


def test_a_new_threshold_plans_nothing(monkeypatch):
    assert_same(cover, IMAGE, 900)
    monkeypatch.delattr("acl_ops._backends.cpu.planning.compose.pipelines.plan")
    for threshold in 0, 350, 2000:
        assert_same(cover, IMAGE, threshold)


def test_captured_arrays_are_read_at_each_call():
    weights = np.ones(90, np.float32)
    fused = acl_ops.fuse(lambda x: acl_ops.dilate3x3(x * weights))
    fused(HEIGHTS)
    weights[::2] = -3
    assert_equal(fused(HEIGHTS), acl_ops.dilate3x3(HEIGHTS * weights))


def test_an_argument_may_be_a_footprint():
    for footprint in np.eye(3, dtype=bool), np.ones((3, 3), bool), np.tri(15, dtype=bool):
        assert passes_of(lambda x, shape: acl_ops.erode(x, shape) > 9, IMAGE, footprint) == 1


def test_fused_functions_nest():
    inner = acl_ops.fuse(cover)
    fused = acl_ops.fuse(lambda x: inner(~x) * 2)
    with acl_ops.profile() as events:
        result = fused(IMAGE)
    assert len(events) == 1
    assert_equal(result, cover(~IMAGE) * 2)


def test_results_may_be_named_repeated_or_inputs():
    Results = collections.namedtuple("Results", "given grown again small")

    def chain(x):
        grown = acl_ops.dilate3x3(x)
        return Results(x, grown, grown, acl_ops.pool2d(grown, 2))

    results = assert_same(chain, IMAGE)
    assert results.given is IMAGE and results.again is results.grown
    assert assert_same(lambda x: acl_ops.sobel3x3(~x), IMAGE)._fields == ("gx", "gy")


def test_a_stand_in_has_a_shape_and_a_dtype():
    def chain(x):
        pooled = acl_ops.pool2d(x, 2, mode="avg")
        assert (pooled.shape, pooled.ndim, pooled.dtype) == ((35, 45), 2, np.float32)
        xp = pooled.__array_namespace__()
        return xp.sqrt(xp.astype(pooled, xp.float64))

    assert passes_of(chain, IMAGE) == 1


REFUSED = {
    "indexing anything but an argument": lambda x: (x + 1)[1:],
    "indexing with anything but integers": lambda x: x[[0, 1]],
    "indexing with anything but": lambda x: x[x > 0],
    "assigning to an index": lambda x: operator.setitem(x, 0, 1),
    "`bool": lambda x: x if x > 0 else -x,
    "`float": float,
    "`len": len,
    "iteration": lambda x: [*x],
    "np.asarray": np.asarray,
    "copying": copy.copy,
    r"`\*\*` with any exponent but": lambda x: x**3,
    r"`\*\*` with an array": lambda x: 2**x,
    r"`\*\*=`": lambda x: operator.ipow(x, 2),
    "`power` with any exponent but": lambda x: np.power(x, x),
    "`round` to 1 decimals": lambda x: x.round(1),
    r"`\+=`": lambda x: operator.iadd(x, 1),
    "`exp`": np.exp,
    "`mean`": np.mean,
    "`add.reduce`": np.add.reduce,
    "`.sum`": lambda x: x.sum(),
    "`.T`": lambda x: x.T,
    "`out=`": lambda x: acl_ops.floor(x, out=np.empty_like(HEIGHTS)),
    "`out=` of `add`": lambda x: np.add(x, 1, out=np.empty_like(HEIGHTS)),
    "`where` with 1 arguments": np.where,
    "dtype=": lambda x: np.add(x, 1, dtype=float),
    "computing a footprint": lambda x: acl_ops.dilate(x, x > 0),
}


@pytest.mark.parametrize("name", REFUSED)
def test_anything_else_is_refused_by_name(name):
    with pytest.raises(TypeError, match=f"{name}.*move it outside"):
        acl_ops.fuse(REFUSED[name])(HEIGHTS)


def test_a_stand_in_is_of_no_use_after_its_call():
    kept = []
    acl_ops.fuse(lambda x: kept.append(x) or x + 1)(HEIGHTS)
    for use in acl_ops.floor, operator.neg, lambda x: acl_ops.fuse(lambda y: y + x)(HEIGHTS):
        with pytest.raises(TypeError, match="after the call"):
            use(kept[0])


@pytest.mark.parametrize("wrap", [lambda x: [x], lambda x: {"x": x}, lambda x: (x, 1)])
def test_it_returns_arrays_alone(wrap):
    with pytest.raises(TypeError, match="must return an array or a tuple"):
        acl_ops.fuse(lambda x: wrap(x + 1))(HEIGHTS)


def test_only_a_function_can_be_fused():
    with pytest.raises(TypeError, match="function must be callable, got 3"):
        acl_ops.fuse(3)


@pytest.mark.parametrize(
    ("chain", "error"),
    [
        (lambda x: acl_ops.pool2d(x, 0), ValueError),
        (lambda x: x + np.ones(7), ValueError),
        (lambda x: x + 300, OverflowError),
        (lambda x: (x > 1) - (x > 2), TypeError),
        (lambda x: x * 0.5 & 1, TypeError),
    ],
)
def test_its_own_errors_are_those_of_the_plain_function(chain, error):
    for function in chain, acl_ops.fuse(chain):
        with pytest.raises(error):
            function(IMAGE)


@pytest.mark.parametrize("dtype", ["uint8", "int16"])
@pytest.mark.parametrize("low", [0, 300.0, 1e5, np.int32(70_000), np.float32([2, 1e5]), np.nan])
@pytest.mark.parametrize("high", [100, 255, 256, 256.0, 32767, 40_000])
def test_crossed_bounds_clip_as_in_numpy(dtype, low, high):
    x = np.array([5, 120], dtype)
    assert_same(lambda x: np.clip(x, low, high), x)
    assert_same(lambda x: x.clip(low, high), x)


def test_the_bounds_of_a_dtype_still_fuse():
    assert passes_of(lambda x: acl_ops.dilate3x3(np.clip(x, 9, 255)), IMAGE) == 1


FLOAT_ERRORS = {
    "divide": lambda x: 1 / (x - x),
    "invalid": lambda x: np.sqrt(x - 2),
    "over": lambda x: (x * 1e9).astype(np.float16),
    "under": lambda x: x * 1e-30 * 1e-30,
}


@pytest.mark.parametrize("name", FLOAT_ERRORS)
def test_errstate_raises_from_outside_and_from_inside(name):
    def chain(x):
        return acl_ops.dilate3x3(FLOAT_ERRORS[name](x))

    raising = np.errstate(**{name: "raise"})
    for function in raising(acl_ops.fuse(chain)), acl_ops.fuse(raising(chain)):
        with pytest.raises(FloatingPointError, match=name):
            function(HEIGHTS)
    with np.errstate(all="raise"):
        assert passes_of(np.errstate(all="ignore")(chain), HEIGHTS) == 1
        assert passes_of(lambda x: acl_ops.dilate3x3(x + 1), IMAGE) == 1
