"""The label sequences that an environment can produce."""

from collections.abc import Hashable, Iterable

from larl.automata.labels import Label, normalize_label


class Nfa:
    """Accepts the label sequence of every path from an initial state."""

    def __init__(
        self,
        initial: Iterable[Hashable],
        edges: Iterable[tuple[Hashable, Iterable[str], Hashable]],
    ) -> None:
        self.initial = tuple(dict.fromkeys(initial))
        self.edges = tuple(dict.fromkeys((a, normalize_label(label), b) for a, label, b in edges))
        self.outgoing: dict[Hashable, list[tuple[Label, Hashable]]] = {s: [] for s in self.initial}
        for source, label, target in self.edges:
            self.outgoing.setdefault(source, []).append((label, target))
            self.outgoing.setdefault(target, [])

    @classmethod
    def from_alphabet(cls, labels: Iterable[Iterable[str]]) -> Nfa:
        """Return the NFA that accepts every sequence over `labels`."""
        return cls([0], [(0, label, 0) for label in labels])

    def __len__(self) -> int:
        return len(self.outgoing)
