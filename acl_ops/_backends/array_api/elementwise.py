"""floor and the logical functions."""

from acl_ops._backends.array_api.space import Array, Space
from acl_ops._core import dtypes
from acl_ops._core.ops.pointwise import Floor, Logical
from acl_ops._core.task import Task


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
