"""`method="deep"`: planning on a learned model, with Stable-Baselines3 as the fallback."""

# ruff: noqa: E402
from larl.errors import require_extra

require_extra("stable_baselines3", "deep")
require_extra("safetensors", "deep")
require_extra("scipy", "deep")

from larl.agents.deep.agent import DeepAgent
from larl.agents.deep.config import DeepConfig
from larl.agents.deep.controller import SkillController
from larl.agents.deep.goals import GoalSet, TransitionBatch
from larl.agents.deep.planning.policy import PlanningPolicy
from larl.agents.deep.policy import DeepPolicy
from larl.agents.deep.policy_file import PolicyReader
from larl.agents.deep.selection import PolicySelector
from larl.agents.deep.trainer import Trainer

__all__ = [
    "DeepAgent",
    "DeepConfig",
    "DeepPolicy",
    "GoalSet",
    "PlanningPolicy",
    "PolicyReader",
    "PolicySelector",
    "SkillController",
    "Trainer",
    "TransitionBatch",
]
