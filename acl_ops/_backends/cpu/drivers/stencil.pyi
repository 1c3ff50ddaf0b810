from acl_ops._backends.cpu.drivers.program import Program
from acl_ops._backends.cpu.records import Buffer, Stencil, Tiling

class StencilProgram(Program):
    def __init__(
        self, tiling: Tiling, *, plan: Stencil, arms: list[int], results: list[Buffer]
    ) -> None: ...
