"""A log's rows as steps: assigned to fields, grouped by episode and in time order."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from larl.automata.labels import EMPTY, Label, check_proposition_count
from larl.automata.logs.cells import find_ambiguous_number, parse_flag, parse_number
from larl.automata.logs.columns import Column, RawTable
from larl.automata.logs.fields import Schema
from larl.automata.logs.label_columns import find_label_columns, parse_labels
from larl.automata.logs.ordering import order_steps
from larl.automata.logs.rows import RowSelection
from larl.automata.sample import UNKNOWN, Alphabet, Sample, check_step_count
from larl.errors import LarlError


def encode_labels(labels: Column) -> tuple[list[Label], NDArray[np.int32]]:
    """The alphabet, which starts with the empty label, and each row's index into it."""
    alphabet = Alphabet()
    symbols = np.array([alphabet[label] for label in labels.values], np.int32)
    check_proposition_count(len(EMPTY.union(*alphabet)))
    return list(alphabet), symbols[labels.codes]


class StepTable:
    """Episode i is the steps from `bounds[i]` up to `bounds[i + 1]`, as in a `Sample`."""

    def __init__(self, raw: RawTable, schema: Schema) -> None:
        self._rows, self.bounds = order_steps(RowSelection.from_table(raw, schema))
        check_step_count(len(self))

    def __len__(self) -> int:
        return int(self.bounds[-1])

    def has_field(self, field: str) -> bool:
        if field == "labels":
            return bool(find_label_columns(self._rows))
        return field in self._rows.fields

    def parse_column(self, field: str, convert: Callable[[Any], Any]) -> Column:
        """Apply `convert` to each distinct cell, and add the row to a `LarlError` that it raises.

        A CSV cell is a string. A field with several columns has a tuple of cells.
        """
        return self._rows.convert_column(self._rows.get_field(field), convert, field)

    def make_error(self, step: int, cause: str) -> LarlError:
        """Return an error that names the source, and the line or row of `step`."""
        return self._rows.make_error(step, cause)

    def get_labels(self) -> Column:
        return parse_labels(self._rows)

    def get_rewards(self) -> NDArray[np.float64]:
        cells = self._rows.get_field("reward")
        rewards = self._rows.convert_column(cells, parse_number, "reward")
        code = find_ambiguous_number(cells.values, self._rows.raw.decimal_mark)
        if code is not None:
            raise self._rows.make_error(
                cells.find_row(code),
                f"The reward {cells.values[code].strip()} could be a decimal or thousands. "
                "Save rewards without thousands separators, and with one kind of decimal mark.",
            )
        return rewards.to_array(np.float64)

    def get_terminations(self) -> NDArray[np.int8]:
        """Return 1 where a step terminated its episode, else 0, or `UNKNOWN` on a last step."""
        terminated, truncated, done = map(self.get_last_flags, ("terminated", "truncated", "done"))
        if "terminated" not in self._rows.fields:
            terminated = np.where(truncated == 1, 0, done)
            if "done" in self._rows.fields and "truncated" not in self._rows.fields:
                terminated[(done == 1) & self._find_possible_truncations()] = UNKNOWN
        flags = np.zeros(len(self), np.int8)
        flags[self.bounds[1:] - 1] = terminated
        return flags

    def to_sample(self) -> Sample:
        alphabet, symbols = encode_labels(self.get_labels())
        terminations = self.get_terminations()
        return Sample(alphabet, symbols, self.get_rewards(), terminations, self.bounds)

    def get_last_flags(self, field: str) -> NDArray[np.int8]:
        """Return each episode's last flag as 1, 0 or `UNKNOWN`. No earlier step may have a 1."""
        last_steps = self.bounds[1:] - 1
        if field not in self._rows.fields:
            return np.full(len(last_steps), UNKNOWN, np.int8)
        column = self.parse_column(field, parse_flag)
        flags = column.map_values(lambda flag: UNKNOWN if flag is None else flag).to_array(np.int8)
        early_steps = np.setdiff1d(np.flatnonzero(flags == 1), last_steps)
        if len(early_steps):
            raise self._rows.make_error(
                early_steps[0] + 1,
                f"The episode continues after a row marked as {field}. Mark only its last row, "
                "give each episode its own number, and sort the rows oldest first.",
            )
        last_flags: NDArray[np.int8] = flags[last_steps]
        return last_flags

    def _find_possible_truncations(self) -> NDArray[np.bool_]:
        """`done` also marks a time limit, which truncates the longest episodes on an ordinary step.

        A step is ordinary if its label and reward also occur before the end of some episode, or if
        its label is empty.
        """
        lengths, last_steps = np.diff(self.bounds), self.bounds[1:] - 1
        is_longest: NDArray[np.bool_] = lengths == lengths.max(initial=0)
        if not self.has_field("labels"):
            return is_longest
        labels, rewards = self.get_labels(), self.parse_column("reward", parse_number)
        outputs = labels.codes.astype(np.int64) * len(rewards.values) + rewards.codes
        is_ordinary = np.isin(outputs[last_steps], np.delete(outputs, last_steps))
        is_empty = labels.map_values(lambda label: not label).to_array(np.bool_)[last_steps]
        is_longest &= is_ordinary | is_empty
        return is_longest
