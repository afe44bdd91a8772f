"""One generator per family of clauses, numbered as in the paper's appendices B and E.

`Transitions[p][q]` is the variable d: a label takes state p to q. `States[p]` is a variable about
state p; the variables x, y, z and o all have that form.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

from larl.inference.sat.solver import Clause

type States = Sequence[int]
type Transitions = Sequence[States]


def encode_exactly_one(options: Sequence[int]) -> Iterator[Clause]:
    """Formula 1, for one state and label."""
    yield options
    yield from combinations([-option for option in options], 2)


def encode_exclusion(first: States, second: States) -> Iterator[Clause]:
    """Formula 2, for two rewards of one label. A state with no reward chosen outputs 0."""
    return ((-one, -other) for one, other in zip(first, second, strict=True))


def encode_initial_state(current: States) -> Iterator[Clause]:
    """Formula 3."""
    return ((x if state == 0 else -x,) for state, x in enumerate(current))


def encode_transition(
    current: States, transitions: Transitions, successor: States
) -> Iterator[Clause]:
    """Formula 4."""
    for x, row in zip(current, transitions, strict=True):
        for d, x_next in zip(row, successor, strict=True):
            yield -x, -d, x_next


def encode_implication(current: States, then: States, unless: Clause = ()) -> Iterator[Clause]:
    """Formula 5, with `then` the outputs; formulas 8 and 11, with `then` no positive reward."""
    return ((-x, o, *unless) for x, o in zip(current, then, strict=True))


def encode_nonterminal_transition(
    current: States, transitions: Transitions, ends: States, successor: States
) -> Iterator[Clause]:
    """Formulas 7 and 10. A terminating edge has no successor."""
    for y, row, ended in zip(current, transitions, ends, strict=True):
        for d, y_next in zip(row, successor, strict=True):
            yield -y, -d, ended, y_next


def encode_counter(literal: int, before: Sequence[int], after: Sequence[int]) -> Iterator[Clause]:
    """One column of a sequential counter: `after[k]` holds if more than k literals do."""
    yield -literal, after[0]
    yield from encode_implication(before, after)
    yield from encode_implication(before[:-1], after[1:], [-literal])


def encode_bfs_order(
    labels: Sequence[Transitions], size: int, variables: Callable[[int], list[int]]
) -> Iterator[Clause]:
    """Symmetry breaking: states are numbered in breadth-first order."""
    # reaches[p, q][k]: one of the first k + 1 labels takes p to q.
    reaches = {pair: variables(len(labels)) for pair in combinations(range(size), 2)}
    for (p, q), prefix_or in reaches.items():
        for k, transitions in enumerate(labels):
            yield from _encode_or(prefix_or[k], [transitions[p][q], *prefix_or[max(k - 1, 0) : k]])
    parent = {q: variables(q) for q in range(1, size)}
    for q, parents in parent.items():
        yield parents
        for p, is_parent in enumerate(parents):
            earlier = [reaches[other, q][-1] for other in range(p)]
            yield from _encode_or(-is_parent, [-reaches[p, q][-1], *earlier])
    for p, q in combinations(range(size - 1), 2):
        yield from ((-parent[q][p], -parent[q + 1][other]) for other in range(p))
        for k, transitions in enumerate(labels):
            yield -parent[q][p], -parent[q + 1][p], -transitions[p][q + 1], reaches[p, q][k]


def _encode_or(result: int, parts: list[int]) -> Iterator[Clause]:
    yield -result, *parts
    yield from ((-part, result) for part in parts)
