"""The agent for observations that consist of several integer features."""

from larl.agents.factored.agent import FactoredAgent
from larl.agents.factored.config import FactoredAgentConfig
from larl.agents.factored.policy import FactoredPolicy, build_factored_policy

__all__ = [
    "FactoredAgent",
    "FactoredAgentConfig",
    "FactoredPolicy",
    "build_factored_policy",
]
