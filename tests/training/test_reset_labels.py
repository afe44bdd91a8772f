import itertools

import pytest
from support.corridor import LENGTH, OPTIMAL_LENGTH, START, LabeledCorridor

import larl
from larl.data.dataset import TransitionDataset

MACHINE = larl.RewardMachine.from_dfa(larl.Dfa.milestones("key", "door"))


class SometimesStartsWithKey(LabeledCorridor):
    """In half of the episodes `reset` gives the key, which only its label shows."""

    def __init__(self, start=START, step_cost=0.0):
        super().__init__()
        self.start, self.step_cost = start, step_cost

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.has_key = self.np_random.random() < 0.5
        self.position = self.start if self.has_key else START
        return self.position, {"labels": ["key"] * self.has_key}

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward - self.step_cost, *rest


def list_episode_lengths(policy, env):
    return {episode.length for episode in larl.evaluate(policy, env, episodes=10).episodes}


@pytest.mark.parametrize("arguments", [{}, {"machine": MACHINE}, {"method": "paper"}])
@pytest.mark.parametrize("start", [0, START])
def test_the_machine_and_the_policy_use_the_reset_label(arguments, start):
    env = SometimesStartsWithKey(start)
    run = larl.train(env, steps=5_000, gamma=0.9, **arguments)
    assert env.calls == run.steps == run.events[-1].step == 5_000
    assert (len(run.machine), run.findings) == (2, [])
    assert run.machine.rewards([{"key"}, set(), {"door"}]) == [0, 0, 1]
    assert all(run.machine.rewards(trace.labels) == trace.rewards for trace in run.traces)
    assert list_episode_lengths(run.policy, env) == {OPTIMAL_LENGTH, LENGTH - 1 - start}


def test_a_run_with_step_costs_converges_to_the_optimum():
    env = SometimesStartsWithKey(step_cost=0.01)
    run = larl.train(env, max_steps=50_000)
    assert (run.stopped, len(run.machine)) == ("settled", 2)
    assert list_episode_lengths(run.policy, env) == {OPTIMAL_LENGTH, LENGTH - 1 - START}


def test_reset_steps_survive_resuming_and_relabeling(tmp_path):
    larl.train(SometimesStartsWithKey(), steps=400, out=tmp_path)
    env = SometimesStartsWithKey()
    larl.train(env, steps=1_000, out=tmp_path, resume=True)
    run = larl.load(tmp_path)
    assert (env.calls, run.steps) == (600, 1_000)
    assert list_episode_lengths(run.policy, env) == {OPTIMAL_LENGTH, LENGTH - 1 - START}
    dataset = TransitionDataset(env.observation_space, env.action_space, tabular=True)
    dataset.restore_snapshot(run.history)
    assert list(dataset.relabel_transitions(None).to_sample().iter_traces()) == run.traces


def test_check_finds_no_contradiction():
    env = SometimesStartsWithKey()
    result = larl.check(env, steps=2_000)
    assert env.calls == result.steps == sum(result.labels.values()) == 2_000
    assert [assumption.holds for assumption in result.assumptions] == [True] * 5


def test_the_wrappers_use_the_reset_label():
    observer = larl.MachineObservation(SometimesStartsWithKey(), MACHINE)
    env = larl.RecordTraces(observer)
    seeds = itertools.count()
    while not env.reset(seed=next(seeds))[1]["labels"]:
        assert observer.machine_state == MACHINE.initial
    assert observer.machine_state != MACHINE.initial
    for _ in range(3):
        env.step(1)
    assert env.traces == [larl.Trace([{"key"}, set(), set(), {"door"}], [0, 0, 0, 1], True)]
