"""Reduces the windows among a chain's strips. Only `pool` takes any with padding."""

from collections.abc import Sequence
from functools import partial
from itertools import product

from acl_ops._backends.cpu.drivers.programs import SamplingProgram
from acl_ops._backends.cpu.planning import onepass, pooling, ports, reductions
from acl_ops._backends.cpu.planning.chain import Chain, Merge, Strip, port_of
from acl_ops._backends.cpu.planning.engine import Engine
from acl_ops._backends.cpu.planning.images import image_of
from acl_ops._backends.cpu.planning.placement import NO_ADVANCE, Array, Placement, Step
from acl_ops._backends.cpu.planning.reductions import Reduction, Stream
from acl_ops._backends.cpu.planning.scratch import Scratch
from acl_ops._backends.cpu.records.constants import Kernel
from acl_ops._backends.cpu.records.structs import Sampled
from acl_ops._core.geometry import Window
from acl_ops._core.ops.pooling import Pool
from acl_ops._core.planes import Extent
from acl_ops._core.statistics import MAX, SUM, Spread, Statistic, Total
from acl_ops._core.task import Task

#: Stands for the paired ranks of kernels/pointwise/keys.pxi, which are as large.
PAIRS = "complex128"
SQUARES = Total("squares", divides=False, squares=True)


def pool(chain: Chain, statistic: Statistic, source: Strip, target: Strip) -> Strip:
    """The chain's own windows. Returns the target, whose dtype serves all the way."""

    def by(taken: Statistic) -> Merge:
        return lambda x, windows, y: pool_whole(chain, taken, x[0], windows, y[0])

    chain.merge(by(statistic), by(_merging(statistic)), [source], [target])
    return target


def pool_whole(
    chain: Chain, statistic: Statistic, source: Strip, windows: Sequence[Window], target: Strip
) -> Strip:
    """Any windows that are whole in the source. Returns the target."""
    planes, rows, columns = windows
    if planes != Window(planes.length, planes.length):
        made = chain.new((planes.outputs, *source.shape[1:]), target.dtype, source.per_chunk)
        _pass(
            chain, statistic, source, {0: planes, 2: Window(columns.length, columns.length)}, made
        )
        source, statistic = made, _merging(statistic)
    _pass(chain, statistic, source, {1: rows, 2: columns}, target)
    return target


def _merging(statistic: Statistic) -> Statistic:
    return SUM if statistic is SQUARES else statistic


def _pass(
    chain: Chain, statistic: Statistic, source: Strip, windows: dict[int, Window], target: Strip
) -> None:
    op = Pool(axes=tuple(windows), statistic=statistic, sliding=())
    task = Task(op, (source.operand,), (target.operand,), tuple(windows.values()))
    chain.run(partial(_of_pairs if source.dtype == PAIRS else pooling.pool, task), source, target)


def _of_pairs(task: Task[Pool], arrays: Sequence[Array]) -> list[Step]:
    least = reductions.extreme("int64", MAX, omit_nan=False).identity
    how = Reduction("pairmax", "int64", least, [Stream(ports.ABSENT)], paired=True)
    return [Engine(image_of(task, task.windows, arrays), how).step()]


def running_spread(chain: Chain, statistic: Spread, source: Strip, target: Strip) -> bool:
    """Of bytes, in windows that are all full. Returns whether one kernel could make it."""
    op = Pool(axes=(1, 2), statistic=statistic, sliding=())
    task = Task(op, (source.operand,), (target.operand,), chain.windows[1:])
    how = Reduction(statistic.name, "float32", bytes(4), [])

    def steps(arrays: list[Array]) -> list[Step]:
        step = onepass.plan_running(image_of(task, task.windows, arrays), how, None)
        return [step] if step else []

    return chain.is_planar and chain.run(steps, source, target)


def sample(
    chain: Chain,
    name: str,
    kernel: Kernel,
    sources: Sequence[Strip],
    targets: Sequence[Strip],
    taps: Sequence[int],
    run: tuple[int, int] = (1, 0),
    has_nans: bool = False,
    spare_bytes: int = 0,
    reads: int | None = None,
) -> None:
    """Make a Sampling. `run` is a count and a step. By default a result `reads` all its taps.

    Each source has an element for each target's: the first cell of its window, or its count.
    """
    direct = [y if is_packed(y) else chain.like(y, y.dtype) for y in targets]
    strips, scratch = (*sources, *direct), Scratch()
    plan = Sampled(
        kernel=kernel,
        sources=len(sources),
        run=run[0],
        run_step=run[1],
        has_nans=has_nans,
        spare=scratch.take(spare_bytes),
    )

    def steps(arrays: list[Array]) -> list[Step]:
        strides = zip(*(strip.strides for strip in strips), strict=True)
        place = Placement(arrays, [], *map(Extent, targets[0].shape, strides))
        own = [ports.port(place, number, 0) for number in range(len(arrays))]
        tiling = place.tiling(own, place.whole._replace(planes=1), scratch, 0, NO_ADVANCE)
        return [Step(SamplingProgram(tiling, plan=plan, taps=list(taps)), name, set())]

    chain.run(steps, *strips)
    chain.add_cost((reads or len(taps) * run[0]) * sources[0].operand.nbytes)
    for made, target in zip(direct, targets, strict=True):
        if made is not target:
            chain.copy(made._replace(per_chunk=sources[0].per_chunk), target)


def is_packed(strip: Strip) -> bool:
    return port_of(Array(0, strip.dtype, (), strip.native), strip.shape, strip.strides)["packed"]


def first_cells(strip: Strip, windows: Sequence[Window]) -> Strip:
    """The first cell of each window."""
    strides = (step * window.stride for step, window in zip(strip.strides, windows, strict=False))
    shape = *(window.outputs for window in windows), strip.shape[3]
    return strip._replace(shape=shape, strides=(*strides, strip.strides[3]))


def offsets(strip: Strip, windows: Sequence[Window]) -> list[int]:
    """From a window's first cell to each tap along the first axes, in row-major order."""
    pairs = zip(windows, strip.strides, strict=False)
    lines = [[tap * w.dilation * step for tap in range(w.size)] for w, step in pairs]
    return [*map(sum, product(*lines))]


def side_by_side(chain: Chain, strip: Strip, windows: Sequence[Window]) -> tuple[Strip, list[int]]:
    """The first cells of the windows without gaps between neighbours, and the taps' offsets.

    With a stride along the rows, that takes a copy in which each phase has a row of its own.
    """
    columns = windows[2]
    if columns.stride == 1:
        return first_cells(strip, windows), offsets(strip, windows)
    places = [divmod(tap * columns.dilation, columns.stride) for tap in range(columns.size)]
    phases, width = max(phase for _, phase in places) + 1, places[-1][0] + columns.outputs
    (planes, rows, _, channels), (pixel, item) = strip.shape, strip.strides[2:]
    split = chain.new((planes, rows, phases * width, channels), strip.dtype, strip.per_chunk)
    if (columns.stride, phases, channels) == (2, 2, 1):
        halves = [
            split._replace(shape=(planes, rows, width, 1), offset=phase * width * pixel)
            for phase in range(phases)
        ]
        sample(chain, "unzip", ports.kernel("sampled", f"unzip {item}"), [strip], halves, [0])
    else:
        _gather_phases(chain, strip, split, columns.stride, width, longer=places[-1][1] + 1)
    along = [(phase * width + place) * pixel for place, phase in places]
    taps = [start + offset for start in offsets(split, windows[:2]) for offset in along]
    return first_cells(split, [*windows[:2], columns._replace(stride=1)]), taps


def _gather_phases(
    chain: Chain, strip: Strip, split: Strip, stride: int, width: int, longer: int
) -> None:
    """The phases after that of the row's last cell, the first `longer`, are one cell shorter."""
    (planes, rows, places, channels), (pixel, item) = split.shape, strip.strides[2:]
    steps = (
        (*strip.strides[:3], stride * pixel, item),
        (*split.strides[:2], width * pixel, pixel, item),
    )
    for first, count, length in (0, longer, width), (longer, places // width - longer, width - 1):
        if count:
            shape = planes, rows, count, length, channels
            chain.copy(
                strip._replace(shape=shape, strides=steps[0], offset=first * pixel),
                split._replace(shape=shape, strides=steps[1], offset=first * width * pixel),
            )
