from acl_ops._backends.cpu.drivers.program import Program
from acl_ops._backends.cpu.records import Buffer, Kernel, Tiling

class MapProgram(Program):
    def __init__(
        self,
        tiling: Tiling,
        *,
        kernel: Kernel,
        sources: int,
        flat: bool,
        prefetched: bool,
        buffers: list[Buffer],
        spare: Buffer,
    ) -> None: ...
