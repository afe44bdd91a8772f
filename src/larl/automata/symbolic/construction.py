"""Construction of the minimal DFA from a successor function."""

from collections.abc import Callable, Hashable, Mapping

from larl.automata.graph import Edge, TransitionGraph, check_state_count
from larl.automata.symbolic.diagrams import DiagramManager, Node
from larl.automata.symbolic.partitions import find_representatives
from larl.automata.symbolic.synthesis import GuardSynthesizer, iter_cases


def build_minimal_dfa[State: Hashable](
    manager: DiagramManager,
    initial: State,
    encode_successors: Callable[[State], Node],
    is_accepting: Callable[[State], bool],
) -> TransitionGraph:
    """`encode_successors` returns the diagram that maps each label to a state's successor."""
    transitions, successors = {}, {}
    states, seen = [initial], {initial}
    for state in states:
        transitions[state] = encode_successors(state)
        successors[state] = manager.list_values(transitions[state])
        states += [target for target in successors[state] if target not in seen]
        seen.update(successors[state])
        check_state_count(len(states))
    accepting = set(filter(is_accepting, states))

    def get_signature(state: State, block: Mapping[State, int]) -> Hashable:
        return state in accepting, manager.map_leaves(block.__getitem__, transitions[state])

    merged = find_representatives(successors, get_signature)
    kept = {
        s: manager.map_leaves(merged.__getitem__, transitions[s]) for s in states if merged[s] == s
    }
    names = _name_states(manager, kept, accepting)
    synthesizer = GuardSynthesizer(manager)
    edges = [
        Edge(names[state], synthesizer.synthesize_guard(condition), names[target])
        for state, node in kept.items()
        for target, condition in iter_cases(manager, node)
        if target != state
    ]
    return TransitionGraph("start", edges, (), [names[s] for s in kept if s in accepting])


def _name_states[State](
    manager: DiagramManager, transitions: dict[State, Node], accepting: set[State]
) -> dict[State, str]:
    """A minimal DFA has at most one accepting and one rejecting sink."""
    initial, *others = transitions
    names = {initial: "start"}
    transient = [state for state in others if transitions[state] != manager.make_leaf(state)]
    names |= {state: "done" if state in accepting else "failed" for state in others}
    return names | {state: f"q{number}" for number, state in enumerate(transient, 1)}
