"""The Cython kernels, on each instruction set that this machine has."""

from importlib import import_module

import pytest

from acl_ops._backends.cpu import isa
from targets.base import Target


class InstructionSet(Target):
    examples = 40
    fuses = True

    def __init__(self, name):
        super().__init__(f"cpu-{name}")
        self.isa = name

    def open(self):
        self.previous = isa.current
        isa.use(self.isa)

    def close(self):
        isa.use(self.previous)


class SmallTiles(InstructionSet):
    """Cuts small arrays into as many tiles as large ones get."""

    def __init__(self, name):
        super().__init__(name)
        self.name += "-tiled"

    def open(self):
        self.patch = pytest.MonkeyPatch()
        for planner in (
            "compose.fusion.timetable",
            "pointwise.elementwise",
            "pointwise.formulas",
            "reduce.adjoints",
            "reduce.engine",
            "reduce.onepass.choices",
            "reduce.onepass.matching",
            "reduce.stencils",
            "reduce.whole",
            "tiling.cuts",
            "tiling.images",
        ):
            module = import_module(f"acl_ops._backends.cpu.planning.{planner}")
            for name, size in vars(module).copy().items():
                if name.startswith("_") and name.endswith("_BYTES"):
                    self.patch.setattr(module, name, size // 32)
        self.patch.setattr("acl_ops._backends.cpu.planning.compose.fusion._LEAST_CHAINED_BYTES", 0)
        cuts = "acl_ops._backends.cpu.planning.tiling.cuts"
        self.patch.setattr(f"{cuts}._LEAST_RESULTS_FOR_INTERIOR", 0)
        self.patch.setattr(f"{cuts}._LEAST_EDGE_OUTPUTS", 1)
        super().open()

    def close(self):
        self.patch.undo()
        super().close()


TARGETS = [*map(InstructionSet, isa.USABLE), *map(SmallTiles, isa.USABLE[-1:])]
