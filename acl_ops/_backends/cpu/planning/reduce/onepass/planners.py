"""Finds the one-pass kernel for some windows. Each planner returns None if there is none."""

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.planning.reduce.onepass import choices
from acl_ops._backends.cpu.planning.reduce.onepass.program import Recipe, is_gapless, make_step
from acl_ops._backends.cpu.planning.tiling.images import Image
from acl_ops._backends.cpu.planning.tiling.placement import Step
from acl_ops._backends.cpu.records.constants import MOST_FLAT_TAPS
from acl_ops._core import dtypes

#: Kernels take whole rows. Longer ones than this are the engine's, which cuts them.
_ROW_BYTES = 32 << 10
#: With indices the engine is so much slower that rows may be this many times as long.
_LONGER_WITH_INDICES = 4
#: `pixels` reads every tap of every window. Up to 3 x 3 at stride 1, that beats making keys.
_MOST_REREADS = 9


def plan(image: Image, recipe: Recipe) -> Step | None:
    """Plan extremes, sums or means. The arrays are the input and the result."""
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
        choice, name = choices.rounding(image, row_bytes), source
        recipe = recipe._replace(filler=recipe.stored_filler)
    elif isa.has("boxes", f"flat {name}") and (divisor or result not in dtypes.SHORT_FLOATS):
        if source == result and source not in dtypes.SHORT_FLOATS and _has_short_blocks(image):
            return None
        lanes = isa.vector_bytes() // lane_size
        choice = (
            choices.flat(image, lane_size)
            or choices.halving(image, row_bytes)
            or choices.sliding(image, lanes, row_bytes)
        )
    else:
        return None
    return choice and make_step(image, recipe, choice, name)


def plan_with_indices(image: Image, recipe: Recipe) -> Step | None:
    """Plan extremes with indices. The arrays are the input, the values and the indices."""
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
    choice = choices.halving(image, row_bytes)
    rereads = rows.size * columns.size / (rows.stride * columns.stride)
    if (
        pixel >= isa.vector_bytes()
        and rereads <= _MOST_REREADS
        and rows.dilation == columns.dilation == 1
    ):
        choice = choices.pixels(image, row_bytes)
    if choice is None or rows.size > MOST_FLAT_TAPS or not is_gapless(image, 2, place.whole):
        return None
    return make_step(image, recipe, choice, name, family="indices")


def plan_sobel(image: Image, recipe: Recipe) -> Step | None:
    """Plan Sobel. The arrays are the input, and both its differences or their Strength."""
    place, dtype, width = image.place, image.place.arrays[0].dtype, image.columns.length
    # Wider cells and pixels gain more from the staged kernel, which shares loads between rows.
    if not isa.has("sobel", f"deriving {dtype}") or place.channels.length > 1:
        return None
    if width > _ROW_BYTES or not is_gapless(image, len(place.arrays) - 1, place.whole):
        return None
    return make_step(image, recipe, choices.deriving(image), dtype, family="sobel")


def _has_short_blocks(image: Image) -> bool:
    """Whether windows lie side by side in rows of under two vectors.

    The engine takes those twice as fast.
    """
    place, rows, columns, _ = image
    row_bytes = columns.length * place.channels.length * place.arrays[0].itemsize
    are_blocks = all(1 < w.span <= w.stride and not w.is_padded for w in (rows, columns))
    return are_blocks and row_bytes < 2 * isa.vector_bytes()
