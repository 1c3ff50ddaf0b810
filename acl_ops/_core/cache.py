"""A bounded cache whose lookups cost what a dict's do."""

from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Cache(dict[K, V]):
    """Starts afresh when full: that needs no lock, so it is safe across threads and `fork`."""

    def __init__(self, capacity: int = 1024) -> None:
        self._capacity = capacity

    def keep(self, key: K, value: V) -> V:
        if len(self) >= self._capacity:
            self.clear()
        self[key] = value
        return value
