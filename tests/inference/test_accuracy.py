"""Prediction of unseen episodes, on machines that are too large for the exact searches."""

from dataclasses import replace

import numpy as np
import pytest
from support.inference import NO_SEARCHES, parse_trace
from support.random_machines import (
    generate_dfa_samples,
    generate_mealy_samples,
    generate_stamina_samples,
)

from larl.automata import first_mismatches, union
from larl.inference import InferenceConfig, Learner, Problem, SearchBounds, infer
from larl.inference.config import BeamConfig, BudgetConfig
from larl.inference.merging.search import BeamMerging
from larl.inference.subsequence.machines import combine_chains


def compute_accuracy(machine, sample):
    return (first_mismatches(machine.table(sample.alphabet), sample) < 0).mean()


def learn_by_beam(sample, max_width, lookahead=64):
    default = InferenceConfig()
    widths = tuple(width for width in default.beam.widths if width <= max_width)
    config = InferenceConfig(
        replace(NO_SEARCHES, dense_beam=50),
        replace(default.budget, max_work=3000),
        replace(default.proof, max_sat_cells=0),
        replace(default.beam, widths=widths, lookahead=lookahead),
    )
    return Learner(config=config).learn_machine(sample).machine


def test_a_random_dfa_of_50_states_is_identified():
    training, test = generate_dfa_samples(np.random.default_rng(10), 50, 5, 10_000)
    assert compute_accuracy(learn_by_beam(training, max_width=4), test) >= 0.999


def test_a_wide_beam_and_lookahead_each_succeed_where_greedy_merging_fails():
    training, test = generate_dfa_samples(np.random.default_rng(1), 16, 4, 1100)
    assert compute_accuracy(learn_by_beam(training, max_width=1, lookahead=1), test) < 0.9
    assert compute_accuracy(learn_by_beam(training, max_width=16, lookahead=1), test) >= 0.99
    assert compute_accuracy(learn_by_beam(training, max_width=1), test) >= 0.99


def test_a_guide_from_fewer_episodes_is_repaired():
    training, test = generate_dfa_samples(np.random.default_rng(1), 16, 4, 1100)
    problem = Problem(training, config=InferenceConfig(beam=BeamConfig(guided_width=1)))
    next_state = learn_by_beam(training, max_width=1).table(problem.alphabet).next
    guide = problem.check_transitions(next_state)
    guide.table.next[-1, 1] = (guide.table.next[-1, 1] + 1) % len(guide)
    assert problem.find_outliers(guide.table)
    bounds = SearchBounds(problem)
    BeamMerging(bounds, guide).run_slice(1000)
    assert compute_accuracy(bounds.build_result()[0], test) >= 0.99


def test_few_states_with_many_symbols_are_identified_by_em():
    training, test = generate_dfa_samples(np.random.default_rng(1), 5, 50, 2000)
    config = InferenceConfig(replace(NO_SEARCHES, em=100), BudgetConfig(max_work=10_000))
    machine = Learner(config=config).learn_machine(training, max_states=5).machine
    assert compute_accuracy(machine, test) >= 0.99


def test_many_short_alternatives_do_not_build_an_exponential_product():
    paths = [[f"s{index}"] for index in range(12)]
    assert combine_chains(paths, union, max_states=100) is None


def test_transitions_that_no_word_takes_lead_to_the_sink():
    training, test = generate_stamina_samples(np.random.default_rng(0), 50, density=0.125)
    assert compute_accuracy(learn_by_beam(training, max_width=1), test) >= 0.99


def test_a_sample_with_an_output_on_every_step():
    training, test = generate_mealy_samples(np.random.default_rng(10), 18, 9, 1000, 0.3)
    result = infer(training)
    assert (len(result.machine), result.minimal) == (18, True)
    assert compute_accuracy(result.machine, test) >= 0.995
    assert (result.held_out_count, result.held_out_accuracy) == (100, pytest.approx(1, abs=0.02))


def test_random_labels_have_chance_accuracy_although_the_machine_is_consistent():
    training, _ = generate_dfa_samples(np.random.default_rng(0), 500, 20, 1000, max_length=40)
    result = infer(training, timeout=1)
    assert compute_accuracy(result.machine, training) == 1
    assert 0.3 < result.held_out_accuracy < 0.7


def test_a_small_sample_has_no_held_out_episodes():
    result = infer([parse_trace("ab!"), parse_trace("b")])
    assert (result.held_out_accuracy, result.held_out_count) == (None, 0)
