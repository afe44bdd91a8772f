from itertools import combinations

import pytest
from hypothesis import given, settings
from support.automata import LABELS, dfas, iter_words, list_outputs, machines

from larl.automata import (
    Dfa,
    Edge,
    Nfa,
    RewardMachine,
    difference,
    episode_length_bound,
    incompatibility,
    intersection,
    shortest_accepted,
    union,
)
from larl.errors import LarlError

SHORT_WORDS = list(iter_words(3))
UNIVERSAL_NFA = Nfa([0], [(0, label, 0) for label in LABELS])
few_examples = settings(max_examples=40)


def assert_shortest(search, is_witness):
    """Against enumeration, and the search over guards against the one over listed labels."""
    witness, listed = search(None), search(UNIVERSAL_NFA)
    expected = next(filter(is_witness, SHORT_WORDS), None)
    if witness is None:
        assert expected is None and listed is None
    else:
        assert is_witness(witness) and is_witness(listed) and len(listed) == len(witness)
        assert len(witness) > 3 if expected is None else len(witness) == len(expected)


@few_examples
@given(dfas, dfas)
def test_dfas_differ_on_a_shortest_word(a, b):
    assert_shortest(lambda nfa: difference(a, b, nfa), lambda w: a.accepts(w) != b.accepts(w))


@few_examples
@given(machines, machines)
def test_machines_differ_on_a_shortest_word(a, b):
    assert_shortest(
        lambda nfa: difference(a, b, nfa), lambda w: list_outputs(a, w) != list_outputs(b, w)
    )


@few_examples
@given(machines, dfas)
def test_incompatibility_is_a_shortest_rewarded_and_rejected_word(machine, dfa):
    assert_shortest(
        lambda nfa: incompatibility(machine, dfa, nfa),
        lambda w: w and machine.rewards(w)[-1] > 0 and not dfa.accepts(w),
    )


@few_examples
@given(dfas)
def test_the_shortest_accepted_word(dfa):
    assert_shortest(lambda nfa: shortest_accepted(dfa, nfa), dfa.accepts)


def test_an_nfa_can_make_advice_compatible():
    truth, advice = RewardMachine.from_dfa(Dfa.milestones("b")), Dfa.milestones("J", "b")
    through_j = [("home", (), "home"), ("home", {"J"}, "past"), ("past", {"b"}, "goal")]
    around_j = [("home", (), "lane"), ("lane", {"b"}, "goal")]
    assert incompatibility(truth, advice) == [{"b"}]
    assert incompatibility(truth, advice, Nfa(["home"], through_j)) is None
    assert incompatibility(truth, advice, Nfa(["home"], through_j + around_j)) == [set(), {"b"}]


def test_a_witness_among_sixty_propositions_uses_few():
    clauses = [f"(x{number} | y{number})" for number in range(30)]
    strict, lax = Dfa.milestones(" & ".join(clauses)), Dfa.milestones(" & ".join(clauses[1:]))
    (label,) = difference(strict, lax)
    assert len(label) == 29 and not label & {"x0", "y0"}
    assert intersection(strict, lax) == strict


def replace_initial(automaton, state):
    return type(automaton).from_json(automaton.to_json() | {"initial": state})


@given(dfas | machines)
def test_minimization_is_equivalent_and_has_no_equivalent_states(automaton):
    minimal = automaton.minimized()
    assert difference(automaton, minimal, UNIVERSAL_NFA) is None
    for first, second in combinations(minimal.states, 2):
        assert (
            difference(replace_initial(minimal, first), replace_initial(minimal, second))
            is not None
        )
    for state in minimal.states:
        plain = [Edge(edge.source, edge.when, edge.next_state) for edge in minimal.edges]
        assert shortest_accepted(Dfa(minimal.initial, [state], plain)) is not None


def test_minimization_keeps_names_and_guards_and_drops_default_loops():
    edges = [Edge("s", "!a & !b", "s"), Edge("s", "a", "t"), Edge("s", "b", "u")]
    edges += [Edge("t", "c", "s", 0.3), Edge("u", "!!c", "s", 0.1 + 0.2), Edge("t", "c & d", "u")]
    expected = [Edge("s", "a", "t"), Edge("s", "b", "t"), Edge("t", "c", "s", 0.3)]
    assert RewardMachine("s", edges).minimized() == RewardMachine("s", expected)


def test_a_long_cycle_is_minimized_to_its_period():
    edges = [Edge(str(i), "a", str((i + 1) % 600), i % 200 == 7) for i in range(600)]
    assert len(RewardMachine("0", edges).minimized()) == 200


@few_examples
@given(dfas, dfas)
def test_products_accept_what_both_or_either_accept(a, b):
    both, either = intersection(a, b), union(a, b)
    assert len(both.minimized()) == len(both)
    for word in SHORT_WORDS[::5]:
        assert both.accepts(word) == (a.accepts(word) and b.accepts(word))
        assert either.accepts(word) == (a.accepts(word) or b.accepts(word))


def test_a_dfa_and_a_machine_cannot_be_compared():
    with pytest.raises(LarlError, match="incompatibility"):
        difference(Dfa.milestones("a"), RewardMachine("start", ()))


def test_the_episode_length_bound_is_the_larger_of_its_two_terms():
    machine = RewardMachine.from_dfa(Dfa.milestones("a", "b"))
    assert episode_length_bound(10, machine) == 10 * 3**2
    assert episode_length_bound(10, machine, [Dfa.milestones("a", "b", "c")]) == 2 * 10 * 3 * 4
