"""Runs an agent on a world model from another run, and replaces it if the environment differs."""

from collections.abc import Sequence
from typing import Any, Protocol

from larl.agents.agent import Agent, Transition
from larl.agents.policy import Policy
from larl.automata import ZERO_MACHINE, Dfa, Label, RewardMachine
from larl.data.dataset import TransitionDataset
from larl.events import Notify


class TransferSource(Protocol):
    """What a run keeps of a given world model."""

    def build_agent(self) -> Agent:
        """An agent on the part of the model that the run's steps have not contradicted."""

    def check_new_steps(self) -> str | None:
        """Read the steps added to the run's dataset, and describe a contradiction among them."""

    def plan_machine(self, machine: RewardMachine) -> Policy:
        """The policy for `machine` on the latest agent's model."""


class TransferAgent(Agent):
    """A contradiction ends the episode. The next one starts with a new agent."""

    def __init__(self, source: TransferSource, dataset: TransitionDataset, notify: Notify) -> None:
        self._source, self._dataset, self._notify = source, dataset, notify
        source.check_new_steps()  # Those of a resumed run.
        self._agent = source.build_agent()
        self._hypothesis: tuple[RewardMachine, Sequence[Dfa]] = ZERO_MACHINE, ()
        self._is_stale = False

    def restore_policy(self, policy: Policy) -> None:
        self._agent.restore_policy(policy)

    def set_hypothesis(self, machine: RewardMachine, advice: Sequence[Dfa]) -> None:
        self._hypothesis = machine, advice
        self._agent.set_hypothesis(machine, advice)

    def begin_episode(self, state: int) -> Any:
        if self._is_stale:
            self._agent, self._is_stale = self._source.build_agent(), False
            self._agent.set_hypothesis(*self._hypothesis)
        return self._agent.begin_episode(state)

    def observe_step(
        self, state: int, symbol: int, reward: float, terminated: bool, last: bool
    ) -> Any:
        self._check_new_steps()
        last |= self._is_stale
        action = self._agent.observe_step(state, symbol, reward, terminated, last)
        return None if last else action

    def learn_transition(self, transition: Transition) -> None:
        self._check_new_steps()

    def _check_new_steps(self) -> None:
        if message := self._source.check_new_steps():
            self._notify("world_changed", f"The environment differs from world_model: {message}")
            self._is_stale = True

    def get_policy(self) -> Policy:
        """Until a reward is seen, all policies tie, and that of the latest advice is chosen."""
        machine, advice = self._hypothesis
        has_rewards = self._dataset.reward.array.any() or any(x.reward for x in machine.edges)
        if advice and not has_rewards:
            return self._source.plan_machine(RewardMachine.from_dfa(advice[-1]))
        return self._agent.get_policy()

    def has_converged(self) -> bool:
        return not self._is_stale and self._agent.has_converged()

    def describe_convergence(self) -> str:
        return self._agent.describe_convergence()

    def pop_unrewarded_advice(self) -> Sequence[tuple[Dfa, Sequence[Label]]]:
        return self._agent.pop_unrewarded_advice()
