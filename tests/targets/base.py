"""What the operator tests need from a place to run."""

import os
import zlib
from importlib.util import find_spec

import numpy as np
import pytest


def requires_all():
    return os.environ.get("ACL_OPS_REQUIRE_ALL") == "1"


def missing(reason):
    """Skip for want of an optional dependency, or fail where all must be there, as in CI."""
    if requires_all():
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=True)


class Target:
    """Runs an operator on NumPy inputs by way of some back end and kind of array."""

    #: The optional module that it needs.
    library = None
    #: CI has no GPU, so these may be absent even there.
    on_cuda = False
    #: Without `--full`, it runs one in so many of each test's cases.
    thinning = 1
    #: Random examples for each case with `--full`. Else it takes a third of them.
    examples = 25
    #: Where each example is compiled, none is spent on the simplest or on shrinking a failure.
    compiles_examples = False
    #: Of the running test's examples.
    seed = 0
    #: False where 64-bit dtypes are missing, and results narrow to 32 bits.
    has_64_bits = True
    flushes_subnormals = False
    #: False where arrays are immutable.
    takes_out = True
    #: Whether a fused function runs on kernels there.
    fuses = False

    def __init__(self, name, backend=None):
        self.name = name
        self.backend = backend

    @property
    def is_present(self):
        return self.library is None or find_spec(self.library) is not None

    def open(self):
        """Get ready before each test."""

    def close(self):
        """Undo `open`."""

    def supports(self, dtype):
        return self.has_64_bits or dtype not in ("int64", "uint64", "float64", "complex128")

    def to_array(self, x):
        """Make this target's kind of array, keeping as much of x's layout as it can."""
        return x

    def to_operand(self, x):
        """As `to_array`, in a layout that the library's own arithmetic gets right."""
        return self.to_array(x)

    def to_numpy(self, x):
        return x

    def apply(self, function, *arrays, **options):
        return function(*arrays, backend=self.backend, **options)

    def call(self, function, *inputs, **options):
        """NumPy arrays in, and a NumPy array or a pair of them out."""
        result = self.apply(function, *map(self.to_array, inputs), **options)
        if isinstance(result, tuple):
            return type(result)(*map(self.to_numpy, result))
        return self.to_numpy(result)

    def result_dtype(self, dtype):
        if self.has_64_bits or dtype.itemsize < 8:
            return dtype
        return np.dtype(f"{dtype.kind}4")


def fixture_of(targets):
    """A fixture that runs a test on each of these targets, opened."""

    @pytest.fixture(params=targets, ids=lambda target: target.name)
    def fixture(request):
        target, option = request.param, request.config.getoption
        most = target.examples
        target.examples = option("examples") or (most if option("full") else max(most // 3, 3))
        target.seed = zlib.crc32(f"{option('seed')} {request.node.nodeid}".encode())
        target.open()
        yield target
        target.close()
        target.examples = most

    return fixture
