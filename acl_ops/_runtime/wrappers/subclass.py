"""Subclasses of NumPy's array that leave the ufuncs as they are, such as `np.matrix`."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from acl_ops._core.report import Report
from acl_ops._core.task import Arrays, Task
from acl_ops._runtime.arrays import numpy
from acl_ops._runtime.kind import Policy, Run
from acl_ops._runtime.operators import BY_KEY


class SubclassKind(numpy.NumpyKind):
    admits_numpy = True

    def accept(self, inputs: Arrays) -> Arrays:
        return tuple(map(np.asanyarray, inputs))

    def likeness(self, x: Any) -> None:
        """None, since a subclass's arithmetic may mean anything, as a matrix's product does."""

    def prepare(self, task: Task[Any], inputs: Arrays, outs: Arrays | None, policy: Policy) -> Run:
        return partial(_run, task, policy)


def _run(
    task: Task[Any], policy: Policy, inputs: Arrays, outs: Arrays | None, report: Report | None
) -> Arrays:
    results = numpy.KIND.run(task, tuple(map(np.asarray, inputs)), outs, policy, report)
    if outs:
        return outs
    # The ufuncs' own rule for which input's class and attributes a result takes.
    heir = max(inputs, key=lambda x: (x.__array_priority__, type(x) is not np.ndarray))
    ufunc = BY_KEY[policy.caller].ufunc if policy.caller in BY_KEY else None
    context = (ufunc, inputs, 0) if ufunc else None
    return tuple(_wrapped(heir, np.asarray(result), context) for result in results)


def _wrapped(heir: Any, result: Any, context: Any) -> Any:
    """Call `__array_wrap__` as a ufunc does, with as many of its three arguments as it takes."""
    for arguments in (context, result.ndim == 0), (context,):
        with suppress(TypeError):
            return heir.__array_wrap__(result, *arguments)
    return heir.__array_wrap__(result)


KIND = SubclassKind()
