"""Learns each state's edges from a transition table, as a decision list with short guards."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from larl.automata.covers import Literal, find_cover, list_literals, pack_bits
from larl.automata.formula import Cube, build_guard_from_cubes
from larl.automata.graph import Edge
from larl.automata.labels import EMPTY, Label
from larl.automata.tables import MachineTable

# The next row, the reward and the termination flag.
type Outcome = tuple[int, float, bool]
type Rules = list[tuple[Outcome, list[Cube]]]


def learn_edges(
    table: MachineTable, alphabet: Sequence[Label], known: NDArray[np.bool_], states: list[str]
) -> list[Edge]:
    """Return edges that agree with `table` on the `known` cells."""
    literals = list_literals(alphabet) if any(len(label) > 1 for label in alphabet) else None
    empty = [symbol for symbol, label in enumerate(alphabet) if not label]
    edges = []
    for row, state in enumerate(states):
        groups = _group_by_outcome(table, row, known[row])
        loops = groups.pop((row, 0.0, False), [])
        if literals is None:
            rules = _list_singleton_rules(groups, loops, alphabet)
        else:
            bitsets = {outcome: _make_bitset(symbols) for outcome, symbols in groups.items()}
            unseen_empty = _make_bitset([symbol for symbol in empty if not known[row, symbol]])
            rules = _learn_rules(bitsets, _make_bitset(loops), unseen_empty, literals)
        edges += [
            Edge(state, build_guard_from_cubes(cubes), states[target], reward, ends)
            for (target, reward, ends), cubes in rules
        ]
    return edges


def _group_by_outcome(
    table: MachineTable, row: int, known: NDArray[np.bool_]
) -> dict[Outcome, list[int]]:
    symbols = np.flatnonzero(known)
    cells = zip(*(array[row, symbols].tolist() for array in table), strict=True)
    groups: dict[Outcome, list[int]] = {}
    for symbol, (target, reward, ends) in zip(symbols.tolist(), cells, strict=True):
        groups.setdefault((row if ends else target, reward, ends), []).append(symbol)
    return groups


def _make_bitset(symbols: list[int]) -> int:
    mask = np.zeros(max(symbols, default=0) + 1, np.bool_)
    mask[symbols] = True
    return pack_bits(mask)


def _list_singleton_rules(
    groups: dict[Outcome, list[int]], loops: list[int], alphabet: Sequence[Label]
) -> Rules:
    """With one name per step, a guard lists names; the empty label's edge is the default."""
    named: Rules = []
    otherwise: Rules = []
    for outcome, symbols in groups.items():
        labels = [alphabet[symbol] for symbol in symbols]
        if EMPTY in labels:
            otherwise.append((outcome, [{name: False for s in loops for name in alphabet[s]}]))
        else:
            named.append((outcome, [{name: True} for name in sorted(EMPTY.union(*labels))]))
    return sorted(named, key=lambda rule: min(rule[1][0])) + otherwise


def _learn_rules(
    bitsets: dict[Outcome, int], loops: int, unseen_empty: int, literals: list[Literal]
) -> Rules:
    """Allow one more literal if that makes the unobserved empty label a self-loop."""
    rules = _learn_decision_list(bitsets, loops, literals)
    if unseen_empty and any(not any(cube.values()) for _, cubes in rules for cube in cubes):
        conservative = _learn_decision_list(bitsets, loops | unseen_empty, literals)
        if _count_rule_literals(conservative) <= _count_rule_literals(rules) + 1:
            return conservative
    return rules


def _learn_decision_list(bitsets: dict[Outcome, int], loops: int, literals: list[Literal]) -> Rules:
    """The shortest guards come first, since later ones need not exclude what those match."""
    remaining = loops + sum(bitsets.values())
    covers = {
        outcome: find_cover(on_set, remaining ^ on_set, literals)
        for outcome, on_set in bitsets.items()
    }
    rules: Rules = []
    for outcome in sorted(bitsets, key=lambda outcome: _count_literals(covers[outcome])):
        remaining ^= bitsets[outcome]
        cubes = covers[outcome]
        if rules and _count_literals(cubes) > 1:
            cubes = min(
                cubes, find_cover(bitsets[outcome], remaining, literals), key=_count_literals
            )
        rules.append((outcome, cubes))
    return rules


def _count_literals(cubes: list[Cube]) -> int:
    return sum(map(len, cubes))


def _count_rule_literals(rules: Rules) -> int:
    return sum(_count_literals(cubes) for _, cubes in rules)
