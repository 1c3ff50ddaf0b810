"""How many threads a call may use."""

import math
import os
from contextlib import suppress
from typing import Any

from acl_ops._build import ISAS, VERSION

if ISAS:
    from acl_ops._backends.cpu.drivers.acl_ops_pool import process_cpu_count
    from acl_ops._backends.cpu.drivers.acl_ops_pool import set_limit as set_pool_limit

MOST = 1024

_limit = 1


def get_limit() -> int:
    return _limit


def set_limit(count: int) -> None:
    global _limit
    _limit = max(1, min(count, MOST))
    if ISAS:
        set_pool_limit(_limit)


def _default_limit() -> int:
    if asked := os.environ.get("ACL_OPS_NUM_THREADS", "").strip():
        if not asked.isdecimal() or int(asked) < 1:
            raise ValueError(f"ACL_OPS_NUM_THREADS must be an integer of 1 or more, got {asked!r}")
        return int(asked)
    # This one is not ours to refuse. It may list a number for each level of nesting.
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if asked.isdecimal() and int(asked) >= 1:
        return int(asked)
    return min([_cpu_count(), *cgroup_quotas("/sys/fs/cgroup", "/proc/self/cgroup")])


def _cpu_count() -> int:
    if ISAS and (count := process_cpu_count()):
        return int(count)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cgroup_quotas(root: str, membership: str) -> list[int]:
    """The CPUs that this process's control group and those above it allow, rounded up."""
    groups = {""}
    for line in _text(membership).split("\n"):
        # A line is number:controllers:path, and the path may hold colons and spaces.
        path = line.split(":", 2)[-1].rstrip("/")
        while path:
            groups.add(path)
            path = path.rpartition("/")[0]
    quotas = []
    for group in groups:
        first_version = f"{root}/cpu{group}/cpu.cfs_"
        limit = _words(f"{root}{group}/cpu.max") or (
            _words(first_version + "quota_us") + _words(first_version + "period_us")
        )
        if len(limit) == 2 and limit[0].isdecimal():
            quotas.append(math.ceil(int(limit[0]) / int(limit[1])))
    return quotas


def _words(path: str) -> list[str]:
    return _text(path).split()


def _text(path: str) -> str:
    with suppress(OSError), open(path, "rb") as file:
        return os.fsdecode(file.read())
    return ""


def _register_with_threadpoolctl() -> None:
    import threadpoolctl

    class Controller(threadpoolctl.LibController):  # type: ignore[misc]
        user_api = internal_api = "acl_ops"
        filename_prefixes = ("acl_ops_pool",)

        def get_num_threads(self) -> int:
            return get_limit()

        def set_num_threads(self, num_threads: int) -> Any:
            set_limit(num_threads)

        def get_version(self) -> str:
            return VERSION

    threadpoolctl.register(Controller)


set_limit(_default_limit())
# It is optional, and only since version 3.2 has it had anything to register with.
with suppress(ImportError, AttributeError):
    _register_with_threadpoolctl()
