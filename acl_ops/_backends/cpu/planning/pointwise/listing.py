"""Spells out pointwise stages as calls of row kernels, in the narrowest lanes that are exact."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.planning.pointwise import elementwise, numbers, ranges
from acl_ops._backends.cpu.planning.pointwise.numbers import Entry, Number, Table
from acl_ops._backends.cpu.planning.pointwise.ranges import ValueRange
from acl_ops._backends.cpu.planning.tiling import ports
from acl_ops._backends.cpu.records.constants import ArithmeticConstants, CopyConstants, Kernel
from acl_ops._core import dtypes
from acl_ops._core.op import Op
from acl_ops._core.pipeline.pointwise import COMPARISONS, Arithmetic, Floor, Logical, Polar
from acl_ops._core.task import Task

#: What each comparison becomes when its operands change places.
_TURNED = {"less": "greater", "less_equal": "greater_equal"}
_TURNED |= {turned: name for name, turned in _TURNED.items()}
_TRUTHS = ValueRange(0, 1)


class Value(NamedTuple):
    """A value as a formula has it. Its lane holds it exactly, and need not be its dtype."""

    register: int
    lane: str
    span: ValueRange | None


class Line(NamedTuple):
    """One call of a row kernel in a formula."""

    name: str
    kernel: Kernel
    #: Each source is the number of a register, or an entry in the table of numbers.
    sources: tuple[int | Entry, ...]
    targets: tuple[int, ...]


class Formula(Op):
    """Pointwise stages of one shape, as one. Its first registers are its inputs."""

    name: str
    lines: tuple[Line, ...]
    #: The bytes of each register's elements.
    itemsizes: tuple[int, ...]
    #: A register for each result, all different and none an input.
    results: tuple[int, ...]


class Listing:
    """Writes a Formula. It takes all the inputs first, then the stages, then the results."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._lines: list[Line] = []
        self._itemsizes: list[int] = []
        self._results: list[int] = []
        self._converted: dict[tuple[Value, str], Value] = {}
        #: The operands of each exact difference. Its absolute value fits their narrower lane.
        self._differences: dict[Value | Number, Sequence[Value]] = {}
        #: The whole number under each root, which is compared instead of it.
        self._radicands: dict[Value | Number, Value] = {}

    def take_input(self, lane: str, span: ValueRange | None) -> Value:
        return self._new(lane, span)

    def take_stage(self, task: Task[Any], operands: Sequence[Value | Number]) -> Sequence[Value]:
        op, arrays = task.op, [self._clean(x) for x in operands if isinstance(x, Value)]
        if isinstance(op, Arithmetic):
            return [self._arithmetic(op.function, op.dtype, operands)]
        if isinstance(op, Logical):
            if op.function == "not":
                return [self._arithmetic("bitwise_invert", "bool", arrays)]
            return [self._arithmetic(f"bitwise_{op.function}", "bool", arrays)]
        if isinstance(op, Polar):
            return self._polar(task, arrays)
        assert isinstance(op, Floor)
        if (x := arrays[0]).span:
            return [x]
        name = f"floor {x.lane}"
        return self._call(name, ports.kernel("elementwise", name), [x], [x.lane])

    def take_result(self, x: Value, dtype: str) -> None:
        x = self._in_lane(self._clean(x), dtype.replace("bool", "uint8"))
        if x.register in self._results or all(x.register not in y.targets for y in self._lines):
            copy = ports.kernel("elementwise", "copy", CopyConstants(itemsize=_size(x.lane)))
            (x,) = self._call("copy", copy, [x], [x.lane])
        self._results.append(x.register)

    def finished(self) -> Formula:
        needed: set[int | Entry] = {*self._results}
        lines = []
        for line in reversed(self._lines):
            if not needed.isdisjoint(line.targets):
                needed.update(line.sources)
                lines.append(line)
        lines.reverse()
        return Formula(
            name=" ".join(dict.fromkeys(line.name for line in lines)),
            lines=tuple(lines),
            itemsizes=tuple(self._itemsizes),
            results=tuple(self._results),
        )

    def _arithmetic(self, function: str, dtype: str, given: Sequence[Value | Number]) -> Value:
        if function == "clip":
            # Of two zeros the second wins, and NumPy keeps the array's.
            raised = self._arithmetic("maximum", dtype, [given[1], given[0]])
            return self._arithmetic("minimum", dtype, [given[2], raised])
        if function == "bitwise_invert":
            ones = -1 if dtype in dtypes.SIGNED else dtypes.integer_range(dtype)[1]
            return self._arithmetic("bitwise_xor", dtype, [*given, lambda _: ones])
        conditions = [self._cast(given[0], "bool")] if function == "where" else []
        operands = [self._cast(x, dtype) for x in given[len(conditions) :]]
        if function == "astype":
            assert isinstance(operands[0], Value)
            return operands[0]
        if function == "add" and dtype == "bool":
            function = "bitwise_or"
        if function in COMPARISONS and (within := self._within(function, *operands)):
            return within
        if function.startswith("less"):
            function, operands = _TURNED[function], operands[::-1]
        pair = function == "abs" and self._differences.get(operands[0])
        if pair and (distance := self._narrowly("distance", dtype, pair, [])):
            return distance
        if narrow := self._narrowly(function, dtype, operands, conditions):
            return narrow
        lane = "float32" if dtype in dtypes.SHORT_FLOATS else dtype.replace("bool", "uint8")
        result = self._apply(function, lane, operands, conditions, ranges.of_dtype(dtype))
        is_rounded = dtype in dtypes.SHORT_FLOATS and function not in COMPARISONS
        return self._in_lane(result, dtype) if is_rounded else result

    def _within(self, comparison: str, a: Value | Number, b: Value | Number) -> Value | None:
        """Compare whole numbers with a number in their own lane. None for other operands."""
        if isinstance(b, Value):
            comparison, a, b = _TURNED.get(comparison, comparison), b, a
        if isinstance(b, Value) or not isinstance(a, Value):
            return None
        if not (whole := self._radicands.get(a, a)).span:
            return None
        root = None if whole is a else a.lane
        ends = numbers.ends_of(comparison.removeprefix("not_"), b, whole.lane, root)
        within = self._apply("within", whole.lane, [whole, *ends], [], None)
        is_inverse = comparison == "not_equal"
        return self._arithmetic("bitwise_invert", "bool", [within]) if is_inverse else within

    def _narrowly(
        self, function: str, dtype: str, operands: Sequence[Any], conditions: Sequence[Any]
    ) -> Value | None:
        """Apply a function in an integer lane, or return None if none is known to be exact."""
        if not all(isinstance(x, Value) and x.span for x in operands):
            return None
        spans = [x.span for x in operands]
        if not ((span := ranges.of_function(function, dtype, spans)) and span.fits(dtype)):
            return None
        lane = ranges.narrow_lane([*spans, span], (x.lane for x in operands))
        if not lane:
            return None
        result = self._apply(function, lane, operands, conditions, span)
        if function == "subtract":
            self._differences[result] = operands
        return result

    def _apply(
        self,
        function: str,
        lane: str,
        operands: Sequence[Value | Number],
        conditions: Sequence[Any],
        span: ValueRange | None,
    ) -> Value:
        sources = [
            self._in_lane(x, lane) if isinstance(x, Value) else self._table.add(x, lane)
            for x in operands
        ]
        first, second = (isinstance(x, Entry) for x in (sources * 2)[:2])
        constants = ArithmeticConstants(
            function=isa.arithmetic_function(function),
            first_is_number=first,
            second_is_number=second,
        )
        kernel = ports.kernel("arithmetic", f"arithmetic {lane}", constants)
        is_comparison = function in (*COMPARISONS, "within")
        made_lane, made_span = ("uint8", _TRUTHS) if is_comparison else (lane, span)
        # The kernel looks at three addresses, whatever its function.
        taken = ([*sources, *conditions] * 3)[:3]
        return self._call(f"{function}:{lane}", kernel, taken, [made_lane], made_span)[0]

    def _polar(self, task: Task[Polar], arrays: Sequence[Value]) -> Sequence[Value]:
        op, results = task.op, [y.dtype for y in task.outputs]
        if op.is_float_magnitude:
            narrowly = self._l1 if op.norm == "l1" else self._l2
            if magnitude := narrowly(arrays, results[0]):
                return [magnitude]
        work, lane = elementwise.polar_work(task), dtypes.working_float(results[0])
        sources = [self._in_lane(x, "int16" if op.fixed_point else lane) for x in arrays]
        lanes = results if op.fixed_point else [lane] * len(results)
        made = self._call(work.name.replace(" ", ":"), work.kernel, sources, lanes)
        return [*map(self._in_lane, made, results)]

    def _l1(self, gradients: Sequence[Value], dtype: str) -> Value | None:
        return self._narrowly("abs_sum", dtype, gradients, [])

    def _l2(self, gradients: Sequence[Value], dtype: str) -> Value | None:
        """The L2 magnitude of whole numbers whose squares have an exact sum, or else None."""
        spans = [x.span for x in gradients if x.span]
        span = ValueRange(0, sum(each.absolute.high**2 for each in spans))
        if len(spans) < len(gradients) or dtype in dtypes.SHORT_FLOATS or not span.fits("float32"):
            return None
        kernel = ports.kernel("arithmetic", "squares int16")
        sources = [self._in_lane(x, "int16") for x in gradients]
        (radicand,) = self._call("squares", kernel, sources, ["int32"], span)
        root = self._apply("sqrt", dtype, [radicand], [], None)
        self._radicands[root] = radicand
        return root

    def _clean(self, x: Value) -> Value:
        """The value with any bools as 0 and 1, since a caller's may be any bytes."""
        return self._in_lane(x, "uint8") if x.lane == "bool" else x

    def _cast(self, x: Value | Number, dtype: str) -> Value | Number:
        if not isinstance(x, Value):
            return x
        if (x := self._clean(x)).span and x.span.fits(dtype):
            return x
        if dtype != "bool":
            return self._in_lane(x._replace(span=None), dtype)
        kernel = elementwise.truth(x.lane)
        kernel = ports.conversion("bool", "uint8") if kernel is ports.ABSENT else kernel
        return self._call("truth", kernel, [x], ["uint8"], _TRUTHS)[0]

    def _in_lane(self, x: Value, lane: str) -> Value:
        """Cast a value as in C. It keeps its range, so that must fit the lane."""
        if (x, lane) not in self._converted:
            y = reduce(self._converted_to, _route(x.lane, lane), x)
            span = (x.span if lane in dtypes.INTEGERS else None) or ranges.of_dtype(lane)
            self._converted[x, lane] = y._replace(span=span)
        return self._converted[x, lane]

    def _converted_to(self, x: Value, lane: str) -> Value:
        if isa.has("arithmetic", name := f"cast {x.lane} {lane}"):
            kernel = ports.kernel("arithmetic", name)
        elif (kernel := ports.conversion(x.lane, lane)) is ports.ABSENT:
            return x._replace(lane=lane)
        return self._call("convert", kernel, [x], [lane])[0]

    def _call(
        self,
        name: str,
        kernel: Kernel,
        sources: Sequence[Value | Entry],
        lanes: Sequence[str],
        span: ValueRange | None = None,
    ) -> list[Value]:
        made = [self._new(lane, span or ranges.of_dtype(lane)) for lane in lanes]
        taken = tuple(x.register if isinstance(x, Value) else x for x in sources)
        self._lines.append(Line(name, kernel, taken, tuple(y.register for y in made)))
        return made

    def _new(self, lane: str, span: ValueRange | None) -> Value:
        self._itemsizes.append(_size(lane))
        return Value(len(self._itemsizes) - 1, lane, span)


def _size(lane: str) -> int:
    return dtypes.ITEMSIZE[lane]


def _route(source: str, target: str) -> list[str]:
    """The lanes on the way from one to the other, with a kernel or nothing to do at each step."""
    if source == target:
        return []
    if target in dtypes.INTEGERS and source in dtypes.FLOATS:
        whole = "int32" if _size(target) < 4 or target == "int32" else "int64"
        return [dtypes.working_float(source), whole, target]
    if target in dtypes.SHORT_FLOATS:
        return ["float32", target]
    is_narrowing = target in dtypes.INTEGERS and _size(target) < _size(source)
    return [source.removeprefix("u"), target] if is_narrowing else [target]
