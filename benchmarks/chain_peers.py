"""The chains of chain_cases.py as users of OpenCV and of Halide would write them."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any

import chain_cases
import cv2
import numpy as np
from numpy.typing import NDArray

import acl_ops

Array = NDArray[Any]


def _block_means(mask: Array, side: int) -> Array:
    """Rounded to 255ths, which is quicker than converting to floats first."""
    rows, columns = (length // side for length in mask.shape)
    blocks = mask[: rows * side, : columns * side]
    return cv2.resize(blocks, (columns, rows), interpolation=cv2.INTER_AREA) / np.float32(255)


def _edge_cover(image: Array) -> Array:
    gx, gy = cv2.spatialGradient(image, borderType=cv2.BORDER_REPLICATE)
    edges = cv2.compare(cv2.add(np.abs(gx), np.abs(gy)), 900, cv2.CMP_GT)
    mask = cv2.bitwise_or(edges, cv2.compare(image, 250, cv2.CMP_GT))
    return _block_means(cv2.dilate(mask, None), 8)


def _motion(before: Array, after: Array) -> Array:
    _, moved = cv2.threshold(cv2.absdiff(after, before), 25, 255, cv2.THRESH_BINARY)
    opened = cv2.morphologyEx(moved, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    return _block_means(cv2.dilate(opened, np.ones((5, 5), np.uint8)), 16)


def _sauvola(page: Array) -> Array:
    mean = cv2.boxFilter(page, cv2.CV_32F, (25, 25))
    squares = cv2.sqrBoxFilter(page, cv2.CV_32F, (25, 25))
    deviation = np.sqrt(np.maximum(squares - mean * mean, 0))
    return page > mean * (1 + 0.2 * (deviation / 128 - 1))


def _terrain(heights: Array) -> tuple[Array, Array]:
    heights = np.where(heights == chain_cases.NODATA, np.float32("nan"), heights)
    options = {"scale": 1 / (8 * 30), "borderType": cv2.BORDER_REPLICATE}
    gx, gy = (cv2.Sobel(heights, -1, *order, **options) for order in ((1, 0), (0, 1)))
    rise, aspect = cv2.cartToPolar(gx, gy, angleInDegrees=True)
    return np.degrees(np.arctan(rise)), aspect


@cache
def _halide_edge_cover(rows: int, columns: int) -> Any:
    """Each thread slides down 128 rows, with the mask in a ring of rows and all else inlined."""
    threads = acl_ops.get_num_threads()
    os.environ["HL_NUM_THREADS"] = str(threads)
    import halide as hl

    source = hl.ImageParam(hl.UInt(8), 2)
    x, y, band, lane = map(hl.Var, ("x", "y", "band", "lane"))
    padded, mask, tall, grown, down, cover = (hl.Func() for _ in range(6))
    inside_x, inside_y = hl.clamp(hl.likely(x), 0, columns - 1), hl.clamp(y, 0, rows - 1)
    padded[x, y] = source[inside_x, inside_y]

    def at(dx: int, dy: int) -> Any:
        return hl.i16(padded[x + dx, y + dy])

    gx = sum(weight * (at(1, d) - at(-1, d)) for d, weight in ((-1, 1), (0, 2), (1, 1)))
    gy = sum(weight * (at(d, 1) - at(d, -1)) for d, weight in ((-1, 1), (0, 2), (1, 1)))
    is_inside = (x >= 0) & (x < columns) & (y >= 0) & (y < rows)
    is_set = (hl.abs(gx) + hl.abs(gy) > 900) | (padded[x, y] > 250)
    mask[x, y] = hl.select(is_inside, hl.likely(hl.u8(is_set)), hl.u8(0))
    tall[x, y] = hl.max(mask[x, y - 1], mask[x, y], mask[x, y + 1])
    grown[x, y] = hl.max(tall[x - 1, y], tall[x, y], tall[x + 1, y])
    down[x, y] = sum((grown[x, 8 * y + i] for i in range(1, 8)), grown[x, 8 * y])
    cover[x, y] = hl.f32(sum((down[8 * x + i, y] for i in range(1, 8)), down[8 * x, y])) / 64

    width = hl.get_host_target().natural_vector_size(hl.UInt(8))
    cover.bound(x, 0, columns // 8).bound(y, 0, rows // 8).vectorize(x, 16)
    if threads > 1:
        cover.split(y, band, y, 16).parallel(band)
    else:
        cover.split(y, band, y, rows // 8)
    down.compute_at(cover, y).vectorize(x, width)
    tall.compute_at(cover, y).vectorize(x, width, hl.TailStrategy.RoundUp)
    mask.store_at(cover, band).compute_at(cover, y).fold_storage(y, 16)
    mask.split(x, x, lane, width).vectorize(lane)
    padded.store_at(cover, band).compute_at(cover, y).fold_storage(y, 16).vectorize(x, width)
    return cover.compile_to_callable([source])


def _by_halide(image: Array) -> Array:
    cover = np.empty([length // 8 for length in image.shape], np.float32)
    _halide_edge_cover(*image.shape)(image, cover)
    return cover


OPENCV: dict[Any, Callable[..., Any]] = {
    chain_cases.edge_cover: _edge_cover,
    chain_cases.motion: _motion,
    chain_cases.sauvola: _sauvola,
    chain_cases.terrain: _terrain,
}
HALIDE: dict[Any, Callable[..., Any]] = {chain_cases.edge_cover: _by_halide}
