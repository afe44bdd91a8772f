"""Every search against brute force, on small random samples. For SAT this is Theorem 2."""

from dataclasses import replace
from itertools import combinations

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.inference import (
    NO_SEARCHES,
    has_consistent_machine,
    is_compatible,
    is_predicted,
    run_machine,
)

from larl.automata import Dfa, Edge, Nfa, RewardMachine, Sample, Trace
from larl.inference import Contradiction, InferenceConfig, Learner, Problem, SearchBounds, infer

A, EMPTY = frozenset("a"), frozenset()
GUARDS = {A: "a", EMPTY: "!a"}
property_settings = settings(
    max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
states = st.sampled_from("012")
# Repeats make the long runs that the encoding treats specially.
words = st.lists(
    st.tuples(st.sampled_from([A, EMPTY]), st.sampled_from([1, 1, 1, 2, 5])),
    min_size=1,
    max_size=5,
).map(lambda runs: [label for label, count in runs for _ in range(count)])


@st.composite
def draw_samples(draw):
    """Traces of a random machine of three states."""
    terminations = st.sampled_from([False, False, False, draw(st.booleans())])
    rewards = st.sampled_from([0, 0, 0, 1, 1, -1])
    edges = [
        Edge(state, guard, draw(states), draw(rewards), draw(terminations))
        for state in "012"
        for guard in GUARDS.values()
    ]
    traces = [
        run_machine(RewardMachine("0", edges), word)
        for word in draw(st.lists(words, min_size=2, max_size=6))
    ]
    return [Trace(t.labels, t.rewards, draw(st.sampled_from([t.terminated, None]))) for t in traces]


@st.composite
def draw_dfas(draw):
    edges = [Edge(state, guard, draw(states)) for state in "012" for guard in GUARDS.values()]
    return Dfa("0", draw(st.sets(states, min_size=2, max_size=2)), edges)


worlds = st.lists(st.tuples(states, st.sampled_from([A, EMPTY]), states), min_size=3, max_size=7)


def get_labels(traces):
    return [label for label in GUARDS if any(label in trace.labels for trace in traces)]


def assert_smallest(result, traces, labels, advice=(), world=None):
    size = len(result.machine)
    assert result.minimal
    assert result.lower_bound == size
    assert all(is_predicted(result.machine, trace) for trace in traces)
    assert all(
        is_compatible(result.machine.step, result.machine.initial, dfa, world) for dfa in advice
    )
    assert size == 1 or not has_consistent_machine(min(size - 1, 3), traces, labels, advice, world)


@pytest.mark.parametrize("method", ["auto", "paper"])
@property_settings
@given(draw_samples())
def test_the_minimum_without_advice(method, traces):
    assert_smallest(infer(traces, method=method), traces, get_labels(traces))


@pytest.mark.parametrize("method", ["auto", "paper"])
@property_settings
@given(draw_samples(), st.lists(draw_dfas(), min_size=1, max_size=2), st.none() | worlds)
def test_the_minimum_with_advice(method, traces, advice, world_edges):
    within = world_edges and Nfa("0", world_edges)
    result = infer(traces, advice, method=method, within=within)
    rewarded = [
        t.labels[: i + 1] for t in traces for i, reward in enumerate(t.rewards) if reward > 0
    ]
    kept = [dfa for dfa in advice if all(map(dfa.accepts, rewarded))]
    assert set(result.refuted) == set(advice) - set(kept)
    labels = list(GUARDS) if within else get_labels(traces)
    world = within or Nfa("0", [("0", label, "0") for label in labels])
    assert_smallest(result, traces, labels, kept, world)


@property_settings
@given(draw_samples())
def test_exact_merging_alone_proves_the_minimum(traces):
    # So few operations per slice that the search is paused and resumed property_settings times.
    proof = replace(InferenceConfig().proof, merging_operations_per_work=50, max_sat_cells=0)
    config = InferenceConfig(replace(NO_SEARCHES, merging=1, leading_merging=1), proof=proof)
    assert_smallest(infer(traces, config=config), traces, get_labels(traces))


@property_settings
@given(draw_samples())
def test_the_fallback_machine_is_consistent(traces):
    bounds = SearchBounds(Problem(Sample.from_traces(traces)))
    bounds.submit_fallback()
    assert all(is_predicted(bounds.build_result()[0], trace) for trace in traces)


@settings(property_settings, max_examples=30)
@given(draw_samples(), draw_dfas())
def test_a_learner_fed_one_trace_at_a_time(traces, advice):
    paper, auto = Learner("paper"), Learner("auto")
    for count in range(1, len(traces) + 1):
        seen = traces[:count]
        sample, labels = Sample.from_traces(seen), get_labels(seen)
        world = Nfa("0", [("0", label, "0") for label in labels])
        exact, heuristic = (
            paper.learn_machine(sample, [advice]),
            auto.learn_machine(sample, [advice]),
        )
        kept = [] if exact.refuted else [advice]
        assert_smallest(exact, seen, labels, kept, world)
        assert heuristic.lower_bound <= len(exact.machine)
        assert all(is_predicted(heuristic.machine, trace) for trace in seen)
        assert all(
            is_compatible(heuristic.machine.step, heuristic.machine.initial, d, world) for d in kept
        )


@pytest.mark.parametrize("method", ["auto", "paper"])
@settings(property_settings, max_examples=30)
@given(draw_samples(), draw_samples(), st.integers(1, 2))
def test_the_minimum_over_every_choice_of_outliers(method, good, bad, max_outliers):
    traces = [*bad[:max_outliers], *good]
    try:
        result = infer(traces, outliers=max_outliers, method=method)
    except Contradiction:
        pytest.fail("dropping the foreign traces would have left a machine")
    mispredicted = [
        index for index, trace in enumerate(traces) if not is_predicted(result.machine, trace)
    ]
    assert result.minimal
    assert list(result.outliers) == mispredicted
    assert len(mispredicted) <= max_outliers
    for kept in combinations(traces, len(traces) - max_outliers):
        assert len(result.machine) == 1 or not has_consistent_machine(
            len(result.machine) - 1, kept, list(GUARDS)
        )
