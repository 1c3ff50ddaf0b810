"""Seeded random functions of operators and arithmetic, for `fuse`."""

import operator
import re
import warnings
from typing import Any, NamedTuple

import numpy as np
import samples

import acl_ops

BORDERS = ["replicate", "constant", "mirror", "reflect", "wrap", "valid"]
NUMBERS = [0, 1, 2, 3, -1, 7, 100, 255, 900, -300, 0.5, -0.0, 2.5, 100.25, np.inf, np.nan, True]
#: pyopencl refuses the most, up to 8 attempts for a step. Running out must never be bad luck.
ATTEMPTS_PER_STEP = 100
UNARY = [operator.neg, operator.abs, operator.invert]
BITWISE = [operator.and_, operator.or_, operator.xor]
LOGICAL = ["logical_and", "logical_or", "logical_xor"]
COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]

#: Our operators' messages for the options and operands that are drawn, but do not go together.
OPERATOR_REFUSALS = re.compile(
    "axes must be a pair|x must have . or more dimensions|which do not broadcast"
    "|fixed_point=True needs|return_indices=True needs|keep_missing=True (needs|cannot)"
    "|border='valid' (needs|is not for)|fills the padding|must have a true cell|meets no cell"
    "|^kernel_size .* spans|^padding .* leaves window"
    "|^border must be one (border|of .* got (None|'valid'))"
)
#: An array library refuses a step with TypeError or OverflowError, or with one of these messages.
LIBRARY_REFUSALS = re.compile(
    "[Bb]roadcast|must match the size|NaN to integer|not inexact"
    # PyTorch's:
    "|not implemented for|not supported|without overflow|expected condition to be a boolean"
    # pyopencl's, whose arrays have no namespace of functions:
    "|unable to map dtype|std::bad_cast|no attribute '__array_namespace__'"
    "|arguments do not match|non-contiguous array"
)


def divide(a, b):
    """Which of two zeros is their extreme is left open, so its sign must not show."""
    return a / (b + 0)


ARITHMETIC = [operator.add, operator.sub, operator.mul, divide]


def name_of(dtype):
    return str(dtype).rpartition(".")[2] if not isinstance(dtype, np.dtype) else dtype.name


class Step(NamedTuple):
    function: Any
    #: Places among the values, each in a list of its own, and numbers.
    operands: list
    options: dict

    def __call__(self, values):
        given = (values[x[0]] if isinstance(x, list) else x for x in self.operands)
        made = self.function(*given, **self.options)
        return list(made) if isinstance(made, tuple) else [made]

    def is_refusal(self, error):
        """Whether `error` says that the step was drawn invalid, and not that something broke."""
        if self.function.__module__.startswith("acl_ops"):
            return isinstance(error, TypeError | ValueError) and OPERATOR_REFUSALS.search(
                str(error)
            )
        return isinstance(error, TypeError | OverflowError) or LIBRARY_REFUSALS.search(str(error))

    def __repr__(self):
        return f"{self.function.__name__}(*{self.operands}, **{self.options})"


class Library:
    """Spells the functions that are not operators as the users of one library do."""

    def __init__(self, x):
        self.is_torch = type(x).__module__ == "torch"
        self.has_hooks = hasattr(x, "__array_function__")
        self.has_astype = self.has_hooks or type(x).__module__ == "pyopencl.array"

    def function(self, name):
        def function(*operands):
            return getattr(self._namespace(operands), name)(*operands)

        function.__name__ = name
        return function

    def astype(self, x, dtype):
        if self.has_astype:
            return x.astype(dtype)
        xp = self._namespace([x])
        return x.to(getattr(xp, dtype)) if self.is_torch else xp.astype(x, getattr(xp, dtype))

    def _namespace(self, operands):
        if self.is_torch or self.has_hooks:
            return __import__("torch") if self.is_torch else np
        return next(x for x in operands if hasattr(x, "shape")).__array_namespace__()


class RandomFunction:
    """It grows by steps that work on the given arrays. Calling it repeats them on others."""

    def __init__(self, rng, inputs, axes, length, dtypes=samples.REAL):
        self.rng, self.axes, self.dtypes = rng, axes, dtypes
        self.library = Library(inputs[0])
        self.values, self.steps = list(inputs), []
        #: Values whose last bits may differ between kernels, which no later step may magnify.
        self.rounded = set()
        for _ in range(ATTEMPTS_PER_STEP * length):
            if len(self.steps) < length:
                self._try(self._choose([self._pointwise] * 3 + [self._window] * 2)())
        assert len(self.steps) == length, f"only {len(self.steps)} of {length} steps were accepted"
        made = range(len(inputs), len(self.values))
        read = {x[0] for step in self.steps for x in step.operands if isinstance(x, list)}
        self.results = [v for v in made if v not in read or rng.random() < 0.1][-4:]

    def __call__(self, *inputs):
        values = list(inputs)
        for step in self.steps:
            values += step(values)
        return tuple(values[place] for place in self.results)

    def __repr__(self):
        return "\n".join([*map(repr, self.steps), f"results {self.results}"])

    def _try(self, step):
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                made = step(self.values)
        except (ArithmeticError, AttributeError, RuntimeError, TypeError, ValueError) as error:
            if step.is_refusal(error):
                return
            raise
        if all(hasattr(y, "shape") and name_of(y.dtype) in self.dtypes for y in made):
            if self._rounds(step, made):
                self.rounded.update(range(len(self.values), len(self.values) + len(made)))
            self.values += made
            self.steps.append(step)

    def _rounds(self, step, made):
        is_sum = step.options.get("mode") in ("avg", "sum", "rms", "std", "var", "quantile")
        is_polar = step.function in (acl_ops.magnitude_phase, acl_ops.magnitude)
        is_exact = step.options.get("norm") == "l1" and step.function is acl_ops.magnitude
        # PyTorch's own roots are not always the nearest.
        is_root = self.library.is_torch and step.function.__name__ == "sqrt"
        is_rounded = is_sum or is_root or (is_polar and not is_exact)
        return is_rounded and "float" in name_of(made[0].dtype)

    def _choose(self, items):
        return items[self.rng.integers(len(items))]

    def _value(self):
        """Mostly a recent one, so that chains grow long."""
        exact = [v for v in range(len(self.values)) if v not in self.rounded]
        return [self._choose(exact[-2:] if self.rng.random() < 0.6 else exact)]

    def _operand(self):
        return self._value() if self.rng.random() < 0.6 else self._choose(NUMBERS)

    def _pointwise(self):
        x, library, choose = self._value(), self.library, self._choose
        pair = [x, self._operand()][:: choose([1, 1, -1])]
        dtype = choose(self.dtypes)
        if "float" in name_of(self.values[x[0]].dtype) and "int" in dtype:
            # What an integer cannot hold has no defined cast.
            whole = Step(self._truncated, [x], {"dtype": dtype})
        else:
            whole = Step(library.astype, [x], {"dtype": dtype})
        polar = {"norm": choose(["l1", "l2"]), "fixed_point": choose([False, False, True])}
        return choose([
            Step(choose(UNARY), [x], {}),
            *[Step(choose(ARITHMETIC), pair, {})] * 4,
            Step(choose(BITWISE), pair, {}),
            *[Step(choose(COMPARISONS), pair, {})] * 3,
            *[whole] * 2,
            Step(library.function(choose(["minimum", "maximum"])), pair, {}),
            Step(library.function(choose(["abs", "sqrt"])), [x], {}),
            Step(library.function(choose(["floor", "isnan", "round", "square"])), [x], {}),
            Step(library.function(choose(LOGICAL)), [x, self._value()], {}),
            Step(library.function("clip"), [x, *sorted(choose(NUMBERS[:-3]) for _ in "ab")], {}),
            *[Step(library.function("where"), [self._value(), *pair], {})] * 2,
            Step(choose([acl_ops.floor, acl_ops.logical_not]), [x], {}),
            Step(choose([acl_ops.logical_or, acl_ops.logical_and]), [x, self._value()], {}),
            Step(choose([acl_ops.magnitude, acl_ops.magnitude_phase]), [x, self._value()], polar),
        ])  # fmt: skip

    def _truncated(self, x, dtype):
        where, clip = map(self.library.function, ("where", "clip"))
        low = 0.0 if dtype.startswith("u") else -100.0
        return self.library.astype(clip(where(x == x, x, 1.0), low, 100.0), dtype)

    def _window(self):
        x, choose, rng = self._value(), self._choose, self.rng
        axes = choose(
            [self.axes] * 6 + [self.axes[::-1], self.axes[:1], self.axes[1:], (-3, -2, -1)]
        )
        options = {"axes": axes}
        border = {"border": choose(BORDERS)}
        if rng.random() < 0.3:
            border = {"border": tuple(choose([None, *BORDERS]) for _ in axes)}
        border |= {"cval": choose([0, 1])} if "constant" in (border["border"] or ()) else {}
        holes = choose([{}] * 5 + [{"nodata": 0}, {"nodata": 1, "keep_missing": True}])
        kind = choose(["sobel", "3x3", "footprint", "focal", "filter", "filter", "blocks"])
        if kind == "sobel":
            return Step(acl_ops.sobel3x3, [x], options | border | choose([{}, {}, {"nodata": 0}]))
        if kind == "3x3":
            options |= {
                "iterations": choose([1, 1, 2, 5]),
                "footprint": choose(["square", "cross"]),
            }
            return Step(
                choose([acl_ops.dilate3x3, acl_ops.erode3x3]), [x], options | border | holes
            )
        cells = rng.random(rng.integers(1, 6, len(axes))) < choose([0.5, 1])
        if kind == "footprint":
            options |= {"footprint": cells, "iterations": choose([1, 1, 2])} | choose([{}, border])
            functions = [acl_ops.dilate, acl_ops.erode, acl_ops.opening, acl_ops.closing]
            return Step(choose(functions), [x], options | holes)

        modes = ["max", "max", "min", "sum", "sum", "avg", "count", "median", "majority", "std"]
        options["mode"] = mode = choose([*modes, "quantile"])
        options |= {"q": choose([0, 0.25, 0.9])} if mode == "quantile" else {}
        options |= {"ddof": choose([0, 1])} if mode == "std" else {}
        if kind == "focal":
            options |= {"window": cells, "anchor": choose([None, -1, 0])} | choose([{}, border])
            return Step(acl_ops.focal, [x], options | holes)
        sizes = [1, 2, 3, 3, 4, 5, 9][: 7 if len(axes) < 3 else 3]
        options["kernel_size"] = tuple(choose(sizes) for _ in axes)
        if kind == "filter":
            options |= {"stride": 1, "padding": "same", "dilation": choose([1, 1, 1, 2])}
            options |= choose([{}, border]) | holes
        else:
            options |= {"stride": choose([None, 2, 3, (2, 1, 3)[: len(axes)]])}
            options |= {"padding": choose([0, 0, 1, 4, "same"]), "ceil_mode": choose([False, True])}
            options |= choose([{}] * 6 + [border, {"return_indices": True}, {"nodata": 0}])
        options |= choose([{}] * 5 + [{"nan_policy": "omit"}])
        return Step([acl_ops.pool1d, acl_ops.pool2d, acl_ops.pool3d][len(axes) - 1], [x], options)


def inputs_for(rng, dtypes, most_rows=120):
    """Some NumPy arrays that broadcast, in any layouts, and the axes of their rows and columns."""

    def choose(items):
        return items[rng.integers(len(items))]

    rows, columns = (int(rng.integers(1, choose([12, most, most]))) for most in (most_rows, 200))
    planes, channels = choose([(), (), (3,), (2, 1)]), choose([(), (), (), (3,), (1,)])
    shape, inputs = (*planes, rows, columns, *channels), []
    for number in range(choose([1, 1, 2, 3])):
        own = shape
        if number and rng.random() < 0.4:
            own = tuple(choose([n, n, 1]) for n in shape)[choose([0, len(planes)]) :]
        dtype, style = choose(["uint8", "float32", *dtypes]), choose(["plain", "ties", "holes"])
        x = samples.values(own, dtype, int(rng.integers(1 << 16)), style)
        inputs.append(samples.LAYOUTS[choose(["c"] * 10 + list(samples.LAYOUTS))](x))
    return inputs, (-3, -2) if channels else (-2, -1)
