"""Window operators as JAX primitives, which become our kernels or XLA's own operations.

Only when a program is compiled is it known where it will run, and whether it is to be exported.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from acl_ops._backends import array_api
from acl_ops._backends.array_api import lax
from acl_ops._backends.array_api.space import Shortcut
from acl_ops._core import dtypes
from acl_ops._core.gradients import backprop_of, gradient_of
from acl_ops._core.gradients.totals import WeightedBackward
from acl_ops._core.op import Op
from acl_ops._core.operand import Operand
from acl_ops._core.task import Arrays, Task, unchecked_task
from acl_ops._runtime.arrays.jax.callbacks import for_cpu, for_cuda
from acl_ops._runtime.arrays.jax.interrupts import interruptible
from acl_ops._runtime.arrays.jax.meshes import fitted, run_as_spread

#: A task on its inputs. The parameters of both are `task`, `lacking` as in Space, and `caller`.
_RUN = Primitive("acl_ops")
#: The tangents of a task, given a tangent, the input, and its forward half's further results.
_TANGENT = Primitive("acl_ops_tangent")


def run(task: Task[Any], lacking: frozenset[str], caller: str, *inputs: Any) -> Arrays:
    return tuple(_RUN.bind(*inputs, task=task, lacking=lacking, caller=caller))


def _in_steps(
    task: Task[Any], lacking: frozenset[str], shortcut: Shortcut | None, *inputs: Any
) -> Arrays:
    space = lax.space_for(lacking, shortcut)._replace(differentiable=True)
    return run_as_spread(task, lambda *inputs: array_api.run(space, task, inputs), *inputs)


def _floats(task: Task[Any]) -> int:
    return sum(y.dtype in dtypes.FLOATS for y in task.outputs)


def _types(like: Any, *others: Any, task: Task[Any], **_: Any) -> list[Any]:
    """The abstract results, which are spread over devices as the first operand is."""
    return [
        like.update(
            shape=shape,
            dtype=np.dtype(dtype),
            sharding=fitted(like.sharding, shape),
            weak_type=False,
        )
        for shape, dtype in task.outputs
    ]


def _tangent_types(*operands: Any, task: Task[Any], **_: Any) -> list[Any]:
    return _types(*operands, task=task)[: _floats(task)]


def _lower(
    choose: Callable[[Task[Any], str], Any] | None,
    context: Any,
    *inputs: Any,
    task: Task[Any],
    lacking: frozenset[str],
    caller: str,
) -> Any:
    """Lower a task to MLIR. `choose` gives the platform's kernels for a task, or None."""
    module = context.module_context
    # A call back to Python can be neither exported nor divided among devices.
    may_call_back = (
        not module.lowering_parameters.for_export
        and len(module.platforms) == 1
        and getattr(module.axis_context, "num_devices", None) == 1
    )
    kernels = choose(task, caller) if choose and may_call_back else None
    function = kernels or partial(_in_xla, task, lacking)
    known = len(module.host_callbacks)
    results = mlir.lower_fun(function, multiple_results=True)(context, *inputs)
    module.host_callbacks[known:] = map(interruptible, module.host_callbacks[known:])
    return results


def _in_xla(task: Task[Any], lacking: frozenset[str], *inputs: Any) -> Arrays:
    """Run a task with XLA's own operations."""
    if not (isinstance(task.op, WeightedBackward) and "float64" in lacking):
        return run_as_spread(task, partial(lax.run, task, lacking), *inputs)
    # Without doubles its steps would cancel, and those of the forward pass do not.
    slopes, x = inputs
    steps = partial(_in_steps, _task_for(task.op.call, x, lacking), lacking, None)
    return (jax.vjp(steps, x)[1]((slopes,))[0].astype(slopes.dtype),)


def _tangents(task: Task[Any], lacking: frozenset[str], tangent: Any, x: Any, *_: Any) -> Any:
    steps = partial(_in_steps, task, lacking, None)
    return jax.jvp(lambda x: [*steps(x)[: _floats(task)]], (x,), (tangent,))[1]


def _lower_tangent(context: Any, *operands: Any, task: Task[Any], lacking: Any, **_: Any) -> Any:
    tangents = partial(_tangents, task, lacking)
    return mlir.lower_fun(tangents, multiple_results=True)(context, *operands)


def _jvp(
    inputs: Sequence[Any], tangents: Sequence[Any], *, task: Task[Any], lacking: Any, caller: str
) -> tuple[Sequence[Any], Sequence[Any]]:
    floats = _floats(task)
    if backprop := gradient_of(task.op):
        results = run(_task_for(backprop.forward, inputs[0], lacking), lacking, caller, *inputs)
        moved = _TANGENT.bind(
            *tangents, *inputs, *results[floats:], task=task, lacking=lacking, caller=caller
        )
    else:

        def shortcut(op: Op, x: Any) -> Arrays | None:
            if gradient_of(op) is None:
                return None
            return run(_task_for(op, x, lacking), lacking, caller, x)

        def steps(*varied: Any) -> tuple[Arrays, Arrays]:
            results = _in_steps(task, lacking, shortcut, *varied, *inputs[len(varied) :])
            return results[:floats], results[floats:]

        count = sum(x.dtype in dtypes.FLOATS for x in task.inputs)
        given = tuple(map(ad.instantiate_zeros, tangents[:count]))
        values, moved, indices = jax.jvp(steps, tuple(inputs[:count]), given, has_aux=True)
        results = (*values, *indices)
    results = results[: len(task.outputs)]
    still = [ad.Zero(jax.typeof(y).to_tangent_aval()) for y in results[floats:]]
    return results, [*moved, *still]


def _task_for(op: Op, x: Any, lacking: frozenset[str]) -> Task[Any]:
    return unchecked_task(op, [Operand(x.shape, dtypes.name_of(x.dtype))]).narrowed(lacking)


def _tangent_jvp(operands: Sequence[Any], tangents: Sequence[Any], **parameters: Any) -> Any:
    """The JVP of `_TANGENT`. That is linear, unless the input does more than choose cells."""
    second = ad.instantiate_zeros(tangents[0])
    if isinstance(backprop_of(parameters["task"].op).backward, WeightedBackward):
        steps = partial(_tangents, parameters["task"], parameters["lacking"])
        return jax.jvp(steps, tuple(operands), (second, ad.instantiate_zeros(tangents[1])))
    return [_TANGENT.bind(first, *operands[1:], **parameters) for first in (operands[0], second)]


def _transpose(
    slopes: Sequence[Any], *operands: Any, task: Task[Any], lacking: Any, caller: str
) -> list[Any]:
    """The transpose of `_TANGENT`, and of `_RUN` where that is linear."""
    backprop, is_run = gradient_of(task.op), len(operands) == len(task.inputs)
    if backprop is None or (is_run and not backprop.is_linear):
        steps = partial(_in_steps, task, lacking, None)
        transposed = jax.linear_transpose(steps, *(x.aval for x in operands))
        return list(transposed(tuple(map(ad.instantiate_zeros, slopes))))
    saved = operands[1:2] if backprop.reads_inputs else operands[2:]
    given = *map(ad.instantiate_zeros, slopes), *saved
    backward = backprop.backward_task(_task_for(backprop.forward, operands[0].aval, lacking))
    (result,) = run(backward, lacking, f"{caller}_backward", *given)
    if any((sharding := operands[0].aval.sharding).spec):
        result = jax.sharding.reshard(result, sharding)
    return [result.astype(task.inputs[0].dtype), *[None] * len(operands[1:])]


def _batch(
    primitive: Primitive,
    operands: Sequence[Any],
    axes: Sequence[Any],
    *,
    task: Task[Any],
    **rest: Any,
) -> tuple[Sequence[Any], list[int]]:
    pairs = list(zip(operands, axes, strict=True))
    size = next(x.shape[axis] for x, axis in pairs if axis is not None)
    operands = [batching.bdim_at_front(x, axis, size) for x, axis in pairs]
    inputs, outputs = (
        tuple(Operand((size, *x.shape), x.dtype) for x in side)
        for side in (task.inputs, task.outputs)
    )
    op = task.op.but(axes=tuple(axis + 1 for axis in task.op.axes))
    results = primitive.bind(*operands, task=Task(op, inputs, outputs, task.windows), **rest)
    return results, [0] * len(results)


def _register(primitive: Primitive, types: Any, lower: Any, jvp: Any) -> None:
    primitive.multiple_results = True
    compiled = jax.jit(primitive.bind, static_argnames=("task", "lacking", "caller"))

    def run_alone(*operands: Any, **parameters: Any) -> Any:
        with jax.disable_jit(False):  # Or it would call itself for ever.
            return compiled(*operands, **parameters)

    primitive.def_impl(run_alone)
    primitive.def_abstract_eval(types)
    mlir.register_lowering(primitive, lower)
    ad.primitive_jvps[primitive] = jvp
    ad.primitive_transposes[primitive] = _transpose
    batching.primitive_batchers[primitive] = partial(_batch, primitive)


_register(_RUN, _types, partial(_lower, None), _jvp)
_register(_TANGENT, _tangent_types, _lower_tangent, _tangent_jvp)
mlir.register_lowering(_RUN, partial(_lower, for_cpu), platform="cpu")
mlir.register_lowering(_RUN, partial(_lower, for_cuda), platform="cuda")
