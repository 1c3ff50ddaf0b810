"""Chooses the kernels between an array's memory and the lanes that the work is done in."""

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.planning.tiling.placement import Placement
from acl_ops._backends.cpu.records.constants import (
    WIDEST_VECTOR,
    Constants,
    GatherConstants,
    Kernel,
    KernelConstants,
)
from acl_ops._backends.cpu.records.structs import Port, Strides
from acl_ops._core import dtypes

ABSENT = Kernel(function=0, constants={"none": 0})


def kernel(family: str, name: str, constants: KernelConstants | None = None) -> Kernel:
    """Look up a kernel, and attach its constants.

    The name's first word picks the union's member, so a driver refuses another kernel's constants.
    """
    word = name.partition(" ")[0]
    member = word if word in Constants.__annotations__ else "none"
    return Kernel(function=isa.address(family, name), constants={member: constants or 0})


def as_vector(table: bytes) -> bytes:
    return table.ljust(WIDEST_VECTOR, b"\0")


def conversion(source: str, target: str) -> Kernel:
    """The kernel between two dtypes.

    Integers that get narrower keep their low bits. A bool becomes 0 or 1.
    """
    if source in dtypes.INTEGERS and target in dtypes.INTEGERS:
        if dtypes.ITEMSIZE[source] == dtypes.ITEMSIZE[target]:
            return ABSENT
        target = target.removeprefix("u")
    return ABSENT if source == target else kernel("convert", f"convert {source} {target}")


def port(
    place: Placement, index: int, lane_size: int, convert: Kernel = ABSENT, adjust: Kernel = ABSENT
) -> Port:
    """The port of `place.arrays[index]`."""
    array = place.arrays[index]
    size, channels = array.itemsize, place.channels.length
    column, channel = place.columns.strides[index], place.channels.strides[index]
    swap_size = 0 if array.native else size // 2 if array.dtype in dtypes.COMPLEX else size
    packed = not swap_size and column == channels * size and (channel == size or channels == 1)
    plane, row = place.planes.strides[index], place.rows.strides[index]
    return Port(
        strides=Strides(plane=plane, row=row, column=column, channel=channel),
        itemsize=size,
        lane_size=lane_size,
        swap_size=swap_size,
        packed=packed,
        streamed=False,
        gather=ABSENT if packed else _gather(size, swap_size, channels, column, channel),
        convert=convert,
        adjust=adjust,
    )


def is_direct(port: Port) -> bool:
    """Whether a kernel can work in the memory of the port's array."""
    return port["packed"] and port["convert"] is ABSENT and port["adjust"] is ABSENT


def _gather(size: int, swap_size: int, channels: int, column: int, channel: int) -> Kernel:
    """The kernel that packs a row by one byte shuffle, or ABSENT if a vector holds too little.

    A shuffle serves small strides, reversal, broadcasting and byte order alike.
    """
    vector = isa.vector_bytes()
    room = vector - abs(channel) * (channels - 1) - size
    group = min(vector // (channels * size), room // abs(column) + 1 if column else vector)
    if room < 0 or group * channels < 2:
        return ABSENT
    element = [byte ^ max(swap_size - 1, 0) for byte in range(size)]
    pixel = [c * channel + byte for c in range(channels) for byte in element]
    offsets = [p * column + byte for p in range(group) for byte in pixel]
    lowest = min(offsets)
    constants = GatherConstants(
        table=as_vector(bytes(offset - lowest for offset in offsets)),
        group=group,
        lowest=lowest,
        source_step=column,
        target_step=channels * size,
    )
    unit = 1 if swap_size or size % 4 or column % 4 or channel % 4 else 4
    return kernel("convert", f"gather {unit}", constants)
