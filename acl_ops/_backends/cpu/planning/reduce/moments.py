"""Adds the steps for a tile's variances and standard deviations, mostly on kernels/moments.pyx."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from acl_ops._backends.cpu.planning.reduce import footprints, tile_pooling, totals
from acl_ops._backends.cpu.planning.reduce.validity import Validity
from acl_ops._backends.cpu.planning.tiling import ports, sampling
from acl_ops._backends.cpu.planning.tiling.builder import Converted, TileBuilder, TileView
from acl_ops._backends.cpu.planning.tiling.sampling import Overlap, TapRun, overlap_of
from acl_ops._backends.cpu.records.constants import (
    MOST_TAPS_UNSHARED,
    SLIDING_LANES,
    Kernel,
    MomentsConstants,
)
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window
from acl_ops._core.operand import replaced
from acl_ops._core.pipeline.pooling import Pool
from acl_ops._core.statistics import SUM, Spread

#: Unless the work is precise, the variance of n cells can lose n times a double's rounding error.
#: Up to so many cells, that leaves more bits than a float32 result has.
_MOST_ROUGH_CELLS = 1 << 22
#: What MOST_TAPS_UNSHARED is with counts.
_REREADS_WITH_COUNTS = 6
#: From so many taps on, a window's own vectors repay the sums across their lanes.
_LEAST_TAPS_ALONG = 64
#: A tile grows to hold a window for each lane that slides, until its buffers take some 16 MB.
_MOST_SLIDING_PLACES = 1 << 18
#: The halos of two axes would otherwise leave a volume's tiles with rows of a few vectors.
_LEAST_PLACES_OF_VOLUME = 1 << 15
#: Under a footprint, the moments of a run take as long to read as so many cells.
_CELLS_PER_SET = 3
#: The bytes that `sliding` keeps for each window of a run: four doubles a lane.
HEAD_BYTES = 4 * 8 * SLIDING_LANES


def least_places(windows: Sequence[Window]) -> int:
    """How many cells a tile needs so that the kernels' lanes are busy."""
    spans = [window.span for window in windows if _slides(window, counted=True)]
    sliding = min((SLIDING_LANES + 1) * max(spans, default=0), _MOST_SLIDING_PLACES)
    return max(sliding, _LEAST_PLACES_OF_VOLUME if len(windows) == 3 else 0)


def marks_missing_results(validity: Validity, result: str) -> bool:
    """Whether `spread` marks them itself, which it can if the moments have counts."""
    return not (validity.is_complete or validity.op.holes.keep or _has_exact_sums(validity, result))


def _ddof(validity: Validity) -> int:
    assert isinstance(validity.op, Pool)
    return validity.op.ddof


def _has_exact_sums(validity: Validity, result: str) -> bool:
    is_byte = validity.dtype in ("uint8", "int8")
    return is_byte and validity.most * 255**2 < 1 << 31 and result == "float32"


def spread(validity: Validity, statistic: Spread, target: TileView) -> None:
    """Fill the target with the variance or the standard deviation of each window."""
    if _can_sift(validity):
        from_moments(validity, statistic, validity.cells, target, sifts=True)
    else:
        way = _from_exact_sums if _has_exact_sums(validity, target.dtype) else from_moments
        way(validity, statistic, validity.filled(0), target)


def _can_sift(validity: Validity) -> bool:
    """Whether one pass of `sliding` makes the result, and can find the missing cells itself."""
    tile, op = validity.tile, validity.op
    line, *others = sorted(tile.windows, key=lambda window: -window.size)
    return (
        op.omit_nan
        and not (op.masked or op.holes.nodata is not None or tile.footprint or tile.has_chunks)
        and all(window == Window(window.length, window.length) for window in others)
        and _slides(line, counted=True)
        and op.least_count <= line.size
    )


def _from_exact_sums(
    validity: Validity, statistic: Spread, cells: TileView, target: TileView
) -> None:
    """As `spread`, for bytes. Their sums and those of their squares fit int32, and lose nothing."""
    tile, common = validity.tile, validity.common_count
    if (
        common
        and not _ddof(validity)
        and tile_pooling.running_spread(tile, statistic, cells, target)
    ):
        return
    terms = tile.like(cells, "uint16")
    tile.map("square", ports.kernel("finishing", f"square {cells.dtype}"), [cells], [terms])
    sources = [
        tile_pooling.pool(tile, SUM, x, tile.new(tile.shape, "int32")) for x in (cells, terms)
    ]
    sources += [] if common else [validity.counts("int32")]
    kernel = ports.kernel(
        "finishing", "spread", totals.ending(common, statistic.rooted, _ddof(validity))
    )
    tile.map("spread", kernel, sources, [Converted(target, "float32")])


def from_moments(
    validity: Validity, statistic: Spread, cells: TileView, target: TileView, sifts: bool = False
) -> None:
    """As `spread`, for any dtype. Missing `cells` are 0, or NaN if the kernel `sifts` them."""
    tile = validity.tile
    is_narrow = dtypes.float_for(cells.dtype) != "float64" and target.dtype != "float64"
    precise = not is_narrow or validity.most > _MOST_ROUGH_CELLS
    runs, ddof = _runs(tile), _ddof(validity)
    passes = _Passes(
        tile,
        precise,
        counted=not validity.is_complete or len(runs.lengths) > 1,
        sifts=sifts,
        rooted=statistic.rooted,
        least=validity.op.least_count,
        ddof=ddof,
        correction=validity.most / max(validity.most - ddof, 1),
    )
    sources = _as_sources(tile, cells, "float64" if precise else "float32")
    if passes.counted and not sifts:
        sources.append(tile.copy(validity.valid, tile.like(cells, sources[0].dtype)))
    result = tile.like(target, "float32") if target.dtype in dtypes.SHORT_FLOATS else target
    if tile.footprint:
        passes.under_footprint(runs, sources, result)
    elif tile.has_chunks:
        tile.merge(
            passes.reduce,
            lambda parts, windows, _: passes.reduce(parts, windows, [result]),
            sources,
            [result._replace(dtype="float64")] * passes.moment_count,
        )
    else:
        passes.reduce(sources, tile.windows, [result])
    if result is not target:
        tile.copy(result, target)


def _runs(tile: TileBuilder) -> footprints.Runs:
    """The runs of cells whose moments repay keeping. Without a footprint there are none."""
    if tile.footprint:
        runs, cost = footprints.best_runs(tile.footprint, may_overlap=False)
        if _CELLS_PER_SET * cost < tile.footprint.taps:
            return runs
    return footprints.Runs((1,), may_overlap=False)


def _as_sources(tile: TileBuilder, cells: TileView, real: str) -> list[TileView]:
    """The cells as floats of dtype `real` without gaps, or as moments if no float holds them."""
    if cells.dtype in ("int64", "uint64"):
        made = [tile.like(cells, "float64") for _ in range(3)]
        tile.map("split", ports.kernel("moments", f"split {cells.dtype}"), [cells], made)
        return made
    if cells.dtype == real and sampling.is_packed(cells):
        return [cells]
    return [tile.copy(cells, tile.like(cells, real))]


def _slides(window: Window, counted: bool) -> bool:
    return overlap_of(window).run > (_REREADS_WITH_COUNTS if counted else MOST_TAPS_UNSHARED)


class _Passes(NamedTuple):
    """Adds the kernels that reduce moments. One target is the result, and more are moments."""

    tile: TileBuilder
    #: As in MomentsConstants.
    precise: bool
    counted: bool
    sifts: bool
    rooted: bool
    least: int
    ddof: int
    correction: float

    @property
    def moment_count(self) -> int:
        """How many arrays describe a set: a mean, a variance, and perhaps a residue and a count."""
        return 2 + self.precise + self.counted

    def reduce(
        self, sources: Sequence[TileView], windows: Sequence[Window], targets: Sequence[TileView]
    ) -> None:
        """Reduce one axis after the other, slow ones first, as those need no transposing."""
        planes, rows, columns = windows
        if (
            rows.size == rows.length
            and columns.size == columns.length
            and all(map(_has_gapless_planes, sources))
        ):
            sources, cells = [*map(_planes_as_lines, sources)], rows.length * columns.length
            windows = planes, Window(1, 1), Window(cells, 1, cells)
        axes = [axis for axis, w in enumerate(windows) if w != Window(w.length, w.length)] or [2]
        is_longest = windows[2].size > planes.size * rows.size
        if _are_pairs(sources, windows[2]) or (
            is_longest and self._suits_along(sources, windows[2])
        ):
            # Such windows along the rows need no transposing, and leave less to do.
            axes.sort(key=lambda axis: axis != 2)
        for axis in axes[:-1]:
            shape = replaced(sources[0].shape, [axis], [windows[axis].outputs])
            made = [self._buffer(shape, "float64", sources[0]) for _ in range(self.moment_count)]
            self._along_axis(axis, sources, windows[axis], made)
            sources = made
        self._along_axis(axes[-1], sources, windows[axes[-1]], targets)

    def under_footprint(
        self, runs: footprints.Runs, cells: Sequence[TileView], target: TileView
    ) -> None:
        """Merge the moments of some runs for each window, or else read each of its cells."""
        if len(runs.lengths) > 1:
            sets = [self.tile.like(cells[0], "float64") for _ in range(self.moment_count)]
            self._of_taps(cells, [0] * len(cells), sets)
            cells = sets
        footprints.by_runs(self.tile, runs, cells, self._of_taps, [target])

    def _of_taps(
        self, sources: Sequence[TileView], table: list[int], targets: Sequence[TileView]
    ) -> None:
        """Add `direct`. The table has each tap's offset in each source."""
        kernel = self._kernel("direct", sources, targets, Overlap(1, 1, 1))
        run = TapRun(len(table) // len(sources))
        sampling.sample(
            self.tile, "moments direct", kernel, sources, targets, table, run, reads=run.taps
        )

    def _along_axis(
        self, axis: int, sources: Sequence[TileView], window: Window, targets: Sequence[TileView]
    ) -> None:
        if axis == 1:
            self._down(sources, window, targets)
            return
        # A call of a kernel takes one plane, so planes of one row are better taken as rows.
        if axis == 0 or sources[0].shape[1] == 1:
            sources, targets = ([*map(_planes_as_rows, side)] for side in (sources, targets))
        slides, channels = _slides(window, self.counted), sources[0].shape[3]
        if axis == 0:
            self._down(sources, window, targets)
        elif self._suits_along(sources, window):
            self._sample("along", 2, sources, window, targets)
        elif _are_pairs(sources, window):
            self._of_pairs(sources, window, targets)
        elif not slides and (window.stride == 1 < window.outputs or window.outputs == 1 < channels):
            self._sample("direct", 2, sources, window, targets)
        else:
            self._along_lines(sources, window, targets)

    def _suits_along(self, sources: Sequence[TileView], columns: Window) -> bool:
        is_gapless = columns.dilation == sources[0].shape[3] == 1
        is_long = columns.size >= _LEAST_TAPS_ALONG
        return is_gapless and is_long and not _slides(columns, self.counted)

    def _down(
        self, sources: Sequence[TileView], window: Window, targets: Sequence[TileView]
    ) -> None:
        """Reduce down the rows, with a lane for each element of a row."""
        name = "sliding" if self.sifts or _slides(window, self.counted) else "direct"
        self._sample(name, 1, sources, window, targets)

    def _of_pairs(
        self, sources: Sequence[TileView], window: Window, targets: Sequence[TileView]
    ) -> None:
        """Reduce pairs along the rows.

        The even cells of each row go before its odd ones, which makes a pair a dilated window.
        """
        unzipped = []
        for x in sources:
            windows = [*(Window(n, n) for n in x.shape[:2]), window]
            firsts, _ = sampling.side_by_side(self.tile, x, windows)
            unzipped.append(firsts)
        apart = window._replace(stride=1, dilation=window.outputs)
        self._sample("direct", 2, unzipped, apart, targets)

    def _along_lines(
        self, sources: Sequence[TileView], window: Window, targets: Sequence[TileView]
    ) -> None:
        """Reduce along the rows, with a lane for each channel, or else for each line too."""
        tile, has_many_channels = self.tile, sources[0].shape[3] >= SLIDING_LANES
        sources = [
            x if _has_even_lines(x) else tile.copy(x, tile.like(x, x.dtype)) for x in sources
        ]
        made = [
            y if _has_even_lines(y) else self._buffer(y.shape, y.dtype, sources[0]) for y in targets
        ]
        lines = [[*map(_as_lines, side)] for side in (sources, made)]
        (self._down if has_many_channels else self._transposed)(lines[0], window, lines[1])
        for own, target in zip(made, targets, strict=True):
            if own is not target:
                tile.copy(own, target)

    def _transposed(
        self, sources: Sequence[TileView], window: Window, targets: Sequence[TileView]
    ) -> None:
        """Reduce views from `_as_lines` by transposing them. Few lines are cut into segments."""
        lines, _, channels, _ = sources[0].shape
        # Each segment also reads a window's length before its first result.
        run = overlap_of(window).run if _slides(window, self.counted) else 2
        segments = min(SLIDING_LANES, 2 * window.outputs // run)
        segments = segments if segments > lines else 1
        # The results of neighbouring segments overlap, so that all are equally long.
        step = window.outputs // segments
        outputs = window.outputs - (segments - 1) * step
        window = window._replace(
            length=(outputs - 1) * window.stride + window.span, outputs=outputs
        )

        def abreast(view: TileView, length: int, step: int) -> TileView:
            """A view with a row for each element of a segment, and a column for each lane."""
            (line, pixel), size = view.strides[:2], view.itemsize
            if segments == 1:
                shape, strides = (1, length * channels, lines), (0, size, line)
            else:
                shape, strides = (lines, length * channels, segments), (line, size, step * pixel)
            return view._replace(shape=(*shape, 1), strides=(*strides, size))

        def by_pixels(view: TileView) -> TileView:
            """A view in which the rows of one pixel's channels are one row."""
            (planes, rows, lanes, _), (plane, row, *rest) = view.shape, view.strides
            shape = planes, rows // channels, channels * lanes, 1
            return view._replace(shape=shape, strides=(plane, channels * row, *rest))

        views = [abreast(x, window.length, step * window.stride) for x in sources]
        turned = [self._transpose(x, self._buffer(x.shape, x.dtype, x)) for x in views]
        views = [abreast(y, outputs, step) for y in targets]
        made = [self._buffer(y.shape, y.dtype, sources[0]) for y in views]
        self._down([*map(by_pixels, turned)], window, [*map(by_pixels, made)])
        for own, view in zip(made, views, strict=True):
            self._transpose(_columns_as_rows(own), _columns_as_rows(view))

    def _buffer(self, shape: Sequence[int], dtype: str, source: TileView) -> TileView:
        """A buffer without gaps, which is filled whenever that source is."""
        return self.tile.new(tuple(shape), dtype)._replace(per_chunk=source.per_chunk)

    def _transpose(self, source: TileView, target: TileView) -> TileView:
        kernel = ports.kernel("moments", f"transpose {source.dtype}")
        sampling.sample(self.tile, "transpose", kernel, [source], [target], [0])
        return target

    def _sample(
        self,
        name: str,
        axis: int,
        sources: Sequence[TileView],
        window: Window,
        targets: Sequence[TileView],
    ) -> None:
        windows = replaced([Window(n, n) for n in sources[0].shape[:3]], [axis], [window])
        firsts = [sampling.first_cells(x, windows) for x in sources]
        steps = [x.strides[axis] * window.dilation for x in sources]
        if name == "direct":
            table = [tap * step for tap in range(window.size) for step in steps]
            self._of_taps(firsts, table, targets)
            return
        overlap, slides = overlap_of(window), name == "sliding"
        sampling.sample(
            self.tile,
            f"moments {name}",
            self._kernel(name, sources, targets, overlap),
            firsts,
            targets,
            taps=steps,
            run=TapRun(window.size),
            spare_bytes=overlap.run * HEAD_BYTES if slides else 0,
            reads=_REREADS_WITH_COUNTS * overlap.taps_apart if slides else window.size,
        )

    def _kernel(
        self, name: str, sources: Sequence[TileView], targets: Sequence[TileView], overlap: Overlap
    ) -> Kernel:
        constants = MomentsConstants(
            merges=len(sources) == self.moment_count,
            counted=self.counted,
            sifts=self.sifts,
            precise=self.precise,
            finishes=len(targets) == 1,
            rooted=self.rooted,
            least=self.least,
            ddof=self.ddof,
            correction=self.correction,
            narrows=targets[0].dtype == "float32",
            windows_apart=overlap.windows_apart,
            taps_apart=overlap.taps_apart,
        )
        return ports.kernel("moments", f"moments {name}", constants)


def _are_pairs(sources: Sequence[TileView], columns: Window) -> bool:
    """Whether the windows along the rows are those of an overview by 2."""
    is_pair = (columns.size, columns.stride, columns.dilation, sources[0].shape[3]) == (2, 2, 1, 1)
    return is_pair and columns.outputs > 1


def _permuted(view: TileView, order: Sequence[int]) -> TileView:
    shape, strides = (tuple(each[axis] for axis in order) for each in (view.shape, view.strides))
    return view._replace(shape=shape, strides=strides)


def _planes_as_rows(view: TileView) -> TileView:
    return _permuted(view, (1, 0, 2, 3))


def _columns_as_rows(view: TileView) -> TileView:
    return _permuted(view, (0, 2, 1, 3))


def _has_gapless_planes(view: TileView) -> bool:
    """Whether the rows of a view follow each other. It must have no gaps within its rows."""
    return view.strides[1] == prod(view.shape[2:]) * view.itemsize


def _planes_as_lines(view: TileView) -> TileView:
    """A view of gapless planes, with each plane as one row."""
    (planes, rows, columns, channels), size = view.shape, view.itemsize
    strides = *view.strides[:2], channels * size, size
    return view._replace(shape=(planes, 1, rows * columns, channels), strides=strides)


def _has_even_lines(view: TileView) -> bool:
    """Whether a view's rows have no gaps within them, and are equally far apart in all planes."""
    (planes, rows, _, _), (plane, row, _, _) = view.shape, view.strides
    return sampling.is_packed(view) and (1 in (planes, rows) or plane == rows * row)


def _as_lines(view: TileView) -> TileView:
    """A view of even lines, with a plane for each row, a row for each pixel, and no channels."""
    (_, rows, columns, channels), size = view.shape, view.itemsize
    line = view.strides[1 if rows > 1 else 0]
    shape = prod(view.shape[:2]), columns, channels, 1
    return view._replace(shape=shape, strides=(line, channels * size, size, size))
