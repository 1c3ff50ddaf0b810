"""The `attrs` and `encoding` of a result: what it inherits, and what it declares of its cells."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

import xarray as xr

from acl_ops._core import dtypes
from acl_ops._core.op import Op, Summary
from acl_ops._runtime.operators import Operator
from acl_ops._runtime.wrappers.xarray import grid, packing, storage
from acl_ops._runtime.wrappers.xarray.storage import CellStorage

_Attrs: TypeAlias = dict[Hashable, Any]

#: Results that are not like the input's cells, but are in their units.
_IN_SAME_UNITS = ("sum", "rms", "std")
#: Summaries of the input's values, from CF and from GDAL.
_SUMMARIES = frozenset(
    ["actual_range"]
    + [f"STATISTICS_{name}" for name in ("MINIMUM", "MAXIMUM", "MEAN", "STDDEV", "VALID_PERCENT")]
)
_FILL_ALIASES = frozenset(storage.FILL_KEYS) - {"_FillValue"}
_REDECLARED = _SUMMARIES | {*storage.FILL_KEYS, "_Unsigned"}


def quantities(operator: Operator, op: Op) -> list[str]:
    """What each possible result is: the name of a statistic or of an operator, or "index"."""
    if isinstance(op, Summary):
        return [op.statistic.name, "index"]
    return ["magnitude", "phase"] if operator.name == "magnitude_phase" else [operator.name] * 2


def unsafe_fill_values(operator: Operator, op: Op, source: CellStorage, dtype: str) -> list[float]:
    """The fill values that the operator would take for numbers, so that they must be replaced."""
    if op.axes:
        is_overridden = op.holes.min_count is not None and op.holes.nodata != source.nodata
        return [] if is_overridden else [*source.fill_values[1:]]
    finite = [value for value in source.fill_values if not math.isnan(value)]
    if operator.name != "floor":
        return [] if operator.ufunc else finite
    # Floor keeps a whole fill value, but it would turn every fraction below 1 into a 0.
    is_kept = dtype not in dtypes.FLOATS or all(v and float(v).is_integer() for v in finite[:1])
    return finite[1:] if is_kept else finite


class ResultAttributes:
    """Makes one result's attributes, for any inputs that are stored as those it was made for."""

    def __init__(
        self,
        operator: Operator,
        op: Op,
        quantity: str,
        dtype: str,
        sources: Sequence[CellStorage],
        packed: CellStorage,
    ) -> None:
        self._is_ufunc = operator.ufunc is not None
        is_like_a_cell = isinstance(op, Summary) and op.statistic.is_like_a_cell
        self._inherits_all = self._is_ufunc or (is_like_a_cell and quantity != "index")
        self._inherits_units = quantity in _IN_SAME_UNITS
        self._dropped = _REDECLARED | storage.KEYS if dtype == "bool" else _REDECLARED
        self._packing = packing.attributes(packed)
        can_have_holes = quantity not in ("count", "index") and dtype != "bool"
        self._can_be_nan = can_have_holes and dtype in dtypes.FLOATS
        self._expects_nan = op.omit_nan or op.holes.min_count is not None
        fill = _fill_value(op, sources, self._inherits_all) if can_have_holes else None
        if fill is not None and math.isnan(fill) and not self._can_be_nan:
            raise ValueError(
                f"an input has a fill value, but a {quantity} of dtype {dtype} cannot mark holes; "
                "pass fixed_point=False, or drop the attribute if no cell is missing"
            )
        self._fill_value = None if fill is None else dtypes.for_numpy(dtype).type(fill)

    def attrs(self, given: _Attrs) -> _Attrs:
        """A new dict, from the input's attributes."""
        if not given:
            attrs = {}
        elif self._inherits_all and not (
            self._is_ufunc and xr.get_options()["keep_attrs"] is False
        ):
            attrs = {key: value for key, value in given.items() if key not in self._dropped}
            if self._fill_value is not None:
                for key in _FILL_ALIASES.intersection(given):
                    attrs[key] = self._as(key, given)
        else:
            attrs = {key: value for key, value in given.items() if key in grid.GEOREFERENCE}
            # A spread or a sum of dates is no date.
            if self._inherits_units and " since " not in str(given.get("units", " since ")):
                attrs["units"] = given["units"]
        if self._fill_value is not None:
            attrs["_FillValue"] = self._fill_value
        return self._packing | attrs if self._packing else attrs

    def _as(self, key: str, given: _Attrs) -> Any:
        """The fill value in the form that this attribute has."""
        is_per_band = key == "nodatavals" and isinstance(given[key], tuple | list)
        return (self._fill_value,) * len(given[key]) if is_per_band else self._fill_value

    def encoding(self, given: _Attrs) -> _Attrs:
        """A new dict. How the input was compressed and rounded may not suit the result."""
        encoding: _Attrs = {}
        if "grid_mapping" in given:
            encoding["grid_mapping"] = given["grid_mapping"]
        if self._can_be_nan and self._fill_value is None and (given or self._expects_nan):
            was_decoded = any(given.get(key) is not None for key in storage.CF_FILL_KEYS)
            if was_decoded or self._expects_nan:
                encoding["_FillValue"] = math.nan
        return encoding


def _fill_value(op: Op, sources: Sequence[CellStorage], copies_cells: bool) -> float | None:
    """What a result's holes hold, if the call or an input names a fill value."""
    if op.holes.nodata is not None:
        return op.holes.filler
    if not any(source.fill_values for source in sources):
        return None
    return sources[0].nodata if copies_cells and op.holes.min_count is None else math.nan


def hand_over(result: Any, out: Any) -> None:
    """Give `out` the result's description of its cells and grid, and leave it its other labels."""
    described = storage.KEYS | grid.POSITIONS | _SUMMARIES
    attrs = {key: value for key, value in out.attrs.items() if key not in described}
    taken = storage.KEYS | grid.GEOREFERENCE
    out.attrs = attrs | {key: value for key, value in result.attrs.items() if key in taken}
    # xarray refuses to write a variable that has one key both in its attrs and in its encoding.
    encoding = result.encoding | out.encoding
    out.encoding = {key: value for key, value in encoding.items() if key not in out.attrs}
