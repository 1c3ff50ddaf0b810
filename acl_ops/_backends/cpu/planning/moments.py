"""Plans variances and standard deviations in a chain, mostly on kernels/moments.pyx."""

from collections.abc import Sequence
from math import gcd, prod
from typing import NamedTuple

from acl_ops._backends.cpu.planning import ports, reducing, totals
from acl_ops._backends.cpu.planning.chain import Chain, Converted, Strip
from acl_ops._backends.cpu.planning.holes import Census
from acl_ops._backends.cpu.records.constants import SLIDING_LANES, MomentsConstants
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window
from acl_ops._core.operand import replaced
from acl_ops._core.statistics import SUM, Spread

#: Unless the work is precise, the variance of n cells can lose n times a double's rounding error.
#: Up to so many cells, that leaves more bits than a float32 result has.
_MOST_ROUGH_CELLS = 1 << 22
#: Sliding updates a running set twice for each cell, which takes as long as to read each cell so
#: often directly: with counts, and without.
_REREADS_OF_SLIDING = {True: 6, False: 10}
#: From so many taps on, a window's own vectors repay the sums across their lanes.
_LEAST_TAPS_ALONG = 64
#: A tile grows to hold a window for each lane that slides, until its buffers take some 16 MB.
_MOST_SLIDING_PLACES = 1 << 18
#: The halos of two axes would otherwise leave a volume's tiles with rows of a few vectors.
_LEAST_PLACES_OF_VOLUME = 1 << 15
#: The bytes that `sliding` keeps for each window of a run: four doubles a lane.
_HEAD_BYTES = 4 * 8 * SLIDING_LANES


def least_places(windows: Sequence[Window]) -> int:
    """How many cells a tile needs so that the kernels' lanes are busy."""
    spans = [window.span for window in windows if _slides(window, counted=True)]
    sliding = min((SLIDING_LANES + 1) * max(spans, default=0), _MOST_SLIDING_PLACES)
    return max(sliding, _LEAST_PLACES_OF_VOLUME if len(windows) == 3 else 0)


def marks_missing_results(census: Census, result: str) -> bool:
    """Whether `spread` does, which it can if the moments have counts."""
    return not (census.is_complete or census.op.holes.keep or _has_exact_sums(census, result))


def _has_exact_sums(census: Census, result: str) -> bool:
    is_byte = census.dtype in ("uint8", "int8")
    return is_byte and census.most * 255**2 < 1 << 31 and result == "float32"


def spread(census: Census, statistic: Spread, target: Strip) -> None:
    """Fill the target with the variance or the standard deviation of each window."""
    way = _from_exact_sums if _has_exact_sums(census, target.dtype) else from_moments
    way(census, statistic, census.filled(0), target)


def _from_exact_sums(census: Census, statistic: Spread, cells: Strip, target: Strip) -> None:
    """The sums of bytes and of their squares fit int32, so their difference loses nothing."""
    chain, common = census.chain, census.common_count
    if common and reducing.running_spread(chain, statistic, cells, target):
        return
    terms = chain.like(cells, "uint16")
    chain.map("square", ports.kernel("finishing", f"square {cells.dtype}"), [cells], [terms])
    sources = [
        reducing.pool(chain, SUM, x, chain.new(chain.shape, "int32")) for x in (cells, terms)
    ]
    sources += [] if common else [census.counts("int32")]
    kernel = ports.kernel("finishing", "spread", totals.ending(common, statistic.rooted))
    chain.map("spread", kernel, sources, [Converted(target, "float32")])


def from_moments(census: Census, statistic: Spread, cells: Strip, target: Strip) -> None:
    """As `spread`, for any dtype. `cells` has 0 wherever the census finds none."""
    chain = census.chain
    is_narrow = dtypes.float_for(cells.dtype) != "float64" and target.dtype != "float64"
    precise = not is_narrow or census.most > _MOST_ROUGH_CELLS
    passes = _Passes(
        chain, precise, not census.is_complete, statistic.rooted, census.op.least_count
    )
    sources = _as_sources(chain, cells, "float64" if precise else "float32")
    if passes.counted:
        sources.append(chain.copy(census.valid, chain.like(cells, sources[0].dtype)))
    result = chain.like(target, "float32") if target.dtype in dtypes.SHORT_FLOATS else target
    if chain.has_chunks:
        chain.merge(
            passes.reduce,
            lambda parts, windows, _: passes.reduce(parts, windows, [result]),
            sources,
            [result._replace(dtype="float64")] * passes.moment_count,
        )
    else:
        passes.reduce(sources, chain.windows, [result])
    if result is not target:
        chain.copy(result, target)


def _as_sources(chain: Chain, cells: Strip, real: str) -> list[Strip]:
    """The cells as such floats without gaps, or as moments if no float holds them."""
    if cells.dtype in ("int64", "uint64"):
        made = [chain.like(cells, "float64") for _ in range(3)]
        chain.map("split", ports.kernel("moments", f"split {cells.dtype}"), [cells], made)
        return made
    if cells.dtype == real and reducing.is_packed(cells):
        return [cells]
    return [chain.copy(cells, chain.like(cells, real))]


class _Overlap(NamedTuple):
    """Windows that are `windows_apart` share their taps, and begin `taps_apart` of those apart."""

    windows_apart: int
    taps_apart: int
    #: How many such windows hold any one tap.
    run: int


def _overlap(window: Window) -> _Overlap:
    common = gcd(window.stride, window.dilation)
    windows_apart, taps_apart = window.dilation // common, window.stride // common
    run = min(-(-window.size // taps_apart), -(-window.outputs // windows_apart))
    return _Overlap(windows_apart, taps_apart, run)


def _slides(window: Window, counted: bool) -> bool:
    return _overlap(window).run > _REREADS_OF_SLIDING[counted]


class _Passes(NamedTuple):
    """Adds the kernels that reduce moments. One target is the result, and more are moments."""

    chain: Chain
    #: As in MomentsConstants.
    precise: bool
    counted: bool
    rooted: bool
    least: int

    @property
    def moment_count(self) -> int:
        """A set has a mean and a variance, and perhaps a residue and a count."""
        return 2 + self.precise + self.counted

    def reduce(
        self, sources: Sequence[Strip], windows: Sequence[Window], targets: Sequence[Strip]
    ) -> None:
        """Along one axis after the other. The slow ones come first, as they need no transposing."""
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
            axes.sort(key=lambda axis: axis != 2)  # These need none, and leave less to do.
        for axis in axes[:-1]:
            shape = replaced(sources[0].shape, [axis], [windows[axis].outputs])
            made = [self._buffer(shape, "float64", sources[0]) for _ in range(self.moment_count)]
            self._along_axis(axis, sources, windows[axis], made)
            sources = made
        self._along_axis(axes[-1], sources, windows[axes[-1]], targets)

    def _along_axis(
        self, axis: int, sources: Sequence[Strip], window: Window, targets: Sequence[Strip]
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

    def _suits_along(self, sources: Sequence[Strip], columns: Window) -> bool:
        is_gapless = columns.dilation == sources[0].shape[3] == 1
        is_long = columns.size >= _LEAST_TAPS_ALONG
        return is_gapless and is_long and not _slides(columns, self.counted)

    def _down(self, sources: Sequence[Strip], window: Window, targets: Sequence[Strip]) -> None:
        """Along the rows' axis, with a lane for each element of a row."""
        name = "sliding" if _slides(window, self.counted) else "direct"
        self._sample(name, 1, sources, window, targets)

    def _of_pairs(self, sources: Sequence[Strip], window: Window, targets: Sequence[Strip]) -> None:
        """The even cells of each row go before its odd ones, which makes them a dilated window."""
        unzipped = []
        for x in sources:
            windows = [*(Window(n, n) for n in x.shape[:2]), window]
            firsts, _ = reducing.side_by_side(self.chain, x, windows)
            unzipped.append(firsts)
        apart = window._replace(stride=1, dilation=window.outputs)
        self._sample("direct", 2, unzipped, apart, targets)

    def _along_lines(
        self, sources: Sequence[Strip], window: Window, targets: Sequence[Strip]
    ) -> None:
        """Along the columns' axis, with a lane for each channel, or else for each line too."""
        chain, has_many_channels = self.chain, sources[0].shape[3] >= SLIDING_LANES
        sources = [
            x if _has_even_lines(x) else chain.copy(x, chain.like(x, x.dtype)) for x in sources
        ]
        made = [
            y if _has_even_lines(y) else self._buffer(y.shape, y.dtype, sources[0]) for y in targets
        ]
        lines = [[*map(_as_lines, side)] for side in (sources, made)]
        (self._down if has_many_channels else self._transposed)(lines[0], window, lines[1])
        for own, target in zip(made, targets, strict=True):
            if own is not target:
                chain.copy(own, target)

    def _transposed(
        self, sources: Sequence[Strip], window: Window, targets: Sequence[Strip]
    ) -> None:
        """Of strips from `_as_lines`. Where lines are few, each is cut into segments."""
        lines, _, channels, _ = sources[0].shape
        # Each segment also reads a window's length before its first result.
        run = _overlap(window).run if _slides(window, self.counted) else 2
        segments = min(SLIDING_LANES, 2 * window.outputs // run)
        segments = segments if segments > lines else 1
        # The results of neighbouring segments overlap, so that all are equally long.
        step = window.outputs // segments
        outputs = window.outputs - (segments - 1) * step
        window = window._replace(
            length=(outputs - 1) * window.stride + window.span, outputs=outputs
        )

        def abreast(strip: Strip, length: int, step: int) -> Strip:
            """A view with a row for each element of a segment, and a column for each lane."""
            (line, pixel), size = strip.strides[:2], strip.itemsize
            if segments == 1:
                shape, strides = (1, length * channels, lines), (0, size, line)
            else:
                shape, strides = (lines, length * channels, segments), (line, size, step * pixel)
            return strip._replace(shape=(*shape, 1), strides=(*strides, size))

        def by_pixels(strip: Strip) -> Strip:
            """The rows of one pixel's channels as one row."""
            (planes, rows, lanes, _), (plane, row, *rest) = strip.shape, strip.strides
            shape = planes, rows // channels, channels * lanes, 1
            return strip._replace(shape=shape, strides=(plane, channels * row, *rest))

        views = [abreast(x, window.length, step * window.stride) for x in sources]
        turned = [self._transpose(x, self._buffer(x.shape, x.dtype, x)) for x in views]
        views = [abreast(y, outputs, step) for y in targets]
        made = [self._buffer(y.shape, y.dtype, sources[0]) for y in views]
        self._down([*map(by_pixels, turned)], window, [*map(by_pixels, made)])
        for own, view in zip(made, views, strict=True):
            self._transpose(_columns_as_rows(own), _columns_as_rows(view))

    def _buffer(self, shape: Sequence[int], dtype: str, source: Strip) -> Strip:
        """A buffer without gaps, which is filled whenever that source is."""
        return self.chain.new(tuple(shape), dtype)._replace(per_chunk=source.per_chunk)

    def _transpose(self, source: Strip, target: Strip) -> Strip:
        kernel = ports.kernel("moments", f"transpose {source.dtype}")
        reducing.sample(self.chain, "transpose", kernel, [source], [target], [0])
        return target

    def _sample(
        self,
        name: str,
        axis: int,
        sources: Sequence[Strip],
        window: Window,
        targets: Sequence[Strip],
    ) -> None:
        overlap, finishes = _overlap(window), len(targets) == 1
        constants = MomentsConstants(
            merges=len(sources) == self.moment_count,
            counted=self.counted,
            precise=self.precise,
            finishes=finishes,
            rooted=self.rooted,
            least=self.least,
            narrows=targets[0].dtype == "float32",
            windows_apart=overlap.windows_apart,
            taps_apart=overlap.taps_apart,
        )
        windows = replaced([Window(n, n) for n in sources[0].shape[:3]], [axis], [window])
        slides = name == "sliding"
        reducing.sample(
            self.chain,
            f"moments {name}",
            ports.kernel("moments", f"moments {name}", constants),
            [reducing.first_cells(x, windows) for x in sources],
            targets,
            taps=[x.strides[axis] * window.dilation for x in sources],
            run=(window.size, 0),
            spare_bytes=overlap.run * _HEAD_BYTES if slides else 0,
            reads=_REREADS_OF_SLIDING[True] * overlap.taps_apart if slides else window.size,
        )


def _are_pairs(sources: Sequence[Strip], columns: Window) -> bool:
    """Whether the windows along the rows are those of an overview by 2."""
    is_pair = (columns.size, columns.stride, columns.dilation, sources[0].shape[3]) == (2, 2, 1, 1)
    return is_pair and columns.outputs > 1


def _permuted(strip: Strip, order: Sequence[int]) -> Strip:
    shape, strides = (tuple(each[axis] for axis in order) for each in (strip.shape, strip.strides))
    return strip._replace(shape=shape, strides=strides)


def _planes_as_rows(strip: Strip) -> Strip:
    return _permuted(strip, (1, 0, 2, 3))


def _columns_as_rows(strip: Strip) -> Strip:
    return _permuted(strip, (0, 2, 1, 3))


def _has_gapless_planes(strip: Strip) -> bool:
    """Of a strip that has no gaps within its rows."""
    return strip.strides[1] == prod(strip.shape[2:]) * strip.itemsize


def _planes_as_lines(strip: Strip) -> Strip:
    """Such a strip with one row in each plane."""
    (planes, rows, columns, channels), size = strip.shape, strip.itemsize
    strides = *strip.strides[:2], channels * size, size
    return strip._replace(shape=(planes, 1, rows * columns, channels), strides=strides)


def _has_even_lines(strip: Strip) -> bool:
    """Whether its rows have no gaps within them, and are equally far apart in all planes."""
    (planes, rows, _, _), (plane, row, _, _) = strip.shape, strip.strides
    return reducing.is_packed(strip) and (1 in (planes, rows) or plane == rows * row)


def _as_lines(strip: Strip) -> Strip:
    """Such a strip with a plane for each of its rows, a row for each pixel, and no channels."""
    (_, rows, columns, channels), size = strip.shape, strip.itemsize
    line = strip.strides[1 if rows > 1 else 0]
    shape = prod(strip.shape[:2]), columns, channels, 1
    return strip._replace(shape=shape, strides=(line, channels * size, size, size))
