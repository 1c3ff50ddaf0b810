from acl_ops._backends.cpu.drivers.program import Program
from acl_ops._backends.cpu.records import Averaging, OnePass, Tiling

class OnePassProgram(Program):
    def __init__(
        self,
        tiling: Tiling,
        *,
        plan: OnePass,
        averaging: Averaging | None,
        filler: bytes,
        masks: bytes,
        picks: bytes,
        shuffles: bytes,
    ) -> None: ...
