"""Times long and wide windows beside their fastest peers, on one thread.

    python benchmarks/windows.py [--rounds N] [part of a case's name ...]

Each peer's result is checked against ours first. Images are a photograph with noise.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import bottleneck
import cv2
import diplib
import numpy as np
import polars
import skimage
from comparisons import RNG, Case, Peer, cells, main
from numpy.typing import NDArray
from scipy import ndimage
from skimage.morphology import disk

from acl_ops import focal


def photograph(dtype: str) -> NDArray[Any]:
    grey = cv2.resize(skimage.data.camera() / 256, (800, 600)) * 0.95
    scale = 1 if "float" in dtype else np.iinfo(dtype).max
    return ((grey + 0.05 * RNG.random(grey.shape)) * scale).astype(dtype)


def rolling(x: NDArray[Any], size: int, mode: str, **options: Any) -> Any:
    return partial(focal, x, size, mode, anchor=-1, **{"min_count": size} | options)


def series() -> Iterator[Case]:
    x = RNG.normal(size=2_000_000)
    for mode, sizes, target in ("mean", (100, 1001), 1), ("std", (10, 100, 1001), 1.2):
        for size in sizes:
            peer = Peer("bottleneck", partial(getattr(bottleneck, f"move_{mode}"), x, size))
            yield Case(f"moving {mode} of {size}, 2M", rolling(x, size, mode), [peer], target)
    x = x[:200_000]
    column = polars.Series(x)
    for size in 100, 1001:
        peers = [
            Peer("bottleneck", partial(bottleneck.move_median, x, size)),
            Peer("polars", partial(column.rolling_median, size)),
            Peer("SciPy", partial(ndimage.median_filter, x, size), None),
        ]
        yield Case(f"moving median of {size}, 200k", rolling(x, size, "median"), peers, 1.5)
        peers = [
            Peer("polars", partial(column.rolling_quantile, 0.9, "linear", size)),
            Peer("SciPy", partial(ndimage.percentile_filter, x, 90, size), None),
        ]
        ours = rolling(x, size, "quantile", q=0.9)
        yield Case(f"moving quantile of {size}, 200k", ours, peers, 1.5)
    cube = RNG.normal(size=(3000, 16, 16))
    cube[RNG.random(cube.shape) < 0.1] = np.nan
    for size in 100, 1001:
        peer = Peer("bottleneck", partial(bottleneck.move_median, cube, size, 1, axis=0))
        ours = rolling(cube, size, "median", min_count=1, axes=0)
        yield Case(f"moving median of {size} down 3000×16×16, gaps", ours, [peer], 1.5)


def ranks() -> Iterator[Case]:
    x = photograph("uint8")
    for side in 21, 51:
        ours = partial(focal, x, side, "median", border="replicate")
        peer = Peer("OpenCV", partial(cv2.medianBlur, x, side))
        yield Case(f"median {side}×{side}, uint8", ours, [peer], 1.2)
    for dtype, side in ("float32", 21), ("float32", 51), ("float64", 7), ("float64", 21):
        x, box = photograph(dtype), diplib.Kernel(side, "rectangular")
        ours = partial(focal, x, side, "median", border="reflect")
        peer = Peer(
            "DIPlib", partial(diplib.MedianFilter, x, box), 0, np.s_[side:-side, side:-side]
        )
        yield Case(f"median {side}×{side}, {dtype}", ours, [peer], 20)
    x, shape = photograph("uint16"), diplib.Kernel(diplib.Image(disk(7) > 0))
    ours = partial(focal, x, disk(7), "quantile", q=0.75, border="reflect", dtype="uint16")
    peer = Peer("DIPlib", partial(diplib.PercentileFilter, x, 75, shape), 0, np.s_[7:-7, 7:-7])
    yield Case("percentile under a disk of 7, uint16", ours, [peer], 20)


def commonest(x: NDArray[Any], classes: int, side: int) -> NDArray[Any]:
    """A majority by OpenCV's box filter for each class."""
    most, found = np.zeros(x.shape, np.uint16), np.zeros(x.shape, np.uint8)
    for number in range(classes):
        counts = cv2.boxFilter(
            (x == number).view(np.uint8), cv2.CV_16U, (side, side), normalize=False
        )
        cv2.copyTo(np.full_like(found, number), cv2.compare(counts, most, cv2.CMP_GT), found)
        cv2.max(most, counts, most)
    return found


def majorities() -> Iterator[Case]:
    majority = partial(focal, window=31, mode="majority", border="mirror")
    x = RNG.integers(0, 8, (2000, 2000), np.uint8)
    peer = Peer("OpenCV", partial(commonest, x, 8, 31))
    yield Case("majority 31×31 of 8 classes, 2000×2000 uint8", partial(majority, x), [peer], 1.2)
    x = x[:1000, :1000].copy()
    peer, ours = Peer("our uint8", partial(majority, x)), partial(majority, x.astype(np.int16))
    yield Case("majority 31×31 of 8 classes, 1000×1000 int16", ours, [peer], 0.9)


def footprint_means() -> Iterator[Case]:
    x = cells((1080, 1920), "float32")
    for name, cover in (
        ("a disk of 3", disk(3)),
        ("a ring of 10 to 15", disk(15) - np.pad(disk(9), 6)),
    ):
        peer = Peer("OpenCV", partial(cv2.filter2D, x, -1, np.float32(cover / cover.sum())))
        ours = partial(focal, x, cover, "mean", border="mirror")
        yield Case(f"mean under {name}", ours, [peer], 2)


if __name__ == "__main__":
    diplib.SetNumberOfThreads(1)
    main(__doc__, series, ranks, majorities, footprint_means)
