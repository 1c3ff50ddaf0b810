"""Arrays whose type says how they are spread over a mesh."""

from collections.abc import Callable
from math import prod
from typing import Any

import jax

from acl_ops._core.operand import Shape
from acl_ops._core.task import Arrays, Task


def run_as_spread(task: Task[Any], steps: Callable[..., Arrays], *inputs: Any) -> Arrays:
    """Run the steps of a window operator, whose results are spread like its first input.

    Such arrays refuse to meet padding and tables that are not, so XLA decides in between.
    """
    sharding = jax.typeof(inputs[0]).sharding if jax.__version_info__ >= (0, 7) else None
    if sharding is None or not sharding.mesh.explicit_axes:
        return steps(*inputs)
    if not any(sharding.spec):
        # `vmap` hides a spread axis, and needs the mesh to spread our padding along that.
        with jax.sharding.use_abstract_mesh(sharding.mesh):
            return steps(*inputs)
    wanted = tuple(fitted(sharding, y.shape) for y in task.outputs)
    axes = sharding.mesh.explicit_axes
    with jax.sharding.use_abstract_mesh(sharding.mesh):
        if wanted[0] != sharding:
            # Left to XLA, a window with indices would fail to compile.
            inputs = jax.sharding.reshard(inputs, wanted[0])
        return tuple(jax.sharding.auto_axes(steps, axes=axes, out_sharding=wanted)(*inputs))


def fitted(sharding: Any, shape: Shape) -> Any:
    """The same, but every device has the whole of an axis that they cannot share evenly."""
    if not any(sharding.spec):
        return sharding
    parts = [
        None if name and length % _devices(sharding.mesh, name) else name
        for name, length in zip(sharding.spec, shape, strict=True)
    ]
    return sharding.update(spec=jax.sharding.PartitionSpec(*parts))


def _devices(mesh: Any, names: str | tuple[str, ...]) -> int:
    return prod(mesh.shape[name] for name in ([names] if isinstance(names, str) else names))
