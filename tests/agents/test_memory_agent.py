"""`larl.train` where the labels reveal hidden random state."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import larl
from larl.worlds import find_task

READ, OPEN_LEFT, OPEN_RIGHT, WAIT = range(4)


class SignedDoors(gym.Env):
    """A sign in the next room names the rewarded door. The other door has the reward -1."""

    observation_space, action_space = gym.spaces.Discrete(3), gym.spaces.Discrete(4)

    def __init__(self, is_persistent=True):
        self.is_persistent = is_persistent

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.door, self.state, self.step_count = self.sample_door(), 0, 0
        return 0, {}

    def sample_door(self):
        return int(self.np_random.integers(OPEN_LEFT, OPEN_RIGHT + 1))

    def step(self, action):
        self.step_count += 1
        if not self.state and action in (OPEN_LEFT, OPEN_RIGHT):
            info = {"labels": ["left_door" if action == OPEN_LEFT else "right_door"]}
            return 0, 1.0 if action == self.door else -1.0, True, False, info
        if action == READ:
            if not self.is_persistent and not self.state:
                self.door = self.sample_door()
            self.state = 0 if self.state else self.door
        labels = [[], ["left_sign"], ["right_sign"]][self.state]
        return self.state, 0.0, False, self.step_count >= 30, {"labels": labels}


@pytest.fixture(scope="module")
def doors_run(tmp_path_factory):
    return larl.train(SignedDoors(), steps=1_500, out=tmp_path_factory.mktemp("memory") / "run")


def test_the_sign_is_read_once_and_remembered(doors_run):
    assert doors_run.world_model_kind == "memory"
    evaluation = larl.evaluate(doors_run.policy, SignedDoors())
    assert (evaluation.mean_return, evaluation.mean_length) == (1, 3)


def test_a_label_that_is_drawn_anew_keeps_the_table():
    assert larl.train(SignedDoors(is_persistent=False), steps=1_500).world_model_kind == "tabular"


def test_a_loaded_and_a_resumed_run_keep_the_memory(doors_run, tmp_path):
    doors_run.save(tmp_path / "run")
    resumed = larl.train(SignedDoors(), steps=1_510, out=tmp_path / "run", resume=True)
    for run in (larl.load(tmp_path / "run"), resumed):
        assert run.world_model_kind == "memory"
        assert larl.evaluate(run.policy, SignedDoors()).mean_return == 1


def test_the_stored_model_knows_that_the_sign_does_not_change(doors_run, tmp_path):
    doors_run.world_model.save(tmp_path / "model")
    model = larl.load(tmp_path / "model")
    state = model.encode_state(0, [frozenset({"left_sign"}), frozenset()])
    assert [outcome.label for outcome in model.predict_outcomes(state, READ)] == [{"left_sign"}]
    # With a new draw on each visit, this would be nearly 1.
    assert larl.plan_policy(model, "F left_sign").value == pytest.approx(0.5, abs=0.1)
    assert "set by" in str(model)


def test_a_run_without_a_step_limit_settles():
    run = larl.train(SignedDoors(), max_steps=20_000)
    assert run.stopped == "settled"
    assert larl.evaluate(run.policy, SignedDoors()).mean_return == 1


def test_both_rooms_are_searched_for_the_cookie():
    run = larl.train("cookie", steps=30_000)
    evaluation = larl.evaluate(run.policy, "cookie", episodes=1, max_episode_steps=5_000)
    assert evaluation.mean_return > 95  # The optimum is 110; searching one room gives about 70.


@pytest.mark.parametrize("name", ["cookie", "symbol", "two-keys"])
def test_room_worlds_show_only_the_current_room(name):
    env = find_task(name).make_env()
    check_env(env, skip_render_check=True)
    grids = [env.reset(seed=seed)[0]["grid"] for seed in range(10)]
    assert all(np.array_equal(grid, grids[0]) for grid in grids)
    assert grids[0][..., 0].sum() == 11  # The hallway's cells.
