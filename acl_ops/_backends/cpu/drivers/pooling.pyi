from acl_ops._backends.cpu.drivers.program import Program
from acl_ops._backends.cpu.records import Averaging, Pass, Pooling, Tiling

class PoolProgram(Program):
    def __init__(
        self, tiling: Tiling, *, plan: Pooling, averaging: Averaging | None, passes: list[Pass]
    ) -> None: ...
