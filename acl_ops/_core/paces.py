"""How the values of a Pipeline keep in step along an axis, so that it can be cut there.

Time is counted in *beats*. In one beat each value advances by its *pace*, a whole number of cells.
"""

from collections import defaultdict
from fractions import Fraction
from math import lcm

from acl_ops._core.fusion import Pipeline


def along(pipeline: Pipeline, axis: int) -> list[int] | None:
    """The least pace of each value, which is 0 for numbers and for inputs that are broadcast.

    None if there are none: where branches with different strides join, or a stage reads all of a
    value that another makes.
    """
    #: For each value, its neighbours and their pace over its own.
    links: dict[int, list[tuple[int, Fraction]]] = defaultdict(list)
    still = set(pipeline.numbers)
    for stage in pipeline.stages:
        for source, window in stage.reads(axis):
            if source in still or pipeline.values[source].shape[axis] != window.length:
                still.add(source)
            elif stage.task.op.wraps and window.is_padded and source not in pipeline.inputs:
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
