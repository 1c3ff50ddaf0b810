"""Plans the `running` kernel, which takes boxes at stride 1 and makes their border as it goes."""

from functools import cache
from itertools import product

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.planning.reduce.lane_types import Reduction
from acl_ops._backends.cpu.planning.reduce.means import Means
from acl_ops._backends.cpu.planning.reduce.onepass.choices import Choice, has_shape
from acl_ops._backends.cpu.planning.reduce.onepass.program import Recipe, make_step
from acl_ops._backends.cpu.planning.tiling import ports
from acl_ops._backends.cpu.planning.tiling.axis import EDGES
from acl_ops._backends.cpu.planning.tiling.images import Image
from acl_ops._backends.cpu.planning.tiling.placement import Step
from acl_ops._backends.cpu.planning.tiling.scratch import round_up
from acl_ops._backends.cpu.records.constants import (
    ADDED_VECTORS,
    CACHE_LINE,
    MOST_ADDENDS,
    MOST_DIRECT_ROWS,
    TERMS_IN_TURN,
    Ending,
    RunningConstants,
)
from acl_ops._core import dtypes
from acl_ops._core.geometry import Border, Window

#: The kernel takes whole rows. With their padding, longer ones than this would leave L2.
_MOST_ELEMENTS = 1 << 15
#: The bytes of a band's sums: few if the driver reads them back, and else enough to repay a call.
_READ_BACK_BYTES, _FINISHED_BYTES = 8 << 10, 64 << 10
#: The rows of a band of floats, which share their core. Its heads and tails add up to so many in
#: turn, which stays within the tolerance.
_SHARING_ROWS = TERMS_IN_TURN
#: A core is a sum in turn of sums in turn, and each of those has at most MOST_ADDENDS.
_MOST_FLOAT_ROWS = MOST_ADDENDS**2
#: Starting each row takes as long as so many elements do. Windows of so many rows make up for it.
_SHORT_ROW, _TALL = 128, 6
#: From so many taps on, a scan is quicker than levels.
_LEAST_SCANNED_TAPS = 12
#: A level costs its runs' loads, and as much again as so many for its store.
_LOADS_PER_STORE = 2
#: Below this, the rounding of a product with the reciprocal moves no sum's mean past a half.
_MOST_ROUNDED_SUM = 1 << 22
#: The lines of a variance: see the kernel.
_SPREAD_LINES = 4


def plan(
    image: Image, sums: Reduction, division: Means | None, border: Border | None = None
) -> Step | None:
    """Returns None if the kernel does not fit. `sums` may also be a "var" or "std" in float32."""
    place, rows, columns, _ = image
    source, result = place.arrays
    name, is_spread = f"{sums.reducer} {source.dtype} {sums.lane}", sums.reducer != "sum"
    channels, lanes = place.channels.length, isa.vector_bytes() // sums.size
    padded = (columns.outputs + columns.size - 1) * channels
    if not (isa.has("running", f"running {name}") and _fits(image, lanes, is_spread)):
        return None
    if padded > _MOST_ELEMENTS or not (is_spread or _is_quickest(image, border)):
        return None
    scans = is_spread or (
        sums.lane == "int32" and channels == 1 and columns.size >= _LEAST_SCANNED_TAPS
    )
    levels, radix = (0, 0) if scans else _levels_and_radix(columns.size)
    line_start = round_up(max(columns.before * channels, 1) * sums.size, CACHE_LINE)
    # An odd number of cache lines keeps a column of them from evicting each other.
    line_pitch = line_start + round_up((padded + lanes) * sums.size, CACHE_LINE) | CACHE_LINE
    lines = _SPREAD_LINES if is_spread else 1 + scans + levels
    ending = _ending(source.dtype, result.dtype, sums, division)
    is_finished = ending != Ending.SUMS
    band_bytes = _FINISHED_BYTES if is_finished else _READ_BACK_BYTES
    height = band_bytes // (columns.outputs * channels * sums.size)
    if source.dtype in dtypes.FLOATS and rows.size > MOST_DIRECT_ROWS:
        height = min(rows.size, _SHARING_ROWS)
        lines += 1 + height
    constants = RunningConstants(
        height=rows.length,
        above=rows.before,
        below=_overhang(rows),
        line_start=line_start,
        line_pitch=line_pitch,
        scans=scans,
        levels=levels,
        radix=radix,
        ending=ending,
        cell_size=source.itemsize,
        made_size=result.itemsize if is_finished else sums.size,
    )
    choice = Choice(
        "running",
        height,
        lanes_pitch=lines * line_pitch,
        constants=constants,
    )
    outside, lane = border.cell if border else 0, "int32" if is_spread else sums.lane
    filler, stored = (dtypes.bytes_of(outside, dtype) for dtype in (lane, source.dtype))
    edge = EDGES[border.mode if border else "constant"]
    recipe = Recipe("sum", filler, stored, division, edge, None if is_finished else sums)
    return make_step(image, recipe, choice, name, "running")


def _fits(image: Image, lanes: int, is_spread: bool) -> bool:
    place, rows, columns, _ = image
    source, channels = place.arrays[0], place.channels.length
    row = min(columns.length, columns.outputs) * channels
    return (
        all(map(_slides_over_input, (rows, columns)))
        and (channels == 1 and row >= lanes if is_spread else row >= ADDED_VECTORS * lanes)
        and (source.dtype in dtypes.INTEGERS or rows.size <= _MOST_FLOAT_ROWS)
        # Else each band would be copied with all the rows of its windows.
        and ports.port(place, 0, source.itemsize)["packed"]
    )


def _is_quickest(image: Image, border: Border | None) -> bool:
    """Whether its sums beat the engine's, which with a border would run on staged tiles."""
    place, rows, columns, _ = image
    dtype = place.arrays[0].dtype
    if border:
        return True
    is_short = columns.outputs * place.channels.length < _SHORT_ROW
    return dtype in dtypes.INTEGERS and rows.size >= _TALL * (2 if is_short else 1)


def _slides_over_input(window: Window) -> bool:
    """Whether the stride is 1, and each window holds some input and nothing past the padding."""
    return (
        has_shape(window, window.size, 1)
        and 0 <= window.before < window.size
        and 0 <= window.reach - window.length <= min(window.after, window.size - 1)
    )


def _overhang(window: Window) -> int:
    return window.reach - window.length


@cache
def _levels_and_radix(taps: int) -> tuple[int, int]:
    """Those that sum so many taps with the fewest loads."""

    def loads(levels_and_radix: tuple[int, int]) -> float:
        levels, radix = levels_and_radix
        longest = taps // radix**levels
        addends = longest + sum(taps // radix**level % radix for level in range(levels))
        fits = longest and addends <= MOST_ADDENDS
        return addends + levels * (radix + _LOADS_PER_STORE) if fits else float("inf")

    return min(product(range(taps.bit_length()), range(2, MOST_ADDENDS // 2)), key=loads)


def _ending(source: str, result: str, sums: Reduction, division: Means | None) -> Ending:
    """Sums, unless the kernel can make the result. The driver then divides or converts them."""
    if not (division and division.divisor):
        return Ending.SUMS
    if result == (sums.lane if sums.lane in dtypes.FLOATS else "float32"):
        return Ending.QUOTIENTS
    if result != source:
        return Ending.SUMS
    greatest = division.divisor * max(map(abs, dtypes.integer_range(source)))
    # An odd divisor leaves no ties.
    is_sure = division.divisor % 2 and greatest < _MOST_ROUNDED_SUM
    return Ending.ROUNDED if is_sure else Ending.CORRECTED
