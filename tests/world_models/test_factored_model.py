"""The factored world model, fitted to random walks."""

import numpy as np
import pytest
from gymnasium import spaces
from support.factored_worlds import Dials, Warehouse

from larl import LarlError
from larl.automata import ZERO_MACHINE
from larl.data.dataset import TransitionDataset
from larl.world_models import tabulate_model
from larl.world_models.factored import (
    FactoredModelConfig,
    FactoredWorldModel,
    TableSizeError,
    list_features,
    read_features,
)
from larl.worlds.adapter import EnvironmentAdapter


def fit_random_walk(env, step_count, config=None):
    env.word = ("never",)
    dataset = TransitionDataset(env.observation_space, env.action_space, tabular=True)
    adapter, rng = EnvironmentAdapter(env, None, dataset, 0), np.random.default_rng(0)
    while dataset.steps < step_count:
        adapter.reset()
        while not any(adapter.step(int(rng.integers(env.action_space.n)))[3:]):
            pass
        dataset.finish_episode()
    model = FactoredWorldModel(list_features(env.observation_space, 32), config)
    model.fit_dataset(dataset, ZERO_MACHINE)
    return model


def test_features_follow_nested_spaces():
    parts = spaces.Discrete(3, start=-1), spaces.MultiBinary(1), spaces.Box(2, 5, (1, 1), int)
    features = list_features(spaces.Dict(a=spaces.Tuple(parts)), 32)
    assert features == [(("a", 0), -1, 1), (("a", 1, 0), 0, 1), (("a", 2, 0, 0), 2, 5)]
    assert read_features(features, {"a": (-1, [True], np.array([[4]]))}) == [-1, 1, 4]


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(9),
        spaces.MultiBinary(33),
        spaces.Dict(a=spaces.MultiDiscrete([2, 2]), b=spaces.Box(0, 1)),
    ],
)
def test_other_spaces_have_no_features(space):
    assert list_features(space, 32) == []


@pytest.mark.parametrize("observation", [3, [1], [1, 0.5], [1, None], [1, 2**40], [1, np.nan]])
def test_malformed_observation_is_named(observation):
    with pytest.raises(LarlError, match="must be a 32-bit integer"):
        read_features(list_features(spaces.MultiDiscrete([2, 2]), 32), observation)


def test_unobserved_states_are_predicted_exactly():
    env = Dials(count=3, size=6)
    model = fit_random_walk(env, 600)
    assert len(model.columns.dataset.observations) < 6**3
    for values in np.ndindex(6, 6, 6):
        for action in range(6):
            expected, label, _ = env.compute_step(values, action)
            (outcome,) = model.predict_outcomes(model.encode_state(values, []), action)
            assert (outcome.next_state, outcome.label) == (model.encode_state(expected, []), label)
    _, states = tabulate_model(model, [model.encode_state((0, 0, 0), [])], range(6))
    assert len(states) == 6**3


def test_random_features_are_ignored():
    model = fit_random_walk(Warehouse(size=5, capacity=15, noise_count=3), 1_500)
    assert [feature.path[0] for feature in model.projection.space.features] == [
        "battery", "pos", "pos",
    ]  # fmt: skip
    assert "termination: next observation['battery']\n" in str(model)
    assert "Ignored: observation['sensors'][0]," in str(model)


def test_slip_changes_one_coordinate_at_a_time():
    env = Warehouse(size=5, capacity=15, slip=0.4)
    model = fit_random_walk(env, 3_000)
    state = *env.initial_state[:2], 9
    observations = [env.compute_step(state, action)[0] for action in range(4)]
    start, *targets = (
        model.encode_state({"pos": each[:2], "battery": each[2]}, [])
        for each in (state, *observations)
    )
    for action in range(4):
        outcomes = model.predict_outcomes(start, action)
        possible = sum(x.probability for x in outcomes if x.next_state in targets)
        intended = sum(x.probability for x in outcomes if x.next_state == targets[action])
        assert possible > 0.97
        assert intended == pytest.approx(0.6 + 0.1 * targets.count(targets[action]), abs=0.15)


def test_oversized_table_is_refused():
    with pytest.raises(TableSizeError, match="more than 1,000 outcomes"):
        fit_random_walk(Dials(count=3, size=6), 600, FactoredModelConfig(max_table_entries=1_000))
