# The public functions as type checkers see them: the kind of array that goes in comes out.
# Each has three forms: NumPy, whose types carry a shape and dtype that operators change;
# any other array, a Dataset or a table; and scalars, lists and Pillow images.

from collections.abc import Sequence
from typing import (
    Any,
    Literal,
    Protocol,
    SupportsFloat,
    SupportsIndex,
    TypeAlias,
    TypedDict,
    TypeVar,
    Unpack,
    overload,
)

import numpy as np
from numpy.typing import ArrayLike, NDArray

from acl_ops._core.errors import BackendError
from acl_ops._core.results import Gradient, MagnitudePhase, ValuesIndices
from acl_ops._core.spec import Spec
from acl_ops._ops.fusion import fuse
from acl_ops._ops.hints import (
    AnyAxes,
    Axes,
    Backend,
    Borders,
    Cells,
    Constant,
    FilterBorder,
    Integers,
    KernelSize,
    Method,
    Mode,
    Padding,
    PoolingBorder,
    Sigma,
    Size,
    WindowLike,
)
from acl_ops._runtime.plans import Plan, plan
from acl_ops._runtime.profiling import profile
from acl_ops._runtime.settings import config, get_num_threads, set_num_threads

__all__ = [
    "BackendError",
    "Plan",
    "Spec",
    "__version__",
    "adaptive_pool",
    "closing",
    "config",
    "correlate",
    "dilate",
    "dilate3x3",
    "erode",
    "erode3x3",
    "floor",
    "focal",
    "fuse",
    "gaussian",
    "get_num_threads",
    "logical_and",
    "logical_not",
    "logical_or",
    "magnitude",
    "magnitude_phase",
    "opening",
    "phase",
    "plan",
    "pool1d",
    "pool2d",
    "pool3d",
    "profile",
    "resize",
    "set_num_threads",
    "sobel3x3",
]
__version__: str

class _Array(Protocol):
    @property
    def shape(self) -> Any: ...
    @property
    def dtype(self) -> Any: ...

class _Dataset(Protocol):
    @property
    def data_vars(self) -> Any: ...

class _Table(Protocol):
    @property
    def iloc(self) -> Any: ...

class _Picture(Protocol):
    @property
    def mode(self) -> str: ...
    @property
    def __array_interface__(self) -> Any: ...

# This must match no array, or one whose type holds `Any` would make the call ambiguous.
_Plain: TypeAlias = complex | Sequence[Any] | _Picture
_N = TypeVar("_N", np.ma.MaskedArray[Any, Any], NDArray[Any])
_A = TypeVar("_A", bound=_Array | _Dataset | _Table)
_Out: TypeAlias = _Array | None

class _Common(TypedDict, total=False):
    out: _Array | Sequence[_Array] | None
    backend: Backend

class _Statistic(_Common, total=False):
    q: SupportsFloat | None
    ddof: SupportsIndex
    nan_policy: Literal["propagate", "omit"]
    border: PoolingBorder
    cval: Constant
    nodata: Constant
    min_count: SupportsIndex | None
    keep_missing: bool
    axes: SupportsIndex | str | Axes | None
    dtype: Any

class _Pooling(_Statistic, total=False):
    mode: Mode
    stride: SupportsIndex | Integers | None
    padding: Padding
    dilation: SupportsIndex | Integers
    ceil_mode: bool
    count_include_pad: bool | None

class _Focal(_Statistic, total=False):
    anchor: SupportsIndex | Integers | None

class _Bordered(_Common, total=False):
    border: Borders
    cval: Constant
    nodata: Constant
    axes: Axes | None

class _Morphology(_Bordered, total=False):
    iterations: SupportsIndex
    footprint: Literal["square", "cross"]
    keep_missing: bool

class _Footprinted(_Common, total=False):
    iterations: SupportsIndex
    border: FilterBorder
    cval: Constant
    nodata: Constant
    keep_missing: bool
    axes: SupportsIndex | str | Axes | None

class _Weighted(_Common, total=False):
    nodata: Constant
    axes: AnyAxes | None
    dtype: Any

class _Filter(_Weighted, total=False):
    stride: SupportsIndex | Integers
    border: FilterBorder
    cval: Constant
    keep_missing: bool

class _Correlation(_Filter, total=False):
    normalize: bool

class _Gaussian(_Filter, total=False):
    order: SupportsIndex | Integers
    truncate: float

class _Resizing(_Weighted, total=False):
    method: Method
    antialias: bool
    align_corners: bool

class _Adaptive(_Weighted, total=False):
    mode: Literal["avg", "max", "min"]
    nan_policy: Literal["propagate", "omit"]

class _Codes(_Common, total=False):
    fixed_point: bool

class _Magnitude(_Codes, total=False):
    norm: Literal["l2", "l1"]

class _Phase(_Codes, total=False):
    signed: bool
    degrees: bool

class _Polar(_Magnitude, _Phase): ...

@overload
def floor(x: _N, /, out: _Out = None, *, backend: Backend = None) -> _N: ...
@overload
def floor(x: _A, /, out: _Out = None, *, backend: Backend = None) -> _A: ...
@overload
def floor(x: _Plain, /, out: _Out = None, *, backend: Backend = None) -> Any: ...
@overload
def logical_or(x1: _N, x2: _N | complex, /, out: _Out = None, *, backend: Backend = None) -> _N: ...
@overload
def logical_or(x1: _A, x2: _A | complex, /, out: _Out = None, *, backend: Backend = None) -> _A: ...
@overload
def logical_or(x1: _Plain, x2: object, /, out: _Out = None, *, backend: Backend = None) -> Any: ...
@overload
def pool2d(
    x: _N,
    /,
    kernel_size: KernelSize,
    *,
    return_indices: Literal[False] = False,
    **options: Unpack[_Pooling],
) -> _N: ...
@overload
def pool2d(
    x: _N, /, kernel_size: KernelSize, *, return_indices: Literal[True], **options: Unpack[_Pooling]
) -> ValuesIndices[_N]: ...
@overload
def pool2d(
    x: _A,
    /,
    kernel_size: KernelSize,
    *,
    return_indices: Literal[False] = False,
    **options: Unpack[_Pooling],
) -> _A: ...
@overload
def pool2d(
    x: _A, /, kernel_size: KernelSize, *, return_indices: Literal[True], **options: Unpack[_Pooling]
) -> ValuesIndices[_A]: ...
@overload
def pool2d(
    x: _A, /, kernel_size: KernelSize, *, return_indices: bool, **options: Unpack[_Pooling]
) -> _A | ValuesIndices[_A]: ...
@overload
def pool2d(
    x: _Plain,
    /,
    kernel_size: KernelSize,
    *,
    return_indices: bool = False,
    **options: Unpack[_Pooling],
) -> Any: ...
@overload
def focal(x: _N, /, window: WindowLike, mode: Mode, **options: Unpack[_Focal]) -> _N: ...
@overload
def focal(x: _A, /, window: WindowLike, mode: Mode, **options: Unpack[_Focal]) -> _A: ...
@overload
def focal(x: _Plain, /, window: WindowLike, mode: Mode, **options: Unpack[_Focal]) -> Any: ...
@overload
def dilate3x3(x: _N, /, **options: Unpack[_Morphology]) -> _N: ...
@overload
def dilate3x3(x: _A, /, **options: Unpack[_Morphology]) -> _A: ...
@overload
def dilate3x3(x: _Plain, /, **options: Unpack[_Morphology]) -> Any: ...
@overload
def dilate(x: _N, /, footprint: Cells, **options: Unpack[_Footprinted]) -> _N: ...
@overload
def dilate(x: _A, /, footprint: Cells, **options: Unpack[_Footprinted]) -> _A: ...
@overload
def dilate(x: _Plain, /, footprint: Cells, **options: Unpack[_Footprinted]) -> Any: ...
@overload
def correlate(x: _N, /, weights: ArrayLike, **options: Unpack[_Correlation]) -> _N: ...
@overload
def correlate(x: _A, /, weights: ArrayLike, **options: Unpack[_Correlation]) -> _A: ...
@overload
def correlate(x: _Plain, /, weights: ArrayLike, **options: Unpack[_Correlation]) -> Any: ...
@overload
def gaussian(x: _N, /, sigma: Sigma, **options: Unpack[_Gaussian]) -> _N: ...
@overload
def gaussian(x: _A, /, sigma: Sigma, **options: Unpack[_Gaussian]) -> _A: ...
@overload
def gaussian(x: _Plain, /, sigma: Sigma, **options: Unpack[_Gaussian]) -> Any: ...
@overload
def resize(x: _N, /, size: Size, **options: Unpack[_Resizing]) -> _N: ...
@overload
def resize(x: _A, /, size: Size, **options: Unpack[_Resizing]) -> _A: ...
@overload
def resize(x: _Plain, /, size: Size, **options: Unpack[_Resizing]) -> Any: ...
@overload
def adaptive_pool(
    x: _N, /, size: Size, *, return_indices: Literal[False] = False, **options: Unpack[_Adaptive]
) -> _N: ...
@overload
def adaptive_pool(
    x: _N, /, size: Size, *, return_indices: Literal[True], **options: Unpack[_Adaptive]
) -> ValuesIndices[_N]: ...
@overload
def adaptive_pool(
    x: _A, /, size: Size, *, return_indices: Literal[False] = False, **options: Unpack[_Adaptive]
) -> _A: ...
@overload
def adaptive_pool(
    x: _A, /, size: Size, *, return_indices: Literal[True], **options: Unpack[_Adaptive]
) -> ValuesIndices[_A]: ...
@overload
def adaptive_pool(
    x: _A, /, size: Size, *, return_indices: bool, **options: Unpack[_Adaptive]
) -> _A | ValuesIndices[_A]: ...
@overload
def adaptive_pool(
    x: _Plain, /, size: Size, *, return_indices: bool = False, **options: Unpack[_Adaptive]
) -> Any: ...
@overload
def sobel3x3(x: _N, /, **options: Unpack[_Bordered]) -> Gradient[_N]: ...
@overload
def sobel3x3(x: _A, /, **options: Unpack[_Bordered]) -> Gradient[_A]: ...
@overload
def sobel3x3(x: _Plain, /, **options: Unpack[_Bordered]) -> Any: ...
@overload
def magnitude_phase(
    gx: _N, gy: _N | complex, /, **options: Unpack[_Polar]
) -> MagnitudePhase[_N]: ...
@overload
def magnitude_phase(
    gx: _A, gy: _A | complex, /, **options: Unpack[_Polar]
) -> MagnitudePhase[_A]: ...
@overload
def magnitude_phase(gx: _Plain, gy: object, /, **options: Unpack[_Polar]) -> Any: ...
@overload
def magnitude(gx: _N, gy: _N | complex, /, **options: Unpack[_Magnitude]) -> _N: ...
@overload
def magnitude(gx: _A, gy: _A | complex, /, **options: Unpack[_Magnitude]) -> _A: ...
@overload
def magnitude(gx: _Plain, gy: object, /, **options: Unpack[_Magnitude]) -> Any: ...
@overload
def phase(gx: _N, gy: _N | complex, /, **options: Unpack[_Phase]) -> _N: ...
@overload
def phase(gx: _A, gy: _A | complex, /, **options: Unpack[_Phase]) -> _A: ...
@overload
def phase(gx: _Plain, gy: object, /, **options: Unpack[_Phase]) -> Any: ...

logical_not = floor
logical_and = logical_or
erode3x3 = dilate3x3
pool1d = pool2d
pool3d = pool2d
erode = dilate
opening = dilate
closing = dilate
