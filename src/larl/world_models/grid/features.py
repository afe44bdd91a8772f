"""The categorical features that rules test, as masks over the members of a `LocalStep`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from larl.world_models.grid.cells import Field
from larl.world_models.grid.tracking import LocalStep
from larl.world_models.rules import IntArray


class Feature(NamedTuple):
    """The bits `mask` of one member or, with `other`, whether two members agree on them."""

    member: int
    mask: int
    field: Field | None = None
    other: int | None = None


class FeatureSet:
    """Lists are in order of preference, which decides between tests that fit equally well."""

    def __init__(self, fields: Sequence[Field], flag_count: int) -> None:
        member = LocalStep._fields.index

        def select_fields(name: str, other: int | None = None) -> list[Feature]:
            return [Feature(member(name), field.mask, field, other) for field in fields]

        self.fields = fields
        self.before_step = [
            *select_fields("target"),
            *select_fields("own"),
            *select_fields("target", member("own")),
            *(Feature(member("flags"), 1 << bit) for bit in range(flag_count)),
        ]
        """What the effect of an action depends on."""
        self.after_step = [
            *select_fields("next_own"),
            *select_fields("under"),
            *select_fields("faced"),
            Feature(member("action"), -1),
            Feature(member("moved"), 1),
            *self.before_step,
        ]
        """What labels, rewards and terminations depend on."""
        self.outputs = [
            Feature(member("moved"), 1),
            *select_fields("next_target"),
            *select_fields("next_own"),
        ]
        count = len(fields)
        self.sources: list[tuple[int, ...]] = [
            (),
            *((index, count + index) for index in range(count)),
            *((count + index, index) for index in range(count)),
        ]
        """For each of `outputs`, the indices in `before_step` that it may copy."""

    def join_outputs(self, outputs: Sequence[int]) -> tuple[int, int, int]:
        """`moved`, `next_target` and `next_own`, from the values of `self.outputs`."""
        middle = 1 + len(self.fields)
        return outputs[0], sum(outputs[1:middle]), sum(outputs[middle:])


def compute_values[T: (int, IntArray)](features: Sequence[Feature], step: Sequence[T]) -> list[T]:
    """The value of each feature, for one step or for columns of steps."""
    return [
        step[member] & mask if other is None else ((step[member] ^ step[other]) & mask == 0) * 1
        for member, mask, _, other in features
    ]


def tabulate_values(features: Sequence[Feature], steps: IntArray) -> IntArray:
    """One row of values for each row of `steps`."""
    return np.column_stack(compute_values(features, list(steps.T)))
