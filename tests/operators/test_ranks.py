"""Medians and majorities, in the cases that random examples seldom meet."""

import numpy as np
import pytest
import reference
import samples
from checks import check_call
from compare import assert_equal

from acl_ops import pool1d, pool2d


@pytest.mark.shared(2)
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "int64", "float16", "float32"])
def test_a_median_of_the_greatest_values_does_not_overflow(target, dtype):
    x = samples.values((4, 40), dtype, style="ties")
    x = x * np.finfo(dtype).max if dtype in samples.FLOATS else x
    check_call(target, pool1d, x, kernel_size=2, mode="median", stride=1)


@pytest.mark.shared(2)
@pytest.mark.parametrize("mode", ["median", "majority"])
def test_windows_that_are_ranked_in_batches(monkeypatch, mode):
    monkeypatch.setattr("acl_ops._backends.array_api.ranks._MOST_CELLS", 100)
    x = samples.values((2, 13, 17), "int8", style="ties")
    options = {"mode": mode, "stride": (1, 2), "padding": 2, "dilation": (2, 1), "nodata": 0}
    assert_equal(pool2d(x, 3, **options, backend="array_api"), reference.pool2d(x, 3, **options))
