"""A namespace and a device, with the few helpers that all operators use."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from acl_ops._core.op import Op

Array: TypeAlias = Any
Shortcut: TypeAlias = Callable[[Op, Array], Sequence[Array] | None]


def _add_at_in_numpy(values: Array, places: Array, length: int) -> Array:
    return np.bincount(places, values, length).astype(values.dtype)


class Space(NamedTuple):
    """Where arrays live, and what their library can do there."""

    xp: Any
    device: Any = None
    #: The 64-bit dtypes that the library or the device lacks.
    lacking: frozenset[str] = frozenset()
    #: Whether gradients may be taken, so that it matters which of two equal cells is chosen.
    differentiable: bool = False
    #: Whether unsigned integers above 8 bits can be compared, not only stored and converted.
    orders_unsigned: bool = True
    #: Runs an Op on one array by quicker means, which the library can still differentiate and
    #: trace, or returns None. Implementations offer it the simpler Ops that theirs are made of.
    shortcut: Shortcut | None = None
    #: Whether numbers can be copied from the host, as they cannot while a CUDA graph is captured.
    can_upload: bool = True
    #: Given a line of values, a place for each and a length, returns the sum at each place. The
    #: standard has no such function. Only backward passes need it.
    add_at: Callable[[Array, Array, int], Array] = _add_at_in_numpy

    @property
    def widest_integer(self) -> str:
        return "int32" if "int64" in self.lacking else "int64"

    def dtype(self, name: str) -> Any:
        # NumPy knows bfloat16 by name alone, and CuPy's own namespace has no `bool`.
        return getattr(self.xp, name, None) or np.dtype(name)

    def cast(self, x: Array, dtype: str) -> Array:
        return self.xp.astype(x, self.dtype(dtype), copy=False)

    def full(self, shape: tuple[int, ...], value: float, like: Array) -> Array:
        return self.xp.full(shape, value, dtype=like.dtype, device=self.device)

    def put(self, condition: Array, value: float, x: Array) -> Array:
        """`x`, with `value` wherever the condition holds."""
        return self.xp.where(condition, self.full((), value, x), x)

    def table(self, values: NDArray[Any], dtype: str) -> Array:
        """Bring a line of whole numbers that depend on the geometry alone to the device."""
        if self.can_upload:
            return self.xp.asarray(values.tolist(), dtype=self.dtype(dtype), device=self.device)
        runs = [self.arange(count) * step + first for first, step, count in _progressions(values)]
        return self.cast(self.xp.concat(runs, axis=0), dtype)

    def take_table(self, x: Array, axis: int, cells: Array) -> Array:
        """The cells that a 2-D array names along an axis, which becomes its two."""
        if not isinstance(cells.shape[0], int) or not isinstance(cells.shape[1], int):
            # To reshape would tie a graph to its lengths. The standard has no such index.
            return x[(*[slice(None)] * axis, cells)]
        taken = self.xp.take(x, self.xp.reshape(cells, (-1,)), axis=axis)
        return self.xp.reshape(taken, (*x.shape[:axis], *cells.shape, *x.shape[axis + 1 :]))

    def take(self, x: Array, axis: int, cells: NDArray[Any]) -> Array:
        return self.xp.take(x, self.table(cells, self.widest_integer), axis=axis)

    def arange(self, count: int, dtype: str | None = None) -> Array:
        return self.xp.arange(
            count, dtype=self.dtype(dtype or self.widest_integer), device=self.device
        )

    def cells(self, x: Array, axis: int, first: int, count: int, step: int = 1) -> Array:
        """A slice along one axis, whose bounds stay inside the array as the standard asks."""
        if not (isinstance(first, int) and isinstance(count, int)):
            # A slice compares its bounds with the length, which would tie a graph to the answer.
            return self.xp.take(x, self.arange(count) * step + first, axis=axis)
        if isinstance(x.shape[axis], int) and count == x.shape[axis]:
            return x
        chosen = slice(first, first + (count - 1) * step + 1, step if count > 1 else 1)
        return x[(*[slice(None)] * axis, chosen, ...)]

    def along(self, line: Array, axis: int, ndim: int) -> Array:
        """Lay a 1-d array along an axis, ready to broadcast."""
        return self.xp.reshape(line, tuple(-1 if other == axis else 1 for other in range(ndim)))

    def pad(self, x: Array, axis: int, before: int, after: int, value: float) -> Array:
        if not before and not after:
            return x
        first, last = (
            self.full((*x.shape[:axis], count, *x.shape[axis + 1 :]), value, x)
            for count in (before, after)
        )
        return self.xp.concat([first, x, last], axis=axis)


def _progressions(values: NDArray[Any]) -> Iterator[tuple[int, int, int]]:
    """Cut a line of whole numbers into arithmetic progressions, each as (first, step, count)."""
    values = values.astype(np.int64, casting="safe")
    steps = np.diff(values, append=values[-1])
    start = 0
    for last in [*(np.flatnonzero(np.diff(steps)) + 1).tolist(), len(values) - 1]:
        if last > start or start == last == len(values) - 1:
            yield int(values[start]), int(steps[start]), last + 1 - start
            start = last + 1
