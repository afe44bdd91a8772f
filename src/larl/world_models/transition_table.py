"""A world model's predictions as flat arrays: the planner's input."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from larl.automata import EMPTY, Label
from larl.world_models.product import Records
from larl.world_models.protocol import Outcome, WorldModel

TABLE_ENTRY = np.dtype(
    [
        ("probability", np.float64),
        # The Markovian reward, where the machine's reward is zero and where it is not.
        ("reward", np.float64, 2),
        ("count", np.float64),  # the Dirichlet parameter behind the probability
        ("termination", np.float64),
        ("next_state", np.int32),
        ("symbol", np.int32),
    ],
    align=True,
)


@dataclass(frozen=True, eq=False)
class TransitionTable:
    """The outcomes of pair `i = state * action_count + action` are `offsets[i]:offsets[i + 1]`.

    Probability that is missing from a pair leads to a state that earns `step_cost` for ever.
    """

    entries: Records
    offsets: NDArray[np.int32]
    action_count: int
    alphabet: Sequence[Label]
    step_cost: float = 0.0

    @property
    def state_count(self) -> int:
        return (len(self.offsets) - 1) // self.action_count

    @property
    def is_deterministic(self) -> bool:
        return bool(np.diff(self.offsets).max(initial=0) <= 1)

    def list_outcomes(self, state: int, action: int) -> list[Outcome[int]]:
        pair = state * self.action_count + action
        entries = self.entries[self.offsets[pair] : self.offsets[pair + 1]].tolist()
        return [
            Outcome(probability, next_state, self.alphabet[symbol], float(rewards[0]), termination)
            for probability, rewards, _, termination, next_state, symbol in entries
        ]

    def sum_by_pair(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.diff(np.append(0, np.cumsum(values))[self.offsets])

    def add_state_prior(self, concentration: float) -> TransitionTable:
        """A hierarchical Dirichlet prior: any action may have any outcome of its state's actions.

        Each pair gets `concentration` pseudo-counts, in proportion to those outcomes' probability.
        """
        pairs = np.arange(len(self.offsets) - 1)
        bounds = self.offsets[:: self.action_count]
        sizes = np.diff(bounds).repeat(self.action_count) * (np.diff(self.offsets) > 0)
        offsets = np.append(0, np.cumsum(sizes)).astype(np.int32)
        shifts = bounds[:-1].repeat(self.action_count) - offsets[:-1]
        sources = np.arange(offsets[-1]) + shifts.repeat(sizes)
        is_own = pairs.repeat(np.diff(self.offsets))[sources] == pairs.repeat(sizes)
        entries = self.entries[sources]
        entries["count"] *= is_own
        entries["count"] += concentration * entries["probability"] / self.action_count
        entries["probability"] *= is_own
        return replace(self, entries=entries, offsets=offsets)

    def sample_posterior(self, rng: np.random.Generator) -> TransitionTable:
        """A table with probabilities drawn from each pair's Dirichlet distribution."""
        entries, sizes = self.entries.copy(), np.diff(self.offsets)
        draws = rng.gamma(entries["count"]) + 1e-6 * entries["probability"]
        scales = self.sum_by_pair(entries["probability"]) / self.sum_by_pair(draws).clip(1e-9)
        entries["probability"] = draws * scales.repeat(sizes)
        return replace(self, entries=entries)


def tabulate_model[S: Hashable, A](
    model: WorldModel[S, A], initial_states: Iterable[S], actions: Sequence[A]
) -> tuple[TransitionTable, list[S]]:
    """The part of any model that is reachable from `initial_states`, with its states in order."""
    states = list(dict.fromkeys(initial_states))
    indices = {state: index for index, state in enumerate(states)}
    symbols = {EMPTY: 0}
    entries, offsets = [], [0]
    for state in states:
        for action in actions:
            outcomes = model.predict_outcomes(state, action)
            for probability, next_state, label, reward, termination in outcomes:
                if next_state not in indices:
                    indices[next_state] = len(states)
                    states.append(next_state)
                symbol = symbols.setdefault(label, len(symbols))
                entries.append(
                    (probability, (reward, reward), 0, termination, indices[next_state], symbol)
                )
            offsets.append(len(entries))
    arrays = np.array(entries, TABLE_ENTRY), np.array(offsets, np.int32)
    return TransitionTable(*arrays, len(actions), list(symbols)), states
