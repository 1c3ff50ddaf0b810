"""How kernels/reduce/reduction.h is specialised: what is accumulated, and in which type."""

from math import nan
from typing import NamedTuple

from acl_ops._backends.gpu.codegen.programs import TAGS, Defines, literal
from acl_ops._backends.gpu.planning.arrays import structs
from acl_ops._core import dtypes, ranges
from acl_ops._core.dtypes import bits_of
from acl_ops._core.errors import BackendError
from acl_ops._core.statistics import AVG, COUNT, MAX, MIN, RMS, STD, SUM, VAR, Extreme, Statistic

#: The statistics that merge. The last three need kernels/reduce/aggregate.h.
_MODES = (MAX, MIN, SUM, AVG, RMS, COUNT, VAR, STD)
#: If a small window's largest cell lies between these, the square of its last bit is a normal
#: number with room to spare, and the sum of all squares is finite.
_UNSCALED = {"float32": (2.0**-30, 2.0**55), "float64": (2.0**-440, 2.0**500)}


class Accumulator(NamedTuple):
    """A statistic with its dtypes and options, from which a kernel's `State` follows."""

    statistic: Statistic
    #: The dtypes of the input and of the result.
    source: str
    result: str
    omit_nan: bool = False
    #: The dtype of the indices, or None if none are wanted.
    indices: str | None = None
    count_padding: bool = False
    #: The value of cells outside the image, for an extreme without indices.
    cval: float | None = None

    @property
    def is_extreme(self) -> bool:
        return isinstance(self.statistic, Extreme)

    @property
    def is_plain_extreme(self) -> bool:
        """Whether its state is just one of the cells."""
        return self.is_extreme and not self.indices

    def neutral(self) -> int:
        """The bits of a cell that changes no result."""
        value = self.statistic.identity(self.source) if isinstance(self.statistic, Extreme) else 0
        return bits_of(nan if self.omit_nan else value, self.source)

    def border(self) -> structs.CellBits:
        """The value that kernels give the cells outside the image."""
        bits = self.neutral() if self.cval is None else bits_of(self.cval, self.source)
        return structs.cell_bits(bits, self.source)

    def defines(self, small: bool) -> Defines:
        """The macros of kernels/reduce/reduction.h. `small` windows have at most 2**15 cells."""
        total = self._total(small)
        rounded_mean = self.statistic is AVG and self.result in dtypes.INTEGERS
        if rounded_mean:
            quotient = "uint32" if total == "int32" else "uint64"
        elif self.result in dtypes.FLOATS:
            quotient = dtypes.working_float(total, self.result)
        else:
            quotient = self.result
        defines: Defines = {mode.name.upper(): number for number, mode in enumerate(_MODES)}
        if self._can_leave_range:
            assert total is not None
            limits = {
                "SCALE": ranges.SCALE[total],
                "LEAST_SQUARES": ranges.LEAST_SQUARES[total],
                "LEAST_NORMAL": dtypes.least_normal(total),
                "LEAST_UNSCALED": _UNSCALED[total][0],
                "MOST_UNSCALED": _UNSCALED[total][1],
            }
            defines |= {name: literal(limit, total) for name, limit in limits.items()}
        return defines | {
            "MODE": self.statistic.name.upper(),
            "X": TAGS[self.source],
            "Y": TAGS[self.result],
            "TOTAL": TAGS[total or "uint64"],
            "LONG_TOTAL": total is None,
            "FLOAT_TOTAL": total in dtypes.FLOATS,
            "RANGES": self._ranges,
            "SCALED_SPREAD": self._is_spread and self._can_leave_range,
            "SPLITS_CELLS": self._is_spread and ranges.is_rounded(self.source, total or ""),
            "QUOTIENT": TAGS[quotient],
            "AREA": "i32" if small else "i64",
            "ROUNDED_MEAN": rounded_mean,
            "OMIT_NAN": self.omit_nan,
            "INDICES": bool(self.indices),
            "INDEX": TAGS[self.indices or "int64"],
            "NEUTRAL": hex(self.neutral()),
        }

    def stored_size(self, wide: bool) -> int:
        """The size of `Stored` in kernels/reduce/stored_state.h."""
        if self.is_plain_extreme:
            return dtypes.ITEMSIZE[self.source]
        if (total := self._total(small=False)) is None:
            return 16
        size = max(dtypes.ITEMSIZE[total], 4)
        return 2 * max(size, 8 if wide else 4) if self.indices or self.omit_nan else size

    def aggregate_size(self, wide: bool) -> int:
        """The size of `Aggregate` in kernels/reduce/aggregate.h."""
        total = self._total(small=False)
        total_size = 8 if total is None else max(dtypes.ITEMSIZE[total], 4)
        widest = 8 if wide else total_size

        def padded(totals: int) -> int:
            return -(-totals * total_size // widest) * widest

        # A total of 128 bits has two halves. The count follows the totals.
        size = padded(2 if total is None else self._ranges) + widest
        if self.indices:
            size += widest
        if self._is_spread:
            size += padded(3 if self._can_leave_range else 2)  # The mean, its residue, any unit.
        return size

    def check_cells(self, cells: int) -> None:
        """Refuse windows whose total could overflow."""
        if self.statistic is AVG and self.result in ("int32", "uint32") and cells >= 2**32:
            raise BackendError(
                f"on a GPU, an average of dtype {self.result} takes windows of under 2**32 cells, "
                f"got {cells}; use dtype='float64'"
            )

    @property
    def _is_spread(self) -> bool:
        return self.statistic in (VAR, STD)

    @property
    def _can_leave_range(self) -> bool:
        return ranges.can_leave_range(self.statistic, self.source, self.result)

    @property
    def _ranges(self) -> int:
        """How many totals a state has. A spread scales its one total instead."""
        if self._is_spread or not self._can_leave_range:
            return 1
        return 3 if self.statistic is RMS else 2

    def _total(self, small: bool) -> str | None:
        """The dtype of a running total; None for an integer of 128 bits."""
        size = dtypes.ITEMSIZE[self.source]
        if self.is_extreme:
            return self.source
        if self.statistic is COUNT:
            return "int32"
        if self.source in dtypes.FLOATS or self.statistic in (RMS, VAR, STD):
            return "float64" if size == 8 or self.result == "float64" else "float32"
        if small and size <= 2:
            return "int32"
        if self.statistic is SUM and self.result in dtypes.INTEGERS:
            return "uint64"
        if self.result in dtypes.FLOATS and size >= (8 if small else 4):
            return None
        return "uint64" if self.source in dtypes.UNSIGNED else "int64"
