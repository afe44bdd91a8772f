"""Decides when the memory world model replaces the table."""

from dataclasses import dataclass, replace

from larl.agents.agent import Agent
from larl.agents.candidate import ModelCandidate
from larl.agents.memory.agent import MemoryAgent, MemoryPolicy
from larl.agents.memory.config import MemoryAgentConfig
from larl.agents.policy import Policy
from larl.automata import ZERO_MACHINE, RewardMachine
from larl.world_models.memory import OutcomeTable, has_hidden_state


@dataclass
class MemoryCandidate(ModelCandidate):
    """Hidden state that the labels determine is left to the table's context flags."""

    def challenge_table(self, machine: RewardMachine, first_step: int) -> Agent | None:
        steps = OutcomeTable(self.dataset, MemoryAgentConfig().model)
        return self._build_agent(machine) if has_hidden_state(steps, machine) else None

    def restore_agent(self, policy: Policy) -> Agent | None:
        return self._build_agent(ZERO_MACHINE) if isinstance(policy, MemoryPolicy) else None

    def _build_agent(self, machine: RewardMachine) -> Agent:
        config = MemoryAgentConfig()
        config = replace(config, exploration=self.disable_strategies(config.exploration))
        return MemoryAgent(self.dataset, self.gamma, self.seed, machine, config)
