"""Times weighted filters and resampling beside their fastest peers, on one thread.

    python benchmarks/filters.py [--rounds N] [part of a case's name ...]

Each peer's result is checked against ours first, except where its filter is another.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import cv2
import numpy as np
import torch
from comparisons import RNG, Case, Peer, cells, main
from numpy.typing import NDArray
from scipy import ndimage
from torch.nn import functional

import acl_ops

FRAME, SMALL, LARGE = (1080, 1920), (400, 711), (1620, 2880)


def blur(x: NDArray[Any], sigma: float) -> NDArray[Any]:
    side = 2 * int(4 * sigma + 0.5) + 1
    return cv2.GaussianBlur(x, (side, side), sigma, borderType=cv2.BORDER_REPLICATE)


def gaussians() -> Iterator[Case]:
    for dtype, sigma, colours, target in [
        ("float32", 1, (), 2),
        ("float32", 2, (), 2),
        ("float32", 8, (), 2),
        ("float64", 2, (), 2),
        ("uint16", 2, (), 2),
        ("uint8", 2, (), 1.2),
        ("uint8", 2, (3,), 1.2),
    ]:
        x = cells(FRAME + colours, dtype)
        ours = partial(acl_ops.gaussian, x, sigma, axes=(0, 1), dtype=dtype)
        peer = Peer("OpenCV", partial(blur, x, sigma), 1e-4 if "float" in dtype else 0.02)
        yield Case(f"Gaussian {sigma}, {dtype}{'×3' * len(colours)}", ours, [peer], target)
    volume = cells((64, 256, 256), "float32")
    peers = [Peer("SciPy", partial(ndimage.gaussian_filter, volume, 2, mode="nearest"))]
    ours = partial(acl_ops.gaussian, volume, (2, 2, 2))
    yield Case("Gaussian 2, 64×256×256", ours, peers, 8)
    x = cells(FRAME, "float32")
    weights = np.outer(*[[1, 4, 6, 4, 1]] * 2) / 256
    ours = partial(acl_ops.correlate, x, weights, stride=2, border="mirror")
    yield Case("level of a pyramid", ours, [Peer("OpenCV", partial(cv2.pyrDown, x))], 1)


def correlations() -> Iterator[Case]:
    x = cells(FRAME, "float32")
    for side, target in (3, 1.5), (5, 1.5), (9, 1.5), (15, 1), (31, 1):
        weights = cells((side, side), "float32")
        peer = partial(cv2.filter2D, x, -1, weights, borderType=cv2.BORDER_REPLICATE)
        ours = partial(acl_ops.correlate, x, weights)
        yield Case(f"correlate {side}×{side}", ours, [Peer("OpenCV", peer)], target)


def interpolated(x: NDArray[Any], size: tuple[int, int], **options: Any) -> NDArray[Any]:
    """PyTorch's resizing of a grey or channels-last image."""
    batch = torch.from_numpy(x).reshape(1, *x.shape[:2], -1).permute(0, 3, 1, 2)
    y = functional.interpolate(batch, size, **options)
    return y.permute(0, 2, 3, 1).reshape(*size, *x.shape[2:]).numpy()


def resizings() -> Iterator[Case]:
    grey, colour = cells(FRAME, "float32"), cells((*FRAME, 3), "uint8")
    for name, x, target in ("uint8×3", colour, 1.5), ("float32", grey, 3):
        smooth = partial(interpolated, x, SMALL, mode="bilinear", antialias=True)
        area = partial(cv2.resize, x, SMALL[::-1], interpolation=cv2.INTER_AREA)
        peers = [Peer("PyTorch", smooth, 0.01), Peer("OpenCV's area", area, None)]
        ours = partial(acl_ops.resize, x, SMALL, axes=(0, 1), dtype=x.dtype)
        yield Case(f"antialiased to 400×711, {name}", ours, peers, target)
    for method, flag, x, size, target in [
        ("linear", cv2.INTER_LINEAR, grey, LARGE, 1.2),
        ("linear", cv2.INTER_LINEAR, grey, SMALL, 1),
        ("linear", cv2.INTER_LINEAR, colour, SMALL, 1),
        ("cubic", cv2.INTER_CUBIC, grey, LARGE, 1),
        ("area", cv2.INTER_AREA, grey, (27, 47), 1),
        ("nearest", cv2.INTER_NEAREST_EXACT, colour, (2160, 3840), 1),
        ("nearest", cv2.INTER_NEAREST_EXACT, colour, (360, 640), 1),
    ]:
        options = {"method": method, "antialias": False, "axes": (0, 1), "dtype": x.dtype}
        peer = Peer("OpenCV", partial(cv2.resize, x, size[::-1], interpolation=flag), 0.01)
        name = f"{method} to {size[0]}×{size[1]}, {'float32' if x is grey else 'uint8×3'}"
        yield Case(name, partial(acl_ops.resize, x, size, **options), [peer], target)
    maps = cells((8, 512, 28, 28), "float32")
    for mode, target in ("avg", 3), ("max", 5):
        peer = partial(getattr(functional, f"adaptive_{mode}_pool2d"), torch.from_numpy(maps), 6)
        ours = partial(acl_ops.adaptive_pool, maps, 6, mode=mode)
        yield Case(f"adaptive {mode}, 8×512×28×28 to 6×6", ours, [Peer("PyTorch", peer)], target)


def with_holes() -> Iterator[Case]:
    """The peer is our own call without holes, which may be 2.2 times as fast."""
    x = cells(FRAME, "float32")
    holed = np.where(RNG.random(FRAME) < 0.1, np.float32("nan"), x)
    for name, function in [
        ("Gaussian 1", partial(acl_ops.gaussian, sigma=1)),
        ("Gaussian 2", partial(acl_ops.gaussian, sigma=2)),
        ("Gaussian 8", partial(acl_ops.gaussian, sigma=8)),
        ("antialiased to 400×711", partial(acl_ops.resize, size=SMALL)),
    ]:
        plain = Peer("no holes", partial(function, x), None)
        yield Case(f"{name}, holes", partial(function, holed, nodata=np.nan), [plain], 0.45)


if __name__ == "__main__":
    main(__doc__, gaussians, correlations, resizings, with_holes)
