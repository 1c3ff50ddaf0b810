"""Which variables of a Dataset a window operator applies to, and the Dataset of its results."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

import numpy as np

from acl_ops._core import dtypes
from acl_ops._core.geometry import Window
from acl_ops._runtime.kind import Call
from acl_ops._runtime.wrappers.labelled import check_no_out, naming
from acl_ops._runtime.wrappers.xarray import coordinates, dimensions, grid

_T = TypeVar("_T")


def of_each_variable(function: Callable[[Call], _T], call: Call) -> dict[Hashable, _T]:
    """Apply a function to the same call on each variable that has the windows' dimensions."""
    check_no_out(call)
    results = {}
    for name in _variables_with_windows(call):
        with naming(f"variable {name!r}"):
            results[name] = function(call._replace(inputs=(call.inputs[0][name],)))
    return results


def _variables_with_windows(call: Call) -> list[Hashable]:
    """The names of those that have the call's dimensions. The others must have none of them."""
    (x,) = call.inputs
    dims, names = dimensions.names_in(call, tuple(x.dims)), []
    for name in x.data_vars:
        variable = x.variables[name]
        lacking = [dim for dim in dims if dim not in variable.dims]
        if len(lacking) == len(dims):
            continue
        if lacking or not _is_numeric(variable.dtype):
            fault = f"lacks {lacking[0]!r}" if lacking else f"has dtype {variable.dtype}"
            raise ValueError(
                f"a variable must be numeric and have all of the dimensions {dims}, or have none "
                f"of them, but {name!r} {fault}; pass x.drop_vars({name!r}), or make it a "
                f"coordinate with x.set_coords({name!r})"
            )
        names.append(name)
    if not names:
        raise ValueError(f"no data variable of x has the dimensions {dims}; name those of one")
    return names


def _is_numeric(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtypes.name_of(dtype) in dtypes.ITEMSIZE


def part_of(x: Any, names: Any) -> Any:
    """`x[names]`, which knows the spatial dimensions that rioxarray was told of."""
    part = x[names]
    grid.copy_spatial_dims(x, part)
    return part


def with_results(x: Any, results: Mapping[Hashable, Any], moved: Mapping[Hashable, Window]) -> Any:
    """`x` with these variables for its own, given the windows of the dimensions that change."""
    coords, indexes = coordinates.of_windows(x, moved)
    variables = {
        name: results.get(name, x.variables[name]).copy(deep=False) for name in x.data_vars
    }
    variables |= coords
    for name, variable in variables.items():
        if not (variable.ndim or grid.POSITIONS.isdisjoint(x.variables[name].attrs)):
            variable.attrs = _moved_grid_mapping(x, name, moved)
    for name, variable in coords.items():
        # The bounds of the old cells, taken at the new centres, would be too narrow or too wide.
        if not moved.keys().isdisjoint(variable.dims):
            variable.encoding = {k: v for k, v in variable.encoding.items() if k != "bounds"}
            if (bounds := _reference(x.variables[name], "bounds")) in coords:
                variables.pop(bounds, None)
    attrs = dict(x.attrs)
    grid.move_raster(attrs, x, moved)
    # Unlike the constructor, this aligns nothing again, and suits subclasses and a DataTree's view.
    result = x._replace_with_new_dims(variables, coords.keys() & variables.keys(), attrs, indexes)
    result.encoding = {k: v for k, v in x.encoding.items() if k == "grid_mapping"}
    grid.copy_spatial_dims(x, result)
    return result


def _moved_grid_mapping(
    x: Any, name: Hashable, moved: Mapping[Hashable, Window]
) -> dict[Hashable, Any]:
    """The attributes of a scalar variable, for the grid of the variables that refer to it."""
    users = [each for each in x.data_vars if _reference(x.variables[each], "grid_mapping") == name]
    rasters, attrs = part_of(x, users) if users else x, dict(x.variables[name].attrs)
    grid.move_raster(attrs, rasters, {dim: moved[dim] for dim in moved if dim in rasters.dims})
    return attrs


def _reference(variable: Any, key: str) -> str | None:
    """The name of another variable, which decoding may have moved out of the attributes."""
    name = variable.attrs.get(key, variable.encoding.get(key))
    return name if isinstance(name, str) else None
