"""The oldest release of each optional library that we work with. `.ci/floors` tests them."""

import re
from functools import cache

from acl_ops._core.errors import BackendError
from acl_ops._core.lazy import import_library

#: The oldest supported release, by the name of the library's module.
MIN_VERSIONS = {
    "cuda.core": "1.2",
    "cupy": "13.2",
    "dask": "2024.6",
    "jax": "0.4.35",
    "pyopencl": "2024.3",
    "torch": "2.3",
    "xarray": "2024.6",
}


def require(library: str) -> None:
    """Import a library that has a minimum version, and raise BackendError if it is older."""
    if oldest := MIN_VERSIONS.get(library):
        version = import_library(library).__version__
        # A build from a checkout without tags has a version such as "0+unknown".
        if (numbers := _numbers(version)) and numbers < _numbers(oldest):
            raise BackendError(
                f"acl_ops needs {library} {oldest} or later, got {version}; upgrade {library}"
            )


@cache
def _numbers(version: str) -> list[int]:
    release = re.match(r"\d+(\.\d+)+", version)
    return [*map(int, release[0].split("."))] if release else []
