"""The interface between model selection and a world model that may replace the table."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

from larl.agents.agent import Agent
from larl.agents.plan import PlanConfig
from larl.agents.policy import Policy
from larl.automata import RewardMachine
from larl.data.dataset import TransitionDataset
from larl.exploration import ExplorationConfig


@dataclass
class ModelCandidate(ABC):
    """Comparisons use the steps from `first_step` on, predicted before they were fitted."""

    dataset: TransitionDataset
    gamma: float
    seed: int
    plan_config: PlanConfig

    @abstractmethod
    def challenge_table(self, machine: RewardMachine, first_step: int) -> Agent | None:
        """This model's agent, if it predicts clearly better than the table."""

    def is_worse_than_table(self, first_step: int) -> bool:
        """Asked at each comparison while this model's agent runs."""
        return False

    def has_failed(self) -> bool:
        """Asked on each step while this model's agent runs. If true, the table takes over."""
        return False

    def restore_agent(self, policy: Policy) -> Agent | None:
        """This model's agent, if the resumed run was using it."""
        return None

    def disable_strategies(self, config: ExplorationConfig) -> ExplorationConfig:
        """A strategy that `plan_config` disables is disabled for every model."""
        return replace(config, disabled=self.plan_config.exploration.disabled)
