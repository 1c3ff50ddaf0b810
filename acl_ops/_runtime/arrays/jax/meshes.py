"""Arrays whose type says how they are spread over a mesh."""

from collections.abc import Callable
from typing import Any

import jax

from acl_ops._core.task import Arrays


def run_as_spread(steps: Callable[..., Arrays], *inputs: Any) -> Arrays:
    """Run the steps of a window operator, whose results are spread as its first input is.

    Such arrays refuse to meet padding and tables that are not, so XLA decides in between.
    """
    sharding = jax.typeof(inputs[0]).sharding if jax.__version_info__ >= (0, 7) else None
    if sharding is None or not any(sharding.spec):
        return steps(*inputs)
    with jax.sharding.use_abstract_mesh(sharding.mesh):
        run = jax.sharding.auto_axes(steps, axes=sharding.mesh.explicit_axes, out_sharding=sharding)
        return tuple(run(*inputs))
