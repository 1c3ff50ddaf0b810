"""Plans the windows that one-pass kernels can take, and leaves the others to the engine."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.drivers.programs import OnePassProgram
from acl_ops._backends.cpu.planning import ports
from acl_ops._backends.cpu.planning.axis import reduced_axis
from acl_ops._backends.cpu.planning.images import Image
from acl_ops._backends.cpu.planning.means import Means
from acl_ops._backends.cpu.planning.placement import Step, even_step
from acl_ops._backends.cpu.planning.reductions import Reduction
from acl_ops._backends.cpu.planning.scratch import Scratch, round_up
from acl_ops._backends.cpu.records.constants import (
    CACHE_LINE,
    MOST_FLAT_TAPS,
    OVERREAD_VECTORS,
    WIDEST_VECTOR,
)
from acl_ops._backends.cpu.records.structs import FILLER_BYTES, Box, Edge, OnePass
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window

#: Of a tile's input. Tiles at the ends of an array are copied, so this is kept to an L1 cache.
_TILE_BYTES = 32 << 10
#: `flat` reads its buffer straight back, beside the input and the result.
_FLAT_BYTES = 8 << 10
#: Kernels take whole rows. Longer ones than this are the engine's, which cuts them.
_ROW_BYTES = 32 << 10
#: With indices the engine is so much slower that rows may be this many times as long.
_LONGER_WITH_INDICES = 4
#: `pixels` reads every tap of every window. Up to 3 x 3 at stride 1, that beats ranking cells.
_MOST_REREADS = 9
#: Rows and columns of a box, together, from which running sums take less than adding the taps.
_LEAST_RUNNING_TAPS = 18
#: Rows of up to so many vectors leave enough lanes idle for `flat`'s second pass to pay. With
#: strides it computes every cell and keeps few, so it needs shorter rows.
_FLAT_VECTORS, _STRIDED_FLAT_VECTORS = 1.5, 0.9
#: So many taps take at least as long as a copy, so wide windows are worth threads on less data.
_TAPS_PER_COPY = 4

#: The heights that `sliding` may walk down, best first: each reads some rows more than it makes.
_HEIGHTS = (24, 12, 6, 4)
#: All but the lowest of them must keep their input within so many tiles.
_WALKED_TILES = 3
#: Addresses a page apart share one of L1's sets.
_CACHE_SETS = 64
_PAGE = _CACHE_SETS * CACHE_LINE
#: The input rows that may share a set, which leaves ways for the result and for fetching ahead.
_ROWS_PER_SET, _LONG_ROWS_PER_SET = 4, 2


class Recipe(NamedTuple):
    """What is taken of the windows: see simd/recipes.h."""

    #: "max", "min", "sum" or "sobel".
    reducer: str
    #: What lies outside the image: as a lane, and as the input would hold it.
    filler: bytes
    stored_filler: bytes
    division: Means | None = None
    edge: Edge = Edge.CONSTANT
    #: Where the kernel makes sums, which are to be converted after any division.
    sums: Reduction | None = None


class _Choice(NamedTuple):
    kernel: str
    #: The result's rows in a tile.
    height: int
    masks: bytes = b""
    picks: bytes = b""
    shuffles: bytes = b""
    lanes_pitch: int = 0


def plan(image: Image, recipe: Recipe) -> Step | None:
    place, columns = image.place, image.columns
    source, result = (array.dtype.replace("bool", "uint8") for array in place.arrays)
    statistic, lane_size = recipe.reducer, len(recipe.filler)
    name, division = f"{statistic} {source} {result}", recipe.division
    row_bytes = columns.length * place.channels.length * dtypes.ITEMSIZE[source]
    divisor = division.divisor if division else 1
    if min(image.rows.before, columns.before) < 0:
        return None
    if row_bytes > _ROW_BYTES or (statistic == "sum" and place.arrays[0].dtype == "bool"):
        return None
    if (
        statistic == "sum"
        and division
        and source == result
        and isa.has("boxes", f"rounding {source}")
    ):
        choice, name = _rounding(image, row_bytes), source
        recipe = recipe._replace(filler=recipe.stored_filler)
    elif isa.has("boxes", f"flat {name}") and (divisor or result not in dtypes.SHORT_FLOATS):
        if source == result and source not in dtypes.SHORT_FLOATS and _has_short_blocks(image):
            return None
        lanes = isa.vector_bytes() // lane_size
        choice = (
            _flat(image, lane_size)
            or _halving(image, row_bytes)
            or _sliding(image, lanes, row_bytes)
        )
    else:
        return None
    return choice and _step(image, recipe, choice, name)


def plan_with_indices(image: Image, recipe: Recipe) -> Step | None:
    """For onepass/indices.pxi. The arrays are the input, the values and the indices."""
    place, rows, columns, weights = image
    assert weights
    source, _, indices = place.arrays
    name, pixel = f"{recipe.reducer} {source.dtype}", place.channels.length * source.itemsize
    row_bytes = columns.length * pixel
    # Taps compete in memory order, and what they add to an index has to fit a lane.
    furthest = (rows.size - 1) * weights.row + columns.size * weights.column
    if (
        not isa.has("indices", f"halving {name}")
        or weights.row < weights.column
        or furthest >> 8 * source.itemsize - 1
        or indices.dtype not in ("uint8", "int64")
        or min(rows.before, columns.before) < 0
        or row_bytes > _ROW_BYTES * _LONGER_WITH_INDICES
    ):
        return None
    choice = _halving(image, row_bytes)
    rereads = rows.size * columns.size / (rows.stride * columns.stride)
    if (
        pixel >= isa.vector_bytes()
        and rereads <= _MOST_REREADS
        and rows.dilation == columns.dilation == 1
    ):
        choice = _Choice("pixels", _TILE_BYTES // (rows.stride * row_bytes))
    if choice is None or rows.size > MOST_FLAT_TAPS or not _is_gapless(image, 2, place.whole):
        return None
    return _step(image, recipe, choice, name, family="indices")


def plan_sobel(image: Image, recipe: Recipe) -> Step | None:
    """The arrays are the input, and its differences along and down, or their Strength."""
    place, dtype, width = image.place, image.place.arrays[0].dtype, image.columns.length
    # Wider cells and pixels gain more from the staged kernel, which shares loads between rows.
    if not isa.has("sobel", f"deriving {dtype}") or place.channels.length > 1:
        return None
    if width > _ROW_BYTES or not _is_gapless(image, len(place.arrays) - 1, place.whole):
        return None
    choice = _Choice("deriving", max(_TILE_BYTES // width, _HEIGHTS[-1]))
    return _step(image, recipe, choice, dtype, family="sobel")


def plan_running(image: Image, sums: Reduction, division: Means | None) -> Step | None:
    """For kernels/onepass/running.pxi. `sums` are int32, or else a "var" or "std" in float32."""
    place, rows, columns, _ = image
    source, lanes = place.arrays[0], isa.vector_bytes() // sums.size
    is_spread = sums.reducer != "sum"
    name = f"{sums.reducer} {source.dtype}" if is_spread else source.dtype
    padded = columns.outputs + columns.size
    if (
        not isa.has("running", f"running {name}")
        or not all(_is(w, w.size, 1) and w.before >= 0 for w in (rows, columns))
        or (rows.size + columns.size < _LEAST_RUNNING_TAPS and not is_spread)
        or place.channels.length > 1
        or not (lanes <= columns.length <= padded <= _ROW_BYTES)
        # Each band would be copied with all the rows of its windows.
        or not ports.port(place, 0, source.itemsize)["packed"]
    ):
        return None
    # The kernel's Sums: the columns, the zeros before the first, and a vector to spill into.
    parts = columns.length, columns.before + 1, padded + lanes
    lanes_pitch = sum(round_up(part, lanes) for part in parts) * sums.size * (1 + is_spread)
    choice = _Choice(
        "running", _FLAT_BYTES // (columns.outputs * sums.size), lanes_pitch=lanes_pitch
    )
    zeros = bytes(sums.size), bytes(source.itemsize)
    return _step(image, Recipe("sum", *zeros, division, sums=sums), choice, name, "running")


def _is_gapless(image: Image, number: int, tile: Box) -> bool:
    """Whether a tile of that result is one run of native elements."""
    place = image.place
    row = tile.columns * tile.channels * place.arrays[number].itemsize
    return (
        ports.port(place, number, 0)["packed"]
        and (tile.rows == 1 or place.rows.strides[number] == row)
        and (tile.planes == 1 or place.planes.strides[number] == tile.rows * row)
    )


def _has_short_blocks(image: Image) -> bool:
    """Windows side by side in rows of under two vectors, which the engine takes twice as fast."""
    place, rows, columns, _ = image
    row_bytes = columns.length * place.channels.length * place.arrays[0].itemsize
    are_blocks = all(1 < w.span <= w.stride and not w.is_padded for w in (rows, columns))
    return are_blocks and row_bytes < 2 * isa.vector_bytes()


def _is(window: Window, size: int, stride: int) -> bool:
    return (window.size, window.stride, window.dilation) == (size, stride, 1)


def _rounding(image: Image, row_bytes: int) -> _Choice | None:
    channels, size = image.place.channels.length, image.place.arrays[0].itemsize
    pixels = isa.vector_bytes() // (channels * size)
    if not all(_is(w, 2, 2) and not w.is_padded for w in (image.rows, image.columns)) or not pixels:
        return None
    kept = (np.arange(0, pixels, 2)[:, None] * channels + np.arange(channels)).ravel()
    picks, shuffles = _tables(kept, size)
    return _Choice("rounding", _TILE_BYTES // (2 * row_bytes), picks=picks, shuffles=shuffles)


def _halving(image: Image, row_bytes: int) -> _Choice | None:
    size, windows = image.rows.size, (image.rows, image.columns)
    fit = all(_is(w, size, 2) and w.before <= size - 2 and w.reach <= w.length + 1 for w in windows)
    if size not in (2, 3) or not fit or image.place.channels.length > 1:
        return None
    return _Choice("halving", _TILE_BYTES // (2 * row_bytes))


def _sliding(image: Image, lanes: int, row_bytes: int) -> _Choice | None:
    size, channels = image.rows.size, image.place.channels.length
    fit = all(_is(w, size, 1) and max(w.before, w.after) <= size // 2 for w in image[1:3])
    if size not in (3, 5) or not fit or not channels <= lanes <= image.columns.outputs * channels:
        return None
    # How far to walk down a column before its rows evict each other from a cache set.
    pitch = image.place.rows.strides[0]
    most_per_set = _ROWS_PER_SET if abs(pitch) < _PAGE else _LONG_ROWS_PER_SET
    for rows in _HEIGHTS:
        sets = Counter(row * pitch // CACHE_LINE % _CACHE_SETS for row in range(rows + size - 1))
        fits = rows == _HEIGHTS[-1] or rows * row_bytes <= _WALKED_TILES * _TILE_BYTES
        # Rows that share a line share its set too, but evict nothing.
        if fits and (max(sets.values()) <= most_per_set or abs(pitch) < CACHE_LINE):
            return _Choice("sliding", max(rows, _TILE_BYTES // row_bytes))
    return None


def _flat(image: Image, lane_size: int) -> _Choice | None:
    place, rows, columns, _ = image
    channels, vector = place.channels.length, isa.vector_bytes()
    width, lanes = columns.length * channels, vector // lane_size
    is_strided = max(rows.stride, columns.stride) > 1
    reaches = columns.before, columns.span - 1 - columns.before
    if (
        width > lanes * (_STRIDED_FLAT_VECTORS if is_strided else _FLAT_VECTORS)
        or max(rows.span, columns.span) > MOST_FLAT_TAPS
        or max(reaches) * channels > (OVERREAD_VECTORS - 1) * lanes
        # Each window is computed at the cell that it would begin with if nothing were padded.
        or (columns.outputs - 1) * columns.stride >= columns.length
    ):
        return None
    height = even_step(rows.outputs, _FLAT_BYTES // (width * lane_size * rows.stride))
    cells = np.arange(width + lanes) % width // channels - columns.before
    cells = cells + np.arange(columns.size)[:, None] * columns.dilation
    masks = -((cells >= 0) & (cells < columns.length)).astype(f"i{lane_size}")
    picks = shuffles = b""
    if is_strided or columns.outputs != columns.length:
        starts = np.arange(height)[:, None] * rows.stride * columns.length
        starts = starts + np.arange(columns.outputs) * columns.stride
        picks, shuffles = _tables(
            (starts[..., None] * channels + np.arange(channels)).ravel(), lane_size
        )
    # The last stores of a plane may run a vector past it.
    lanes_pitch = (
        round_up(((height - 1) * rows.stride + rows.span) * width * lane_size, vector) + vector
    )
    return _Choice("flat", height, masks.tobytes(), picks, shuffles, lanes_pitch)


def _tables(wanted: NDArray[np.int64], size: int) -> tuple[bytes, bytes]:
    """The Picks and the shuffles that pack some rising elements, as many at a time as can be."""
    vector, picks, shuffles, done = isa.vector_bytes(), [], [], 0
    ends = np.searchsorted(wanted, wanted + vector // size).tolist()
    offsets = (wanted[:, None] * size + np.arange(size)).astype(np.uint8)
    while done < len(wanted):
        picks.append((wanted[done], ends[done] - done))
        shuffles.append(
            (offsets[done : ends[done]] - offsets[done, 0]).tobytes().ljust(vector, b"\0")
        )
        done = ends[done]
    return np.array(picks, np.int32).tobytes(), b"".join(shuffles)


def _step(image: Image, recipe: Recipe, choice: _Choice, name: str, family: str = "boxes") -> Step:
    place, rows, columns, weights = image
    (source, result, *second), whole = place.arrays, place.whole
    # Kernels that make the result itself can divide by a number that is the same throughout.
    division, sums = recipe.division, recipe.sums
    division = None if division and division.divisor and not sums else division
    made_size = written_size = sums.size if sums else result.itemsize
    writing = ports.conversion("bool", "uint8") if result.dtype == "bool" else ports.ABSENT
    if sums:
        written_size = dtypes.ITEMSIZE[(division or sums).lane]
        writing = ports.conversion((division or sums).lane, result.dtype)
    all_ports = [
        ports.port(place, 0, source.itemsize),
        ports.port(place, 1, written_size, writing),
    ]

    all_ports += [ports.port(place, 2, y.itemsize) for y in second]

    height = even_step(whole.rows, choice.height)
    row_bytes = columns.length * whole.channels * source.itemsize
    plane_bytes = min((height - 1) * rows.stride + rows.span, rows.length) * row_bytes
    most = _FLAT_BYTES // choice.lanes_pitch if choice.lanes_pitch else _TILE_BYTES // plane_bytes
    planes = even_step(whole.planes, most if height == whole.rows and not sums else 1)
    tile, length = (
        Box(planes, height, whole.columns, whole.channels),
        whole.columns * whole.channels,
    )
    made_row = length * max(made_size, written_size, result.itemsize)
    is_direct, made = ports.is_direct(all_ports[1]), planes * height * made_row
    fits_kernel = choice.kernel == "running" or _is_gapless(image, 1, tile)

    filler, stored, lane_size = recipe.filler, recipe.stored_filler, len(recipe.filler)
    scratch, overread = Scratch(), OVERREAD_VECTORS * isa.vector_bytes()
    overread *= choice.kernel not in ("pixels", "running")
    may_stage = bool(overread) or not all_ports[0]["packed"]
    plan = OnePass(
        kernel=ports.kernel(family, f"{choice.kernel} {name}"),
        rows=reduced_axis(rows),
        columns=reduced_axis(columns),
        stored_filler=stored * (FILLER_BYTES // len(stored)),
        divisor=(recipe.division and recipe.division.divisor) or 1,
        edge=recipe.edge,
        made_size=made_size,
        row_weight=weights.row if weights else 0,
        column_weight=weights.column if weights else 0,
        overread=overread,
        joins_rows=choice.kernel == "flat",
        lanes_pitch=choice.lanes_pitch,
        mask_pitch=len(choice.masks) // columns.size,
        filler_row=scratch.take(
            round_up(row_bytes + 2 * overread, FILLER_BYTES)
            * (choice.kernel in ("halving", "deriving"))
        ),
        lanes=scratch.take(planes * choice.lanes_pitch + overread * bool(choice.lanes_pitch)),
        stage=scratch.take((planes * plane_bytes + 2 * overread) * may_stage),
        made=scratch.take(made * (bool(division) or not (is_direct and fits_kernel))),
        means=scratch.take(made * (bool(division) and not is_direct)),
        spare=scratch.take(made * (not all_ports[1]["packed"])),
    )
    averaging = division and division.averaging(lane_size, tile, scratch)
    # Each vector of the result fetches one line of it, and its own share of the input.
    per_row = length * lane_size
    reads = {"flat": columns.length * whole.channels * lane_size * rows.stride}
    reads |= dict.fromkeys(["sliding", "deriving", "running"], per_row)
    # Halved, as `fetch_lines` asks.
    advance = place.advance(rows, columns, reads.get(choice.kernel, 4 * per_row) / 2, per_row / 2)
    taps = _LEAST_RUNNING_TAPS if sums else rows.size + columns.size
    cost = place.plane_count * (rows.length * row_bytes + whole.rows * made_row)
    cost *= max(taps // _TAPS_PER_COPY, 1)
    program = OnePassProgram(
        place.tiling(all_ports, tile, scratch, cost, advance),
        plan=plan,
        averaging=averaging,
        filler=filler * (WIDEST_VECTOR // len(filler)),
        masks=choice.masks,
        picks=choice.picks,
        shuffles=choice.shuffles,
    )
    return place.step(
        program, f"{choice.kernel} {name}{' with indices' * bool(weights)}", all_ports
    )
