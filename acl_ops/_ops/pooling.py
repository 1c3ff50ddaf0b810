"""pool2d."""

from typing import Any, Literal, SupportsIndex

from acl_ops._core import dtypes
from acl_ops._core.ops.pooling import Pool, Sliding
from acl_ops._core.results import ValuesIndices
from acl_ops._core.statistics import AVG, MAX, MIN, RMS, SUM, Extreme, Statistic
from acl_ops._ops import checks
from acl_ops._ops.hints import Backend, KernelSize, Mode, Padding, Pair
from acl_ops._runtime.entry import call
from acl_ops._runtime.operators import Operator, Request

_STATISTICS = {statistic.name: statistic for statistic in (MAX, MIN, SUM, AVG, RMS)}


def pool2d(
    x: Any,
    /,
    kernel_size: KernelSize,
    *,
    mode: Mode = "max",
    stride: SupportsIndex | Pair | None = None,
    padding: Padding = 0,
    dilation: SupportsIndex | Pair = 1,
    ceil_mode: bool = False,
    count_include_pad: bool | None = None,
    nan_policy: Literal["propagate", "omit"] = "propagate",
    return_indices: bool = False,
    axes: Pair | None = None,
    dtype: Any = None,
    out: Any = None,
    backend: Backend = None,
) -> Any:
    """Reduce each window of an image, or of a batch of them, to one value.

    Parameters
    ----------
    x : array
        Of any real dtype, with two or more dimensions.
    kernel_size : int, (rows, columns) or "global"
        The cells in a window. "global" is the whole plane; it ignores `stride` and
        refuses `padding` and `dilation`.
    mode : {"max", "min", "sum", "avg", "rms"}
        "rms" is the root of the mean square, Compute Library's L2 pooling.
    stride : int or (rows, columns), optional
        The step between windows; by default `kernel_size`.
    padding : int, (rows, columns), ((top, bottom), (left, right)) or str
        "valid" is 0. "same" and "same_lower" give ``ceil(n / stride)`` outputs, with
        the odd cell at the end and at the start. Padding is never a value: it wins
        no maximum and adds nothing to a sum. Every window must hold an input cell.
    dilation : int or (rows, columns)
        The step between the cells of a window.
    ceil_mode : bool
        Keep a last window that hangs over the edge, if it starts inside the input.
    count_include_pad : bool, optional
        Whether padding counts in the divisor of "avg" and "rms". By default it does,
        except for "same" and "same_lower", under "omit" and for masked arrays. Cells
        that only `ceil_mode` adds never count.
    nan_policy : {"propagate", "omit"}
        "omit" leaves NaN out, of the divisor too. A window of nothing else gives NaN,
        or 0 for "sum".
    return_indices : bool
        For "max" and "min", also return ``row * width + column`` of the first extreme
        cell in row-major order, or of the first NaN where the value is NaN.
    axes : (row axis, column axis), optional
        By default the last two. Channels-last data needs ``(-3, -2)``.
    dtype : dtype, optional
        The result's dtype; by default `out`'s, else as below. "sum", "avg" and "rms"
        also take float32 and float64. "avg" of integers up to 32 bits also takes
        their own dtype, and rounds the exact mean half to even.
    out : array or pair of arrays, optional
        Receives the result, and is returned.
    backend : {"cpu", "opencl", "cuda", "array_api"}, optional
        Forces a back end. By default the kind of array decides.

    Returns
    -------
    array, or the named pair (values, indices)
        Maxima, minima and all results of floats keep `x`'s dtype. Other sums are int64,
        or uint64 for unsigned input. Other averages are float32 for input of up to 16
        bits, else float64. Indices are int64.

    Examples
    --------
    >>> x = np.arange(16, dtype=np.uint8).reshape(4, 4)
    >>> pool2d(x, 2)
    array([[ 5,  7],
           [13, 15]], dtype=uint8)
    >>> pool2d(x, "global", mode="avg")
    array([[7.5]], dtype=float32)
    """
    options = (
        kernel_size,
        mode,
        stride,
        padding,
        dilation,
        ceil_mode,
        count_include_pad,
        nan_policy,
        return_indices,
        axes,
        dtype,
    )
    return call(_POOL, (x,), options, out, backend)


def _pool(
    request: Request,
    kernel_size: Any,
    mode: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    ceil_mode: Any,
    count_include_pad: Any,
    nan_policy: Any,
    return_indices: Any,
    axes: Any,
    dtype: Any,
) -> Pool:
    axes = checks.image_axes(request, axes)
    source = request.inputs[0].dtype
    statistic = _statistic(mode)
    omit = checks.choice("nan_policy", nan_policy, ("propagate", "omit")) == "omit"
    indices = checks.flag("return_indices", return_indices)
    if indices and not isinstance(statistic, Extreme):
        raise ValueError(f"return_indices=True needs mode 'max' or 'min', got mode={mode!r}")
    if count_include_pad is None:
        count_padding = not omit and not isinstance(padding, str)
    else:
        count_padding = checks.flag("count_include_pad", count_include_pad)
    return Pool(
        axes=axes,
        statistic=statistic,
        sliding=_sliding(kernel_size, stride, padding, dilation),
        ceil_mode=checks.flag("ceil_mode", ceil_mode),
        dtype=_result_dtype(source, statistic, dtype, request.out_dtype),
        omit_nan=omit and source in dtypes.FLOATS,
        indices=indices,
        count_padding=count_padding,
        count_padding_by_default=count_include_pad is None,
    )


def _statistic(mode: Any) -> Statistic:
    if isinstance(mode, str) and mode == "l2":
        raise ValueError(
            "mode='l2' is ambiguous. Use mode='rms', sqrt(sum of squares / divisor), for the L2 "
            "pooling of Compute Library and TFLite. PyTorch's and ONNX's does not divide: "
            "multiply 'rms' by the root of the window's area for that."
        )
    return _STATISTICS[checks.choice("mode", mode, [*_STATISTICS])]


def _sliding(kernel_size: Any, stride: Any, padding: Any, dilation: Any) -> tuple[Sliding, ...]:
    paddings = _paddings(padding)
    dilations = checks.integer_pair("dilation", dilation, 1)
    if isinstance(kernel_size, str):
        if kernel_size != "global":
            raise ValueError(
                f"kernel_size must be an integer, a pair or 'global', got {kernel_size!r}"
            )
        if paddings != [(0, 0), (0, 0)] or dilations != (1, 1):
            raise ValueError(
                "kernel_size='global' needs padding=0 and dilation=1, "
                f"got padding={padding!r} and dilation={dilation!r}"
            )
        return (Sliding(None),) * 2
    sizes = checks.integer_pair("kernel_size", kernel_size, 1)
    strides = sizes if stride is None else checks.integer_pair("stride", stride, 1)
    return tuple(map(Sliding, sizes, strides, dilations, paddings))


def _paddings(padding: Any) -> list[str | tuple[int, int]]:
    if not isinstance(padding, str):
        return [checks.integer_pair("padding", ends, 0) for ends in checks.pair("padding", padding)]
    name = checks.choice("padding", padding, ("valid", "same", "same_lower"))
    return [(0, 0) if name == "valid" else name] * 2


def _result_dtype(source: str, statistic: Statistic, dtype: Any, out_dtype: str | None) -> str:
    allowed = statistic.result_dtypes(source)
    try:
        wanted = (out_dtype or allowed[0]) if dtype is None else dtypes.name_of(dtype)
    except (TypeError, ValueError):
        wanted = repr(dtype)
    if wanted not in allowed:
        raise TypeError(
            f"{'out has dtype' if dtype is None else 'dtype is'} {wanted}, but "
            f"mode={statistic.name!r} of {source} gives {' or '.join(dict.fromkeys(allowed))}"
        )
    return wanted


_POOL = Operator(pool2d, _pool, results=ValuesIndices)
