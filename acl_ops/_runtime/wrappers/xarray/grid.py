"""Attributes that say where a raster's cells lie, such as its transform, moved to a new grid."""

import json
from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from acl_ops._core.geometry import Window

#: Names of the columns' and the rows' dimensions that rioxarray recognises.
_NAMES = (("x", "y"), ("longitude", "latitude"))
#: The values of CF's `axis` and `standard_name` for the columns and for the rows.
_CF_LABELS = (
    {"x", "longitude", "projection_x_coordinate"},
    {"y", "latitude", "projection_y_coordinate"},
)
_GDAL_IDENTITY = [0, 1, 0, 0, 0, 1]


class _Axis(NamedTuple):
    """The edge of new cell `n` lies `shift + n * scale` old cells from the old grid's edge."""

    shift: float = 0
    scale: float = 1

    def position(self, old: float) -> float:
        """Where a point lies in new cells, given where it lies in old ones."""
        return (old - self.shift) / self.scale


@lru_cache(16)
def _axis_of(window: Window | None) -> _Axis:
    if window is None:
        return _Axis()
    first, step, parts = window.centres
    # Centres that have no distance between them say nothing of a cell's size.
    if window.is_global or not step:
        return _Axis(0, _quotient(window.length, window.outputs))
    return _Axis((2 * first + parts - step) / (2 * parts), _quotient(step, parts))


def _quotient(a: int, b: int) -> float:
    """An integer if it is whole, so that a whole cell size stays one."""
    return a / b if a % b else a // b


def _gdal_transform(value: Any, columns: _Axis, rows: _Axis) -> str:
    return _gdal_text(value if isinstance(value, str) else tuple(value), columns, rows)


@lru_cache(16)
def _gdal_text(value: Any, columns: _Axis, rows: _Axis) -> str:
    c, a, b, f, d, e = _numbers(value)
    a, b, c, d, e, f = _composed((a, b, c, d, e, f), columns, rows)
    return f"{c} {a} {b} {f} {d} {e}"


def _affine_transform(value: Any, columns: _Axis, rows: _Axis) -> Any:
    terms = _numbers(value)
    moved = _composed(tuple(terms[:6]), columns, rows)
    if hasattr(value, "to_gdal"):  # An `affine.Affine`.
        return type(value)(*moved)
    return _like(value, [*moved, *terms[6:]])


def _composed(terms: tuple[float, ...], columns: _Axis, rows: _Axis) -> tuple[float, ...]:
    """The terms are those of `x = a * column + b * row + c` and `y = d * column + e * row + f`."""
    a, b, c, d, e, f = terms
    c, f = c + a * columns.shift + b * rows.shift, f + d * columns.shift + e * rows.shift
    return a * columns.scale, b * rows.scale, c, d * columns.scale, e * rows.scale, f


def _cell_size(value: Any, columns: _Axis, rows: _Axis) -> Any:
    if isinstance(value, Real):
        width, height = (np.asarray(value).item() * axis.scale for axis in (columns, rows))
        return width if width == height else (width, height)
    width, height = _numbers(value)
    return _like(value, [width * columns.scale, height * rows.scale])


def _control_points(value: Any, columns: _Axis, rows: _Axis) -> str:
    """rioxarray keeps ground control points as GeoJSON."""
    collection = json.loads(value)
    for feature in collection["features"]:
        point = feature["properties"]
        point["col"], point["row"] = columns.position(point["col"]), rows.position(point["row"])
    return json.dumps(collection)


def _rational_polynomials(value: Any, columns: _Axis, rows: _Axis) -> str:
    """RPCs count samples and lines from the first cell's centre, not from its edge."""
    model = json.loads(value)
    for name, axis in ("samp", columns), ("line", rows):
        model[f"{name}_off"] = axis.position(model[f"{name}_off"] + 0.5) - 0.5
        model[f"{name}_scale"] /= axis.scale
    return json.dumps(model)


def _numbers(value: Any) -> list[float]:
    return [*map(float, value.split() if isinstance(value, str) else value)]


def _like(value: Any, numbers: list[float]) -> Any:
    """The numbers, in the kind of container that `value` is."""
    if isinstance(value, str):
        return " ".join(map(str, numbers))
    if isinstance(value, np.ndarray):
        return np.array(numbers)
    return numbers if isinstance(value, list) else tuple(numbers)


_CELL_SIZES = ("res", "resolution", "cellsize", "spacing", "step")
_MOVERS: dict[Hashable, Callable[[Any, _Axis, _Axis], Any]] = {
    "GeoTransform": _gdal_transform,
    "transform": _affine_transform,
    "proj:transform": _affine_transform,
    "gcps": _control_points,
    "rpcs": _rational_polynomials,
} | dict.fromkeys(_CELL_SIZES[:3], _cell_size)
#: Attributes that describe the old grid, and are dropped rather than moved.
_EXTENTS = {"bounds", "actual_range", "proj:bbox", "proj:shape", "spec", "gsd"} | {
    f"geospatial_{axis}_resolution" for axis in ("lat", "lon")
}
_OF_ONE_AXIS: frozenset[Hashable] = frozenset({*_CELL_SIZES, *_EXTENTS})
#: The attributes that change with the grid.
POSITIONS = frozenset(_MOVERS.keys() | _EXTENTS)
#: The attributes that place a raster on the Earth, whatever its cells measure.
GEOREFERENCE = frozenset(
    _MOVERS.keys()
    | {"crs", "crs_wkt", "spatial_ref", "grid_mapping", "epsg", "AREA_OR_POINT"}
    | {"proj:code", "proj:epsg", "proj:wkt2"}
)


def move_raster(attrs: dict[Hashable, Any], x: Any, windows: Mapping[Hashable, Window]) -> None:
    """Update a copy of the attributes of `x`, or of its grid mapping, for these windows' grid.

    An attribute that cannot be moved is dropped. Readers then work from the coordinates.
    """
    if not windows or POSITIONS.isdisjoint(attrs):
        return
    dims = _columns_and_rows(x, windows)
    if dims and windows.keys().isdisjoint(dims):
        return
    axes = [_axis_of(windows.get(dim)) for dim in dims]
    for key in POSITIONS.intersection(attrs):
        try:
            if not (axes and key in _MOVERS):
                del attrs[key]
            elif not _is_placeholder(key, attrs):
                attrs[key] = _MOVERS[key](attrs[key], *axes)
        except (KeyError, TypeError, ValueError):
            del attrs[key]


def _is_placeholder(key: Hashable, attrs: dict[Hashable, Any]) -> bool:
    """Whether it is the identity, which GDAL reports where points or RPCs place the raster."""
    has_other_model = "gcps" in attrs or "rpcs" in attrs
    return key == "GeoTransform" and has_other_model and _numbers(attrs[key]) == _GDAL_IDENTITY


def move_axis(attrs: dict[Hashable, Any], window: Window) -> None:
    """Update a copy of the attributes of a one-dimensional coordinate for this window's grid."""
    for key in _OF_ONE_AXIS.intersection(attrs):
        if key in _CELL_SIZES and isinstance(attrs[key], Real):
            attrs[key] = np.asarray(attrs[key]).item() * _axis_of(window).scale
        else:
            del attrs[key]


def has_transform(x: Any) -> bool:
    """Whether an affine transform describes the grid of `x`, which must then stay regular."""
    variables = x.variables if isinstance(x, xr.Dataset) else x._coords
    keys = {"transform", "GeoTransform"}
    return any(not keys.isdisjoint(each.attrs) for each in (x, *variables.values()))


def copy_spatial_dims(x: Any, result: Any) -> None:
    """Repeat on the result any `rio.set_spatial_dims` that was called on `x`."""
    dims = _dims_of_accessor(x)
    if dims and dims not in _NAMES and set(dims) <= set(result.dims):
        result.rio.set_spatial_dims(*dims, inplace=True)


def _dims_of_accessor(x: Any) -> tuple[Hashable, ...]:
    try:
        # Asking for `x.rio` would make an accessor, whose cycle with `x` delays freeing the data.
        # xarray's own `__getattr__` takes microseconds to find that there is none.
        accessor = object.__getattribute__(x, "_cache")["rio"]
        dims = accessor.x_dim, accessor.y_dim
    except (AttributeError, KeyError, RuntimeError):  # rioxarray's errors are RuntimeErrors.
        return ()
    return dims if set(dims) <= set(x.dims) else ()


def _columns_and_rows(x: Any, windows: Mapping[Hashable, Window]) -> tuple[Hashable, ...]:
    """The spatial dimensions of `x`, or none if they cannot be told."""
    if dims := _dims_of_accessor(x):
        return dims
    own = x.dims
    for columns, rows in (*_NAMES, ("lon", "lat")):
        if columns in own and rows in own:
            return columns, rows
    dims = tuple(
        next((dim for dim in x.dims if _cf_labels(x[dim]) & labels), None) for labels in _CF_LABELS
    )
    if None not in dims:
        return dims
    # Where two dimensions change alike, it does not matter which of them has the columns.
    are_alike = len(windows) == 2 and len(set(map(_axis_of, windows.values()))) == 1
    arrays = x.data_vars.values() if isinstance(x, xr.Dataset) else [x]
    is_plane = are_alike and any(windows.keys() == set(each.dims[-2:]) for each in arrays)
    return tuple(windows) if is_plane else ()


def _cf_labels(coordinate: Any) -> set[str]:
    return {str(coordinate.attrs.get(key)).lower() for key in ("axis", "standard_name")}
