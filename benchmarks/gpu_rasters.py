"""The GPU benchmark's rasters and volumes. They come in batches, as one is over in a launch."""

from functools import partial, reduce
from typing import Any

import cupy
import numpy as np
import torch
from cupyx.scipy import ndimage
from gpu_cases import Case, Function
from torch.nn import functional

import acl_ops

_FILTER = {"stride": 1, "padding": "same"}


def _case(
    name: str,
    shape: tuple[int, ...],
    dtype: str,
    ours: Function,
    in_torch: Function | None = None,
    in_cupy: Function | None = None,
    **more: Any,
) -> Case:
    title = f"raster: {name}, {'×'.join(map(str, shape))} {dtype}"
    return Case(title, [shape], dtype, ours, in_torch, in_cupy, None, **more)


def _zeroed(share: float, x: Any) -> Any:
    # PyTorch has hardly any operators for uint16.
    return (x.int() * (torch.rand(x.shape, device=x.device) >= share)).to(x.dtype)


def halving(shape: tuple[int, ...], axes: int) -> Case:
    ours, pool = {
        2: (acl_ops.pool2d, functional.avg_pool2d),
        3: (acl_ops.pool3d, functional.avg_pool3d),
    }[axes]
    return _case(
        f"avg 2/2 in {axes}-D",
        shape,
        "uint16",
        partial(ours, kernel_size=2, mode="avg", dtype="uint16"),
        lambda x: pool(x.float(), 2).round().to(x.dtype),
    )


def halving_with_holes(shape: tuple[int, ...]) -> Case:
    def in_torch(x: Any) -> Any:
        cells = x.float()
        mean, valid = (functional.avg_pool2d(each, 2) for each in (cells, cells.sign()))
        return (mean / valid.clamp(min=0.25)).round().to(x.dtype)

    ours = partial(acl_ops.pool2d, kernel_size=2, mode="avg", dtype="uint16", nodata=0)
    # A compiled division may be an ulp off, and then round a half the other way.
    more = {"prepare": partial(_zeroed, 0.1), "tolerance": 1}
    return _case("avg 2/2, nodata", shape, "uint16", ours, in_torch, **more)


def volume_maximum(shape: tuple[int, ...]) -> Case:
    window = {"kernel_size": 3, "stride": 2, "padding": 1}
    ours, in_torch = (partial(f, **window) for f in (acl_ops.pool3d, functional.max_pool3d))
    return _case("max 3/2/1 in 3-D", shape, "float32", ours, in_torch)


def majority(shape: tuple[int, ...]) -> Case:
    def in_torch(x: Any) -> Any:
        # torch.mode promises nothing about ties.
        cells = [x[..., i::2, j::2].int() for i in (0, 1) for j in (0, 1)]
        scores = (sum((a != b).int() for b in cells) * 256 + a for a in cells)
        return (reduce(torch.minimum, scores) & 255).to(x.dtype)

    ours = partial(acl_ops.pool2d, kernel_size=2, mode="majority")
    return _case("majority 2/2", shape, "uint8", ours, in_torch, prepare=lambda x: x % 6)


def median(shape: tuple[int, ...], dtype: str, side: int) -> Case:
    ours = partial(acl_ops.pool2d, kernel_size=side, mode="median", border="replicate", **_FILTER)
    in_cupy = partial(ndimage.median_filter, size=(1, side, side), mode="nearest")
    return _case(f"median {side}×{side}", shape, dtype, ours, in_cupy=in_cupy)


def _disk(radius: int) -> Any:
    return np.hypot(*np.indices([2 * radius + 1] * 2) - radius) <= radius


def percentile(shape: tuple[int, ...], dtype: str, name: str, window: Any, share: float) -> Case:
    """CuPy does not interpolate, so this takes the nearest `q` that falls on a cell."""
    gaps = int(window.sum()) - 1
    rank = round(share * gaps)
    options = {"mode": "quantile", "q": rank / gaps, "border": "replicate", "dtype": dtype}
    footprint = cupy.asarray(window[None])
    in_cupy = partial(ndimage.rank_filter, rank=rank, footprint=footprint, mode="nearest")
    ours = partial(acl_ops.focal, window=window, **options)
    return _case(f"quantile {share} of {name}", shape, dtype, ours, in_cupy=in_cupy)


def moving_median(shape: tuple[int, ...], size: int) -> Case:
    ours = partial(acl_ops.focal, window=size, mode="median", border="replicate", axes=-1)
    in_cupy = partial(ndimage.median_filter, size=size, mode="nearest")
    return _case(f"moving median of {size}", shape, "float32", ours, in_cupy=in_cupy)


def footprint_mean(shape: tuple[int, ...], name: str, window: Any) -> Case:
    ours = partial(acl_ops.focal, window=window, mode="avg", border="replicate")
    weights = cupy.asarray(window[None] / window.sum(), cupy.float32)
    in_cupy = partial(ndimage.correlate, weights=weights, mode="nearest")
    return _case(f"mean of {name}", shape, "float32", ours, in_cupy=in_cupy, tolerance=1e-5)


def deviation(shape: tuple[int, ...], dtype: str, side: int) -> Case:
    def in_cupy(x: Any) -> Any:
        # In float32 the difference would cancel.
        x, size = x.astype(cupy.float64), (1, side, side)
        mean, squares = (ndimage.uniform_filter(each, size, mode="reflect") for each in (x, x * x))
        return cupy.sqrt(cupy.maximum(squares - mean * mean, 0)).astype(cupy.float32)

    ours = partial(acl_ops.pool2d, kernel_size=side, mode="std", border="reflect", **_FILTER)
    return _case(f"std {side}×{side}", shape, dtype, ours, in_cupy=in_cupy, tolerance=1e-3)


def disk_dilation(shape: tuple[int, ...], radius: int) -> Case:
    disk = _disk(radius)
    return _case(
        f"dilate by a disk of radius {radius}",
        shape,
        "uint8",
        partial(acl_ops.dilate, footprint=disk),
        in_cupy=partial(ndimage.grey_dilation, footprint=cupy.asarray(disk[None]), mode="constant"),
        # Dense noise would come out white under any footprint, and hide a wrong one.
        prepare=partial(_zeroed, 1 - 2 / disk.sum()),
    )


_TILES, _FRAMES, _PAIR = (32, 2048, 2048), (32, 1080, 1920), (2, 2048, 2048)
_RING = _disk(15) & (np.hypot(*np.indices((31, 31)) - 15) >= 10)

CASES = [
    halving(_TILES, axes=2),
    halving_with_holes(_TILES),
    halving((8, 48, 512, 512), axes=3),
    volume_maximum((32, 16, 32, 56, 56)),
    majority(_TILES),
    median(_FRAMES, "uint8", 3),
    median(_FRAMES, "uint16", 5),
    median(_FRAMES, "float32", 5),
    *(median(_PAIR, dtype, side) for side in (7, 15) for dtype in ("uint8", "float32")),
    percentile(_PAIR, "float32", "9×9", np.ones((9, 9), bool), 0.25),
    percentile(_PAIR, "uint16", "a disk of radius 7", _disk(7), 0.9),
    moving_median((2**22,), 101),
    footprint_mean((8, 2048, 2048), "a disk of radius 3", _disk(3)),
    footprint_mean((8, 2048, 2048), "a ring of 10 to 15", _RING),
    deviation((8, 2048, 2048), "uint8", 25),
    deviation((8, 2048, 2048), "float32", 7),
    disk_dilation((8, 2048, 2048), 15),
    disk_dilation(_FRAMES, 2),
]
