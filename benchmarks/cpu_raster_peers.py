"""What a user would call instead of each raster case."""

from functools import partial
from typing import Any

import bottleneck
import cv2
import numpy as np
import tinybrain
import torch
from cpu_cases import Case
from cpu_peers import Array, Peer

import acl_ops


def raster_peers_of(case: Case, inputs: list[Any]) -> list[Peer]:
    (x,), options = inputs, case.options
    if case.target < 1:
        plain = {name: value for name, value in options.items() if name not in ("nodata", "border")}
        run = partial(case.function, np.asarray(x), **plain)
        return [Peer("the plain call", run, is_equivalent=False)]
    if case.function is acl_ops.dilate:
        return [Peer("OpenCV", partial(cv2.dilate, x, options["footprint"].view(np.uint8)))]
    return [_BY_MODE[options["mode"]](x, options)]


def _mean(x: Array, options: dict[str, Any]) -> Peer:
    # It takes Fortran order, and its holes are zeros.
    cells, is_sparse = np.ma.filled(x, 0).T, np.ma.isMaskedArray(x) or "nodata" in options
    run = partial(tinybrain.downsample_with_averaging, cells, (2,) * x.ndim, sparse=is_sparse)
    return Peer("tinybrain", run, np.transpose, tolerance=1)


def _majority(x: Array, options: dict[str, Any]) -> Peer:
    run = partial(tinybrain.downsample_segmentation, x.T[..., None], (2, 2, 1))
    return Peer("tinybrain", run, np.transpose)


def _maximum(x: Array, options: dict[str, Any]) -> Peer:
    window = {name: options[name] for name in ("kernel_size", "stride", "padding")}
    return Peer("PyTorch", partial(torch.nn.functional.max_pool3d, torch.from_numpy(x), **window))


def _median(x: Array, options: dict[str, Any]) -> Peer:
    return Peer("OpenCV", partial(cv2.medianBlur, x, options["kernel_size"]))


def _deviation(x: Array, options: dict[str, Any]) -> Peer:
    if x.ndim == 1:
        size = options["kernel_size"]
        return Peer("bottleneck", partial(bottleneck.move_std, x, size), lambda y: y[size - 1 :])
    box = {"ksize": (options["kernel_size"],) * 2, "borderType": cv2.BORDER_REFLECT}

    def run() -> Array:
        mean, square = cv2.boxFilter(x, cv2.CV_64F, **box), cv2.sqrBoxFilter(x, cv2.CV_64F, **box)
        square -= np.square(mean, out=mean)
        return np.sqrt(square, out=square).astype(np.float32)

    return Peer("OpenCV", run)


_BY_MODE = {
    "avg": _mean,
    "majority": _majority,
    "max": _maximum,
    "median": _median,
    "std": _deviation,
}
