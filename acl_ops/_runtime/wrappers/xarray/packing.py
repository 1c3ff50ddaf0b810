"""The scale and offset that decode the result of an operator on packed cells."""

from collections.abc import Hashable, Sequence
from math import fsum, prod
from typing import Any

from acl_ops._core.geometry import Window
from acl_ops._core.op import Op, Summary
from acl_ops._core.ops.filtering import WeightedFilter
from acl_ops._runtime.wrappers.xarray.storage import (
    DECODE_FIRST,
    OFFSET_KEYS,
    SCALE_KEYS,
    CellStorage,
)


def of_result(
    quantity: str,
    op: Op,
    windows: Sequence[Window],
    sources: Sequence[CellStorage],
    dims: Sequence[Hashable],
) -> CellStorage:
    """The packing of one result, or a ValueError if none decodes it to that of decoded inputs.

    `quantity` is the name of a statistic or an operator. `dims` are those that have windows.
    """
    if any(source.has_other_sign for source in sources):
        raise ValueError(f"an input's attribute _Unsigned contradicts its dtype; {DECODE_FIRST}")
    packed = [s for s in sources if set(s.scales) != {1} or s.has_offset]
    if not packed or quantity == "count":
        return CellStorage()
    mixes_bands = "band" in dims and max(len({*packed[0].scales}), len({*packed[0].offsets})) > 1
    result = None if mixes_bands else _derived(quantity, op, windows, sources)
    if result is None:
        raise ValueError(
            f"no scale and offset can decode the {quantity} of an input that is packed with "
            f"{' and with '.join(map(_described, packed))}; {DECODE_FIRST}"
        )
    return result


def _derived(
    quantity: str, op: Op, windows: Sequence[Window], sources: Sequence[CellStorage]
) -> CellStorage | None:
    scales, offsets = sources[0].scales, sources[0].offsets
    same, sizes = CellStorage(scales=scales, offsets=offsets), tuple(map(abs, scales))
    has_offset = any(source.has_offset for source in sources)
    is_increasing = min(scales) > 0  # A negative scale reverses the order of the cells.
    has_one_scale = all(source.scales == scales for source in sources)
    match quantity:
        case "max" | "min" | "quantile" | "majority" if is_increasing:
            return same
        case "index" if is_increasing:
            return CellStorage()
        case "median":
            return same
        case "avg" if not (has_offset and _counts_padding(op, windows)):
            return same
        case "sum" if isinstance(op, WeightedFilter):
            total = prod(fsum(weights.cells.flat) for weights in op.factors)
            return same._replace(offsets=tuple(total * offset for offset in offsets))
        case "sum" if not has_offset or _has_full_windows(op, windows):
            footprint = op.options.get("footprint")
            cells = footprint.taps if footprint else prod(window.size for window in windows)
            return same._replace(offsets=tuple(cells * offset for offset in offsets))
        case "std":
            return CellStorage(scales=sizes)
        case "var":
            return CellStorage(scales=tuple(scale * scale for scale in scales))
        case "sobel3x3":
            return CellStorage(scales=scales)
        case "rms" | "magnitude" if has_one_scale and not has_offset:
            return CellStorage(scales=sizes)
        case "phase" if has_one_scale and is_increasing and not has_offset:
            return CellStorage()
        case "logical_or" | "logical_and" | "logical_not" if not has_offset:
            return CellStorage()
        case "floor" if set(scales) == {1} and all(offset.is_integer() for offset in offsets):
            return same
    return None


def _counts_padding(op: Op, windows: Sequence[Window]) -> bool:
    """Whether a mean counts padding as stored zeros, which an offset decodes to other numbers."""
    counts = isinstance(op, Summary) and op.count_padding
    return counts and any(window.padding_counts().any() for window in windows)


def _has_full_windows(op: Op, windows: Sequence[Window]) -> bool:
    """Whether every window has as many values as it has taps."""
    extents = [w.extent(padded=op.fills_padding(number)) for number, w in enumerate(windows)]
    return not op.has_missing_cells and all(
        extent.start <= window.start(0) and window.reach <= extent.stop
        for window, extent in zip(windows, extents, strict=True)
    )


def attributes(packing: CellStorage) -> dict[Hashable, Any]:
    """The attributes that declare a packing. Plain cells need none."""
    declared: dict[Hashable, Any] = {}
    for (of_bands, of_all), numbers, neutral in (
        (SCALE_KEYS, packing.scales, 1),
        (OFFSET_KEYS, packing.offsets, 0),
    ):
        if len(set(numbers)) > 1:
            declared[of_bands] = numbers
        elif numbers[0] != neutral:
            declared[of_all] = numbers[0]
    return declared


def _described(packing: CellStorage) -> str:
    return ", ".join(f"{key}={value}" for key, value in attributes(packing).items())
