"""`focal` in every mode, quantiles, and degrees of freedom."""

from functools import partial

import numpy as np
import pytest
import samples
from checks import check_call, check_drawn_call, check_masked_call
from compare import assert_equal
from hypothesis import strategies as st

import acl_ops
from acl_ops import focal, pool1d

pytestmark = pytest.mark.shared(2)
each_mode = pytest.mark.parametrize("mode", [*samples.MODES, "quantile"])
WHOLE_QUANTILE = {"kernel_size": "global", "mode": "quantile"}


def ring(inner, outer, count=2):
    squares = ((np.indices([2 * outer + 1] * count) - outer) ** 2).sum(0)
    return (squares >= inner**2) & (squares <= outer**2)


def q_for(mode):
    return {"q": 0.3} if mode == "quantile" else {}


@each_mode
@pytest.mark.parametrize("dtypes", [samples.FLOATS, ["bool", *samples.INTEGERS]], ids=["f", "i"])
def test_any_window_anchor_and_border(target, mode, dtypes):
    @samples.examples(target)
    def check(data):
        dtype = data.draw(st.sampled_from([*filter(target.supports, dtypes)]))
        x, options = data.draw(samples.focals(target, dtype, mode))
        check_drawn_call(target, focal, x, **options)


@each_mode
def test_masks(numpy_target, mode):
    @samples.examples(numpy_target)
    def check(data):
        dtype = data.draw(st.sampled_from(["float32", "uint8", "int32"]))
        x, options = data.draw(samples.focals(numpy_target, dtype, mode))
        mask = samples.mask_for(x, data.draw(st.integers(0, 99)))
        check_masked_call(numpy_target, focal, x, mask, **options)


@pytest.mark.parametrize("dtype", samples.REAL)
def test_pooled_quantiles(target, dtype):
    @samples.examples(target)
    def check(data):
        styles = "plain", "ties", "holes", "close", "extreme"
        x, count, options = data.draw(samples.raster_poolings(target, dtype, "quantile", styles))
        check_drawn_call(target, getattr(acl_ops, f"pool{count}d"), x, **options)


@each_mode
@pytest.mark.parametrize("dtype", ["uint8", "float32", "int64"])
@pytest.mark.parametrize(
    ("shape", "window"),
    [((45, 70), ring(10, 15)), ((9, 8, 30), ring(0, 4, 3)), ((2, 400), np.arange(301) % 90 > 3)],
    ids=["ring", "ball", "line"],
)
def test_wide_footprints(backend_target, mode, dtype, shape, window):
    x = samples.values(shape, dtype, style="ties" if mode == "majority" else "plain")
    for options in {"border": "reflect"}, {"nodata": x.flat[0].item()}:
        check_call(backend_target, focal, x, window=window, mode=mode, **q_for(mode), **options)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("mode", ["avg", "rms", "std"])
@pytest.mark.parametrize("size", [0.9, -0.6])
def test_cells_near_the_ends_of_the_range_under_a_footprint(target, dtype, mode, size):
    x = (1 + samples.values((9, 30), dtype) / 100) * np.finfo(dtype).max ** np.array(size, dtype)
    check_call(target, focal, x, window=ring(1, 3), mode=mode)


@pytest.mark.parametrize("dtype", ["int64", "uint64", "int32", "float32"])
def test_a_quantile_at_a_cell_is_that_cell(target, dtype):
    x = samples.values((101,), dtype)
    for rank in 0, 29, 57, 100:
        found = target.call(pool1d, x, **WHOLE_QUANTILE, q=rank / 100, dtype=dtype)
        assert_equal(found, np.sort(x)[[rank]])


def test_a_quantile_beside_an_infinity_does_not_weigh_it(target):
    x = np.float32([-np.inf, 1, 2, np.inf, np.inf])
    found = [target.call(pool1d, x, **WHOLE_QUANTILE, q=q / 8)[0] for q in range(9)]
    assert found == [-np.inf, -np.inf, 1, 1.5, 2, *[np.inf] * 4]


def test_too_few_cells_for_the_degrees_of_freedom_give_nan(target):
    found = target.call(focal, np.uint8([1, 3, 8]), window=2, mode="var", anchor=-1, ddof=1)
    assert_equal(found, np.float32([np.nan, 2, 12.5]))


def test_a_footprint_that_meets_no_cell(target):
    x, of_left = np.float32([3, 1, 2]), partial(target.call, focal, window=np.array([1, 0, 0]))
    for mode in "max", "sum", "avg", "median":
        assert_equal(of_left(x, mode=mode), np.float32([np.nan, 3, 1]))
    assert of_left(x, mode="count").tolist() == [0, 1, 1]
    assert of_left(x.astype(np.int16), mode="min", nodata=-1).tolist() == [-1, 3, 1]
    if target.name != "masked":  # A mask can show it.
        with pytest.raises(ValueError, match=r"window meets no cell .* int16 cannot show"):
            of_left(x.astype(np.int16), mode="min")


def test_a_ring_of_integers_is_refused_only_where_it_meets_no_cell():
    for side in 9, 6, 8:
        assert (focal(np.ones((side, side), np.uint8), ring(4, 5), "max") == 1).all()
    with pytest.raises(ValueError, match="meets no cell"):
        focal(np.ones((5, 5), np.uint8), ring(4, 5), "max")


def test_mean_is_avg_and_a_flat_list_is_sizes():
    x = samples.values((6, 7), "float32")
    assert_equal(focal(x, [1, 1], "mean"), x)
    assert_equal(focal(x, np.array([1, 1]), "mean"), focal(x, (2,), "avg"))
