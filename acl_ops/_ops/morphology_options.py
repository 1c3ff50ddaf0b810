"""Validates the options of morphology."""

from typing import Any

from acl_ops._core import dtypes
from acl_ops._core.footprints import CROSS, SQUARE, Footprint, box
from acl_ops._core.geometry import Border
from acl_ops._core.op import Holes
from acl_ops._core.ops.morphology import Morphology
from acl_ops._core.statistics import Extreme
from acl_ops._ops import checks, footprint_options
from acl_ops._runtime.operators import Request

_FOOTPRINTS = {"square": SQUARE, "cross": CROSS}
#: Of a footprint whose iterations take a pass each.
_MOST_ITERATIONS = 1024


def build_3x3(
    statistic: Extreme, request: Request, iterations: Any, name: Any, border: Any, *others: Any
) -> Morphology:
    footprint = _FOOTPRINTS[checks.choice("footprint", name, [*_FOOTPRINTS])]
    for each in checks.each("border", border, 2, "one border, or a pair"):
        checks.border_name(each)
    return build_morphology(statistic, None, request, footprint, iterations, border, *others)


def build_morphology(
    statistic: Extreme,
    then: Extreme | None,
    request: Request,
    footprint: Any,
    iterations: Any,
    border: Any,
    cval: Any,
    nodata: Any,
    keep_missing: Any,
    axes: Any,
) -> Morphology:
    footprint = _footprint(request, footprint, axes)
    axes = checks.window_axes(request, axes, len(footprint.shape))
    iterations, dtype = checks.integer("iterations", iterations, 0), request.inputs[0].dtype
    border = checks.borders(border, cval, dtype, len(axes), (None, *checks.BORDERS))
    holes = checks.holes(nodata, None, keep_missing, dtype)
    if nodata is None and dtype not in dtypes.FLOATS:
        holes = holes._replace(min_count=None)  # Only a mask could make a result missing.
    if iterations == 0:
        then, footprint, border = None, box((3,) * len(axes)), Border("replicate")
        nodata, holes = None, Holes()
    op = Morphology(
        axes=axes,
        statistic=statistic,
        then=then,
        footprint=footprint,
        iterations=iterations,
        border=border,
        omit_nan=(nodata is not None or holes.keep) and dtype in dtypes.FLOATS,
        holes=holes,
    )
    if iterations > _MOST_ITERATIONS and not (footprint == CROSS or op.is_odd_box):
        raise ValueError(
            f"iterations must be at most {_MOST_ITERATIONS}, unless the footprint is a box with "
            f"odd sides or the 3x3 cross, got {iterations}"
        )
    return op


def _footprint(request: Request, value: Any, axes: Any) -> Footprint:
    if isinstance(value, str):
        raise TypeError(f"footprint must be a box's side or an array of bool, got {value!r}")
    if checks.is_sequence(value):
        return footprint_options.read("footprint", value)
    side = checks.integer("footprint", value, 1, footprint_options.LONGEST_SIDE + 1)
    shape = (side,) * checks.count_of_axes(request, "footprint", value, axes)
    footprint_options.check_size("footprint", shape)
    return box(shape)
