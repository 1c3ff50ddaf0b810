"""The Cython kernels, on each instruction set that this machine has."""

from importlib import import_module

import pytest

from acl_ops._backends.cpu import isa
from targets.base import Target

PLANNING = "acl_ops._backends.cpu.planning"


class InstructionSet(Target):
    examples = 40
    fuses = True

    def __init__(self, name):
        super().__init__(f"cpu-{name}")
        self.isa = name
        # All instruction sets share the planners and the drivers.
        self.thinning = 1 if name == isa.USABLE[-1] else 3

    def open(self):
        self.patch = pytest.MonkeyPatch()
        self.choose_plans()
        self.previous = isa.current
        isa.use(self.isa)

    def choose_plans(self):
        """Tests have small arrays, which would otherwise never reach the tuned jobs."""
        self.patch.setattr(f"{PLANNING}.any_size.job_for", lambda task, layouts: None)

    def close(self):
        self.patch.undo()
        isa.use(self.previous)


class AnySize(InstructionSet):
    """Runs the jobs for arrays of any size, with tiles so small that arrays take several."""

    fuses = False

    def __init__(self, name):
        super().__init__(name)
        self.name, self.thinning = f"{self.name}-any-size", 2

    def choose_plans(self):
        small, *larger = import_module(f"{PLANNING}.any_size")._SIZE_CLASSES
        self.patch.setattr(
            f"{PLANNING}.any_size._SIZE_CLASSES", (small._replace(tile=(5, 16)), *larger)
        )


class SmallTiles(InstructionSet):
    """Cuts small arrays into as many tiles as large ones get."""

    def __init__(self, name):
        super().__init__(name)
        self.name, self.thinning = f"{self.name}-tiled", 2

    def choose_plans(self):
        super().choose_plans()
        for planner in (
            "adjoints.collecting",
            "adjoints.scattering",
            "compose.timetable",
            "pointwise.elementwise",
            "pointwise.formulas",
            "reduce.engine",
            "reduce.onepass.choices",
            "reduce.onepass.planners",
            "reduce.onepass.running",
            "reduce.series",
            "reduce.whole",
            "stencils",
            "tiling.cuts",
            "tiling.images",
            "weighted.resample",
        ):
            module = import_module(f"{PLANNING}.{planner}")
            for name, size in vars(module).copy().items():
                if name.startswith("_") and name.endswith("_BYTES"):
                    self.patch.setattr(module, name, size // 32)
        self.patch.setattr(f"{PLANNING}.compose.pipelines._LEAST_BANDED_BYTES", 0)
        self.patch.setattr(f"{PLANNING}.weighted.correlate._LEAST_ROW_FOR_INTERIOR", 0)
        self.patch.setattr(f"{PLANNING}.weighted.correlate._TILE_ROWS", 8)
        cuts = f"{PLANNING}.tiling.cuts"
        self.patch.setattr(f"{cuts}._LEAST_RESULTS_FOR_INTERIOR", 0)
        self.patch.setattr(f"{cuts}._LEAST_EDGE_OUTPUTS", 1)


TARGETS = [
    *map(InstructionSet, isa.USABLE),
    *(kind(name) for kind in (SmallTiles, AnySize) for name in isa.USABLE[-1:]),
]
