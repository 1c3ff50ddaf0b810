"""Subclasses of NumPy's array that leave the ufuncs as they are, such as `np.matrix`."""

from typing import Any

import numpy as np

from acl_ops._core.report import Report
from acl_ops._core.tasks import Task
from acl_ops._runtime.adapters import host
from acl_ops._runtime.adapters.base import Adapter, Arrays


class SubclassAdapter(host.HostAdapter):
    def admits(self, other: Adapter) -> bool:
        return other is host.ADAPTER

    def accept(self, inputs: Arrays) -> Arrays:
        return tuple(map(np.asanyarray, inputs))

    def run(
        self,
        task: Task,
        inputs: Arrays,
        outs: Arrays | None,
        forced: str | None,
        report: Report | None,
        threads: int = 0,
    ) -> Arrays:
        results = super().run(task, tuple(map(np.asarray, inputs)), outs, forced, report, threads)
        if outs:
            return outs
        # The ufuncs' own rule for which input's class and attributes a result takes.
        heir: Any = max(inputs, key=lambda x: (x.__array_priority__, type(x) is not np.ndarray))
        return tuple(heir.__array_wrap__(np.asarray(result)) for result in results)


ADAPTER = SubclassAdapter()
