from acl_ops._backends.cpu.drivers.program import Program
from acl_ops._backends.cpu.records import Averaging, Tiling, WholePlanes

class ChunksProgram(Program):
    def __init__(self, tiling: Tiling, *, plan: WholePlanes) -> None: ...

class PlanesProgram(Program):
    def __init__(
        self, tiling: Tiling, *, plan: WholePlanes, averaging: Averaging | None
    ) -> None: ...
