"""NumPy's masked arrays, as tasks on their data and on their masks."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acl_ops._core import partials
from acl_ops._core.geometry import Window
from acl_ops._core.op import Missing
from acl_ops._core.operand import Operand, replaced
from acl_ops._core.ops.pooling import Pool, Sliding
from acl_ops._core.report import Report
from acl_ops._core.statistics import MAX
from acl_ops._core.task import Arrays, Task
from acl_ops._runtime.arrays import host, numpy
from acl_ops._runtime.kind import Policy, Run, type_name

#: `np.pad`'s names for the borders that copy cells.
_PAD_MODES: dict[str, Any] = {"replicate": "edge", "mirror": "reflect"}


class MaskedKind(numpy.NumpyKind):
    admits_numpy = True

    def accept(self, inputs: Arrays) -> Arrays:
        return tuple(map(np.asanyarray, inputs))

    def is_masked(self, inputs: Arrays) -> bool:
        return True

    def adjust(self, task: Task[Any], inputs: Arrays) -> Task[Any]:
        return task._replace(op=task.op.with_missing_cells())

    def check_out_type(self, out: Any) -> None:
        if not isinstance(out, np.ma.MaskedArray):
            raise TypeError(
                f"out must be a masked array, to hold the result's mask, got {type_name(out)}"
            )

    def check_writable(self, outs: Arrays, inputs: Arrays) -> None:
        host.check_writable(tuple(map(np.asarray, outs)))
        for out in outs:
            if out.hardmask:
                raise ValueError("out has a hard mask, which cannot be replaced; soften it first")
            if (mask := mask_of(out)) is not None and not mask.flags.writeable:
                raise ValueError("out has a read-only mask; pass an array whose mask is writable")

    def prepare(self, task: Task[Any], inputs: Arrays, outs: Arrays | None, policy: Policy) -> Run:
        return partial(self._run, task, policy)

    def _run(
        self,
        task: Task[Any],
        policy: Policy,
        inputs: Arrays,
        outs: Arrays | None,
        report: Report | None,
    ) -> Arrays:
        if outs:
            self.check_writable(outs, inputs)
        results, mask = _data_and_mask(task, inputs, policy, report)
        if outs is None:
            source = next(x for x in inputs if isinstance(x, np.ma.MaskedArray))
            return tuple(wrap(result, mask, source) for result in results)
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


def wrap(data: NDArray[Any], mask: Any, source: Any) -> Any:
    """A masked array that takes after `source`."""
    if not data.shape and mask:
        return np.ma.masked
    result = np.ma.MaskedArray(data, mask if mask is np.ma.nomask else mask.copy(order="K"))
    if source is np.ma.masked:
        return result
    # NumPy's defaults need not fit the dtype, so only a chosen value is passed on.
    fill = source.fill_value
    if fill != _default_fill(source.dtype) and _holds(data.dtype, fill):
        result.fill_value = fill
    if source.hardmask:
        result.harden_mask()
    return result if type(source) is np.ma.MaskedArray else result.view(type(source))


@lru_cache
def _default_fill(dtype: np.dtype[Any]) -> Any:
    return np.ma.empty(0, dtype).fill_value


def _holds(dtype: np.dtype[Any], value: Any) -> bool:
    if np.iscomplexobj(value):
        return False
    with np.errstate(all="ignore"):
        held = np.asarray(value).astype(dtype).item()
    return bool(held == value.item() or held != held)


def _data_and_mask(
    task: Task[Any], inputs: Arrays, policy: Policy, report: Report | None
) -> tuple[Arrays, Any]:
    def run(step: Task[Any], *arrays: NDArray[Any]) -> Arrays:
        return tuple(map(np.asarray, numpy.KIND.run(step, arrays, None, policy, report)))

    if task.op.missing is Missing.SKIPPED:
        task = task._replace(op=task.op.but(masked=False))
    data = tuple(map(np.asarray, inputs))
    masks = [mask for mask in map(mask_of, inputs) if mask is not None]
    if not masks or task.is_empty:
        return run(task, *data), np.ma.nomask
    mask = reduce(np.logical_or, masks)
    if task.op.missing is Missing.SPREADS:
        spread = _spread(task, mask, run)
        return run(task, *data), spread
    if report:
        report.copied_bytes += data[0].nbytes
    found = task.op.statistic.measure(partials.TaskSample(task, data[0], mask, run))
    return partials.finish(task, found), ~found.present


def _spread(task: Task[Any], mask: NDArray[Any], run: Callable[..., Arrays]) -> Any:
    """Where a window holds a masked cell, or a border's copy of one."""
    shape, axes, border, windows = task.outputs[0].shape, task.op.axes, task.op.border, task.windows
    if not windows:
        return np.broadcast_to(mask, shape)
    # Centred windows hold every cell that their border copies.
    is_centred = all(
        w.dilation == 1 and w.before == w.after == w.size // 2 and w.size % 2 for w in windows
    )
    if border and border.mode in _PAD_MODES and not is_centred:
        widths = replaced([(0, 0)] * mask.ndim, axes, [(w.before, w.after) for w in windows])
        mask = np.pad(mask, widths, _PAD_MODES[border.mode])
        lengths = (mask.shape[axis] for axis in axes)
        windows = tuple(
            w._replace(length=n, before=0, after=0) for w, n in zip(windows, lengths, strict=True)
        )
    return run(
        Task(
            _any_of(axes, windows),
            (Operand(mask.shape, "bool"),),
            (Operand(shape, "bool"),),
            windows,
        ),
        mask,
    )[0]


def _any_of(axes: tuple[int, ...], windows: Sequence[Window]) -> Pool:
    sliding = tuple(Sliding(w.size, w.stride, w.dilation, (w.before, w.after)) for w in windows)
    return Pool(axes=axes, statistic=MAX, sliding=sliding)


KIND = MaskedKind()
