"""`infer_with_noise` on logs with noisy rewards or wrong episodes."""

from dataclasses import replace

import numpy as np
import pytest
from support.noisy_machines import NoisyMachine

import larl
from larl.automata import Dfa, Sample, Trace
from larl.inference.hypothesis.noise import infer_with_noise


def run_inference(traces, advice=()):
    def solve(sample, max_outliers, time_fraction):
        return larl.infer(sample, advice, 10 * time_fraction, outliers=max_outliers)

    sample = traces if isinstance(traces, Sample) else Sample.from_traces(traces)
    return infer_with_noise(sample, solve, advice)


def sample_traces(truth, count, max_steps=60):
    return [truth.sample_trace(max_steps) for _ in range(count)]


def replace_last_reward(trace, reward):
    return Trace(trace.labels, [*trace.rewards[:-1], reward], trace.terminated)


@pytest.mark.parametrize("variant", ["plain", "fractions"])
def test_noise_free_log_gives_the_exact_machine(variant):
    truth = NoisyMachine(4, variant, False, 0, seed=1)
    result = run_inference(sample_traces(truth, 200))
    assert truth.compute_max_error(result.machine, True) == 0
    assert (result.minimal, result.outliers) == (True, ())


@pytest.mark.parametrize(
    ("draw_reward", "mean", "tolerance"),
    [
        (lambda rng: rng.normal(20, 3), 20, 0.7),
        (lambda rng: round(rng.normal(20, 3)), 20, 0.7),
        (lambda rng: 20.0 * (rng.random() < 0.7), 14, 2),
    ],
    ids=["gaussian", "rounded", "bernoulli"],
)
def test_noisy_final_reward_is_its_mean_and_step_costs_stay_exact(draw_reward, mean, tolerance):
    truth = NoisyMachine(3, "step-costs", False, 0, seed=2)
    traces = [
        replace_last_reward(trace, draw_reward(truth.rng)) if trace.terminated else trace
        for trace in sample_traces(truth, 300)
    ]
    result = run_inference(traces)
    *step_rewards, final_reward = result.machine.rewards([set(), *truth.get_shortest_word()])
    assert (len(result.machine), result.outliers) == (3, ())
    assert step_rewards == [-0.1] * 3
    assert final_reward == pytest.approx(mean, abs=tolerance)


@pytest.mark.parametrize("is_cyclic", [False, True])
def test_step_cost_under_noise_on_every_step_stays_in_the_machine(is_cyclic):
    truth = NoisyMachine(4, "step-costs", is_cyclic, 0.2, seed=3)
    result = run_inference(sample_traces(truth, 300))
    assert len(result.machine) == truth.state_count
    assert truth.compute_max_error(result.machine, True) < 0.05


@pytest.mark.parametrize("outlier_count", [3, 40])
def test_outliers_are_identified(outlier_count):
    truth = NoisyMachine(4, "plain", True, 0, seed=4)
    traces = sample_traces(truth, 600, max_steps=25)
    for index, trace in enumerate(traces[:outlier_count]):
        traces[index] = replace_last_reward(trace, 1 - trace.rewards[-1])
    result = run_inference(traces)
    assert truth.compute_max_error(result.machine, True) == 0
    assert result.outliers == tuple(range(outlier_count))


def test_unknown_rewards_are_ignored():
    truth = NoisyMachine(3, "plain", True, 0.1, seed=5)
    sample = Sample.from_traces(sample_traces(truth, 200))
    is_unknown = truth.rng.random(len(sample.rewards)) < 0.3
    result = run_inference(replace(sample, rewards=np.where(is_unknown, np.nan, sample.rewards)))
    assert truth.compute_max_error(result.machine, True) < 0.05


def test_only_wrong_advice_is_refuted():
    truth = NoisyMachine(3, "plain", False, 0.2, seed=6)
    right = Dfa.milestones(*(min(label) for label in truth.get_shortest_word()))
    wrong = Dfa.milestones("never")
    assert run_inference(sample_traces(truth, 200), (right, wrong)).refuted == (wrong,)


def test_empty_episodes_are_accepted():
    traces = [Trace([], []), *(Trace([{"a"}], [reward]) for reward in (0.913, 1.12, 0.967, 1))]
    assert run_inference([*traces, Trace([], [])]).machine.rewards([{"a"}]) == [1]
    assert len(run_inference(traces[:1]).machine) == 1
