"""GDAL's affine transform, which rioxarray keeps on a coordinate and trusts over the others."""

from collections.abc import Hashable, Mapping
from itertools import product
from typing import Any

from acl_ops._core.geometry import Window

_KEY = "GeoTransform"
#: How rioxarray tells the columns and the rows: by their names, or else by CF's attributes.
_NAMES = (("x", "y"), ("longitude", "latitude"))
_MARKS = (
    {"x", "longitude", "projection_x_coordinate"},
    {"y", "latitude", "projection_y_coordinate"},
)


def update(attrs: dict[Hashable, Any], x: Any, windows: Mapping[Hashable, Window]) -> None:
    """If these attributes of a coordinate of `x` hold a transform, make it that of the results."""
    if not windows or _KEY not in attrs:
        return
    terms, dims = _terms(attrs.pop(_KEY)), _columns_and_rows(x)
    if len(terms) != 6 or dims is None:
        return  # With none, readers work it out from the coordinates.
    # For the easting and then the northing: the origin, a column's step and a row's.
    for origin, (step, dim) in product((0, 3), enumerate(dims, 1)):
        if window := windows.get(dim):
            scale = window.span if window.is_global else window.stride
            terms[origin] += terms[origin + step] * (window.start(0) + (window.span - scale) / 2)
            terms[origin + step] *= scale
    attrs[_KEY] = " ".join(map(str, terms))


def _terms(text: Any) -> list[float]:
    try:
        return [*map(float, text.split() if isinstance(text, str) else text)]
    except (TypeError, ValueError):
        return []


def _columns_and_rows(x: Any) -> tuple[Hashable, ...] | None:
    for names in _NAMES:
        if set(names) <= set(x.dims):
            return names
    found = [next((dim for dim in x.dims if _marks_of(x[dim]) & marks), None) for marks in _MARKS]
    return None if None in found else tuple(found)


def _marks_of(coordinate: Any) -> set[str]:
    return {str(coordinate.attrs.get(key)).lower() for key in ("axis", "standard_name")}
