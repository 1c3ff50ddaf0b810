"""Dtypes by name, since each array library has its own objects for them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
INTEGERS = SIGNED + UNSIGNED
SHORT_FLOATS = ("float16", "bfloat16")
FLOATS = (*SHORT_FLOATS, "float32", "float64")
COMPLEX = ("complex64", "complex128")
REAL = ("bool", *INTEGERS, *FLOATS)

ITEMSIZE = {name: 2 if name == "bfloat16" else np.dtype(name).itemsize for name in REAL + COMPLEX}

#: The significant bits of each float, and the exponent of its least subnormal number.
_PRECISION = {
    "float16": (11, -24),
    "bfloat16": (8, -133),
    "float32": (24, -149),
    "float64": (53, -1074),
}

# `dtype.name` is computed in Python on every access.
_NUMPY_NAMES = {np.dtype(name): name for name in ITEMSIZE if name != "bfloat16"}


def name_of(dtype: Any) -> str:
    """Name a dtype of any array library, or anything that `np.dtype` takes."""
    if isinstance(dtype, np.dtype):
        return _NUMPY_NAMES.get(dtype) or dtype.name
    # PyTorch's dtypes print as `torch.float32`, array-api-strict's likewise.
    printed = str(dtype).rpartition(".")[2]
    return printed if printed in ITEMSIZE else np.dtype(dtype).name


def for_numpy(dtype: str) -> np.dtype[Any]:
    """The NumPy dtype of a name. Until ml_dtypes is loaded, bfloat16 travels as its bits."""
    return np.dtype(dtype if dtype in np.sctypeDict else "uint16")


def narrowed(dtype: str, lacking: frozenset[str]) -> str:
    return dtype.replace("64", "32") if dtype in lacking else dtype


def float_for(dtype: str) -> str:
    """The float dtype that stands in for `dtype` in averages and magnitudes."""
    if dtype in FLOATS:
        return dtype
    return "float32" if ITEMSIZE[dtype] <= 2 else "float64"


def working_float(*dtypes: str | None) -> str:
    """The float to compute in: 16-bit types are widened."""
    return "float64" if "float64" in dtypes else "float32"


def integer_range(dtype: str) -> tuple[int, int]:
    """The least and greatest value of bool or an integer dtype."""
    if dtype == "bool":
        return 0, 1
    bits = 8 * ITEMSIZE[dtype]
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if dtype in SIGNED else (0, (1 << bits) - 1)


def extremes(dtype: str) -> tuple[float, float]:
    """The least and greatest value of any real dtype."""
    return (-math.inf, math.inf) if dtype in FLOATS else integer_range(dtype)


def bits_of(value: float, dtype: str) -> int:
    """The bit pattern of a value that the dtype holds exactly."""
    if dtype == "bfloat16":
        return bits_of(value, "float32") >> 16
    return int.from_bytes(np.array(value, dtype).tobytes(), "little")


def bytes_of(value: float, dtype: str) -> bytes:
    """The bytes in memory of a value that the dtype holds exactly."""
    return bits_of(value, dtype).to_bytes(ITEMSIZE[dtype], "little")


def nearest(value: float, dtype: str) -> float:
    """The nearest value of a float dtype. A cast would follow the caller's rounding mode."""
    if not math.isfinite(value):
        return value
    unit = spacing(value, dtype)
    return math.copysign(round(value / unit) * unit, value)


def spacing(value: float, dtype: str) -> float:
    """The distance between the values of a float dtype that are as large as this one."""
    bits, least = _PRECISION[dtype]
    return math.ldexp(1, max(math.frexp(value)[1] - bits, least))


def largest(dtype: str) -> float:
    """The greatest finite value of a float dtype."""
    bits, least = _PRECISION[dtype]
    return math.ldexp(2**bits - 1, 3 - least - 2 * bits)


def least_normal(dtype: str) -> float:
    """The least positive value of a float dtype that has all its bits of precision."""
    bits, least = _PRECISION[dtype]
    return math.ldexp(1, least + bits - 1)


def neighbours(value: float, dtype: str) -> tuple[float, float]:
    """The finite values of the dtype just below and above one. At an end they are the same."""
    if dtype in FLOATS:
        least, greatest = -largest(dtype), largest(dtype)
        # At a power of two, the step towards zero is the shorter. `spacing` takes 0 for a number
        # near 1, so the least double stands for it.
        inward = spacing(math.nextafter(value, 0) or math.ulp(0), dtype)
        outward = spacing(value or math.ulp(0), dtype)
        down, up = (inward, outward) if value > 0 else (outward, inward)
    else:
        least, greatest = integer_range(dtype)
        down = up = 1
    below, above = value - down, value + up
    if below < least:
        return above, above
    return (below, below) if above > greatest else (below, above)


def require(name: str, dtype: str, allowed: Sequence[str] = REAL) -> None:
    if dtype not in allowed:
        raise TypeError(f"{name} has dtype {dtype}; use one of {', '.join(allowed)}")
