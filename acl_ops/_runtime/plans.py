"""Calls that are validated once and run many times."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn, SupportsIndex

import numpy as np

from acl_ops._core import dtypes
from acl_ops._core.op import Op
from acl_ops._core.operand import Operand
from acl_ops._core.spec import Spec
from acl_ops._runtime import calls
from acl_ops._runtime.entry import call
from acl_ops._runtime.kind import Call, Kind, Outline
from acl_ops._runtime.operators import BY_KEY, Operator, Request


class Plan:
    """An operator with its options, validated for inputs of certain shapes and dtypes.

    Make one with `plan`. It is immutable, thread-safe and picklable.

    Attributes
    ----------
    outputs : tuple of Spec
        The shape and dtype of each result. Mixed columns have the dtype object, and so has a
        Dataset, whose shape is ().
    backend : str
        The back end that runs it on the kind of array that it was planned for.
    """

    __module__ = "acl_ops"
    __slots__ = ("_arity", "_forced", "_operator", "_options", "backend", "outputs")

    _operator: Operator
    _arity: int
    #: A pickled `_Planning`: a string hashes once, and `torch.compile` takes it as it is.
    _options: tuple[str]
    _forced: str | None
    backend: str
    outputs: tuple[Spec, ...]

    def __init__(self) -> None:
        raise TypeError("make a Plan with acl_ops.plan(function, *inputs, **options)")

    def __call__(self, *inputs: Any, out: Any = None) -> Any:
        """Run on any arrays of the planned shapes and dtypes."""
        if len(inputs) != self._arity:
            raise TypeError(f"this plan takes {self._arity} input(s), got {len(inputs)}")
        return call(self._operator, inputs, self._options, out, self._forced)

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError(f"a Plan is immutable; make another to change {name!r}")

    __delattr__ = __setattr__

    def __reduce__(self) -> tuple[Any, ...]:
        fields = {name: getattr(self, name) for name in self.__slots__ if name != "_operator"}
        # To unpickle the function imports its module, which registers its Operator.
        return _assemble, (self._operator.function, fields)

    def __repr__(self) -> str:
        return f"<Plan {self._operator.name} on {self.backend}: {self.outputs}>"


class _Planning(NamedTuple):
    """A plan keeps options rather than an Op, which depends on each input's own fill value too."""

    name: str
    options: tuple[Any, ...]
    inputs: list[Operand]
    dims: tuple[Any, ...] | None


def _planned_op(request: Request, pickled: str) -> Op:
    operator, options = _planned_call(request, pickled)
    return operator.op_for(request, options)


def unplanned(kind: Kind, given: Call) -> Call:
    """The public call that a plan stands for, where each column or variable needs its own Op."""
    if not given.operator.is_planned:
        return given
    request = Request(tuple(map(kind.describe, given.inputs)))
    operator, options = _planned_call(request, *given.options)
    return given._replace(operator=operator, options=options)


def _planned_call(request: Request, pickled: str) -> tuple[Operator, tuple[Any, ...]]:
    """A plan's function and options, if the inputs are as planned."""
    name, options, inputs, dims = pickle.loads(bytes.fromhex(pickled))
    if dims and request.dims and request.dims != dims:
        raise ValueError(f"x must have the dimensions {dims}, as planned, got {request.dims}")
    for number, (given, planned) in enumerate(zip(request.inputs, inputs, strict=True)):
        if given != planned:
            error = ValueError if given.dtype == planned.dtype else TypeError
            raise error(
                f"input {number} must have shape {planned.shape} and dtype {planned.dtype}, "
                f"as planned, got shape {given.shape} and dtype {given.dtype}"
            )
    request.shape_tests.append(lambda shape: shape == inputs[0].shape)
    return BY_KEY[name], options


def _settled(options: dict[str, Any], out: Any, outline: Outline, dtype: str) -> tuple[Any, ...]:
    """Valid options in a form that any process can unpickle, with what the Op made of them."""
    op = outline.op
    decided: dict[str, Any] = {"axes": outline.named_axes or op.axes}
    if "dtype" in options and not (options["dtype"] is None and out is None):
        decided["dtype"] = op.result_dtypes(dtype)[0]
    if not isinstance(options.get("footprint", ""), str):
        decided["footprint"] = op.footprint  # type: ignore[attr-defined]
    if "window" in options:  # As a tuple, a footprint along one axis would pass for sizes.
        sizes = tuple(each.size for each in op.options["sliding"])
        decided["window"] = op.options["footprint"] or sizes
    return tuple(decided[name] if name in decided else _plain(options[name]) for name in options)


def _plain(option: Any) -> Any:
    """An option made of Python's own types, whichever library's numbers or arrays it had."""
    if option is None or type(option) in (bool, int, float, str):
        return option
    if isinstance(option, str):
        return str.__str__(option)  # An enum's own `__str__` would give its name.
    if isinstance(option, Mapping):
        return _plain([*option.values()])  # The Op's axes are in the order of its keys.
    if isinstance(option, Sequence):
        return tuple(map(_plain, option))
    if hasattr(option, "shape"):
        return _plain((option if hasattr(option, "tolist") else np.asarray(option)).tolist())
    if isinstance(option, float):
        return float(option)
    return int(option.__index__()) if isinstance(option, SupportsIndex) else option


def _assemble(function: Callable[..., Any], fields: dict[str, Any]) -> Plan:
    made, operator = object.__new__(Plan), BY_KEY[function.__name__].planned(_planned_op)
    for field, value in (fields | {"_operator": operator}).items():
        object.__setattr__(made, field, value)
    return made


def plan(function: Callable[..., Any], /, *inputs: Any, **options: Any) -> Plan:
    """Validate a call once, raising just what the call would, and keep it to run later.

    Parameters
    ----------
    function : callable
        One of this library's operators.
    *inputs : array or Spec
        Only shapes, dtypes and the kind of array are read. A `Spec` counts as a
        NumPy array.
    **options
        The operator's options. An `out` is checked and may set the dtype, but is not kept.

    Returns
    -------
    Plan

    Examples
    --------
    >>> halve = plan(pool2d, Spec((8, 32, 32), "float32"), kernel_size=2)
    >>> halve.outputs
    (Spec(shape=(8, 16, 16), dtype=dtype('float32')),)
    >>> halve(np.ones((8, 32, 32), np.float32)).shape
    (8, 16, 16)
    """
    import inspect

    operator = next((each for each in BY_KEY.values() if each.function is function), None)
    if operator is None:
        names = ", ".join(key for key, each in BY_KEY.items() if key == each.name)
        raise TypeError(f"function must be one of acl_ops' {names}; got {function!r}")
    signature = inspect.signature(function)
    bound = signature.bind(*inputs, **options)
    bound.apply_defaults()
    out, backend = bound.arguments.pop("out"), bound.arguments.pop("backend")
    values = tuple(bound.arguments.values())
    arity = sum(p.kind is p.POSITIONAL_ONLY for p in signature.parameters.values())

    arrays = tuple(map(_stand_in, values[:arity]))
    kind, accepted = calls.accept(operator, arrays, values[arity:], out, backend)
    outline = kind.outline(accepted)
    operands = [*map(kind.describe, accepted.inputs)]
    given = dict([*bound.arguments.items()][arity:])
    settled = _settled(given, out, outline, operands[0].dtype)
    planning = _Planning(operator.name, settled, operands, outline.dims)
    fields = {
        "_arity": arity,
        "_options": (pickle.dumps(planning).hex(),),
        "_forced": backend,
        "backend": outline.backend,
        "outputs": tuple(
            Spec(y.shape, y.dtype if y.dtype in dtypes.ITEMSIZE else object)
            for y in outline.outputs
        ),
    }
    return _assemble(function, fields)


def _stand_in(x: Any) -> Any:
    """An array that takes no memory in place of a Spec, or else `x` itself."""
    return np.broadcast_to(np.empty((), x.dtype), x.shape) if isinstance(x, Spec) else x
