"""How the values of a Pipeline keep in step along an axis, so that it can be cut there.

Time is counted in *beats*. In one beat each value advances by its *pace*, a whole number of cells.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from math import lcm

from acl_ops._core.geometry import Border
from acl_ops._core.pipeline.stages import Pipeline

_WRAP = Border("wrap")


def along(pipeline: Pipeline, axis: int) -> list[int] | None:
    """The least pace of each value, which is 0 for numbers and for inputs that are broadcast.

    None if there are none: where branches with different strides join, or a stage reads all of a
    value that another makes.
    """
    #: For each value, its neighbours and their pace over its own.
    links: dict[int, list[tuple[int, Fraction]]] = defaultdict(list)
    still = set(pipeline.numbers)
    for stage in pipeline.stages:
        for source, window, border in stage.reads(axis):
            if source in still or pipeline.values[source].shape[axis] != window.length:
                still.add(source)
            elif border == _WRAP and window.is_padded and source not in pipeline.inputs:
                return None
            else:
                links[stage.targets[0]].append((source, Fraction(window.stride)))
                links[source].append((stage.targets[0], Fraction(1, window.stride)))
        for target in stage.targets:
            links[target].append((stage.targets[0], Fraction(1)))
            links[stage.targets[0]].append((target, Fraction(1)))
    if not still.isdisjoint(links):
        return None

    paces: dict[int, Fraction] = {}
    waiting = [*links]
    while waiting:
        value = waiting.pop()
        pace = paces.setdefault(value, Fraction(1))
        for other, ratio in links[value]:
            if other not in paces:
                paces[other] = pace * ratio
                waiting.append(other)
            elif paces[other] != pace * ratio:
                return None
    beat = lcm(*(pace.denominator for pace in paces.values()))
    return [int(paces.get(value, 0) * beat) for value in range(len(pipeline.values))]


def spare_beats(
    pipeline: Pipeline, axis: int, paces: Sequence[int], wanted: Mapping[int, range]
) -> tuple[int, int]:
    """How many beats every value can lose at its start and at its end, for some of the results."""
    lengths = [x.shape[axis] for x in pipeline.values]
    # No value may vanish, so a result that is not wanted keeps its last cell.
    needed = {value: cells or range(lengths[value])[-1:] for value, cells in wanted.items()}
    for stage in reversed(pipeline.stages):
        if not paces[stage.targets[0]]:
            continue
        outputs = _hull(needed[value] for value in stage.targets if value in needed)
        for read in stage.reads(axis):
            if paces[value := read.value]:
                window, cells = read.window, read.cells(outputs)
                # A length under a window's span could be refused, or leave some window empty.
                start = max(min(cells.start, window.length - window.span), 0)
                cells = range(start, min(max(cells.stop, start + window.span), window.length))
                needed[value] = _hull([cells, needed.get(value, cells)])
    front = min(cells.start // paces[value] for value, cells in needed.items())
    back = min((lengths[value] - cells.stop) // paces[value] for value, cells in needed.items())
    return front, back


def _hull(ranges: Iterable[range]) -> range:
    starts, stops = zip(*((each.start, each.stop) for each in ranges), strict=True)
    return range(min(starts), max(stops))
