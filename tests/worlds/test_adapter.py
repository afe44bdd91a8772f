import json
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from support.corridor import LENGTH, OPTIMAL_LENGTH, Corridor, LabeledCorridor, labels

import larl
from larl.data.actions import list_actions
from larl.data.observations import StateIndex


@pytest.mark.parametrize(
    ("one", "same"),
    [
        (3, np.int8(3)),
        ((1, 2), np.array([1, 2], np.uint8)),
        ({"x": 1, "y": True}, {"y": np.True_, "x": 1.0}),
        (np.zeros(100), -np.zeros(100, np.float32)),
        ({"image": np.ones((7, 7, 3), np.uint8), "mission": "go"},
         {"mission": "go", "image": np.ones((7, 7, 3), np.int64)}),
    ],
)  # fmt: skip
def test_equal_observations_are_one_state_also_after_saving(one, same):
    index = StateIndex()
    index.add_observation(one)
    assert StateIndex(json.loads(json.dumps(index.keys))).find_state(same) == 0


def test_different_observations_are_different_states():
    observations = [("ab", "c"), ("a", "bc"), (1, "a"), ("a", 1), (1, 2), (2, 1), np.eye(9)]
    assert len(set(map(StateIndex().add_observation, observations))) == len(observations)


def test_every_action_of_a_finite_space_is_listed():
    assert list_actions(spaces.Discrete(2, start=5)) == [5, 6]
    pairs = [[1, 0], [1, 1], [2, 0], [2, 1]]
    assert np.array_equal(list_actions(spaces.MultiDiscrete([2, 2], start=[1, 0])), pairs)
    with pytest.raises(larl.LarlError, match="limit"):
        list_actions(spaces.MultiBinary(40))


@pytest.mark.parametrize(
    ("make_env", "labelling", "message"),
    [
        (Corridor, lambda *_: "key", "labelling function gave 'key'"),
        (Corridor, lambda *_: set(), "never fires"),
        (Corridor, None, '"labels" entry'),
        (lambda: gym.make("CartPole-v1"), lambda *_: {"up"}, 'never repeat.*method="deep"'),
        (lambda: gym.make("Pendulum-v1"), lambda *_: {"up"}, 'actions.*method="deep"'),
        (lambda: gym.wrappers.TransformReward(Corridor(), lambda _: np.nan), labels, "finite"),
    ],
)
def test_an_infeasible_run_stops_early_and_says_why(make_env, labelling, message):
    with pytest.raises(larl.LarlError, match=message) as caught:
        larl.train(make_env(), labels=labelling, method="plan", steps=100_000)
    assert not hasattr(caught.value, "run") or caught.value.run.steps < 1_500


def test_labels_may_be_a_dict_of_truth_values_or_none():
    def get_truth_values(observation, action, after, info):
        return {"key": after == 0, "door": after == 6} if after in (0, 6) else None

    as_sets = larl.train(Corridor(), labels=labels, steps=300).traces
    assert larl.train(Corridor(), labels=get_truth_values, steps=300).traces == as_sets


@pytest.mark.parametrize(
    "observations",
    [
        [((1, 2), (3,)), ((1,), (2, 3)), (1, 2, 3), ((), (1, 2, 3))],
        [{"a": 1}, {"b": 1}, (1,), 1],
        [np.ones((2, 3)), np.ones((3, 2)), np.ones((4, 10)), np.ones((10, 4))],
        [(1, None), (1, ""), (1, float("nan")), (float("nan"), 1)],
        [np.full(40, 2**60), np.full(40, 2**60 + 1), ("a", 2**60), ("a", 2**60 + 1)],
    ],
)
def test_observations_that_flatten_alike_are_different_states(observations):
    index = StateIndex()
    assert list(map(index.add_observation, observations * 2)) == [0, 1, 2, 3] * 2
    restored = StateIndex(json.loads(json.dumps(index.keys)), index.layouts)
    assert list(map(restored.find_state, observations)) == [0, 1, 2, 3]


@pytest.mark.parametrize("size", [3, 50])
def test_nan_padding_does_not_make_states_distinct(tmp_path, size):
    rng = np.random.default_rng(0)

    def pad_position(position):
        return np.array([position, *np.copysign(np.nan, rng.normal(size=size))], np.float32)

    space = spaces.Box(-np.inf, np.inf, (size + 1,))
    env = gym.wrappers.TransformObservation(LabeledCorridor(), pad_position, space)
    assert len(larl.train(env, steps=400, out=tmp_path).history.keys) == LENGTH
    assert larl.evaluate(larl.load(tmp_path).policy, env, episodes=1).mean_length == OPTIMAL_LENGTH


@pytest.mark.parametrize(
    "space",
    [
        spaces.Box(-1, 1, (1,), np.int8),
        spaces.Box(0, 1, (), np.uint8),
        spaces.Box(0, 1, (1, 2), np.int64),
        spaces.MultiDiscrete([2], np.int32),
        spaces.MultiBinary(1),
    ],
)
def test_actions_have_the_shape_and_dtype_of_their_space(tmp_path, space):
    def decode_action(action):
        assert (action.dtype, action.shape, action in space) == (space.dtype, space.shape, True)
        return action.flat[0] > 0

    env = gym.wrappers.TransformAction(LabeledCorridor(), decode_action, space)
    assert larl.check(env, steps=200).method == "plan"
    larl.train(env, steps=1_000, out=tmp_path)
    assert larl.evaluate(larl.load(tmp_path).policy, env, episodes=1).mean_length == OPTIMAL_LENGTH


class ResetWithoutSeed(LabeledCorridor):
    def reset(self):
        return super().reset()


class ResetWithoutInfo(LabeledCorridor):
    def reset(self, **arguments):
        return super().reset(**arguments)[0], None


class StepWithoutInfo(LabeledCorridor):
    def step(self, action):
        return *super().step(action)[:4], None


@pytest.mark.parametrize(
    ("env_type", "remedy"),
    [
        (ResetWithoutSeed, r"define reset\(self, \*, seed=None, options=None\)"),
        (ResetWithoutInfo, r"env.reset.*info is None. Return a dict"),
        (StepWithoutInfo, r"env.step.*info is None. Return a dict"),
    ],
)
def test_a_violation_of_the_gymnasium_api_names_its_remedy(env_type, remedy):
    policy = larl.train(LabeledCorridor(), steps=50).policy

    def run_wrapper(env):
        wrapper = larl.RecordTraces(env)
        wrapper.reset()
        wrapper.step(0)

    for use_env in (larl.train, larl.check, partial(larl.evaluate, policy), run_wrapper):
        with pytest.raises(larl.LarlError, match=remedy):
            use_env(env_type())
