"""SciPy's filters that choose a cell of each window by its rank."""

from typing import Any, SupportsIndex

from acl_ops.ndimage._dispatch import run
from acl_ops.ndimage._hints import Axes, Cells, Integers, Modes, Size
from acl_ops.ndimage._translation import extremes


def minimum_filter(
    input: Any,
    size: Size = None,
    footprint: Cells = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Take the least cell under a box or a footprint."""
    return run(extremes.minimum_filter, locals())


def maximum_filter(
    input: Any,
    size: Size = None,
    footprint: Cells = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Take the greatest cell under a box or a footprint."""
    return run(extremes.maximum_filter, locals())


def minimum_filter1d(
    input: Any,
    size: SupportsIndex,
    axis: SupportsIndex = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: SupportsIndex = 0,
) -> Any:
    """Take a moving minimum along one axis."""
    return run(extremes.minimum_filter1d, locals())


def maximum_filter1d(
    input: Any,
    size: SupportsIndex,
    axis: SupportsIndex = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: SupportsIndex = 0,
) -> Any:
    """Take a moving maximum along one axis."""
    return run(extremes.maximum_filter1d, locals())


def median_filter(
    input: Any,
    size: Size = None,
    footprint: Cells = None,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Take the middle cell under a box or a footprint, or the greater of the middle two."""
    return run(extremes.median_filter, locals())


def percentile_filter(
    input: Any,
    percentile: float,
    size: Size = None,
    footprint: Cells = None,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Take the cell at a percentile under a box or a footprint, without interpolating."""
    return run(extremes.percentile_filter, locals())


def rank_filter(
    input: Any,
    rank: SupportsIndex,
    size: Size = None,
    footprint: Cells = None,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Take the cell of a rank under a box or a footprint. -1 is the greatest."""
    return run(extremes.rank_filter, locals())
