"""SciPy's weighted filters, and `zoom`."""

from typing import Any, SupportsIndex

from numpy.typing import ArrayLike

from acl_ops.ndimage._dispatch import run
from acl_ops.ndimage._hints import Axes, Integers, Modes, Numbers
from acl_ops.ndimage._translation import weighted, zooming


def correlate(
    input: Any,
    weights: ArrayLike,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Take a weighted sum of each cell's neighbourhood."""
    return run(weighted.correlate, locals())


def convolve(
    input: Any,
    weights: ArrayLike,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Take a weighted sum of each cell's neighbourhood, with the weights reflected."""
    return run(weighted.convolve, locals())


def correlate1d(
    input: Any,
    weights: ArrayLike,
    axis: SupportsIndex = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: SupportsIndex = 0,
) -> Any:
    """Take a weighted sum along one axis."""
    return run(weighted.correlate1d, locals())


def convolve1d(
    input: Any,
    weights: ArrayLike,
    axis: SupportsIndex = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: SupportsIndex = 0,
) -> Any:
    """Take a weighted sum along one axis, with the weights reflected."""
    return run(weighted.convolve1d, locals())


def gaussian_filter(
    input: Any,
    sigma: Numbers,
    order: Integers = 0,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: Any = None,
    axes: Axes = None,
) -> Any:
    """Smooth by a Gaussian, or take its derivatives."""
    return run(weighted.gaussian_filter, locals())


def gaussian_filter1d(
    input: Any,
    sigma: float,
    axis: SupportsIndex = -1,
    order: SupportsIndex = 0,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: Any = None,
) -> Any:
    """Smooth by a Gaussian along one axis, or take its derivative."""
    return run(weighted.gaussian_filter1d, locals())


def gaussian_laplace(
    input: Any,
    sigma: Numbers,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    *,
    axes: Axes = None,
    **kwargs: Any,
) -> Any:
    """Add up a Gaussian's second derivatives. `kwargs` go to `gaussian_filter`."""
    return run(weighted.gaussian_laplace, locals())


def gaussian_gradient_magnitude(
    input: Any,
    sigma: Numbers,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    *,
    axes: Axes = None,
    **kwargs: Any,
) -> Any:
    """Take the length of a Gaussian's gradient. `kwargs` go to `gaussian_filter`."""
    return run(weighted.gaussian_gradient_magnitude, locals())


def laplace(
    input: Any,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    *,
    axes: Axes = None,
) -> Any:
    """Add up the second differences along each axis."""
    return run(weighted.laplace, locals())


def sobel(
    input: Any,
    axis: SupportsIndex = -1,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
) -> Any:
    """Take differences along one axis, and smooth by 1, 2, 1 along all others."""
    return run(weighted.sobel, locals())


def prewitt(
    input: Any,
    axis: SupportsIndex = -1,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
) -> Any:
    """Take differences along one axis, and smooth by 1, 1, 1 along all others."""
    return run(weighted.prewitt, locals())


def uniform_filter(
    input: Any,
    size: Integers = 3,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Take the mean of a box round each cell."""
    return run(weighted.uniform_filter, locals())


def uniform_filter1d(
    input: Any,
    size: SupportsIndex,
    axis: SupportsIndex = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: SupportsIndex = 0,
) -> Any:
    """Take a moving mean along one axis."""
    return run(weighted.uniform_filter1d, locals())


def zoom(
    input: Any,
    zoom: Numbers,
    output: Any = None,
    order: SupportsIndex = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
    *,
    grid_mode: bool = False,
) -> Any:
    """Resample by a factor for each axis. Orders above 1, the default among them, go to SciPy."""
    return run(zooming.zoom, locals())
