"""pandas and xarray objects, arrays with units, and all else that has `__array_ufunc__`.

Only their own library knows how to align labels and convert units, so it gets the call.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from acl_ops._core import dtypes
from acl_ops._core.errors import BackendError
from acl_ops._core.report import Report
from acl_ops._core.tasks import Floor, Logical, Operand, Task
from acl_ops._runtime.adapters import host
from acl_ops._runtime.adapters.base import Adapter, Arrays, library_of, type_name

_UFUNCS = ("floor", "logical_and", "logical_not", "logical_or")
_UNWRAPPING = {
    "pandas": "x.to_numpy()",
    "xarray": "x.data, which stays lazy if it is,",
    "pint": "x.magnitude",
    "astropy": "x.value",
}


class _Opaque(Operand):
    """An object with no one numeric dtype, such as a table of mixed columns."""

    @property
    def nbytes(self) -> int:
        return 0


class LabelledAdapter(Adapter):
    def admits(self, other: Adapter) -> bool:
        return other is host.ADAPTER

    def accept(self, inputs: Arrays) -> Arrays:
        if len({_owner(x) for x in inputs} - {"numpy"}) > 1:
            raise TypeError(
                f"the inputs are a {type_name(inputs[0])} and a {type_name(inputs[1])}; "
                "convert one to the other's library"
            )
        return tuple(np.asarray(x) if _owner(x) == "numpy" else x for x in inputs)

    def constant(self, value: NDArray[Any], like: Any) -> Any:
        return value.item()

    def describe(self, x: Any) -> Operand:
        x = np.asarray(x) if isinstance(x, int | float | complex) else x
        # Asking the class keeps a column named "shape" or "dtype" out of it.
        shape = tuple(x.shape) if hasattr(type(x), "shape") else ()
        is_table = library_of(type(x)) == "pandas" and len(shape) == 2
        names = {
            _name(dtype) for dtype in (x.dtypes if is_table else [getattr(x, "dtype", object)])
        }
        dtype = ", ".join(sorted(names))
        return Operand(shape, dtype) if dtype in dtypes.ITEMSIZE else _Opaque(shape, dtype)

    def check_out_type(self, out: Any) -> None:
        if not hasattr(type(out), "__array_ufunc__"):
            raise TypeError(f"out must be an array that NumPy's ufuncs take, got {type_name(out)}")

    def check_writable(self, outs: Arrays, inputs: Arrays) -> None:
        if isinstance(outs[0], np.ndarray):
            host.ADAPTER.check_writable((np.asarray(outs[0]),), ())

    def choose_backend(self, task: Task, inputs: Arrays, forced: str | None) -> str:
        if forced not in (None, "array_api"):
            x = _labelled(inputs)
            raise BackendError(
                f"backend={forced!r} cannot reach a {type_name(x)}; pass {_unwrapping(x)} instead"
            )
        return "array_api"

    def run(
        self,
        task: Task,
        inputs: Arrays,
        outs: Arrays | None,
        forced: str | None,
        report: Report | None,
    ) -> Arrays:
        backend = self.choose_backend(task, inputs, forced)
        ufunc = getattr(np, f"logical_{task.op}" if isinstance(task, Logical) else "floor")
        if report:
            report.backend, report.kernel = backend, _owner(_labelled(inputs))
        return (ufunc(*inputs, out=outs) if outs else ufunc(*inputs),)


def check_operator(name: str, inputs: Arrays) -> None:
    if name not in _UFUNCS:
        x = _labelled(inputs)
        raise TypeError(
            f"{name} would drop the labels or units of a {type_name(x)}; pass {_unwrapping(x)} "
            "and wrap the result yourself"
        )


def unchecked_task(name: str, inputs: Arrays) -> Task:
    """A task with no outputs: shapes broadcast by label, so only the library can tell them."""
    operands = tuple(map(ADAPTER.describe, inputs))
    op: Any = name.removeprefix("logical_")
    return Floor(operands, ()) if name == "floor" else Logical(operands, (), op)


def _owner(x: Any) -> str:
    """The library that first gave `x`'s class its `__array_ufunc__`."""
    owners = [library_of(base) for base in type(x).__mro__ if vars(base).get("__array_ufunc__")]
    return next((owner for owner in reversed(owners) if owner != "numpy"), "numpy")


def _labelled(inputs: Arrays) -> Any:
    return next((x for x in inputs if _owner(x) != "numpy"), inputs[0])


def _unwrapping(x: Any) -> str:
    return _UNWRAPPING.get(_owner(x), "np.asarray(x)")


def _name(dtype: Any) -> str:
    return dtypes.name_of(dtype) if isinstance(dtype, np.dtype) else str(dtype)


ADAPTER = LabelledAdapter()
