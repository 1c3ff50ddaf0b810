"""Kernels under PyTorch's autograd."""

from collections.abc import Sequence
from functools import partial
from threading import get_ident
from typing import Any

import torch

from acl_ops._core import dtypes, layout
from acl_ops._core.op import Backprop
from acl_ops._core.report import Report
from acl_ops._core.task import Arrays, Task, backward_task, task_of
from acl_ops._runtime import profiling
from acl_ops._runtime.arrays.library import LibraryKind
from acl_ops._runtime.kind import Policy


class BackwardPass:
    """`order` is the memory order of the forward inputs, which their gradients get too."""

    def __init__(
        self, kind: LibraryKind, forward: Task[Any], order: tuple[int, ...], policy: Policy
    ) -> None:
        backprop = forward.op.gradient()
        backprop = backprop._replace(backward=backprop.backward.but(order=order))
        self._kind, self._task, self._policy = kind, backward_task(backprop, forward), policy
        self._strides = layout.dense_strides(forward.outputs[0].shape, 1, order)
        self._results = len(forward.outputs)

    def run(self, tensors: Sequence[Any], caller: int) -> Arrays:
        """`caller` is the thread of the forward pass. On a GPU this one is another."""
        if not profiling.open_profiles:
            return self._run(tensors, None)
        name, work = f"{self._policy.caller}_backward", partial(self._run, tensors)
        return profiling.run_recorded(name, self._task.operands, work, profiling.listeners(caller))

    def _run(self, tensors: Sequence[Any], report: Report | None) -> Arrays:
        policy = self._policy
        is_differentiated = torch.is_grad_enabled() and any(x.requires_grad for x in tensors)
        # With `is_grads_batched` a gradient has no memory of its own.
        if is_differentiated or not all(map(torch._C._has_storage, tensors)):
            policy = policy._replace(backend="array_api")
        else:
            tensors = [*map(self._in_order, tensors[: self._results]), *tensors[self._results :]]
            # What was forced on the forward pass need not be able to take these.
            if policy.backend and not self._kind.memory(tuple(tensors)).place:
                policy = policy._replace(backend=None)
        return self._kind.run(self._task, tuple(tensors), None, policy, report)

    def _in_order(self, x: Any) -> Any:
        """Kernels are quickest if all their arrays lie alike, and a gradient may lie anyhow."""
        strides = x.stride()
        if (strides == self._strides or _lie_alike(x.shape, strides, self._strides)) and not (
            x.is_neg() or x._is_zerotensor()
        ):
            return x
        return x.new_empty_strided(x.shape, self._strides).copy_(x)


def _lie_alike(shape: Sequence[int], a: Sequence[int], b: Sequence[int]) -> bool:
    return all(length == 1 or one == other for length, one, other in zip(shape, a, b, strict=True))


class Differentiated:
    """A task whose Op has a gradient."""

    def __init__(
        self, kind: LibraryKind, task: Task[Any], order: tuple[int, ...], policy: Policy
    ) -> None:
        backprop: Backprop = task.op.gradient()
        self.forward = task_of(backprop.forward.but(order=order), task.inputs)
        self.backward = BackwardPass(kind, self.forward, order, policy)
        self.kind, self.policy, self.reads_inputs = kind, policy, backprop.reads_inputs
        self.wanted = len(task.outputs)
        self.floats = sum(y.dtype in dtypes.FLOATS for y in task.outputs)

    def run(self, inputs: Arrays, report: Report | None) -> Arrays:
        # Nothing that the caller holds is saved, so it may all be changed in place.
        if self.reads_inputs:
            inputs = tuple(x.clone() for x in inputs)
        results: Arrays = _Node.apply(self, report, *inputs)
        return results


class _Node(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: Differentiated, report: Report | None, *inputs: Any) -> Arrays:
        results = call.kind.run(call.forward, inputs, None, call.policy, report)
        ctx.call, ctx.caller = call, get_ident()
        ctx.save_for_backward(*results[call.floats :], *inputs * call.reads_inputs)
        indices = [each.clone() for each in results[call.floats : call.wanted]]
        return (*results[: call.floats], *indices)

    @staticmethod
    def backward(ctx: Any, *slopes: Any) -> Arrays:
        tensors = slopes[: ctx.call.floats] + ctx.saved_tensors
        return None, None, *ctx.call.backward.run(tensors, ctx.caller)
