"""xarray's DataArray and Dataset: calls on their data, and labels for the results."""

import math
import pickle
from collections.abc import Callable, Hashable
from functools import cache, partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from acl_ops._core import dtypes
from acl_ops._core.op import Op
from acl_ops._core.report import Report
from acl_ops._core.task import Arrays
from acl_ops._runtime import calls, plans, selection
from acl_ops._runtime.kind import Call, Outline, Prepared
from acl_ops._runtime.operators import Operator, Request
from acl_ops._runtime.wrappers.labelled import LabelledKind, naming
from acl_ops._runtime.wrappers.xarray import (
    attributes,
    coordinates,
    datasets,
    dimensions,
    grid,
    packing,
)
from acl_ops._runtime.wrappers.xarray.storage import CellStorage, storage_of


class XarrayKind(LabelledKind):
    """xarray's arrays. A Variable, and all that only ufuncs can do, go to the base."""

    def signature(self, arrays: Arrays) -> Hashable:
        # The call on the data is looked up in its turn, so their kind and layout are not here.
        facts: tuple[Any, ...] = ()
        for x in arrays:
            if isinstance(x, xr.DataArray):
                facts += type(x), _facts(x.variable)
            elif isinstance(x, xr.Dataset):
                facts += type(x), tuple((name, _facts(x.variables[name])) for name in x.data_vars)
            else:
                return None
        return facts

    def constant(self, value: NDArray[Any], like: Any) -> Any:
        return value if isinstance(like, xr.DataArray) else super().constant(value, like)

    def check_item(self, x: Any) -> None:
        if _is_encoded(x):
            raise TypeError(
                "a list would drop the fill value and packing of the DataArrays in it; "
                "join them with xarray.concat"
            )

    def held(self, x: Any) -> Any:
        return x.data if isinstance(x, xr.DataArray) else x

    def holding(self, x: Any, data: Any) -> Any:
        result = x.copy(deep=False, data=data)
        grid.copy_spatial_dims(x, result)
        return result

    def outline(self, call: Call) -> Outline:
        if _has_windows_on_dataset(call):
            first, *_ = datasets.of_each_variable(self.outline, call).values()
            names = tuple((first.dims or ())[axis] for axis in first.op.axes)
            outputs = (self.describe(call.inputs[0]),) * len(first.outputs)
            return first._replace(outputs=outputs, dims=None, named_axes=names)
        if not self._unwraps(call):
            return super().outline(call)
        op, request = self._build(call)
        count = len(_Runner(call, op, request).results)
        found: list[Outline] = []

        def stand_ins(*data: Any) -> Arrays:
            operator, options = _fixed(call.operator), (pickle.dumps(op).hex(),)
            kind, inner = calls.accept(operator, data, options, _data_of(call.out), call.backend)
            found.append(kind.outline(inner))
            return tuple(np.broadcast_to(False, y.shape) for y in found[0].outputs)

        inputs = tuple(map(_unloaded, call.inputs))
        if len(inputs) == 1:
            stand_ins(inputs[0].data)
        else:
            _aligned(stand_ins, inputs, count)
        return found[0]._replace(op=op, dims=request.dims if dimensions.are_named(call) else None)

    def prepare_call(self, call: Call) -> Prepared:
        if _has_windows_on_dataset(call):
            runners = datasets.of_each_variable(self._runner, plans.unplanned(self, call))
            return Prepared(partial(_on_dataset, runners), operands=())
        if not self._unwraps(call):
            prepared, (x, *others) = super().prepare_call(call), call.inputs
            is_one_dataset = isinstance(x, xr.Dataset) and not others and call.out is None
            if is_one_dataset and any(map(_is_encoded, x.values())):
                return Prepared(partial(_on_each_variable, call.operator), operands=())
            return prepared
        return Prepared(self._runner(call).run, operands=())

    def _runner(self, call: Call) -> "_Runner":
        return _Runner(call, *self._build(call))

    def _unwraps(self, call: Call) -> bool:
        if not all(isinstance(x, xr.DataArray | np.ndarray) for x in call.inputs):
            return False
        if call.operator.ufunc is None:
            return True
        # A ufunc also takes objects, and casts into any NumPy array, but knows no fill value.
        casts = isinstance(call.out, np.ndarray) and not any(map(_is_encoded, call.inputs))
        return not casts and all(self.describe(x).dtype in dtypes.ITEMSIZE for x in call.inputs)

    def _build(self, call: Call) -> tuple[Op, Request]:
        dims = dimensions.of_result(call.inputs)
        request = Request(tuple(map(self.describe, call.inputs)), dims=dims)
        request.nodata = storage_of(call.inputs[0]).nodata
        if hasattr(call.out, "dtype"):
            request.out_dtype = self.describe(call.out).dtype
        op = call.operator.op_for(request, dimensions.numbered_options(call, dims))
        for out in call.out if isinstance(call.out, tuple | list) else (call.out,):
            if isinstance(out, xr.DataArray) and out.dims != dims:
                raise ValueError(f"out must have the dimensions {dims}, got {out.dims}")
        return op, request


class _Runner:
    """Runs a validated call on any inputs of one signature."""

    def __init__(self, call: Call, op: Op, request: Request) -> None:
        operator, dims = call.operator, request.dims or ()
        self._operator, self._backend = _fixed(operator), call.backend
        self._options = (pickle.dumps(op).hex(),)
        self._has_one_out = not isinstance(call.out, tuple | list)
        #: The input that the results take after.
        self._first = [isinstance(x, xr.DataArray) for x in call.inputs].index(True)
        windows, window_dims = op.windows(request.inputs), [dims[axis] for axis in op.axes]
        #: The windows of the dimensions whose grid changes.
        self.moved = {
            dim: window
            for dim, window in zip(window_dims, windows, strict=True)
            if window.stride > 1 or window.outputs != window.length
        }

        #: For each input, the fill values to replace, and the one that replaces them.
        self._replacements: list[tuple[list[float], float]] = []
        sources = []
        for x, (_, dtype) in zip(call.inputs, request.inputs, strict=True):
            source = storage_of(x)
            unsafe = attributes.unsafe_fill_values(operator, op, source, dtype)
            kept = next((value for value in source.fill_values if value not in unsafe), math.nan)
            self._replacements.append((unsafe, kept))
            sources.append(source._replace(fill_values=(kept,)) if unsafe else source)
        self._replaces = any(unsafe for unsafe, _ in self._replacements)

        self.results = []
        results = op.result_dtypes(*(x.dtype for x in request.inputs))
        for quantity, dtype in zip(attributes.quantities(operator, op), results, strict=False):
            packed = packing.of_result(quantity, op, windows, sources, window_dims)
            self.results.append(
                attributes.ResultAttributes(operator, op, quantity, dtype, sources, packed)
            )

    def run(self, inputs: Arrays, outs: Arrays | None, report: Report | None) -> Arrays:
        out = outs[0] if outs and self._has_one_out else outs
        first = inputs[self._first]
        if len(inputs) == 1:
            results = tuple([self._labelled(first, y) for y in self.variables(first, out)])
        else:
            on_data = partial(self._on_data, _data_of(out))
            results = _aligned(on_data, self._with_safe_fill(inputs), len(self.results))
            for result, labels in zip(results, self.results, strict=True):
                result.attrs = labels.attrs(result.attrs)
                result.encoding = labels.encoding(first.encoding)
        for result in results:
            grid.copy_spatial_dims(first, result)
        return tuple(map(_received, outs, results)) if outs else results

    def variables(self, x: Any, out: Any = None) -> list[Any]:
        """The results for one DataArray, with their attributes but no coordinates."""
        variables, given = [], x.variable
        results = self._on_data(_data_of(out), self._with_safe_fill((x,))[0].data)
        for y, labels in zip(results, self.results, strict=True):
            attrs = labels.attrs(given.attrs)
            grid.move_raster(attrs, x, self.moved)
            variables.append(xr.Variable(given.dims, y, attrs, labels.encoding(given.encoding)))
        return variables

    def _with_safe_fill(self, inputs: Arrays) -> Arrays:
        return tuple(map(_replaced, inputs, self._replacements)) if self._replaces else inputs

    def _on_data(self, out: Any, *data: Any) -> Arrays:
        if self._operator.ufunc and out is None and not self._backend and not _can_mix(data):
            return (self._operator.ufunc(*data),)
        results = calls.run(self._operator, data, self._options, out, self._backend)
        return results if len(self.results) > 1 else (results,)

    def _labelled(self, x: Any, variable: Any) -> Any:
        coords, indexes = coordinates.of_windows(x, self.moved)
        # The usual constructor would check and copy the coordinates, at several times the cost.
        return type(x)(variable, coords, name=x.name, indexes=indexes, fastpath=True)


def _facts(variable: Any) -> Hashable:
    return variable.dims, variable.shape, variable.dtype, storage_of(variable)


def _has_windows_on_dataset(call: Call) -> bool:
    return isinstance(call.inputs[0], xr.Dataset) and call.operator.has_windows


def _on_dataset(
    runners: dict[Hashable, _Runner], inputs: Arrays, outs: Arrays | None, report: Report | None
) -> Arrays:
    """Run a window operator on the variables that have runners, for a Dataset of each result."""
    (x,), found = inputs, []
    for name, runner in runners.items():
        with naming(f"variable {name!r}"):
            found.append(runner.variables(datasets.part_of(x, name)))
    return tuple(
        datasets.with_results(x, dict(zip(runners, results, strict=True)), runner.moved)
        for results in zip(*found, strict=True)
    )


def _is_encoded(x: Any) -> bool:
    """Whether it is a DataArray with a fill value or a packing."""
    return isinstance(x, xr.DataArray) and storage_of(x) != CellStorage()


def _on_each_variable(
    operator: Operator, inputs: Arrays, outs: Arrays | None, report: Report | None
) -> Arrays:
    """Run a pointwise operator on a Dataset, so that each variable's attributes count."""
    (dataset,) = inputs
    return (dataset.assign({name: operator.function(x) for name, x in dataset.items()}),)


def _replaced(x: Any, replacement: tuple[list[float], float]) -> Any:
    """`x` with one fill value in place of some others. NaN turns integers into floats."""
    unsafe, kept = replacement
    for value in unsafe:
        x = x.where(x != value) if math.isnan(kept) else x.where(x != value, x.dtype.type(kept))
    return x


def _aligned(function: Callable[..., Arrays], inputs: Arrays, count: int) -> Arrays:
    """Call a pointwise function as xarray calls a ufunc."""

    def on_aligned(*data: Any) -> Any:
        # A scalar can join any kind of array, unlike an array of no dimensions.
        results = function(*(x[()] if type(x) is np.ndarray and not x.ndim else x for x in data))
        return results if count > 1 else results[0]

    results = xr.apply_ufunc(
        on_aligned,
        *inputs,
        output_core_dims=[()] * count,
        join=xr.get_options()["arithmetic_join"],
        dask="allowed",
        keep_attrs=True,  # Else the coordinates would lose theirs too.
    )
    return tuple(results) if count > 1 else (results,)


def _received(out: Any, result: Any) -> Any:
    if not isinstance(out, xr.DataArray):
        return result
    out.data = result.data  # Those of a file may have been read into a temporary.
    out.coords.update(result.coords)
    attributes.hand_over(result, out)
    return out


def _data_of(out: Any) -> Any:
    if isinstance(out, tuple | list):
        return tuple(map(_data_of, out))
    return out.data if isinstance(out, xr.DataArray) else out


def _unloaded(x: Any) -> Any:
    """`x` with a stand-in for its NumPy data, which may still be in their file."""
    if isinstance(x, xr.DataArray) and x.ndim and type(x.variable[:0].data) is np.ndarray:
        return x.copy(deep=False, data=np.broadcast_to(np.empty((), x.dtype), x.shape))
    return x


def _can_mix(data: Arrays) -> bool:
    try:
        selection.select([x for x in data if not isinstance(x, np.generic)])
    except TypeError:
        return False
    return True


@cache
def _fixed(operator: Operator) -> Operator:
    """The same operator, whose one option is its pickled Op."""
    return operator.with_builder(lambda _, pickled: pickle.loads(bytes.fromhex(pickled)))


KIND = XarrayKind()
