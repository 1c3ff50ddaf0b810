"""NumPy's masked arrays, as tasks on their data and their masks."""

from functools import lru_cache, partial, reduce
from itertools import combinations, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acl_ops._core import layout, masks
from acl_ops._core.op import Missing
from acl_ops._core.report import Report
from acl_ops._core.task import Arrays, Task
from acl_ops._runtime.arrays import host, numpy
from acl_ops._runtime.kind import Policy, Run, type_name

_with_results = lru_cache(layout.with_results)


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
        host.check_writable(_data_of(outs))
        for out in outs:
            if out.hardmask:
                raise ValueError("out has a hard mask, which cannot be replaced; soften it first")
            if (mask := mask_of(out)) is not None and not mask.flags.writeable:
                raise ValueError("out has a read-only mask; pass an array whose mask is writable")

    def choose_backend(self, task: Task[Any], arrays: Arrays, forced: str | None) -> str:
        if task.op.missing is Missing.SKIPPED:
            task = _on_data_alone(task, arrays) or task.with_mask()
        return super().choose_backend(task, arrays, forced)

    def prepare(self, task: Task[Any], inputs: Arrays, outs: Arrays | None, policy: Policy) -> Run:
        # A back end must refuse before a mask is written.
        self.choose_backend(task, inputs, policy.backend)
        return partial(self._run, task, policy)

    def _run(
        self,
        task: Task[Any],
        policy: Policy,
        inputs: Arrays,
        outs: Arrays | None,
        report: Report | None,
    ) -> Arrays:
        if outs is None:
            source = next(x for x in inputs if isinstance(x, np.ma.MaskedArray))
            pairs = new_results(task, inputs, policy, report)
            return tuple(wrap(data, mask, source) for data, mask in pairs)
        self.check_writable(outs, inputs)
        if plain := _on_data_alone(task, inputs):
            numpy.KIND.run(plain, _data_of(inputs), _data_of(outs), policy, report)
            for mask in _masks_of(outs):
                mask[...] = False
        elif _are_entangled(task, inputs, outs):
            pairs = new_results(task, inputs, policy, report)
            for out, (data, mask) in zip(outs, pairs, strict=True):
                np.copyto(np.asarray(out), data)
                np.copyto(_writable_mask(out), mask)
                if report:
                    report.copied_bytes += data.nbytes
        else:
            given = _masks_of(inputs)  # Before an out that is also an input gets one.
            out_masks = tuple(map(_writable_mask, outs))
            _fill(task, _data_of(inputs), given, _data_of(outs), out_masks, policy, report)
        return outs


def new_results(
    task: Task[Any], inputs: Arrays, policy: Policy, report: Report | None = None
) -> list[tuple[NDArray[Any], Any]]:
    """The data and the mask of each."""
    data = _data_of(inputs)
    if plain := _on_data_alone(task, inputs):
        results = numpy.KIND.run(plain, data, None, policy, report)
        return [(np.asarray(result), np.ma.nomask) for result in results]
    # Their memory order is to follow the data's, whatever that of the masks is.
    results = layout.empty_results(task, _with_results(task, tuple(map(layout.layout_of, data))))
    result_masks = tuple(np.empty_like(result, bool) for result in results)
    _fill(task, data, _masks_of(inputs), results, result_masks, policy, report)
    return [*zip(results, result_masks, strict=True)]


def mask_of(x: Any) -> NDArray[Any] | None:
    mask = np.ma.getmask(x)
    return None if mask is np.ma.nomask else np.asarray(mask)


def wrap(data: NDArray[Any], mask: Any, source: Any) -> Any:
    """A masked array of these very arrays, which takes after `source`."""
    if not data.shape and mask:
        return np.ma.masked
    result = np.ma.MaskedArray(data, mask)
    if source is np.ma.masked:
        return result
    if _has_chosen_fill(source) and _holds(data.dtype, source.fill_value):
        result.fill_value = source.fill_value
    if source.hardmask:
        result.harden_mask()
    return result if type(source) is np.ma.MaskedArray else result.view(type(source))


def _has_chosen_fill(x: Any) -> bool:
    """NumPy's defaults need not fit the dtype. Asking for one would store it in `x`."""
    is_stored = getattr(x, "_fill_value", True) is not None
    return is_stored and bool(x.fill_value != _default_fill(x.dtype))


@lru_cache
def _default_fill(dtype: np.dtype[Any]) -> Any:
    return np.ma.empty(0, dtype).fill_value


def _holds(dtype: np.dtype[Any], value: Any) -> bool:
    if np.iscomplexobj(value):
        return False
    with np.errstate(all="ignore"):
        held = np.asarray(value).astype(dtype).item()
    return bool(held == value.item() or held != held)


def _data_of(arrays: Arrays) -> Arrays:
    return tuple(map(np.asarray, arrays))


def _masks_of(arrays: Arrays) -> Arrays:
    return tuple(mask for mask in map(mask_of, arrays) if mask is not None)


def _writable_mask(out: Any) -> NDArray[Any]:
    if mask_of(out) is None:
        out.mask = False
    return np.asarray(out.mask)


def _on_data_alone(task: Task[Any], inputs: Arrays) -> Task[Any] | None:
    """The task without masks, if no input has one and no result can need one."""
    if task.is_empty or not (_masks_of(inputs) or masks.can_mask_by_itself(task.op)):
        return masks.without_mask(task)
    return None


def _are_entangled(task: Task[Any], inputs: Arrays, outs: Arrays) -> bool:
    """Whether a mask may share memory in a way that `_fill` cannot take."""
    given, written = _masks_of(inputs), _masks_of(outs)
    pairs = [
        *product(_data_of(inputs + outs), written),
        *product(given, _data_of(outs) + (written if task.windows else ())),
        *combinations(written, 2),
    ]
    return any(np.may_share_memory(*pair) for pair in pairs)


def _fill(
    task: Task[Any],
    data: Arrays,
    given: Arrays,
    results: Arrays,
    result_masks: Arrays,
    policy: Policy,
    report: Report | None,
) -> None:
    """Compute the results and their masks. `given` are the masks of the inputs that have one."""
    *others, last = result_masks
    if task.op.missing is Missing.SKIPPED:
        mask = given[0] if given else np.broadcast_to(False, data[0].shape)
        numpy.KIND.run(task.with_mask(), (*data, mask), (*results, last), policy, report)
        if masks.leaves_nan_unmasked(task.op):
            _unmask_nan(task, mask, results, last, policy)
    else:
        _spread(task, data, given, result_masks, policy)
        numpy.KIND.run(task, data, results, policy, report)
    for other in others:
        np.copyto(other, last)


def _unmask_nan(
    task: Task[Any], mask: NDArray[Any], results: Arrays, missing: NDArray[Any], policy: Policy
) -> None:
    """Unmask the missing results whose windows are not wholly masked."""
    count = np.count_nonzero(missing)
    if task.op.least_count and not count:
        return
    numpy.KIND.run(masks.all_masked(task), (mask,), (missing,), policy)
    if task.op.indices and np.count_nonzero(missing) < count:
        # The index of such a NaN is that of the first unmasked cell.
        finding = masks.all_masked(task, task.outputs[1].dtype)
        _, first = numpy.KIND.run(finding, (mask,), None, policy)
        np.copyto(results[1], first, where=np.isnan(results[0]))


def _spread(
    task: Task[Any], data: Arrays, given: Arrays, result_masks: Arrays, policy: Policy
) -> None:
    """Mark in the last of these masks where a window holds a missing cell."""
    last = result_masks[-1]
    if task.op.has_missing_cells:
        counts = result_masks[0].view(np.uint8)
        unused = (last if result_masks[1:] else np.empty_like(last),) * len(given)
        counting = masks.valid_cells(task, masked=bool(given))
        numpy.KIND.run(counting, data + given, (counts, *unused), policy)
        np.less(counts, task.op.holes.min_count, out=last)
    elif task.windows:
        numpy.KIND.run(masks.any_masked(task), (reduce(np.logical_or, given),), (last,), policy)
    else:
        np.logical_or(reduce(np.logical_or, given[:-1] or given), given[-1], out=last)


KIND = MaskedKind()
