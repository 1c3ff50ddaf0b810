"""Validates an option that is a footprint."""

from functools import partial
from math import prod
from typing import Any

from acl_ops._core.footprints import Footprint, footprint_of
from acl_ops._ops import host_arrays

LONGEST_SIDE = 1025
#: A cube of 256 cells a side. Reading a footprint of that size takes about a tenth of a second.
_MOST_CELLS = 1 << 24


def read(name: str, value: Any) -> Footprint:
    if isinstance(value, Footprint):
        return value
    wanted = "an array of bool, or of 0 and 1"
    cells = host_arrays.read(name, value, wanted, partial(check_size, name))
    if cells.dtype.kind not in "biuf":
        raise TypeError(f"{name} must be of bool, or of 0 and 1, got dtype {cells.dtype}")
    if cells.dtype.kind != "b" and (others := cells[(cells != 0) & (cells != 1)]).size:
        box = "a tuple of sizes" if name == "window" else "np.ones(shape)"
        raise ValueError(
            f"{name} must hold only 0 and 1, got {others[0]}; pass cells != 0, or for a box {box}"
        )
    if not cells.any():
        raise ValueError(f"{name} must have a true cell, got none in shape {cells.shape}")
    return footprint_of(cells)


def check_size(name: str, shape: tuple[int, ...]) -> None:
    if len(shape) > 3 or max(shape, default=0) > LONGEST_SIDE or prod(shape) > _MOST_CELLS:
        raise ValueError(
            f"{name} must have one to three dimensions of at most {LONGEST_SIDE} cells, and at "
            f"most {_MOST_CELLS} cells in all, got shape {shape}"
        )
