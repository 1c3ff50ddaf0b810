"""Chains that between them take each way through the kernels that are written for `fuse`."""

from collections.abc import Callable
from typing import NamedTuple
from unittest import mock

import numpy as np
import samples
from gpu.cases import FILTER, ball, ring

import acl_ops
from acl_ops import dilate, dilate3x3, erode3x3, magnitude, magnitude_phase, pool2d, sobel3x3
from acl_ops._backends.gpu.planning import schedules
from acl_ops._core.layout import dense_layouts
from acl_ops._runtime.arrays.numpy import NumpyKind


def cast(x, dtype):
    """As the library of the array, or of its stand-in, spells it."""
    if hasattr(x, "astype"):
        return x.astype(dtype)
    import torch

    return x.to(getattr(torch, dtype))


def edge_cover(image, threshold=900):
    edges = magnitude(*sobel3x3(image), norm="l1") > threshold
    return pool2d(dilate3x3(edges | (image > 250)), 8, mode="avg")


def pyramid(x):
    half = pool2d(x, 2, mode="avg", dtype="uint8", ceil_mode=True)
    return half, pool2d(half, 3, stride=2, padding=1, mode="sum")


def contrast(x):
    window = {"kernel_size": 9, "border": "mirror", **FILTER}
    return x - pool2d(x, mode="avg", **window), pool2d(x, mode="std", **window)


def colours(x):
    return pool2d(erode3x3(x, axes=(0, 1)), 2, mode="avg", axes=(0, 1))


def terrain(x):
    filled = dilate(x, ball(2), nodata=-1.0, border="reflect")
    return magnitude_phase(*sobel3x3(filled, nodata=-1.0, border="mirror"), degrees=True)


def codes(x):
    return magnitude_phase(*sobel3x3(x, border="wrap"), fixed_point=True)[0]


def despeckled(x):
    return dilate3x3(pool2d(x ^ 85, 3, mode="median", **FILTER)) - x


def neighbourhoods(x):
    """A sample's variance has a slide. The others need counts under a footprint, and have none."""
    y, hollow = x ^ 85, ring(1, 2)
    taken = [acl_ops.focal(y, hollow, "avg"), acl_ops.focal(y, 3, "var", ddof=4)]
    return *taken, acl_ops.focal(y, hollow, "max", nodata=85, min_count=7)


def doubles(x):
    return magnitude(acl_ops.floor(x), x * 3.0), acl_ops.logical_not(x)


class Chain(NamedTuple):
    function: Callable
    dtype: str
    shape: tuple[int, ...]

    def __str__(self):
        return self.function.__name__

    def input(self):
        x = samples.values(self.shape, self.dtype)
        return np.where(x < -5, -1, abs(x)).astype(x.dtype) if self.function is terrain else x


CHAINS = [
    Chain(edge_cover, "uint8", (2, 24, 48)),
    Chain(pyramid, "uint8", (21, 75)),
    Chain(contrast, "uint8", (32, 64)),
    Chain(colours, "uint8", (10, 32, 3)),
    Chain(terrain, "float32", (13, 24)),
    Chain(codes, "uint8", (8, 32)),
    Chain(despeckled, "int16", (9, 40)),
    Chain(neighbourhoods, "uint8", (9, 16)),
    Chain(doubles, "float64", (7, 33)),
]


def schedule_of(function, *inputs):
    """What a GPU would launch for a chain, given NumPy's arrays. Nothing runs."""

    class Planned(BaseException):
        pass

    def plan(kind, task, samples):
        raise Planned(schedules.schedule(task, dense_layouts(task.operands)))

    with mock.patch.object(NumpyKind, "takes_fused", plan):
        try:
            acl_ops.fuse(function)(*inputs)
        except Planned as planned:
            return planned.args[0]
    raise AssertionError("it has no steps that fuse")
