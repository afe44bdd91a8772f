"""The interface between a learned world model and the planner."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from larl.automata import Label, RewardMachine
from larl.data.dataset import TransitionDataset


class Outcome[S](NamedTuple):
    """One possible result of an action. `reward` is the Markovian reward component."""

    probability: float
    next_state: S
    label: Label
    reward: float
    termination_probability: float


class WorldModel[S, A](Protocol):
    """Predicts next states and labels. Any reward machine or DFA can be planned on it."""

    def fit_dataset(self, dataset: TransitionDataset, machine: RewardMachine) -> None:
        """Fit the transitions. `machine` serves only to subtract its rewards and terminations."""

    def encode_state(self, observation: Any, history: Sequence[Label]) -> S:
        """The model's state for `observation`, after the episode's labels in `history`."""

    def predict_outcomes(self, state: S, action: A) -> Sequence[Outcome[S]]:
        """The distribution over outcomes; empty if the model has no prediction."""
