"""Plans the second job that corrects means and spreads whose sums left a float's range.

The first job only watches the processor's flags, so ordinary data pays nothing. The second takes
the tiles that have a suspect result once more, in doubles that are scaled by a power of two.
"""

from typing import Any, NamedTuple

from acl_ops._backends.cpu.planning.reduce import moments, tile_pooling, totals
from acl_ops._backends.cpu.planning.reduce.validity import Validity
from acl_ops._backends.cpu.planning.tiling import ports
from acl_ops._backends.cpu.planning.tiling.builder import Converted, TileView
from acl_ops._backends.cpu.records.constants import AddConstants, MendConstants
from acl_ops._core import ranges
from acl_ops._core.pipeline.pooling import Pool
from acl_ops._core.statistics import SUM, VAR, Spread, Total
from acl_ops._core.task import Task


class Scaling(NamedTuple):
    """One attempt to correct results."""

    #: What the cells are multiplied by.
    factor: float
    #: A result is suspect if it is smaller than this, or is not finite.
    least_trusted: float


#: Doubles hold the sums and squares of float32, whose own squares lose bits below 2**-126.
_IN_DOUBLES = Scaling(1, least_trusted=2.0**-50)
#: The squares of doubles overflow from 2**512 on, and lose bits below 2**-511. These factors bring
#: all doubles beyond either limit well inside both, with room for any count.
_GROWN, _SHRUNK = Scaling(2.0**600, least_trusted=2.0**-400), Scaling(2.0**-600, least_trusted=0)


def scalings(task: Task[Any]) -> list[Scaling]:
    """The attempts that a task may need, in order. The last has the say on what is not finite."""
    source, result = task.inputs[0].dtype, task.outputs[0].dtype
    if not (
        isinstance(task.op, Pool) and ranges.can_leave_range(task.op.statistic, source, result)
    ):
        return []
    has_squares = task.op.statistic.squares
    if source == "float64":
        return [_GROWN, _SHRUNK] if has_squares and result == "float64" else [_SHRUNK]
    if isinstance(task.op.statistic, Spread):
        return []  # Its first job works in doubles.
    return [_IN_DOUBLES if has_squares else _IN_DOUBLES._replace(least_trusted=0)]


def mend(scaling: Scaling, validity: Validity, results: TileView, target: TileView) -> None:
    """Fill the target with the first job's `results`, corrected. The two may be the same view."""
    tile, statistic = validity.tile, validity.op.statistic
    power = 2 if statistic is VAR else 1
    constants = MendConstants(
        least_trusted=scaling.least_trusted**power,
        first_factor=1 / scaling.factor,
        second_factor=scaling.factor ** (1 - power),
        avoid=totals.avoiding(validity.op, target.dtype),
    )
    old, suspects = Converted(results, "float64"), tile.like(results, "uint8")
    tile.map("suspect", ports.kernel("finishing", "suspect", constants), [old], [suspects])
    tile.skip_tiles_without(suspects)

    filled = validity.filled(0)
    cells, scaled = tile.like(filled, "float64"), tile.like(results, "float64")
    kernel = ports.kernel("finishing", "scale", AddConstants(factor=scaling.factor))
    tile.map("scale", kernel, [Converted(filled, "float64")], [cells])
    if isinstance(statistic, Spread):
        moments.from_moments(validity, statistic, cells, scaled)
    else:
        assert isinstance(statistic, Total)
        adding = tile_pooling.SQUARES if statistic.squares else SUM
        sums = tile_pooling.pool(tile, adding, cells, tile.like(results, "float64"))
        totals.divide(validity, sums, statistic.squares, scaled, totals.AVOID_NOTHING)
    kernel = ports.kernel("finishing", "mend", constants)
    tile.map("mend", kernel, [old, scaled], [Converted(target, "float64")])
