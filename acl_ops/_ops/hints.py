"""The types of options."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, SupportsFloat, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Backend: TypeAlias = Literal["cpu", "opencl", "cuda", "array_api"] | None
BorderMode: TypeAlias = Literal["replicate", "constant", "mirror", "reflect", "wrap", "valid"]
#: One for all axes, or one for each.
Borders: TypeAlias = BorderMode | Sequence[BorderMode]
_PoolingMode: TypeAlias = Literal["replicate", "constant", "mirror", "reflect", "wrap"] | None
PoolingBorder: TypeAlias = _PoolingMode | Sequence[_PoolingMode]
Constant: TypeAlias = float | np.integer[Any] | np.floating[Any] | np.bool_ | None
#: One for each axis.
Integers: TypeAlias = Sequence[SupportsIndex] | NDArray[np.integer[Any]]
Axes: TypeAlias = Integers | Sequence[SupportsIndex | str]
Cells: TypeAlias = SupportsIndex | ArrayLike
KernelSize: TypeAlias = SupportsIndex | Integers | Mapping[Any, int] | Literal["global"]
Mode: TypeAlias = Literal[
    "max", "min", "sum", "avg", "mean", "rms", "count", "var", "std", "median", "quantile",
    "majority",
]  # fmt: skip
Padding: TypeAlias = (
    SupportsIndex | Integers | Sequence[Integers] | Literal["valid", "same", "same_lower"]
)

#: One axis, or one for each of some numbers.
AnyAxes: TypeAlias = SupportsIndex | str | Axes
FilterBorder: TypeAlias = BorderMode | Sequence[BorderMode | None] | None
Method: TypeAlias = Literal["nearest", "linear", "cubic", "area"]
Sigma: TypeAlias = SupportsFloat | Sequence[SupportsFloat] | Mapping[Any, float]
Size: TypeAlias = SupportsIndex | Integers | Mapping[Any, int]
WindowLike: TypeAlias = Size | ArrayLike
