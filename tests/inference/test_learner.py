from dataclasses import replace

import numpy as np
import pytest
from support.inference import (
    is_predicted,
    make_chain,
    parse_sample,
    parse_trace,
    run_machine,
    sample_episodes,
)

from larl.automata import Dfa, Sample, Trace, difference
from larl.inference import TRAINING_CONFIG, Learner, TooManyStates

WORD = "acbdeabd"
TRUTH = make_chain(*WORD)


def test_a_rewarded_episode_and_its_deletions_give_the_chain():
    queries = [WORD[:skipped] + WORD[skipped + 1 :] for skipped in range(len(WORD))]
    result = Learner().learn_machine(parse_sample("e.ab.cc.b.ad.e.ca.bb.d!", WORD + "!", *queries))
    assert difference(result.machine, TRUTH) is None


def test_subgoals_in_any_order():
    texts = ["abd!", "bad!", "add", "bdd", "d", "bdad!", "adbd!"]
    machine = Learner().learn_machine(parse_sample(*texts)).machine
    assert is_predicted(machine, parse_trace("ddaadad.bd!"))
    assert is_predicted(machine, parse_trace("bbdbad!"))


@pytest.mark.parametrize(
    "hint", ["acbdcabd", "acbdabd", "acbdeacbd"], ids=["wrong", "missing", "extra"]
)
def test_a_hint_with_one_fault_is_repaired_in_one_call(hint):
    texts = [WORD + "!", "acbdabd", "acbdcabd", "acbdaebd", "acbeabd"]
    result = Learner().learn_machine(parse_sample(*texts), hints=[make_chain(*hint)])
    assert difference(result.machine, TRUTH) is None


def test_advice_that_is_too_weak_is_completed():
    result = Learner().learn_machine(
        parse_sample("ab.c.d!", "abbd", "cabd", "acbd"), [Dfa.milestones("a", "b", "d")]
    )
    assert is_predicted(result.machine, parse_trace("bdcdadbdcd!"))
    assert len(result.machine) == 4


def test_guards_over_several_names():
    names = (
        [{"J", "g"}, {"b", "g"}],
        [{"J"}, {"J", "g", "c"}, {"b", "g"}, {"J", "g"}, {"b"}, {"b", "g", "p"}],
    )
    truth = make_chain("J & g & !c & !p", "b & g & !c & !p")
    result = Learner().learn_machine(
        Sample.from_traces(run_machine(truth, labels) for labels in names)
    )
    assert [str(edge.when) for edge in result.machine.edges] == ["J & g & !c", "b & g & !p"]
    assert result.minimal


def test_a_label_that_always_terminates_generalizes_to_new_states():
    traces = [parse_trace("ab!"), parse_trace("b"), Trace([{"p"}], [0], terminated=True)]
    machine = Learner().learn_machine(Sample.from_traces(traces)).machine
    assert run_machine(machine, [{"a"}, {"p"}, {"b"}]) == Trace(
        [{"a"}, {"p"}], [0, 0], terminated=True
    )


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_every_answer_fits_all_earlier_traces(method):
    truth, learner, machine = make_chain(*"abc"), Learner(method), make_chain("e")
    traces = sample_episodes(truth, 60, seed=0, steps=25)
    for count, latest in enumerate(traces, start=1):
        if not is_predicted(machine, latest):
            machine = learner.learn_machine(Sample.from_traces(traces[:count])).machine
        assert all(is_predicted(machine, trace) for trace in traces[:count])
    assert difference(machine, truth) is None


def test_a_chain_is_returned_first_and_the_minimum_in_the_limit():
    learner, fixed = Learner(), parse_sample("a..bc.ab.d!", "bcd.ad", "abd.")
    answers = [learner.learn_machine(fixed) for _ in range(40)]
    assert (len(answers[0].machine), answers[0].minimal) == (3, False)
    assert (len(answers[-1].machine), answers[-1].minimal) == (2, True)


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_the_minimum_decreases_when_advice_is_removed_or_outputs_are_rewritten(method):
    learner, data = Learner(method), parse_sample("abcc!")
    assert len(learner.learn_machine(data, [Dfa.milestones(*"abc", "c")]).machine) == 4
    assert len(learner.learn_machine(data).machine) == 2
    data.rewards[2], data.ends[3] = np.nan, -1
    result = learner.learn_machine(data)
    assert (len(result.machine), result.lower_bound) == (1, 1)


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_max_states_is_enforced(method):
    learner, counter = Learner(method), parse_sample("." * 30 + "!")
    with pytest.raises(TooManyStates):
        learner.learn_machine(counter, max_states=4)
    assert len(learner.learn_machine(parse_sample("ab!", "b"), max_states=4).machine) == 2


def test_one_seed_gives_one_machine():
    data = Sample.from_traces(
        sample_episodes(make_chain("a | b", "c", "d | e", "a"), 40, seed=0, steps=60)
    )
    assert (
        Learner(seed=5).learn_machine(data).machine == Learner(seed=5).learn_machine(data).machine
    )


def test_chains_whose_product_exceeds_the_limit_are_left_to_other_searches():
    limits = replace(TRAINING_CONFIG.subsequence, max_product_states=1, max_union_states=1)
    learner = Learner(config=replace(TRAINING_CONFIG, subsequence=limits))
    texts = ["abd!", "bad!", "add", "bdd", "d", "bdad!", "adbd!"]
    machine = learner.learn_machine(parse_sample(*texts)).machine
    assert all(is_predicted(machine, parse_trace(text)) for text in texts)
