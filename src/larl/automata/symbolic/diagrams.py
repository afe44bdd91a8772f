"""Multi-terminal binary decision diagrams: canonical functions from labels to values."""

import sys
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import reduce
from typing import Any

from larl.automata.formula import Formula
from larl.errors import LarlError
from larl.limits import MAX_SYMBOLIC_WORK

type Node = int
type Nodes = tuple[Node, ...]

FALSE_NODE: Node = 0
TRUE_NODE: Node = 1
LEAF_LEVEL = sys.maxsize


class DiagramManager:
    """A unique table of reduced ordered diagrams whose leaves hold hashable values.

    A node tests the variable `level[node]`. No method recurses on variables, so there may be
    thousands.
    """

    def __init__(self, occurrences: Sequence[str], work_per_occurrence: int = 50) -> None:
        """`occurrences` lists the propositions of the input in text order, with duplicates."""
        # Ordering by first occurrence keeps related variables adjacent, and the diagrams small.
        self.names = list(dict.fromkeys(occurrences))
        self._level_of = {name: level for level, name in enumerate(self.names)}
        self.level: list[int] = []
        self.low: list[Node] = []
        self.high: list[Node] = []
        self.value: dict[Node, Any] = {}
        self._unique: dict[Hashable, Node] = {}
        self._ite_cache: dict[Nodes, Node] = {}
        # The budget grows with the input, so that only superlinear growth exhausts it.
        self._budget = MAX_SYMBOLIC_WORK + work_per_occurrence * len(occurrences)
        self.make_leaf(False)
        self.make_leaf(True)

    def charge_work(self, work: int) -> None:
        """Subtract `work` from the budget that bounds exponential growth."""
        self._budget -= work
        if self._budget < 0:
            raise LarlError(
                f"The formulas or automata exceed the limit of {MAX_SYMBOLIC_WORK:,} decision "
                "diagram operations. Simplify them, or give independent goals as separate advice."
            )

    def make_leaf(self, value: Hashable) -> Node:
        node = self._unique.get((type(value), value))
        if node is None:
            node = self._add_node((type(value), value), LEAF_LEVEL, FALSE_NODE, FALSE_NODE)
            self.value[node] = value
        return node

    def make_node(self, level: int, low: Node, high: Node) -> Node:
        """Return the node that is `high` where variable `level` is true, and `low` elsewhere."""
        if low == high:
            return low
        key = (level, low, high)
        return self._unique.get(key) or self._add_node(key, level, low, high)

    def _add_node(self, key: Hashable, level: int, low: Node, high: Node) -> Node:
        node = self._unique[key] = len(self.level)
        self.level.append(level)
        self.low.append(low)
        self.high.append(high)
        return node

    def compute_cofactors(self, nodes: Nodes) -> tuple[int, Nodes, Nodes]:
        """Return the top variable of `nodes`, and their negative and positive cofactors."""
        level = self.level
        top = min(map(level.__getitem__, nodes))
        lows, highs = list(nodes), list(nodes)
        for index, node in enumerate(nodes):
            if level[node] == top:
                lows[index], highs[index] = self.low[node], self.high[node]
        return top, tuple(lows), tuple(highs)

    def _combine_nodes(
        self, roots: Nodes, resolve: Callable[[Nodes], Node | None], computed: dict[Nodes, Node]
    ) -> Node:
        """Apply Shannon expansion until `resolve` returns a node, memoizing in `computed`."""
        stack: list[tuple[Nodes, tuple[int, Nodes, Nodes] | None]] = [(roots, None)]
        while stack:
            nodes, parts = stack.pop()
            if parts:
                computed[nodes] = self.make_node(parts[0], computed[parts[1]], computed[parts[2]])
            elif nodes not in computed:
                self.charge_work(1)
                if (result := resolve(nodes)) is not None:
                    computed[nodes] = result
                else:
                    parts = self.compute_cofactors(nodes)
                    stack += (nodes, parts), (parts[1], None), (parts[2], None)
        return computed[roots]

    def if_then_else(self, condition: Node, then: Node, otherwise: Node) -> Node:
        return self._combine_nodes((condition, then, otherwise), _resolve_ite, self._ite_cache)

    def apply_and(self, *nodes: Node) -> Node:
        return reduce(lambda a, b: self.if_then_else(b, a, FALSE_NODE), self._sort_bottom_up(nodes))

    def apply_or(self, *nodes: Node) -> Node:
        return reduce(lambda a, b: self.if_then_else(b, TRUE_NODE, a), self._sort_bottom_up(nodes))

    def _sort_bottom_up(self, nodes: Iterable[Node]) -> list[Node]:
        return sorted(nodes, key=self.level.__getitem__, reverse=True)

    def apply_operator(self, operator: str, operands: list[Node]) -> Node:
        match operator:
            case "!":
                return self.if_then_else(operands[0], FALSE_NODE, TRUE_NODE)
            case "->":
                return self.if_then_else(operands[0], operands[1], TRUE_NODE)
            case "&" | "true":
                return self.apply_and(TRUE_NODE, *operands)
            case "|" | "false":
                return self.apply_or(FALSE_NODE, *operands)
        raise ValueError(f"{operator} is not a propositional operator")

    def encode_guard(self, guard: Formula) -> Node:
        if guard.operator == "name":
            return self.make_node(self._level_of[guard.name], FALSE_NODE, TRUE_NODE)
        return self.apply_operator(guard.operator, list(map(self.encode_guard, guard.operands)))

    def apply_function(self, function: Callable[..., Hashable], *roots: Node) -> Node:
        """Return the diagram of `function` applied to the values of `roots`."""

        def resolve_leaves(nodes: Nodes) -> Node | None:
            if min(map(self.level.__getitem__, nodes)) != LEAF_LEVEL:
                return None
            return self.make_leaf(function(*map(self.value.__getitem__, nodes)))

        return self._combine_nodes(roots, resolve_leaves, {})

    def map_leaves(self, function: Callable[[Any], Hashable], root: Node) -> Node:
        """A faster `apply_function` for one root."""
        return self.replace_nodes(root, lambda leaf: self.make_leaf(function(self.value[leaf])))

    def replace_nodes(
        self, root: Node, replacement: Callable[[Node], Node], level: int = LEAF_LEVEL
    ) -> Node:
        """Apply `replacement` to each path's first node at or below `level`."""
        new: dict[Node, Node] = {}
        for node in reversed(self.list_nodes(root, level)):
            if self.level[node] >= level:
                new[node] = replacement(node)
            else:
                low, high = new[self.low[node]], new[self.high[node]]
                new[node] = self.make_node(self.level[node], low, high)
        return new[root]

    def list_nodes(self, root: Node, level: int = LEAF_LEVEL) -> list[Node]:
        """List the nodes from `root` to the first at or below `level`, in topological order."""
        nodes, seen = [root], {root}
        for node in nodes:
            if self.level[node] < level:
                for child in (self.high[node], self.low[node]):
                    if child not in seen:
                        seen.add(child)
                        nodes.append(child)
        self.charge_work(len(nodes) // 3)
        return sorted(nodes, key=self.level.__getitem__)

    def list_values(self, root: Node) -> list[Any]:
        """List the leaf values, in breadth-first order."""
        return [self.value[node] for node in self.list_nodes(root) if node in self.value]


def _resolve_ite(nodes: Nodes) -> Node | None:
    condition, then, otherwise = nodes
    if condition == TRUE_NODE or then == otherwise:
        return then
    if condition == FALSE_NODE:
        return otherwise
    return condition if then == TRUE_NODE and otherwise == FALSE_NODE else None
