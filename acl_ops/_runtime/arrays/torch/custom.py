"""Window kernels as PyTorch operators, which is how they get into `torch.compile`'s graphs.

An operator takes its Op as a string. Lengths are not part of it, so a graph serves them all.
"""

import pickle
from collections.abc import Sequence
from functools import lru_cache, partial
from threading import get_ident, main_thread
from typing import Any, NamedTuple

import torch
from torch._subclasses import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor

from acl_ops._core import dtypes
from acl_ops._core.gradients import backprop_of, gradient_of
from acl_ops._core.op import Op
from acl_ops._core.operand import Operand
from acl_ops._core.report import Report
from acl_ops._core.task import Arrays, Task, task_of
from acl_ops._runtime import cache, profiling
from acl_ops._runtime.arrays.library import MakeResults
from acl_ops._runtime.arrays.routing import Memory
from acl_ops._runtime.arrays.torch import (
    KIND,
    TorchKind,
    addresses,
    is_exporting,
    is_transforming,
    memory_by_device,
)
from acl_ops._runtime.arrays.torch.autograd import BackwardPass
from acl_ops._runtime.kind import Policy, Run


class _Packed(NamedTuple):
    op: Op
    policy: Policy

    def spelled(self) -> str:
        return pickle.dumps(self).hex()


@lru_cache
def _unpacked(spelling: str) -> _Packed:
    packed: _Packed = pickle.loads(bytes.fromhex(spelling))
    return packed


def _task(spelling: str, shape: Sequence[int], dtype: Any) -> tuple[Task[Any], Policy]:
    op, policy = _unpacked(spelling)
    return task_of(op, [Operand(tuple(shape), dtypes.name_of(dtype))]), policy


def _forward(x: Any, spelling: str) -> Arrays:
    facts = KIND.signature((x,))
    slot: list[Any] = cache.slot(facts, spelling) if facts else [None]
    if slot[0] is None:
        task, policy = _task(spelling, x.shape, x.dtype)
        slot[0] = KIND.prepare(task, (x,), None, policy), policy.caller, task.operands
    run: Run = slot[0][0]
    if not profiling.open_profiles:
        return run((x,), None, None)
    _, caller, operands = slot[0]
    return profiling.run_recorded(caller, operands, partial(run, (x,), None), profiling.listeners())


def _backward(tensors: list[Any], shape: list[int], spelling: str) -> Any:
    """`shape` and `spelling` are those of the call. If its input is needed, that is the last."""
    slopes, last = tensors[0], tensors[-1]
    dtype = last.dtype if last.is_floating_point() else slopes.dtype
    slot = cache.slot(tuple(shape), dtype, spelling)
    if slot[0] is None:
        task, policy = _task(spelling, shape, dtype)
        slot[0] = BackwardPass(KIND, task, task.op.order, policy)
    # A graph does not say which thread ran its forward half.
    return slot[0].run(tuple(tensors), main_thread().ident if slopes.is_cuda else get_ident())[0]


def _fake_forward(x: Any, spelling: str) -> list[Any]:
    op = _unpacked(spelling).op
    inputs = [Operand(tuple(x.shape), dtypes.name_of(x.dtype))]
    return [_empty(op, *y, x.device) for y in op.outputs(inputs, op.windows(inputs))]


def _fake_backward(tensors: list[Any], shape: list[int], spelling: str) -> Any:
    slopes = tensors[0]
    return _empty(_unpacked(spelling).op, shape, dtypes.name_of(slopes.dtype), slopes.device)


def _empty(op: Op, shape: Sequence[int], dtype: str, device: Any) -> Any:
    assert op.order is not None
    return torch.empty_permuted(shape, op.order, dtype=getattr(torch, dtype), device=device)


def _under_autograd(x: Any, spelling: str) -> Sequence[Any]:
    """The custom operator's implementation at the autograd key.

    `torch.library.register_autograd` would triple the cost of a call in a compiled graph.
    """
    if x.requires_grad and torch.is_grad_enabled():
        if gradient_of(_unpacked(spelling).op) is None:  # Its stages have the gradients.
            task, policy = _task(spelling, addresses.describe(x).shape, x.dtype)
            return (kind_for((x,)) or KIND).run(task, (x,), None, policy)
        results: Arrays = _InGraph.apply(x, spelling)  # type: ignore[no-untyped-call]
        return results
    if type(x) is torch.Tensor and KIND.signature((x,)):
        return _forward(x, spelling)
    with torch._C._AutoDispatchBelowAutograd():
        return tuple(torch.ops.acl_ops.windows(x, spelling))


class _InGraph(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Any, spelling: str) -> Arrays:
        op, policy = _unpacked(spelling)
        backprop = backprop_of(op)
        forward = _Packed(backprop.forward.but(order=op.order), policy).spelled()
        results = tuple(torch.ops.acl_ops.windows(x, forward))
        ctx.spelling, ctx.shape = spelling, x.shape
        ctx.floats = sum(y.is_floating_point() for y in results)
        ctx.save_for_backward(*([x] if backprop.reads_inputs else results[ctx.floats :]))
        return results if backprop.forward == op else results[: ctx.floats + len(op.index_results)]

    @staticmethod
    def backward(ctx: Any, *slopes: Any) -> tuple[Any, None]:
        tensors = [*slopes[: ctx.floats], *ctx.saved_tensors]
        return torch.ops.acl_ops.windows_backward(tensors, ctx.shape, ctx.spelling), None


# `torch.library.custom_op` would cost several times as much for each call.
_LIBRARY = torch.library.Library("acl_ops", "DEF")
_LIBRARY.define("windows(Tensor x, str op) -> Tensor[]", tags=torch.Tag.pt2_compliant_tag)
_LIBRARY.define(
    "windows_backward(Tensor[] tensors, SymInt[] shape, str op) -> Tensor",
    tags=torch.Tag.pt2_compliant_tag,
)
_LIBRARY.impl("windows", _forward, "CompositeExplicitAutograd")
_LIBRARY.impl("windows_backward", _backward, "CompositeExplicitAutograd")
# PyTorch 2.4 renamed it.
_register_fake = getattr(torch.library, "register_fake", None) or torch.library.impl_abstract
_register_fake("acl_ops::windows", _fake_forward, lib=_LIBRARY)
_register_fake("acl_ops::windows_backward", _fake_backward, lib=_LIBRARY)
_LIBRARY.impl("windows", _under_autograd, "Autograd")


class _CompiledKind(TorchKind):
    """The stand-ins that the compiler runs a call on, to learn its operations."""

    def memory(self, arrays: Arrays) -> Memory:
        return memory_by_device(arrays)

    def prepare(self, task: Task[Any], inputs: Arrays, outs: Arrays | None, policy: Policy) -> Run:
        if task.windows and not task.is_empty:
            return super().prepare(task, inputs, outs, policy)
        # The compiler can fuse its own pointwise operations with their neighbours, but not ours.
        return KIND.prepare(task, inputs, outs, policy)

    def prepare_kernels(
        self, task: Task[Any], inputs: Arrays, outs: Arrays | None, policy: Policy
    ) -> Run:
        # Our operator has one input. The window stages of an Op with more do too.
        add = self.run_in_steps if inputs[1:] else _add_to_graph
        return self.assigning(task, partial(add, task, policy))

    def sole_primitive(self, task: Task[Any]) -> None:
        """A lowering for the lengths of an example need not serve those that come later."""

    def differentiated(self, task: Task[Any], inputs: Arrays, policy: Policy) -> MakeResults:
        return partial(_add_to_graph, task, policy)


def _add_to_graph(task: Task[Any], policy: Policy, inputs: Arrays, report: Report | None) -> Arrays:
    # Which back end is the best may differ where the graph runs, so only OpenCL is asked for.
    policy = policy._replace(backend="opencl" if policy.backend == "opencl" else None)
    packed = _Packed(task.op.but(order=addresses.order_of(task, inputs)), policy)
    return tuple(torch.ops.acl_ops.windows(inputs[0], packed.spelled()))


def kind_for(tensors: Arrays) -> TorchKind | None:
    """The kind for stand-ins of plain tensors in a graph that may hold our operators, or None."""
    are_stand_ins = all(type(x) in (FakeTensor, FunctionalTensor) for x in tensors)
    if not are_stand_ins or is_exporting() or is_transforming():
        return None
    return None if KIND.suited_to(tensors[0]).lacking else _COMPILED


_COMPILED = _CompiledKind()
