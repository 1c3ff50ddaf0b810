"""Times calls on crops whose shapes are all new, beside SciPy and the same shapes seen before."""

import argparse
import gc
from collections.abc import Callable, Sequence
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

import acl_ops

DISK = np.hypot(*np.indices((5, 5)) - 2) <= 2
SAME: dict[str, Any] = {"stride": 1, "padding": "same", "border": "reflect"}
#: The sides of the crops.
SIDES = range(20, 91)
#: So many calls on one shape have reached the job that is tuned to it.
REPEATS = 60


class Case(NamedTuple):
    name: str
    dtype: str
    ours: Callable[[Any], Any]
    scipy: Callable[[Any], Any]


def _sobel(x: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    return tuple(ndimage.sobel(x, axis, mode="nearest") for axis in (1, 0))


def _deviation(x: NDArray[Any]) -> NDArray[Any]:
    mean, square = (ndimage.uniform_filter(x.astype(np.float64) ** n, 5) for n in (1, 2))
    return np.asarray(np.sqrt(square - mean**2))


CASES = [
    Case(
        "dilate, disk of 2",
        "uint8",
        partial(acl_ops.dilate, footprint=DISK),
        partial(ndimage.grey_dilation, footprint=DISK, mode="constant"),
    ),
    Case("dilate3x3", "uint8", acl_ops.dilate3x3, partial(ndimage.grey_dilation, size=3)),
    Case(
        "opening, disk of 2",
        "uint8",
        partial(acl_ops.opening, footprint=DISK, border="reflect"),
        partial(ndimage.grey_opening, footprint=DISK),
    ),
    Case(
        "avg 3, reflected",
        "float32",
        partial(acl_ops.pool2d, kernel_size=3, mode="avg", **SAME),
        partial(ndimage.uniform_filter, size=3),
    ),
    Case(
        "std 5, reflected",
        "float32",
        partial(acl_ops.pool2d, kernel_size=5, mode="std", **SAME),
        _deviation,
    ),
    Case(
        "median 3, reflected",
        "float32",
        partial(acl_ops.pool2d, kernel_size=3, mode="median", **SAME),
        partial(ndimage.median_filter, size=3),
    ),
    Case(
        "median 7, reflected",
        "uint16",
        partial(acl_ops.pool2d, kernel_size=7, mode="median", **SAME),
        partial(ndimage.median_filter, size=7),
    ),
    Case(
        "max 9 down the rows",
        "float32",
        partial(acl_ops.pool1d, kernel_size=9, axes=0, **SAME),
        partial(ndimage.maximum_filter1d, size=9, axis=0),
    ),
    Case("global max", "float32", lambda x: acl_ops.pool2d(x, "global")[0, 0], ndimage.maximum),
    Case(
        "linear resizing to 64×64",
        "float32",
        partial(acl_ops.resize, size=64, antialias=False),
        lambda x: ndimage.zoom(x, 64 / np.array(x.shape), order=1, mode="nearest", grid_mode=True),
    ),
    Case("Sobel", "float32", acl_ops.sobel3x3, _sobel),
    Case("magnitude", "float32", lambda x: acl_ops.magnitude(x, x), lambda x: np.hypot(x, x)),
]


def microseconds(function: Callable[[Any], Any], crops: Sequence[NDArray[Any]]) -> float:
    started = perf_counter()
    for crop in crops:
        function(crop)
    return (perf_counter() - started) / len(crops) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--crops", type=int, default=500, help="how many shapes each case meets")
    count = parser.parse_args().crops
    rng = np.random.default_rng(0)
    shapes = rng.permutation([(rows, columns) for rows in SIDES for columns in SIDES])[: count + 1]
    gc.freeze()  # Or one case would pay for a collection among SciPy's modules.
    print("| µs a crop | new shape | seen before | SciPy |\n|---|--:|--:|--:|")
    for name, dtype, ours, scipy in CASES:
        image = (rng.random((512, 512)) * 200).astype(dtype)
        first, *crops = (image[9 : 9 + rows, 9 : 9 + columns] for rows, columns in shapes)
        np.testing.assert_allclose(ours(first), scipy(first), rtol=1e-4, atol=1e-3)
        new = microseconds(ours, crops)
        few = crops[:100]
        microseconds(ours, few * REPEATS)
        seen, peer = (min(microseconds(f, few) for _ in range(5)) for f in (ours, scipy))
        print(f"| {name} | {new:.1f} | {seen:.1f} | {peer:.1f} |")


if __name__ == "__main__":
    main()
