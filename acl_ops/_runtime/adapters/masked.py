"""NumPy's masked arrays, as tasks on their data and on their masks."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acl_ops._core import dtypes
from acl_ops._core.report import Report
from acl_ops._core.tasks import Elementwise, Morphology, Operand, Pool, Sobel, Task
from acl_ops._runtime.adapters import host, partials
from acl_ops._runtime.adapters.base import Adapter, Arrays, type_name


class MaskedAdapter(host.HostAdapter):
    def admits(self, other: Adapter) -> bool:
        return other is host.ADAPTER

    def accept(self, inputs: Arrays) -> Arrays:
        return tuple(map(np.asanyarray, inputs))

    def adjust(self, task: Task) -> Task:
        if isinstance(task, Pool):
            return task._replace(count_padding=task.count_padding_if_masked)
        return task

    def check_out_type(self, out: Any) -> None:
        if not isinstance(out, np.ma.MaskedArray):
            raise TypeError(
                f"out must be a masked array, to hold the result's mask, got {type_name(out)}"
            )

    def check_writable(self, outs: Arrays, inputs: Arrays) -> None:
        super().check_writable(tuple(map(np.asarray, outs)), inputs)
        for out in outs:
            if out.hardmask:
                raise ValueError("out has a hard mask, which cannot be replaced; soften it first")
            if (mask := mask_of(out)) is not None and not mask.flags.writeable:
                raise ValueError("out has a read-only mask; pass an array whose mask is writable")

    def run(
        self,
        task: Task,
        inputs: Arrays,
        outs: Arrays | None,
        forced: str | None,
        report: Report | None,
        threads: int = 0,
    ) -> Arrays:
        def run(step: Task, *arrays: NDArray[Any]) -> Arrays:
            results = host.ADAPTER.run(step, arrays, None, forced, report, threads)
            return tuple(map(np.asarray, results))

        data = tuple(map(np.asarray, inputs))
        masks = [mask for mask in map(mask_of, inputs) if mask is not None]
        mask: Any = np.ma.nomask
        if not masks or not task.outputs[0].size:
            results = run(task, *data)
        elif isinstance(task, Elementwise):
            results = run(task, *data)
            mask = np.broadcast_to(reduce(np.logical_or, masks), task.outputs[0].shape)
        else:
            results, mask = _over_windows(task, data[0], masks[0], run)
            if report:
                report.copied_bytes += 0 if isinstance(task, Sobel) else data[0].nbytes
        if outs is None:
            source = next(x for x in inputs if isinstance(x, np.ma.MaskedArray))
            return tuple(_wrap(result, mask, source) for result in results)
        mask = mask.copy()  # It may be an input's, and that input an out.
        for out, result in zip(outs, results, strict=True):
            np.copyto(np.asarray(out), result)
            out.mask = mask
            if report:
                report.copied_bytes += result.nbytes
        return outs


def mask_of(x: Any) -> NDArray[Any] | None:
    mask = np.ma.getmask(x)
    return None if mask is np.ma.nomask else np.asarray(mask)


def _over_windows(
    task: Pool | Morphology | Sobel, x: NDArray[Any], mask: NDArray[Any], run: partials.Run
) -> tuple[Arrays, NDArray[Any]]:
    if isinstance(task, Pool):
        partial = partials.measure(task, x, mask, run)
        return partials.finish(task, partial), ~partial.present

    source, result = (Operand(x.shape, "bool"),), (Operand(task.outputs[0].shape, "bool"),)
    # A constant border is made of unmasked cells.
    cval = None if task.cval is None else 0
    if isinstance(task, Sobel):
        any_masked = Morphology(source, result, task.axes, "max", 1, "square", task.border, cval)
        return run(task, x), run(any_masked, mask)[0]
    all_masked = task._replace(inputs=source, outputs=result, mode="min", cval=cval)
    filler = partials.identity(task.mode, dtypes.name_of(x.dtype))
    return run(task, partials.filled(x, mask, filler)), run(all_masked, mask)[0]


def _wrap(data: NDArray[Any], mask: Any, source: Any) -> Any:
    if not data.shape and mask:
        return np.ma.masked
    own_mask = mask if mask is np.ma.nomask else mask.copy(order="K")
    result = np.ma.MaskedArray(data, own_mask)
    inherits_fill = data.dtype == source.dtype and source is not np.ma.masked
    # NumPy's defaults need not fit the dtype, so they cannot be assigned.
    if inherits_fill and source.fill_value != result.fill_value:
        result.fill_value = source.fill_value
    return result


ADAPTER = MaskedAdapter()
