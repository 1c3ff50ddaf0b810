"""Checks that call a window operator on a target and compare its result with the reference's."""

import hypothesis
import numpy as np
import pytest
import reference
from compare import assert_equal, assert_pooled, reference_of

import acl_ops
from acl_ops import pool2d


def check_call(target, function, x, **options):
    """The result is that of the reference, and the input is left as it was."""
    before = x.tobytes()
    actual = target.call(function, x, **options)
    assert_pooled(target, actual, reference_of(function)(x, **options))
    assert x.tobytes() == before


def check_kernel(kernel, target, name, x, *arguments, **options):
    """As `check_call` on the CPU, where the call must also reach a certain kernel."""
    with acl_ops.profile() as events:
        result = getattr(acl_ops, name)(x, *arguments, **options)
    assert kernel in events[0].kernel or "tiled" in target.name
    assert_pooled(target, result, getattr(reference, name)(x, *arguments, **options))


def check_drawn_call(target, function, x, **options):
    """As `check_call`, but an example that both we and the reference refuse is drawn again."""
    try:
        expected = reference_of(function)(x, **options)
    except ValueError:
        with pytest.raises(ValueError, match=r"padding|kernel_size|valid|meets no cell"):
            target.call(function, x, **options)
        hypothesis.reject()
    assert_pooled(target, target.call(function, x, **options), expected)


def check_masked_call(target, function, x, mask, **options):
    """As `check_call` for a masked array, on a target that takes NumPy's arrays."""
    expected, lost = reference_of(function)(x, mask=mask, **options)
    actual = target.call(function, np.ma.MaskedArray(x, mask), **options)
    pairs = zip(actual, expected, strict=True) if type(expected) is tuple else [(actual, expected)]
    for result, wanted in pairs:
        assert_equal(np.ma.getmaskarray(result), lost)
        if isinstance(wanted, reference.Approximate):
            wanted = wanted._replace(value=wanted.value[~lost], scale=wanted.scale[~lost])
        else:
            wanted = wanted[~lost]
        assert_pooled(target, result.data[~lost], wanted)


def check_pool2d_or_refusal(target, x, options):
    """As `check_call`, but `pool2d` must refuse the geometries that the reference refuses."""
    try:
        reference.pool2d(np.zeros(x.shape, bool), **options | {"mode": "max", "dtype": None})
    except ValueError:
        with pytest.raises(ValueError, match="padding"):
            target.call(pool2d, x, **options)
    else:
        check_call(target, pool2d, x, **options)
