"""Many traces as flat arrays: the input of every search and check."""

import math
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from reprlib import repr as abbreviate
from struct import pack

import numpy as np
from numpy.typing import NDArray

from larl import limits
from larl.automata.labels import EMPTY, Label, check_proposition_count
from larl.automata.trace import Trace
from larl.errors import LarlError, check_limit

UNKNOWN = -1


@dataclass(eq=False)
class Sample:
    """Episode i is the steps from `bounds[i]` up to `bounds[i + 1]`.

    A step's symbol indexes `alphabet`, which starts with the empty label. A reward of NaN and a
    termination flag of `UNKNOWN` are missing values.
    """

    alphabet: Sequence[Label]
    symbols: NDArray[np.int32]
    rewards: NDArray[np.float64]
    ends: NDArray[np.int8]
    bounds: NDArray[np.int64]

    @classmethod
    def from_traces(cls, traces: Iterable[Trace]) -> Sample:
        """Flatten the traces, holding only one at a time."""
        builder = SampleBuilder()
        for trace in validate_traces(traces):
            builder.add_trace(trace)
        return builder.build_sample()

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def get_labels(self, episode: int, steps: int | None = None) -> list[Label]:
        """Return the labels of an episode, or of its first `steps` steps."""
        symbols = self.symbols[self._get_slice(episode)][:steps]
        return list(map(self.alphabet.__getitem__, symbols.tolist()))

    def get_trace(self, episode: int) -> Trace:
        """Return one episode, with missing rewards as 0."""
        span = self._get_slice(episode)
        labels = self.get_labels(episode)
        rewards = self.rewards[span].tolist()
        if math.isnan(sum(rewards)):
            rewards = [0.0 if math.isnan(reward) else reward for reward in rewards]
        last = self.ends.item(span.stop - 1) if labels else UNKNOWN
        return Trace(labels, rewards, None if last == UNKNOWN else bool(last))

    def iter_traces(self) -> Iterator[Trace]:
        return map(self.get_trace, range(len(self)))

    def get_terminations(self) -> NDArray[np.float64]:
        """Return `ends` as floats, with NaN for missing values."""
        return np.where(self.ends == UNKNOWN, np.nan, self.ends)

    def find_episodes(self, steps: NDArray[np.intp]) -> NDArray[np.intp]:
        return np.searchsorted(self.bounds, steps, side="right") - 1

    def find_episode(self, step: int) -> int:
        return int(self.find_episodes(np.asarray(step)))

    def slice_episodes(self, start: int) -> Sample:
        """Return a view of the episodes from `start` on."""
        steps = slice(self.bounds[start], self.bounds[-1])
        bounds = self.bounds[start:] - steps.start
        return Sample(
            self.alphabet, self.symbols[steps], self.rewards[steps], self.ends[steps], bounds
        )

    def _get_slice(self, episode: int) -> slice:
        index = range(len(self))[episode]
        return slice(self.bounds.item(index), self.bounds.item(index + 1))


class Alphabet(dict[Label, int]):
    """Assigns each label an index on first lookup; the empty label has index 0."""

    def __init__(self) -> None:
        super().__init__({EMPTY: 0})

    def __missing__(self, label: Label) -> int:
        symbol = self[label] = len(self)
        return symbol


class SampleBuilder:
    """Collects episodes at 12 bytes a step."""

    def __init__(self) -> None:
        self.alphabet = Alphabet()
        self._symbols = array("i")
        self._rewards = array("d")
        self._bounds = array("q", [0])
        self._terminated = array("b")

    def add_trace(self, trace: Trace) -> None:
        symbols = list(map(self.alphabet.__getitem__, trace.labels))
        self.add_episode(symbols, trace.rewards, trace.terminated)

    def add_episode(
        self, symbols: list[int], rewards: list[float], terminated: bool | None
    ) -> None:
        """Add an episode whose `symbols` are indices from `alphabet`."""
        if len(symbols) != len(rewards):  # Compiled code would read past the shorter array.
            raise LarlError("A trace was mutated after construction. Create a new Trace instead.")
        # Packing is twice as fast as the arrays' own conversion of a list.
        self._symbols.frombytes(pack(f"{len(symbols)}i", *symbols))
        self._rewards.frombytes(pack(f"{len(rewards)}d", *rewards))
        check_step_count(len(self._symbols))
        self._bounds.append(len(self._symbols))
        self._terminated.append(UNKNOWN if terminated is None else terminated)

    def build_sample(self) -> Sample:
        check_proposition_count(len(EMPTY.union(*self.alphabet)))
        bounds = np.frombuffer(self._bounds, np.int64)
        # Only the last step of an episode can terminate it.
        ends = np.zeros(len(self._symbols), np.int8)
        has_steps = bounds[1:] > bounds[:-1]
        ends[bounds[1:][has_steps] - 1] = np.asarray(self._terminated)[has_steps]
        return Sample(
            list(self.alphabet), np.asarray(self._symbols), np.asarray(self._rewards), ends, bounds
        )


def check_step_count(count: int) -> None:
    check_limit(count, limits.MAX_STEPS, "The sample", "steps", "Use fewer episodes.")


def validate_traces(traces: Iterable[Trace]) -> Iterator[Trace]:
    """Yield the traces, and raise a `LarlError` on a value of another type."""
    expected = "Expected a list of larl.Trace(labels, rewards), one per episode"
    if isinstance(traces, str) or not isinstance(traces, Iterable):
        raise LarlError(f"{expected}, but got {abbreviate(traces)}.")
    for trace in traces:
        if not isinstance(trace, Trace):
            raise LarlError(f"{expected}, but got {abbreviate(trace)}.")
        yield trace
