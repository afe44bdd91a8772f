"""The world model for grids of categorical cells, and its planner."""

from larl.world_models.grid.cells import CellCodec, find_grid
from larl.world_models.grid.config import GridModelConfig
from larl.world_models.grid.goals import Goal, LabelSet
from larl.world_models.grid.model import GridWorldModel
from larl.world_models.grid.navigation import Navigator, PlannerConfig
from larl.world_models.grid.search_types import Objective
from larl.world_models.grid.tracking import GridState

__all__ = [
    "CellCodec",
    "Goal",
    "GridModelConfig",
    "GridState",
    "GridWorldModel",
    "LabelSet",
    "Navigator",
    "Objective",
    "PlannerConfig",
    "find_grid",
]
