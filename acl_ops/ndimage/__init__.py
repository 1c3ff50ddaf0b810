"""A faster `scipy.ndimage`: write ``from acl_ops import ndimage``, or call `patch`.

The filters, the morphology and `zoom` have SciPy's signatures, run on our kernels, and take every
kind of array that acl_ops does. Every other name is SciPy's own.
"""

from typing import Any

from acl_ops.ndimage import _dispatch
from acl_ops.ndimage._filters import convolve as convolve
from acl_ops.ndimage._filters import convolve1d as convolve1d
from acl_ops.ndimage._filters import correlate as correlate
from acl_ops.ndimage._filters import correlate1d as correlate1d
from acl_ops.ndimage._filters import gaussian_filter as gaussian_filter
from acl_ops.ndimage._filters import gaussian_filter1d as gaussian_filter1d
from acl_ops.ndimage._filters import gaussian_gradient_magnitude as gaussian_gradient_magnitude
from acl_ops.ndimage._filters import gaussian_laplace as gaussian_laplace
from acl_ops.ndimage._filters import laplace as laplace
from acl_ops.ndimage._filters import prewitt as prewitt
from acl_ops.ndimage._filters import sobel as sobel
from acl_ops.ndimage._filters import uniform_filter as uniform_filter
from acl_ops.ndimage._filters import uniform_filter1d as uniform_filter1d
from acl_ops.ndimage._filters import zoom as zoom
from acl_ops.ndimage._morphology import binary_closing as binary_closing
from acl_ops.ndimage._morphology import binary_dilation as binary_dilation
from acl_ops.ndimage._morphology import binary_erosion as binary_erosion
from acl_ops.ndimage._morphology import binary_opening as binary_opening
from acl_ops.ndimage._morphology import black_tophat as black_tophat
from acl_ops.ndimage._morphology import grey_closing as grey_closing
from acl_ops.ndimage._morphology import grey_dilation as grey_dilation
from acl_ops.ndimage._morphology import grey_erosion as grey_erosion
from acl_ops.ndimage._morphology import grey_opening as grey_opening
from acl_ops.ndimage._morphology import morphological_gradient as morphological_gradient
from acl_ops.ndimage._morphology import white_tophat as white_tophat
from acl_ops.ndimage._patching import FUNCTIONS as _FUNCTIONS
from acl_ops.ndimage._patching import patch as patch
from acl_ops.ndimage._ranks import maximum_filter as maximum_filter
from acl_ops.ndimage._ranks import maximum_filter1d as maximum_filter1d
from acl_ops.ndimage._ranks import median_filter as median_filter
from acl_ops.ndimage._ranks import minimum_filter as minimum_filter
from acl_ops.ndimage._ranks import minimum_filter1d as minimum_filter1d
from acl_ops.ndimage._ranks import percentile_filter as percentile_filter
from acl_ops.ndimage._ranks import rank_filter as rank_filter

for _name, _function in _FUNCTIONS.items():
    _function.__annotations__ = {}  # Spelt out by `help`, they would fill a screen.
    _function.__doc__ = (
        f"{_function.__doc__}\n\nThe arguments and the result are those of `scipy.ndimage.{_name}`,"
        "\nbut the input may be any kind of array that acl_ops takes, and that kind comes back."
    )


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return sorted({"patch", *_FUNCTIONS, *getattr(_dispatch.scipy_ndimage(), "__all__", ())})
    if name.startswith("__"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if (scipys := _dispatch.scipy_ndimage()) is None:
        raise AttributeError(f"{__name__} has no {name!r} of its own; install scipy for SciPy's")
    return getattr(scipys, name)


def __dir__() -> list[str]:
    return [*{*globals(), *__getattr__("__all__")}]
