"""The pointwise operators as formulas."""

from collections.abc import Sequence

from acl_ops._backends.gpu.codegen.fields import Fields
from acl_ops._backends.gpu.codegen.programs import TAGS
from acl_ops._core import dtypes
from acl_ops._core.pipeline.pointwise import COMPARISONS, Arithmetic, Floor, Logical, Polar
from acl_ops._core.task import Task

_RELATIONS = dict(zip(COMPARISONS, ("<", "<=", ">", ">=", "==", "!="), strict=True))
_SYMBOLS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}
_BITWISE = {"bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"}
#: The cost in instructions of a correctly rounded division or square root.
DIVISION = 10


def arithmetic(fields: Fields, task: Task[Arithmetic], sources: Sequence[int]) -> list[int]:
    function, dtype = task.op.function, task.op.dtype
    if function == "where":
        condition, *choices = sources
        cells = fields.cast(condition, "bool"), *(fields.cast(x, dtype) for x in choices)
        return [fields.formula(dtype, "{0} ? {1} : {2}", *cells)]
    result = _computed(fields, function, dtype, *(fields.cast(x, dtype) for x in sources))
    return [fields.cast(result, task.outputs[0].dtype)]


def extreme(dtype: str, greatest: bool) -> str:
    """The C expression for the greater or the lesser of two cells, which is NaN if either is."""
    name = "max" if greatest else "min"
    if dtype == "bool":
        return "{0} | {1}" if greatest else "{0} & {1}"
    if dtype == "float64":
        return f"{{1}} {'>' if greatest else '<'} {{0}} || {{1}} != {{1}} ? {{1}} : {{0}}"
    if dtype in dtypes.FLOATS:
        name += "_or_nan"
    return f"{name}({{0}}, {{1}})"


def _computed(fields: Fields, function: str, dtype: str, *cells: int) -> int:
    """Add the formula of an arithmetic function, whose operands have `dtype` already."""
    if function == "astype":
        return cells[0]
    if function in _RELATIONS:
        return fields.formula("bool", f"{{0}} {_RELATIONS[function]} {{1}}", *cells)
    if function in _BITWISE:
        return fields.formula(dtype, f"{{0}} {_BITWISE[function]} {{1}}", *cells)
    if function in ("maximum", "minimum"):
        return fields.formula(dtype, extreme(dtype, function == "maximum"), *cells)
    if function == "clip":
        x, low, high = cells
        return _computed(
            fields, "minimum", dtype, _computed(fields, "maximum", dtype, x, low), high
        )
    if dtype == "bool":
        texts = {"add": "{0} | {1}", "multiply": "{0} & {1}", "bitwise_invert": "{0} ^ 1"}
        return fields.formula(dtype, (texts | {"abs": "{0}"})[function], *cells)
    if dtype in dtypes.FLOATS:
        texts = {name: f"{{0}} {symbol} {{1}}" for name, symbol in _SYMBOLS.items()}
        texts |= {"abs": "fabs({0})", "negative": "-{0}", "sqrt": "sqrt({0})"}
    else:
        # Only unsigned arithmetic is sure to wrap.
        wrapping = "(ULong)" if dtypes.ITEMSIZE[dtype] == 8 else "(uint)"
        texts = {name: f"{wrapping}{{0}} {symbol} {{1}}" for name, symbol in _SYMBOLS.items()}
        texts |= {"negative": f"-{wrapping}{{0}}", "bitwise_invert": "~{0}"}
        texts["abs"] = f"{{0}} < 0 ? -{wrapping}{{0}} : {{0}}" if dtype in dtypes.SIGNED else "{0}"
    cost = DIVISION if function in ("divide", "sqrt") else 1
    return fields.rounded(dtype, texts[function], *cells, cost=cost)


def floor(fields: Fields, task: Task[Floor], sources: Sequence[int]) -> list[int]:
    dtype = task.outputs[0].dtype
    return [fields.formula(dtype, "floor({0})", *sources)] if dtype in dtypes.FLOATS else [*sources]


def logical(fields: Fields, task: Task[Logical], sources: Sequence[int]) -> list[int] | None:
    if any(x.dtype in dtypes.COMPLEX for x in task.inputs):
        return None
    function = {"or": "bitwise_or", "and": "bitwise_and", "not": "bitwise_invert"}[task.op.function]
    return [_computed(fields, function, "bool", *(fields.cast(x, "bool") for x in sources))]


def polar(fields: Fields, task: Task[Polar], sources: Sequence[int]) -> list[int]:
    op, dtype = task.op, task.outputs[0].dtype
    steps = []  # The text and the cost of each result.
    if op.fixed_point:
        if op.norm:
            steps.append((f"magnitude_code({{0}}, {{1}}, {op.norm == 'l1':d})", 10))
        if op.phase:
            steps.append((f"phase_code({{0}}, {{1}}, {op.signed:d})", 20))
    else:
        real = dtypes.working_float(dtype)
        tag, sources = TAGS[real], [fields.cast(x, real) for x in sources]
        if op.norm == "l1":
            steps.append(("fabs({0}) + fabs({1})", 1))
        elif op.norm:
            steps.append((f"length_{tag}(fabs({{0}}), fabs({{1}}))", 2 * DIVISION))
        if op.phase:
            angle = f"PHASE({tag}, {TAGS[dtype]}, {{0}}, {{1}}, {op.signed:d}, {op.degrees:d})"
            steps.append((angle, 4 * DIVISION))
    pairs = zip(task.outputs, steps, strict=True)
    return [fields.rounded(y.dtype, text, *sources, cost=cost) for y, (text, cost) in pairs]
