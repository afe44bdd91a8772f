"""The reward machine text format, in two dialects.

Icarte's lists terminal states on line 2; an edge into one terminates the episode, as does a label
that matches no edge. In AdvisoRL's, an edge with reward 1 terminates, and such a label is ignored.
"""

import re
from collections import Counter
from itertools import count
from reprlib import repr as abbreviate
from typing import Literal

from larl.automata.formula import TRUE, Cube
from larl.automata.graph import Edge, TransitionGraph
from larl.automata.labels import quote_name
from larl.automata.lines import make_line_error
from larl.automata.parsing import parse_guard
from larl.automata.rewards import simplify_number
from larl.automata.symbolic.diagrams import DiagramManager
from larl.automata.symbolic.partitions import find_reachable
from larl.automata.symbolic.synthesis import compute_dnf, iter_cases
from larl.automata.symbolic.transitions import (
    Transition,
    create_manager,
    encode_transitions,
    find_matched_edges,
)
from larl.automata.tokens import list_keywords
from larl.errors import LarlError

Dialect = Literal["icarte", "advisorl"]
# A state, or None for the terminal one, and the index of its copy.
type _StateCopy = tuple[str | None, int]

_STATE = r"-?[0-9]{1,18}"
_NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_COMMENT = r"\s*(?:#.*)?"
INITIAL = re.compile(rf"({_STATE}){_COMMENT}")
_TERMINALS = re.compile(rf"\[\s*((?:{_STATE}\s*(?:,\s*|(?=\])))*)\]{_COMMENT}")
_EDGE = re.compile(
    rf"""\(\s*({_STATE})\s*,\s*({_STATE})\s*,\s*('[^']*'|"[^"]*")\s*,"""
    rf"\s*ConstantRewardFunction\s*\(\s*({_NUMBER})\s*\)\s*\){_COMMENT}"
)


def parse_machine(text: str) -> TransitionGraph:
    """Lines are matched against patterns; none is ever evaluated."""
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1)]
    (number, first), *rest = [(n, line) for n, line in lines if line and line[0] != "#"]
    start = INITIAL.fullmatch(first)
    if not start:
        raise make_line_error(
            number, f"Expected the initial state, a number, not {abbreviate(first)}."
        )
    terminals = None
    if rest and (listed := _TERMINALS.fullmatch(rest[0][1])):
        terminals, rest = {str(int(s)) for s in re.findall(_STATE, listed[1])}, rest[1:]
    edges = [_parse_edge(number, line, terminals) for number, line in rest]
    machine = TransitionGraph(str(int(start[1])), edges)
    return _remove_unreachable_states(
        machine if terminals is None else _add_default_termination(machine)
    )


def _parse_edge(number: int, line: str, terminals: set[str] | None) -> Edge:
    match = _EDGE.fullmatch(line)
    if not match:
        raise make_line_error(
            number,
            f"Expected an edge such as (0,1,'a&!b',ConstantRewardFunction(1)), not {line[:80]!r}. "
            "Only constant rewards can be read.",
        )
    source, target, reward = str(int(match[1])), str(int(match[2])), float(match[4])
    ends = reward == 1 if terminals is None else target in terminals
    guard = match[3][1:-1]
    names = set(list_keywords(guard)) - {"True", "False"}  # The format has no other keyword.
    try:
        return Edge(source, parse_guard(guard, names), target, reward, ends)
    except LarlError as error:
        raise make_line_error(number, error) from None


def _add_default_termination(machine: TransitionGraph) -> TransitionGraph:
    manager, edges = create_manager(machine), []
    for state, outgoing in machine.outgoing.items():
        edges += outgoing
        if None in find_matched_edges(manager, outgoing):
            edges.append(Edge(state, TRUE, ends=True))
    return TransitionGraph(machine.initial, edges)


def _remove_unreachable_states(machine: TransitionGraph) -> TransitionGraph:
    """Termination is an output of an edge, so the file's terminal states are unreachable."""
    successors = {s: [edge.next_state for edge in edges] for s, edges in machine.outgoing.items()}
    reachable = find_reachable(machine.initial, successors)
    return TransitionGraph(
        machine.initial, [edge for edge in machine.edges if edge.source in reachable]
    )


def format_machine(machine: TransitionGraph, dialect: Dialect) -> str:
    """Write a machine that the format's original readers interpret as larl does.

    They evaluate guards in disjunctive normal form, and keep one edge per pair of states. So the
    guards are made disjoint, and each parallel edge leads to its own copy of the target state.
    """
    if dialect not in ("icarte", "advisorl"):
        raise LarlError(f"The dialect is 'icarte' or 'advisorl', not {abbreviate(dialect)}.")
    manager = create_manager(machine)
    edges = {state: _list_edges(manager, machine, state, dialect) for state in machine.states}
    is_numbered = all(re.fullmatch("0|[1-9][0-9]{0,8}", state) for state in machine.states)
    numbers: dict[_StateCopy, int] = {
        (state, 0): int(state) if is_numbered else row for row, state in enumerate(machine.states)
    }
    unused_numbers = count(max(numbers.values()) + 1)
    for target in dict.fromkeys(edge[0] for outgoing in edges.values() for edge in outgoing):
        if target not in numbers:
            numbers[target] = next(unused_numbers)
    terminal = numbers.get((None, 0), "")
    lines = [f"{numbers[machine.initial, 0]} # initial state"]
    if dialect == "icarte":
        lines.append(f"[{terminal}] # terminal states")
    for (state, _), source in numbers.items():
        for target, guard, reward in () if state is None else edges[state]:
            lines.append(f"({source},{numbers[target]},'{guard}',ConstantRewardFunction({reward}))")
    if dialect == "advisorl" and terminal != "":
        lines.append(f"({terminal},{terminal},'True',ConstantRewardFunction(0))")
    return "\n".join([*lines, ""])


def _list_edges(
    manager: DiagramManager, machine: TransitionGraph, state: str, dialect: Dialect
) -> list[tuple[_StateCopy, str, float]]:
    """List the target, the guard and the reward of each of the disjoint edges from `state`."""
    transitions = encode_transitions(manager, state, machine.outgoing[state])
    conditions = dict(iter_cases(manager, transitions))
    if dialect == "icarte" and len(conditions) > 1:
        conditions.pop(Transition(None), None)  # This is what matching no edge already means.
    edges = []
    copies: Counter[str | None] = Counter()
    for (target, reward), condition in conditions.items():
        if dialect == "advisorl" and (target is None) != (reward == 1):
            raise LarlError(
                "In the 'advisorl' dialect exactly the edges with reward 1 terminate, "
                f"which state {abbreviate(state)} violates. Use the 'icarte' dialect, or JSON."
            )
        if target is None and copies[None]:
            raise LarlError(
                f"State {abbreviate(state)} terminates with two different nonzero rewards. Readers "
                "of the text format merge terminal states, and would keep one. Save it as .json."
            )
        guard = "|".join(map(_format_cube, compute_dnf(manager, condition)))
        edges.append(((target, copies[target]), guard, simplify_number(reward)))
        copies[target] += 1
    return edges


def _format_cube(cube: Cube) -> str:
    literals = (("" if value else "!") + _format_name(name) for name, value in cube.items())
    return "&".join(literals) or "True"


def _format_name(name: str) -> str:
    return quote_name(name).replace("'", "\\u0027")
