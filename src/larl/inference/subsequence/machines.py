"""Conversion between chains of subgoals and machines."""

import math
from collections.abc import Callable, Iterator, Sequence

from larl.automata import Dfa, Edge, Guard, RewardMachine
from larl.errors import LarlError


def find_reward_path(machine: RewardMachine) -> list[Guard]:
    """The guards along a shortest path to a positive reward; empty if there is none."""
    paths: dict[str, list[Guard]] = {machine.initial: []}
    states = [machine.initial]
    for state in states:
        for edge in machine.outgoing[state]:
            if edge.reward > 0:
                return [*paths[state], edge.when]
            if edge.next_state not in paths:
                paths[edge.next_state] = [*paths[state], edge.when]
                states.append(edge.next_state)
    return []


def combine_chains(
    paths: Sequence[Sequence[Guard]], combine: Callable[..., Dfa], max_states: int
) -> Dfa | None:
    """The paths as one DFA, by `intersection` or `union`. None if that is too large to build."""
    if len(paths) > 1 and math.prod(len(path) + 1 for path in paths) > max_states:
        return None
    chains = [Dfa.milestones(*path) for path in paths]
    try:
        return chains[0] if len(chains) == 1 else combine(*chains).minimized()
    except LarlError:
        return None


def generate_machines(task: Dfa, reward: float, ends: bool) -> Iterator[RewardMachine]:
    """The task as a machine whose rewarded edge terminates, or else loops, restarts or sinks."""
    unfinished = [state for state in task.states if state not in task.accepting]
    names = {state: f"u{index}" for index, state in enumerate(unfinished)}
    for after_reward in [None] if ends else [None, "u0", f"u{len(names)}"]:
        edges = [
            Edge(names[edge.source], edge.when, names[edge.next_state])
            if edge.next_state in names
            else Edge(
                names[edge.source], edge.when, after_reward or names[edge.source], reward, ends
            )
            for edge in task.edges
            if edge.source in names
        ]
        yield RewardMachine("u0", edges)
