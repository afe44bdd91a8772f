"""An array that is kept as the bytes of each row, so that large data is never copied whole."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

CHUNK_BYTES = 2**23


@dataclass(frozen=True, eq=False)
class RowArray:
    """NumPy functions accept it, and then copy its rows into one array."""

    rows: list[bytes]
    dtype: np.dtype[Any]
    row_shape: tuple[int, ...]

    @classmethod
    def concatenate_chunks(cls, chunks: Iterable[NDArray[Any]]) -> Self:
        """Holds one chunk at a time. Raises ValueError unless all have one dtype and row shape."""
        rows, formats = list[bytes](), set()
        for chunk in map(np.atleast_1d, chunks):
            formats.add((chunk.dtype, chunk.shape[1:]))
            rows += (chunk[index : index + 1].tobytes() for index in range(len(chunk)))
        if len(formats) != 1:
            raise ValueError("the chunks of an array differ in dtype or shape")
        return cls(rows, *formats.pop())

    def split_chunks(self) -> Iterator[RowArray]:
        """Parts of at most `CHUNK_BYTES`, or of one row if that is larger."""
        row_count = max(1, CHUNK_BYTES // max(1, len(self.rows[0])))
        for rows in itertools.batched(self.rows, row_count, strict=False):
            yield RowArray(list(rows), self.dtype, self.row_shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        values = np.frombuffer(b"".join(self.rows), self.dtype)
        return values.reshape(len(self.rows), *self.row_shape)
