import tracemalloc

import pytest


@pytest.fixture
def _little_memory():
    """Fail the test if it ever holds 128 MiB."""
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**27
