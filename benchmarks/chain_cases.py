"""The chains of the fusion table. It imports no peer, so that counting instructions stays quick."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import acl_ops

NODATA = -9999.0
SAUVOLA_WINDOW = {"kernel_size": 25, "stride": 1, "padding": 12, "border": "mirror"}


def edge_cover(image: Any) -> Any:
    edges = acl_ops.magnitude(*acl_ops.sobel3x3(image), norm="l1") > 900
    return acl_ops.pool2d(acl_ops.dilate3x3(edges | (image > 250)), 8, mode="avg")


def motion(before: Any, after: Any) -> Any:
    moved = abs(after.astype(np.int16) - before) > 25
    return acl_ops.pool2d(acl_ops.dilate(acl_ops.opening(moved, 3), 5), 16, mode="avg")


def sauvola(page: Any) -> Any:
    mean = acl_ops.pool2d(page, mode="avg", **SAUVOLA_WINDOW)
    deviation = acl_ops.pool2d(page, mode="std", **SAUVOLA_WINDOW)
    return page > mean * (1 + 0.2 * (deviation / 128 - 1))


def terrain(heights: Any) -> Any:
    """In degrees, for cells 30 m wide."""
    gx, gy = acl_ops.sobel3x3(heights, nodata=NODATA)
    rise, aspect = acl_ops.magnitude_phase(gx / (8 * 30), gy / (8 * 30), degrees=True)
    return acl_ops.phase(np.float32(1), rise, degrees=True), aspect


def _frames(shape: tuple[int, int], count: int = 1) -> list[NDArray[Any]]:
    return [np.random.default_rng(seed).integers(0, 256, shape, np.uint8) for seed in range(count)]


def _heights(shape: tuple[int, int]) -> list[NDArray[Any]]:
    rng = np.random.default_rng(0)
    heights = 1000 + rng.standard_normal(shape, np.float32).cumsum(0).cumsum(1) / 10
    heights[rng.random(shape) < 0.002] = NODATA
    return [heights]


class ChainCase(NamedTuple):
    name: str
    function: Callable[..., Any]
    #: Of a shape.
    inputs: Callable[[tuple[int, int]], list[NDArray[Any]]]


CHAINS = [
    ChainCase("edge cover", edge_cover, _frames),
    ChainCase("motion", motion, lambda shape: _frames(shape, 2)),
    ChainCase("Sauvola", sauvola, _frames),
    ChainCase("slope and aspect", terrain, _heights),
]
