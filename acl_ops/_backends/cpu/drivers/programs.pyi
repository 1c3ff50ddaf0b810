from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from acl_ops._backends.cpu.records.constants import Kernel
from acl_ops._backends.cpu.records.structs import (
    Access,
    Argument,
    Averaging,
    Buffer,
    BufferBinding,
    Collecting,
    Feed,
    Folding,
    Instruction,
    Move,
    OnePass,
    Pass,
    Pooling,
    Resampling,
    Sampled,
    Scattering,
    SeriesPlan,
    Stencil,
    TileBinding,
    TilePlan,
    Turns,
    WholePlanes,
)
from acl_ops._backends.cpu.records.tiling import Tiling

GUARD_BYTES: int
TAP_BYTES: int

_Arrays: TypeAlias = tuple[NDArray[Any] | int, ...]
_Lengths: TypeAlias = tuple[int, ...]

class Program:
    @property
    def scratch_bytes(self) -> int: ...
    @property
    def cost(self) -> int: ...
    def renumber(self, numbers: Sequence[int], offsets: Sequence[int] | None = None) -> None: ...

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
    def for_next_run(self) -> Job: ...
    def run_fresh(self, inputs: _Arrays, most_threads: int) -> _Arrays: ...
    def run(self, inputs: _Arrays, results: _Arrays, most_threads: int) -> int: ...
    def run_or_defer(
        self,
        most_threads: int,
        otherwise: Callable[..., _Arrays],
        inputs: _Arrays,
        results: _Arrays | None,
        report: object,
    ) -> _Arrays: ...

class ResizableJob:
    def __init__(
        self,
        *,
        model: Job,
        stages: Sequence[object],
        itemsizes: Sequence[int],
        order: Sequence[int],
        length_ranges: Sequence[range],
        cell_range: range,
        round_axes: Sequence[int],
        round_side: int,
        gathered: Sequence[int],
        tuned: Callable[[_Lengths, tuple[_Lengths, ...]], Job],
        uses: int | None,
    ) -> None: ...
    def sized(self, shape: _Lengths, strides: tuple[_Lengths, ...]) -> Job | None: ...

def with_rows(
    model: Job,
    down: Any,
    shape: _Lengths,
    strides: _Lengths,
    row_stride: int,
    plane_stride: int,
) -> Job: ...

class MapProgram(Program):
    def __init__(
        self,
        tiling: Tiling,
        *,
        kernel: Kernel,
        sources: int,
        flat: bool,
        prefetched: bool,
        buffers: list[Buffer],
        spare: Buffer,
    ) -> None: ...

class FormulaProgram(MapProgram):
    def __init__(
        self,
        tiling: Tiling,
        *,
        instructions: list[Instruction],
        arguments: list[Argument],
        chunk: int,
        **mapping: Any,
    ) -> None: ...

class SamplingProgram(Program):
    def __init__(
        self, tiling: Tiling, *, plan: Sampled, taps: list[int], weights: bytes
    ) -> None: ...

class SeriesProgram(Program):
    def __init__(self, tiling: Tiling, *, plan: SeriesPlan) -> None: ...

class ResamplingProgram(Program):
    def __init__(
        self,
        tiling: Tiling,
        *,
        plan: Resampling,
        down: Any,
        along: Any,
        starts: list[int],
        stops: list[int],
    ) -> None: ...

class StencilProgram(Program):
    def __init__(
        self, tiling: Tiling, *, plan: Stencil, arms: list[int], results: list[Buffer]
    ) -> None: ...

class ScatterProgram(Program):
    def __init__(self, tiling: Tiling, *, plan: Scattering) -> None: ...

class FoldProgram(Program):
    def __init__(self, tiling: Tiling, *, plan: Folding) -> None: ...

class OnePassProgram(Program):
    def __init__(
        self,
        tiling: Tiling,
        *,
        plan: OnePass,
        averaging: Averaging | None,
        filler: bytes,
        masks: bytes,
        picks: bytes,
        shuffles: bytes,
        lists_originals: bool,
    ) -> None: ...

class PoolProgram(Program):
    def __init__(
        self, tiling: Tiling, *, plan: Pooling, averaging: Averaging | None, passes: list[Pass]
    ) -> None: ...

class ChunksProgram(Program):
    def __init__(self, tiling: Tiling, *, plan: WholePlanes) -> None: ...

class PlanesProgram(Program):
    def __init__(
        self, tiling: Tiling, *, plan: WholePlanes, averaging: Averaging | None
    ) -> None: ...

class CollectProgram(Program):
    def __init__(
        self, tiling: Tiling, *, plan: Collecting, averaging: Averaging | None
    ) -> None: ...

class TileProgram(Program):
    def __init__(
        self,
        tiling: Tiling,
        *,
        plan: TilePlan,
        bindings: list[TileBinding],
        feeds: list[Feed],
        zeroed: list[Buffer],
        guards: list[Program],
        for_each_chunk: list[Program],
        at_last: list[Program],
    ) -> None: ...

class BandsProgram(Program):
    def __init__(
        self,
        tiling: Tiling,
        *,
        bindings: list[BufferBinding],
        turns: list[Turns],
        accesses: list[list[Access]],
        moves: list[list[Move]],
        buffers: list[Buffer],
        programs: list[Program],
        inner: Buffer,
    ) -> None: ...
