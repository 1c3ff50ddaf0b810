from acl_ops._backends.cpu.drivers.program import Program
from acl_ops._backends.cpu.records import Buffer, Chained, Feed, Link, Tiling

class ChainProgram(Program):
    def __init__(
        self,
        tiling: Tiling,
        *,
        plan: Chained,
        links: list[Link],
        feeds: list[Feed],
        zeroed: list[Buffer],
        guards: list[Program],
        for_each_chunk: list[Program],
        at_last: list[Program],
    ) -> None: ...
