"""The machine that a policy follows once an episode has outlasted its terminal reward."""

from dataclasses import replace

from larl.automata import Edge, RewardMachine


def add_retry_state(machine: RewardMachine, state: str) -> RewardMachine:
    """A machine that starts in a copy of `state`, which ignores the labels that are rewarded there.

    So the rewarded condition has to become false before it is rewarded again.
    """
    start = state
    while start in machine.outgoing:
        start += "'"
    edges = [
        Edge(start, edge.when, start) if edge.reward > 0 else replace(edge, source=start)
        for edge in machine.outgoing[state]
    ]
    return RewardMachine(start, [*edges, Edge(start, "true", state), *machine.edges])
