"""Where the floats that a statistic is computed in are too narrow, though its result is not."""

from acl_ops._core import dtypes
from acl_ops._core.statistics import Statistic

#: A sum that overflows is taken again of the cells divided by this, three quarters of the float's
#: exponents. The largest cell's square then leaves room for any count.
SCALE = {"float32": 2.0**96, "float64": 2.0**768}
#: A sum of squares below this may have underflowed, and is taken again of the cells times SCALE.
#: That cannot overflow.
LEAST_SQUARES = {"float32": 2.0**-66, "float64": 2.0**-528}


def can_leave_range(statistic: Statistic, source: str, result: str) -> bool:
    """Whether its sums or squares can overflow or underflow in `dtypes.working_float`.

    16-bit floats are summed in float32, which has room for float16 but not for bfloat16.
    """
    is_as_wide = source == "float64" or (source in ("bfloat16", "float32") and result != "float64")
    return statistic.divides and is_as_wide


def is_rounded(source: str, real: str) -> bool:
    """Whether the source is an integer dtype with values that this float does not hold."""
    return source in dtypes.INTEGERS and dtypes.ITEMSIZE[source] >= dtypes.ITEMSIZE[real]
