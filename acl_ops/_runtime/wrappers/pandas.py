"""pandas' Series and DataFrame: `focal` runs down their index, and keeps their labels."""

import reprlib
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from acl_ops._core import dtypes
from acl_ops._core.op import Op
from acl_ops._core.operand import Operand, replaced
from acl_ops._core.report import Report
from acl_ops._core.task import Arrays
from acl_ops._runtime import calls, plans
from acl_ops._runtime.kind import Call, Outline, Prepared
from acl_ops._runtime.operators import Operator, Request
from acl_ops._runtime.wrappers.labelled import LabelledKind, check_no_out, naming

_T = TypeVar("_T")


class PandasKind(LabelledKind):
    """pandas' objects. All calls but those of `focal` go to the base."""

    def dtypes_of(self, x: Any) -> list[Any]:
        return [*map(_numpy_dtype, _dtypes(x))]

    def outline(self, call: Call) -> Outline:
        if not _is_focal(call):
            return super().outline(call)
        check_no_out(call)
        (x,), operator = call.inputs, _down_the_index(call.operator)

        def of_part(part: Any, dtype: Any) -> Outline:
            cells = _cells(part, dtype)
            kind, inner = calls.accept(operator, (cells,), call.options, None, call.backend)
            return kind.outline(inner)

        outlines = _of_each_part(of_part, x)
        names = ", ".join(sorted({each.outputs[0].dtype for each in outlines}))
        return outlines[0]._replace(outputs=(Operand(x.shape, names),))

    def prepare_call(self, call: Call) -> Prepared:
        if not _is_focal(call):
            return super().prepare_call(call)
        check_no_out(call)
        operator, _, options, _, backend = plans.unplanned(self, call)
        on_part = partial(_columns, _down_the_index(operator), options, backend)

        def run(inputs: Arrays, outs: Arrays | None, report: Report | None) -> Arrays:
            return (_labelled(_of_each_part(on_part, *inputs), *inputs),)

        return Prepared(run, operands=())


def _is_focal(call: Call) -> bool:
    return call.operator.name == "focal" and isinstance(call.inputs[0], pd.Series | pd.DataFrame)


def _of_each_part(function: Callable[[Any, Any], _T], x: Any) -> list[_T]:
    """Call a function on a table and its dtype, or if it has several on each of its columns."""
    if len(own := _dtypes(x)) < 2:
        return [function(x, next(iter(own), np.dtype(float)))]
    results = []
    for label, column in x.items():
        with naming(f"column {label!r}"):
            results.append(function(column, column.dtype))
    return results


def _columns(
    operator: Operator, options: tuple[Any, ...], backend: str | None, x: Any, dtype: Any
) -> Any:
    """The result for a table of one dtype: one array, or a dict of nullable columns."""
    result = calls.run(operator, (_cells(x, dtype),), options, None, backend)
    if not isinstance(result, np.ma.MaskedArray):
        return result
    nullable = partial(_nullable, in_arrow=isinstance(dtype, pd.ArrowDtype))
    return nullable(result) if x.ndim == 1 else dict(enumerate(map(nullable, result.T)))


def _labelled(parts: list[Any], x: Any) -> Any:
    # Columns go by position, since their labels may repeat.
    data = dict(enumerate(parts)) if parts[1:] else parts[0]
    result = x._constructor(data, index=x.index, copy=False)
    if x.ndim == 2:
        result.columns = x.columns
    return result.__finalize__(x)


def _dtypes(x: Any) -> set[Any]:
    return {*x.dtypes} if isinstance(x, pd.DataFrame) else {getattr(x, "dtype", object)}


def _numpy_dtype(dtype: Any) -> Any:
    """The dtype of the cells that are not `pd.NA`."""
    return getattr(dtype, "numpy_dtype", dtype)


def _cells(x: Any, dtype: Any) -> NDArray[Any]:
    """The array of a table of one dtype. If that is nullable, the array is masked."""
    plain = _numpy_dtype(dtype)
    if not (isinstance(plain, np.dtype) and dtypes.name_of(plain) in dtypes.ITEMSIZE):
        raise TypeError(
            f"x must hold bools, integers or floats, got dtype {dtype}; convert it with "
            "x.convert_dtypes() or x.astype(float), or pass x.select_dtypes('number')"
        )
    if plain is dtype:
        return np.asarray(x.to_numpy())
    return np.ma.MaskedArray(x.to_numpy(plain, na_value=plain.type(0).item()), x.isna().to_numpy())


def _nullable(column: Any, in_arrow: bool) -> Any:
    """A masked array as one of pandas' own, which has `pd.NA` for the masked cells."""
    result = pd.array(column.data, f"{column.dtype}[pyarrow]" if in_arrow else None, copy=False)
    if column.mask.any():
        result[column.mask] = pd.NA
    return result


@cache
def _down_the_index(operator: Operator) -> Operator:
    """`focal`, with windows along the first axis alone."""
    place = operator.axes_option
    assert place is not None

    def build(request: Request, *options: Any) -> Op:
        _check_one_axis(options[0])
        axes = options[place]
        if axes is None or (isinstance(axes, str) and axes == "index"):
            options = replaced(options, [place], [0])
        op = operator.build(request, *options)
        if op.axes != (0,):
            raise ValueError(
                f"focal runs down the index of a table, so axes must be None or 0, got {op.axes}; "
                "pass x.T to run along its rows, or x.to_numpy() to run along both axes"
            )
        return op

    return operator.with_builder(build)


def _check_one_axis(window: Any) -> None:
    if hasattr(window, "shape"):
        is_for_one, shown = len(window.shape) < 2, f"shape {tuple(window.shape)}"
    else:
        items = window[:2] if isinstance(window, list | tuple | range) else [window]
        is_for_one = len(items) == 1 and not isinstance(items[0], list | tuple | np.ndarray)
        shown = reprlib.repr(window)
    if not is_for_one:
        raise ValueError(
            "focal runs down the index of a table, so window must be one size, or a footprint as "
            f"an array of one dimension, got {shown}; pass x.to_numpy() to run along both axes"
        )


KIND = PandasKind()
