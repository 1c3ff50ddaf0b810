"""Modules and attributes that are made on first use, in ways that survive `fork`.

A forked child has only the thread that forked, so a lock that another thread held stays held.
"""

# Handlers run before a fork in reverse order of registration. That of `logging` takes a lock which
# imports need, so it has to be registered before ours, or a fork would wait for them for ever.
import logging  # noqa: F401
import os
from collections.abc import Callable
from threading import RLock
from typing import Any, Generic, TypeVar

_Value = TypeVar("_Value")

#: Held round every import inside a function. A fork waits for it, since the child would inherit
#: half a module, and hang on Python's lock of that module.
importing = RLock()

if hasattr(os, "fork"):
    os.register_at_fork(
        before=importing.acquire,
        after_in_parent=importing.release,
        after_in_child=importing.release,
    )


class cached_property(Generic[_Value]):
    """A property that is computed once, like that of `functools` but without a lock.

    Before Python 3.12 that one holds a lock, shared by all instances, while it computes.
    """

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> _Value:
        if instance is None:
            return self  # type: ignore[return-value]
        # Threads that race to compute it all get the value that was stored first.
        value: _Value = vars(instance).setdefault(self._compute.__name__, self._compute(instance))
        return value
