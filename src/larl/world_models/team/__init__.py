"""A team's world model: one graph for each agent, and the cause of each proposition."""

from larl.world_models.team.causes import Cause, CauseLearner, Condition
from larl.world_models.team.config import TeamModelConfig
from larl.world_models.team.local_model import LocalWorldModel

__all__ = ["Cause", "CauseLearner", "Condition", "LocalWorldModel", "TeamModelConfig"]
