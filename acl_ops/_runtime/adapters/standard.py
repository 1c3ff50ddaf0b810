"""Arrays of any other library that follows the array API standard."""

from typing import Any

import array_api_compat
import numpy as np
from numpy.typing import NDArray

from acl_ops._backends.array_api import Space
from acl_ops._core import dtypes
from acl_ops._core.report import Report
from acl_ops._core.tasks import Task
from acl_ops._runtime.adapters import foreign, host
from acl_ops._runtime.adapters.base import Adapter, Arrays, type_name

_DLPACK_CPU = 1


class StandardAdapter(foreign.ForeignAdapter):
    def __init__(self, space: Space) -> None:
        super().__init__(space.missing)
        self.space = space

    def suited_to(self, x: Any) -> Adapter:
        xp, device = array_api_compat.array_namespace(x), array_api_compat.device(x)
        # Inspection came with the standard's 2023 edition.
        info = getattr(xp, "__array_namespace_info__", None)
        missing = foreign.WIDE.difference(info().dtypes(device=device) if info else foreign.WIDE)
        return StandardAdapter(Space(xp, device, missing, differentiable=True))

    def accept(self, inputs: Arrays) -> Arrays:
        for x in inputs[1:]:
            self._check_belongs("the second input", x)
        return inputs

    def constant(self, value: NDArray[Any], like: Any) -> Any:
        dtype = self.space.dtype(self.narrowed(dtypes.name_of(value.dtype)))
        return self.space.xp.asarray(value.item(), dtype=dtype, device=self.space.device)

    def shape_of(self, x: Any) -> tuple[int, ...]:
        if None in x.shape:
            raise ValueError(f"an array has shape {x.shape}; compute its unknown lengths first")
        return tuple(x.shape)

    def check_out_type(self, out: Any) -> None:
        self._check_belongs("out", out)
        if not hasattr(type(out), "__setitem__") or not array_api_compat.is_writeable_array(out):
            raise TypeError(f"out is a {type_name(out)}, which is immutable; use the result")

    def _check_belongs(self, name: str, x: Any) -> None:
        xp = self.space.xp
        if not hasattr(x, "__array_namespace__") or array_api_compat.array_namespace(x) is not xp:
            raise TypeError(
                f"{name} must be an array of {xp.__name__}, like the first input, "
                f"got {type_name(x)}"
            )
        foreign.check_same_device(name, array_api_compat.device(x), self.space.device)

    def check_writable(self, outs: Arrays, inputs: Arrays) -> None:
        if views := _host_views(outs):
            host.ADAPTER.check_writable(views, ())

    def obstacle(self, arrays: Arrays) -> str | None:
        views = _host_views(arrays)
        if not views:
            return "its memory cannot be viewed on the host"
        # A result must come back to the same device.
        if (
            array_api_compat.device(self.space.xp.from_dlpack(np.empty(1, "i4")))
            != self.space.device
        ):
            return f"it is on {self.space.device}"
        return None

    def run_on_host(
        self,
        task: Task,
        inputs: Arrays,
        outs: Arrays | None,
        backend: str,
        report: Report | None,
        threads: int,
    ) -> Arrays:
        targets = outs and _host_views(outs)
        results = host.ADAPTER.run(task, _host_views(inputs), targets, backend, report, threads)
        return outs or tuple(self.space.xp.from_dlpack(np.asarray(result)) for result in results)

    def run_in_namespace(self, task: Task, inputs: Arrays, report: Report | None) -> Arrays:
        return foreign.compute(self.space, task, inputs, report)

    def waits(self, x: Any) -> bool:
        return bool(_host_views((x,)))


def _host_views(arrays: Arrays) -> Arrays:
    """NumPy views of all the arrays, or of none."""
    try:
        if all(x.__dlpack_device__()[0] == _DLPACK_CPU for x in arrays):
            return tuple(map(np.from_dlpack, arrays))
    except (AttributeError, BufferError, RuntimeError):
        pass  # Sparse and lazy arrays export nothing, and NumPy lacks some dtypes.
    return ()


ADAPTER = StandardAdapter(Space(None))
