import json
from collections import OrderedDict, namedtuple

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from support.corridor import Corridor, labels

from larl.data.dataset import TransitionDataset
from larl.data.snapshot import DatasetSnapshot
from larl.worlds.adapter import EnvironmentAdapter

Position = namedtuple("Position", ["x", "y"])
SCALARS = st.none() | st.integers(2, 2**70) | st.text("aé", max_size=2) | st.just(0.5)
DTYPES = st.sampled_from([np.uint8, np.int64, np.float32, np.bool_])
PLAIN_DATA = st.recursive(
    SCALARS | arrays(DTYPES, array_shapes(min_dims=0, min_side=0, max_side=2)),
    lambda children: (
        st.lists(children, max_size=3)
        | st.tuples(children, children)
        | st.dictionaries(st.sampled_from(["a", "b", 7, (1, 2)]), children, max_size=3)
    ),
    max_leaves=6,
)


def make_dataset(tabular=True):
    return TransitionDataset(spaces.Discrete(2), spaces.Discrete(2), tabular)


def round_trip(dataset):
    document, stored_arrays = dataset.create_snapshot().to_document()
    snapshot = DatasetSnapshot.from_document(json.loads(json.dumps(document)), stored_arrays)
    restored = TransitionDataset(dataset.observation_space, dataset.action_space, dataset.tabular)
    restored.restore_snapshot(snapshot)
    return restored


def collect_dataset(env, function, tabular=True, step_count=200):
    dataset = TransitionDataset(env.observation_space, env.action_space, tabular)
    adapter, rng = EnvironmentAdapter(env, function, dataset, 0), np.random.default_rng(0)
    adapter.reset()
    for action in rng.integers(len(dataset.actions), size=step_count).tolist():
        if any(adapter.step(action)[3:]):
            dataset.finish_episode()
            adapter.reset()
    return dataset


@given(st.lists(PLAIN_DATA, max_size=6))
def test_plain_data_survives_a_snapshot_with_its_types(values):
    dataset = make_dataset(tabular=False)
    states = [dataset.observations.add_observation(value) for value in values]
    restored = round_trip(dataset)
    assert repr([restored.get_observation(state) for state in states]) == repr(values)


@pytest.mark.parametrize("tabular", [True, False])
def test_each_distinct_observation_is_copied_and_stored_once(tabular):
    dataset, image = make_dataset(tabular), np.zeros((7, 7, 3), np.uint8)
    states = []
    for value in (1, 2, 1):
        image[0, 0, 0] = value
        observation = OrderedDict(image=image, turn=np.int8(3), at=Position(1, 2), mission="go")
        states.append(dataset.observations.add_observation(observation))
    assert (states, len(dataset.observations)) == ([0, 1, 0], 2)
    for source in (dataset, round_trip(dataset)):
        stored = source.get_observation(1)
        assert (stored["image"].dtype, stored["image"].shape) == (np.uint8, (7, 7, 3))
        assert (stored["image"].sum(), stored["at"].y, stored["mission"]) == (2, 2, "go")
        assert type(stored["turn"]) is np.int8
        assert source.observations.add_observation(observation) == 0


def test_only_the_plain_data_of_info_is_kept():
    dataset, cycle = make_dataset(), []
    cycle.append(cycle)
    plain = {"labels": {"key"}, "lives": 3, "nested": {"mask": [True, None]}}
    info = plain | {"env": Corridor(), "frame": np.zeros(10_000), "cycle": cycle, "mixed": [print]}
    dataset.add_transition(dataset.observations.add_observation(0), 0, 0, 0, 0, False, False, info)
    info["labels"] = {"door"}
    assert round_trip(dataset).get_info(0) == plain


def test_infos_with_only_labels_keep_their_form():
    dataset = make_dataset()
    infos = [{"labels": names} for names in (["a"], {"a"}, ["a", "b"], [["a"]], None, ["a"])]
    for info in infos:
        dataset.add_transition(0, 0, 0, 0, 0, False, False, info)
    assert [dataset.get_info(step) for step in range(len(infos))] == infos
    assert dataset.info.array[0] == dataset.info.array[-1]


def test_truncation_is_recorded_apart_from_termination():
    dataset = collect_dataset(gym.wrappers.TimeLimit(Corridor(), 5), labels, step_count=12)
    assert np.flatnonzero(round_trip(dataset).truncated.array).tolist() == [4, 9]
    assert not dataset.terminated.array.any()


@pytest.mark.parametrize("tabular", [True, False])
def test_relabeling_equals_collecting_with_the_new_function(tabular):
    def label_transition(observation, action, next_observation, info):
        moved = next_observation != observation
        return {"moved": moved, f"action{action}": True, "north": info["action_mask"][1]}

    original = collect_dataset(gym.make("Taxi-v4"), lambda *step: {"old"}, tabular, 450)
    expected = collect_dataset(gym.make("Taxi-v4"), label_transition, tabular, 450)
    relabeled = original.relabel_transitions(label_transition)
    assert relabeled.alphabet == expected.alphabet and len(expected.alphabet) > 8
    for name, column in expected.columns.items():
        assert np.array_equal(relabeled.columns[name].array, column.array), name
    assert (relabeled.steps, relabeled.finished_steps, relabeled.episodes) == (450, 400, 2)
    relabeled.observations.add_observation(-1)
    assert len(original.observations) == len(expected.observations)
    assert original.alphabet == [set(), {"old"}]
