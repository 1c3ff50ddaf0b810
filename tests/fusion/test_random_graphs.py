"""`fuse(f)` returns what `f` returns, for seeded random functions."""

import warnings

import graphs
import internals
import numpy as np
import pytest
import samples
from compare import assert_equal

import acl_ops


def check(target, seed, length, most_rows=120):
    rng = np.random.default_rng(seed)
    dtypes = [dtype for dtype in samples.REAL if target.supports(dtype)]
    given, axes = graphs.inputs_for(rng, dtypes, most_rows)
    inputs = [target.to_operand(x) for x in given]
    function = graphs.RandomFunction(rng, inputs, axes, length, dtypes)
    print(f"seed {seed}:", *[(x.shape, x.dtype, x.strides) for x in given], function, sep="\n")
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        results = acl_ops.fuse(function)(*inputs)
        for place, result in zip(function.results, results, strict=True):
            wanted = function.values[place]
            assert type(result) is type(wanted)
            actual, expected = (np.asarray(target.to_numpy(y)) for y in (result, wanted))
            if place in function.rounded:
                assert_close(actual, expected)
            else:
                assert_equal(*map(canonical, (actual, expected)))


def canonical(x):
    """A library may pass on the bytes of a bool, or their order, where it computes nothing."""
    return x.view(np.uint8) != 0 if x.dtype == bool else x.astype(x.dtype.newbyteorder("="))


def assert_close(actual, expected):
    """Sums may cancel, so their errors go by the largest."""
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1).astype(float)
    tolerance = 32 * float(np.finfo(expected.dtype).eps) * scale
    np.testing.assert_allclose(actual.astype(float), expected.astype(float), 0, tolerance)


@pytest.mark.unthinned
@pytest.mark.parametrize("length", [2, 5, 12])
def test_random_functions(fusing_target, length):
    target = fusing_target
    for example in range(max(target.examples // target.thinning, 2)):
        check(target, [target.seed, example], length)


def test_threads_that_start_amid_the_rows(cpu_target, monkeypatch):
    internals.share_every_job(monkeypatch)
    threads = acl_ops.get_num_threads()
    acl_ops.set_num_threads(3)
    try:
        for example in range(cpu_target.examples):
            check(cpu_target, [cpu_target.seed, example], 6, most_rows=900)
    finally:
        acl_ops.set_num_threads(threads)
