from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Arrays: TypeAlias = tuple[NDArray[Any] | int, ...]

class Program:
    @property
    def scratch_bytes(self) -> int: ...
    @property
    def cost(self) -> int: ...
    def renumber(self, numbers: Sequence[int]) -> None: ...

class Job:
    def __init__(
        self,
        *,
        programs: list[Program],
        byte_ranges: Sequence[tuple[int, int]],
        temporary_bytes: int,
        shapes: Sequence[Sequence[int]],
        dtypes: list[np.dtype[Any]],
        strides: Sequence[Sequence[int]],
        kernel: str,
        copied_bytes: int,
        mending: Callable[[], Job] | None,
        minds_underflow: bool,
    ) -> None: ...
    @property
    def kernel(self) -> str: ...
    @property
    def copied_bytes(self) -> int: ...
    @property
    def tiles(self) -> int: ...
    def with_preset(self, preset: bytes) -> Job: ...
    def run(self, inputs: _Arrays, results: _Arrays, most_threads: int) -> int: ...
    def run_or_defer(
        self,
        most_threads: int,
        otherwise: Callable[..., _Arrays],
        inputs: _Arrays,
        results: _Arrays | None,
        report: object,
    ) -> _Arrays: ...
