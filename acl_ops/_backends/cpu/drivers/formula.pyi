from typing import Any

from acl_ops._backends.cpu.drivers.mapping import MapProgram
from acl_ops._backends.cpu.records import Argument, Instruction, Tiling

class FormulaProgram(MapProgram):
    def __init__(
        self,
        tiling: Tiling,
        *,
        instructions: list[Instruction],
        arguments: list[Argument],
        chunk: int,
        **mapping: Any,
    ) -> None: ...
