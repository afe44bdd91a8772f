"""A grid model as a JSON document and arrays, without pickle."""

from typing import Any, TypedDict

import numpy as np
from pydantic import TypeAdapter

from larl.data.columnar import Arrays
from larl.world_models.grid.cells import GridLimits
from larl.world_models.grid.dynamics import GridDynamics
from larl.world_models.grid.features import Feature
from larl.world_models.grid.table import Column, StepTable
from larl.world_models.rules import RuleTree, iter_rules


class ModelDocument(TypedDict):
    dynamics: dict[str, Any]
    actions: list[Any]
    error_rate: float


def dump_model(
    dynamics: GridDynamics, table: StepTable, actions: list[Any], error_rate: float
) -> tuple[ModelDocument, Arrays]:
    document = ModelDocument(
        dynamics=TypeAdapter(GridDynamics).dump_python(dynamics, mode="json"),
        actions=np.array(actions).tolist(),
        error_rate=error_rate,
    )
    document["dynamics"]["alphabet"] = [sorted(label) for label in table.alphabet]
    return document, {"rows": table.rows, "rewards": table.rewards, "actions": np.array(actions)}


def parse_model(
    document: ModelDocument, arrays: Arrays, table: StepTable
) -> tuple[GridDynamics, list[Any]]:
    """Fills `table`. Raises ValueError for any index that compiled code could not trust."""
    dynamics = TypeAdapter(GridDynamics).validate_python(document["dynamics"])
    actions = document["actions"]
    if not actions or not {"rows", "rewards", "actions"} <= arrays.keys():
        raise ValueError("the model's actions or steps are missing")
    _check_dynamics(dynamics, len(actions))
    rows, rewards = arrays["rows"].astype(np.int64), arrays["rewards"].astype(np.float64)
    if rewards.ndim != 1 or rows.shape != (len(rewards), len(Column)):
        raise ValueError(f"the table of steps has the shape {rows.shape}")
    indices = rows[:, [Column.ACTION, Column.CHOSEN_ACTION, Column.SYMBOL]]
    if ((indices < 0) | (indices >= (len(actions), len(actions), len(dynamics.alphabet)))).any():
        raise ValueError("a step has an action or a label out of range")
    table.restore_rows(rows, rewards, map(frozenset, dynamics.alphabet))
    return dynamics, actions if type(actions[0]) is int else list(arrays["actions"])


def _check_dynamics(dynamics: GridDynamics, action_count: int) -> None:
    geometry, features = dynamics.geometry, dynamics.features
    max_side = 2 * GridLimits().max_side
    if not (
        all(
            0 <= at < side <= max_side
            for at, side in zip(geometry.origin, geometry.shape, strict=True)
        )
        and all(1 < side <= GridLimits().max_map_size for side in geometry.map_shape)
        and geometry.fields
        and any(motion.is_shift for motion in geometry.motions)
        and all(
            0 <= motion.turns < 4 and {*motion[1:]} <= {-1, 0, 1} for motion in geometry.motions
        )
    ):
        raise ValueError("the geometry is out of range")
    sizes = {len(geometry.motions), len(dynamics.action_rules), len(dynamics.slip)}
    if sizes | set(map(len, dynamics.slip)) != {action_count}:
        raise ValueError(f"the rules are not for {action_count} actions")
    sources = [{None, *candidates} for candidates in features.sources]
    for tree in dynamics.action_rules:
        _check_tree(tree, features.before_step, sources, {0: 2})
    for tree in dynamics.label_rules.values():
        _check_tree(tree, features.after_step, [{None}], {0: 2})
    bounds = {0: 2, 1: len(dynamics.reward_levels)}
    _check_tree(dynamics.outcome_rules, features.after_step, [{None}] * 2, bounds)


def _check_tree(
    tree: RuleTree, features: list[Feature], sources: list[set[int | None]], bounds: dict[int, int]
) -> None:
    """`bounds` limits the values of some outputs."""
    for conditions, leaf in iter_rules(tree):
        if not (
            all(0 <= condition.feature < len(features) for condition in conditions)
            and len(leaf.effects) == len(leaf.counts) > 0
            and min(leaf.counts) > 0
            and all(
                len(effect.values) == len(sources)
                and all(a in b for a, b in zip(effect.sources, sources, strict=True))
                and all(0 <= effect.values[output] < bound for output, bound in bounds.items())
                for effect in leaf.effects
            )
        ):
            raise ValueError("a rule has a feature or an effect out of range")
