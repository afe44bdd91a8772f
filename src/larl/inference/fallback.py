"""A large machine that is consistent by construction, for when no search has succeeded.

It follows the prefix tree until the prefix identifies an episode. From there it only counts the
occurrences of the label of the next nondefault step.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from larl import limits
from larl.automata import Sample
from larl.automata.tables import make_self_loops
from larl.inference.result import TooManyStates


def build_fallback_machine(sample: Sample, nondefault: NDArray[np.bool_]) -> NDArray[np.int32]:
    """Transitions for a sample without contradictions; `nondefault` is a mask over its steps."""
    spans = [slice(*bounds) for bounds in pairwise(sample.bounds.tolist())]
    words = [sample.symbols[span] for span in spans]
    builder = _TableBuilder(len(sample.alphabet))
    for span, word, shared in zip(spans, words, _find_common_prefix_lengths(words), strict=True):
        state = 0
        for symbol in word[:shared].tolist():
            state = builder.get_child(state, symbol)
        if shared < len(word):
            rest = _find_counted_steps(sample, nondefault, span.start + shared + 1, span.stop)
            builder.transitions[state, int(word[shared])] = builder.get_counter(sample, rest)
    return builder.build_table()


class _TableBuilder:
    """State 0 is the initial one, and state 1 is a sink."""

    def __init__(self, symbols: int) -> None:
        self.transitions: dict[tuple[int, int], int] = {}
        self._counters: dict[tuple[int, float, int, int], int] = {}
        self._count, self._symbols = 2, symbols

    def get_child(self, state: int, symbol: int) -> int:
        if (state, symbol) not in self.transitions:
            self.transitions[state, symbol] = self._add_state()
        return self.transitions[state, symbol]

    def get_counter(self, sample: Sample, steps: NDArray[np.intp]) -> int:
        """The first of a chain with one state per step. Chains share common suffixes."""
        state = 1
        columns = (
            array[steps[::-1]].tolist() for array in (sample.symbols, sample.rewards, sample.ends)
        )
        for symbol, reward, ends in zip(*columns, strict=True):
            key = symbol, reward, ends, state
            if key not in self._counters:
                self._counters[key] = self._add_state()
                self.transitions[self._counters[key], symbol] = state
            state = self._counters[key]
        return state

    def build_table(self) -> NDArray[np.int32]:
        table = make_self_loops(self._count, self._symbols)
        for cell, target in self.transitions.items():
            table[cell] = target
        return table

    def _add_state(self) -> int:
        self._count += 1
        if self._count > min(limits.MAX_STATES, limits.MAX_TABLE_CELLS // self._symbols):
            raise TooManyStates(
                f"No machine of fewer than {self._count:,} states was found within the timeout; "
                "the rewards may be random. Raise tolerance, outliers or timeout, or label more "
                "events."
            )
        return self._count - 1


def _find_common_prefix_lengths(words: list[NDArray[np.int32]]) -> list[int]:
    """For each word, the length of its longest common prefix with another word."""
    shared = [0] * len(words)
    order = sorted(range(len(words)), key=lambda index: words[index].tobytes())
    for first, second in pairwise(order):
        length = min(len(words[first]), len(words[second]))
        differs = np.append(words[first][:length] != words[second][:length], True)
        shared[second] = int(differs.argmax())
        shared[first] = max(shared[first], shared[second])
    return shared


def _find_counted_steps(
    sample: Sample, nondefault: NDArray[np.bool_], start: int, stop: int
) -> NDArray[np.intp]:
    """The steps in a range that have the label of the next nondefault step."""
    nondefault_steps = start + np.flatnonzero(nondefault[start:stop])
    next_symbols = np.repeat(
        sample.symbols[nondefault_steps], np.diff(nondefault_steps, prepend=start - 1)
    )
    return start + np.flatnonzero(sample.symbols[start : start + len(next_symbols)] == next_symbols)
