"""Arrays of any other library that follows the array API standard."""

from collections.abc import Hashable
from typing import Any

import array_api_compat
import numpy as np
from numpy.typing import NDArray

from acl_ops._backends import array_api
from acl_ops._backends.array_api import Space, editions
from acl_ops._core import dtypes, overlap
from acl_ops._core.operand import Operand
from acl_ops._core.report import Report
from acl_ops._core.task import Arrays, Task
from acl_ops._runtime.arrays import host, numpy, routing
from acl_ops._runtime.arrays.library import WIDE, LibraryKind, check_same_device
from acl_ops._runtime.arrays.routing import Memory
from acl_ops._runtime.kind import Policy, Run, is_on_host, type_name


class StandardKind(LibraryKind):
    def __init__(self, space: Space) -> None:
        super().__init__(space.lacking)
        self.space = space

    def suited_to(self, x: Any) -> "StandardKind":
        xp, device = array_api_compat.array_namespace(x), array_api_compat.device(x)
        can_inspect = editions.edition_of(xp) >= "2023.12"
        info = can_inspect and getattr(xp, "__array_namespace_info__", None)
        lacking = WIDE.difference(info().dtypes(device=device) if info else WIDE)
        return StandardKind(Space(xp, device, lacking, differentiable=True))

    def accept(self, inputs: Arrays) -> Arrays:
        for x in inputs[1:]:
            self._check_belongs("another input", x)
        return inputs

    def constant(self, value: NDArray[Any], like: Any) -> Any:
        dtype = self.space.dtype(dtypes.narrowed(dtypes.name_of(value.dtype), self.lacking))
        return self.space.xp.asarray(value.item(), dtype=dtype, device=self.space.device)

    def likeness(self, x: Any) -> Hashable:
        is_known = _host_views((x,)) and self.describe(x).dtype in dtypes.ITEMSIZE
        return (str(type(x)), x.dtype, str(array_api_compat.device(x))) if is_known else None

    def sample(self, like: Any, ndim: int, dtype: str | None = None) -> Any:
        space = self.suited_to(like).space
        own = space.dtype(dtype) if dtype else like.dtype
        return space.xp.zeros((0,) * ndim, dtype=own, device=space.device)

    def describe(self, x: Any) -> Operand:
        if None in x.shape:
            raise ValueError(f"an array has shape {x.shape}; compute its unknown lengths first")
        return super().describe(x)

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
        check_same_device(name, array_api_compat.device(x), self.space.device)

    def check_writable(self, outs: Arrays, inputs: Arrays) -> None:
        views = _host_views(outs)
        overlap.check_separate([*map(overlap.placed, views)])
        for out, view in zip(outs, views, strict=False):
            # An older NumPy makes all that comes by DLPack read-only, so ask the library.
            if not view.flags.writeable:
                try:
                    out[...] = out
                except ValueError:
                    host.check_writable((view,))

    def memory(self, arrays: Arrays) -> Memory:
        if not _host_views(arrays):
            return Memory(obstacle="its memory cannot be viewed on the host")
        # A result must come back to the same device.
        imported = self.space.xp.from_dlpack(np.empty(1, "i4"))
        if array_api_compat.device(imported) != self.space.device:
            return Memory(obstacle=f"it is on {self.space.device}")
        return routing.HOST

    def prepare_kernels(
        self, task: Task[Any], inputs: Arrays, outs: Arrays | None, policy: Policy
    ) -> Run:
        def make(inputs: Arrays, report: Report | None) -> Arrays:
            results = numpy.KIND.run(task, _host_views(inputs), None, policy, report)
            return tuple(self.space.xp.asarray(np.asarray(y)) for y in results)

        def fill(inputs: Arrays, outs: Any, report: Report | None) -> Any:
            numpy.KIND.run(task, _host_views(inputs), _host_views(outs), policy, report)
            return outs

        can_fill = outs and all(view.flags.writeable for view in _host_views(outs))
        return fill if can_fill else self.assigning(task, make)

    def compute(
        self, task: Task[Any], policy: Policy, inputs: Arrays, report: Report | None
    ) -> Arrays:
        space = self.space._replace(xp=editions.completed(self.space.xp))
        return array_api.run(space, task, inputs, report)

    def waits(self, x: Any) -> bool:
        return bool(_host_views((x,)))


def _host_views(arrays: Arrays) -> Arrays:
    """NumPy views of all the arrays, or of none."""
    try:
        if all(map(is_on_host, arrays)):
            return tuple(map(np.from_dlpack, arrays))
    except (AttributeError, BufferError, RuntimeError, ValueError):
        # Sparse and lazy arrays export nothing, NumPy lacks some dtypes, and a library of the
        # 2022 edition may refuse NumPy's arguments.
        pass
    return ()


KIND = StandardKind(Space(None))
