"""Delta debugging of a rewarded word: membership queries that remove irrelevant labels."""

import itertools
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from larl.automata import Label
from larl.exploration.config import ExplorationConfig
from larl.exploration.protocols import Word
from larl.exploration.words import find_match_end, generate_edits, is_subsequence, remove_repeats

# Yields words to execute, and is sent the labels up to the reward, or None if there was none.
type Queries[T = None] = Generator[Word, Word | None, T]


@dataclass
class TraceMinimizer:
    """`word` is the shortest known rewarded word. The owner extends `unrewarded`.

    Additional labels seldom cancel a reward, so subsequences of unrewarded words are skipped.
    """

    word: Word
    unrewarded: list[Word]
    config: ExplorationConfig
    rng: np.random.Generator

    def minimize_word(self, candidates: Iterable[Word]) -> Queries:
        """Decide among `candidates`, the words near the advice, then delete what remains."""
        yield from self._bisect_candidates([word for word in dict.fromkeys(candidates) if word])
        yield from self._try_word(self.word[-1:])
        yield from self._try_word(remove_repeats(self.word))
        yield from self._delete_chunks()

    def try_variations(self, alphabet: Sequence[Label], cost: Callable[[Word], float]) -> Queries:
        """Query the words with one label moved or replaced that have a lower `cost`."""
        for _ in range(self.config.max_variations):
            word = self.word
            neighbors = [x for x in generate_edits(word, alphabet) if len(x) == len(word)]
            for source, target in itertools.permutations(range(len(word)), 2):
                rest = word[:source] + word[source + 1 :]
                neighbors.append((*rest[:target], word[source], *rest[target:]))
            word_cost = cost(word)
            cheaper = [other for other in dict.fromkeys(neighbors) if cost(other) < word_cost]
            for other in sorted(cheaper, key=cost)[: self.config.max_variations]:
                if (yield from self._try_word(other)):
                    yield from self._delete_chunks()
                    break
            if cost(self.word) >= cost(word):
                return

    def _bisect_candidates(self, candidates: list[Word]) -> Queries:
        while candidates := list(filter(self._is_consistent, candidates)):
            if len(candidates) == 1:
                yield from self._try_word(candidates[0])
                return
            count = self.config.candidate_query_count
            queries = [self._cover_candidates(candidates) for _ in range(count)]
            rewarded = yield min(queries, key=lambda x: (_count_ties(x, candidates), len(x)))
            if rewarded is not None and len(rewarded) <= len(self.word):
                self.word = rewarded
            if all(map(self._is_consistent, candidates)):
                return

    def _cover_candidates(self, candidates: list[Word]) -> Word:
        """The subsequence of `word` that contains a random range of `candidates`."""
        size = self.rng.integers(1, len(candidates))
        first = self.rng.integers(len(candidates) - size + 1)
        indices = set()
        for candidate in candidates[first : first + size]:
            index = -1
            for label in candidate:
                indices.add(index := self.word.index(label, index + 1))
        return tuple(self.word[index] for index in sorted(indices))

    def _is_consistent(self, word: Word) -> bool:
        return find_match_end(word, self.word) == len(self.word) - 1 and not self._is_refuted(word)

    def _is_refuted(self, word: Word) -> bool:
        return any(
            is_subsequence(word, other) and not is_subsequence(self.word, other)
            for other in self.unrewarded
        )

    def _delete_chunks(self) -> Queries:
        """Repeated passes, since executing a word can add the labels on the route."""
        length = len(self.word) + 1
        while len(self.word) < length:
            length = len(self.word)
            yield from self._run_deletion_pass()

    def _run_deletion_pass(self) -> Queries:
        """From the left. The chunk size doubles after a success and halves after a failure."""
        chunk_count = self.config.initial_chunk_count
        start, size, is_bisecting = 0, len(self.word) // chunk_count or 1, False
        while (size := min(size, len(self.word) - 1 - start)) > 0:
            required = self.word[:start]
            if (yield from self._try_word(required + self.word[start + size :])):
                end = find_match_end(required, self.word)
                start = len(self.word) if end is None else end + 1
                size = (size + 1) // 2 if is_bisecting else 2 * size
            elif size > 1:
                size, is_bisecting = size // 2, True
            else:
                start, is_bisecting = start + 1, False
                size = (len(self.word) - start) // chunk_count or 1

    def _try_word(self, word: Word) -> Queries[bool]:
        """Query `word`. If it is rewarded, with no more labels than before, keep those labels."""
        if word == self.word or self._is_refuted(word):
            return False
        rewarded = yield word
        if rewarded is None:
            return False
        if word == remove_repeats(word) and len(rewarded) > len(word):
            rewarded = remove_repeats(rewarded)  # The repeats came from blocked actions.
        if len(rewarded) > max(len(word), len(self.word) - 1):
            return False
        self.word = rewarded
        return True


def _count_ties(query: Word, candidates: list[Word]) -> int:
    """The pairs of `candidates` that predict the same response to `query`."""
    return sum(size**2 for size in Counter(find_match_end(x, query) for x in candidates).values())
