"""The types of SciPy's arguments."""

from collections.abc import Sequence
from typing import Any, SupportsFloat, SupportsIndex, TypeAlias

from numpy.typing import ArrayLike, NDArray

Integers: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | NDArray[Any]
Numbers: TypeAlias = SupportsFloat | Sequence[SupportsFloat] | NDArray[Any]
Modes: TypeAlias = str | Sequence[str]
Axes: TypeAlias = Integers | None
Size: TypeAlias = Integers | None
Cells: TypeAlias = ArrayLike | None
