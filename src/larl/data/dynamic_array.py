"""Dynamic arrays."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray


class DynamicArray:
    """A growing array with appends as cheap as a list's."""

    def __init__(self, dtype: type, values: Iterable[Any] = ()) -> None:
        self._pending = list(values)
        self._buffer: NDArray[Any] = np.empty(256, dtype)
        self._stored = 0
        self.append = self._pending.append

    def extend(self, values: NDArray[Any]) -> None:
        """An empty array shares the memory of `values`, until the next append."""
        values = values.astype(self._buffer.dtype, copy=False)
        self._buffer = np.concatenate([self.array, values]) if len(self.array) else values
        self._stored = len(self._buffer)

    def replace_values(self, values: NDArray[Any]) -> None:
        """Earlier views keep the old values."""
        self._pending.clear()
        self._buffer, self._stored = values.astype(self._buffer.dtype), len(values)

    @property
    def array(self) -> NDArray[Any]:
        """A view of the values so far. Later appends do not show in it."""
        if self._pending:
            size = self._stored + len(self._pending)
            self._buffer = ensure_capacity(self._buffer, size)
            self._buffer[self._stored : size] = self._pending
            self._stored = size
            self._pending.clear()
        return self._buffer[: self._stored]


def ensure_capacity(array: NDArray[Any], size: int) -> NDArray[Any]:
    """The array itself, or a copy padded with zeros to twice `size`."""
    if size <= len(array):
        return array
    larger = np.zeros((2 * size, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger
