"""How a DataArray's attributes say that its cells are stored: its fill value and its packing."""

import math
from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from acl_ops._core import dtypes

#: xarray decodes the values of both of CF's attributes to NaN.
CF_FILL_KEYS = ("_FillValue", "missing_value")
#: Other libraries' attributes, which count only in the absence of CF's, as in rioxarray.
_OTHER_FILL_KEYS = ("nodata", "fill_value", "nodatavals")
FILL_KEYS = CF_FILL_KEYS + _OTHER_FILL_KEYS
#: rioxarray uses the first of each pair for bands that differ, and then ignores the second.
SCALE_KEYS, OFFSET_KEYS = ("scales", "scale_factor"), ("offsets", "add_offset")
KEYS = frozenset((*FILL_KEYS, *SCALE_KEYS, *OFFSET_KEYS, "_Unsigned"))
DECODE_FIRST = "decode it first, with xarray.decode_cf or by opening it with mask_and_scale=True"


class CellStorage(NamedTuple):
    """A cell that equals no fill value stands for `cell * scale + offset`."""

    #: Those that the dtype can hold. NaN is listed only if there is no other.
    fill_values: tuple[float, ...] = ()
    #: One for all cells, or one for each band.
    scales: tuple[float, ...] = (1.0,)
    offsets: tuple[float, ...] = (0.0,)
    #: Whether `_Unsigned` says that the integers' bits have another meaning than their dtype's.
    has_other_sign: bool = False

    @property
    def nodata(self) -> float | None:
        return self.fill_values[0] if self.fill_values else None

    @property
    def needs_decoding(self) -> bool:
        """Whether plain arithmetic on the cells would be wrong. NaN marks holes by itself."""
        finite = tuple(value for value in self.fill_values if not math.isnan(value))
        return self._replace(fill_values=finite) != CellStorage()

    @property
    def has_offset(self) -> bool:
        return any(self.offsets)


_PLAIN = CellStorage()


def storage_of(x: Any) -> CellStorage:
    """Read the attributes of a DataArray. Any other array has plain cells."""
    attrs = getattr(x, "attrs", {})
    if KEYS.isdisjoint(attrs):
        return _PLAIN
    items = [item for item in attrs.items() if item[0] in KEYS]
    try:
        return _parsed(x.dtype, *items)
    except TypeError:  # A list or an array cannot be hashed.
        return _parsed.__wrapped__(x.dtype, *items)


@lru_cache
def _parsed(given_dtype: Any, *items: tuple[Hashable, Any]) -> CellStorage:
    attrs, dtype = (
        dict(items),
        dtypes.name_of(given_dtype) if isinstance(given_dtype, np.dtype) else None,
    )
    # A comparison's result inherits the attributes of the numbers that were compared.
    if dtype is None or dtype not in dtypes.INTEGERS + dtypes.FLOATS:
        return _PLAIN
    unsigned = str(attrs.get("_Unsigned")).lower()
    return CellStorage(
        _fill_values(attrs, dtype),
        _packing(attrs, SCALE_KEYS) or _PLAIN.scales,
        _packing(attrs, OFFSET_KEYS) or _PLAIN.offsets,
        dtype in {"true": dtypes.SIGNED, "false": dtypes.UNSIGNED}.get(unsigned, ()),
    )


def _fill_values(attrs: Mapping[Hashable, Any], dtype: str) -> tuple[float, ...]:
    for keys in CF_FILL_KEYS, *zip(_OTHER_FILL_KEYS):
        numbers = [number for key in keys for number in _numbers(attrs.get(key))]
        if cells := [cell for number in numbers if (cell := _as_cell(number, dtype)) is not None]:
            return tuple(dict.fromkeys(cell for cell in cells if cell == cell)) or (math.nan,)
    return ()


def _packing(attrs: Mapping[Hashable, Any], keys: tuple[str, str]) -> tuple[float, ...]:
    return tuple(map(float, _numbers(attrs.get(keys[0])) or _numbers(attrs.get(keys[1]))))


def _numbers(value: Any) -> list[float]:
    """The numbers in an attribute, which may be one, several, text or None."""
    try:
        return [n if isinstance(n, int) else float(n) for n in np.ravel(value).tolist()]
    except (TypeError, ValueError):
        return []


def _as_cell(number: float, dtype: str) -> float | None:
    """The number as a cell of this dtype holds it, or None if no cell can."""
    if dtype in dtypes.FLOATS:
        with np.errstate(over="ignore"):
            cell = float(dtypes.for_numpy(dtype).type(number))
        return None if math.isinf(cell) and cell != number else cell
    least, greatest = dtypes.integer_range(dtype)
    return int(number) if least <= number <= greatest and number == int(number) else None
