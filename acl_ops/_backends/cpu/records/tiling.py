"""The one record that has no struct: a Program takes its fields as keyword arguments."""

from typing import TypedDict

from acl_ops._backends.cpu.records.structs import Advance, Box, Buffer, Port
from acl_ops._core.planes import Extent


class Tiling(TypedDict):
    """The arguments of every Program."""

    ports: list[Port]
    #: The number of the job's array behind each port, and where in that the port begins.
    arrays: list[int]
    offsets: list[int]
    #: What repeats the result's `whole` box, from fastest to slowest.
    outer: list[Extent]
    whole: Box
    #: A full tile.
    step: Box
    #: Whether tiles go down the rows before they go along them.
    rows_first: bool
    advance: Advance
    #: The bytes that a copy would move in the same time.
    cost: int
    #: One thread's scratch memory, and the parts of that which it may touch, slack included.
    scratch_bytes: int
    reachable: list[Buffer]
