"""Operations on words of labels."""

import itertools
from collections.abc import Iterator, Sequence


def find_match_end[T](word: Sequence[T], text: Sequence[T]) -> int | None:
    """The index in `text` at which `word` is first complete as a subsequence."""
    index = -1
    try:
        for letter in word:
            index = text.index(letter, index + 1)
    except ValueError:
        return None
    return index


def is_subsequence[T](word: Sequence[T], text: Sequence[T]) -> bool:
    return find_match_end(word, text) is not None


def generate_edits[T](word: tuple[T, ...], alphabet: Sequence[T]) -> Iterator[tuple[T, ...]]:
    """The words with one letter deleted, replaced or inserted."""
    for index in range(len(word) + 1):
        yield word[:index] + word[index + 1 :]
        for letter in alphabet:
            yield (*word[:index], letter, *word[index + 1 :])
            yield (*word[:index], letter, *word[index:])


def remove_repeats[T](word: Sequence[T]) -> tuple[T, ...]:
    return tuple(letter for letter, _ in itertools.groupby(word))
