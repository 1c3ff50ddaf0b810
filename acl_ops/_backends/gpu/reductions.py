"""How kernels/reduction.h is specialised: what is accumulated, and in which type."""

from math import inf, nan
from typing import NamedTuple

import numpy as np

from acl_ops._backends.gpu import planes
from acl_ops._backends.gpu.programs import TAGS, Defines
from acl_ops._core import dtypes

_MODES = {name: number for number, name in enumerate(("MAX", "MIN", "SUM", "AVG", "RMS"))}


class Reduction(NamedTuple):
    mode: str
    source: str
    result: str
    omit_nan: bool = False
    indices: bool = False
    count_padding: bool = False
    #: The value of cells outside the image, for an extreme without indices.
    cval: float | None = None

    @property
    def is_extreme(self) -> bool:
        return self.mode in ("max", "min")

    def neutral(self) -> int:
        """The bits of a cell that changes no result."""
        is_float = self.source in dtypes.FLOATS
        least, greatest = (-inf, inf) if is_float else dtypes.integer_range(self.source)
        value = nan if self.omit_nan else {"max": least, "min": greatest}.get(self.mode, 0)
        return bits_of(value, self.source)

    def border(self) -> planes.Border:
        bits = self.neutral() if self.cval is None else bits_of(self.cval, self.source)
        return planes.border(bits, self.source)

    def defines(self, small: bool) -> Defines:
        """`small` windows have at most 2**15 cells."""
        total = self._total(small)
        rounded_mean = self.mode == "avg" and self.result in dtypes.INTEGERS
        if rounded_mean:
            quotient = "uint32" if total == "int32" else "uint64"
        elif self.result in dtypes.FLOATS:
            quotient = "float64" if "float64" in (total, self.result) else "float32"
        else:
            quotient = self.result
        defines: Defines = {**_MODES, "MODE": self.mode.upper()}
        return defines | {
            "X": TAGS[self.source],
            "Y": TAGS[self.result],
            "TOTAL": TAGS[total or "uint64"],
            "LONG_TOTAL": total is None,
            "FLOAT_TOTAL": total in dtypes.FLOATS,
            "QUOTIENT": TAGS[quotient],
            "AREA": "i32" if small else "i64",
            "ROUNDED_MEAN": rounded_mean,
            "OMIT_NAN": self.omit_nan,
            "INDICES": self.indices,
            "NEUTRAL": hex(self.neutral()),
        }

    def stored_size(self, wide: bool) -> int:
        """The size of `Stored` in kernels/pool_line.cl."""
        if self.is_extreme and not self.indices:
            return dtypes.ITEMSIZE[self.source]
        if (total := self._total(small=False)) is None:
            return 16
        size = max(dtypes.ITEMSIZE[total], 4)
        return 2 * max(size, 8 if wide else 4) if self.indices or self.omit_nan else size

    def _total(self, small: bool) -> str | None:
        """The dtype of a running total; None for an integer of 128 bits."""
        size = dtypes.ITEMSIZE[self.source]
        if self.is_extreme:
            return self.source
        if self.source in dtypes.FLOATS or self.mode == "rms":
            return "float64" if size == 8 or self.result == "float64" else "float32"
        if small and size <= 2:
            return "int32"
        if self.mode == "sum" and self.result in dtypes.INTEGERS:
            return "uint64"
        if self.result in dtypes.FLOATS and size >= (8 if small else 4):
            return None
        return "uint64" if self.source in dtypes.UNSIGNED else "int64"


def bits_of(value: float, dtype: str) -> int:
    if dtype != "bfloat16":
        return int.from_bytes(np.array(value, dtype).tobytes(), "little")
    single = bits_of(value, "float32")
    return (single + 0x7FFF + (single >> 16 & 1)) >> 16
