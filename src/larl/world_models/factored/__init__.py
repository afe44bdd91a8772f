"""A world model for observations that consist of several integer features."""

from larl.world_models.factored.conditionals import TableSizeError
from larl.world_models.factored.config import FactoredModelConfig, StructureConfig
from larl.world_models.factored.features import Feature, StateSpace, list_features, read_features
from larl.world_models.factored.model import FactoredWorldModel

__all__ = [
    "FactoredModelConfig",
    "FactoredWorldModel",
    "Feature",
    "StateSpace",
    "StructureConfig",
    "TableSizeError",
    "list_features",
    "read_features",
]
