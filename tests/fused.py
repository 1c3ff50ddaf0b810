"""A chain, and assertions that a function gives the same when it is fused."""

import numpy as np

import acl_ops


def cover(image, threshold=900):
    edges = acl_ops.magnitude(*acl_ops.sobel3x3(image), norm="l1") > threshold
    return acl_ops.pool2d(acl_ops.dilate3x3(edges | (image > 250)), 8, mode="avg")


def _compare(results, wanted):
    pairs = zip(*(y if isinstance(y, tuple) else [y] for y in (results, wanted)), strict=True)
    assert type(results) is type(wanted)
    for actual, expected in pairs:
        assert type(actual) is type(expected)
        np.testing.assert_array_equal(np.asarray(actual), np.asarray(expected), strict=True)


def assert_same(function, *arguments, **keywords):
    results = acl_ops.fuse(function)(*arguments, **keywords)
    _compare(results, function(*arguments, **keywords))
    return results


def passes_of(function, *arguments):
    """It checks the results too."""
    with acl_ops.profile() as events:
        results = acl_ops.fuse(function)(*arguments)
    assert {event.op for event in events} <= {"fuse"}
    _compare(results, function(*arguments))
    return len(events)
