"""A cache for conversions that run once per step."""

from collections.abc import Callable, Hashable


class Memo[Key: Hashable, Value](dict[Key, Value]):
    """A bounded cache of a function. A hit is a plain dict lookup, cheaper than `lru_cache`."""

    def __init__(self, function: Callable[[Key], Value], max_size: int = 1 << 18) -> None:
        super().__init__()
        self._function, self._max_size = function, max_size

    def __missing__(self, key: Key) -> Value:
        if len(self) >= self._max_size:
            self.clear()
        value = self[key] = self._function(key)
        return value
