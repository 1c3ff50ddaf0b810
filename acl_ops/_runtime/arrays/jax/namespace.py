"""`jax.numpy`, with a `hypot` whose gradient neither overflows nor underflows."""

from types import ModuleType
from typing import Any

import jax


def _hypot_and_tangent(legs: tuple[Any, Any], tangents: tuple[Any, Any]) -> tuple[Any, Any]:
    """JAX's own rule divides by the square of the longer leg."""
    length = _hypot(*legs)
    return length, tangents[0] * (legs[0] / length) + tangents[1] * (legs[1] / length)


_hypot: Any = jax.custom_jvp(jax.numpy.hypot)
_hypot.defjvp(_hypot_and_tangent)

#: A module, since `jit` has to hash it.
NAMESPACE = ModuleType(jax.numpy.__name__)
vars(NAMESPACE).update(vars(jax.numpy), hypot=_hypot)
