"""Launches of floor, the logical functions, magnitude and phase, and copies."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from acl_ops._backends.gpu.launches import Builder, Divisor, divisor, is_wide
from acl_ops._backends.gpu.programs import TAGS, Defines
from acl_ops._backends.gpu.views import PACK, View, merged_axes
from acl_ops._core import dtypes, layout
from acl_ops._core.tasks import Logical, Polar

#: One program serves all arrays whose axes merge into this many or fewer.
_USUAL_RANK = 4
#: Elements for each thread of the strided kernel.
_BATCH = 4


class Operands(NamedTuple):
    a: int
    b: int
    y: int
    z: int


class Axis(NamedTuple):
    length: Divisor
    step: Operands


class Parameters(NamedTuple):
    items: int
    rank: int
    #: Along the fastest axis, for the packed kernel.
    whole_packs: int
    left_over: int
    axes: list[Axis]


def copy(builder: Builder, source: View, target: View) -> None:
    """Copy elements, making each bool 0 or 1."""
    if source.dtype != "bool":
        source, target = _as_bits(source), _as_bits(target)
    _launch(builder, "copy", "floor.cl", {"FLOAT": False}, [source], [target])


def floor(builder: Builder, x: View, y: View) -> None:
    if x.dtype in dtypes.FLOATS:
        _launch(builder, "floor", "floor.cl", {"FLOAT": True}, [x], [y])
    else:
        copy(builder, x, y)


def logical(builder: Builder, task: Logical, inputs: Sequence[View], y: View) -> None:
    _logical(builder, task.op, [_truth_of_complex(builder, x) for x in inputs], y)


def polar(builder: Builder, task: Polar, inputs: Sequence[View], outputs: Sequence[View]) -> None:
    defines: Defines = {
        "NORM": {None: 0, "l1": 1, "l2": 2}[task.norm],
        "SIGNED": task.signed,
        "DEGREES": task.degrees,
    }
    name = "polar_fixed" if task.fixed_point else "polar"
    _launch(builder, name, f"{name}.cl", defines, inputs, outputs)


def _as_bits(x: View) -> View:
    return x._replace(dtype=f"uint{8 * x.itemsize}")


def _logical(builder: Builder, op: str, inputs: Sequence[View], y: View) -> None:
    masks = [hex((1 << 8 * x.itemsize - (x.dtype in dtypes.FLOATS)) - 1) for x in inputs]
    defines: Defines = {"BOTH": op == "and", "A_MASK": masks[0], "B_MASK": masks[-1]}
    _launch(builder, op, "logical.cl", defines, list(map(_as_bits, inputs)), [y])


def _parts_of_complex(x: View) -> list[View]:
    real = x._replace(dtype=f"float{4 * x.itemsize}")
    return [real, real._replace(offset=real.offset + real.itemsize)]


def _truth_of_complex(builder: Builder, x: View) -> View:
    if x.dtype not in dtypes.COMPLEX:
        return x
    truth = builder.dense(x.shape, "bool", layout.memory_order(x.strides))
    _logical(builder, "or", _parts_of_complex(x), truth)
    return truth


def _launch(
    builder: Builder,
    name: str,
    file: str,
    defines: Defines,
    inputs: Sequence[View],
    outputs: Sequence[View],
) -> None:
    shape = outputs[0].shape
    views = inputs[0], inputs[-1], outputs[0], outputs[-1]
    steps = [x.steps(len(shape)) for x in views]
    order = reversed(layout.memory_order(steps[2]))
    axes = merged_axes([(shape[i], [own[i] for own in steps]) for i in order]) or [(1, (1,) * 4)]

    lanes = PACK // max(x.itemsize for x in views)
    length, fastest = axes[0]
    packed = (
        fastest[2:] == (1, 1)
        and (length >= lanes or len(axes) == 1)
        and all(
            fastest[i] == 0
            or (
                fastest[i] == 1
                and x.starts_aligned(lanes * x.itemsize)
                and all(slower[i] % lanes == 0 for _, slower in axes[1:])
            )
            for i, x in enumerate(views)
        )
    )
    if packed:
        axes[0] = -(-length // lanes), tuple(step * lanes for step in fastest)

    wide = is_wide(max(prod(shape), *(x.extent for x in views)))
    items = prod(count for count, _ in axes)
    rank = max(len(axes), _USUAL_RANK)
    padded = [Axis(divisor(count, wide), Operands(*step)) for count, step in (axes * rank)[:rank]]
    constants: Defines = {letter: TAGS[x.dtype] for letter, x in zip("ABYZ", views, strict=True)}
    constants |= {"INPUTS": len(inputs), "OUTPUTS": len(outputs)}
    constants |= {"RANK": rank, "LANES": lanes, "BATCH": _BATCH}
    builder.launch(
        name,
        (file, "elementwise.cl"),
        defines | constants,
        "packed" if packed else "strided",
        items if packed else -(-items // _BATCH),
        [(x.slot, x.offset) for x in inputs],
        [(x.slot, x.offset) for x in outputs],
        Parameters(items, len(axes), *divmod(length, lanes), padded),
        wide,
    )
