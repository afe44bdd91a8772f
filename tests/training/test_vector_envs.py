"""Training on a Gymnasium vector environment."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from gymnasium.wrappers.vector import RecordEpisodeStatistics
from support.corridor import (
    OPTIMAL_LENGTH,
    START,
    Corridor,
    LabeledCorridor,
    labels,
    make_array_corridor,
)
from typer.testing import CliRunner

import larl
from larl.cli.app import build_app
from larl.data.peers import PeerView
from larl.worlds.exact import ExactEvaluator


class KeyAtReset(LabeledCorridor):
    def reset(self, **arguments):
        observation, _ = super().reset(**arguments)
        self.has_key = bool(self.np_random.integers(2))
        return observation, {"labels": ["key"] * self.has_key}


def assert_episodes_replay(run):
    """Each stored episode is what a new corridor gives for its actions, from its first step."""
    arrays, reset_steps = run.history.arrays, set(run.history.arrays["reset_steps"].tolist())
    positions = run.history.keys
    for steps in np.split(np.arange(run.history.bounds[-1]), run.history.bounds[1:-1]):
        env, position, is_done = LabeledCorridor(), START, False
        env.reset()
        env.has_key = steps[0] in reset_steps
        for step in steps[int(env.has_key) :]:
            assert not is_done and positions[arrays["state"][step]] == position
            position, reward, terminated, truncated, info = env.step(arrays["action"][step])
            assert positions[arrays["next_state"][step]] == position
            assert (arrays["reward"][step], arrays["terminated"][step]) == (reward, terminated)
            assert run.history.alphabet[arrays["symbol"][step]] == info["labels"]
            is_done = terminated or truncated


def assert_is_optimal(policy):
    evaluation = larl.evaluate(policy, LabeledCorridor(), episodes=1)
    assert (evaluation.mean_return, evaluation.mean_length) == (1, OPTIMAL_LENGTH)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("wrap", [lambda envs: envs, RecordEpisodeStatistics])
def test_the_data_holds_each_real_step_and_no_autoreset(mode, wrap):
    envs = SyncVectorEnv([KeyAtReset] * 3, autoreset_mode=mode, copy=False)
    run = larl.train(wrap(envs), steps=601)
    assert run.steps == 601 <= sum(env.calls for env in envs.envs) < 601 + 2 * 3
    assert len(run.history.arrays["reset_steps"]) > 0
    assert_episodes_replay(run)
    assert_is_optimal(run.policy)
    assert not envs.closed


def test_processes_without_shared_memory_can_be_used_twice():
    envs = AsyncVectorEnv([LabeledCorridor] * 2, shared_memory=False)
    envs.reset()
    for action in [0] * START + [1] * (OPTIMAL_LENGTH - START):
        terminations = envs.step(np.full(2, action))[2]
    assert terminations.all()
    assert_episodes_replay(larl.train(envs, steps=300))
    with pytest.raises(larl.LarlError, match="shared_memory=False"):
        larl.train(RecordEpisodeStatistics(envs))
    envs.close()


@pytest.mark.parametrize("method", ["paper", "q-events"])
def test_q_learning_learns_from_every_sub_environment(method):
    """The loop's own sub-environment has no reward."""
    unrewarded = gym.wrappers.TimeLimit(Corridor(), START)
    envs = SyncVectorEnv([lambda: unrewarded, Corridor, Corridor])
    assert_is_optimal(larl.train(envs, labels, method=method, steps=4_000).policy)


@pytest.mark.deep
@pytest.mark.parametrize("continuous", [False, True])
def test_the_deep_agent_collects_from_every_sub_environment(continuous):
    pytest.importorskip("stable_baselines3")
    envs = SyncVectorEnv([partial(make_array_corridor, continuous)] * 3)
    options = {"learning_starts": 200, "batch_size": 16}
    run = larl.train(envs, method="deep", steps=300, options=options)
    assert run.steps == 300
    assert min(env.unwrapped.calls for env in envs.envs) > 90
    assert any(run.returns)


def test_shared_steps_make_actors_explore_different_states(monkeypatch):
    def count_visited_states():
        task = larl.find_task("errand-20-8-3-0-noslip")
        return len(larl.train(SyncVectorEnv([task.make_env] * 8), steps=600).history.keys)

    with_sharing = count_visited_states()
    monkeypatch.setattr(PeerView, "list_episodes", lambda self, alphabet: [])
    assert with_sharing > 1.25 * count_visited_states()


def test_a_run_converges_repeats_and_resumes(tmp_path):
    task = larl.find_task("errand-5-3-2-0")
    train = partial(larl.train, advice=task.advice["right"], seed=3)
    first, second = (train(SyncVectorEnv([task.make_env] * 3)) for _ in range(2))
    assert first.stopped == "settled"
    assert first.traces == second.traces
    assert ExactEvaluator(task, 0.99).share(first.policy) >= 0.95
    first.save(tmp_path)
    envs = SyncVectorEnv([task.make_env] * 2)
    resumed = train(envs, steps=first.steps + 200, out=tmp_path, resume=True)
    assert resumed.steps == first.steps + 200
    assert resumed.traces[: first.episodes] == first.traces


def test_an_exception_keeps_the_steps_of_every_sub_environment():
    envs = SyncVectorEnv([partial(LabeledCorridor, fail_at=20), *[LabeledCorridor] * 3])
    with pytest.raises(RuntimeError, match="simulator broke") as caught:
        larl.train(envs)
    assert caught.value.run.steps == sum(env.calls for env in envs.envs)
    assert_episodes_replay(caught.value.run)


def test_the_command_starts_a_process_for_each_copy(tmp_path):
    command = ["train", "errand-4-3-2-0", "--num-envs", "2", "--steps", "600", "--out", tmp_path]
    assert CliRunner().invoke(build_app(), list(map(str, command))).exit_code == 0
    run = larl.load(tmp_path)
    assert run.steps == 600 and run.exact.share >= 0.9
    assert run.traces != larl.train("errand-4-3-2-0", steps=600).traces


def test_labels_are_discovered():
    run = larl.train(SyncVectorEnv([Corridor] * 3), labels="auto", steps=2_000)
    assert larl.evaluate(run.policy, Corridor(), episodes=1).mean_length == OPTIMAL_LENGTH


def test_a_world_model_is_continued():
    model = larl.learn_world_model(LabeledCorridor(), steps=100)
    run = larl.train(SyncVectorEnv([LabeledCorridor] * 3), world_model=model, steps=400)
    assert_episodes_replay(run)
    assert_is_optimal(run.policy)


def test_a_minigrid_level_gets_its_labels_and_the_grid_model():
    pytest.importorskip("minigrid")
    envs = gym.make_vec("minigrid:MiniGrid-Empty-Random-6x6-v0", 2, "sync")
    run = larl.train(envs, steps=700)
    assert run.world_model_kind == "grid"
    assert larl.evaluate(run.policy, run.settings.env, episodes=5).mean_return > 0.5
