"""Fast, exact pooling, filters, resampling, morphology and element-wise operators for any array.

===========================================  ====================================================
To                                           Use
===========================================  ====================================================
speed up code that calls scipy.ndimage       ``from acl_ops import ndimage``, or its ``patch()``
speed up a PyTorch model's pooling           ``acl_ops.nn.swap_pooling(model)``
shrink by a statistic of each window         pool2d, pool1d, pool3d
take a moving mean, median or the like       focal
blur, or take any weighted sum               gaussian, correlate
resample or pool to a given size             resize, adaptive_pool
grow or shrink regions, or remove specks     dilate, erode, opening, closing; dilate3x3, erode3x3
find edges and their directions              sobel3x3; magnitude_phase, magnitude, phase
round down, or combine masks                 floor; logical_or, logical_and, logical_not
run several of these in one pass             fuse
check a call, or learn its result's shape    plan, with a Spec
see what ran, or limit the threads           profile, config; set_num_threads, get_num_threads
===========================================  ====================================================

Each operator takes arrays of NumPy, PyTorch, JAX, CuPy, Dask, xarray and more, and returns the same
kind. Rows and columns are the last two axes: pass ``axes=(0, 1)`` for a colour image. A cell is
an element of an array, and a window is the group of cells from which one result is computed.
"""

try:
    from acl_ops._build import VERSION as __version__
except ModuleNotFoundError:
    raise ImportError(
        f"acl_ops was imported from its source folder, {__path__[0]}, which is not built. "
        "Run `pip install .` in the checkout, then start Python in another folder or as "
        "`python -P`. To work on the sources, install with `pip install --no-build-isolation -e .`."
    ) from None

from acl_ops._core.errors import BackendError
from acl_ops._core.lazy import import_library as _import_library
from acl_ops._core.lazy import importing as _importing
from acl_ops._core.spec import Spec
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


def __getattr__(name: str) -> object:
    if name in ("ndimage", "nn"):
        return _import_library(f"{__name__}.{name}")
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with _importing:
        import acl_ops._functions as functions
    return globals().setdefault(name, getattr(functions, name))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
