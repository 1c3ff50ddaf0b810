"""The types of options."""

from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import NDArray

Backend: TypeAlias = Literal["cpu", "opencl", "cuda", "array_api"] | None
BorderMode: TypeAlias = Literal["replicate", "constant", "mirror", "valid"]
Constant: TypeAlias = float | np.integer[Any] | np.floating[Any] | np.bool_ | None
Pair: TypeAlias = Sequence[SupportsIndex] | NDArray[np.integer[Any]]
KernelSize: TypeAlias = SupportsIndex | Pair | Literal["global"]
Mode: TypeAlias = Literal["max", "min", "sum", "avg", "rms"]
Padding: TypeAlias = SupportsIndex | Pair | Sequence[Pair] | Literal["valid", "same", "same_lower"]
