"""Shortest label sequences that witness a difference, an incompatibility or acceptance."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence, Sized
from functools import cache

from larl.automata.automaton import Automaton
from larl.automata.dfa import Dfa
from larl.automata.labels import Label
from larl.automata.machine import RewardMachine
from larl.automata.nfa import Nfa
from larl.automata.rewards import ABSOLUTE_TOLERANCE, is_same_reward
from larl.automata.symbolic.transitions import SymbolicProduct, Transition
from larl.errors import LarlError, check_limit
from larl.limits import MAX_SYMBOLIC_WORK

# The NFA's state, and each automaton's.
type _ProductState = tuple[Hashable, tuple[str, ...]]
type _Successors = Iterator[tuple[Label, Hashable, tuple[Transition, ...]]]


def difference(
    first: Automaton, second: Automaton, within: Nfa | None = None
) -> list[Label] | None:
    """Return a shortest sequence on which two DFAs, or two machines, disagree; None if equivalent.

    Machines disagree on a reward or a termination. For DFAs the result can be the empty list.
    """

    def is_different(a: Transition, b: Transition) -> bool:
        return (
            (a.target in first.accepting) != (b.target in second.accepting)
            or (a.target is None) != (b.target is None)
            or not is_same_reward(a.reward, b.reward)
        )

    if not any(isinstance(first, k) and isinstance(second, k) for k in (Dfa, RewardMachine)):
        raise LarlError(
            "Only two DFAs or two reward machines can be compared. "
            "For a machine and advice, use incompatibility(machine, dfa)."
        )
    if is_different(Transition(first.initial), Transition(second.initial)):
        return []
    return _find_witness((first, second), is_different, within)


def incompatibility(
    machine: RewardMachine, dfa: Dfa, within: Nfa | None = None
) -> list[Label] | None:
    """Return a shortest rejected sequence whose last reward is positive; None if compatible."""
    if not isinstance(machine, RewardMachine) or not isinstance(dfa, Dfa):
        raise LarlError("incompatibility takes a reward machine, then a DFA. Check their order.")

    def is_violation(machine_step: Transition, dfa_step: Transition) -> bool:
        return machine_step.reward > ABSOLUTE_TOLERANCE and dfa_step.target not in dfa.accepting

    return _find_witness((machine, dfa), is_violation, within)


def shortest_accepted(dfa: Dfa, within: Nfa | None = None) -> list[Label] | None:
    """Return a shortest accepted sequence, which can be the empty list; None if there is none."""
    if dfa.initial in dfa.accepting:
        return []
    return _find_witness((dfa,), lambda step: step.target in dfa.accepting, within)


def episode_length_bound(world_states: int, machine: Sized, advice: Iterable[Sized] = ()) -> int:
    """Return an episode length that suffices for convergence (Lemma 1, Theorem 4)."""
    state_count = len(machine) + 1
    largest_advice = max(map(len, [advice] if isinstance(advice, Dfa) else advice), default=0)
    return world_states * state_count * max(2 * largest_advice, state_count)


def _find_witness(
    automata: Sequence[Automaton], is_witness: Callable[..., bool], within: Nfa | None
) -> list[Label] | None:
    """Search the product breadth first for a joint transition that satisfies `is_witness`."""
    iter_successors = _make_successor_function(automata, within)
    start = tuple(automaton.initial for automaton in automata)
    queue: list[_ProductState] = [(s, start) for s in ([0] if within is None else within.initial)]
    parents: dict[_ProductState, tuple[_ProductState, Label] | None] = dict.fromkeys(queue)
    for node in queue:
        for label, nfa_state, transitions in iter_successors(*node):
            if is_witness(*transitions):
                labels = [label]
                while parent := parents[node]:
                    node, label = parent
                    labels.append(label)
                return labels[::-1]
            states = tuple([step.target for step in transitions if step.target is not None])
            if len(states) == len(transitions) and (nfa_state, states) not in parents:
                parents[nfa_state, states] = node, label
                queue.append((nfa_state, states))
        remedy = "Minimize the automata first, or use a smaller NFA."
        check_limit(len(queue), MAX_SYMBOLIC_WORK, "The search", "product states", remedy)
    return None


def _make_successor_function(
    automata: Sequence[Automaton], nfa: Nfa | None
) -> Callable[[Hashable, tuple[str, ...]], _Successors]:
    if nfa is None:
        product = SymbolicProduct(*automata)
        return lambda source, states: (
            (label, source, joint) for label, joint in product.iter_transitions(states)
        )

    @cache
    def get_transitions(states: tuple[str, ...], label: Label) -> tuple[Transition, ...]:
        return tuple(
            Transition(e.target, e.reward) if (e := a.find_edge(s, label)) else Transition(s)
            for a, s in zip(automata, states, strict=True)
        )

    return lambda source, states: (
        (label, target, get_transitions(states, label)) for label, target in nfa.outgoing[source]
    )
