"""From a DFA to the machine that is planned for, and the reason why a task has no plan."""

from collections import deque
from collections.abc import Collection

from larl.automata import Dfa, Edge, Label, Nfa, RewardMachine, format_labels
from larl.automata.formula import make_conjunction, make_disjunction, make_literal


def compile_dfa(dfa: Dfa, avoided: Collection[str] = ()) -> RewardMachine:
    """Reward 1 on acceptance. It terminates once acceptance is impossible, and on `avoided`."""
    machine = RewardMachine.from_dfa(dfa)
    live_states = find_live_states(machine)
    is_avoided = make_disjunction(map(make_literal, sorted(avoided)))
    edges = []
    for edge in machine.edges:
        if not edge.reward and edge.next_state not in live_states:
            edges.append(Edge(edge.source, edge.when, ends=True))
            continue
        if avoided and not edge.reward:
            edges.append(Edge(edge.source, make_conjunction([edge.when, is_avoided]), ends=True))
        edges.append(edge)
    edges += [Edge(state, is_avoided, ends=True) for state in machine.states if avoided]
    states = [state for state in machine.states if state in live_states]
    return RewardMachine(machine.initial, [e for e in edges if e.source in live_states], states)


def find_live_states(machine: RewardMachine) -> set[str]:
    """The states from which an edge with a positive reward is reachable."""
    sources: dict[str, set[str]] = {state: set() for state in machine.states}
    for edge in machine.edges:
        sources[edge.next_state].add(edge.source)
    live_states = frontier = {edge.source for edge in machine.edges if edge.reward > 0}
    while frontier := {*sources[state] for state in frontier} - live_states:
        live_states = live_states | frontier
    return live_states


def explain_unsatisfiable(machine: RewardMachine, nfa: Nfa) -> str | None:
    """Why no path of `nfa` has a positive reward; None if one has."""
    alphabet = list({label: None for _, label, _ in nfa.edges})
    table = [dict(zip(alphabet, cells, strict=True)) for cells in _list_cells(machine, alphabet)]
    # By machine state, in order of distance, the labels that changed the state on the way there.
    words: dict[int, list[Label]] = {0: []}
    queue = deque((0, state) for state in nfa.initial)
    visited = set(queue)
    while queue:
        source, state = queue.popleft()
        for label, next_state in nfa.outgoing[state]:
            target, reward, terminates = table[source][label]
            if reward > 0:
                return None
            if not terminates and (target, next_state) not in visited:
                visited.add((target, next_state))
                queue.append((target, next_state))
                words.setdefault(target, [*words[source], label])
    return _describe_blocked_edge(machine, words, alphabet)


def _list_cells(
    machine: RewardMachine, alphabet: list[Label]
) -> list[list[tuple[int, float, bool]]]:
    rows = zip(*(array.tolist() for array in machine.table(alphabet)), strict=True)
    return [list(zip(*row, strict=True)) for row in rows]


def _describe_blocked_edge(
    machine: RewardMachine, words: dict[int, list[Label]], alphabet: list[Label]
) -> str:
    reached = {machine.states[index]: word for index, word in reversed(words.items())}
    unreached = find_live_states(machine) - reached.keys()
    for state, word in reached.items():
        edges = [e for e in machine.outgoing[state] if e.reward > 0 or e.next_state in unreached]
        if not edges:
            continue
        edge = next((e for e in edges if any(map(e.when.holds, alphabet))), edges[0])
        position = f"after {format_labels(word)}" if word else "from the start"
        cause = (
            "no sequence of actions reaches one in the way that the task requires"
            if any(map(edge.when.holds, alphabet))
            else "no label of the model satisfies that"
        )
        return f"{position} it needs a step where {edge.when!s:.200} holds, and {cause}"
    return "no sequence of labels satisfies it"
