"""A team of agents that learns from one reward, and whose members act independently."""

from larl.agents.team.agent import TeamAgent
from larl.agents.team.config import TeamConfig
from larl.agents.team.policy import LocalPolicy, TeamPolicy

__all__ = ["LocalPolicy", "TeamAgent", "TeamConfig", "TeamPolicy"]
