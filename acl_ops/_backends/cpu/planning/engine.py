"""Sets up drivers/pooling.pyx for one reduction: its kernels, its tiles and its buffers."""

from collections import Counter
from typing import NamedTuple

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.drivers.pooling import PoolProgram
from acl_ops._backends.cpu.planning import columns as along_rows
from acl_ops._backends.cpu.planning import ports
from acl_ops._backends.cpu.planning.columns import BY_PIXEL, IN_PASSES, MOST_TAPS, NOT_AT_ALL
from acl_ops._backends.cpu.planning.images import Image
from acl_ops._backends.cpu.planning.means import Means
from acl_ops._backends.cpu.planning.placement import (
    Box,
    Scratch,
    Step,
    Struct,
    even_step,
    padded,
    round_up,
)
from acl_ops._backends.cpu.planning.ports import ABSENT
from acl_ops._backends.cpu.planning.reductions import Reduction
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window

_TILE_BYTES = 32 << 10
#: Memory streams best in whole rows, so only longer ones than these are cut.
_ROW_BYTES = 32 << 10
_STAGED_ROW_BYTES = 16 << 10
_STAGE_BYTES = 16 << 10
_MOST_STAGE_BYTES = 192 << 10


class _Tiles(NamedTuple):
    box: Box
    #: Of the input that a tile's row holds, and from one row of a buffer to the next.
    row_bytes: int
    pitch: int
    stage_whole: bool
    stage_bytes: int


class Engine:
    """`constant` is a border value that takes the place of padding."""

    def __init__(
        self,
        image: Image,
        reduction: Reduction,
        division: Means | None = None,
        constant: bytes | None = None,
    ) -> None:
        self.image, self.reduction, self.division, self.constant = (
            image,
            reduction,
            division,
            constant,
        )
        self.place = place = image.place
        # A constant border counts even where no tap would otherwise reach past the edge.
        rows, columns = (w if constant else w.trimmed() for w in (image.rows, image.columns))
        self.rows = rows
        self.columns = columns._replace(stride=columns.span) if columns.outputs == 1 else columns
        self.pixel = reduction.size * place.channels.length
        self.filler = (constant or reduction.identity) * (64 // len(reduction.identity))
        self.across = along_rows.plan(self.columns, reduction, place.channels.length)
        self.shares = along_rows.sharing_levels(rows)
        self.rows_ready = (
            rows.size == 1 and self.across.way != NOT_AT_ALL and not along_rows.is_padded(columns)
        )

        self.ports = [
            ports.port(place, i, reduction.size, *way) for i, way in enumerate(reduction.streams)
        ]
        widens = self.ports[0]["packed"] and rows.size > 1 and not self.shares
        self.accumulate = reduction.accumulate if widens else ABSENT
        self.staged = self.accumulate is ABSENT and not all(map(ports.is_direct, self.ports))
        self.result_size = dtypes.ITEMSIZE[division.lane] if division else reduction.size
        self.ports.append(ports.port(place, -1, self.result_size, reduction.writing))
        self.square = self._square()

    def step(self) -> Step:
        tiles, scratch = self._tiles(), Scratch()
        plan = self._plan(tiles) | self._buffers(tiles, scratch)
        passes = self.across.passes
        averaging = self.division and self.division.struct(self.reduction, tiles.box, scratch)
        lines = self.rows.length + self.rows.outputs * (1 + len(passes) + self.shares)
        cost = self.place.plane_count * lines * self.columns.length * self.pixel
        cost *= len(self.reduction.streams)
        tiling = self.place.tiling(self.ports, tiles.box, scratch, cost, self._advance())
        program = PoolProgram(plan=plan, averaging=averaging, passes=passes, **tiling)
        kernels = ["shared rows" if self.shares else "rows", *self.across.kernels]
        name = "+".join(kernels) if self.square is ABSENT else "square"
        return self.place.step(program, f"{name} {self.reduction.name}", self.ports)

    def _square(self) -> Struct:
        vector, name = isa.vector_bytes(), self.reduction.name
        if (
            all(w == Window(w.length, w.length, 3, 1, 1, 1, 1) for w in (self.rows, self.columns))
            and ports.is_direct(self.ports[0])
            and self.pixel <= vector <= self.columns.length * self.pixel <= _ROW_BYTES
            and isa.has("square", name)
            and self._square_rows()
        ):
            divisor = (
                self.division.divisor if self.division and ports.is_direct(self.ports[-1]) else 0
            )
            return ports.kernel("square", name, table=self.filler, reals=[divisor])
        return ABSENT

    def _square_rows(self) -> int:
        """How far to walk down a column before its rows evict each other from a cache set."""
        pitch = self.place.rows.strides[0]
        for rows in (24, 12, 6, 4):
            sets = Counter(row * pitch // 64 % 64 for row in range(rows + 2))
            fits = rows == 4 or rows * abs(pitch) <= 3 * _TILE_BYTES
            if fits and max(sets.values()) <= (4 if abs(pitch) < 4096 else 2):
                return rows
        return 24 if abs(pitch) < 64 else 0

    def _tiles(self) -> _Tiles:
        """Small enough to stay in cache, large enough that halos are a small part of them."""
        rows, columns, whole = self.rows, self.columns, self.place.whole
        vector, pixel = isa.vector_bytes(), self.pixel
        budget = (_STAGED_ROW_BYTES if self.staged else _ROW_BYTES) // pixel
        width = even_step(whole.columns, max(budget, 4 * _halo(columns)) // columns.stride)
        row_bytes = min(_reach(columns, width), columns.length) * pixel
        pitch = round_up(max(row_bytes, width * pixel), vector)
        if self.across.way == IN_PASSES:
            made = [each["first"] + (width - 1) * each["further"] for each in self.across.passes]
            pitch = round_up(max(_reach(columns, width), *made) * pixel, vector) + vector

        room = _TILE_BYTES // (2 if len(self.across.passes) > 1 and pitch > 512 else 1)
        height = room // pitch
        if self.staged:
            height = max(_STAGE_BYTES // pitch - _halo(rows), min(3 * _halo(rows), 32))
            height = min(height // rows.stride, _MOST_STAGE_BYTES // 4 // pitch)
        height = even_step(
            whole.rows, height if self.square is ABSENT else max(height, self._square_rows())
        )

        source_rows = min(_reach(rows, height), rows.length)
        stage_whole = self.rows_ready or (
            source_rows * row_bytes <= _MOST_STAGE_BYTES
            and source_rows <= 4 * height * min(rows.size, rows.stride, MOST_TAPS)
        )
        stage_bytes = row_bytes * (source_rows if stage_whole else min(source_rows, MOST_TAPS))
        if self.rows_ready and not self.staged and not self.across.overread:
            # One long fold after another, in the input itself.
            planes = even_step(whole.planes, 16 * _STAGE_BYTES // (height * row_bytes))
            pitch = width * vector
            return _Tiles(Box(planes, height, width, 1), row_bytes, pitch, True, 0)
        planes = min(
            room * (2 if self.rows_ready else 1) // (height * pitch),
            _STAGE_BYTES * (1 if self.staged else 4) // stage_bytes,
        )
        box = Box(even_step(whole.planes, planes), height, width, whole.channels)
        return _Tiles(box, row_bytes, pitch, stage_whole, box.planes * stage_bytes)

    def _plan(self, tiles: _Tiles) -> Struct:
        return {
            "reduce": ports.kernel("window", f"reduce {self.reduction.name}"),
            "accumulate": self.accumulate,
            "square": self.square,
            "rows": along_rows.axis_struct(self.rows),
            "columns": along_rows.axis_struct(self.columns),
            "across": self.across.way,
            "filler": self.filler[:16],
            "constant": self.constant is not None,
            "seamless": self.across.seamless,
            "rows_ready": self.rows_ready,
            "stage_whole": tiles.stage_whole,
            "vector_bytes": isa.vector_bytes(),
            "overread": self.across.overread,
            "row_weight": self.image.weights[0],
            "column_weight": self.image.weights[1],
            "pitch": tiles.pitch,
        }

    def _buffers(self, tiles: _Tiles, scratch: Scratch) -> Struct:
        lines = tiles.box.planes * tiles.box.rows
        size, elements = padded(lines * tiles.pitch), lines * tiles.box.columns * tiles.box.channels
        used = {0} | {each["target"] for each in self.across.passes}
        streams = [True, len(self.reduction.streams) == 2]
        by_pixel = self.across.way == BY_PIXEL
        levels = [self.shares * s for s in streams]
        levels.append(along_rows.sharing_levels(self.columns) * by_pixel)
        quarterings = max(_quarterings(self.rows), _quarterings(self.columns) * by_pixel)
        gathers = not all(port["packed"] for port in self.ports)
        return {
            "buffer_bytes": size,
            "buffers": [scratch.take(size * (number in used)) for number in range(4)],
            "sums": [scratch.take(elements * self.reduction.size * s) for s in streams],
            "means": scratch.take(elements * self.result_size * bool(self.division)),
            "cores": [scratch.take(size * count) for count in levels],
            "parts": scratch.take(4 * size * quarterings),
            "constants": scratch.take((tiles.pitch + 16) * (self.constant is not None)),
            "offsets": scratch.take(tiles.row_bytes * bool(self.image.weights[0])),
            "stage": scratch.take(tiles.stage_bytes),
            "spare": scratch.take(max(tiles.stage_bytes, elements * 8) * gathers),
        }

    def _advance(self) -> Struct:
        """The kernel that writes the result fetches it. The others share fetching the input."""
        passes, outputs = self.across.passes, self.columns.outputs
        for_result = outputs * self.place.channels.length * self.result_size
        for_input = self.columns.length * self.pixel * (2 if self.shares else not self.rows_ready)
        if passes and not self.division:
            passes[-1]["fetches"] = along_rows.FOR_RESULT
        if self.square is ABSENT:
            for_input += outputs * sum(
                p["made"] for p in passes if p["fetches"] == along_rows.FOR_INPUT
            )
        return self.place.advance(self.rows, self.columns, (for_input or 1, for_result))


def _halo(window: Window) -> int:
    return max(window.span - window.stride, 0)


def _reach(window: Window, outputs: int) -> int:
    """The cells, padding included, that some neighbouring windows span."""
    return (outputs - 1) * window.stride + window.span


def _quarterings(window: Window) -> int:
    taps, depth = min(window.size, window.length), 0
    while taps > MOST_TAPS:
        taps, depth = -(-taps // 4), depth + 1
    return depth
