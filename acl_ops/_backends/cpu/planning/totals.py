"""Sums, means, counts and variances in a chain. Each function fills its target."""

from collections.abc import Sequence
from functools import partial

from acl_ops._backends.cpu.planning import ports, reducing, reductions, valid_sums
from acl_ops._backends.cpu.planning.chain import Chain, Converted, Strip
from acl_ops._backends.cpu.planning.holes import Census
from acl_ops._backends.cpu.planning.means import FLOAT32_BITS, FLOAT64_BITS
from acl_ops._backends.cpu.planning.reducing import SQUARES
from acl_ops._backends.cpu.records import AddConstants, MeanConstants
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window
from acl_ops._core.op import Summary
from acl_ops._core.operand import replaced
from acl_ops._core.statistics import SUM, Count, Spread, Total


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
        _divide(census, sums, statistic.squares, target)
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


def _ending(
    divisor: int | None, rooted: bool, rounded: bool = False, least: int = 0, filler: float = 0
) -> MeanConstants:
    return MeanConstants(
        divisor=divisor or 0, rooted=rooted, rounded=rounded, least=least, filler=filler
    )


def _divide(census: Census, sums: Strip, rooted: bool, target: Strip) -> None:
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
    ending = _ending(
        None if sources[1:] else common, rooted, rounded, least, op.filler(target.dtype)
    )
    name = "mean int64" if is_exact else f"mean {lane}"
    made = Converted(target, lane.replace("float", "int") if rounded else lane)
    if made.lane == "float64" and target.dtype in dtypes.SHORT_FLOATS:
        made = made._replace(strip=chain.like(sums, "float32"))
    chain.map(name, ports.kernel("finishing", name, ending), sources, [made])
    if made.strip is not target:
        chain.copy(made.strip, target)


def spread(census: Census, statistic: Spread, target: Strip) -> None:
    """Sums of squares cancel, so they serve only where they have twice the result's precision."""
    chain, cells = census.chain, census.filled(0)
    if "float64" in (target.dtype, cells.dtype):
        _by_moments(census, cells, statistic.rooted, target)
        return
    is_narrow = cells.dtype in ("uint8", "int8") and census.most * 255**2 < 1 << 31
    common = census.common_count
    if is_narrow and common and reducing.running_spread(chain, statistic, cells, target):
        return
    sums, squares = (chain.new(chain.shape, "int32" if is_narrow else "float64") for _ in range(2))
    if is_narrow:
        terms = chain.like(cells, "uint16")
        chain.map("square", ports.kernel("finishing", f"square {cells.dtype}"), [cells], [terms])
        reducing.pool(chain, SUM, terms, squares)
    else:
        cells = chain.copy(cells, chain.like(cells, "float64"))
        reducing.pool(chain, SQUARES, cells, squares)
    sources = [reducing.pool(chain, SUM, cells, sums), squares]
    sources += [] if common else [census.counts(sums.dtype)]
    kernel = ports.kernel("finishing", f"spread {sums.dtype}", _ending(common, statistic.rooted))
    chain.map("spread", kernel, sources, [Converted(target, "float32")])


def _by_moments(census: Census, cells: Strip, rooted: bool, target: Strip) -> None:
    chain = census.chain
    counts, means = (chain.copy(x, chain.like(x, "float64")) for x in (census.valid, cells))
    # Each cell less itself: 0, or the NaN that an infinity has to give.
    moments = [counts, means, _add(chain, means, -1, means)]
    counts, _, squares = merged = [chain.new(chain.shape, "float64") for _ in moments]
    merge = partial(_merge_moments, chain)
    chain.merge(merge, merge, moments, merged)
    kernel = ports.kernel("finishing", "mean float64", _ending(None, rooted))
    chain.map("mean", kernel, [squares, counts], [Converted(target, "float64")])


def _merge_moments(
    chain: Chain, sources: Sequence[Strip], windows: Sequence[Window], targets: Sequence[Strip]
) -> None:
    """Along one axis after the other."""
    for axis, window in enumerate(windows):
        if axis < 2 and window == Window(window.length, window.length):
            continue
        shape = sources[0].shape
        alone = replaced([Window(length, length) for length in shape[:3]], [axis], [window])
        shape = replaced(shape, [axis], [window.outputs])
        made = [chain.new(shape, "float64", x.per_chunk) for x in sources] if axis < 2 else targets
        firsts, taps = zip(*(reducing.side_by_side(chain, x, alone) for x in sources), strict=True)
        reducing.sample(chain, "moments", ports.kernel("taps", "moments"), firsts, made, taps[0])
        sources = made
