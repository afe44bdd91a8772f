"""The memory of an episode: a reward machine run in parallel with two-state context flags."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from larl.automata import Label, RewardMachine, tabulate_product

type Records = NDArray[Any]

PRODUCT_EDGE = np.dtype(
    [("reward", np.float64), ("next", np.int32), ("context", np.int32), ("terminates", np.bool_)],
    align=True,
)


class ProductAutomaton:
    """`edges[product_state, event]`, where `product_state = machine_state * context_count + flags`.

    An event is the index of a label without its `ignored` propositions; event 0 is the empty label.
    """

    def __init__(
        self,
        machine: RewardMachine,
        flags: Sequence[RewardMachine] = (),
        ignored: frozenset[str] = frozenset(),
    ) -> None:
        self.machine = machine
        self.flags = tuple(flags)
        self.ignored = ignored
        self.context_count: int = 2 ** len(flags)
        self.labels: list[Label] = []
        self.event_of_label: dict[Label, int] = {}
        self.event_of_symbol: list[int] = []
        self.edges = np.zeros((len(machine) * self.context_count, 0), PRODUCT_EDGE)
        # The transpose of `edges` as lists, which Python indexes faster.
        self.edges_by_event: list[list[tuple[float, int, int, bool]]] = []

    def extend_alphabet(self, alphabet: Sequence[Label]) -> None:
        """Add a column for each label of `alphabet` that has none."""
        for label in alphabet[len(self.event_of_symbol) :]:
            event = self.event_of_label.setdefault(label - self.ignored, len(self.event_of_label))
            self.event_of_symbol.append(event)
        new_labels = list(self.event_of_label)[len(self.labels) :]
        if not new_labels:
            return
        self.labels += new_labels
        table = self.machine.table(new_labels)
        edges: Records = np.zeros((len(self.edges), len(new_labels)), PRODUCT_EDGE)
        edges["next"] = tabulate_product([self.machine, *self.flags], new_labels)
        edges["reward"] = table.reward.repeat(self.context_count, axis=0)
        edges["terminates"] = table.ends.repeat(self.context_count, axis=0)
        edges["context"] = np.arange(len(edges))[:, None] % self.context_count
        self.edges = np.concatenate([self.edges, edges], axis=1, dtype=PRODUCT_EDGE)
        self.edges_by_event += edges.T.tolist()

    @property
    def structure(self) -> tuple[bytes, bytes]:
        """Equal for automata that differ only in reward values, as noisy means do."""
        return self.edges["next"].tobytes(), self.edges["terminates"].tobytes()
