"""Checks that the agents' local machines compose to the team's goal."""

from collections import deque
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from larl.agents.team.goals import Factor
from larl.agents.team.planner import TeamPlan
from larl.automata import EMPTY, Dfa, Label


class Soundness(NamedTuple):
    is_sound: bool | None
    """None if the check reached its limit."""
    counterexample: list[Label] | None = None
    """Labels that complete the local machines, and that a DFA of the goal rejects."""


def check_soundness(plan: TeamPlan, dfas: Sequence[Dfa], max_transitions: int) -> Soundness:
    """Search each factor's product with the subtasks that it reads, under any delays."""
    ancestors: list[frozenset[int]] = []
    for direct in plan.predecessors:
        ancestors.append(direct.union(*(ancestors[index] for index in direct)))
    results = [_check_factor(plan, ancestors, Factor(dfa), max_transitions) for dfa in dfas]
    failures = [result for result in results if not result.is_sound]
    return max(failures, key=lambda x: x.is_sound is False, default=Soundness(True))


def _check_factor(
    plan: TeamPlan, ancestors: Sequence[frozenset[int]], factor: Factor, budget: int
) -> Soundness:
    relevant = frozenset(k for k, task in enumerate(plan.subtasks) if task.label & factor.names)
    start = relevant, factor.dfa.initial
    words: dict[tuple[frozenset[int], str], list[Label]] = {start: []}
    queue = deque([start])
    while queue:
        pending, state = node = queue.popleft()
        if not pending:
            if state not in factor.dfa.accepting:
                return Soundness(False, words[node])
            continue
        enabled = [index for index in sorted(pending) if ancestors[index].isdisjoint(pending)]
        for completed in (*combinations(enabled, size) for size in range(len(enabled) + 1)):
            if (budget := budget - 1) < 0:
                return Soundness(None)
            label = EMPTY.union(*(plan.subtasks[index].label for index in completed))
            child = pending.difference(completed), factor.get_next_state(state, label)
            if child not in words:
                words[child] = [*words[node], label]
                queue.append(child)
    return Soundness(True)
