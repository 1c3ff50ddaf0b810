"""The coordinates of a window operator's results."""

import datetime
from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from xarray.indexes import PandasIndex

from acl_ops._core.geometry import Window
from acl_ops._core.operand import replaced
from acl_ops._runtime.wrappers.xarray import geotransform

_ByName: TypeAlias = dict[Hashable, Any]
#: Units of time that can hold the halves of coarser ones.
_FINER = {"s": "ms", "ms": "us", "us": "ns"}
_LONGEST_REMEMBERED = 1 << 16


def of_windows(x: Any, windows: Mapping[Hashable, Window]) -> tuple[_ByName, _ByName]:
    """New variables and their indexes, given the windows along some dimensions."""
    moved = {dim: w for dim, w in windows.items() if w.stride > 1 or w.outputs != w.length}
    own_indexes = dict(x.xindexes)
    variables: _ByName = {}
    indexes: _ByName = {}
    for name, variable in x.coords.variables.items():
        along, index = {d: moved[d] for d in variable.dims if d in moved}, own_indexes.get(name)
        if not along:
            variables[name] = variable.copy(deep=False)
            geotransform.update(variables[name].attrs, x, moved)
            if index is not None:
                indexes[name] = index
        elif type(index) is PandasIndex and _is_worth_remembering(variable):
            ((dim, window),) = along.items()
            cells = index.index.to_numpy().astype(variable.dtype, copy=False).tobytes()
            indexes[name], found = _remembered(name, dim, cells, variable.dtype, window)
            variables[name] = found.copy(deep=False)
            variables[name].attrs = variable.attrs
        elif (found := _at_windows(variable, along)) is not None:
            variables[name] = found
    for name in own_indexes:
        if name in variables and name not in indexes:
            members = [each for each, index in own_indexes.items() if index is own_indexes[name]]
            found = {each: variables[each] for each in members if each in variables}
            for index, indexed in _reindexed(own_indexes[name], found, moved):
                variables |= index.create_variables(indexed)
                indexes |= dict.fromkeys(indexed, index)
    return variables, indexes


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
    name: Hashable, dim: Hashable, cells: bytes, dtype: np.dtype[Any], window: Window
) -> tuple[Any, Any]:
    """An index and its variable. Making them takes as long as pooling millions of cells."""
    variable = _at_windows(xr.Variable((dim,), np.frombuffer(cells, dtype).copy()), {dim: window})
    index = PandasIndex.from_variables({name: variable}, options={})
    return index, index.create_variables()[name]


def _at_windows(variable: Any, windows: Mapping[Hashable, Window]) -> Any:
    """None for a coordinate that has no value between its cells."""
    cells = {dim: _central_cells(window) for dim, window in windows.items()}
    if None not in cells.values():
        return variable.isel(cells)
    return _interpolated(variable, windows) if _can_interpolate(variable) else None


def _central_cells(window: Window) -> slice | None:
    """The cells at the windows' centres, unless some centre is none."""
    if not window.outputs:
        return slice(0)
    first, last = (window.start(output) + window.span // 2 for output in (0, window.outputs - 1))
    is_cell = window.span % 2 and first >= 0 and last < window.length
    return slice(first, last + 1, window.stride) if is_cell else None


def _can_interpolate(variable: Any) -> bool:
    if variable.dtype == object:
        # Other calendars have dates of their own classes.
        first = variable[(slice(1),) * variable.ndim].values.ravel()
        times = (datetime.datetime, datetime.timedelta)
        return any(isinstance(each, times) or hasattr(each, "calendar") for each in first)
    return variable.dtype.kind in "iufcmM"


def _interpolated(variable: Any, windows: Mapping[Hashable, Window]) -> Any:
    data, zone = variable.data, getattr(variable.dtype, "tz", None)
    if zone is not None:
        data = variable.to_index().tz_convert(None).to_numpy()
    elif not isinstance(variable.dtype, np.dtype):
        data = variable.to_index().to_numpy(np.float64, na_value=np.nan)
    for dim, window in windows.items():
        data = _at_centres(data, variable.dims.index(dim), window)
    if zone is not None:
        data = pd.DatetimeIndex(data, tz="UTC").tz_convert(zone)
    return xr.Variable(variable.dims, data, variable.attrs)


def _at_centres(data: Any, axis: int, window: Window) -> Any:
    """Step from the nearest cell along the line through its neighbour, in halves of a cell."""
    halves = np.arange(window.outputs) * (2 * window.stride) + (
        2 * window.start(0) + window.span - 1
    )
    last = window.length - 1
    near = np.minimum(np.maximum(halves >> 1, 0), last)
    offsets = halves - 2 * near
    # A centre that is a cell reads no neighbour, which might be NaN.
    toward = np.sign(offsets) * min(last, 1)
    inward = np.where((near + toward < 0) | (near + toward > last), -toward, toward)

    def cells(at: NDArray[Any]) -> Any:
        taken = data[(*[slice(None)] * axis, at)]
        is_number = taken.dtype.kind in "iufc"
        return taken.astype(np.result_type(taken.dtype, np.float64)) if is_number else taken

    start = cells(near)
    steps = (offsets * inward).reshape(replaced([1] * data.ndim, [axis], [-1]))
    with np.errstate(invalid="ignore"):
        return start + _halved((cells(near + inward) - start) * steps, steps)


def _halved(distance: Any, steps: NDArray[Any]) -> Any:
    if distance.dtype.kind in "fc":
        return np.where(steps == 0, 0, distance / 2)  # An infinity is no distance from itself.
    finer = _FINER.get(np.datetime_data(distance.dtype)[0]) if distance.dtype.kind == "m" else None
    # Looking for odd ones would compute a lazy coordinate.
    if finer and (not isinstance(distance, np.ndarray) or (distance.astype(np.int64) % 2).any()):
        distance = distance.astype(f"m8[{finer}]")
    return distance / 2
