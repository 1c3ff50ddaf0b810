"""Pooling windows that reach past the input: padding, `ceil_mode` and borders."""

import numpy as np
import pytest
import samples
from calls import FILTER
from checks import check_call
from compare import assert_equal
from samples import HUGE

from acl_ops import pool1d, pool2d, pool3d


@pytest.mark.parametrize("mode", ["max", "avg"])
@pytest.mark.parametrize("length", [4, 5, 6, 7])
@pytest.mark.parametrize(
    ("size", "stride", "padding"), [(1, 2, 0), (2, 2, 1), (3, 2, 1), (2, 3, 0)]
)
def test_ceil_mode_starts_no_window_past_the_input_and_counts_no_overhang(
    target, mode, length, size, stride, padding
):
    x = samples.values((length, length), "float32")
    check_call(
        target,
        pool2d,
        x,
        kernel_size=size,
        stride=stride,
        padding=padding,
        mode=mode,
        ceil_mode=True,
    )


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
@pytest.mark.parametrize("mode", ["max", "min"])
def test_padding_never_wins_even_against_the_identity(target, dtype, mode):
    ends = (-np.inf, np.inf) if dtype == "float32" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    x = np.full((3, 5), ends[mode == "min"], dtype)
    for indices in (False, True):
        check_call(
            target, pool2d, x, kernel_size=3, stride=1, padding=2, mode=mode, return_indices=indices
        )


@pytest.mark.parametrize(
    "options",
    [
        {"kernel_size": 2, "stride": 1, "padding": 2},
        {"kernel_size": 2, "stride": 1, "padding": ((0, 0), (0, 2))},
        {"kernel_size": 2, "stride": 1, "dilation": 3, "padding": 3},
        {"kernel_size": 2, "stride": 1, "dilation": HUGE, "padding": HUGE},
    ],
)
def test_a_window_without_input_is_refused(target, options):
    with pytest.raises(ValueError, match="padding"):
        target.call(pool2d, np.ones((2, 2), np.float32), **options)


@pytest.mark.shared(2)
def test_min_count_blanks_the_edge_unless_there_is_a_border(target):
    x, options = np.ones(5, np.float32), {"kernel_size": 3, "min_count": 3, **FILTER}
    assert np.isnan(target.call(pool1d, x, **options)).tolist() == [1, 0, 0, 0, 1]
    assert_equal(target.call(pool1d, x, **options, border="wrap"), x)
    assert np.isnan(target.call(pool1d, x, **options | {"min_count": 2**62})).all()


@pytest.mark.shared(2)
@pytest.mark.parametrize("border", [{"border": "wrap"}, {"border": "constant", "cval": 1}])
@pytest.mark.usefixtures("_little_memory")
def test_a_namespace_makes_the_widest_border_one_axis_at_a_time(border):
    x = samples.values((2, 3, 3, 3), "uint8")
    result = pool3d(x, 2049, mode="sum", **border, **FILTER, backend="array_api")
    times, ones = (683**3, 0) if border["border"] == "wrap" else (1, 2049**3 - 27)
    expected = x.sum((1, 2, 3), np.uint64, keepdims=True) * times + ones
    assert_equal(result, np.broadcast_to(expected, x.shape))
