"""Chooses the kernels between an array's memory and the lanes that the work is done in."""

from collections.abc import Sequence

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.planning.placement import Placement, Struct
from acl_ops._core import dtypes

ABSENT: Struct = {
    "function": 0,
    "table": bytes(64),
    "source_step": 0,
    "target_step": 0,
    "integers": (0, 0, 0),
    "reals": (0.0, 0.0, 0.0),
}


def kernel(
    family: str,
    name: str,
    *,
    table: bytes = b"",
    source_step: int = 0,
    target_step: int = 0,
    integers: Sequence[int] = (),
    reals: Sequence[float] = (),
) -> Struct:
    return {
        "function": isa.address(family, name),
        "table": table.ljust(64, b"\0"),
        "source_step": source_step,
        "target_step": target_step,
        "integers": (*integers, 0, 0, 0)[:3],
        "reals": (*reals, 0.0, 0.0, 0.0)[:3],
    }


def conversion(source: str, target: str) -> Struct:
    """Integers that get narrower keep their low bits. A bool becomes 0 or 1."""
    if source in dtypes.INTEGERS and target in dtypes.INTEGERS:
        if dtypes.ITEMSIZE[source] == dtypes.ITEMSIZE[target]:
            return ABSENT
        target = target.removeprefix("u")
    return ABSENT if source == target else kernel("convert", f"convert {source} {target}")


def port(
    place: Placement, index: int, lane_size: int, convert: Struct = ABSENT, adjust: Struct = ABSENT
) -> Struct:
    """The port of `place.arrays[index]`."""
    array = place.arrays[index]
    size, channels = array.itemsize, place.channels.length
    column, channel = place.columns.strides[index], place.channels.strides[index]
    swap_size = 0 if array.native else size // 2 if array.dtype in dtypes.COMPLEX else size
    packed = not swap_size and column == channels * size and (channel == size or channels == 1)
    return {
        "strides": {
            "plane": place.planes.strides[index],
            "row": place.rows.strides[index],
            "column": column,
            "channel": channel,
        },
        "itemsize": size,
        "lane_size": lane_size,
        "swap_size": swap_size,
        "packed": packed,
        "streamed": False,
        "gather": ABSENT if packed else _gather(size, swap_size, channels, column, channel),
        "convert": convert,
        "adjust": adjust,
    }


def is_direct(port: Struct) -> bool:
    return bool(port["packed"] and port["convert"] is ABSENT and port["adjust"] is ABSENT)


def _gather(size: int, swap_size: int, channels: int, column: int, channel: int) -> Struct:
    """One byte shuffle serves small strides, reversal, broadcasting and byte order alike."""
    vector = isa.vector_bytes()
    room = vector - abs(channel) * (channels - 1) - size
    group = min(vector // (channels * size), room // abs(column) + 1 if column else vector)
    if room < 0 or group * channels < 2:
        return ABSENT
    element = [byte ^ max(swap_size - 1, 0) for byte in range(size)]
    pixel = [c * channel + byte for c in range(channels) for byte in element]
    offsets = [p * column + byte for p in range(group) for byte in pixel]
    lowest = min(offsets)
    return kernel(
        "convert",
        "gather 1" if swap_size or size % 4 or column % 4 or channel % 4 else "gather 4",
        table=bytes(offset - lowest for offset in offsets),
        source_step=column,
        target_step=channels * size,
        integers=(group, lowest),
    )
