"""The grid world model, fitted to random steps and compared with the environment."""

import json

import gymnasium as gym
import numpy as np
import pytest
from minigrid.wrappers import OneHotPartialObsWrapper
from support.grid_worlds import MOVES, LetterGrid, make_level

from larl import LarlError
from larl.automata import ZERO_MACHINE
from larl.data.dataset import TransitionDataset
from larl.world_models.grid import GridWorldModel, find_grid
from larl.worlds.adapter import EnvironmentAdapter


def collect_dataset(env, episode_count, seed=0):
    dataset = TransitionDataset(env.observation_space, env.action_space, tabular=True)
    adapter, rng = EnvironmentAdapter(env, None, dataset, seed), np.random.default_rng(seed)
    for _ in range(episode_count):
        adapter.reset()
        for action in rng.integers(env.action_space.n, size=25).tolist():
            if any(adapter.step(action)[3:]):
                break
        dataset.finish_episode()
    return dataset


def fit_model(env, episode_count=40):
    dataset = collect_dataset(env, episode_count)
    model = GridWorldModel(find_grid(env.observation_space), dataset.actions)
    model.fit_dataset(dataset, ZERO_MACHINE)
    return model


@pytest.fixture(scope="module")
def hole_model():
    return fit_model(LetterGrid(word="abcabc", hole_count=4))


def test_the_geometry_of_minigrid_is_estimated():
    geometry = fit_model(make_level("DoorKey-8x8"), 10).dynamics.geometry
    assert (geometry.origin, geometry.front, geometry.occluded) == ((3, 6), (0, -1), 0)
    assert [motion.turns for motion in geometry.motions] == [3, 1, 0, 0, 0, 0, 0]
    assert not geometry.wraps


def test_one_hot_channels_are_grouped_despite_loose_bounds():
    geometry = fit_model(OneHotPartialObsWrapper(make_level("DoorKey-8x8")), 10).dynamics.geometry
    assert len(geometry.fields) <= 4
    assert sum(field.channel_count for field in geometry.fields) == 20


def test_a_periodic_maze_is_not_taken_for_a_torus():
    geometry = fit_model(make_level("ObstructedMaze-2Dlh")).dynamics.geometry
    assert not geometry.wraps


def test_predictions_match_unseen_layouts(hole_model):
    env, terminations = LetterGrid(word="abcabc", hole_count=4), 0
    assert [motion[1:] for motion in hole_model.dynamics.geometry.motions] == list(MOVES)
    for seed in range(200):
        observation, _ = env.reset(seed=1_000 + seed)
        state, action, start = hole_model.encode_state(observation, []), seed % 4, env.position
        (outcome,) = hole_model.predict_outcomes(state, action)
        *_, terminated, _, info = env.step(action)
        assert outcome.label == set(info["labels"])
        assert outcome.termination_probability == terminated
        assert (outcome.next_state.pose != state.pose) == (env.position != start)
        terminations += terminated
    assert terminations > 0


def test_slip_is_a_distribution_over_outcomes():
    env = LetterGrid(word="abcabc", slip=0.3)
    model = fit_model(env, 60)
    observation = np.zeros((5, 5), np.int64)
    observation[2, 2] = 2
    outcomes = model.predict_outcomes(model.encode_state(observation, []), 1)
    intended = sum(x.probability for x in outcomes if x.next_state.pose == (0, 1, 0))
    assert sum(outcome.probability for outcome in outcomes) == pytest.approx(1)
    assert intended == pytest.approx(0.7, abs=0.1)


def test_random_images_have_no_geometry():
    env = LetterGrid()
    env = gym.wrappers.TransformObservation(
        env, lambda view: env.np_random.integers(3, size=view.shape), env.observation_space
    )
    model = fit_model(env, 10)
    with pytest.raises(LarlError, match="not fitted"):
        model.encode_state(env.reset()[0], [])


@pytest.mark.parametrize(
    ("space", "path"),
    [
        (gym.spaces.Box(0, 9, (5, 5), np.int64), ()),
        (gym.spaces.MultiDiscrete(np.full((4, 6, 2), 3)), ()),
        (gym.spaces.Dict(view=gym.spaces.MultiBinary((7, 7, 13))), ("view",)),
        (gym.spaces.Box(0, 1, (5, 5), np.float32), None),
        (gym.spaces.Box(0, 255, (84, 84, 3), np.uint8), None),
        (gym.spaces.MultiDiscrete([10, 10]), None),
    ],
)  # fmt: skip
def test_grids_are_found_in_spaces(space, path):
    codec = find_grid(space)
    assert (codec and codec.path) == path


def test_an_observation_of_another_shape_is_refused(hole_model):
    with pytest.raises(LarlError, match=r"shape \(5, 5\)"):
        hole_model.encode_state((np.zeros((5, 5)), {}), [])


def test_a_restored_model_has_the_same_rules_and_keeps_learning(hole_model):
    document, arrays = hole_model.to_archive()
    model = GridWorldModel.from_archive(json.loads(json.dumps(document)), arrays)
    assert str(model) == str(hole_model)
    assert "termination\n  if under == 3" in str(model)
    assert "key" not in model.dynamics.label_rules
    model.fit_dataset(collect_dataset(LetterGrid(has_door=True), 20), ZERO_MACHINE)
    assert {"a", "key"} <= model.dynamics.label_rules.keys()
    assert "termination\n  if under == 3" in str(model)
    assert "key" not in hole_model.dynamics.label_rules


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("geometry", "map_shape"), [10**6, 10**6]),
        (("geometry", "motions"), [[0, 500, 0]] * 4),
        (("geometry", "origin"), [9, 9]),
        (("slip",), [[1.0]]),
        (("outcome_rules", "feature"), 99),
    ],
)
def test_indices_out_of_range_are_refused(hole_model, path, value):
    document, arrays = hole_model.to_archive()
    parent = document["dynamics"]
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    with pytest.raises(ValueError, match=r"out of range|not for 4 actions"):
        GridWorldModel.from_archive(document, arrays)
