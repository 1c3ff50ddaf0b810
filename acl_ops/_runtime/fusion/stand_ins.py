"""What a fused function gets instead of arrays. They note what is done with them."""

from collections.abc import Callable
from math import inf, prod
from numbers import Real
from operator import getitem
from typing import Any

import numpy as np

from acl_ops._core import dtypes
from acl_ops._core.operand import Shape
from acl_ops._runtime import cache
from acl_ops._runtime.fusion import arithmetic, errstate, spellings
from acl_ops._runtime.fusion.refusals import Unfusable, refusal
from acl_ops._runtime.fusion.trace import Action, Form, Trace, form_of
from acl_ops._runtime.operators import Deferred

_NUMBERS = frozenset(
    {bool, int, float, complex, *(np.dtype(code).type for code in "?bBhHiIlLqQefdFD")}
)


class StandIn(Deferred):
    """What a traced function gets in place of an array.

    Its attributes are hidden, so that none passes for one of an array's.
    """

    __slots__ = "_form", "_number", "_trace"
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, trace: Trace, number: int, form: Form) -> None:
        self._trace, self._number, self._form = trace, number, form

    @property
    def shape(self) -> Shape:
        return self._form.operand.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> Any:
        return self._form.sample.dtype

    def __repr__(self) -> str:
        return f"<stand-in for {self._form.operand.dtype}{list(self.shape)}>"

    def number_in(self, trace: Trace) -> int:
        if trace is not self._trace or not trace.is_open:
            raise refusal("using a stand-in after the call that made it")
        return self._number

    def value(self) -> Any:
        if (array := self._trace.values[self.number_in(self._trace)]) is None:
            raise refusal("computing a footprint or another option")
        return array

    def __getattr__(self, name: str) -> Any:
        if name in spellings.METHODS and hasattr(self._form.sample, name):
            method = spellings.METHODS[name]
            return lambda *more, **keywords: _dispatched(name, method, (self, *more), keywords)
        if name == "device":
            return self._form.sample.device
        if name == "size" and self._trace.is_labelled:
            return prod(self.shape)
        if name == "transpose" and self._trace.is_labelled:  # An older xarray's spelling.
            return lambda axes: np.transpose(self, axes)
        raise refusal(f"`.{name}`", of_attribute=True)

    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        return spellings.namespace_of(self._form.sample, _dispatched)

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *arguments: Any, **keywords: Any
    ) -> Any:
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        return _dispatched(name, ufunc, arguments, keywords)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        name = function.__name__
        if name == "result_type":
            return function(*(x.dtype if type(x) is StandIn else x for x in arguments))
        if name in ("broadcast_to", "transpose") and self._trace.is_labelled:
            return self._viewed(spellings.Rearrangement(function, *arguments[1:], **keywords))
        return _dispatched(name, function, arguments, keywords)

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, arguments: Any, keywords: Any = None
    ) -> Any:
        return _dispatched(function.__name__, function, arguments, keywords or {})

    def __cupy_override_elementwise_kernel__(
        self, kernel: Any, *arguments: Any, **keywords: Any
    ) -> Any:
        return _dispatched(kernel.name.removeprefix("cupy_"), kernel, arguments, keywords)

    def __pow__(self, exponent: Any) -> Any:
        return _dispatched("**", pow, (self, exponent), {})

    def __getitem__(self, key: Any) -> Any:
        trace = self._trace
        if not (trace.is_labelled and spellings.only_aligns(key)):
            if trace.values[self.number_in(trace)] is None:
                raise refusal("indexing anything but an argument")
            if not spellings.is_basic(key):
                raise refusal("indexing with anything but integers, slices, `...` and None")
        return self._viewed(spellings.Rearrangement(getitem, key))

    def _viewed(self, view: spellings.Rearrangement) -> Any:
        """The view of an input is one more input. xarray aligns intermediates by views too."""
        trace, number = self._trace, self.number_in(self._trace)
        if trace.values[number] is not None:
            if (number, view) not in trace.captured:
                trace.captured[number, view] = stand_in_for(trace, view(trace.values[number]))
            return trace.captured[number, view]
        slot = cache.slot(view, self._form)
        if slot.value is None:
            shape = view(np.broadcast_to(False, self.shape)).shape
            slot.value = arithmetic.by_library(view, [self._form], self._form.sample, shape)
        return recorded(trace, slot.value, (number,))[0]


def stand_in_for(trace: Trace, x: Any) -> StandIn:
    """Make a real array an input."""
    if type(x) is StandIn:
        x.number_in(trace)
        return x
    if (found := trace.captured.get(id(x))) is None:
        form = form_of(x, getattr(x, "shape", ()))
        found = trace.captured[id(x)] = StandIn(trace, len(trace.values), form)
        trace.values.append(x)
        read = form.kind.settings_reader(x)
        if read and (seen := (read, read())) not in trace.settings:
            trace.settings.append(seen)
    return found


def trace_of(operands: Any) -> Trace:
    for x in operands:
        if type(x) is StandIn:
            return x._trace
    raise refusal("a stand-in among keywords or inside a list")


def recorded(trace: Trace, action: Action, sources: tuple[int, ...]) -> list[StandIn]:
    values, results = trace.values, []
    trace.records.append((action, sources, len(values)))
    for form in action.results:
        results.append(StandIn(trace, len(values), form))
        values.append(None)
    return results


def _applied(function: str, spelling: Callable[..., Any], *operands: Any) -> Any:
    trace = trace_of(operands)
    if function == "divide" and type(operands[1]) in _NUMBERS:
        form = operands[0]._form
        if (factor := form.kind.reciprocal(operands[1], form.sample)) is not None:
            return operands[0] * factor
    values, sources, numbers = trace.values, [], []
    facts: list[Any] = []
    for x in operands:
        if type(x) in _NUMBERS:
            sources.append(len(values))
            values.append(x)
            numbers.append(x)
            facts.append(type(x))
        elif type(x) is not StandIn and hasattr(type(x), "coords"):
            return NotImplemented  # A DataArray takes the stand-in for its data.
        else:
            x = x if type(x) is StandIn else stand_in_for(trace, x)
            sources.append(x.number_in(trace))
            facts.append(x._form)
    if trace.settings:
        trace.check_settings()
    slot = cache.slot(function, spelling, *facts)
    if (meaning := slot.value) is None:
        try:
            meaning = slot.value = arithmetic.meaning_of(function, spelling, facts)
        except ValueError:  # pyopencl cannot add 1 to a bool, but it can add 0.
            meaning = arithmetic.Meaning(arithmetic.for_odd_numbers(spelling, facts, operands))
    action, least, greatest, obeys_errstate = meaning
    if action is None:
        return operands[0]
    if obeys_errstate and errstate.is_trapping():
        raise Unfusable
    for number in numbers:
        (form,), size = action.results, number.item() if isinstance(number, np.generic) else number
        is_beyond = action.op and (size < least or size > greatest) and abs(size) != inf
        if is_beyond or form.kind.is_odd_number(function, number, form.operand.dtype):
            action = arithmetic.for_odd_numbers(spelling, facts, operands)
    return recorded(trace, action, tuple(sources))[0]


def _dispatched(name: str, function: Any, arguments: Any, keywords: Any) -> Any:
    """A call of a library's function."""
    meant, spelling, *operands = spellings.read(name, function, arguments, keywords)
    if name == "clip":
        forms = (x._form for x in operands if type(x) is StandIn)
        is_usual = all(form.kind.clips_as_extremes(operands[1:]) for form in forms)
        if not is_usual or (meant == "clip" and _may_drop_upper_bound(*operands)):
            meant = arithmetic.UNKNOWN
    return _applied(meant, spelling, *operands)


def _may_drop_upper_bound(x: Any, low: Any, high: Any) -> bool:
    """NumPy ignores an int bound that no integer cell exceeds, even if the lower bound does."""
    if type(high) is not int or (isinstance(low, Real) and float(low) <= high):
        return False
    dtype = x._form.operand.dtype if type(x) is StandIn else str(getattr(x, "dtype", "int64"))
    return dtype in dtypes.INTEGERS and high >= dtypes.integer_range(dtype)[1]


def _define_operators() -> None:
    def refusing(operation: str) -> Callable[..., Any]:
        def refuse(*arguments: Any, **keywords: Any) -> Any:
            raise refusal(operation)

        return refuse

    def define(name: str, function: str, spelling: Callable[..., Any]) -> None:
        def forward(*operands: Any) -> Any:
            return _applied(function, spelling, *operands)

        def reflected(x: StandIn, other: Any) -> Any:
            if function == "divide" and type(other) in _NUMBERS and x._form.kind.inverts_divisors:
                return _applied(function, spelling, 1, x) * other
            return _applied(function, spelling, other, x)

        setattr(StandIn, f"__{name}__", forward)
        if name in spellings.SYMBOLS:
            setattr(StandIn, f"__r{name}__", reflected)
            setattr(StandIn, f"__i{name}__", refusing(f"`{spellings.SYMBOLS[name]}=`"))

    for name, (function, spelling) in spellings.OPERATORS.items():
        define(name, function, spelling)
    for name, operation in spellings.REFUSED.items():
        setattr(StandIn, f"__{name}__", refusing(operation))


_define_operators()
