"""The agent that plans on a learned memory of the labels."""

from larl.agents.memory.agent import MemoryAgent, MemoryPolicy
from larl.agents.memory.candidate import MemoryCandidate
from larl.agents.memory.config import MemoryAgentConfig

__all__ = ["MemoryAgent", "MemoryAgentConfig", "MemoryCandidate", "MemoryPolicy"]
