"""A world model for hidden random state, which the labels reveal and the agent must remember."""

from larl.world_models.memory.config import MemoryModelConfig
from larl.world_models.memory.model import MemoryWorldModel
from larl.world_models.memory.splits import Flag, OutcomeTable, has_hidden_state, select_flags

__all__ = [
    "Flag",
    "MemoryModelConfig",
    "MemoryWorldModel",
    "OutcomeTable",
    "has_hidden_state",
    "select_flags",
]
