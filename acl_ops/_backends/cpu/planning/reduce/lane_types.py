"""Chooses the lanes that a window is reduced in, and the conversions on either side."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from acl_ops._backends.cpu.planning.tiling import ports
from acl_ops._backends.cpu.planning.tiling.images import Weights
from acl_ops._backends.cpu.planning.tiling.placement import Array
from acl_ops._backends.cpu.planning.tiling.ports import ABSENT
from acl_ops._backends.cpu.records.constants import (
    BitFieldConstants,
    IndexConstants,
    Kernel,
    OrderConstants,
    RankConstants,
    TermConstants,
)
from acl_ops._core import dtypes
from acl_ops._core.geometry import index_weights
from acl_ops._core.statistics import Extreme, Total
from acl_ops._core.task import Task

#: This dtype stands for the pairs of key and index in kernels/pointwise/keys.pxi, which are as
#: large.
PAIRS = "complex128"
#: The greatest sum that is kept in int16, that of 128 bytes. It leaves room for `shift` to round.
_MOST_INT16_SUM = 128 * 255


class Stream(NamedTuple):
    """One way of reading the input: see Port."""

    convert: Kernel
    adjust: Kernel = ABSENT


class Reduction(NamedTuple):
    """The lanes in which windows are reduced, and the kernels that lead into and out of them."""

    #: The operation as kernels name it: "max", "nanmin", "sum" and so on.
    reducer: str
    #: The dtype that is reduced, and one lane of the value that leaves any other unchanged.
    lane: str
    identity: bytes
    streams: list[Stream]
    #: Converts the last lanes, which are those of the means if there are any, to the result.
    writing: Kernel = ABSENT
    #: Whether each element is a key and an index, in two lanes.
    paired: bool = False
    #: A kernel that converts and sums in one go. It exists for the usual widenings.
    accumulate: Kernel = ABSENT

    @property
    def name(self) -> str:
        return f"{self.reducer} {self.lane}"

    @property
    def converts(self) -> bool:
        return self.streams != [Stream(ABSENT)]

    @property
    def size(self) -> int:
        """The bytes of one reduced element."""
        return dtypes.ITEMSIZE[self.lane] * (2 if self.paired else 1)


def extreme(dtype: str, statistic: Extreme, omit_nan: bool) -> Reduction:
    """The reduction that finds the maximum or the minimum of cells of this dtype."""
    if dtype == PAIRS:
        return extreme("int64", statistic, omit_nan)._replace(reducer="pairmax", paired=True)
    lane, reading, writing = dtype, ABSENT, ABSENT
    reducer = f"nan{statistic.name}" if omit_nan else statistic.name
    identity = np.nan if omit_nan else statistic.identity(dtype)
    if dtype == "bool":
        lane, writing = "uint8", ports.conversion("bool", "uint8")
    elif dtype in dtypes.SHORT_FLOATS:
        # As integers they fill twice the lanes of float32, and NaN needs no test.
        lane, reducer, identity = "int16", statistic.name, statistic.identity("int16")
        turn = _turn(dtype, nan_on_top=statistic.greatest != omit_nan)
        reading, writing = (
            ports.kernel("convert", "order", OrderConstants(turn=turn, back=back))
            for back in (False, True)
        )
    return Reduction(reducer, lane, np.array(identity, lane).tobytes(), [Stream(reading)], writing)


def comparable(dtype: str, statistic: Extreme, omit_nan: bool) -> Reduction:
    """As `extreme`, in lanes that are equal just where the cells are, as 0.0 and -0.0 are."""
    lane = "uint8" if dtype == "bool" else "float32" if dtype in dtypes.SHORT_FLOATS else dtype
    streams = [Stream(ports.conversion(dtype, lane))]
    writing = ABSENT if dtype == "bool" else ports.conversion(lane, dtype)
    return extreme(lane, statistic, omit_nan)._replace(streams=streams, writing=writing)


def extreme_constant(value: float, dtype: str, statistic: Extreme) -> bytes:
    """A border's value as one lane of `extreme`."""
    bits = dtypes.bits_of(value, dtype)
    if dtype in dtypes.SHORT_FLOATS:
        bits = (bits ^ (bits >> 15) * 0x7FFF) + _turn(dtype, statistic.greatest) & 0xFFFF
    return bits.to_bytes(dtypes.ITEMSIZE[dtype], "little")


def _turn(dtype: str, nan_on_top: bool) -> int:
    """What to add to a 16-bit float's ordered bits, so that all NaNs wrap to one end."""
    nans_of_one_sign = 0x7FFF - dtypes.bits_of(np.inf, dtype)
    return -nans_of_one_sign if nan_on_top else nans_of_one_sign


def keying(
    dtype: str, statistic: Extreme, omit_nan: bool = False, paired: bool = False
) -> RankConstants:
    """The constants that turn cells into keys: signed integers, with the extreme on top."""
    least = -(1 << 8 * dtypes.ITEMSIZE[dtype] - 1)
    return RankConstants(
        paired=paired,
        flip=(least if dtype in dtypes.UNSIGNED else 0) ^ (0 if statistic.greatest else -1),
        is_float=dtype in dtypes.FLOATS,
        infinity=dtypes.bits_of(np.inf, dtype) if dtype in dtypes.FLOATS else 0,
        nan_key=least if omit_nan else ~least,
    )


def indexed_keys(
    dtype: str, statistic: Extreme, omit_nan: bool, indices: int, index: str
) -> Reduction:
    """The reduction that finds an extreme's index, as the maximum of keys that carry their index.

    Every index is less than `indices`, and `index` is the result's dtype.
    """
    size = dtypes.ITEMSIZE[dtype]
    paired = size == 8 or indices >= 1 << 32
    lane = "int32" if size <= 2 and indices < 1 << 16 else "int64"
    constants = keying(dtype, statistic, omit_nan, paired)
    reading = ports.kernel("keys", f"rank {'bool' if dtype == 'bool' else size} {lane}", constants)
    writing = ports.kernel("keys", f"index {lane} {index}", IndexConstants(paired=paired))
    identity = np.array(dtypes.integer_range(lane)[0], lane).tobytes()
    reducer = "pairmax" if paired else "max"
    return Reduction(reducer, lane, identity, [Stream(reading)], writing, paired)


def values_and_indices(
    task: Task[Any], statistic: Extreme, arrays: Sequence[Array]
) -> Iterator[tuple[Reduction, Sequence[Array], Weights | None]]:
    """Yield a reduction, its arrays and its index weights: for the values, then any indices."""
    source, omit_nan = arrays[0], task.op.omit_nan
    yield extreme(source.dtype, statistic, omit_nan), arrays[:2], None
    if task.op.indices:
        weights = Weights(*index_weights(task.windows, arrays[2].dtype))
        indices = task.windows[0].length * weights.row
        ranks = indexed_keys(source.dtype, statistic, omit_nan, indices, arrays[2].dtype)
        yield ranks, arrays[::2], weights


def total(dtype: str, statistic: Total, omit_nan: bool, cells: int, result: str) -> Reduction:
    """The reduction that sums up to `cells` values or their squares.

    A second stream counts what is not NaN, or holds the low words of 64-bit integers.
    """
    size = dtypes.ITEMSIZE[dtype]
    if dtype in dtypes.FLOATS or statistic.squares:
        lane = dtypes.working_float(dtypes.float_for(dtype), result)
        convert = ports.conversion(dtype, lane)

        def term(power: int) -> Stream:
            if power == 1 and not omit_nan:
                return Stream(convert)
            constants = TermConstants(power=power, omit_nan=omit_nan)
            return Stream(convert, ports.kernel("convert", f"term {lane}", constants))

        streams = [term(2 if statistic.squares else 1)]
        if omit_nan and statistic.divides:
            streams.append(term(0))
    elif size == 8 and result in dtypes.FLOATS:
        lane = "int64"
        streams = [*map(Stream, word_kernels(dtype))]
    else:
        most = cells * max(map(abs, dtypes.integer_range(dtype)))
        wider = "int32" if most < 1 << 31 and size < 4 else "int64"
        lane = "int16" if most <= _MOST_INT16_SUM else wider
        streams = [Stream(ports.conversion(dtype, lane))]
    sums = Reduction("sum", lane, bytes(dtypes.ITEMSIZE[lane]), streams)
    can_accumulate = (size <= 2 and sums.size <= 4) or (size == 4 and lane == "int64")
    if can_accumulate and streams[0].adjust is ABSENT:
        return sums._replace(accumulate=ports.kernel("accumulate", f"{dtype} {lane}"))
    return sums


def word_kernels(dtype: str) -> list[Kernel]:
    """The two kernels that take the high and the low half of 64-bit integers, as int64."""
    high = BitFieldConstants(shift=32, sign_bit=1 << 31 if dtype == "int64" else 0)
    low = BitFieldConstants(shift=0, sign_bit=0)
    return [ports.kernel("convert", "bit_field", word) for word in (high, low)]


def of_byte_pairs(sums: Reduction) -> Reduction:
    """Adapt a sum of uint8 to an image that `images.in_pairs` made."""
    return sums._replace(
        streams=[Stream(ports.kernel("convert", f"convert byte_pair {sums.lane}"))],
        accumulate=ports.kernel("accumulate", f"byte_pair {sums.lane}"),
    )
