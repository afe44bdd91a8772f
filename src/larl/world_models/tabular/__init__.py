"""The count-based world model for finitely many states and actions."""

from larl.world_models.tabular.config import TabularModelConfig
from larl.world_models.tabular.contexts import select_context_flags
from larl.world_models.tabular.model import TabularWorldModel
from larl.world_models.tabular.noise_propositions import find_noise_propositions

__all__ = [
    "TabularModelConfig",
    "TabularWorldModel",
    "find_noise_propositions",
    "select_context_flags",
]
