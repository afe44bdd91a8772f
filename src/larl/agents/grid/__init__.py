"""The agent and the policy that plan on the grid world model."""

from larl.agents.grid.agent import GridAgent
from larl.agents.grid.config import GridAgentConfig
from larl.agents.grid.policy import GridPolicy

__all__ = ["GridAgent", "GridAgentConfig", "GridPolicy"]
