"""Checks that call a window operator on a target and compare its result with the reference's."""

import hypothesis
import numpy as np
import pytest
import reference
from compare import assert_pooled

from acl_ops import pool2d


def check_call(target, function, x, **options):
    """The result is that of the reference, and the input is left as it was."""
    before = x.tobytes()
    actual = target.call(function, x, **options)
    assert_pooled(target, actual, getattr(reference, function.__name__)(x, **options))
    assert x.tobytes() == before


def check_drawn_call(target, function, x, **options):
    """As `check_call`, but an example that both we and the reference refuse is drawn again."""
    try:
        expected = getattr(reference, function.__name__)(x, **options)
    except ValueError:
        with pytest.raises(ValueError, match=r"padding|kernel_size|valid"):
            target.call(function, x, **options)
        hypothesis.reject()
    assert_pooled(target, target.call(function, x, **options), expected)


def check_pool2d_or_refusal(target, x, options):
    """As `check_call`, but `pool2d` must refuse the geometries that the reference refuses."""
    try:
        reference.pool2d(np.zeros(x.shape, bool), **options | {"mode": "max", "dtype": None})
    except ValueError:
        with pytest.raises(ValueError, match="padding"):
            target.call(pool2d, x, **options)
    else:
        check_call(target, pool2d, x, **options)
