"""Builds the OnePassProgram of a chosen kernel: its ports, its tiles and its buffers."""

from typing import NamedTuple

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.drivers.programs import OnePassProgram
from acl_ops._backends.cpu.planning.reduce.lane_types import Reduction
from acl_ops._backends.cpu.planning.reduce.means import Means
from acl_ops._backends.cpu.planning.reduce.onepass.choices import Choice
from acl_ops._backends.cpu.planning.tiling import ports
from acl_ops._backends.cpu.planning.tiling.axis import reduced_axis
from acl_ops._backends.cpu.planning.tiling.images import Image
from acl_ops._backends.cpu.planning.tiling.placement import Step, even_step
from acl_ops._backends.cpu.planning.tiling.scratch import Scratch, round_up
from acl_ops._backends.cpu.records.constants import OVERREAD_VECTORS, WIDEST_VECTOR
from acl_ops._backends.cpu.records.structs import FILLER_BYTES, Box, Edge, OnePass
from acl_ops._core import dtypes

#: So many taps take at least as long as a copy, so wide windows are worth threads on less data.
_TAPS_PER_COPY = 4
#: Windows that share their sums cost no more than so many taps.
_MOST_COSTED_TAPS = 18


class Recipe(NamedTuple):
    """What is taken of the windows: see simd/recipes.h."""

    #: "max", "min", "sum" or "sobel".
    reducer: str
    #: The value of what lies outside the image, as one lane and as the input would hold it.
    filler: bytes
    stored_filler: bytes
    division: Means | None = None
    edge: Edge = Edge.CONSTANT
    #: The sums that the kernel makes, if the driver is to divide and convert them.
    sums: Reduction | None = None


def is_gapless(image: Image, number: int, tile: Box) -> bool:
    """Whether a tile of the array with that number is one run of native elements."""
    place = image.place
    row = tile.columns * tile.channels * place.arrays[number].itemsize
    return (
        ports.port(place, number, 0)["packed"]
        and (tile.rows == 1 or place.rows.strides[number] == row)
        and (tile.planes == 1 or place.planes.strides[number] == tile.rows * row)
    )


def make_step(
    image: Image, recipe: Recipe, choice: Choice, name: str, family: str = "boxes"
) -> Step:
    """Build the program. `name` is the variant of the chosen kernel, which is one of `family`."""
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
    most = choice.most_planes(plane_bytes)
    planes = even_step(whole.planes, most if height == whole.rows else 1)
    tile = Box(planes, height, whole.columns, whole.channels)
    length = whole.columns * whole.channels
    made_row = length * max(made_size, written_size, result.itemsize)
    is_direct, made = ports.is_direct(all_ports[1]), planes * height * made_row
    fits_kernel = choice.kernel == "running" or is_gapless(image, 1, tile)

    filler, stored, lane_size = recipe.filler, recipe.stored_filler, len(recipe.filler)
    scratch = Scratch()
    overread = (
        0 if choice.kernel in ("pixels", "running") else OVERREAD_VECTORS * isa.vector_bytes()
    )
    reads_filler_row = choice.kernel in ("halving", "deriving", "running")
    may_stage = bool(overread) or not all_ports[0]["packed"]
    plan = OnePass(
        kernel=ports.kernel(family, f"{choice.kernel} {name}", choice.constants),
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
            round_up(row_bytes + 2 * overread, FILLER_BYTES) if reads_filler_row else 0
        ),
        lanes=scratch.take(planes * choice.lanes_pitch + overread if choice.lanes_pitch else 0),
        stage=scratch.take(planes * plane_bytes + 2 * overread if may_stage else 0),
        made=scratch.take(made if division or not (is_direct and fits_kernel) else 0),
        means=scratch.take(made if division and not is_direct else 0),
        spare=scratch.take(0 if all_ports[1]["packed"] else made),
    )
    averaging = division and division.averaging(lane_size, tile, scratch)
    # Each vector of the result fetches one line of it, and its own share of the input.
    per_row = length * lane_size
    reads = {"flat": columns.length * whole.channels * lane_size * rows.stride}
    reads |= dict.fromkeys(["sliding", "deriving"], per_row)
    # Halved, as `fetch_lines` asks.
    advance = place.advance(rows, columns, reads.get(choice.kernel, 4 * per_row) / 2, per_row / 2)
    taps = min(rows.size + columns.size, _MOST_COSTED_TAPS)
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
        lists_originals=choice.kernel == "running" and recipe.edge != Edge.CONSTANT,
    )
    suffix = " with indices" if weights else ""
    return place.step(program, f"{choice.kernel} {name}{suffix}", all_ports)
