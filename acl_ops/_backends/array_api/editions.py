"""Functions that the array API standard gained after 2022, for libraries that are older."""

import math
from typing import Any

from acl_ops._backends.array_api.space import Array

_NEEDED = "2024.12"


def edition_of(xp: Any) -> str:
    return getattr(xp, "__array_api_version__", _NEEDED)


def completed(xp: Any) -> Any:
    """A namespace with all that our implementations call."""
    return xp if edition_of(xp) >= _NEEDED else _Completed(xp)


class _Completed:
    """An older namespace with the functions that it lacks, for only the arguments that we pass."""

    def __init__(self, xp: Any) -> None:
        self._xp = xp
        if edition_of(xp) >= "2023.12":
            for name in "maximum", "minimum", "clip", "hypot", "cumulative_sum":
                setattr(self, name, getattr(xp, name, getattr(self, name)))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._xp, name)

    def maximum(self, a: Array, b: Array) -> Array:
        return self.where((a >= b) | (a != a), a, b)

    def minimum(self, a: Array, b: Array) -> Array:
        return self.where((a <= b) | (a != a), a, b)

    def clip(self, x: Array, least: float, greatest: float) -> Array:
        low, high = (self.full_like(x, bound) for bound in (least, greatest))
        return self.minimum(self.maximum(x, low), high)

    def hypot(self, a: Array, b: Array) -> Array:
        # A power of two brings the squares into range, and rounds nothing.
        factor = 2.0 ** (math.frexp(self.finfo(a.dtype).max)[1] * 3 // 4)
        size = self.maximum(self.abs(a), self.abs(b))
        scale = self.ones_like(size)
        scale = self.where(size > factor**0.5, scale / factor, scale)
        scale = self.where(size < factor**-0.5, scale * factor, scale)
        a, b = a * scale, b * scale
        return self.sqrt(a * a + b * b) / scale

    def cumulative_sum(self, x: Array, *, axis: int, dtype: Any) -> Array:
        assert axis == -1 and dtype == x.dtype
        for level in range((x.shape[-1] - 1).bit_length()):
            gap = 1 << level
            x = self.concat([x[..., :gap], x[..., gap:] + x[..., :-gap]], axis=-1)
        return x

    def take_along_axis(self, x: Array, indices: Array, *, axis: int) -> Array:
        assert axis == x.ndim - 1 and indices.shape[-1] == 1
        cells = self.reshape(indices, (-1,))
        rows = self.arange(cells.shape[0], dtype=cells.dtype, device=cells.device)
        taken = self.take(self.reshape(x, (-1,)), rows * x.shape[-1] + cells, axis=0)
        return self.reshape(taken, indices.shape)
