"""Chooses the lanes that a window is reduced in, and the conversions on either side."""

from typing import NamedTuple

import numpy as np

from acl_ops._backends.cpu.planning import ports
from acl_ops._backends.cpu.planning.ports import ABSENT
from acl_ops._backends.cpu.records import (
    BitFieldConstants,
    IndexConstants,
    Kernel,
    RankConstants,
    TermConstants,
)
from acl_ops._core import dtypes
from acl_ops._core.statistics import Extreme, Total

_INT64_MIN = -(1 << 63)
#: The sum of 128 bytes. It leaves room for what `shift` adds to round.
_MOST_INT16_SUM = 128 * 255


class Stream(NamedTuple):
    """One way of reading the input: see Port."""

    convert: Kernel
    adjust: Kernel = ABSENT


class Reduction(NamedTuple):
    #: As kernels name it: "max", "nanmin", "sum" and so on.
    reducer: str
    #: The dtype that is reduced, and one lane of what leaves any other unchanged.
    lane: str
    identity: bytes
    streams: list[Stream]
    #: From the last lanes, which are those of the means if there are any, to the result.
    writing: Kernel = ABSENT
    #: Ranks that take two lanes each.
    paired: bool = False
    #: Converts and sums in one go, for the dtypes that images have.
    accumulate: Kernel = ABSENT

    @property
    def name(self) -> str:
        return f"{self.reducer} {self.lane}"

    @property
    def converts(self) -> bool:
        return self.streams != [Stream(ABSENT)]

    @property
    def size(self) -> int:
        return dtypes.ITEMSIZE[self.lane] * (1 + self.paired)


def extreme_lanes(dtype: str) -> tuple[str, Kernel, Kernel]:
    """The lane dtype for max and min, and the conversions to and from it."""
    if dtype == "bool":
        return "uint8", ABSENT, ports.conversion("bool", "uint8")
    lane = "float32" if dtype == "float16" else dtype
    return lane, ports.conversion(dtype, lane), ports.conversion(lane, dtype)


def extreme(dtype: str, statistic: Extreme, omit_nan: bool) -> Reduction:
    lane, reading, writing = extreme_lanes(dtype)
    identity = np.array(np.nan if omit_nan else statistic.identity(lane), lane).tobytes()
    return Reduction("nan" * omit_nan + statistic.name, lane, identity, [Stream(reading)], writing)


def ranking(
    dtype: str, statistic: Extreme, omit_nan: bool, plane_size: int, index: str
) -> Reduction:
    """The maximum of ranks, which gives the index of an extreme: see kernels/rank.pyx."""
    size = dtypes.ITEMSIZE[dtype]
    paired = size == 8 or plane_size >= 1 << 32
    least = -(1 << 8 * size - 1)
    flip = (least if dtype in dtypes.UNSIGNED else 0) ^ (0 if statistic.greatest else -1)
    infinity = int(np.array(np.inf, dtype).view(f"i{size}")) if dtype in dtypes.FLOATS else 0
    constants = RankConstants(
        paired=paired,
        flip=flip,
        is_float=dtype in dtypes.FLOATS,
        infinity=infinity,
        nan_key=least if omit_nan else ~least,
    )
    reading = ports.kernel("rank", "rank bool" if dtype == "bool" else f"rank {size}", constants)
    writing = ports.kernel("rank", f"index {index}", IndexConstants(paired=paired))
    identity = np.int64(_INT64_MIN).tobytes()
    reducer = "pairmax" if paired else "max"
    return Reduction(reducer, "int64", identity, [Stream(reading)], writing, paired)


def total(dtype: str, statistic: Total, omit_nan: bool, cells: int, result: str) -> Reduction:
    """The sum of up to `cells` values or their squares. A second stream counts what is not NaN,
    or holds the low words of 64-bit integers."""
    size = dtypes.ITEMSIZE[dtype]
    if dtype in dtypes.FLOATS or statistic.squares:
        lane = "float64" if "float64" in (dtypes.float_for(dtype), result) else "float32"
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
        high = BitFieldConstants(shift=32, sign_bit=(dtype == "int64") << 31)
        low = BitFieldConstants(shift=0, sign_bit=0)
        streams = [Stream(ports.kernel("convert", "bit_field", word)) for word in (high, low)]
    else:
        most = cells * max(map(abs, dtypes.integer_range(dtype)))
        wider = "int32" if most < 1 << 31 and size < 4 else "int64"
        lane = "int16" if most <= _MOST_INT16_SUM else wider
        streams = [Stream(ports.conversion(dtype, lane))]
    sums = Reduction("sum", lane, bytes(dtypes.ITEMSIZE[lane]), streams)
    if size <= 2 and sums.size <= 4 and streams[0].adjust is ABSENT:
        return sums._replace(accumulate=ports.kernel("accumulate", f"{dtype} {lane}"))
    return sums


def of_byte_pairs(sums: Reduction) -> Reduction:
    """The same sums of uint8, for an image that `images.in_pairs` made."""
    return sums._replace(
        streams=[Stream(ports.kernel("convert", f"convert byte_pair {sums.lane}"))],
        accumulate=ports.kernel("accumulate", f"byte_pair {sums.lane}"),
    )
