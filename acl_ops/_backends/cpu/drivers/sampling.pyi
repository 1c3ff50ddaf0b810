from acl_ops._backends.cpu.drivers.program import Program
from acl_ops._backends.cpu.records import Sampled, Tiling

class SamplingProgram(Program):
    def __init__(self, tiling: Tiling, *, plan: Sampled, taps: list[int]) -> None: ...
