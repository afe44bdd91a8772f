"""Detects that the environment of a resumed run differs from the one in its stored steps.

Steps are grouped by a condition, which includes the nonempty labels earlier in the episode, so
dependence on history is no drift. A condition is *contradicted* if most of its m new steps, j of
them, have an outcome that none of its n stored steps had. Fisher's exact test gives that a p-value
of C(m, j) / C(n + m, j). Each is multiplied by the number of conditions whose outcome is known to
vary (Bonferroni), and those still below 1 are multiplied together.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from larl.automata import format_label
from larl.data.dataset import TransitionDataset
from larl.errors import LarlError

type Condition = tuple[int, ...]
"""Its first entry is a state."""
type OutcomeCounts = defaultdict[Condition, Counter[int]]


class EnvironmentDriftError(LarlError):
    """The new transitions contradict the stored ones."""


@dataclass(frozen=True)
class DriftConfig:
    significance: float = 1e-4
    window_steps: int = 50_000
    """The most steps compared on each side of the resume."""


@dataclass
class _OutcomeTest:
    """Counts an outcome once per episode, since the steps of one may share a hidden cause."""

    description: str
    format_outcome: Callable[[int], str]
    stored: OutcomeCounts = field(default_factory=lambda: defaultdict(Counter))
    new: OutcomeCounts = field(default_factory=lambda: defaultdict(Counter))
    novel: set[Condition] = field(default_factory=set)
    _varying: set[Condition] = field(default_factory=set)
    _last_episodes: dict[tuple[Condition, int], int] = field(default_factory=dict)
    _has_repeats: bool = False

    def add_outcome(self, condition: Condition, outcome: int, episode: int, is_new: bool) -> None:
        if is_new and condition not in self.stored:
            return
        # While nothing is known to vary, there is no hidden cause, and each new step counts.
        is_duplicate = self._last_episodes.get((condition, outcome)) == episode
        if is_duplicate and (self._varying or not is_new):
            return
        self._last_episodes[condition, outcome] = episode
        counts = (self.new if is_new else self.stored)[condition]
        counts[outcome] += 1
        self._has_repeats |= not is_new and counts[outcome] > 1
        if len(counts) > 1:
            self._varying.add(condition)
        if outcome not in self.stored[condition]:
            self.novel.add(condition)

    def score_condition(self, condition: Condition) -> float:
        """The negative logarithm of the corrected p-value, or 0 unless it is contradicted."""
        stored, new = self.stored[condition], self.new[condition]
        ((outcome, j),), n, m = new.most_common(1), stored.total(), new.total()
        if outcome in stored or 2 * j <= m or not self._has_repeats:
            return 0.0
        score = math.log(math.comb(n + m, j)) - math.log(math.comb(m, j))
        return max(0.0, score - math.log1p(len(self._varying)))


class DriftDetector:
    """Compares the steps that `dataset` gains with those that it holds now."""

    def __init__(self, dataset: TransitionDataset, config: DriftConfig) -> None:
        self._dataset, self._config = dataset, config
        self._resume_step = dataset.steps
        first_episode = dataset.bounds.array.searchsorted(dataset.steps - config.window_steps)
        self._step = int(dataset.bounds.array[first_episode])
        self._history = 0
        self._stored_arrivals: set[tuple[int, int]] = set()

        def format_symbol(symbol: int) -> str:
            return format_label(dataset.alphabet[symbol])

        self._tests = (
            _OutcomeTest("the result of an action at", self._format_state),
            _OutcomeTest("the label of a step to", format_symbol),
            _OutcomeTest("the reward of a step to", ("0", "positive", "negative").__getitem__),
            _OutcomeTest("the label of any step to", format_symbol),
        )

    def check_new_steps(self) -> None:
        """Raise `EnvironmentDriftError` if the steps since the resume differ significantly."""
        if self._step >= self._resume_step + self._config.window_steps:
            return
        self._count_outcomes()
        for test in self._tests:
            if sum(map(test.score_condition, test.novel)) > -math.log(self._config.significance):
                condition = max(sorted(test.novel), key=test.score_condition)
                stored, new = (
                    test.format_outcome(counts[condition].most_common(1)[0][0])
                    for counts in (test.stored, test.new)
                )
                raise EnvironmentDriftError(
                    f"The environment has changed since the run was saved: {test.description} "
                    f"{self._format_state(condition[0])} was {stored}, and is now {new}. Restore "
                    "the environment, or start a new run in another directory."
                )

    def _count_outcomes(self) -> None:
        dynamics, labels, rewards, state_labels = self._tests
        for (
            episode,
            is_first,
            is_new,
            state,
            action,
            next_state,
            symbol,
            sign,
        ) in self._read_steps():
            history = 0 if is_first else self._history
            self._history = hash((history, symbol)) if symbol else history
            transition = next_state, state, action
            dynamics.add_outcome((state, action, history), next_state, episode, is_new)
            labels.add_outcome((*transition, history), symbol, episode, is_new)
            rewards.add_outcome((*transition, history, symbol), sign, episode, is_new)
            # This test pools all stored histories, but a new history may change the label.
            if not is_new:
                self._stored_arrivals.add((next_state, history))
            if (next_state, history) in self._stored_arrivals:
                state_labels.add_outcome((next_state,), symbol, episode, is_new)

    def _read_steps(self) -> Iterator[tuple[int, int, bool, int, int, int, int, int]]:
        dataset, bounds = self._dataset, self._dataset.bounds.array
        steps = np.arange(self._step, dataset.steps)
        self._step = dataset.steps
        episodes = bounds.searchsorted(steps, side="right") - 1
        indices = dataset.state, dataset.action, dataset.next_state, dataset.symbol
        columns = [episodes, steps == bounds[episodes], steps >= self._resume_step]
        columns += [column.array[steps] for column in indices]
        # Only the sign of a reward is compared, since its size may depend on time or noise.
        columns.append(np.sign(dataset.reward.array[steps]).astype(np.int8))
        return zip(*(column.tolist() for column in columns), strict=True)

    def _format_state(self, state: int) -> str:
        is_stored = self._dataset.has_raw_observations
        return f"{self._dataset.get_observation(state)!r:.60}" if is_stored else f"state {state}"
