"""Data frames, xarray's Dataset, arrays with units, and all else that has `__array_ufunc__`.

Only their own library knows how to align labels and convert units, so it gets the call.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acl_ops._core import dtypes
from acl_ops._core.errors import BackendError
from acl_ops._core.op import Op
from acl_ops._core.operand import Operand
from acl_ops._core.report import Report
from acl_ops._core.task import Arrays
from acl_ops._runtime.arrays import host
from acl_ops._runtime.kind import (
    Call,
    Kind,
    Outline,
    Prepared,
    is_data_frame,
    library_of,
    mixing_error,
    type_name,
)
from acl_ops._runtime.operators import Request

_UNWRAPPING = {
    "pandas": "x.to_numpy()",
    "polars": "x.to_numpy()",
    "xarray": "x.data",
    "pint": "x.magnitude",
    "astropy": "x.value",
}


class _Opaque(Operand):
    """An object with no one numeric dtype, such as a table of mixed columns."""

    @property
    def nbytes(self) -> int:
        return 0


class LabelledKind(Kind):
    admits_numpy = True

    def accept(self, inputs: Arrays) -> Arrays:
        first = _labelled(inputs)
        for x in inputs:
            if _owner(x) not in ("numpy", _owner(first)):
                raise mixing_error(first, x)
        return tuple(np.asarray(x) if _owner(x) == "numpy" else x for x in inputs)

    def constant(self, value: NDArray[Any], like: Any) -> Any:
        return value.item()

    def describe(self, x: Any) -> Operand:
        x = np.asarray(x) if isinstance(x, int | float | complex) else x
        # Asking the class keeps a column named "shape" or "dtype" out of it.
        shape = tuple(x.shape) if hasattr(type(x), "shape") else ()
        dtype = ", ".join(sorted({*map(_name, self.dtypes_of(x))}))
        return Operand(shape, dtype) if dtype in dtypes.ITEMSIZE else _Opaque(shape, dtype)

    def dtypes_of(self, x: Any) -> list[Any]:
        """Its dtype, or those of its columns."""
        return [getattr(x, "dtype", object)]

    def check_item(self, x: Any) -> None:
        if hasattr(type(x), "units") or hasattr(type(x), "unit"):
            raise TypeError(
                f"a list would drop the units of the {type_name(x)} in it; convert the items to "
                f"one unit, and pass {_unwrapping(x)} of each"
            )

    def outline(self, call: Call) -> Outline:
        op, ufunc = self._validate(call)
        # Only their library knows how labels align, so ask it.
        return Outline(op, (self.describe(ufunc(*call.inputs)),), "array_api")

    def prepare_call(self, call: Call) -> Prepared:
        _, ufunc = self._validate(call)

        def run(inputs: Arrays, outs: Arrays | None, report: Report | None) -> Arrays:
            if report:
                report.backend, report.kernel = "array_api", _owner(_labelled(inputs))
            return (ufunc(*inputs, out=outs) if outs else ufunc(*inputs),)

        return Prepared(run, tuple(map(self.describe, call.inputs)))

    def _validate(self, call: Call) -> tuple[Op, np.ufunc]:
        operator, x, out = call.operator, _labelled(call.inputs), call.out
        if operator.ufunc is None:
            raise TypeError(
                f"{operator.name} would drop the labels or units of a {type_name(x)}; "
                f"pass {_unwrapping(x)} and wrap the result yourself"
            )
        op = operator.build(Request(tuple(map(self.describe, call.inputs))), *call.options)
        if out is not None and not hasattr(type(out), "__array_ufunc__"):
            raise TypeError(f"out must be an array that NumPy's ufuncs take, got {type_name(out)}")
        if isinstance(out, np.ndarray):
            host.check_writable((np.asarray(out),))
        if call.backend not in (None, "array_api"):
            raise BackendError(
                f"backend={call.backend!r} cannot reach a {type_name(x)}; "
                f"pass {_unwrapping(x)} instead"
            )
        return op, operator.ufunc


def check_no_out(call: Call) -> None:
    """Refuse an `out` for a call on a table or a Dataset, whose results may be many arrays."""
    if call.out is not None:
        raise TypeError(
            f"out cannot be used with {call.operator.name} of a {type_name(call.inputs[0])}, got "
            f"a {type_name(call.out)}; assign the result instead"
        )


@contextmanager
def naming(part: str) -> Iterator[None]:
    """Have an error in a call on one column or variable say which that is."""
    try:
        yield
    except (TypeError, ValueError, BackendError) as error:
        error.args = (f"{error} (in {part})",)
        raise


def _owner(x: Any) -> str:
    """The library that first gave `x`'s class its `__array_ufunc__` or its columns."""
    owners = [
        library_of(base)
        for base in type(x).__mro__
        if vars(base).get("__array_ufunc__") or is_data_frame(base)
    ]
    return next((owner for owner in reversed(owners) if owner != "numpy"), "numpy")


def _labelled(inputs: Arrays) -> Any:
    return next((x for x in inputs if _owner(x) != "numpy"), inputs[0])


def _unwrapping(x: Any) -> str:
    if hasattr(type(x), "data_vars"):
        return "x[name], one DataArray at a time,"
    if hasattr(type(x), "collect"):  # A lazy data frame.
        return "x.collect().to_numpy()"
    if hasattr(type(x), "unmasked"):  # astropy's Masked, whose values may have units too.
        return "np.ma.MaskedArray(np.asarray(x.unmasked), x.mask)"
    return _UNWRAPPING.get(_owner(x), "np.asarray(x)")


def _name(dtype: Any) -> str:
    return dtypes.name_of(dtype) if isinstance(dtype, np.dtype) else str(dtype)


KIND = LabelledKind()
