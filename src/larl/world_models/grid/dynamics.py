"""Everything that the grid model has learned, as an immutable value that makes predictions."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from larl.automata import Label
from larl.world_models.grid.cells import UNKNOWN
from larl.world_models.grid.features import FeatureSet, compute_values
from larl.world_models.grid.flags import HistoryFlag, advance_flags
from larl.world_models.grid.geometry import IDENTITY, Geometry
from larl.world_models.grid.tracking import GridState, LocalStep
from larl.world_models.protocol import Outcome
from larl.world_models.rules import Leaf, Split, find_leaf, list_tested_features


@dataclass(frozen=True, eq=False)
class GridDynamics:
    geometry: Geometry
    flags: tuple[HistoryFlag, ...]
    action_rules: tuple[Leaf | Split, ...]
    """By action, from `features.before_step` to `features.outputs`."""
    label_rules: dict[str, Leaf | Split]
    """By proposition, from `features.after_step` to whether it holds."""
    outcome_rules: Leaf | Split
    """From `features.after_step` to termination and an index into `reward_levels`."""
    reward_levels: tuple[float, ...]
    """Values of the Markovian reward component. The first is that of a typical step."""
    slip: tuple[tuple[float, ...], ...]
    """By action, the probability that each action's effect takes place."""
    alphabet: tuple[tuple[str, ...], ...]
    """The labels observed."""

    @cached_property
    def features(self) -> FeatureSet:
        return FeatureSet(self.geometry.fields, len(self.flags))

    @cached_property
    def has_slip(self) -> bool:
        return any(row[action] < 1 for action, row in enumerate(self.slip))

    @cached_property
    def relevant_mask(self) -> int:
        """The bits of the fields whose values some action's effect depends on."""
        indices = {*list_tested_features(tree) for tree in self.action_rules}
        tested = (self.features.before_step[index] for index in indices)
        return sum({f.mask for f in tested if f.field is not None and f.other is None})

    def predict_effects(self, step: LocalStep) -> Iterator[tuple[float, tuple[int, int, int]]]:
        """Probabilities of (moved, next_target, next_own), from the members before the step."""
        values = compute_values(self.features.before_step, step)
        leaf = find_leaf(self.action_rules[step.action], values)
        for probability, effect in zip(leaf.probabilities, leaf.effects, strict=True):
            yield probability, self.features.join_outputs(effect.compute_outputs(values))

    def predict_label(self, step: LocalStep) -> Label:
        """The propositions that are more likely to hold than not."""
        values = compute_values(self.features.after_step, step)
        rules = self.label_rules.items()
        return frozenset(n for n, tree in rules if find_leaf(tree, values).effects[0].values[0])

    def predict_reward(self, step: LocalStep) -> tuple[float, float]:
        """The Markovian reward component, and the probability of termination."""
        values = compute_values(self.features.after_step, step)
        return self.summarize_outcomes(find_leaf(self.outcome_rules, values))

    def summarize_outcomes(self, leaf: Leaf) -> tuple[float, float]:
        """A leaf's mean reward and termination rate. An insignificant mean is the typical one."""
        typical = self.reward_levels[0]
        mean = square = termination = 0.0
        for probability, effect in zip(leaf.probabilities, leaf.effects, strict=True):
            deviation = self.reward_levels[effect.values[1]] - typical
            mean += probability * deviation
            square += probability * deviation**2
            termination += probability * effect.values[0]
        standard_error = math.sqrt(max(0.0, square - mean**2) / max(1, sum(leaf.counts)))
        return typical + (mean if abs(mean) > 3 * standard_error else 0.0), termination

    def predict_outcomes(self, state: GridState, action: int) -> list[Outcome[GridState]]:
        """Empty if `action` acts on a cell that is not in the map yet."""
        geometry, outcomes = self.geometry, []
        for actual, slip_probability in enumerate(self.slip[action]):
            if not slip_probability:
                continue
            position = state.locate_offset(geometry.targets[actual])
            target, motion = int(state.cells[position]), geometry.motions[actual]
            if target == UNKNOWN:
                return []
            step = LocalStep(actual, target, state.own, state.flags, *[UNKNOWN] * 5)
            for probability, (moved, next_target, next_own) in self.predict_effects(step):
                after = state.copy_state()
                after.apply_motion(motion if moved else IDENTITY)
                under = after.get_cell((0, 0))
                after.cells[position], after.own = next_target, next_own
                faced = after.get_cell(geometry.front) if any(geometry.front) else under
                step = step._replace(moved=moved, next_own=next_own, faced=faced, under=under)
                label = self.predict_label(step)
                after.flags = advance_flags(self.flags, state.flags, [label])
                outcomes.append(
                    Outcome(
                        slip_probability * probability, after, label, *self.predict_reward(step)
                    )
                )
        return outcomes
