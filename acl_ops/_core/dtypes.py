"""Dtypes by name, since each array library has its own objects for them."""

from typing import Any

import numpy as np

SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
INTEGERS = SIGNED + UNSIGNED
FLOATS = ("float16", "bfloat16", "float32", "float64")
COMPLEX = ("complex64", "complex128")
REAL = ("bool", *INTEGERS, *FLOATS)

ITEMSIZE = {name: 2 if name == "bfloat16" else np.dtype(name).itemsize for name in REAL + COMPLEX}

# `dtype.name` is computed in Python on every access.
_NUMPY_NAMES = {np.dtype(name): name for name in ITEMSIZE if name != "bfloat16"}


def name_of(dtype: Any) -> str:
    """Name a dtype of any array library, or anything that `np.dtype` takes."""
    if isinstance(dtype, np.dtype):
        return _NUMPY_NAMES.get(dtype) or dtype.name
    # PyTorch's dtypes print as `torch.float32`, array-api-strict's likewise.
    printed = str(dtype).rpartition(".")[2]
    return printed if printed in ITEMSIZE else np.dtype(dtype).name


def float_for(dtype: str) -> str:
    """The float dtype that stands in for `dtype` in averages and magnitudes."""
    if dtype in FLOATS:
        return dtype
    return "float32" if ITEMSIZE[dtype] <= 2 else "float64"


def integer_range(dtype: str) -> tuple[int, int]:
    """The least and greatest value of bool or an integer dtype."""
    if dtype == "bool":
        return 0, 1
    bits = 8 * ITEMSIZE[dtype]
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if dtype in SIGNED else (0, (1 << bits) - 1)
