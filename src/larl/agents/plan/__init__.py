"""The default agent: it learns the world once, and plans on world x hypothesis."""

from larl.agents.plan.agent import PlanAgent, create_policy
from larl.agents.plan.config import PlanConfig

__all__ = ["PlanAgent", "PlanConfig", "create_policy"]
