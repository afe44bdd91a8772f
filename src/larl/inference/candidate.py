"""A machine that is consistent with the sample, and measures of its size."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from larl.automata import MachineTable, RewardMachine
from larl.automata.tables import make_self_loops


@dataclass(frozen=True)
class Candidate:
    """A symbolic candidate has `machine`, with guards; a tabular one may have `known` cells.

    `visited` marks the cells that the sample visits, its `outliers` excluded.
    """

    table: MachineTable
    outliers: tuple[int, ...]
    visited: NDArray[np.bool_]
    known: NDArray[np.bool_] | None = None
    machine: RewardMachine | None = None

    def __len__(self) -> int:
        return len(self.table.next)

    @cached_property
    def changes_state(self) -> NDArray[np.bool_]:
        return np.not_equal(self.table.next, make_self_loops(*self.table.next.shape))

    @cached_property
    def literal_count(self) -> int:
        """The literals in the guards; for a table, one for each cell with an effect."""
        if self.machine is not None:
            return sum(max(len(edge.when.list_propositions()), 1) for edge in self.machine.edges)
        return int((self.changes_state | (self.table.reward != 0) | self.table.ends).sum())

    @cached_property
    def description_length(self) -> float:
        """Nats to encode the targets and outputs of the visited cells.

        The codes are adaptive, so frequent choices, such as self-loops or a sink, are cheap.
        """
        table, visited, state_count = self.table, self.visited, len(self)
        targets = np.where(self.changes_state, table.next, state_count)[visited]
        target_counts = np.bincount(targets, minlength=state_count + 1)[None]
        outputs = np.unique((table.reward + 1j * table.ends)[visited], return_inverse=True)[1]
        output_counts = np.zeros((visited.shape[1], outputs.max(initial=0) + 1), np.intp)
        np.add.at(output_counts, (np.nonzero(visited)[1], outputs), 1)
        length = _compute_code_length(target_counts) + _compute_code_length(output_counts)
        return length - math.lgamma(state_count)  # The order of the states carries no information.


def _compute_code_length(counts: NDArray[np.intp]) -> float:
    """The Krichevsky-Trofimov code length of one sequence for each row of category counts."""
    prior = counts.shape[1] / 2
    totals = sum(math.lgamma(n + prior) - math.lgamma(prior) for n in counts.sum(axis=1).tolist())
    return totals - sum(
        math.lgamma(n + 0.5) - math.lgamma(0.5) for n in counts[counts > 0].tolist()
    )
