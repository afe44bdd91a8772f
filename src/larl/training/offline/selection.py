"""Selects the world model for a log."""

import numpy as np

from larl.errors import LarlError
from larl.training.offline.config import OfflineConfig
from larl.training.offline.logs import Log
from larl.training.offline.planner import OfflinePlanner
from larl.training.offline.tabular import TabularPlanner
from larl.training.transfer.snapshots import create_dataset, select_steps
from larl.world_models.held_out import find_tabular_errors
from larl.worlds.diagnosis import find_tabular_obstacle
lazy from larl.training.offline.factored import fit_factored_planner
lazy from larl.training.offline.grid import fit_grid_planner
lazy from larl.training.offline.neural import NeuralPlanner


def select_planner(log: Log, gamma: float, seed: int, config: OfflineConfig) -> OfflinePlanner:
    """The tabular planner, unless new transitions keep occurring and another model applies."""
    dataset = log.dataset
    if len(dataset.alphabet) == 1:
        raise LarlError(
            f"All {dataset.steps:,} steps of the log have the empty label, so no reward machine "
            "can be inferred. Fill the column 'labels', or pass labels=function."
        )
    if log.is_continuous or any(np.asarray(x).dtype.kind == "f" for x in dataset.actions):
        return NeuralPlanner(dataset, log.space_pair, gamma, seed, config)
    planner = TabularPlanner(dataset, gamma, config)
    steps = np.arange(min(dataset.steps, config.max_structure_steps))
    prefix = create_dataset(select_steps(dataset.create_snapshot(), steps), dataset.actions)
    error_rate = find_tabular_errors(prefix)[len(steps) // 2 :].mean()
    if dataset.has_raw_observations and error_rate >= config.min_tabular_error_rate:
        if grid_planner := fit_grid_planner(dataset, prefix, gamma, config):
            return grid_planner
        planner = fit_factored_planner(dataset, prefix, gamma, config) or planner
    if find_tabular_obstacle(planner.dataset):
        return NeuralPlanner(dataset, log.space_pair, gamma, seed, config)
    return planner
