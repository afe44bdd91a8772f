"""A finite labelled MDP as tables, for the built-in environments and for exact evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from larl.automata import Label, Nfa


@dataclass(frozen=True, eq=False)
class LabeledMdp:
    """The true dynamics of a world whose observation is its state. No learner may see it.

    Each table is indexed by [state, action, outcome]; an unused outcome has probability 0.
    """

    targets: NDArray[np.int32]
    probabilities: NDArray[np.float64]
    symbols: NDArray[np.int32]
    """The outcome's label, as an index into `alphabet`."""
    alphabet: Sequence[Label]
    """Every label that can occur, the empty one first."""
    starts: Sequence[int]
    """An episode begins in one of these, drawn uniformly."""

    @property
    def states(self) -> int:
        return int(self.targets.shape[0])

    @property
    def actions(self) -> int:
        return int(self.targets.shape[1])

    def to_nfa(self) -> Nfa:
        """The label sequences that this world can produce (the paper's Lemma 8)."""
        possible = self.probabilities > 0
        transitions = np.stack(
            [np.nonzero(possible)[0], self.symbols[possible], self.targets[possible]]
        )
        edges = np.unique(transitions.T, axis=0).tolist()
        return Nfa(
            tuple(self.starts),
            tuple((source, self.alphabet[symbol], target) for source, symbol, target in edges),
        )
