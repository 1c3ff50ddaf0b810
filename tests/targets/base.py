"""What the operator tests need from a place to run."""

import os

import numpy as np
import pytest


def missing(reason):
    """Skip for want of an optional dependency, or fail where all must be there, as in CI."""
    if os.environ.get("ACL_OPS_REQUIRE_ALL") == "1":
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=True)


class Target:
    """Runs an operator on NumPy inputs by way of some back end and kind of array."""

    #: Hypothesis examples for each test and dtype.
    examples = 25
    #: False where 64-bit dtypes are missing, and results narrow to 32 bits.
    has_64_bits = True
    flushes_subnormals = False
    #: False where arrays are immutable.
    takes_out = True

    def __init__(self, name, backend=None):
        self.name = name
        self.backend = backend

    def open(self):
        """Get ready before each test, or skip it."""

    def close(self):
        """Undo `open`."""

    def supports(self, dtype):
        return self.has_64_bits or dtype not in ("int64", "uint64", "float64", "complex128")

    def to_array(self, x):
        """Make this target's kind of array, keeping as much of x's layout as it can."""
        return x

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

    def require(self, *dtypes):
        for dtype in dtypes:
            if not self.supports(dtype):
                pytest.skip(f"{self.name} has no {dtype}")

    def result_dtype(self, dtype):
        if self.has_64_bits or dtype.itemsize < 8:
            return dtype
        return np.dtype(f"{dtype.kind}4")


def fixture_of(targets):
    """A fixture that runs a test on each of these targets, opened."""

    @pytest.fixture(params=targets, ids=lambda target: target.name)
    def fixture(request):
        request.param.examples = request.config.getoption("examples") or request.param.examples
        request.param.open()
        yield request.param
        request.param.close()

    return fixture
