"""Bounded reading of text files, and errors with line numbers."""

from collections.abc import Iterable, Iterator
from typing import TextIO

from larl.errors import LarlError, check_limit
from larl.limits import MAX_FILE_BYTES, MAX_LINE_CHARACTERS


def iter_blocks(file: TextIO, block_size: int = 1 << 16) -> Iterator[str]:
    """Yield blocks of whole lines. An overlong line is rejected before it is all in memory."""
    total_length = 0
    while block := file.read(block_size):
        rest = file.readline(MAX_LINE_CHARACTERS + 1)
        length = len(block.rpartition("\n")[2]) + len(rest)
        remedy = "Write one episode, step or edge per line."
        check_limit(length, MAX_LINE_CHARACTERS, "A line", "characters", remedy)
        total_length += len(block) + len(rest)
        check_limit(total_length, MAX_FILE_BYTES, "The uncompressed text", "bytes", "Split it.")
        yield block + rest


def split_lines(blocks: Iterable[str]) -> Iterator[str]:
    """Yield the lines of `blocks`, without line terminators."""
    return (*block.removesuffix("\n").split("\n") for block in blocks)


class LineError(LarlError):
    """An error on one line. The code that opened the file prepends the path."""


def make_line_error(line_number: int, cause: str | LarlError) -> LineError:
    return LineError(f"line {line_number}: {cause}")
