"""LTLf formulas to DFAs, by progression.

A state is a Boolean function of obligations. The obligation `X f` is true if the trace has another
step and `f` holds from there. Reading a label replaces each obligation by the expansion law of its
formula. At the end of the trace every obligation is false.
"""

from collections.abc import Collection

from larl.automata.formula import Formula
from larl.automata.graph import TransitionGraph
from larl.automata.labels import TEMPORAL_OPERATORS
from larl.automata.parsing import parse_ltlf
from larl.automata.symbolic.construction import build_minimal_dfa
from larl.automata.symbolic.diagrams import FALSE_NODE, LEAF_LEVEL, TRUE_NODE, DiagramManager, Node

# G f is !F !f, and so on. The obligation of such a formula is stored as that of its negation.
_WEAK = frozenset({"WX", "G", "R"})


def translate_ltlf(text: str, propositions: Collection[str] = ()) -> TransitionGraph:
    formula = parse_ltlf(text, propositions)
    progression = _Progression(formula)
    initial = progression.encode_initial(formula)
    return build_minimal_dfa(
        progression.manager, initial, progression.encode_successors, progression.is_accepting
    )


class _Progression:
    """Propositions are the first variables of the diagrams, and obligations the rest."""

    def __init__(self, formula: Formula) -> None:
        self.manager = DiagramManager(formula.list_propositions())
        self._first_obligation = len(self.manager.names)
        self._obligations: dict[int, tuple[Formula, bool]] = {}
        self._variables: dict[tuple[Formula, bool], Node] = {}
        self._expansions: dict[Formula, Node] = {}
        self._progressed = {FALSE_NODE: FALSE_NODE, TRUE_NODE: TRUE_NODE}

    def encode_initial(self, formula: Formula) -> Node:
        """Return the initial state. On the empty trace, only G, R and WX hold."""
        if formula.operator == "name" or formula.operator in TEMPORAL_OPERATORS:
            return self._make_obligation(formula, formula.operator in _WEAK)
        return self.manager.apply_operator(
            formula.operator, list(map(self.encode_initial, formula.operands))
        )

    def is_accepting(self, state: Node) -> bool:
        while self.manager.level[state] != LEAF_LEVEL:
            state = self.manager.low[state]
        return state == TRUE_NODE

    def encode_successors(self, state: Node) -> Node:
        manager = self.manager
        stack = [state]
        while stack:
            if (node := stack.pop()) in self._progressed:
                continue
            formula, strong = self._obligations[manager.level[node]]
            children = manager.high[node], manager.low[node]
            if pending := [child for child in children if child not in self._progressed]:
                stack += node, *pending
                continue
            then, otherwise = (
                self._progressed[child] for child in children[:: 1 if strong else -1]
            )
            self._progressed[node] = manager.if_then_else(
                self._get_expansion(formula), then, otherwise
            )
        return manager.replace_nodes(
            self._progressed[state], manager.make_leaf, self._first_obligation
        )

    def _make_obligation(self, formula: Formula, weak: bool) -> Node:
        """Encode `X formula`, or `WX formula` if `weak`."""
        key = (formula, not weak)
        if key not in self._variables:
            # A new obligation goes above the older ones, so that successive states share nodes.
            level = LEAF_LEVEL - 1 - len(self._obligations)
            self._obligations[level] = key
            low, high = (TRUE_NODE, FALSE_NODE) if weak else (FALSE_NODE, TRUE_NODE)
            self._variables[key] = self.manager.make_node(level, low, high)
        return self._variables[key]

    def _get_expansion(self, formula: Formula) -> Node:
        """Return `formula` as a function of the current label and the obligations."""
        if formula not in self._expansions:
            self._expansions[formula] = self._expand_formula(formula)
        return self._expansions[formula]

    def _expand_formula(self, formula: Formula) -> Node:
        manager, operator = self.manager, formula.operator
        if operator == "name":
            return manager.encode_guard(formula)
        if operator in ("X", "WX"):
            return self._make_obligation(formula.operands[0], operator in _WEAK)
        if operator not in TEMPORAL_OPERATORS:
            return manager.apply_operator(
                operator, list(map(self._get_expansion, formula.operands))
            )
        later = self._make_obligation(formula, operator in _WEAK)
        *left, right = map(self._get_expansion, formula.operands)
        if operator in _WEAK:
            return manager.apply_and(right, manager.apply_or(later, *left))
        return manager.apply_or(right, manager.apply_and(later, *left))
