"""Modules and attributes that are made on first use, in ways that survive `fork`.

A forked child has only the thread that forked, so a lock that another thread held stays held.
"""

import os
from collections.abc import Callable
from functools import cache
from importlib import import_module
from threading import RLock
from types import ModuleType
from typing import Any, Generic, TypeVar

_Value = TypeVar("_Value")

#: Held round every import inside a function. A fork waits for it, since the child would inherit
#: half a module, and hang on Python's lock of that module.
importing = RLock()


def _make_forks_wait() -> None:
    if hasattr(os, "fork"):
        os.register_at_fork(
            before=importing.acquire,
            after_in_parent=importing.release,
            after_in_child=importing.release,
        )


_make_forks_wait()


def import_library(name: str) -> ModuleType:
    """Import another library. Unlike our own modules, it may use `logging` as it loads."""
    with importing:
        _make_forks_wait_ahead_of_logging()
        return import_module(name)


@cache
def _make_forks_wait_ahead_of_logging() -> None:
    """Register our handlers anew after those of `logging`, since the last to register runs first.

    Otherwise a fork would hold `logging`'s lock while it waits for an import that needs that lock.
    To import `logging` from the start would add a quarter to the time of `import acl_ops`.
    """
    import_module("logging")
    _make_forks_wait()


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
