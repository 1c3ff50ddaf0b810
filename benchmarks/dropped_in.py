"""Times scikit-image with and without `patch`, and `ndimage` beside SciPy, on one thread.

    python benchmarks/dropped_in.py [--rounds N] [part of a case's name ...]

The first table has whole calls on a megapixel. The second has each function on square images, and
on small ones whose shapes are all new. All results are checked first.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean, median
from typing import Any

import numpy as np
import scipy.ndimage
import skimage
from numpy.typing import NDArray
from skimage import feature, filters, metrics, morphology, transform

import acl_ops
from acl_ops import ndimage

RNG = np.random.default_rng(0)
GREY = np.tile(skimage.data.camera() / 255, (2, 2)) * 0.95 + 0.05 * RNG.random((1024, 1024))
BYTES, DISK = (GREY * 255).astype(np.uint8), morphology.disk(3)

WHOLE_CALLS: dict[str, Callable[[], Any]] = {
    "gaussian, sigma 2": lambda: filters.gaussian(GREY, 2),
    "gaussian, float32": partial(filters.gaussian, GREY.astype(np.float32), 2),
    "difference_of_gaussians": lambda: filters.difference_of_gaussians(GREY, 2),
    "sobel": lambda: filters.sobel(GREY),
    "median, 3×3 of uint8": lambda: filters.median(BYTES),
    "median, disk of 3": lambda: filters.median(GREY, DISK),
    "white_tophat, disk of 7 of uint8": lambda: morphology.white_tophat(BYTES, morphology.disk(7)),
    "structural_similarity": lambda: metrics.structural_similarity(GREY, GREY**2, data_range=1),
    "canny": lambda: feature.canny(GREY, 2),
    "corner_harris": lambda: feature.corner_harris(GREY),
    "blob_dog": lambda: feature.blob_dog(GREY, 2, 12, threshold=0.2),
    "sato": lambda: filters.sato(GREY, sigmas=[2]),
    "threshold_local": lambda: filters.threshold_local(GREY, 35),
    "resize to 400×400": lambda: transform.resize(GREY, (400, 400)),
    "resize to 1500×1500": lambda: transform.resize(GREY, (1500, 1500)),
}
#: The name of a function, the dtype, and its options.
FUNCTIONS: list[tuple[str, str, dict[str, Any]]] = [
    ("correlate", "float64", {"weights": RNG.random((3, 3))}),
    ("convolve1d", "float64", {"weights": [1, 2, 1]}),
    ("gaussian_filter", "float64", {"sigma": 1}),
    ("gaussian_filter", "uint8", {"sigma": 1}),
    ("gaussian_gradient_magnitude", "float32", {"sigma": 1}),
    ("laplace", "float32", {}),
    ("sobel", "float64", {}),
    ("uniform_filter", "float64", {"size": 5}),
    ("uniform_filter", "uint8", {"size": 5}),
    ("maximum_filter", "uint8", {"size": 5}),
    ("minimum_filter1d", "float64", {"size": 5}),
    ("median_filter", "float32", {"size": 3}),
    ("percentile_filter", "uint16", {"percentile": 20, "size": 9}),
    ("white_tophat", "uint8", {"footprint": DISK}),
    ("binary_dilation", "bool", {}),
    ("binary_opening", "bool", {"iterations": 3}),
    ("zoom", "float32", {"zoom": 1.5, "order": 1, "mode": "nearest"}),
    ("zoom", "uint8", {"zoom": 0.7, "order": 0, "mode": "nearest"}),
]
SIDES = (32, 128, 1024)


def timed(run: Callable[[], Any]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def check(actual: Any, expected: Any) -> None:
    """Integers and thresholds may flip where SciPy's rounding falls just short."""
    is_float = np.asarray(expected).dtype.kind == "f"
    assert np.shape(actual) == np.shape(expected)
    agrees = np.isclose(actual, expected, 0, 1e-5 * np.max(expected, initial=0))
    assert agrees.mean() >= (1 if is_float else 0.99)


def whole_call(run: Callable[[], Any], rounds: int) -> tuple[float, float]:
    """Its seconds with the patch, and without."""
    expected, ours, theirs = run(), [], []
    with ndimage.patch():
        check(run(), expected)
    for _ in range(rounds):
        theirs.append(timed(run))
        with ndimage.patch():
            ours.append(timed(run))
    return median(ours), median(theirs)


def image(rows: int, columns: int, dtype: str) -> NDArray[Any]:
    x = GREY[-rows:, -columns:]
    return x > np.median(x) if dtype == "bool" else (x * 250).astype(dtype)


def ratio(name: str, options: dict[str, Any], images: list[NDArray[Any]]) -> float:
    """SciPy's time over ours. The first image is only for the check."""
    ours, theirs = (partial(getattr(x, name), **options) for x in (ndimage, scipy.ndimage))
    check(ours(images[0]), theirs(images[0]))
    pairs = [(timed(partial(ours, x)), timed(partial(theirs, x))) for x in images[1:]]
    return median(pair[1] for pair in pairs) / median(pair[0] for pair in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    acl_ops.set_num_threads(1)

    def is_chosen(name: str) -> bool:
        return not arguments.words or any(word in name for word in arguments.words)

    print("| scikit-image | patched, ms | without, ms | ratio |\n|---|--:|--:|--:|")
    ratios = []
    for name in filter(is_chosen, WHOLE_CALLS):
        ours, theirs = whole_call(WHOLE_CALLS[name], arguments.rounds)
        ratios.append(theirs / ours)
        print(f"| {name} | {ours * 1e3:.1f} | {theirs * 1e3:.1f} | {ratios[-1]:.1f} |", flush=True)
    print(f"| geometric mean | | | {geometric_mean(ratios or [1]):.1f} |\n")

    print(f"| ndimage | new, 32 to 40 a side | {' | '.join(f'{n}×{n}' for n in SIDES)} |")
    print("|---" + "|--:" * (1 + len(SIDES)) + "|")
    for name, dtype, options in (case for case in FUNCTIONS if is_chosen(case[0])):
        series = [[image(rows, n, dtype) for rows in range(33, 41) for n in range(32, 41)]]
        series += [[image(n, n, dtype)] * (1 + arguments.rounds * 1024 // n) for n in SIDES]
        found = (f"{ratio(name, options, images):.1f}" for images in series)
        print(f"| `{name}`, {dtype} | {' | '.join(found)} |", flush=True)


if __name__ == "__main__":
    main()
