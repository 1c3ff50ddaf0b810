"""Arithmetic, floor and the logical functions."""

from acl_ops._backends.array_api.order import Order
from acl_ops._backends.array_api.space import Array, Space
from acl_ops._core import dtypes
from acl_ops._core.pipeline.pointwise import COMPARISONS, Arithmetic, Floor, Logical
from acl_ops._core.task import Task

#: The functions whose result is one of their operands.
_SELECTIONS = ("maximum", "minimum", "clip", "where")


def constant(space: Space, number: float, dtype: str) -> Array:
    order = Order(space, dtype)
    like = order.enter(space.xp.zeros((), dtype=space.dtype(dtype), device=space.device))
    return order.leave(space.full((), order.enter_number(number), like))


def arithmetic(space: Space, task: Task[Arithmetic], *inputs: Array) -> list[Array]:
    function, dtype, xp = task.op.function, task.op.dtype, space.xp
    conditions = [space.cast(inputs[0], "bool")] if function == "where" else []
    operands = [space.cast(x, dtype) for x in inputs[len(conditions) :]]
    if function == "astype":
        return operands
    if function in COMPARISONS or function in _SELECTIONS:
        order = Order(space, dtype)
        result = getattr(xp, function)(*conditions, *map(order.enter, operands))
        return [result if function in COMPARISONS else order.leave(result)]
    if dtype == "bool":
        function = {"add": "bitwise_or", "multiply": "bitwise_and"}.get(function, function)
    return [getattr(xp, function)(*operands)]


def floor(space: Space, task: Task[Floor], x: Array) -> list[Array]:
    dtype = task.inputs[0].dtype
    if dtype in dtypes.FLOATS:
        return [space.xp.floor(space.cast(x, dtypes.working_float(dtype)))]
    return [_truth(space, x, dtype) if dtype == "bool" else x]


def logical(space: Space, task: Task[Logical], *inputs: Array) -> list[Array]:
    truths = (_truth(space, x, dtype) for x, (_, dtype) in zip(inputs, task.inputs, strict=True))
    return [getattr(space.xp, f"logical_{task.op.function}")(*truths)]


def _truth(space: Space, x: Array, dtype: str) -> Array:
    return (space.cast(x, "uint8") if dtype == "bool" else x) != 0
