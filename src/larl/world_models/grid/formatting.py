"""The rules of a grid model as text."""

from collections.abc import Iterator, Sequence
from typing import Any

from larl.world_models.grid.cells import UNKNOWN, Field
from larl.world_models.grid.dynamics import GridDynamics
from larl.world_models.grid.features import Feature
from larl.world_models.grid.geometry import Geometry, Motion
from larl.world_models.grid.tracking import LocalStep
from larl.world_models.rules import Condition, Effect, Leaf, iter_rules


def format_dynamics(dynamics: GridDynamics, actions: Sequence[Any]) -> str:
    return "\n".join(_RuleFormatter(dynamics, actions).iter_lines())


def format_cell(geometry: Geometry, code: int) -> str:
    """The values of a cell's channels, in their order."""
    fields = sorted(geometry.fields, key=lambda field: field.first_channel)
    return ",".join(geometry.codec.format_value(field, code & field.mask) for field in fields)


class _RuleFormatter:
    """Rules that change nothing and predict nothing are left out."""

    def __init__(self, dynamics: GridDynamics, actions: Sequence[Any]) -> None:
        self._dynamics, self._actions = dynamics, actions
        self._geometry, self._features = dynamics.geometry, dynamics.features

    def iter_lines(self) -> Iterator[str]:
        dynamics, after_step = self._dynamics, self._features.after_step
        yield self._format_geometry()
        for action, tree in enumerate(dynamics.action_rules):
            slip = 1 - dynamics.slip[action][action]
            yield f"action {self._actions[action]}" + (f" (slips {slip:.0%})" if slip else "")
            rules = [
                f"  {self._format_conditions(conditions, self._features.before_step)}: {effects}"
                for conditions, leaf in iter_rules(tree)
                if (effects := self._format_effects(leaf, self._geometry.motions[action]))
            ]
            yield from rules or ["  no effect"]
        for name, tree in sorted(dynamics.label_rules.items()):
            yield f"label {name}"
            for conditions, leaf in iter_rules(tree):
                if leaf.effects[0].values[0]:
                    yield f"  {self._format_conditions(conditions, after_step)}"
        for conditions, leaf in iter_rules(dynamics.outcome_rules):
            reward, termination = dynamics.summarize_outcomes(leaf)
            parts = [f"reward {reward:.3g}"] if reward else []
            parts += [_add_probability("termination", termination)] if termination else []
            if parts:
                yield f"{', '.join(parts)}\n  {self._format_conditions(conditions, after_step)}"

    def _format_geometry(self) -> str:
        geometry = self._geometry
        height, width = geometry.codec.shape[:2]
        parts = [f"Grid world model: a {height}x{width} view"]
        parts.append("a moving marker" if geometry.marker else f"agent at {geometry.origin}")
        if any(geometry.front):
            parts.append(f"facing {geometry.front}")
        if geometry.wraps:
            parts.append("toroidal")
        if geometry.occluded != UNKNOWN:
            parts.append(f"occluded cells are {format_cell(geometry, geometry.occluded)}")
        return ", ".join(parts)

    def _format_conditions(self, conditions: Sequence[Condition], features: list[Feature]) -> str:
        equal = {condition.feature for condition in conditions if condition.is_equal}
        parts = [
            self._format_condition(features[index], value, is_equal)
            for index, value, is_equal in conditions
            if is_equal or index not in equal
        ]
        return f"if {' and '.join(parts)}" if parts else "always"

    def _format_condition(self, feature: Feature, value: int, is_equal: bool) -> str:
        name = LocalStep._fields[feature.member]
        if name in ("flags", "moved"):
            if name == "flags":
                name = str(self._dynamics.flags[feature.mask.bit_length() - 1])
            return name if bool(value) == is_equal else f"not {name}"
        if feature.field is None:
            return f"action {'==' if is_equal else '!='} {self._actions[value]}"
        if feature.other is None:
            right = self._geometry.codec.format_value(feature.field, value)
        else:
            right = self._format_field(LocalStep._fields[feature.other], feature.field)
            is_equal = is_equal == bool(value)
        return f"{self._format_field(name, feature.field)} {'==' if is_equal else '!='} {right}"

    def _format_field(self, name: str, field: Field) -> str:
        if len(self._geometry.fields) == 1:
            return name
        first, count = field.first_channel, field.channel_count
        return f"{name}[{first}]" if count == 1 else f"{name}[{first}:{first + count}]"

    def _format_effects(self, leaf: Leaf, motion: Motion) -> str:
        texts = (self._format_effect(effect, motion) for effect in leaf.effects)
        pairs = zip(texts, leaf.probabilities, strict=True)
        return " | ".join(_add_probability(text, share) for text, share in pairs if text)

    def _format_effect(self, effect: Effect, motion: Motion) -> str:
        parts = []
        if effect.values[0]:
            parts.append(f"move {motion[1:]}" if motion.is_shift else f"turn {90 * motion.turns}")
        features = self._features
        for output, source, value, candidates in zip(
            features.outputs, effect.sources, effect.values, features.sources, strict=True
        ):
            if output.field is None or source == candidates[0]:
                continue
            if source is None:
                right = self._geometry.codec.format_value(output.field, value)
            else:
                member = features.before_step[source].member
                right = self._format_field(LocalStep._fields[member], output.field)
            name = LocalStep._fields[output.member].removeprefix("next_")
            parts.append(f"{self._format_field(name, output.field)} := {right}")
        return ", ".join(parts)


def _add_probability(text: str, probability: float) -> str:
    return text if probability == 1 else f"{text} ({probability:.0%})"
