"""What runs on a worker for one block of any operator."""

from collections.abc import Sequence
from typing import Any, TypeVar, cast

from acl_ops._core import dtypes
from acl_ops._core.tasks import Operand, Task
from acl_ops._runtime import adapters
from acl_ops._runtime.adapters.base import Arrays

TaskT = TypeVar("TaskT", bound=Task)
Item = TypeVar("Item")


def resized(task: TaskT, chunks: Arrays, shape: Sequence[int]) -> TaskT:
    """The task for these chunks of its inputs, with results of the given shape."""
    inputs = []
    for chunk, (_, dtype) in zip(chunks, task.inputs, strict=True):
        # Dask takes a dtype on trust, and a kernel given another would misread the memory.
        if dtypes.name_of(chunk.dtype) != dtype:
            raise TypeError(
                f"a Dask array of dtype {dtype} has a chunk of dtype {chunk.dtype}; "
                "declare the true dtype where the array is made"
            )
        inputs.append(Operand(tuple(chunk.shape), dtype))
    outputs = tuple(Operand(tuple(shape), dtype) for _, dtype in task.outputs)
    return cast(TaskT, task._replace(inputs=tuple(inputs), outputs=outputs))


def check_lengths(chunk: Any, axes: Sequence[int], lengths: Sequence[int]) -> None:
    if [chunk.shape[axis] for axis in axes] != list(lengths):
        raise ValueError(
            f"a Dask array has a chunk of shape {chunk.shape} where its `chunks` promise lengths "
            f"{tuple(lengths)} on axes {tuple(axes)}; declare the true chunks where it is made"
        )


def run(task: Task, chunks: Arrays, forced: str | None) -> Arrays:
    adapter = adapters.select(chunks)
    return adapter.run_chunk(adapter.adjust(task), adapter.accept(chunks), forced)


def packed(results: Arrays) -> Any:
    return results[0] if len(results) == 1 else results


def replaced(items: Sequence[Item], axes: Sequence[int], new: Sequence[Item]) -> tuple[Item, ...]:
    """One item for each axis, with new ones for the given axes."""
    changes = dict(zip(axes, new, strict=True))
    return tuple(changes.get(axis, item) for axis, item in enumerate(items))


def crop(x: Any, axes: Sequence[int], slices: Sequence[slice]) -> Any:
    return x[replaced([slice(None)] * x.ndim, axes, slices)]
