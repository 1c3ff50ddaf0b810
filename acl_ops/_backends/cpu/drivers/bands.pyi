from acl_ops._backends.cpu.drivers.program import Program
from acl_ops._backends.cpu.records import Access, Buffer, Lodging, Move, Tiling, Turns

class BandsProgram(Program):
    def __init__(
        self,
        tiling: Tiling,
        *,
        lodgings: list[Lodging],
        turns: list[Turns],
        accesses: list[list[Access]],
        moves: list[list[Move]],
        strips: list[Buffer],
        programs: list[Program],
        inner: Buffer,
    ) -> None: ...
