"""The world model for grids of categorical cells."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np

from larl.automata import Label, RewardMachine
from larl.data.columnar import Arrays
from larl.data.dataset import TransitionDataset
from larl.errors import LarlError
from larl.world_models.grid.cells import UNKNOWN, CellCodec
from larl.world_models.grid.config import GridModelConfig
from larl.world_models.grid.dynamics import GridDynamics
from larl.world_models.grid.egomotion import estimate_geometry
from larl.world_models.grid.features import FeatureSet
from larl.world_models.grid.flags import advance_flags
from larl.world_models.grid.formatting import format_dynamics
from larl.world_models.grid.geometry import Geometry
from larl.world_models.grid.novelty import ContextCoverage
from larl.world_models.grid.storage import ModelDocument, dump_model, parse_model
from larl.world_models.grid.table import Column, StepTable
from larl.world_models.grid.tracking import GridState, LocalStep, MapTracker
from larl.world_models.protocol import Outcome


class GridWorldModel:
    """Ego-motion, a map and local rules. Actions are indices into `actions`.

    `fit_dataset` is incremental, and refits a rule tree only after it has mispredicted a step.
    Given another dataset, the model keeps its geometry and its steps, and adds the new ones.
    """

    def __init__(
        self, codec: CellCodec, actions: Sequence[Any], config: GridModelConfig | None = None
    ) -> None:
        self.codec, self.actions = codec, list(actions)
        self.config = config or GridModelConfig()
        self.table = StepTable(self.config)
        self.dynamics: GridDynamics | None = None
        """None until rigid motions explain the data. Each refit replaces it."""
        self.prediction_errors: dict[int, bool] = {}
        """By step of the dataset, whether the model ruled it out before being fitted to it."""
        self.error_rate = 0.0
        """A moving average of `prediction_errors`."""
        self._prediction_count = 0
        self._geometry: Geometry | None = None
        self._coverage: ContextCoverage | None = None
        self._dataset: TransitionDataset | None = None
        self._stale: set[Hashable] = set()
        self._refit_counts: Counter[Hashable] = Counter()
        self._next_refits: dict[Hashable, float] = {}

    def __str__(self) -> str:
        if self.dynamics is None:
            return "A grid world model that has not found how the view moves."
        return format_dynamics(self.dynamics, self.actions)

    @property
    def coverage(self) -> ContextCoverage:
        if self._coverage is None:
            self._coverage = ContextCoverage(self.require_dynamics(), self.table)
        return self._coverage

    def require_dynamics(self) -> GridDynamics:
        if self.dynamics is None:
            raise LarlError(
                "The grid world model is not fitted: no shift or rotation of the view explains "
                "its transitions. Train for more steps."
            )
        return self.dynamics

    def copy_model(self) -> GridWorldModel:
        """A model with the same rules and steps, on which further fits have no effect."""
        model = GridWorldModel(self.codec, self.actions, self.config)
        model.dynamics, model.error_rate = self.dynamics, self.error_rate
        model.table.restore_rows(self.table.rows, self.table.rewards, self.table.alphabet)
        return model

    def to_archive(self) -> tuple[ModelDocument, Arrays]:
        return dump_model(self.require_dynamics(), self.table, self.actions, self.error_rate)

    @classmethod
    def from_archive(cls, document: ModelDocument, arrays: Arrays) -> Self:
        table = StepTable(GridModelConfig())
        dynamics, actions = parse_model(document, arrays, table)
        model = cls(dynamics.geometry.codec, actions)
        model.dynamics, model.table, model.error_rate = dynamics, table, document["error_rate"]
        return model

    def encode_state(self, observation: Any, history: Sequence[Label]) -> GridState:
        """The state whose map holds only what `observation` shows."""
        dynamics = self.require_dynamics()
        state = MapTracker(dynamics.geometry, observation).state
        state.flags = advance_flags(dynamics.flags, 0, history)
        return state

    def predict_outcomes(self, state: GridState, action: int) -> Sequence[Outcome[GridState]]:
        return self.require_dynamics().predict_outcomes(state, action)

    def fit_dataset(
        self, dataset: TransitionDataset, machine: RewardMachine, is_tracking: bool = True
    ) -> None:
        """`is_tracking` says that a planner holds a map of the episode in progress."""
        if dataset is not self._dataset:
            self._dataset, self._first_row = dataset, self.table.row_count
            self._geometry = self.dynamics.geometry if self.dynamics else None
            self._next_geometry = self.config.min_steps_per_action * len(self.actions)
            self._read_count = self._subtracted_count = 0
            self._machine = machine
        # A new geometry invalidates the maps, so it waits for the end of the episode.
        may_change = not is_tracking or dataset.steps == dataset.finished_steps
        if may_change and self._next_geometry <= dataset.steps and not self._first_row:
            self._refit_geometry(dataset)
        if self._geometry is None:
            return
        if machine is not self._machine:
            self._machine, self._subtracted_count = machine, 0
        if self.dynamics is None:
            # The latest steps are held out from the first fit, to measure its errors.
            self._stale = {"flags", "outcomes", *range(len(self.actions))}
            step_count = math.ceil(self.config.first_fit_share * dataset.steps)
            self._fit_steps(dataset, self._geometry, step_count)
            self._next_refits.clear()
        self._fit_steps(dataset, self._geometry, dataset.steps)

    def _fit_steps(self, dataset: TransitionDataset, geometry: Geometry, step_count: int) -> None:
        while self._read_count < step_count:
            self._read_step(dataset, geometry)
        self._subtract_machine(dataset)
        if self._stale:
            self._refit_rules(geometry)

    def _refit_geometry(self, dataset: TransitionDataset) -> None:
        self._next_geometry = int(self.config.geometry_growth * dataset.steps)
        actions, count = dataset.action.array.copy(), self.config.geometry_steps_per_action
        actions[dataset.reset_steps.array] = -1
        samples = []
        for action in range(len(self.actions)):
            steps = np.flatnonzero(actions == action)
            samples.append(steps[:: 1 + len(steps) // count])
        steps = np.concatenate(samples)
        views, next_views = (
            np.array([self.codec.encode_view(dataset.get_observation(s)) for s in states.tolist()])
            for states in (dataset.state.array[steps], dataset.next_state.array[steps])
        )
        geometry = estimate_geometry(
            self.codec, views, actions[steps], next_views, len(self.actions), self.config
        )
        if geometry is not None and geometry != self._geometry:
            self.prediction_errors.clear()
            self._prediction_count = 0
            self._geometry, self.table = geometry, StepTable(self.config)
            self.dynamics = self._coverage = None
            self._read_count = self._subtracted_count = 0
            self._next_refits.clear()

    def _read_step(self, dataset: TransitionDataset, geometry: Geometry) -> None:
        index, dynamics, bounds = self._read_count, self.dynamics, dataset.bounds.array
        self._read_count += 1
        is_first = bool(bounds[np.searchsorted(bounds, index, "right") - 1] == index)
        if is_first:
            observation = dataset.get_observation(dataset.state.array[index])
            self._tracker = MapTracker(geometry, observation)
            self._labels: list[Label] = []
            self._covered: dict[tuple[int, int], int] = {}
        action, tracker = int(dataset.action.array[index]), self._tracker
        label = dataset.alphabet[dataset.symbol.array[index]]
        if is_first and index in dataset.reset_steps.array:
            step = LocalStep(action, UNKNOWN, 0, 0, 0, 0, UNKNOWN, UNKNOWN, UNKNOWN)
        else:
            observation = dataset.get_observation(dataset.next_state.array[index])
            step = tracker.track_step(action, observation)
        self.table.add_step(step, action, label, is_first, bool(dataset.terminated.array[index]))
        self._labels.append(label)
        self._read_uncovered_cells(step)
        if dynamics is None:
            return
        tracker.state.flags = advance_flags(dynamics.flags, step.flags, [label])
        if step.target == UNKNOWN:
            return
        next_target = step.target if step.moved else step.next_target
        self.coverage.add_context(step[: Column.MOVED], next_target)
        mask = geometry.cell_mask
        matches = [
            (moved, own) == (step.moved, step.next_own) and (moved or target == next_target & mask)
            for _, (moved, target, own) in dynamics.predict_effects(step)
        ]
        if not matches[0] or step.action != action:
            self._stale |= {action, "flags"}
        self._stale.update(("label", name) for name in dynamics.predict_label(step) ^ label)
        is_possible = any(matches) and dynamics.slip[action][step.action] > 0
        self.prediction_errors[index] = is_wrong = not is_possible or tracker.mismatch_count > 0
        self._prediction_count += 1
        weight = max(1 / self._prediction_count, 1 / self.config.error_window)
        self.error_rate += weight * (is_wrong - self.error_rate)

    def _read_uncovered_cells(self, step: LocalStep) -> None:
        """What entering a cell did to it shows only after the agent has left it."""
        state, rows = self._tracker.state, self.table.rows
        for position in self._tracker.select_visible(self._covered):
            row = rows[self._covered.pop(position)]
            row[Column.NEXT_TARGET] = code = int(state.cells[position])
            if self.dynamics is not None:
                entry = LocalStep(*row[: len(step)].tolist())
                if next(self.dynamics.predict_effects(entry))[1][1] != code:
                    self._stale.add(entry.action)
        if step.moved and step.next_target == UNKNOWN:
            self._covered[state.pose[:2]] = len(rows) - 1

    def _subtract_machine(self, dataset: TransitionDataset) -> None:
        """Take the machine's rewards out of the rows, and mask the rows where it has an output."""
        machine, table, dynamics = self._machine, self.table, self.dynamics
        if not self._subtracted_count:
            self._stale.add("outcomes")
            self._next_refits.pop("outcomes", None)
            self._machine_steps: dict[tuple[str, int], tuple[str, float, bool]] = {}
            self._idle_reward = machine.step(machine.initial, ())[1]
        first = self._subtracted_count
        rows = table.rows[self._first_row + first :]
        columns = rows[:, [Column.IS_FIRST, Column.SYMBOL, Column.TARGET]].tolist()
        for index, (is_first, symbol, target) in enumerate(columns):
            key = machine.initial if is_first else self._machine_state, symbol
            if key not in self._machine_steps:
                self._machine_steps[key] = machine.step(key[0], table.alphabet[symbol])
            self._machine_state: str
            self._machine_state, reward, ends = self._machine_steps[key]
            is_markovian = not ends and reward == self._idle_reward and target != UNKNOWN
            rows[index, Column.IS_MARKOVIAN] = is_markovian
            residual = dataset.reward.array[first + index] - reward
            table.rewards[self._first_row + first + index] = residual
            if dynamics is not None and is_markovian and "outcomes" not in self._stale:
                row = rows[index].tolist()
                mean, ends_probability = dynamics.predict_reward(
                    LocalStep(*row[: len(LocalStep._fields)])
                )
                error = abs(row[Column.TERMINATED] - ends_probability)
                if error or abs(mean - residual) > 1e-6 * abs(mean):
                    self._stale.add("outcomes")
        self._subtracted_count = self._read_count

    def _refit_rules(self, geometry: Geometry) -> None:
        table, old, config = self.table, self.dynamics, self.config
        due = {key for key in self._stale if self._next_refits.get(key, 0) <= table.row_count}
        if not due:
            return
        self._stale -= due
        for key in due:
            # Noise mispredicts for ever, so refits of one tree become rarer.
            self._refit_counts[key] += 1
            excess = max(0, self._refit_counts[key] - config.free_refits)
            self._next_refits[key] = table.row_count * (1 + config.refit_growth * excess)
        flags = table.fit_flags() if old is None or "flags" in due else old.flags
        if old is None or flags != old.flags:
            old = None
            self._tracker.state.flags = advance_flags(flags, 0, self._labels)
        features = FeatureSet(geometry.fields, len(flags))
        action_rules = tuple(
            old.action_rules[a] if old and a not in due else table.fit_action_rules(a, features)
            for a in range(len(self.actions))
        )
        label_rules = dict(old.label_rules if old else {})
        names = sorted({*label for label in table.alphabet})
        if stale_names := [n for n in names if n not in label_rules or ("label", n) in due]:
            label_rules |= table.fit_label_rules(stale_names, features)
        outcome_rules, reward_levels = (
            (old.outcome_rules, old.reward_levels)
            if old and "outcomes" not in due
            else table.fit_outcome_rules(features)
        )
        self.dynamics = GridDynamics(
            geometry, flags, action_rules, label_rules, outcome_rules, reward_levels,
            table.fit_slip(geometry.motions), tuple(tuple(sorted(n)) for n in table.alphabet),
        )  # fmt: skip
        if old is None or any(isinstance(key, int) for key in due):
            self._coverage = None
