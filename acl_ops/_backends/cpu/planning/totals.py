"""Sums, means and counts in a chain. Each function fills its target."""

import math

from acl_ops._backends.cpu.planning import ports, reducing, reductions, valid_sums
from acl_ops._backends.cpu.planning.chain import Chain, Converted, Strip
from acl_ops._backends.cpu.planning.holes import Census
from acl_ops._backends.cpu.planning.means import FLOAT32_BITS, FLOAT64_BITS
from acl_ops._backends.cpu.planning.reducing import SQUARES
from acl_ops._backends.cpu.records.constants import AddConstants, AvoidConstants, MeanConstants
from acl_ops._core import dtypes
from acl_ops._core.op import Summary
from acl_ops._core.statistics import SUM, Count, Total

AVOID_NOTHING = AvoidConstants(below=0, nodata=0, above=0)


def count(census: Census, statistic: Count, target: Strip) -> None:
    census.count_into(target)


def marks_missing_results(op: Summary) -> bool:
    """Whether `total` does, which it can if it divides by the counts of the valid cells."""
    divides = isinstance(op.statistic, Total) and op.statistic.divides
    return divides and op.has_missing_cells and not (op.count_padding or op.holes.keep)


def total(census: Census, statistic: Total, target: Strip) -> None:
    chain, op, result = census.chain, census.op, target.dtype
    is_full = _common_divisor(census) == census.most and not chain.is_padded
    is_uniform = is_full or not statistic.divides
    if (is_uniform and chain.is_planar) or (result in dtypes.INTEGERS and not statistic.divides):
        reducing.pool(chain, statistic, census.filled(0), target)
        return
    lane = _lane_of_sums(census, statistic, result)
    if lane == "float32" and not statistic.squares and valid_sums.suits(census):
        sums = valid_sums.sums(census, with_counts=op.has_missing_cells)
    elif lane == "words":
        sums = _sums_of_words(chain, census.filled(0))
    else:
        adding = SQUARES if statistic.squares else SUM
        sums = reducing.pool(chain, adding, census.filled(0), chain.new(chain.shape, lane))
    if statistic.divides:
        divide(census, sums, statistic.squares, target, avoiding(op, result))
    else:
        chain.copy(sums, target)


def _lane_of_sums(census: Census, statistic: Total, result: str) -> str:
    """For integers, a float if one holds them exactly."""
    source = census.dtype
    if source in dtypes.FLOATS or statistic.squares:
        return dtypes.working_float(dtypes.float_for(source), result)
    if dtypes.ITEMSIZE[source] == 8:
        return "words"
    bits = (census.most * max(map(abs, dtypes.integer_range(source)))).bit_length()
    return "float32" if bits <= FLOAT32_BITS else "float64" if bits <= FLOAT64_BITS else "int64"


def _sums_of_words(chain: Chain, cells: Strip) -> Strip:
    """Of 64-bit integers, whose halves add up exactly."""
    kernels = reductions.word_kernels(cells.dtype)
    words = [chain.copy(cells, chain.like(cells, "int64"), kernel) for kernel in kernels]
    sums = [reducing.pool(chain, SUM, word, chain.new(chain.shape, "int64")) for word in words]
    return _add(chain, sums[0], 2**32, sums[1])


def _add(chain: Chain, first: Strip, factor: float, second: Strip) -> Strip:
    made = chain.like(first, "float64")
    kernel = ports.kernel("finishing", "add", AddConstants(factor=factor))
    chain.map("add", kernel, [Converted(x, "float64") for x in (first, second)], [made])
    return made


def _common_divisor(census: Census) -> int | None:
    op = census.op
    is_full = op.count_padding and census.chain.is_inside_padding and not op.has_missing_cells
    return census.area if is_full else census.common_count


def avoiding(op: Summary, result: str) -> AvoidConstants:
    """What keeps the valid results of this dtype off `nodata`."""
    if (neighbours := op.neighbours_of_filler(result)) is None:
        return AVOID_NOTHING
    below, above = neighbours
    if below != above:
        return AvoidConstants(below=below, nodata=op.holes.filler, above=above)
    # At an end of the dtype's range, all results between the one neighbour and infinity take that.
    beyond = math.copysign(math.inf, op.holes.filler - below)
    return AvoidConstants(below=min(below, beyond), nodata=beyond, above=max(above, beyond))


def ending(divisor: int | None, rooted: bool) -> MeanConstants:
    """For a kernel that only divides: by the counts in a source unless there is a `divisor`."""
    return MeanConstants(
        divisor=divisor or 0, rooted=rooted, rounded=False, least=0, filler=0, avoid=AVOID_NOTHING
    )


def divide(census: Census, sums: Strip, rooted: bool, target: Strip, avoid: AvoidConstants) -> None:
    """Fill the target with the means of these sums, or with their roots."""
    chain, op, rounded = census.chain, census.op, target.dtype in dtypes.INTEGERS
    most = census.area if op.count_padding else census.most
    # A quotient that is no tie lies 1 / (2 * most) or more from one: the float must resolve that.
    bits = (8 * target.itemsize + 1) * rounded + (most - 1).bit_length()
    is_narrow = sums.dtype == "float32" and target.dtype != "float64" and bits <= FLOAT32_BITS
    is_exact = rounded and bits > FLOAT64_BITS and sums.dtype == "int64"
    lane, common = "float32" if is_narrow else "float64", _common_divisor(census)

    sources = [Converted(sums, "int64" if is_exact else lane)]
    if op.has_missing_cells:
        divisors = census.counts(lane)
        if op.count_padding and not chain.is_inside:
            divisors = _add(chain, divisors, 1, chain.counts(of_input=False, of_padding=True))
        sources.append(Converted(divisors, lane))
    elif is_exact or not common:
        divisors = chain.counts(True, of_padding=op.count_padding or chain.border is not None)
        sources.append(Converted(divisors, lane))

    least = min(op.least_count, census.most + 1) * marks_missing_results(op)
    constants = ending(None if sources[1:] else common, rooted)
    constants |= {"rounded": rounded, "least": least, "filler": op.filler(target.dtype)}
    constants["avoid"] = avoid
    name = "mean int64" if is_exact else f"mean {lane}"
    made = Converted(target, lane.replace("float", "int") if rounded else lane)
    chain.map(name, ports.kernel("finishing", name, constants), sources, [made])
