"""Reduce and Sobel as slides along one axis after another.

Each function returns None for what its primitive's own kernels do better, or alone can do.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import reduce
from math import nan, prod

import numpy as np
from numpy.typing import NDArray

from acl_ops._backends import matching
from acl_ops._backends.gpu.codegen.fields import Fields, Slide, narrowest
from acl_ops._backends.gpu.codegen.formulas import DIVISION, extreme
from acl_ops._backends.gpu.codegen.programs import TAGS, literal
from acl_ops._core import dtypes, ranges
from acl_ops._core.geometry import Border, Window
from acl_ops._core.operand import Operand
from acl_ops._core.pipeline.correlate import Correlate
from acl_ops._core.pipeline.pooling import Reduce
from acl_ops._core.statistics import COUNT, Extreme, Spread, Total
from acl_ops._core.task import Task

#: A thread reads all the taps of its windows, which pays until they are about so many on a side.
_LONGEST_SIDE = 33
#: Each different row of a footprint is a field of its own. This admits a disk of radius 4.
_LARGEST_FOOTPRINT = 81


def pool(fields: Fields, task: Task[Reduce], sources: Sequence[int]) -> list[int] | None:
    op, (x,), result = matching.simplified(task.op), sources, task.outputs[0].dtype
    if not _suits(op, task.windows, task.inputs[0], result):
        return None
    windows = _Windows(fields, op, task.windows, x)
    if isinstance(op.statistic, Extreme):
        y = windows.extremes(op.statistic)
    elif isinstance(op.statistic, Total):
        y = windows.totals(op.statistic, result)
    elif isinstance(op.statistic, Spread):
        y = windows.spreads(op.statistic, result)
    else:
        y = fields.cast(windows.counts(), result)
    if op.least_count:
        y = _marked(fields, op, windows.are_filled(), y)
    if op.holes.keep and windows.valid is not None:
        y = _marked(fields, op, windows.valid, y)
    return [y]


def _marked(fields: Fields, op: Reduce, valid: int, y: int) -> int:
    """Add a field that is `y` where `valid` is true, and elsewhere the operator's filler."""
    dtype = fields[y].dtype
    filler = fields.constant(op.filler(dtype), dtype)
    return fields.formula(dtype, "{0} ? {1} : {2}", valid, y, filler)


def sobel(fields: Fields, task: Task[Correlate], sources: Sequence[int]) -> list[int] | None:
    op, (x,), result = task.op, sources, task.outputs[0].dtype
    if not (op.is_sobel and _takes_border(op.border, task.windows)):
        return None
    copies = op.border.mode if op.border.copies else None
    slides = [
        Slide(axis, window, (0, 1, 2), copies, folds=False)
        for axis, window in zip(op.axes, task.windows, strict=True)
    ]
    working = dtypes.working_float(result) if result in dtypes.FLOATS else result
    outside = fields.constant(op.border.cell, fields[x].dtype)
    cells, fill = fields.cast(x, working), fields.cast(outside, working)
    level = fields.formula(working, "{0} - {0}", fill)  # NaN for an infinity.

    results = []
    for first, second in slides[::-1], slides:
        steps = fields.add_slide("{1} - {0}", cells, fill, first._replace(taps=(0, 2)))
        results.append(fields.add_slide("({0} + {2}) + ({1} + {1})", steps, level, second, cost=2))
    if op.has_missing_cells:
        whole, beyond = (_validity(fields, at, op.holes.nodata, op.omit_nan) for at in (x, outside))
        assert whole is not None and beyond is not None
        for slide in slides[::-1]:
            whole = fields.add_slide("{0} & {1} & {2}", whole, beyond, slide)
        blank = fields.constant(nan, working)
        results = [fields.formula(working, "{0} ? {1} : {2}", whole, y, blank) for y in results]
    return [fields.cast(y, result) for y in results]


def _takes_border(border: Border | None, windows: Sequence[Window]) -> bool:
    """Whether slides can make a border: not if it copies a copy, or if windows go past it."""
    return border is None or all(
        w.reach <= w.length + w.after and not (border.copies and max(w.before, w.after) >= w.length)
        for w in windows
    )


def _suits(op: Reduce, windows: Sequence[Window], x: Operand, result: str) -> bool:
    """Whether a pooling can be written as slides, and is small enough to gain from that."""
    sides = [window.size for window in windows]
    if max(sides) > _LONGEST_SIDE or (op.footprint and prod(sides) > _LARGEST_FOOTPRINT):
        return False
    if op.indices or op.masked or not _takes_border(op.border, windows):
        return False
    # Sums and counts slide over boxes only.
    needs_counts = op.least_count > op.has_missing_cells
    if op.footprint and (needs_counts or not isinstance(op.statistic, Extreme)):
        return False
    if op.ddof >= prod(sides):
        return False
    if isinstance(op.statistic, Total):
        # A sum of 64-bit integers needs more bits on its way to a float.
        is_long = x.dtype in dtypes.INTEGERS and x.itemsize == 8 and not op.statistic.squares
        return not (is_long and result in dtypes.FLOATS)
    if isinstance(op.statistic, Spread):
        return x.dtype not in dtypes.FLOATS and x.itemsize <= 2
    return isinstance(op.statistic, Extreme) or (op.statistic is COUNT and op.has_missing_cells)


def _validity(fields: Fields, x: int, nodata: float | None, omits_nan: bool) -> int | None:
    """Add a field that says which cells of `x` are valid. Returns None if all must be."""
    tests, sources = [], [x]
    if omits_nan:
        tests.append("{0} == {0}")
    if nodata is not None:
        tests.append("{0} != {1}")
        sources.append(fields.constant(nodata, fields[x].dtype))
    return fields.formula("bool", " && ".join(tests), *sources) if tests else None


class _Windows:
    """Adds the fields for the statistics of one pooling's windows. Methods return nodes."""

    def __init__(self, fields: Fields, op: Reduce, windows: Sequence[Window], x: int) -> None:
        self._fields, self._op, self._x = fields, op, x
        copies = op.border.mode if op.border and op.border.copies else None
        slides = [
            Slide(axis, window, tuple(range(window.size)), copies, folds=True)
            for axis, window in zip(op.axes, windows, strict=True)
        ]
        # Along the fastest axis first, so that a thread is done with each row as it goes.
        order = sorted(range(len(slides)), key=lambda k: -fields.order.index(op.axes[k]))
        self._slides = [slides[k] for k in order]
        self._footprint = op.footprint and op.footprint.cells.transpose(order)
        self._cells = prod(window.size for window in windows)
        #: Which cells are valid, or None if all must be.
        self.valid = _validity(fields, x, op.holes.nodata, op.omit_nan)
        cval = op.border and op.border.value
        self._cval = None if cval is None or op.is_missing(cval) else cval

    def extremes(self, statistic: Extreme) -> int:
        dtype = self._fields[self._x].dtype
        cells, fill = self._prepared(lambda x: x, statistic.identity(dtype))
        return self._folded(extreme(dtype, statistic.greatest), cells, fill)

    def counts(self, slides: Sequence[Slide] | None = None) -> int:
        """The number of valid cells in each window, or of all the cells inside other `slides`."""
        fields, one = self._fields, self._fields.constant(1, "bool")
        cells = one if self.valid is None or slides else self.valid
        fill = fields.constant(self._cval is not None, "bool")
        return self._summed(cells, fill, (0, 1), slides)

    def are_filled(self) -> int:
        """Whether each window has enough valid cells."""
        fields, least = self._fields, self._op.least_count
        if least > 1 or self.valid is None:
            return fields.formula("bool", f"{{0}} >= {least}", self.counts())
        return self._folded(
            "{0} | {1}", self.valid, fields.constant(self._cval is not None, "bool")
        )

    def totals(self, statistic: Total, result: str) -> int:
        """The sum, mean or root mean square of each window, in the dtype `result`."""
        fields, source = self._fields, self._fields[self._x].dtype
        real = "float64" if dtypes.ITEMSIZE[source] == 8 else dtypes.working_float(result)
        if source in dtypes.FLOATS or statistic.squares:
            total = self._float_sums(real, statistic.squares)
        else:
            total = self._summed(*self._prepared(lambda x: x), dtypes.integer_range(source))
        if not statistic.divides:
            return fields.cast(total, result)
        if result in dtypes.INTEGERS:
            tag = TAGS["int64" if dtypes.ITEMSIZE[source] > 2 or self._cells > 2**15 else "int32"]
            text, divisor = f"rounded_mean_{tag}({{0}}, max({{1}}, 1))", self._divisors()
            mean = fields.rounded(result, text, total, divisor, cost=DIVISION)
            return self._avoid_nodata(mean, "(Long){1} < (Long){2} * {0}", total, divisor)

        factor = None
        if ranges.can_leave_range(statistic, source, result):
            total, factor = self._in_range(total, real, statistic.squares)
        total, divisor = fields.cast(total, real), fields.cast(self._divisors(), real)
        text = "sqrt({0} / {1})" if statistic.squares else "{0} / {1}"
        mean = fields.formula(real, text, total, divisor, cost=DIVISION << statistic.squares)
        mean = mean if factor is None else fields.formula(real, "{0} * {1}", mean, factor)
        return self._avoid_nodata(fields.cast(mean, result), "{1} < {0}", mean)

    def _float_sums(self, real: str, of_squares: bool, factor: float = 1) -> int:
        """The sums of the cells times `factor`, or of the squares of those products."""
        fields = self._fields

        def term(x: int) -> int:
            x = fields.cast(x, real)
            x = x if factor == 1 else fields.formula(real, f"{{0}} * {literal(factor, real)}", x)
            return fields.formula(real, "{0} * {0}", x) if of_squares else x

        return self._summed(*self._prepared(term))

    def _in_range(self, total: int, real: str, of_squares: bool) -> tuple[int, int]:
        """The total, taken of scaled cells where it left its range, and the factor to undo that."""
        fields, scale = self._fields, ranges.SCALE[real]
        tests = {1 / scale: "!(fabs({0}) < INFINITY)"}
        if of_squares:
            tests[scale] = f"{{0}} < {literal(ranges.LEAST_SQUARES[real], real)}"
        chosen, undoing = total, fields.constant(1, real)
        for factor, test in tests.items():
            text, scaled = test + " ? {1} : {2}", self._float_sums(real, of_squares, factor)
            chosen = fields.formula(real, text, total, scaled, chosen)
            undoing = fields.formula(real, text, total, fields.constant(1 / factor, real), undoing)
        return chosen, undoing

    def _avoid_nodata(self, mean: int, was_less: str, *unrounded: int) -> int:
        """Move the means that equal `nodata` to its neighbour on the side that they came from.

        `was_less` is a C test of that side, in which `{0}` is `nodata` and the rest are
        `unrounded`.
        """
        fields, dtype = self._fields, self._fields[mean].dtype
        if (neighbours := self._op.neighbours_of_filler(dtype)) is None:
            return mean
        nodata, *sides = (fields.constant(x, dtype) for x in (self._op.holes.filler, *neighbours))
        is_less = fields.formula("bool", was_less, nodata, *unrounded)
        text = "{0} != {1} ? {0} : {2} ? {3} : {4}"
        return fields.formula(dtype, text, mean, nodata, is_less, *sides, cost=3)

    def spreads(self, statistic: Spread, result: str) -> int:
        """The variance or deviation, from the exact sums of narrow integers and their squares."""
        fields, bounds = self._fields, dtypes.integer_range(self._fields[self._x].dtype)
        most = max(bound * bound for bound in bounds)

        def square(x: int) -> int:
            return fields.formula(narrowest(0, most), "(uint){0} * {0}", x)

        sums = self._summed(*self._prepared(lambda x: x), bounds)
        squares = self._summed(*self._prepared(square), (0, most))
        real = f"(VALUE({TAGS[dtypes.working_float(result)]}))"
        divisor = f"{{0}} * ((int){{0}} - {self._op.ddof})"
        text = f"{real}((Long){{0}} * {{2}} - (Long){{1}} * {{1}}) / {real}({divisor})"
        text, cost = (f"sqrt({text})", 3 * DIVISION) if statistic.rooted else (text, 2 * DIVISION)
        return fields.rounded(result, text, self.counts(), sums, squares, cost=cost)

    def _divisors(self) -> int:
        """The number of cells that each window's mean divides by."""
        if not self._op.count_padding:
            return self.counts()
        padded = [
            slide._replace(window=w._replace(length=len(w.extent(True)), before=0, after=0))
            for slide, w in ((slide, slide.window) for slide in self._slides)
        ]
        if self.valid is None:
            return self.counts(padded)
        counts = self.counts(), self.counts(padded), self.counts(self._slides)
        return self._fields.formula(narrowest(0, self._cells), "{0} + ({1} - {2})", *counts)

    def _prepared(self, term: Callable[[int], int], neutral: float = 0) -> tuple[int, int]:
        """The term that each input cell adds to a window, and that of each cell outside."""
        fields = self._fields
        cells = term(self._x)
        dtype = fields[cells].dtype
        fill = fields.constant(neutral, dtype)
        if self.valid is not None:
            cells = fields.formula(dtype, "{0} ? {1} : {2}", self.valid, cells, fill)
        if self._cval is not None:
            fill = term(fields.constant(self._cval, fields[self._x].dtype))
        return cells, fill

    def _summed(
        self,
        cells: int,
        fill: int,
        bounds: tuple[int, int] | None = None,
        slides: Sequence[Slide] | None = None,
    ) -> int:
        """The sum of each window. Sums of integers with `bounds` are as narrow as can be."""
        fields = self._fields
        for slide in slides or self._slides:
            dtype, size = fields[cells].dtype, slide.window.size
            if bounds:
                bounds = bounds[0] * size, bounds[1] * size
                dtype = narrowest(*bounds)
            cells, fill = fields.widened(cells, dtype), fields.widened(fill, dtype)
            cells = self._along(slide, "{0} + {1}", cells, fill)
            fill = fields.formula(dtype, f"{{0}} * {size}", fill)
        return cells

    def _folded(self, join: str, cells: int, fill: int) -> int:
        """The cells of each window joined by the C expression `join`.

        The rows of a footprint that have the same taps share a slide.
        """

        def over(taps: NDArray[np.bool_]) -> int:
            if not taps.ndim:
                return cells
            alike = defaultdict(list)
            for tap in range(taps.shape[-1]):
                if taps[..., tap].any():
                    alike[taps[..., tap].tobytes()].append(tap)
            slide = self._slides[taps.ndim - 1]
            parts = (
                self._along(slide._replace(taps=tuple(own)), join, over(taps[..., own[0]]), fill)
                for own in alike.values()
            )
            dtype = self._fields[cells].dtype
            return reduce(lambda a, b: self._fields.formula(dtype, join, a, b), parts)

        whole = np.ones([slide.window.size for slide in self._slides], np.bool_)
        return over(whole if self._footprint is None else self._footprint)

    def _along(self, slide: Slide, join: str, cells: int, fill: int) -> int:
        length = self._fields[cells].shape[slide.axis]
        if slide.window == Window(length, length):
            return cells
        return self._fields.add_slide(join, cells, fill, slide)
