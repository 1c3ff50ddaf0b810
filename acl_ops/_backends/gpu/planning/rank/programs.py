"""What all the kernels of a Rank are told of it: see kernels/rank/keys.h and result.h."""

from typing import NamedTuple

from acl_ops._backends.gpu.codegen.programs import TAGS, Defines
from acl_ops._backends.gpu.planning.arrays import cell_rule, kernel_args, volumes
from acl_ops._backends.gpu.planning.arrays.cell_rule import CellRule
from acl_ops._backends.gpu.planning.arrays.kernel_args import KernelArgs
from acl_ops._backends.gpu.planning.arrays.volume_programs import VolumeProgram
from acl_ops._backends.gpu.planning.arrays.volumes import VolumeOperands
from acl_ops._core import dtypes
from acl_ops._core.footprints import Footprint, footprint_of
from acl_ops._core.pipeline.pooling import Rank
from acl_ops._core.positions import MIDDLE
from acl_ops._core.statistics import Quantile
from acl_ops._core.task import Task


class Position(NamedTuple):
    """A quantile's `q` for a kernel."""

    numerator: int
    denominator: int
    #: (2**64 - 1) // denominator, as two words.
    reciprocal: bytes


class RankParameters(NamedTuple):
    """The parameters of a rank kernel that needs no others."""

    args: KernelArgs
    position: Position


class Ranking(NamedTuple):
    """A Rank on volumes, from which each kernel's program follows."""

    task: Task[Rank]
    operands: VolumeOperands

    @property
    def is_quantile(self) -> bool:
        return isinstance(self.task.op.statistic, Quantile)

    @property
    def source(self) -> str:
        return self.task.inputs[0].dtype

    @property
    def rule(self) -> CellRule:
        return cell_rule.rule_of(self.task.op, self.source, self.task.outputs[0].dtype)

    @property
    def position(self) -> Position:
        numerator, denominator = self.task.op.position
        return Position(numerator, denominator, ((2**64 - 1) // denominator).to_bytes(8, "little"))

    @property
    def footprint(self) -> Footprint | None:
        """Any footprint, along the three axes of the operands."""
        given = self.task.op.footprint
        return given and footprint_of(volumes.along_axes(given.cells, self.operands.numbers))

    def program(self, files: tuple[str, ...], defines: Defines, *extents: int) -> VolumeProgram:
        """The program of some files. Its indices also reach the `extents`."""
        op, source, result = self.task.op, self.source, self.task.outputs[0].dtype
        common: Defines = {
            "QUANTILE": self.is_quantile,
            "IS_MIDDLE": op.position == MIDDLE,
            "X": TAGS[source],
            "Y": TAGS[result],
            "KEY": "u64" if dtypes.ITEMSIZE[source] == 8 else "u32",
            "MEAN": TAGS[dtypes.working_float(source, result)],
            "FLOAT_CELLS": source in dtypes.FLOATS,
            "SIGNED_CELLS": source in dtypes.SIGNED,
            "FLOAT_RESULT": result in dtypes.FLOATS,
            "CHOICES": op.choices if op.indices else 0,
            "GIVES_REMAINDERS": op.gives_remainders,
            "INDEX": TAGS[self.task.outputs[1].dtype if op.indices else "int64"],
        }
        wide = kernel_args.needs_wide(self.operands, self.rule, *extents)
        files = ("rank/keys.h", "rank/result.h", *files)
        return VolumeProgram(op.statistic.name, files, common | defines, wide)
