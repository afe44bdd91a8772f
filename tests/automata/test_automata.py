import pytest
from hypothesis import given
from support.automata import LABELS, dfas, iter_words, machines

from larl.automata import Dfa, Edge, RewardMachine
from larl.errors import LarlError

ERRAND = RewardMachine(
    "start",
    [
        Edge("start", "plant", ends=True),
        Edge("start", "mail", "has_mail"),
        Edge("has_mail", "plant", ends=True),
        Edge("has_mail", "coffee", "has_both", -0.25),
        Edge("has_both", "plant", ends=True),
        Edge("has_both", "office", "done", 1, ends=True),
    ],
)


def test_termination_is_an_output_and_not_a_state():
    assert ERRAND.states == ("start", "has_mail", "has_both")
    assert ERRAND.rewards([{"mail"}, (), {"coffee"}, {"office"}, {"office"}]) == [0, 0, -0.25, 1, 0]


def test_a_plant_after_mail_and_coffee_has_reward_zero():
    assert ERRAND.step("has_both", {"plant"}) == ("has_both", 0, True)
    assert ERRAND.rewards([{"mail"}, {"coffee"}, {"plant"}, {"office"}])[2:] == [0, 0]


def test_the_first_matching_edge_wins():
    assert ERRAND.step("has_both", {"office", "plant"}) == ("has_both", 0, True)


def test_milestones_match_one_per_step_and_accept_permanently():
    advice = Dfa.milestones("a & !c", "b")
    assert advice.accepts([{"b"}, {"a"}, (), {"b"}, {"c"}])
    assert not advice.accepts([{"a", "b"}])
    assert not advice.accepts([{"a", "c"}, {"b"}])
    assert Dfa.milestones().accepts([])


def test_renaming_swaps_names_at_once():
    renamed = Dfa.milestones("a & !b", "c").renamed({"a": "b", "b": "a"})
    assert renamed == Dfa.milestones("b & !a", "c")


@given(machines)
def test_a_table_agrees_with_stepping(machine):
    alphabet = [*LABELS, frozenset({"a", "other"})]
    table = machine.table(alphabet)
    for row, state in enumerate(machine.states):
        for column, label in enumerate(alphabet):
            target, reward, ends = (array[row, column] for array in table)
            assert (machine.states[target], reward, ends) == machine.step(state, label)


@given(dfas)
def test_from_dfa_outputs_a_reward_on_entering_acceptance(dfa):
    once, always = RewardMachine.from_dfa(dfa), RewardMachine.from_dfa(dfa, 2, ends=False)
    for word in list(iter_words(3))[-1::-17]:
        accepted = [False, *(dfa.accepts(word[: step + 1]) for step in range(len(word)))]
        entered = [accepted[step + 1] and not accepted[step] for step in range(len(word))]
        assert always.rewards(word) == [2 * entry for entry in entered]
        assert once.rewards(word) == [e and not any(entered[:i]) for i, e in enumerate(entered)]


@given(dfas | machines)
def test_json_keeps_everything_including_the_order_of_states(automaton):
    copy = type(automaton).from_json(automaton.to_json())
    assert copy == automaton
    assert hash(copy) == hash(automaton)


def test_a_reply_may_omit_kind_and_version_and_number_its_states():
    edge = {"from": 0, "when": "a", "to": 1, "why": "a remark"}
    dfa = Dfa.from_json({"initial": 0, "accepting": [1], "edges": [edge]})
    assert dfa == Dfa("0", ["1"], [Edge("0", "a", "1")])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "reads version 1"),
        ({"kind": "dfa"}, "is needed here"),
        ({"edges": {}}, "must be a list"),
        ({"edges": [{"from": "s", "when": "a"}]}, 'Edge 1: "to" is missing'),
        ({"edges": [{"from": "s", "when": "a", "to": "s", "rewards": 1}]}, "not a field"),
        ({"edges": [{"from": "s", "when": "a", "to": "s", "reward": "1"}]}, "finite number"),
        ({"edges": [{"from": "s", "when": "a", "to": "s", "ends": "false"}]}, "true or false"),
    ],
)
def test_invalid_json_is_rejected(change, message):
    with pytest.raises(LarlError, match=message):
        RewardMachine.from_json(ERRAND.to_json() | change)


def test_a_machine_prints_one_edge_per_line():
    assert str(ERRAND).splitlines()[0] == "Reward machine with 3 states, starting in start"
    assert str(ERRAND).splitlines()[-3:] == [
        "  has_mail  on coffee  -> has_both, pays -0.25",
        "  has_both  on plant   ends",
        "  has_both  on office  ends, pays 1",
    ]


def test_else_is_the_fallback_edge_wherever_it_is_listed():
    edges = [Edge("s", "else", "s", -1), Edge("s", "a", "t", 1), Edge("t", '"else"', "s", 2)]
    machine = RewardMachine("s", edges)
    assert machine.rewards([(), {"a"}, (), {"else"}]) == [-1, 1, 0, 2]
    assert RewardMachine.from_json(machine.to_json()) == machine
    with pytest.raises(LarlError, match="two else edges"):
        RewardMachine("s", [*edges, Edge("s", "else", "t")])


def make_dfa_json(*pairs, **fields):
    edges = [{"from": a, "when": f"p{i}", "to": b} for i, (a, b) in enumerate(pairs)]
    return {"initial": "start", "accepting": ["done"], "edges": edges} | fields


@pytest.mark.parametrize(
    "spelling", ["Has Café", " has café ", "has cafe\u0301", "has_café", "has café."]
)
def test_a_state_name_may_differ_by_case_spacing_or_unicode_form(spelling):
    for target, source in ("has café", spelling), (spelling, "has café"):
        data = make_dfa_json(("Start", target), (source, "done"), accepting=["DONE"])
        dfa = Dfa.from_json(data)
        assert len(dfa) == 3 and dfa.accepts([{"p0"}, {"p1"}])


def test_two_reachable_spellings_are_two_states_or_ambiguous():
    pairs = ("start", "a"), ("start", "A"), ("a", "done")
    with pytest.raises(LarlError, match="one state or two"):
        Dfa.from_json(make_dfa_json(*pairs))
    assert len(Dfa.from_json(make_dfa_json(*pairs, ("A", "start")))) == 4
    dfa = Dfa.from_json(make_dfa_json(*pairs, states=["start", "a", "A"]))
    assert len(dfa) == 4 and Dfa.from_json(dfa.to_json()) == dfa
