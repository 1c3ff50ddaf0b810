"""Launches of floor, the logical functions, magnitude and phase, and copies."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from acl_ops._backends.gpu.codegen.programs import TAGS, Defines
from acl_ops._backends.gpu.launches import Builder, Divisor, Start, divisor, is_wide
from acl_ops._backends.gpu.views import PACK, View
from acl_ops._core import dtypes, layout
from acl_ops._core.pipeline.adjoints import PolarAdjoint
from acl_ops._core.pipeline.pointwise import Floor, Logical, Polar
from acl_ops._core.planes import Extent, merged
from acl_ops._core.task import Task

#: One program serves all arrays whose axes merge into this many or fewer.
_USUAL_NDIM = 4
#: Elements for each thread of the strided kernel, so that several loads are under way at once.
_BATCH = 4
#: The values of the kernels' macro NORM.
_NORMS = {None: 0, "l1": 1, "l2": 2}


class Dimension(NamedTuple):
    """One merged axis, with each array's stride along it in elements."""

    length: Divisor
    input_steps: list[int]
    output_steps: list[int]


class _Parameters(NamedTuple):
    items: int
    #: How many of the `axes` are in use.
    ndim: int
    #: The fastest axis in the packed kernel: its whole packs, and the elements after them.
    whole_packs: int
    left_over: int
    axes: list[Dimension]


def copy(builder: Builder, source: View, target: View) -> None:
    """Copy elements, making each bool 0 or 1."""
    if source.dtype != "bool":
        source, target = _as_bits(source), _as_bits(target)
    _launch(builder, "copy", ["pointwise/floor.cl"], {"FLOAT": False}, [source], [target])


def floor(
    builder: Builder, task: Task[Floor], inputs: Sequence[View], outputs: Sequence[View]
) -> None:
    (x,), (y,) = inputs, outputs
    if x.dtype in dtypes.FLOATS:
        _launch(builder, "floor", ["pointwise/floor.cl"], {"FLOAT": True}, [x], [y])
    else:
        copy(builder, x, y)


def logical(
    builder: Builder, task: Task[Logical], inputs: Sequence[View], outputs: Sequence[View]
) -> None:
    _logical(builder, task.op.function, [_truth_of_complex(builder, x) for x in inputs], outputs[0])


def polar(
    builder: Builder, task: Task[Polar], inputs: Sequence[View], outputs: Sequence[View]
) -> None:
    op = task.op
    defines: Defines = {"NORM": _NORMS[op.norm], "SIGNED": op.signed, "DEGREES": op.degrees}
    name = "polar_fixed" if op.fixed_point else "polar"
    files = f"pointwise/{name}.h", f"pointwise/{name}.cl"
    _launch(builder, name, files, defines | {"BACKWARD": False}, inputs, outputs)


def polar_adjoint(
    builder: Builder, task: Task[PolarAdjoint], inputs: Sequence[View], outputs: Sequence[View]
) -> None:
    defines: Defines = {"NORM": _NORMS[task.op.norm], "SIGNED": True, "DEGREES": task.op.degrees}
    files = "pointwise/polar.h", "pointwise/polar.cl"
    _launch(builder, "slopes", files, defines | {"BACKWARD": True}, inputs, outputs)


def _as_bits(x: View) -> View:
    return x._replace(dtype=f"uint{8 * x.itemsize}")


def _logical(builder: Builder, function: str, inputs: Sequence[View], y: View) -> None:
    """Launch a logical function. Its masks drop a float's sign, so that -0.0 is false."""
    masks = [hex((1 << 8 * x.itemsize - (x.dtype in dtypes.FLOATS)) - 1) for x in inputs]
    defines: Defines = {f"MASK{number}": mask for number, mask in enumerate(masks)}
    defines["BOTH"] = function == "and"
    _launch(builder, function, ["pointwise/logical.cl"], defines, list(map(_as_bits, inputs)), [y])


def _parts_of_complex(x: View) -> list[View]:
    real = x._replace(dtype=f"float{4 * x.itemsize}")
    return [real, real._replace(offset=real.offset + real.itemsize)]


def _truth_of_complex(builder: Builder, x: View) -> View:
    """`x` itself, or for a complex `x` a new bool array that says where it is not zero."""
    if x.dtype not in dtypes.COMPLEX:
        return x
    truth = builder.dense(x.shape, "bool", layout.memory_order(x.strides))
    _logical(builder, "or", _parts_of_complex(x), truth)
    return truth


def _launch(
    builder: Builder,
    name: str,
    files: Sequence[str],
    defines: Defines,
    inputs: Sequence[View],
    outputs: Sequence[View],
) -> None:
    """Launch the `apply` of `files` on every element, in packs if the strides allow."""
    shape = outputs[0].shape
    views, count = [*inputs, *outputs], len(inputs)
    steps = [x.steps(len(shape)) for x in views]
    axes = merged(shape, steps, range(len(shape))) or [Extent(1, (1,) * len(views))]

    lanes = PACK // max(x.itemsize for x in views)
    length, fastest = axes[0]
    packed = (
        all(step == 1 for step in fastest[count:])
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
        axes[0] = Extent(-(-length // lanes), tuple(step * lanes for step in fastest))

    wide = is_wide(max(prod(shape), *(x.extent for x in views)))
    items = prod(axis.length for axis in axes)
    ndim = max(len(axes), _USUAL_NDIM)
    padded = [
        Dimension(divisor(n, wide), [*step[:count]], [*step[count:]])
        for n, step in (axes * ndim)[:ndim]
    ]
    constants: Defines = {f"X{number}": TAGS[x.dtype] for number, x in enumerate(inputs)}
    constants |= {f"Y{number}": TAGS[y.dtype] for number, y in enumerate(outputs)}
    constants |= {"NDIM": ndim, "LANES": lanes, "BATCH": _BATCH}
    builder.launch(
        name,
        ("pointwise/elements.h", *files, "pointwise/elementwise.cl"),
        defines | constants,
        "packed" if packed else "strided",
        items if packed else -(-items // _BATCH),
        [Start(x.slot, x.offset) for x in inputs],
        [Start(x.slot, x.offset) for x in outputs],
        _Parameters(items, len(axes), *divmod(length, lanes), padded),
        wide,
    )
