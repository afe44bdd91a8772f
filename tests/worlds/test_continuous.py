import math

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import larl
from larl.worlds.builtin import flat_world, water_world

UP, RIGHT = 1, 2


@pytest.mark.parametrize("name", ["water-ab", "flat-1", "zones-pixels", "zones-six"])
def test_registered_environments_pass_the_checker(name):
    check_env(gym.make(f"larl/{name}-v0").unwrapped)
    env = gym.make(f"larl/{name}-v0", render_mode="rgb_array")
    env.reset(seed=0)
    assert (env.render() == 255).all(axis=2).any()


def test_a_water_contact_is_labelled_once_and_one_step_late():
    env = water_world.WaterWorld()
    env.reset(seed=0)
    env.positions[:], env.velocities[:] = (350, 350), 0
    env.positions[0], env.positions[5] = (100, 100), (132, 100)
    labels = [env.step(action)[4]["labels"] for action in (RIGHT, 0, 0)]
    assert labels == [set(), {"c"}, set()]


def test_water_walls_reflect_and_observations_are_relative():
    env = water_world.WaterWorld()
    env.reset(seed=0)
    env.positions[:2], env.velocities[:2] = [(100, 380), (200, 200)], [(0, 90), (30, 0)]
    observation = env.step(UP)[0]
    expected = [100 / 400, 385 / 400, 0, -1, 103 / 400, -185 / 400, 30 / 120, 90 / 120]
    assert observation[:8] == pytest.approx(expected)


def test_each_water_episode_has_a_new_map():
    env = water_world.WaterWorld()
    observations = [env.reset(seed=0)[0], env.reset()[0]]
    assert not np.isclose(*observations)[4:].any()
    assert np.hypot(*env.velocities.T) == pytest.approx([0] + [30] * 12)


@pytest.mark.parametrize(
    ("name", "word", "rewarded_index"),
    [
        ("water-ab", "bacb", 3),
        ("water-ab-cd", "cabfd", 4),
        ("water-abc-def", "adbecdf", 6),
        ("water-strict-abc", "abc", 2),
        ("water-strict-abc", "aabc", None),
        ("water-strict-def", "dadef", None),
    ],
)
def test_water_tasks_reward_their_sequences(name, word, rewarded_index):
    rewards = larl.find_task(name).truth.rewards([{color} for color in word])
    assert rewards == [index == rewarded_index for index in range(len(word))]


def test_flat_world_labels_overlap_and_the_border_terminates():
    env = larl.find_task("flat-1").make_env()
    env.reset(seed=0)
    env.unwrapped.position = np.array([0.7, 0.22])
    assert env.step(0)[4]["labels"] == {"blue", "green", "aqua"}
    env.unwrapped.position = np.array([1.95, 0.0])
    assert env.step(2)[1:3] == (-1, True)
    assert np.hypot(*flat_world.MOVES.T) == pytest.approx([0.08] * 8 + [0])


def test_a_violated_formula_terminates_without_reward():
    machine = larl.find_task("flat-4").truth
    assert machine.step(machine.initial, {"yellow"})[1:] == (0, True)
    assert machine.rewards([{"magenta"}, {"green", "blue"}]) == [0, 1]


def control_mountain_car(observation, stage):
    position, velocity = observation
    is_braking = stage == 1 or (stage == 0 and position > -0.1)
    return 2 * int((velocity > 0) != is_braking)


def control_pendulum(observation, stage):
    height, _, velocity = observation
    energy = velocity**2 / 30 + height
    return np.clip([10 * ((2, -1, 1)[stage] - energy) * velocity], -2, 2)


def control_acrobot(observation, stage):
    return 2 * int((observation[5] > 2 * observation[4]) != (stage == 1))


def control_reacher(observation, stage):
    """Inverse kinematics for links of 0.1 and 0.11, with a PD controller."""
    goal = (0.15j, -0.15j, complex(*observation[4:6]))[stage]
    elbow = math.acos(np.clip((abs(goal) ** 2 - 0.0221) / 0.022, -1, 1))
    shoulder = np.angle(goal / (0.1 + 0.11 * np.exp(1j * elbow)))
    errors = np.array([shoulder, elbow]) - np.arctan2(observation[2:4], observation[:2])
    errors[0] = math.remainder(errors[0], math.tau)
    return np.clip(errors - 0.12 * observation[6:8], -1, 1)


def measure_success_rate(task, controller, episodes):
    env, successes = task.make_env(), 0
    for seed in range(episodes):
        observation, _ = env.reset(seed=seed)
        state, is_done = task.truth.initial, False
        while not is_done:
            action = controller(observation, task.truth.states.index(state))
            observation, reward, terminated, truncated, info = env.step(action)
            state = task.truth.step(state, info["labels"])[0]
            successes, is_done = successes + reward, terminated or truncated
    return successes / episodes


@pytest.mark.parametrize(
    ("name", "controller"),
    [
        ("mountain-car-sequence", control_mountain_car),
        ("pendulum-sequence", control_pendulum),
        ("acrobot-sequence", control_acrobot),
        ("reacher-sequence", control_reacher),
    ],
)
def test_a_scripted_controller_solves_a_control_task_and_random_actions_do_not(name, controller):
    if name == "reacher-sequence":
        pytest.importorskip("mujoco")
    task = larl.find_task(name)
    actions = task.make_env().action_space
    actions.seed(0)
    assert measure_success_rate(task, controller, 10) >= 0.9
    assert measure_success_rate(task, lambda *_: actions.sample(), 10) <= 0.1


def test_an_image_shows_the_agent_at_its_position():
    env, reference = (larl.find_task(name).make_env() for name in ("zones-pixels-3", "zones-3"))
    image, position = env.reset(seed=2)[0], reference.reset(seed=2)[0]
    rows, columns = np.nonzero((image == 255).all(axis=2))
    centroid = np.array([columns.mean() + 0.5 - 24, 24 - rows.mean() - 0.5]) / 24
    assert centroid == pytest.approx(position, abs=0.03)
    assert len(np.unique(image.reshape(-1, 3), axis=0)) == 6
