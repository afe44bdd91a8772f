from dataclasses import replace

import numpy as np
import pytest
from support.inference import NO_SEARCHES, is_predicted, make_back_edge_chain, sample_episodes

from larl.automata import Sample, Trace
from larl.inference import InferenceConfig, Learner


def learn_by_em(traces):
    """EM alone: each annealing run is limited to evaluating its start."""
    default = InferenceConfig()
    config = InferenceConfig(
        replace(NO_SEARCHES, em=4),
        replace(default.budget, min_work=0, max_work=1600),
        replace(default.proof, max_sat_cells=0),
        annealing=replace(default.annealing, operations_per_work=1),
    )
    return Learner(config=config).learn_machine(Sample.from_traces(traces)).machine


@pytest.mark.parametrize("seed", range(2))
def test_a_machine_with_many_back_edges_is_found_without_redundant_states(seed):
    truth = make_back_edge_chain(np.random.default_rng(seed), 7)
    machine = learn_by_em(sample_episodes(truth, 300, seed=0, steps=300))
    assert len(machine) == 7
    test_traces = sample_episodes(truth, 100, seed=1, steps=300)
    assert all(is_predicted(machine, trace) for trace in test_traces)


def test_empty_labels_are_kept_where_their_outputs_vary():
    traces = [Trace([set()] * length, ([0, 0, 1] * length)[:length]) for length in range(1, 20)]
    assert learn_by_em(traces).rewards([set()] * 30) == [0, 0, 1] * 10
