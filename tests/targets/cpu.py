"""The Cython kernels, on each instruction set that this machine has."""

from acl_ops._backends.cpu import isa
from targets.base import Target


class InstructionSet(Target):
    examples = 100

    def __init__(self, name):
        super().__init__(f"cpu-{name}")
        self.isa = name

    def open(self):
        self.previous = isa.current
        isa.use(self.isa)

    def close(self):
        isa.use(self.previous)


TARGETS = [InstructionSet(name) for name in isa.USABLE]
