"""The interfaces between exploration strategies and the agents that execute them."""

from collections.abc import Collection, Generator, Iterator, Sequence
from typing import Protocol

import numpy as np

from larl.automata import Dfa, Label
from larl.world_models.product import ProductAutomaton

type Word = tuple[Label, ...]


class EpisodeView(Protocol):
    """Read-only access to the current episode, under the current hypothesis."""

    @property
    def labels(self) -> Sequence[Label]:
        """The label of each step so far, without noise propositions."""

    @property
    def rewards(self) -> Sequence[float]: ...

    @property
    def automaton(self) -> ProductAutomaton: ...

    @property
    def product_state(self) -> int: ...

    @property
    def alphabet(self) -> list[Label]:
        """The non-empty labels seen in any episode."""

    @property
    def total_steps(self) -> int: ...

    @property
    def has_goal(self) -> bool:
        """Whether the hypothesis has an edge for which `is_goal` holds."""

    def is_goal(self, reward: float, terminates: bool) -> bool:
        """Whether an edge is rewarded or, where every step has a cost, terminates."""

    def predicts_termination(self, label: Label) -> bool: ...


class SubgoalController[A](Protocol):
    """Turns subgoals into actions. Each generator resumes after its action has been executed.

    A generator returns True on success, and False on a timeout or if it has no plan.
    """

    search_count: int = 0
    """Plans computed so far, by which the scheduler bounds the time per step in long runs."""

    def reach_labels(
        self, labels: Collection[Label], avoid_others: bool = False
    ) -> Generator[A, None, bool]:
        """Take at least one step, until one of `labels` holds."""

    def follow_dfa(self, dfa: Dfa, state: int = 0) -> Generator[A, None, bool]:
        """Drive `dfa` from its state with index `state` to acceptance."""

    def follow_policy(self) -> Iterator[A]:
        """The greedy policy for the hypothesis. Each action may be replaced by the caller."""

    def sample_actions(self, rng: np.random.Generator) -> Iterator[A]:
        """An endless sequence of random actions."""

    def can_follow_dfa(self, dfa: Dfa, state: int | None = None) -> bool:
        """Whether a plan exists from DFA state `state` now, or for None in a new episode."""

    def estimate_cost(self, word: Word) -> float:
        """The cost of executing `word` in a new episode, in any unit."""
        return len(word)


class ExplorationStrategy[A](Protocol):
    def get_weight(self, episode: EpisodeView) -> float:
        """Its share of the steps: 0 is idle, and infinity preempts all later strategies."""

    def generate_actions(self, episode: EpisodeView) -> Iterator[A | None]:
        """None resets the environment. The iterator is dropped if the environment ends first."""

    def observe_episode(self, episode: EpisodeView) -> None:
        """Called for each finished episode, once the hypothesis has been revised on it."""
