"""Translates grey and binary morphology."""

import operator
from typing import Any

import numpy as np

from acl_ops._core.footprints import footprint_of
from acl_ops._ops.elementwise import logical_or
from acl_ops._ops.morphology import dilate, erode
from acl_ops.ndimage._translation import extremes, options, steps
from acl_ops.ndimage._translation.steps import NoKernelError, Step, Types

_INPUT = Step(lambda x: x)


def grey_erosion(types: Types, footprint: Any, structure: Any, **others: Any) -> Step:
    return extremes.extreme("min", types, footprint=_flat(footprint, structure), **others)


def grey_dilation(types: Types, footprint: Any, structure: Any, **others: Any) -> Step:
    cells = _flat(footprint, structure)
    return extremes.extreme("max", types, footprint=cells, reflects=True, **others)


def grey_opening(types: Types, **others: Any) -> Step:
    first = grey_erosion(types.within(types.source), **others)
    return steps.chain([first, grey_dilation(types, **others)])


def grey_closing(types: Types, **others: Any) -> Step:
    first = grey_dilation(types.within(types.source), **others)
    return steps.chain([first, grey_erosion(types, **others)])


def white_tophat(types: Types, **others: Any) -> Step:
    return _difference(_INPUT, types.source, grey_opening(types, **others), types.result, types)


def black_tophat(types: Types, **others: Any) -> Step:
    return _difference(grey_closing(types, **others), types.result, _INPUT, types.source, types)


def morphological_gradient(types: Types, **others: Any) -> Step:
    types = types if types.has_output_array else types.within(types.source)
    dilation = grey_dilation(types.within(types.source), **others)
    return _difference(dilation, types.source, grey_erosion(types, **others), types.result, types)


def binary_erosion(types: Types, **others: Any) -> Step:
    return _binary(types, ["min"], **others)


def binary_dilation(types: Types, **others: Any) -> Step:
    return _binary(types, ["max"], **others)


def binary_opening(types: Types, **others: Any) -> Step:
    return _binary(types, ["min", "max"], **others)


def binary_closing(types: Types, **others: Any) -> Step:
    return _binary(types, ["max", "min"], **others)


def _flat(footprint: Any, structure: Any) -> Any:
    """The footprint that a structure of zeros leaves."""
    if structure is None:
        return footprint
    heights = options.array_of("structure", structure, np.ndim(structure))
    if heights.any():
        raise NoKernelError("a structure that is not flat")
    if footprint is not None and np.shape(footprint) != heights.shape:
        raise RuntimeError(
            f"structure must have the footprint's shape {np.shape(footprint)}, got {heights.shape}"
        )
    return np.ones(heights.shape, bool) if footprint is None else footprint


def _difference(first: Step, of_first: str, second: Step, of_second: str, types: Types) -> Step:
    """Of two steps whose results have those dtypes, under NumPy's rules for a ufunc's `out`."""
    if of_first == of_second:
        subtract = steps.on_bools(operator.xor) if of_first == "bool" else operator.sub
        return steps.combined(subtract, [first, second])
    common = np.result_type(of_first, of_second).name
    if not np.can_cast(common, types.result, "same_kind"):
        raise TypeError(f"output has dtype {types.result}, which cannot take a {common} difference")
    terms = [steps.chain([each, steps.cast(common)]) for each in (first, second)]
    return steps.chain([steps.combined(operator.sub, terms), *steps.stored(common, types.result)])


def _binary(
    types: Types,
    statistics: list[str],
    structure: Any,
    iterations: Any,
    mask: Any,
    border_value: Any,
    origin: Any,
    brute_force: Any,
    axes: Any,
) -> Step:
    """`brute_force` only chooses among SciPy's ways to the same result."""
    axes, iterations = options.axes_of(axes, types), options.integer("iterations", iterations)
    if mask is not None or iterations < 1:
        raise NoKernelError("a mask" if iterations > 0 else "iterating until nothing changes")
    if structure is None:
        structure = abs(np.indices([3] * len(axes)) - 1).sum(0) <= 1
    given = options.array_of("structure", structure, len(axes)).astype(bool)
    cval, truths = bool(options.integer("border_value", border_value)), types.within("bool")
    if not given.any():
        raise NoKernelError("a structure with no true cell")

    cells, windows = options.placed(given, types, axes, origin, "constant")

    def one(statistic: str) -> Step:
        if iterations > 1:
            _, border = options.bordered(windows, cval, "bool")
            function = dilate if statistic == "max" else erode
            footprint = footprint_of(options.centred(cells, windows))
            return steps.on_kernels(function, footprint=footprint, iterations=iterations, **border)
        if statistic == "min":
            return extremes.choose(truths, [windows], cval, cells, mode="min")
        reflected = options.reflected(windows)
        return extremes.choose(truths, [reflected], cval, np.flip(cells), mode="max")

    before = [] if types.source == "bool" else [Step(lambda x: logical_or(x, x))]
    after = steps.stored("bool", types.result) if types.has_output_array else []
    return steps.chain([*before, *map(one, statistics), *after])
