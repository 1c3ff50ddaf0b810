"""Kernels under PyTorch's autograd."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from threading import get_ident
from typing import Any

import torch

from acl_ops._core import dtypes, layout
from acl_ops._core.gradients import backprop_of
from acl_ops._core.report import Report, configuring
from acl_ops._core.task import Arrays, Task, unchecked_task
from acl_ops._runtime import profiling
from acl_ops._runtime.arrays.library import LibraryKind
from acl_ops._runtime.arrays.torch.addresses import address_reader, order_of
from acl_ops._runtime.kind import Policy, Run


class BackwardPass:
    """The backward task of one call.

    `order` is the memory order of the forward inputs, which their gradients get too.
    """

    def __init__(
        self, kind: LibraryKind, call: Task[Any], order: tuple[int, ...], policy: Policy
    ) -> None:
        backprop = backprop_of(call.op)
        forward = unchecked_task(backprop.forward, call.inputs)
        self._kind, self._task, self._policy = kind, backprop.backward_task(forward, order), policy
        self._strides = layout.dense_strides(forward.outputs[0].shape, 1, order)
        self._slopes = sum(y.dtype in dtypes.FLOATS for y in forward.outputs)
        #: The signature of the last tensors that kernels took as they were, and what ran them.
        self._last: tuple[Hashable, Run] | None = None

    def run(self, tensors: Arrays, caller: int) -> Arrays:
        """Run the pass. `caller` is the forward pass's thread, which on a GPU is not this one."""
        if not profiling.open_profiles:
            return self._run(tensors, None)
        name, work = f"{self._policy.caller}_backward", partial(self._run, tensors)
        return profiling.run_recorded(name, self._task.operands, work, profiling.listeners(caller))

    def _run(self, tensors: Arrays, report: Report | None) -> Arrays:
        kind, policy, last = self._kind, self._policy, self._last
        # With `is_grads_batched` a gradient has no memory of its own.
        has_memory = all(map(torch._C._has_storage, tensors))
        if has_memory and last and last[0] == kind.signature(tensors):
            return last[1](tensors, None, report)
        if not has_memory or (torch.is_grad_enabled() and any(x.requires_grad for x in tensors)):
            return kind.run(self._task, tensors, None, policy._replace(backend="array_api"), report)
        tensors = *map(self._in_order, tensors[: self._slopes]), *tensors[self._slopes :]
        # What was forced on the forward pass need not be able to take these.
        if policy.backend and not kind.memory(tensors).place:
            policy = policy._replace(backend=None)
        with configuring(report):
            run = kind.recall(self._task, tensors, None, policy)
        if signature := kind.signature(tensors):
            self._last = signature, run
        return run(tensors, None, report)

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
    """A task whose Op has a gradient, for inputs with the signature of those given."""

    def __init__(self, kind: LibraryKind, task: Task[Any], inputs: Arrays, policy: Policy) -> None:
        backprop, order = backprop_of(task.op), order_of(task, inputs)
        forward = unchecked_task(backprop.forward.but(order=order), task.inputs)
        self.reads_inputs = backprop.reads_inputs
        self._check_held = address_reader(inputs)
        with torch.no_grad():
            self.forward = kind.prepare(forward, self._private(inputs), None, policy)
        self.backward = BackwardPass(kind, task, order, policy)
        self.wanted = len(task.outputs)
        self.floats = sum(y.dtype in dtypes.FLOATS for y in task.outputs)

    def run(self, inputs: Arrays, report: Report | None) -> Arrays:
        return _apply((self, report), *self._private(inputs))

    def _private(self, inputs: Arrays) -> Arrays:
        """Nothing that the caller holds is saved, so all of it may be changed in place."""
        if not self.reads_inputs:
            return inputs
        self._check_held(inputs)
        return tuple([x.clone() for x in inputs])


class AclOps(torch.autograd.Function):
    """The autograd function of all operators. Its name is what users see in a `grad_fn`."""

    @staticmethod
    def forward(ctx: Any, work: tuple[Differentiated, Report | None], *inputs: Any) -> Arrays:
        call, report = work
        results, floats = call.forward(inputs, None, report), call.floats
        ctx.state = call.backward, floats, get_ident()
        ctx.save_for_backward(*(inputs if call.reads_inputs else results[floats:]))
        if call.wanted == floats:
            return results[:floats]
        return *results[:floats], *(indices.clone() for indices in results[floats : call.wanted])

    @staticmethod
    def backward(ctx: Any, *slopes: Any) -> Arrays:
        backward, floats, caller = ctx.state
        return None, *backward.run(slopes[:floats] + ctx.saved_tensors, caller)


# `AclOps.apply` first looks for `torch.func`'s transforms, under which we never get here.
_apply: Callable[..., Arrays] = super(torch.autograd.Function, AclOps).apply
