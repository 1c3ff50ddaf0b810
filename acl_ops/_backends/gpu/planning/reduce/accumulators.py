"""How kernels/reduce/reduction.h is specialised: what is accumulated, and in which type."""

from math import nan
from typing import NamedTuple

from acl_ops._backends.gpu.codegen.programs import TAGS, Defines, literal
from acl_ops._backends.gpu.planning.arrays.cell_rule import CellRule
from acl_ops._core import dtypes, ranges
from acl_ops._core.dtypes import bits_of
from acl_ops._core.errors import BackendError
from acl_ops._core.statistics import AVG, COUNT, MAX, MIN, RMS, STD, SUM, VAR, Extreme, Statistic

#: The headers of the kernels that make the results of a statistic under a `CellRule`.
STATE_HEADERS = ("reduce/reduction.h", "reduce/spread.h", "reduce/valid_cells.h", "reduce/result.h")
#: The further headers of those that keep states in memory, and add up many.
STORED_HEADERS = ("reduce/stored_state.h", "reduce/running.h")
#: The statistics that merge. The last three need all of `STATE_HEADERS`.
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
    #: The dtype of the indices, or None if none are wanted.
    indices: str | None = None
    #: Whether the state itself passes over NaN, without asking a rule.
    omit_nan: bool = False
    #: Whether the state takes only the cells that a rule finds valid, and counts them.
    counts: bool = False

    @property
    def is_extreme(self) -> bool:
        return isinstance(self.statistic, Extreme)

    @property
    def is_plain_extreme(self) -> bool:
        """Whether its state is just one of the cells."""
        return self.is_extreme and not (self.indices or self.counts)

    @property
    def is_spread(self) -> bool:
        return self.statistic in (VAR, STD)

    def following(self, rule: CellRule, is_masked: bool) -> "Accumulator":
        """This accumulator with the smallest state that gives the results of a rule."""
        # An extreme that omits NaN is NaN where it has no other cell, so that too needs no count.
        omits_by_itself = rule.omits_nan and self.is_extreme and rule.least_count == 1
        has_holes = is_masked or rule.has_nodata or rule.keeps_missing
        needs_count = (rule.omits_nan or rule.least_count > 0) and not omits_by_itself
        counts = has_holes or needs_count or self.is_spread or self.statistic is COUNT
        return self._replace(counts=counts, omit_nan=omits_by_itself and not counts)

    def neutral(self) -> int:
        """The bits of a cell that changes no result."""
        value = self.statistic.identity(self.source) if isinstance(self.statistic, Extreme) else 0
        return bits_of(nan if self.omit_nan else value, self.source)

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
            "SCALED_SPREAD": self.is_spread and self._can_leave_range,
            "SPLITS_CELLS": self.is_spread and ranges.is_rounded(self.source, total or ""),
            "QUOTIENT": TAGS[quotient],
            "AREA": "u32" if small else "u64",
            "ROUNDED_MEAN": rounded_mean,
            "OMIT_NAN": self.omit_nan,
            "COUNTED": self._has_count,
            "INDICES": bool(self.indices),
            "INDEX": TAGS[self.indices or "int64"],
            "NEUTRAL": hex(self.neutral()),
        }

    def stored_size(self, wide: bool) -> int:
        """The size of `Stored` in kernels/reduce/stored_state.h."""
        if self.is_plain_extreme:
            return dtypes.ITEMSIZE[self.source]
        total, index_size = self._total(small=False), 8 if wide else 4
        total_size = 8 if total is None else max(dtypes.ITEMSIZE[total], 4)
        totals = 2 if total is None else 1  # A total of 128 bits has two halves.
        if self.is_spread:
            totals += 3 if self._can_leave_range else 2  # The mean, its residue, and any unit.
        integers = bool(self.indices) + self._has_count
        alignment = max(total_size, index_size) if integers else total_size
        return -(-(totals * total_size + integers * index_size) // alignment) * alignment

    def check_cells(self, cells: int) -> None:
        """Refuse windows whose total could overflow."""
        if self.statistic is AVG and self.result in ("int32", "uint32") and cells >= 2**32:
            raise BackendError(
                f"on a GPU, an average of dtype {self.result} takes windows of under 2**32 cells, "
                f"got {cells}; use dtype='float64'"
            )

    @property
    def _has_count(self) -> bool:
        return self.counts or (self.omit_nan and not self.is_extreme)

    @property
    def _can_leave_range(self) -> bool:
        return ranges.can_leave_range(self.statistic, self.source, self.result)

    @property
    def _ranges(self) -> int:
        """How many totals a state has. A spread scales its one total instead."""
        if self.is_spread or not self._can_leave_range:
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
