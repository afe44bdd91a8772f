"""Pessimistic planning on the grid world model, for a log whose layouts do not recur."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from larl.agents.grid import GridPolicy
from larl.automata import EMPTY, ZERO_MACHINE
from larl.data.dataset import TransitionDataset
from larl.training.offline.config import OfflineConfig
from larl.training.offline.grid_simulation import LayoutSimulator, bootstrap_value
from larl.training.offline.inference import OfflineHypothesis
from larl.training.offline.planner import compute_failure_value
from larl.training.offline.reward_trend import RewardTrend
from larl.training.offline.spaces import infer_space
from larl.world_models.grid import GridWorldModel, find_grid
from larl.world_models.grid.cells import UNKNOWN
from larl.world_models.grid.dynamics import GridDynamics
from larl.world_models.grid.table import Column
from larl.world_models.held_out import find_tabular_errors
from larl.world_models.rules import Effect, Leaf, RuleTree, Split


@dataclass
class GridPlanner:
    """A state-action pair is a kind of cell, and an action other than a turn that acts on it."""

    dataset: TransitionDataset
    prefix: TransitionDataset
    """The part of the log that `model` was fitted to."""
    model: GridWorldModel
    gamma: float
    config: OfflineConfig

    def plan_policy(self, hypothesis: OfflineHypothesis) -> GridPolicy:
        machine, dataset = hypothesis.hypotheses.machine, self.prefix
        self.model.fit_dataset(dataset, machine)
        model, dynamics = self.model.copy_model(), self.model.require_dynamics()
        step_cost = min(0.0, machine.step(machine.initial, EMPTY)[1] + dynamics.reward_levels[0])
        self._failure_value = compute_failure_value(dataset, step_cost, self.gamma)
        # The rules may predict a rewarded label for an unsupported step, which is canceled too.
        penalty = self._failure_value - max(0.0, float(dataset.reward.array.max()))
        model.dynamics = _add_failures(dynamics, self._list_targets(), penalty)
        self._reward_error = RewardTrend.from_hypothesis(hypothesis).relative_error
        self._policy = GridPolicy(model, machine, self.gamma)
        return self._policy

    def estimate_value(self, rng: np.random.Generator) -> tuple[float, tuple[float, float]]:
        rollouts = LayoutSimulator(self._policy, self.prefix, self.config).simulate_layouts(rng)
        errors = list(self.model.prediction_errors.values())
        return bootstrap_value(
            rollouts, errors, self._failure_value, self._reward_error, self.config, rng
        )

    def measure_coverage(self) -> float:
        geometry, targets = self.model.require_dynamics().geometry, self._list_targets().values()
        states = np.unique(self.prefix.next_state.array).tolist()
        views = np.array([geometry.encode_view(self.prefix.get_observation(x)) for x in states])
        codes = np.unique(np.delete(views, geometry.origin_index, axis=1)) & geometry.cell_mask
        seen = set(codes.tolist()).union(*targets) - {geometry.occluded, geometry.cell_mask}
        return sum(len(each & seen) for each in targets) / (len(seen) * len(targets))

    def _list_targets(self) -> dict[int, set[int]]:
        """By action other than a turn, the cells that the log shows it on."""
        geometry, rows = self.model.require_dynamics().geometry, self.model.table.rows
        rows = rows[rows[:, Column.TARGET] != UNKNOWN]
        targets = rows[:, Column.TARGET] & geometry.cell_mask
        return {
            action: set(targets[rows[:, Column.ACTION] == action].tolist())
            for action, motion in enumerate(geometry.motions)
            if not motion.turns
        }


def _add_failures(
    dynamics: GridDynamics, targets: dict[int, set[int]], penalty: float
) -> GridDynamics:
    """Dynamics in which an action terminates with `penalty` on any cell but its `targets`."""
    features, levels = dynamics.features.after_step, dynamics.reward_levels
    failure = Leaf((Effect((None, None), (1, len(levels))),), (1,))

    def match_cells(codes: Collection[int], indices: Sequence[int]) -> RuleTree:
        if not indices:
            return dynamics.outcome_rules
        tree: RuleTree = failure
        mask = features[indices[0]].mask
        for value in sorted({code & mask for code in codes}, reverse=True):
            matching = [code for code in codes if code & mask == value]
            tree = Split(indices[0], value, match_cells(matching, indices[1:]), tree)
        return tree

    members = [feature.member if feature.other is None else None for feature in features]
    fields = [index for index, member in enumerate(members) if member == Column.TARGET]
    rules = dynamics.outcome_rules
    for action, codes in targets.items():
        rules = Split(members.index(Column.ACTION), action, match_cells(codes, fields), rules)
    return replace(dynamics, outcome_rules=rules, reward_levels=(*levels, levels[0] + penalty))


def fit_grid_planner(
    dataset: TransitionDataset, prefix: TransitionDataset, gamma: float, config: OfflineConfig
) -> GridPlanner | None:
    """None unless the grid model has under half the held-out errors of a table on `prefix`."""
    if find_grid(infer_space([prefix.get_observation(0)])) is None:
        return None
    states = np.union1d(prefix.state.array, prefix.next_state.array).tolist()
    if (codec := find_grid(infer_space(list(map(prefix.get_observation, states))))) is None:
        return None
    model = GridWorldModel(codec, prefix.actions)
    model.fit_dataset(prefix, ZERO_MACHINE)
    errors = model.prediction_errors
    is_better = 2 * sum(errors.values()) < find_tabular_errors(prefix)[list(errors)].sum()
    return GridPlanner(dataset, prefix, model, gamma, config) if is_better else None
