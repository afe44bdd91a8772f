"""A log with one row per transition, as the columns of a dataset."""

from collections.abc import Callable
from reprlib import repr as abbreviate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from larl.automata import read_step_table
from larl.automata.logs.cells import is_missing
from larl.automata.logs.columns import Column, zip_columns
from larl.automata.logs.fields import ColumnMapping
from larl.automata.logs.step_table import StepTable, encode_labels
from larl.automata.reading import TableSource
from larl.data.labeling import LabelingFunction, LabelReader
from larl.data.observations import StateIndex
from larl.data.snapshot import DatasetSnapshot
from larl.data.values import freeze_value, thaw_node
from larl.errors import LarlError, check_limit
from larl.limits import MAX_ACTIONS
from larl.training.table_cells import BLANK_CELL, parse_action, parse_field

_REQUIRED_FIELDS = "observation", "action", "reward", "next_observation"
_MIN_CONTINUOUS_ROWS = 200


def read_table(
    source: TableSource, labels: LabelingFunction | None, columns: ColumnMapping | None
) -> tuple[DatasetSnapshot, list[Any]]:
    """The transitions, and the actions that they index."""
    table = read_step_table(source, columns, _REQUIRED_FIELDS)
    if not len(table):
        raise LarlError("The log has no rows. Give one row for each transition.")
    if not (table.has_field("terminated") or table.has_field("done")):
        table.parse_column("terminated", bool)  # Raises the error for a missing column.
    index = StateIndex()
    states, next_states = (
        _encode_field(table, field, columns, index.add_observation)
        for field in ("observation", "next_observation")
    )
    _check_continuity(table, states, next_states, index)
    action_indices, actions = _read_actions(
        table, columns, 2 * len(index) > len(table) >= _MIN_CONTINUOUS_ROWS
    )
    reset_steps = _find_reset_steps(table, action_indices, states, next_states)
    action_indices[reset_steps] = 0
    if labels is None:
        step_labels = table.get_labels()
    else:
        step_labels = _compute_labels(labels, index, actions, states, action_indices, next_states)
    alphabet, step_symbols = encode_labels(step_labels)
    if labels is not None:
        step_symbols[reset_steps] = 0
    states[reset_steps] = [index.add_alias(state) for state in states[reset_steps].tolist()]
    truncated = np.zeros(len(table), np.int8)
    truncated[table.bounds[1:] - 1] = table.get_last_flags("truncated") == 1
    arrays: dict[str, NDArray[Any]] = {
        "state": states, "action": action_indices, "next_state": next_states,
        "symbol": step_symbols, "reward": table.get_rewards(),
        "terminated": table.get_terminations().clip(0), "truncated": truncated,
        "info": np.zeros(len(table), np.int32), "bounds": table.bounds, "reset_steps": reset_steps,
    }  # fmt: skip
    stores = {"observations": index.nodes, "action_vectors": [], "infos": [freeze_value({})]}
    return DatasetSnapshot(arrays, alphabet, index.keys, index.layouts, stores), actions


def _encode_field(
    table: StepTable, field: str, columns: ColumnMapping | None, encode: Callable[[Any], int]
) -> NDArray[np.int32]:
    """A blank action is -1."""
    names = (columns or {}).get(field)
    column_count = 1 if isinstance(names, str | int | None) else len(names)

    def encode_cell(cell: Any) -> int:
        is_blank_action = field == "action" and is_missing(cell)
        return -1 if is_blank_action else encode(parse_field(cell, column_count))

    return table.parse_column(field, encode_cell).to_array(np.int32)


def _find_reset_steps(
    table: StepTable,
    actions: NDArray[np.int32],
    states: NDArray[np.int32],
    next_states: NDArray[np.int32],
) -> NDArray[np.int64]:
    """A first row with a blank action and one observation holds the label of `env.reset`."""
    steps = np.flatnonzero(actions < 0)
    is_reset = np.isin(steps, table.bounds) & (states[steps] == next_states[steps])
    if is_reset.all() and len(steps) and table.has_field("labels"):
        is_reset = table.get_labels().select_rows(steps).map_values(bool).to_array(np.bool_)
    if not is_reset.all():
        raise table.make_error(
            int(steps[is_reset.argmin()]), f"In the column 'action': {BLANK_CELL}"
        )
    return steps


def _check_continuity(
    table: StepTable, states: NDArray[np.int32], next_states: NDArray[np.int32], index: StateIndex
) -> None:
    is_broken = next_states[:-1] != states[1:]
    is_broken[table.bounds[1:-1] - 1] = False
    if is_broken.any():
        step = int(is_broken.argmax())
        found, expected = (thaw_node(index.nodes[x]) for x in (next_states[step], states[step + 1]))
        raise table.make_error(
            step,
            f"In the column 'next_observation': {abbreviate(found)} is not the 'observation' of "
            f"the episode's next row, which is {abbreviate(expected)}. Restore any missing rows; "
            "if the rows are shuffled, sort them or add a step column.",
        )


def _read_actions(
    table: StepTable, columns: ColumnMapping | None, is_continuous: bool
) -> tuple[NDArray[np.int32], list[Any]]:
    """Small integers are their own indices. Fractions need `is_continuous` observations."""
    index, has_fractions = StateIndex(), False

    def encode_action(value: Any) -> int:
        nonlocal has_fractions
        if is_continuous and isinstance(value, float | np.ndarray) and np.any(value % 1):
            has_fractions, code = True, index.add_observation(value)
        else:
            code = index.add_observation(parse_action(value))
        if not has_fractions:
            check_limit(len(index), MAX_ACTIONS, "The log", "distinct actions", "Use fewer.")
        if len(index.layouts) > 1:
            raise LarlError(f"{abbreviate(value)} has another shape than the earlier actions.")
        return code

    codes = _encode_field(table, "action", columns, encode_action)
    actions = list(map(thaw_node, index.nodes))
    if not actions:
        raise table.make_error(0, f"In the column 'action': {BLANK_CELL}")
    if has_fractions:
        return codes, [np.asarray(action, np.float64) for action in actions]
    if type(actions[0]) is int and 0 <= min(actions) <= max(actions) < MAX_ACTIONS:
        return np.array([*actions, -1], np.int32)[codes], list(range(max(actions) + 1))
    return codes, actions


def _compute_labels(
    function: LabelingFunction, index: StateIndex, actions: list[Any], *columns: NDArray[np.int32]
) -> Column:
    """A table has no `info`, so the function is called once for each distinct transition."""
    reader = LabelReader(function)

    def read_label(transition: tuple[int, int, int]) -> object:
        state, action, next_state = transition
        reader.begin_episode(thaw_node(index.nodes[state]), {})
        return reader.read_label(actions[action], thaw_node(index.nodes[next_state]), {})

    transitions = zip_columns([Column(list(range(codes.max() + 1)), codes) for codes in columns])
    return transitions.map_values(read_label)
