"""Take a photograph through the operators, beside their usual equivalents, and save the stages."""

import argparse
import timeit
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import skimage
from matplotlib.figure import Figure
from numpy.typing import NDArray

import acl_ops

ROW = "{:16} {:44} {:>8}   {:24} {:>8}"


def microseconds(function: Callable[[], Any]) -> float:
    return min(timeit.repeat(function, number=1, repeat=30)) * 1e6


def step(ours: Callable[[], Any], peer: str, theirs: Callable[[], Any]) -> Any:
    """Print a call's kernel, its best time and its equivalent's, and return its result."""
    with acl_ops.profile() as events:
        result = ours()
    mine, other = (f"{microseconds(f):.1f}" for f in (ours, theirs))
    print(ROW.format(events[0].op, events[0].kernel, mine, peer, other))
    return result


def chain(grey: NDArray[np.uint8]) -> Any:
    """The steps below, from the photograph to its levels."""
    edges = acl_ops.magnitude(*acl_ops.sobel3x3(grey)) > 150
    grown = acl_ops.dilate3x3(edges | (grey > 240), iterations=2)
    return acl_ops.floor(acl_ops.pool2d(grown, 8, mode="avg", ceil_mode=True) * 4)


def stages(grey: NDArray[np.uint8]) -> dict[str, NDArray[Any]]:
    print(ROW.format("operator", "kernel", "µs", "equivalent", "µs"))
    gx, gy = step(
        lambda: acl_ops.sobel3x3(grey),
        "cv2.spatialGradient",
        lambda: cv2.spatialGradient(grey, borderType=cv2.BORDER_REPLICATE),
    )
    magnitude, phase = step(
        lambda: acl_ops.magnitude_phase(gx, gy),
        "cv2.cartToPolar",
        lambda: cv2.cartToPolar(gx.astype(np.float32), gy.astype(np.float32)),
    )
    edges, highlights = magnitude > 150, grey > 240
    mask = step(
        lambda: acl_ops.logical_or(edges, highlights),
        "np.logical_or",
        lambda: np.logical_or(edges, highlights),
    )
    grown = step(
        lambda: acl_ops.dilate3x3(mask, iterations=2),
        "cv2.dilate",
        lambda: cv2.dilate(mask.view(np.uint8), None, iterations=2),
    )
    cover = step(
        lambda: acl_ops.pool2d(grown, 8, mode="avg", ceil_mode=True),
        "skimage block_reduce",
        lambda: skimage.measure.block_reduce(grown, 8, np.mean),
    )
    quarters = cover * 4
    levels = step(lambda: acl_ops.floor(quarters), "np.floor", lambda: np.floor(quarters))
    return {
        "image": grey,
        "sobel3x3: gx": gx,
        "magnitude": magnitude,
        "phase": phase,
        "logical_or: edges, highlights": mask,
        "dilate3x3, twice": grown,
        "pool2d: cover of 8×8 cells": cover,
        "floor: whole quarters": levels,
    }


def compare_fused(grey: NDArray[np.uint8]) -> None:
    fused = acl_ops.fuse(chain)
    assert np.array_equal(fused(grey), chain(grey))
    apart, together = microseconds(lambda: chain(grey)), microseconds(lambda: fused(grey))
    print(
        f"The whole chain takes {apart:.0f} µs, and {together:.0f} µs with acl_ops.fuse: "
        f"{apart / together:.1f} times as fast."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", nargs="?", help="by default, a photograph from scikit-image")
    parser.add_argument("--output", default="stages.png", help="default: %(default)s")
    arguments = parser.parse_args()
    grey = skimage.data.camera()
    if arguments.image and (grey := cv2.imread(arguments.image, cv2.IMREAD_GRAYSCALE)) is None:
        parser.error(f"cannot read {arguments.image!r} as an image")

    figure = Figure(figsize=(14, 7.5), layout="constrained")
    for axes, (title, stage) in zip(figure.subplots(2, 4).flat, stages(grey).items(), strict=True):
        axes.imshow(stage, cmap="twilight" if title == "phase" else "gray")
        axes.set_title(title)
        axes.axis("off")
    compare_fused(grey)
    figure.savefig(arguments.output)
    print(f"Saved {arguments.output}")


if __name__ == "__main__":
    main()
