"""What the training loop asks of an agent."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from larl.agents.policy import Policy
from larl.automata import Dfa, Label, RewardMachine


class Transition(NamedTuple):
    state: int
    action: int
    next_state: int
    symbol: int
    reward: float
    terminated: bool
    is_first: bool


class Agent(Protocol):
    """Built as `Agent(dataset, gamma, seed, **options)`.

    States, actions and symbols are indices into the dataset, whose observations and alphabet may
    grow on any step. The dataset of a resumed run already holds transitions. With a vector
    environment, it gains other actors' episodes between the agent's own.
    """

    def restore_policy(self, policy: Policy) -> None:
        """On resuming, take from `policy` what cannot be recomputed quickly from the dataset."""
        return

    def set_hypothesis(self, machine: RewardMachine, advice: Sequence[Dfa]) -> None:
        """Called before and between episodes, with the advice that is not refuted."""

    def begin_episode(self, state: int) -> Any:
        """The first action of an episode."""

    def observe_step(
        self, state: int, symbol: int, reward: float, terminated: bool, last: bool
    ) -> Any:
        """The next action, or None to end the episode. It is ignored if `last` is true."""

    def learn_transition(self, transition: Transition) -> None:
        """Called as each step of another actor joins the dataset, for an agent that needs it."""
        return

    def get_policy(self) -> Policy:
        """A snapshot of the greedy policy. Calling this never changes the run."""

    def has_converged(self) -> bool:
        """Whether the agent's stopping tests have passed. Called at checks."""

    def describe_convergence(self) -> str:
        """What those tests have covered, for the run's verdict."""
        return ""

    def pop_unrewarded_advice(self) -> Sequence[tuple[Dfa, Sequence[Label]]]:
        """Advice that was accepted without a reward since the last call, with the labels."""
        return ()
