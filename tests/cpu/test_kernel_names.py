"""A planner that misspells a kernel gets an error, and not a slower path."""

import pytest

from acl_ops._backends.cpu import isa

pytestmark = pytest.mark.skipif(isa.current == "none", reason="needs the compiled kernels")


def test_a_kernel_may_lack_a_variant():
    assert isa.has("boxes", "flat max uint8 uint8")
    assert not isa.has("boxes", "flat max int64 int64")


@pytest.mark.parametrize(
    ("family", "name", "misspelt"),
    [
        ("boxs", "flat max uint8 uint8", "boxs"),
        ("boxes", "flatt max uint8 uint8", "flatt"),
        ("boxes", "flat maximum uint8 uint8", "maximum"),
        ("boxes", "flat max uint8 unit8", "unit8"),
        ("sobel", "flat max uint8 uint8", "flat"),
    ],
)
def test_a_misspelt_name_is_an_error(family, name, misspelt):
    with pytest.raises(KeyError, match=misspelt):
        isa.has(family, name)
