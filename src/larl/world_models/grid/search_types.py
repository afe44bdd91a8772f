"""The inputs and outputs of the compiled search."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

type Ints = NDArray[np.int64]
type Floats = NDArray[np.float64]
type Records = Any

NODE = np.dtype(
    [
        (name, np.int64)
        for name in (
            *("row", "column", "heading", "own", "state", "parent", "action", "target"),
            *("position", "next_target", "last_edit"),
        )
    ]
)
"""A search node. `action` led to it, and turned the cell at `position` into `next_target`.
`last_edit` is the nearest node on its path at which a cell changed, or -1."""


class Objective(IntEnum):
    """What the last step of a plan is for. It indexes `SearchQuery.surcharges`."""

    REWARD = 0
    PROGRESS = 1
    FRONTIER = 2
    NEW_SIGNATURE = 3
    NEW_CHANGE = 4
    NEW_TARGET = 5
    NEW_HISTORY = 6
    NONE = 7


class Key(IntEnum):
    """What a hash of a context covers, besides the action and the flags."""

    SIGNATURE = 0
    """The relevant fields of both cells, and the equalities between their fields."""
    TARGET = 1
    """The signature and the whole target cell."""
    HISTORY = 2
    """Both cells and the propositions observed in the episode."""
    TRIED = 3
    FAILED = 4


class RuleProgram(NamedTuple):
    """Rule trees as arrays by node."""

    tests: Ints
    """Member, other member, mask, value, and the next node if equal and if not. -1 in a leaf."""
    effects: Ints
    """First output, is uncertain; masks from target and own and a constant, for both cells."""
    outcomes: Floats
    """Reward above the typical one, and termination probability."""
    actions: Ints
    """Root node, turns, is a shift, target row and column."""
    outcome_root: int
    front: tuple[int, int]
    floor: int
    slip: Floats
    field_masks: Ints
    cell_mask: int
    relevant_mask: int


class GoalTable(NamedTuple):
    """An automaton by state and by index into `label_masks`, which is sorted."""

    label_roots: Ints
    label_masks: Ints
    next: Ints
    reward: Floats
    ends: NDArray[np.bool_]
    flags: Ints
    values: Floats
    max_value: float
    world_reward_weight: float
    termination_reward: float
    gamma: float


class SearchQuery(NamedTuple):
    cells: Ints
    start: tuple[int, ...]
    """Row, column, heading, the agent's cell and the automaton's state."""
    width: int
    """Novelty ignores earlier edits at 0, and edits of floor cells at 1."""
    surcharges: Floats
    max_risk_cost: float
    """The most that a predicted termination or penalty adds to the cost of an experiment."""
    radius_weight: float
    """The surcharge of a frontier per cell of distance from the first pose of the episode."""
    max_nodes: int
    lookahead_nodes: int
    """The most nodes to expand once an objective with `sufficient_surcharge` is in reach."""
    sufficient_surcharge: float
    tested_keys: Ints
    history_keys: Ints
    tried_keys: Ints
    """Of this episode, in which no experiment is repeated."""
    blocked_keys: Ints
    history_salt: int


EVALUATION = np.dtype(
    [("reward", np.float64), ("termination", np.float64), ("objective", np.int64)]
)
"""Of one action at the node that is being expanded."""
