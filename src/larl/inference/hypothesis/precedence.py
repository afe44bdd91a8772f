"""Learns a conjunction of precedence constraints by greedy set cover (Haussler's algorithm)."""

from collections.abc import Sequence
from typing import NamedTuple

from larl.automata import Dfa, Edge, Label, quote_name

type Spans = dict[str, tuple[int, int]]
"""The first and the last step on which each proposition held."""


class Precedence(NamedTuple):
    """`first` holds, and `second` holds at least `gap` steps later. `gap` is 0 or 1."""

    first: str
    second: str
    gap: int

    def is_satisfied(self, spans: Spans) -> bool:
        first, second = spans.get(self.first), spans.get(self.second)
        return first is not None and second is not None and first[0] + self.gap <= second[1]

    def to_dfa(self) -> Dfa:
        first, second = quote_name(self.first), quote_name(self.second)
        if first == second and not self.gap:
            return Dfa.milestones(first)
        shortcut = [] if self.gap else [Edge("start", f"{first} & {second}", "done")]
        return Dfa("start", ["done"], [*shortcut, *Dfa.milestones(first, second).edges])


def compute_spans(labels: Sequence[Label]) -> Spans:
    spans: Spans = {}
    for step, label in enumerate(labels):
        for name in label:
            spans[name] = spans[name][0] if name in spans else step, step
    return spans


def learn_precedences(
    positives: Sequence[Spans], negatives: Sequence[Spans]
) -> list[Precedence] | None:
    """Constraints that all `positives` satisfy, and that each of `negatives` violates; or None."""
    names = sorted(set(positives[0]).intersection(*positives))
    candidates = [Precedence(x, y, gap) for gap in (0, 1) for x in names for y in names]
    # Ties go to the weakest constraint.
    candidates.sort(key=lambda x: (x.gap, x.first != x.second))
    violations = {
        candidate: {k for k, spans in enumerate(negatives) if not candidate.is_satisfied(spans)}
        for candidate in candidates
        if all(map(candidate.is_satisfied, positives))
    }
    uncovered, selected = set(range(len(negatives))), []
    if uncovered.difference(*violations.values()):
        return None
    while uncovered:
        selected.append(max(violations, key=lambda x: len(violations[x] & uncovered)))
        uncovered -= violations[selected[-1]]
    return selected
