from acl_ops._backends.cpu.drivers.program import Program
from acl_ops._backends.cpu.records import Averaging, Collecting, Tiling

class CollectProgram(Program):
    def __init__(
        self, tiling: Tiling, *, plan: Collecting, averaging: Averaging | None
    ) -> None: ...
