"""Types that the operators' signatures share."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol, SupportsIndex, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray


class Array(Protocol):
    """An array of any library."""

    @property
    def shape(self) -> Any: ...
    @property
    def dtype(self) -> Any: ...


ArrayT = TypeVar("ArrayT", bound=Array)

#: NumPy's types carry a shape and a dtype, which most operators change.
AnyNDArray: TypeAlias = NDArray[Any]
Backend: TypeAlias = Literal["cpu", "opencl", "cuda", "array_api"] | None
Border: TypeAlias = Literal["replicate", "constant", "mirror", "valid"]
Constant: TypeAlias = float | np.integer[Any] | np.floating[Any] | np.bool_ | None
Pair: TypeAlias = Sequence[SupportsIndex] | AnyNDArray
