"""SciPy's morphology."""

from typing import Any, SupportsIndex

from acl_ops.ndimage._dispatch import run
from acl_ops.ndimage._hints import Axes, Cells, Integers, Modes, Size
from acl_ops.ndimage._translation import morphology


def grey_erosion(
    input: Any,
    size: Size = None,
    footprint: Cells = None,
    structure: Cells = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Take the least cell under a box or a footprint."""
    return run(morphology.grey_erosion, locals())


def grey_dilation(
    input: Any,
    size: Size = None,
    footprint: Cells = None,
    structure: Cells = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Take the greatest cell under a reflected box or footprint."""
    return run(morphology.grey_dilation, locals())


def grey_opening(
    input: Any,
    size: Size = None,
    footprint: Cells = None,
    structure: Cells = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Erode and then dilate, which removes peaks that the footprint does not fit into."""
    return run(morphology.grey_opening, locals())


def grey_closing(
    input: Any,
    size: Size = None,
    footprint: Cells = None,
    structure: Cells = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Dilate and then erode, which fills pits that the footprint does not fit into."""
    return run(morphology.grey_closing, locals())


def white_tophat(
    input: Any,
    size: Size = None,
    footprint: Cells = None,
    structure: Cells = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Subtract the opening from the input, which leaves its narrow peaks."""
    return run(morphology.white_tophat, locals())


def black_tophat(
    input: Any,
    size: Size = None,
    footprint: Cells = None,
    structure: Cells = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Subtract the input from its closing, which leaves its narrow pits."""
    return run(morphology.black_tophat, locals())


def morphological_gradient(
    input: Any,
    size: Size = None,
    footprint: Cells = None,
    structure: Cells = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Subtract the erosion from the dilation."""
    return run(morphology.morphological_gradient, locals())


def binary_erosion(
    input: Any,
    structure: Cells = None,
    iterations: SupportsIndex = 1,
    mask: Any = None,
    output: Any = None,
    border_value: int = 0,
    origin: Integers = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> Any:
    """Find where all cells under the structure are true."""
    return run(morphology.binary_erosion, locals())


def binary_dilation(
    input: Any,
    structure: Cells = None,
    iterations: SupportsIndex = 1,
    mask: Any = None,
    output: Any = None,
    border_value: int = 0,
    origin: Integers = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> Any:
    """Find where any cell under the reflected structure is true."""
    return run(morphology.binary_dilation, locals())


def binary_opening(
    input: Any,
    structure: Cells = None,
    iterations: SupportsIndex = 1,
    output: Any = None,
    origin: Integers = 0,
    mask: Any = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> Any:
    """Erode and then dilate, which removes objects that the structure does not fit into."""
    return run(morphology.binary_opening, locals())


def binary_closing(
    input: Any,
    structure: Cells = None,
    iterations: SupportsIndex = 1,
    output: Any = None,
    origin: Integers = 0,
    mask: Any = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> Any:
    """Dilate and then erode, which fills holes that the structure does not fit into."""
    return run(morphology.binary_closing, locals())
