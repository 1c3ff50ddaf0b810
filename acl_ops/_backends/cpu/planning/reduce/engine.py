"""Builds a PoolProgram for one reduction: its kernels, its tiles and its buffers.

It reduces down the rows of a tile into a buffer, and then along that, so it takes any window.
"""

from typing import NamedTuple

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.drivers.programs import PoolProgram
from acl_ops._backends.cpu.planning.reduce import along_rows
from acl_ops._backends.cpu.planning.reduce.lane_types import Reduction
from acl_ops._backends.cpu.planning.reduce.means import Means
from acl_ops._backends.cpu.planning.tiling import axis, ports
from acl_ops._backends.cpu.planning.tiling.images import Image, Weights
from acl_ops._backends.cpu.planning.tiling.placement import Step, even_step
from acl_ops._backends.cpu.planning.tiling.ports import ABSENT
from acl_ops._backends.cpu.planning.tiling.scratch import Scratch, round_up
from acl_ops._backends.cpu.records.constants import WIDEST_VECTOR
from acl_ops._backends.cpu.records.structs import (
    FILLER_BYTES,
    MOST_STREAMS,
    MOST_TAPS,
    PASS_BUFFERS,
    QUARTERS,
    REDUCED_ROWS,
    Across,
    Advance,
    Box,
    Fetch,
    Pooling,
    PoolingBuffers,
)
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window

#: The size of a tile's reduced rows: about an L1 cache, since the passes read them straight back.
_TILE_BYTES = 32 << 10
#: Memory streams best in whole rows, so only longer ones than these are cut.
_ROW_BYTES = 32 << 10
#: Staged rows are cut at half that length, since they are in cache twice: as input, and reduced.
_STAGED_ROW_BYTES = 16 << 10
#: The usual size of a tile's staged input: half of an L1 cache, since it is read straight back.
_STAGE_BYTES = 16 << 10
#: Tall windows stretch the stage to this, which L2 holds. Beyond, taps are staged a few at a time.
_MOST_STAGE_BYTES = 192 << 10

#: A tile is at least so many halos wide, so that little is read twice.
_WIDTH_IN_HALOS = 4
#: A staged tile is so many halos high for the same reason, up to a limit on its rows.
_HEIGHT_IN_HALOS, _MOST_ROWS_FOR_HALO = 3, 32
#: A staged tile's own rows take this fraction of the largest stage; its halo may need the rest.
_STAGE_PER_TILE = 4
#: Staging a whole tile converts rows that no window reads: at most so many for each one read.
_MOST_STAGED_PER_READ = 4
#: A row is staged to its end if at most this many vectors follow its last window. Converting them
#: costs no more than the call for each row that it saves.
_MOST_UNREAD_VECTORS = 2
#: Several passes keep two buffers in use, so their tiles are halved. Rows up to this long are
#: exempt, as the cost of starting a tile matters more for them.
_SHORT_PITCH = 512
#: A tile's input may be so many times a stage's size: where only the array's last tile is staged,
#: and where long folds read the input in place and so need no room at all.
_UNSTAGED_STAGES, _FOLDED_STAGES = 4, 16

#: No result has wider elements.
_WIDEST_ITEM = 8


class _Tiles(NamedTuple):
    """The shape of the engine's tiles, and the sizes of what each holds."""

    box: Box
    #: The bytes of input that one row of a tile holds.
    row_bytes: int
    stage_bytes: int
    #: These three are as in Pooling.
    pitch: int
    stage_whole: bool
    stage_row_ends: bool


class Engine:
    """Plans one reduction of an image. `constant` is a border value that replaces the padding."""

    def __init__(
        self,
        image: Image,
        reduction: Reduction,
        division: Means | None = None,
        constant: bytes | None = None,
    ) -> None:
        self.image, self.reduction = image, reduction
        self.division, self.constant = division, constant
        self.place = place = image.place
        # A constant border counts even where no tap would otherwise reach past the edge.
        rows, columns = (w if constant else w.trimmed() for w in (image.rows, image.columns))
        self.rows = rows
        self.columns = columns._replace(stride=columns.span) if columns.outputs == 1 else columns
        self.pixel = reduction.size * place.channels.length
        self.filler = (constant or reduction.identity) * (WIDEST_VECTOR // len(reduction.identity))
        self.across = along_rows.plan(self.columns, reduction, place.channels.length)
        self.shares = axis.sharing_levels(rows)
        self.rows_ready = (
            rows.size == 1 and self.across.way != Across.NOT_AT_ALL and not columns.is_padded
        )

        self.ports = [
            ports.port(place, i, reduction.size, *stream)
            for i, stream in enumerate(reduction.streams)
        ]
        strides = self.ports[0]["strides"]
        self.rows_adjoin = strides["row"] == columns.length * strides["column"]
        widens = self.ports[0]["packed"] and rows.size > 1 and not self.shares
        self.accumulate = reduction.accumulate if widens and not self._stages_faster() else ABSENT
        self.staged = self.accumulate is ABSENT and not all(map(ports.is_direct, self.ports))
        self.result_size = dtypes.ITEMSIZE[division.lane] if division else reduction.size
        self.ports.append(ports.port(place, -1, self.result_size, reduction.writing))

    def step(self) -> Step:
        tiles, scratch = self._tiles(), Scratch()
        plan = self._pooling(tiles, self._buffers(tiles, scratch))
        passes = self.across.passes
        averaging = None
        if self.division:
            averaging = self.division.averaging(self.reduction.size, tiles.box, scratch)
        lines = self.rows.length + self.rows.outputs * (1 + len(passes) + self.shares)
        cost = self.place.plane_count * lines * self.columns.length * self.pixel
        cost *= len(self.reduction.streams)
        tiling = self.place.tiling(self.ports, tiles.box, scratch, cost, self._advance())
        program = PoolProgram(tiling, plan=plan, averaging=averaging, passes=passes)
        kernels = ["shared rows" if self.shares else "rows", *self.across.kernels]
        return self.place.step(program, f"{'+'.join(kernels)} {self.reduction.name}", self.ports)

    def _stages_faster(self) -> bool:
        """Whether to convert the rows first, rather than load part of a vector for each tap.

        Masked loads are quick, so staging beats them only where it converts one unbroken run.
        """
        is_short = self.columns.length * self.pixel < isa.vector_bytes()
        is_unbroken = self.rows_adjoin and self.columns.reach >= self.columns.length
        return is_short and (is_unbroken or not isa.has_masked_loads())

    def _tiles(self) -> _Tiles:
        """Choose tiles that stay in cache, yet are large enough for halos to be a small part."""
        rows, columns, whole = self.rows, self.columns, self.place.whole
        vector, pixel = isa.vector_bytes(), self.pixel
        budget = (_STAGED_ROW_BYTES if self.staged else _ROW_BYTES) // pixel
        width = even_step(
            whole.columns, max(budget, _WIDTH_IN_HALOS * _halo(columns)) // columns.stride
        )
        stage_row_ends = width == whole.columns and self._row_ends_repay_staging()
        cells = columns.length if stage_row_ends else min(_reach(columns, width), columns.length)
        row_bytes = cells * pixel
        pitch = round_up(max(row_bytes, width * pixel), vector)
        if self.across.way == Across.IN_PASSES:
            made = [each["first"] + (width - 1) * each["further"] for each in self.across.passes]
            pitch = round_up(max(_reach(columns, width), *made) * pixel, vector) + vector

        room = _TILE_BYTES // (2 if len(self.across.passes) > 1 and pitch > _SHORT_PITCH else 1)
        height = room // pitch
        if self.staged:
            least = min(_HEIGHT_IN_HALOS * _halo(rows), _MOST_ROWS_FOR_HALO)
            height = max(_STAGE_BYTES // pitch - _halo(rows), least)
            height = min(height // rows.stride, _MOST_STAGE_BYTES // _STAGE_PER_TILE // pitch)
        height = even_step(whole.rows, height)

        source_rows = min(_reach(rows, height), rows.length)
        rows_read = height * min(rows.size, rows.stride, MOST_TAPS)
        stage_whole = self.rows_ready or (
            source_rows * row_bytes <= _MOST_STAGE_BYTES
            and source_rows <= _MOST_STAGED_PER_READ * rows_read
        )
        stage_bytes = row_bytes * (source_rows if stage_whole else min(source_rows, MOST_TAPS))
        if self.rows_ready and not self.staged and not self.across.overread:
            # One long fold after another, in the input itself.
            planes = even_step(whole.planes, _FOLDED_STAGES * _STAGE_BYTES // (height * row_bytes))
            box, pitch = Box(planes, height, width, channels=1), width * vector
            return _Tiles(
                box, row_bytes, stage_bytes=0, pitch=pitch, stage_whole=True, stage_row_ends=False
            )
        # Ready rows leave the buffer of reduced rows unused, and its room to the passes.
        planes = min(
            room * (2 if self.rows_ready else 1) // (height * pitch),
            _STAGE_BYTES * (1 if self.staged else _UNSTAGED_STAGES) // stage_bytes,
        )
        box = Box(even_step(whole.planes, planes), height, width, whole.channels)
        return _Tiles(box, row_bytes, box.planes * stage_bytes, pitch, stage_whole, stage_row_ends)

    def _row_ends_repay_staging(self) -> bool:
        """Whether to stage the cells after a row's last window, to convert all rows in one call."""
        unread = (self.columns.length - self.columns.reach) * self.pixel
        # Indices are numbered a row at a time.
        can_join = self.staged and self.rows_adjoin and not self.image.weights
        return can_join and unread <= _MOST_UNREAD_VECTORS * isa.vector_bytes()

    def _pooling(self, tiles: _Tiles, buffers: PoolingBuffers) -> Pooling:
        weights = self.image.weights or Weights(0, 0)
        return Pooling(
            reduce=ports.kernel("window", f"reduce {self.reduction.name}"),
            accumulate=self.accumulate,
            rows=axis.reduced_axis(self.rows),
            columns=axis.reduced_axis(self.columns),
            across=self.across.way,
            filler=self.filler[:FILLER_BYTES],
            constant_border=self.constant is not None,
            seamless=self.across.seamless,
            rows_ready=self.rows_ready,
            stage_whole=tiles.stage_whole,
            stage_row_ends=tiles.stage_row_ends,
            vector_bytes=isa.vector_bytes(),
            overread=self.across.overread,
            indexed=self.image.weights is not None,
            row_weight=weights.row,
            column_weight=weights.column,
            pitch=tiles.pitch,
            buffers=buffers,
        )

    def _buffers(self, tiles: _Tiles, scratch: Scratch) -> PoolingBuffers:
        lines = tiles.box.planes * tiles.box.rows
        size, elements = lines * tiles.pitch, lines * tiles.box.columns * tiles.box.channels
        used = {REDUCED_ROWS} | {each["target"] for each in self.across.passes}
        streams = [number < len(self.reduction.streams) for number in range(MOST_STREAMS)]
        by_pixel = self.across.way == Across.BY_PIXEL
        depth = max(axis.quarterings(self.rows), axis.quarterings(self.columns) if by_pixel else 0)
        # Along a row, partial results are only as long as the tile's outputs.
        reduced = elements * self.reduction.size
        part = size if axis.quarterings(self.rows) else reduced
        gathers = not all(port["packed"] for port in self.ports)
        return PoolingBuffers(
            passes=[scratch.take(size if number in used else 0) for number in range(PASS_BUFFERS)],
            sums=[scratch.take(reduced if read else 0) for read in streams],
            means=scratch.take(elements * self.result_size if self.division else 0),
            row_cores=[scratch.take_series(size, self.shares if read else 0) for read in streams],
            column_cores=scratch.take_series(
                reduced, axis.sharing_levels(self.columns) if by_pixel else 0
            ),
            parts=scratch.take_series(part, QUARTERS * depth),
            constants=scratch.take(0 if self.constant is None else tiles.pitch),
            offsets=scratch.take(tiles.row_bytes if self.image.weights else 0),
            stage=scratch.take(tiles.stage_bytes),
            spare=scratch.take(max(tiles.stage_bytes, elements * _WIDEST_ITEM) if gathers else 0),
        )

    def _advance(self) -> Advance:
        """How to fetch ahead.

        The kernel that writes the result fetches it. The others share fetching the input.
        """
        passes, made, outputs = self.across.passes, self.across.made, self.columns.outputs
        for_result = outputs * self.place.channels.length * self.result_size
        # Going down makes a row for each of the result, and as many again in cores if it shares.
        rows_made = 2 if self.shares else 0 if self.rows_ready else 1
        for_input: float = self.columns.length * self.pixel * rows_made
        if passes and not self.division:
            passes[-1]["fetches"], made = Fetch.FOR_RESULT, made[:-1]
        for_input += outputs * sum(made)
        return self.place.advance(self.rows, self.columns, for_input or 1, for_result)


def _halo(window: Window) -> int:
    """The cells that a window shares with the next."""
    return max(window.span - window.stride, 0)


def _reach(window: Window, outputs: int) -> int:
    """The cells, padding included, that some neighbouring windows span."""
    return (outputs - 1) * window.stride + window.span
