"""Chooses between the table and the other world models by their held-out predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from larl.agents.agent import Agent
from larl.agents.candidate import ModelCandidate
from larl.agents.factored.candidate import FactoredCandidate
from larl.agents.grid.candidate import GridCandidate, GridProbe
from larl.agents.memory import MemoryCandidate
from larl.agents.plan import PlanAgent, PlanConfig
from larl.agents.policy import Policy
from larl.arguments import require_type
from larl.automata import ZERO_MACHINE, Dfa, Label, RewardMachine
from larl.data.dataset import TransitionDataset
from larl.world_models.factored import FactoredModelConfig, list_features
from larl.world_models.grid import find_grid
from larl.world_models.grid.geometry import Geometry


@dataclass(frozen=True)
class SelectionConfig:
    first_comparison_step: int = 100
    comparison_growth: float = 1.4


class SelectingAgent(Agent):
    """The agent of `method="plan"`. It runs one model's agent at a time on the shared dataset.

    The observation space decides which candidates challenge the table. A comparison changes no
    action unless it replaces the agent, which ends the episode.
    """

    def __init__(
        self, dataset: TransitionDataset, gamma: float, seed: int, config: PlanConfig | None = None
    ) -> None:
        require_type("config", config, PlanConfig, "a PlanConfig")
        arguments = dataset, gamma, seed, config or PlanConfig()
        self._dataset, self._config = dataset, SelectionConfig()
        self._build_table_agent = partial(PlanAgent, *arguments)
        self._hypothesis: tuple[RewardMachine, Sequence[Dfa]] = ZERO_MACHINE, ()
        self._next_comparison_step: float = self._config.first_comparison_step
        self._candidates: list[ModelCandidate] = [MemoryCandidate(*arguments)]
        self._active: ModelCandidate | None = None
        """The candidate whose agent is running."""
        space, probe = dataset.observation_space, None
        if dataset.has_raw_observations and (codec := find_grid(space)):
            self._candidates.insert(0, grid := GridCandidate(*arguments, codec))
            probe = GridProbe(grid)
        elif dataset.has_raw_observations and (
            features := list_features(space, FactoredModelConfig.max_features)
        ):
            self._candidates.insert(0, FactoredCandidate(*arguments, features))
        self._agent: Agent = probe or self._build_table_agent()

    @property
    def world_model_kind(self) -> str:
        return getattr(self._agent, "world_model_kind", "tabular")

    @property
    def held_out_error(self) -> float | None:
        """None for a model that looks observations up."""
        return getattr(self._agent, "held_out_error", None)

    @property
    def grid_geometry(self) -> Geometry | None:
        """None unless the grid model is in use."""
        if not isinstance(self._active, GridCandidate):
            return None
        return self._active.model.require_dynamics().geometry

    def restore_policy(self, policy: Policy) -> None:
        for candidate in self._candidates:
            if agent := candidate.restore_agent(policy):
                self._agent, self._active = agent, candidate
                return
        if isinstance(self._agent, GridProbe) and self._agent.is_finished():
            self._agent = self._build_table_agent()

    def set_hypothesis(self, machine: RewardMachine, advice: Sequence[Dfa]) -> None:
        self._hypothesis = machine, advice
        self._agent.set_hypothesis(machine, advice)

    def begin_episode(self, state: int) -> Any:
        if isinstance(probe := self._agent, GridProbe):
            if agent := probe.build_grid_agent():
                self._replace_agent(agent, probe.candidate)
            elif probe.is_finished():
                self._replace_agent(self._build_table_agent())
        return self._agent.begin_episode(state)

    def observe_step(
        self, state: int, symbol: int, reward: float, terminated: bool, last: bool
    ) -> Any:
        agent = self._agent
        if self._dataset.steps >= self._next_comparison_step and not isinstance(agent, GridProbe):
            self._compare_models()
        if self._active and self._active.has_failed():
            self._replace_agent(self._build_table_agent())
        if agent is not self._agent:
            return None
        return agent.observe_step(state, symbol, reward, terminated, last)

    def get_policy(self) -> Policy:
        return self._agent.get_policy()

    def has_converged(self) -> bool:
        return self._agent.has_converged()

    def describe_convergence(self) -> str:
        return self._agent.describe_convergence()

    def pop_unrewarded_advice(self) -> Sequence[tuple[Dfa, Sequence[Label]]]:
        return self._agent.pop_unrewarded_advice()

    def _compare_models(self) -> None:
        growth, step_count = self._config.comparison_growth, self._dataset.steps
        self._next_comparison_step, first_step = growth * step_count, int(step_count / growth)
        if self._active:
            if self._active.is_worse_than_table(first_step):
                self._replace_agent(self._build_table_agent())
            return
        for candidate in self._candidates:
            if agent := candidate.challenge_table(self._hypothesis[0], first_step):
                self._replace_agent(agent, candidate)
                return

    def _replace_agent(self, agent: Agent, candidate: ModelCandidate | None = None) -> None:
        self._agent, config = agent, self._config
        self._active = None if isinstance(agent, GridProbe) else candidate
        self._next_comparison_step = max(
            config.comparison_growth * self._dataset.steps, config.first_comparison_step
        )
        agent.set_hypothesis(*self._hypothesis)
