"""Validates the options of morphology."""

from math import prod
from typing import Any

from acl_ops._core import dtypes
from acl_ops._core.footprints import CROSS, SQUARE, Footprint, box, footprint_of
from acl_ops._core.geometry import Border
from acl_ops._core.op import Holes
from acl_ops._core.ops.morphology import Morphology
from acl_ops._core.statistics import Extreme
from acl_ops._ops import checks, host_arrays
from acl_ops._runtime.operators import Request

_FOOTPRINTS = {"square": SQUARE, "cross": CROSS}
_LONGEST_SIDE = 1025
#: A cube of 256 cells a side. Reading a footprint of that size takes about a tenth of a second.
_MOST_CELLS = 1 << 24
_SIZE_RULE = (
    f"footprint must have one to three dimensions of at most {_LONGEST_SIDE} cells, and at most "
    f"{_MOST_CELLS} cells in all"
)
#: Of a footprint whose iterations take a pass each.
_MOST_ITERATIONS = 1024


def build_3x3(
    statistic: Extreme, request: Request, iterations: Any, name: Any, border: Any, *others: Any
) -> Morphology:
    footprint = _FOOTPRINTS[checks.choice("footprint", name, [*_FOOTPRINTS])]
    for each in checks.each("border", border, 2, "one border, or a pair"):
        checks.choice("border", each, checks.BORDERS)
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
    border = checks.borders(border, cval, dtype, len(axes), none=True)
    holes = checks.holes(nodata, None, keep_missing, dtype)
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
    if isinstance(value, Footprint):
        return value
    if isinstance(value, str):
        raise TypeError(f"footprint must be a box's side or an array of bool, got {value!r}")
    if not checks.is_sequence(value):
        side = checks.integer("footprint", value, 1, _LONGEST_SIDE + 1)
        shape = (side,) * checks.count_of_axes(request, "footprint", value, axes)
        _check_size(shape)
        return box(shape)
    cells = host_arrays.read("footprint", value, "an array of bool, or of 0 and 1", _check_size)
    if cells.dtype.kind not in "biuf":
        raise TypeError(f"footprint must be of bool, or of 0 and 1, got dtype {cells.dtype}")
    if cells.dtype.kind != "b" and (others := cells[(cells != 0) & (cells != 1)]).size:
        raise ValueError(
            f"footprint must hold only 0 and 1, got {others[0]}; pass cells != 0, or for a box "
            "np.ones(shape)"
        )
    if not cells.any():
        raise ValueError(f"footprint must have a true cell, got none in shape {cells.shape}")
    return footprint_of(cells)


def _check_size(shape: tuple[int, ...]) -> None:
    if len(shape) > 3 or max(shape, default=0) > _LONGEST_SIDE or prod(shape) > _MOST_CELLS:
        raise ValueError(f"{_SIZE_RULE}, got shape {shape}")
