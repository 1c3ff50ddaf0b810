"""Which poolings the tuned kernels of the CPU and the GPU take. General kernels take the rest."""

from typing import TypeVar

from acl_ops._core.footprints import CROSS
from acl_ops._core.geometry import Border
from acl_ops._core.op import Op
from acl_ops._core.pipeline.pooling import Pool, Reduce
from acl_ops._core.statistics import Extreme, Separable, Total

_REPLICATE = Border("replicate")
_Op = TypeVar("_Op", bound=Op)


def simplified(op: _Op) -> _Op:
    """The Op without its border, if that changes no result."""
    return op.but(border=None) if isinstance(op, Pool) and op.has_redundant_border else op


def is_plain_box(op: Op) -> bool:
    """Whether it is an extreme or a total of boxes along one or two axes, with no border.

    It may omit NaN, but has no other missing cells.
    """
    return _is_box(op) and op.border is None


def is_box_filter(op: Op) -> bool:
    """Whether it is the sum or mean of boxes at stride 1, with a border and no missing cells."""
    if not (isinstance(op, Reduce) and _is_box(op) and isinstance(op.statistic, Total)):
        return False
    slides = all(each.size and each.stride == each.dilation == 1 for each in op.sliding)
    is_bordered = op.border is not None and not op.border.has("absent")
    return slides and is_bordered and not (op.statistic.squares or op.omit_nan)


def is_box_on_constant(op: Op) -> bool:
    """Whether it is a box's extreme at stride 1, whose windows hold a constant border in part."""
    if not (isinstance(op, Reduce) and _is_box(op) and isinstance(op.statistic, Extreme)):
        return False
    is_filter = all(
        size
        and stride == dilation == 1
        and (not pads_for if isinstance(padding, str) else max(padding) < size)
        for size, stride, dilation, padding, _, pads_for in op.sliding
    )
    return is_filter and op.border is not None and op.border.value is not None and not op.omit_nan


def border_of_cross(op: Op) -> Border | None:
    """If it is a filter by an extreme under the cross, the simplest border that gives its results.

    None for any other Op, and where cells can be missing or the border wraps. Only the cross of
    neighbours, whose arms are 1, is taken with borders other than "replicate" and "valid".
    """
    if not (isinstance(op, Reduce) and isinstance(op.statistic, Extreme) and op.footprint == CROSS):
        return None
    if op.has_missing_cells or op.indices or op.wraps:
        return None
    if all(each.padding == (0, 0) for each in op.sliding):
        return Border("valid")
    if any(each.padding != (each.dilation,) * 2 for each in op.sliding):
        return None
    if op.border == _REPLICATE or any(each.dilation > 1 for each in op.sliding):
        return _REPLICATE if op.border == _REPLICATE else None
    # A copy of a neighbour is a cell that the window holds already.
    return op.border if op.border and op.border.value is not None else _REPLICATE


def _is_box(op: Op) -> bool:
    if not (isinstance(op, Reduce) and isinstance(op.statistic, Separable)):
        return False
    return len(op.axes) <= 2 and op.footprint is None and op.has_only_nan_missing
