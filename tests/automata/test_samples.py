from enum import StrEnum

import numpy as np
import pytest
from hypothesis import given
from support.automata import LABELS, dfas, list_outputs, machines, randoms

from larl.automata import (
    UNKNOWN,
    Edge,
    RewardMachine,
    Sample,
    Trace,
    compute_machine_states,
    first_mismatches,
    shortest_refutation,
)
from larl.errors import LarlError

TRACES = [Trace([{"a"}, (), ["b", "a"]], [0, 0, 1], True), Trace([], []), Trace([{"a"}], [2])]


def generate_traces(random):
    lengths = [random.randrange(6) for _ in range(8)]
    return [
        Trace(random.choices(LABELS, k=n), random.choices([0, 0, 0, 1], k=n), n % 2 == 0)
        for n in lengths
    ]


def test_a_sample_concatenates_the_traces():
    sample = Sample.from_traces(iter(TRACES))
    assert sample.alphabet == [set(), {"a"}, {"a", "b"}]
    assert sample.symbols.tolist() == [1, 0, 2, 1]
    assert sample.ends.tolist() == [0, 0, 1, UNKNOWN]
    assert [sample.get_trace(episode) for episode in range(len(sample))] == TRACES
    assert sample.slice_episodes(2).get_trace(0) == TRACES[2]
    assert len(sample.slice_episodes(3)) == 0


def test_a_trace_takes_arrays_enums_and_generators():
    event = StrEnum("Event", ["a"])
    trace = Trace(iter([np.array(["b"]), {event.a}]), np.float32([0, 0.5]), np.True_)
    assert trace == Trace([{"b"}, {"a"}], [0, 0.5], True)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ((["coffee"], [0]), "A label is"),
        (([None], [0]), "A label is"),
        (("ab", [0, 0]), "Labels are a list"),
        (([()], [0, 1]), "1 labels but 2 rewards"),
        (([()], ["1"]), "finite number"),
        (([()], [[1]]), "finite number"),
        (([()], [float("nan")]), "finite number"),
        (([()], [10**400]), "too large"),
        (([()], 1), "Rewards are a list"),
        (([()], [0], [True]), "'terminated' is"),
    ],
)
def test_an_invalid_trace_is_rejected(fields, message):
    with pytest.raises(LarlError, match=message):
        Trace(*fields)


@given(machines, randoms)
def test_the_first_mismatch_is_the_one_that_stepping_finds(machine, random):
    traces = generate_traces(random)
    sample = Sample.from_traces(traces)
    for trace, offset in zip(
        traces, first_mismatches(machine.table(sample.alphabet), sample), strict=True
    ):
        wrong = [
            step
            for step, output in enumerate(list_outputs(machine, trace.labels))
            if output != (trace.rewards[step], trace.terminated and step == len(trace) - 1)
        ]
        assert offset == min(wrong, default=-1)


def test_rounding_and_missing_outputs_are_no_mismatch():
    machine = RewardMachine("s", [Edge("s", "a", None, 0.3, ends=True)])
    sample = Sample.from_traces(Trace([{"a"}], [reward]) for reward in (0.1 + 0.2, 0.301, 5))
    sample.rewards[2] = np.nan
    table = machine.table(sample.alphabet)
    assert first_mismatches(table, sample).tolist() == [-1, 0, -1]
    assert first_mismatches(table, sample, tolerance=0.01).tolist() == [-1, -1, -1]


def test_states_are_those_before_each_step_and_restart_with_each_episode():
    machine = RewardMachine("s", [Edge("s", "a", "t")])
    sample = Sample.from_traces(TRACES)
    expected = [0, 1, 1, 0]
    assert compute_machine_states(machine.table(sample.alphabet).next, sample).tolist() == expected
    with pytest.raises(ValueError, match="no column"):
        compute_machine_states(machine.table(sample.alphabet[:2]).next, sample)


@given(dfas, randoms)
def test_a_refutation_is_the_shortest_rewarded_prefix_that_is_rejected(dfa, random):
    traces = generate_traces(random)
    rejected = [
        (step + 1, episode)
        for episode, trace in enumerate(traces)
        for step, reward in enumerate(trace.rewards)
        if reward > 0 and not dfa.accepts(trace.labels[: step + 1])
    ]
    expected = None
    if rejected:
        length, episode = min(rejected)
        expected = (episode, traces[episode].labels[:length], 1)
    assert shortest_refutation(dfa, Sample.from_traces(traces)) == expected
