"""Synthesis of factored guards from decision diagrams."""

from collections import Counter
from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import product
from math import prod
from typing import Any

from larl.automata.formula import (
    FALSE,
    TRUE,
    Cube,
    Guard,
    check_depth,
    make_conjunction,
    make_disjunction,
    make_literal,
)
from larl.automata.symbolic.diagrams import FALSE_NODE, LEAF_LEVEL, TRUE_NODE, DiagramManager, Node


def iter_cases(manager: DiagramManager, root: Node) -> Iterator[tuple[Any, Node]]:
    """Yield each leaf value, with the Boolean diagram of the labels that reach it."""
    nodes = manager.list_nodes(root)
    paths, parent = Counter({root: 1}), {}
    for node in nodes:
        if manager.level[node] != LEAF_LEVEL:
            for child in (manager.low[node], manager.high[node]):
                paths[child] += paths[node]
                parent[child] = node
        elif paths[node] == 1:
            # The usual case with many values; a pass over the diagram for each would be quadratic.
            yield manager.value[node], _encode_single_path(manager, node, parent)
        else:
            yield manager.value[node], _encode_indicator(manager, root, node)


def _encode_single_path(manager: DiagramManager, node: Node, parent: dict[Node, Node]) -> Node:
    path = TRUE_NODE
    while node in parent:
        ancestor = parent[node]
        low, high = (FALSE_NODE, path) if manager.high[ancestor] == node else (path, FALSE_NODE)
        node, path = ancestor, manager.make_node(manager.level[ancestor], low, high)
    return path


def _encode_indicator(manager: DiagramManager, root: Node, leaf: Node) -> Node:
    return manager.replace_nodes(root, lambda other: TRUE_NODE if other == leaf else FALSE_NODE)


class GuardSynthesizer:
    """Converts Boolean diagrams to guards, by disjoint AND/OR decomposition where it exists."""

    def __init__(self, manager: DiagramManager) -> None:
        self._manager = manager
        self._cache: dict[Node, tuple[Guard, int]] = {FALSE_NODE: (FALSE, 1), TRUE_NODE: (TRUE, 1)}

    def synthesize_guard(self, node: Node, depth: int = 0) -> Guard:
        check_depth(depth)
        if node not in self._cache:
            guard = self._factor_node(node, depth + 1)
            self._cache[node] = guard, len(guard.list_propositions())
        guard, length = self._cache[node]
        # Shared subformulas are printed in full, so each use counts.
        self._manager.charge_work(length // 4)
        return guard

    def _factor_node(self, node: Node, depth: int) -> Guard:
        split = self._find_dominator(node)
        if split is None:
            return self._expand_shannon(node, depth)
        parts, constant = [], split[1]
        # A cached remainder needs no further decomposition.
        while split and split[1] == constant:
            parts.append(self._extract_prefix(node, *split))
            node = split[0]
            split = None if node in self._cache else self._find_dominator(node)
        guards = [self.synthesize_guard(part, depth) for part in [*parts, node]]
        joined = make_conjunction(guards) if constant == FALSE_NODE else make_disjunction(guards)
        positive_first = sorted(joined.operands, key=lambda guard: guard.operator == "!")
        return Guard(joined.operator, tuple(positive_first))

    def _find_dominator(self, root: Node) -> tuple[Node, Node] | None:
        """Return a node that is on every path except those to one constant, and that constant.

        The diagram is then the conjunction or disjunction of the parts above and below the node.
        """
        manager = self._manager
        frontier, seen = [(manager.level[root], root)], {root}
        while frontier[0][0] != LEAF_LEVEL:
            _, node = heappop(frontier)
            manager.charge_work(1)
            for child in {manager.low[node], manager.high[node]} - seen:
                seen.add(child)
                heappush(frontier, (manager.level[child], child))
            if len(frontier) == 2 and frontier[0][0] != LEAF_LEVEL == frontier[1][0]:
                return frontier[0][1], frontier[1][1]
        return None

    def _extract_prefix(self, root: Node, dominator: Node, constant: Node) -> Node:
        identity = TRUE_NODE if constant == FALSE_NODE else FALSE_NODE
        level = self._manager.level[dominator]
        return self._manager.replace_nodes(root, lambda n: identity if n == dominator else n, level)

    def _expand_shannon(self, node: Node, depth: int) -> Guard:
        manager = self._manager
        name, low, high = manager.names[manager.level[node]], manager.low[node], manager.high[node]
        terms = []
        for value, part, other in ((True, high, low), (False, low, high)):
            if part != FALSE_NODE:
                implies_other = manager.if_then_else(part, other, TRUE_NODE) == TRUE_NODE
                test = TRUE if implies_other else make_literal(name, value)
                terms.append(make_conjunction([test, self.synthesize_guard(part, depth)]))
        return make_disjunction(terms)


def compute_dnf(manager: DiagramManager, condition: Node) -> list[Cube]:
    """Return `condition` in disjunctive normal form."""

    def expand_guard(guard: Guard) -> list[Cube]:
        if guard.operator in ("name", "!"):
            return [{guard.list_propositions()[0]: guard.operator == "name"}]
        parts = list(map(expand_guard, guard.operands))
        if guard.operator in ("|", "false"):
            return [*part for part in parts]
        manager.charge_work(prod(map(len, parts)) * len(parts))
        return [{**cube for cube in cubes} for cubes in product(*parts)]

    return expand_guard(GuardSynthesizer(manager).synthesize_guard(condition))
