"""Which poolings the tuned kernels of the CPU and the GPU take. General kernels take the rest."""

from typing import TypeVar

from acl_ops._core.op import Op
from acl_ops._core.pipeline.pooling import Pool, Reduce
from acl_ops._core.statistics import Extreme, Separable

_Op = TypeVar("_Op", bound=Op)


def simplified(op: _Op) -> _Op:
    """The Op without its border, if that changes no result."""
    return op.but(border=None) if isinstance(op, Pool) and op.has_redundant_border else op


def is_plain_box(op: Op) -> bool:
    """Whether it is an extreme or a total of boxes along one or two axes, with no border.

    It may omit NaN, but has no other missing cells.
    """
    return _is_box(op) and op.border is None


def is_box_on_constant(op: Op) -> bool:
    """Whether it is a filter by a box's extreme, with a constant border that no window is all of."""
    if not (isinstance(op, Reduce) and _is_box(op) and isinstance(op.statistic, Extreme)):
        return False
    is_filter = all(
        size and stride == dilation == 1 and (isinstance(padding, str) or max(padding) < size)
        for size, stride, dilation, padding in op.sliding
    )
    return is_filter and op.border is not None and op.border.value is not None and not op.omit_nan


def _is_box(op: Op) -> bool:
    if not (isinstance(op, Reduce) and isinstance(op.statistic, Separable)):
        return False
    return len(op.axes) <= 2 and op.footprint is None and op.has_only_nan_missing
