"""Plans pooling, and dilation and erosion by a square, on the window engine."""

from collections.abc import Sequence

import numpy as np

from acl_ops._backends.cpu.planning import means, ports, reductions
from acl_ops._backends.cpu.planning.engine import Engine
from acl_ops._backends.cpu.planning.images import image_of
from acl_ops._backends.cpu.planning.placement import Array, Step
from acl_ops._core.tasks import Morphology, Pool


def for_pool(task: Pool, arrays: Sequence[Array]) -> list[Step]:
    source, dtype = arrays[0], task.inputs[0].dtype
    rows, columns = windows = task.rows, task.columns
    if task.mode not in ("max", "min"):
        cells = min(rows.size, rows.length) * min(columns.size, columns.length)
        sums = reductions.total(dtype, task.mode, task.omit_nan, cells, arrays[1].dtype)
        division = means.plan(task, sums)
        sums = sums._replace(writing=ports.conversion((division or sums).lane, arrays[1].dtype))
        image = image_of(task, windows, [source] * len(sums.streams) + [arrays[1]])
        return [Engine(image, sums, division=division).step()]

    extreme = reductions.extreme(dtype, task.mode, task.omit_nan)
    steps = [Engine(image_of(task, windows, arrays[:2]), extreme).step()]
    if len(task.outputs) == 2:
        plane = rows.length * columns.length
        ranks = reductions.ranking(dtype, task.mode, task.omit_nan, plane, arrays[2].dtype)
        steps.append(Engine(image_of(task, windows, arrays[::2], indexed=True), ranks).step())
    return steps


def for_square(task: Morphology, arrays: Sequence[Array]) -> Step:
    extreme = reductions.extreme(task.inputs[0].dtype, task.mode, omit_nan=False)
    constant = None if task.cval is None else np.array(task.cval, extreme.lane).tobytes()
    return Engine(image_of(task, task.windows(), arrays), extreme, constant=constant).step()
