"""Times random calls of every operator beside their fastest peers, and prints the worst.

    python benchmarks/random_calls.py [--count N] [--seed N] [a family's name ...]

It draws shapes, dtypes, windows, borders and holes, on one thread. Where a peer's result is meant
to be ours, that is checked first. cpu_sweep.py has a finer sweep of pooling alone.
"""

import argparse
import random
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import Any

import bottleneck
import cv2
import numpy as np
import torch
from comparisons import Case, Peer, cells, measure
from cpu_timing import HEADER, table_row
from numpy.typing import NDArray
from scipy import ndimage
from skimage.morphology import disk
from torch.nn import functional

import acl_ops

#: Ours, SciPy's and OpenCV's names. OpenCV's filters do not wrap.
BORDERS = [
    ("replicate", "nearest", cv2.BORDER_REPLICATE),
    ("mirror", "mirror", cv2.BORDER_REFLECT_101),
    ("reflect", "reflect", cv2.BORDER_REFLECT),
]
TARGET = 0.9
IMAGE: dict[str, Any] = {"axes": (0, 1)}


def image(rng: random.Random, *dtypes: str, colour: float = 0.25) -> NDArray[Any]:
    shape = [round(2 ** rng.uniform(6, 10.7)) for _ in range(2)] + [3] * (rng.random() < colour)
    return cells(tuple(shape), rng.choice(dtypes or ("uint8", "uint16", "float32", "float64")))


def odd_side(rng: random.Random, most: int) -> int:
    return round(3 * (most / 3) ** rng.random() ** 2) | 1


def case(what: str, x: NDArray[Any], ours: Callable[[], Any], *peers: Peer) -> Case:
    return Case(f"{what}, {'×'.join(map(str, x.shape))} {x.dtype}", ours, [*peers], TARGET)


def rounding(x: NDArray[Any]) -> float:
    """The tolerance for a peer that rounds integers its own way."""
    return 1e-4 if x.dtype.kind == "f" else 0.03


def box_mean(rng: random.Random) -> Case:
    x, side, (border, _, flag) = image(rng), odd_side(rng, 61), rng.choice(BORDERS)
    ours = partial(acl_ops.focal, x, side, "mean", border=border, dtype=x.dtype, **IMAGE)
    peer = Peer("OpenCV", partial(cv2.blur, x, (side, side), borderType=flag), rounding(x))
    return case(f"box mean {side}, {border}", x, ours, peer)


def gaussian(rng: random.Random) -> Case:
    x, sigma, (border, _, flag) = image(rng), rng.choice([0.5, 1, 2, 3, 7]), rng.choice(BORDERS)
    ours = partial(acl_ops.gaussian, x, sigma, border=border, dtype=x.dtype, **IMAGE)
    sides = (2 * int(4 * sigma + 0.5) + 1,) * 2
    peer = Peer("OpenCV", partial(cv2.GaussianBlur, x, sides, sigma, borderType=flag), rounding(x))
    return case(f"Gaussian {sigma}, {border}", x, ours, peer)


def correlation(rng: random.Random) -> Case:
    x, side, (border, _, flag) = image(rng), odd_side(rng, 15), rng.choice(BORDERS)
    weights = cells((side, side), "float32") / side**2
    ours = partial(acl_ops.correlate, x, weights, border=border, dtype=x.dtype, **IMAGE)
    peer = Peer("OpenCV", partial(cv2.filter2D, x, -1, weights, borderType=flag), rounding(x))
    return case(f"correlate {side}, {border}", x, ours, peer)


def morphology(rng: random.Random) -> Case:
    x, side = image(rng), odd_side(rng, 31)
    name, footprint = rng.choice(
        [("box", np.ones((side, side), np.uint8)), ("disk", disk(side // 2))]
    )
    function, operation = rng.choice(
        [("dilate", "DILATE"), ("erode", "ERODE"), ("opening", "OPEN"), ("closing", "CLOSE")]
    )
    ours = partial(getattr(acl_ops, function), x, footprint, **IMAGE)
    peer = partial(cv2.morphologyEx, x, getattr(cv2, f"MORPH_{operation}"), footprint)
    return case(f"{function}, {name} {side}", x, ours, Peer("OpenCV", peer))


def median(rng: random.Random) -> Case:
    x, side = image(rng, "uint8", "uint8", "uint16", "float32"), odd_side(rng, 31)
    if x.dtype == np.uint8 or side <= 5:
        peer = Peer("OpenCV", partial(cv2.medianBlur, x, side))
    else:
        x, side = x[:128, :128].copy(), min(side, 15)  # SciPy would take minutes.
        peer = Peer("SciPy", partial(ndimage.median_filter, x, side, mode="nearest", **IMAGE))
    ours = partial(acl_ops.focal, x, side, "median", border="replicate", **IMAGE)
    return case(f"median {side}", x, ours, peer)


def series(rng: random.Random) -> Case:
    length, rows = round(2 ** rng.uniform(12, 19)), rng.choice([1, 1, 8])
    x, size = cells((rows, length // rows), rng.choice(["float32", "float64"])), odd_side(rng, 401)
    x[cells(x.shape, "float32") < (gaps := rng.choice([0, 0.05]))] = np.nan
    mode = rng.choice(["mean", "sum", "std", "max", "median"])
    ours = partial(acl_ops.focal, x, (size,), mode, anchor=-1, min_count=1)
    # Its running sums drift in float32.
    peer = Peer("bottleneck", partial(getattr(bottleneck, f"move_{mode}"), x, size, 1), 0.05)
    return case(f"moving {mode} {size}, {gaps:.0%} gaps", x, ours, peer)


def resizing(rng: random.Random) -> Case:
    x, factor = image(rng, "uint8", "float32"), 2 ** rng.uniform(-2.5, 1)
    rows, columns = (round(length * factor) for length in x.shape[:2])
    method, flag = rng.choice([("linear", "LINEAR"), ("cubic", "CUBIC"), ("nearest", "NEAREST")])
    options = {"method": method, "antialias": False, "dtype": x.dtype, **IMAGE}
    theirs = partial(cv2.resize, x, (columns, rows), interpolation=getattr(cv2, f"INTER_{flag}"))
    peer = Peer("OpenCV", theirs, None if method == "nearest" else 0.03)
    ours = partial(acl_ops.resize, x, (rows, columns), **options)
    return case(f"resize by {factor:.2f}, {method}", x, ours, peer)


def adaptive_pooling(rng: random.Random) -> Case:
    side, size, mode = rng.randint(7, 80), rng.randint(1, 7), rng.choice(["avg", "max"])
    x = cells((2, rng.choice([16, 64, 256]), side, side), "float32")
    theirs = partial(getattr(functional, f"adaptive_{mode}_pool2d"), torch.from_numpy(x), size)
    ours = partial(acl_ops.adaptive_pool, x, size, mode=mode)
    return case(f"adaptive {mode} to {size}", x, ours, Peer("PyTorch", theirs))


def edges(rng: random.Random) -> Case:
    x = image(rng, "uint8", "float32", "float64", colour=0)
    if x.dtype == np.uint8:
        peer = partial(cv2.spatialGradient, x, borderType=cv2.BORDER_REPLICATE)
        return case("Sobel", x, partial(acl_ops.sobel3x3, x), Peer("OpenCV", peer, None))
    ours, theirs = rng.choice(
        [
            (acl_ops.magnitude, cv2.magnitude),
            (acl_ops.phase, cv2.phase),
            (acl_ops.magnitude_phase, cv2.cartToPolar),
        ]
    )
    y = cells(x.shape, x.dtype.name)
    return case(ours.__name__, x, partial(ours, x, y), Peer("OpenCV", partial(theirs, x, y), None))


def pointwise(rng: random.Random) -> Case:
    name = rng.choice(["floor", "logical_or", "logical_and", "logical_not"])
    x = image(rng, "float32", "float64") if name == "floor" else image(rng, "uint8", "float32")
    partner = rng.choice([x.copy(), x[0], x[:, :1]])
    inputs = [x, partner] if name in ("logical_or", "logical_and") else [x]
    ours, theirs = (partial(getattr(library, name), *inputs) for library in (acl_ops, np))
    return case(f"{name} with {inputs[-1].shape}", x, ours, Peer("NumPy", theirs))


FAMILIES = [
    box_mean,
    gaussian,
    correlation,
    morphology,
    median,
    series,
    resizing,
    adaptive_pooling,
    edges,
    pointwise,
]
#: More calls than a small array takes to get a job of its own.
_WARMING_CALLS = 60
#: The cells of two results of such an array.
_MOST_WARMED = 1 << 19


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--count", type=int, default=15, help="of calls in each family")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for library in acl_ops, torch:
        library.set_num_threads(1)
    cv2.setNumThreads(1)
    rows = []
    for family in FAMILIES:
        if family.__name__ in (arguments.names or [family.__name__]):
            rng, own = random.Random(f"{family.__name__} {arguments.seed}"), []
            for _ in range(arguments.count):
                drawn = family(rng)
                for _ in range(_WARMING_CALLS if np.size(drawn.ours()) <= _MOST_WARMED else 0):
                    drawn.ours()
                own.append(measure(drawn, rounds=3))
            behind, mean = sum(r.ratio < TARGET for r in own), geometric_mean(r.ratio for r in own)
            print(f"{family.__name__}: {mean:.2f} in the geometric mean, {behind} under {TARGET}")
            rows += own
    worst = sorted((row for row in rows if row.ratio < TARGET), key=lambda row: row.ratio)
    print(f"\n{len(worst)} of {len(rows)} are under {TARGET}:", HEADER, sep="\n\n")
    print(*map(table_row, worst), sep="\n")


if __name__ == "__main__":
    main()
