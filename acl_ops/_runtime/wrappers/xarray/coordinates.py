"""The coordinates of a window operator's results."""

import datetime
from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from xarray.indexes import PandasIndex

from acl_ops._core.geometry import Window
from acl_ops._runtime.wrappers.xarray import centres, grid
from acl_ops._runtime.wrappers.xarray.storage import FILL_KEYS, storage_of

_ByName: TypeAlias = dict[Hashable, Any]
#: CF's units for each angle, in lower case and without "degree" or "degrees", and its usual names.
_ANGLES: dict[centres.Angle, tuple[set[str], set[str]]] = {
    "longitude": ({"_east", "_e", "e"}, {"lon", "longitude"}),
    "latitude": ({"_north", "_n", "n"}, {"lat", "latitude"}),
}
_LONGEST_REMEMBERED = 1 << 16


def of_windows(x: Any, moved: Mapping[Hashable, Window]) -> tuple[_ByName, _ByName]:
    """New variables and their indexes, given the windows of the dimensions whose grid changes."""
    # The public views of these two take as long to make as the rest of a small call.
    own_variables = x.coords.variables if isinstance(x, xr.Dataset) else x._coords
    own_indexes = x._indexes
    variables: _ByName = {}
    indexes: _ByName = {}
    for name, variable in own_variables.items():
        along, index = {d: moved[d] for d in variable.dims if d in moved}, own_indexes.get(name)
        if not along:
            variables[name] = variable.copy(deep=False)
            if variable.ndim != 1:
                grid.move_raster(variables[name].attrs, x, moved)
            if index is not None:
                indexes[name] = index
            continue
        angle = _angle(name, variable)
        if angle == "latitude" and grid.has_transform(x):
            angle = None  # The centres must agree with the transform, even past a pole.
        if type(index) is PandasIndex and _is_worth_remembering(variable):
            ((dim, window),) = along.items()
            cells = index.index.to_numpy().astype(variable.dtype, copy=False).tobytes()
            indexes[name], found = _remembered(name, dim, cells, variable.dtype, window, angle)
            found = found.copy(deep=False)
            found.attrs = variable.attrs
        elif (found := _at_windows(variable, along, angle)) is None:
            continue
        variables[name] = found
        if attrs := found.attrs:
            if variable.ndim == 1:
                grid.move_axis(attrs, *along.values())
            else:
                grid.move_raster(attrs, x, moved)
    for name in own_indexes:
        if name in variables and name not in indexes:
            members = [each for each, index in own_indexes.items() if index is own_indexes[name]]
            found = {each: variables[each] for each in members if each in variables}
            for index, indexed in _reindexed(own_indexes[name], found, moved):
                variables |= index.create_variables(indexed)
                indexes |= dict.fromkeys(indexed, index)
    return variables, indexes


def _angle(name: Hashable, variable: Any) -> centres.Angle:
    """Whether a coordinate is a longitude or a latitude in degrees."""
    attrs = variable.attrs
    if "scale_factor" in attrs or "add_offset" in attrs or variable.dtype.kind not in "iuf":
        return None
    return _angle_named(str(attrs.get("standard_name", name)), str(attrs.get("units", "degrees")))


@lru_cache
def _angle_named(name: str, units: str) -> centres.Angle:
    name, units = name.lower().removeprefix("grid_"), units.lower()
    direction = units.removeprefix("degree").removeprefix("s")
    for angle, (directions, names) in _ANGLES.items():
        if units.startswith("degree") and (direction in directions or name in names):
            return angle
    return None


def _reindexed(
    index: Any, members: _ByName, windows: Mapping[Hashable, Window]
) -> list[tuple[Any, _ByName]]:
    """What becomes of an index, given its new coordinates: indexes, each with its own."""
    dims = {dim for variable in members.values() for dim in variable.dims} & windows.keys()
    cells = {dim: _central_cells(windows[dim]) for dim in dims}
    if None not in cells.values() and (sliced := index.isel(cells)) is not None:
        return [(sliced, members)]
    return [
        (PandasIndex.from_variables({name: variable}, options={}), {name: variable})
        for name, variable in members.items()
        if variable.dims == (name,) or type(index) is PandasIndex
    ]


def _is_worth_remembering(variable: Any) -> bool:
    is_plain = isinstance(variable.dtype, np.dtype) and variable.dtype.kind in "iufmM"
    return is_plain and variable.size <= _LONGEST_REMEMBERED


@lru_cache(16)
def _remembered(
    name: Hashable,
    dim: Hashable,
    cells: bytes,
    dtype: np.dtype[Any],
    window: Window,
    angle: centres.Angle,
) -> tuple[Any, Any]:
    """An index and its variable. Making them takes as long as pooling millions of cells."""
    variable = xr.Variable((dim,), np.frombuffer(cells, dtype).copy())
    variable = _at_windows(variable, {dim: window}, angle)
    index = PandasIndex.from_variables({name: variable}, options={})
    return index, index.create_variables()[name]


def _at_windows(variable: Any, windows: Mapping[Hashable, Window], angle: centres.Angle) -> Any:
    """A coordinate at the windows' centres, or None if it has no value between its cells."""
    cells = {dim: _central_cells(window) for dim, window in windows.items()}
    if None not in cells.values():
        return variable.isel(cells)
    return _interpolated(variable, windows, angle) if _can_interpolate(variable) else None


def _central_cells(window: Window) -> slice | None:
    """The cells at the windows' centres, unless some centre is none."""
    if not window.outputs:
        return slice(0)
    first, step, parts = window.centres
    last, is_lone = first + step * (window.outputs - 1), window.outputs == 1
    is_in_step = is_lone or (step and step % parts == 0)
    if not (is_in_step and first % parts == 0 and first >= 0 and last // parts < window.length):
        return None
    return slice(first // parts, last // parts + 1, max(step // parts, 1))


def _can_interpolate(variable: Any) -> bool:
    if variable.dtype == object:
        # Other calendars have dates of their own classes.
        first = variable[(slice(1),) * variable.ndim].values.ravel()
        times = (datetime.datetime, datetime.timedelta)
        return any(isinstance(each, times) or hasattr(each, "calendar") for each in first)
    return variable.dtype.kind in "iufcmM"


def _interpolated(variable: Any, windows: Mapping[Hashable, Window], angle: centres.Angle) -> Any:
    data, attrs, zone = variable.data, variable.attrs, getattr(variable.dtype, "tz", None)
    if zone is not None:
        data = variable.to_index().tz_convert(None).to_numpy()
    elif not isinstance(variable.dtype, np.dtype):
        data = variable.to_index().to_numpy(np.float64, na_value=np.nan)
    elif fill_values := storage_of(variable).fill_values:
        data = np.where(np.isin(data, np.array(fill_values, data.dtype)), np.nan, data)
        attrs = attrs | {key: np.nan for key in FILL_KEYS if key in attrs}
    for dim, window in windows.items():
        data = centres.at_centres(data, variable.dims.index(dim), window, angle)
    if zone is not None:
        data = pd.DatetimeIndex(data, tz="UTC").tz_convert(zone)
    return xr.Variable(variable.dims, data, attrs)
