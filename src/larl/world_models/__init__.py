"""Learned dynamics, independent of any reward machine, and planning on them."""

from larl.world_models.planning import Solution, run_value_iteration
from larl.world_models.product import ProductAutomaton
from larl.world_models.protocol import Outcome, WorldModel
from larl.world_models.transition_table import TransitionTable, tabulate_model

__all__ = [
    "Outcome",
    "ProductAutomaton",
    "Solution",
    "TransitionTable",
    "WorldModel",
    "run_value_iteration",
    "tabulate_model",
]
