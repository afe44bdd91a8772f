"""Short training runs. Imports of torch stay inside the tests."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import larl
from larl import Dfa, LarlError

pytestmark = pytest.mark.deep

VERSION_1_FILE = Path(__file__).parents[2] / "examples" / "deep-v1" / "policy.safetensors"
FAST_OPTIONS = {"batch_size": 32, "learning_starts": 20}
MODEL_FREE = {"learner": "model-free"}
LEFT_THEN_RIGHT = Dfa.milestones("left", "right")


class LineEnv(gym.Env):
    """Go to the left end, then to the right, in other units and spaces than the zones'."""

    observation_space = spaces.Dict(
        {"x": spaces.Box(-np.inf, np.inf, (1,), np.float64), "mode": spaces.Discrete(2, start=5)}
    )

    def __init__(self, continuous=False):
        self.continuous = continuous
        self.action_space = spaces.Box(0, 4, (1,)) if continuous else spaces.Discrete(3, start=1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.visited_left, self.steps = self.np_random.uniform(1400, 1600), False, 0
        return {"x": np.array([self.x]), "mode": 5}, {}

    def step(self, action):
        assert action in self.action_space
        velocity = (float(action[0]) - 2) / 2 if self.continuous else action - 2
        self.x = min(max(self.x + 130 * velocity, 1000), 2000)
        self.steps += 1
        self.visited_left |= self.x < 1150
        succeeded = bool(self.visited_left and self.x > 1850)
        labels = {"left"} if self.x < 1150 else {"right"} if self.x > 1850 else set()
        observation = {"x": np.array([self.x]), "mode": 5}
        return observation, 100.0 * succeeded, succeeded, self.steps >= 40, {"labels": labels}


def train_agent(env=None, **arguments):
    return larl.train(
        env or LineEnv(), **{"method": "deep", "advice": LEFT_THEN_RIGHT, **arguments}
    )


def measure_success_rate(policy, env):
    return np.mean([reward > 0 for reward in larl.evaluate(policy, env, episodes=30).returns])


def test_the_zone_errand_is_learned_from_recorded_advice():
    run = larl.train("zones", steps=1_500)
    assert measure_success_rate(run.policy, "zones") >= 0.9
    assert len(run.machine) == 3
    assert run.machine.rewards([{"red"}, set(), {"green"}, set(), {"blue"}]) == [0, 0, 0, 0, 1]


def test_sac_learns_and_its_saved_policy_acts_the_same(tmp_path):
    run = train_agent(
        LineEnv(continuous=True), steps=2_000, out=tmp_path / "run", options=MODEL_FREE
    )
    before, after = (
        larl.evaluate(policy, LineEnv(continuous=True), episodes=10)
        for policy in (run.policy, larl.load(tmp_path / "run").policy)
    )
    assert before.returns == [100] * 10
    assert before.episodes == after.episodes


@pytest.mark.parametrize("options", [{}, MODEL_FREE])
def test_wrong_advice_is_refuted_and_training_converges(options):
    advice = Dfa.milestones("right", "left", "right")
    run = train_agent(advice=advice, max_steps=30_000, options=options)
    assert run.stopped == "settled"
    assert run.advice[0].refuted_by is not None
    assert len(run.machine) == 2
    assert larl.evaluate(run.policy, LineEnv(), episodes=30).mean_length < 11


class StartLabelEnv(LineEnv):
    """The first step has the label "start", so even an untrained skill reaches it."""

    def step(self, action):
        *result, info = super().step(action)
        return *result, {"labels": {"start"}} if self.steps == 1 else info


def test_unrewarded_advice_is_reported_and_no_longer_followed():
    run = train_agent(
        StartLabelEnv(), advice=Dfa.milestones("start"), steps=1_000, options=FAST_OPTIONS
    )
    assert "advice_unpaid" in [event.kind for event in run.events]
    assert max(run.returns) == 100


class SingleRewardEnv(LineEnv):
    """The episode continues after its only reward."""

    def step(self, action):
        self.was_rewarded = self.steps > 0 and self.was_rewarded
        observation, reward, succeeded, truncated, info = super().step(action)
        reward, self.was_rewarded = (
            0.0 if self.was_rewarded else reward,
            self.was_rewarded or succeeded,
        )
        return observation, reward, False, truncated, info


def test_episodes_are_truncated_in_a_sink_state():
    run = train_agent(SingleRewardEnv(), steps=2_000, options=MODEL_FREE)
    assert len(run.machine) == 3
    assert np.median([len(trace) for trace in run.traces]) < 20
    assert measure_success_rate(run.policy, SingleRewardEnv()) == 1


@pytest.mark.parametrize(("options", "steps"), [({}, 400), (MODEL_FREE, 1_500)])
def test_a_resumed_run_keeps_what_the_network_learned(tmp_path, options, steps):
    train_agent(steps=steps, out=tmp_path / "run", options=options)
    run = train_agent(steps=steps + 3, out=tmp_path / "run", resume=True, options=options)
    assert run.steps == steps + 3
    assert measure_success_rate(run.policy, LineEnv()) == 1


@pytest.mark.parametrize(
    ("continuous", "options"), [(False, FAST_OPTIONS), (True, FAST_OPTIONS), (True, {})]
)
def test_a_seed_determines_the_run_with_or_without_on_check(continuous, options):
    def collect_traces(seed, on_check=None):
        return train_agent(
            LineEnv(continuous), steps=300, seed=seed, options=options, on_check=on_check
        ).traces

    def evaluate_policy(step, policy):
        larl.evaluate(policy, LineEnv(continuous), episodes=1)

    assert collect_traces(0) == collect_traces(0, evaluate_policy) != collect_traces(1)


def test_options_reach_sb3_and_the_saved_policy(tmp_path):
    import torch

    network = {"net_arch": [7, 5], "activation_fn": torch.nn.Tanh}
    train_agent(steps=50, options={**FAST_OPTIONS, "policy_kwargs": network}, out=tmp_path / "run")
    loaded = larl.load(tmp_path / "run").policy.network
    assert loaded.activation == "Tanh"
    assert loaded.weights["q_net.q_net.2.weight"].shape == (5, 7)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ent_coef": 0.1}, "DQN takes no option 'ent_coef'"),
        ({"seed": 1}, "no option 'seed'"),
        ({"train_freq": 0}, "1 or more"),
        ({"learning_rate": "fast"}, "from 0 to 1"),
        ({"policy_kwargs": {"features_extractor_class": object}}, "weights only"),
        ({"policy_kwargs": {"activation_fn": "eval"}}, "ReLU"),
        ({"policy_kwargs": {"net_arch": "wide"}}, "DQN rejected"),
    ],
)
def test_an_invalid_option_is_named(options, message):
    with pytest.raises(LarlError, match=message):
        train_agent(steps=10, options=options)


def test_unbounded_actions_and_infinite_observations_are_rejected():
    unbounded = LineEnv(continuous=True)
    unbounded.action_space = spaces.Box(-np.inf, np.inf, (1,))
    with pytest.raises(LarlError, match="finite bounds"):
        train_agent(unbounded, steps=10)
    infinite = gym.wrappers.TransformObservation(LineEnv(), lambda o: {**o, "x": [np.inf]}, None)
    with pytest.raises(LarlError, match="finite numbers"):
        train_agent(infinite, steps=10)


def test_a_policy_saved_alone_acts_the_same_and_knows_the_same_observations(tmp_path):
    policy = train_agent(steps=300, options=FAST_OPTIONS).policy
    policy.save(tmp_path / "model.bin")
    assert [path.name for path in tmp_path.iterdir()] == ["model.bin"]
    loaded = larl.load(tmp_path / "model.bin")
    before, after = (larl.evaluate(x, LineEnv(), episodes=3).episodes for x in (policy, loaded))
    assert before == after
    cases = [(1500, 5), (2001, 5), (1500, 6), (np.nan, 5)]
    for each in policy, loaded:
        known = [each.knows_observation({"x": [x], "mode": mode}) for x, mode in cases]
        assert known == [True, False, False, False]


@pytest.mark.filterwarnings("error")
def test_nan_padding_is_an_input_of_its_own(tmp_path):
    def pad_observation(observation):
        """Only the padding shows that x is below 1,300, and one column is always padding."""
        x = observation["x"][0]
        return np.array([x if x >= 1300 else np.nan, np.nan], np.float32)

    space = spaces.Box(-np.inf, np.inf, (2,))
    env = gym.wrappers.TransformObservation(LineEnv(), pad_observation, space)
    train_agent(env, steps=1_500, out=tmp_path / "run")
    policy = larl.load(tmp_path / "run").policy
    assert measure_success_rate(policy, env) == 1
    assert policy.knows_observation([np.nan, np.nan])
    assert not policy.knows_observation([1500, 0])
    rows = np.array([[np.nan, 0], *([x, 0] for x in np.linspace(1300, 2000, 50))], np.float32)
    padding, *numbers = policy.scaler.encode_inputs(rows, 0, 1)[:, 0].tolist()
    assert padding < min(numbers)


@pytest.mark.parametrize(
    ("low", "high", "dtype"), [(-100, 100, np.int8), (0, 2, np.uint8), (0, 1, np.bool_)]
)
def test_integer_box_actions_are_valid_and_cover_their_range(low, high, dtype):
    space, actions = spaces.Box(low, high, (2,), dtype), []

    def record_action(action):
        assert action in space and action.dtype == dtype
        actions.extend(action.tolist())
        return 2

    env = gym.wrappers.TransformAction(LineEnv(), record_action, space)
    train_agent(env, steps=300, options={"batch_size": 32, "learning_starts": 280})
    margin = (high - low) // 10
    assert min(actions) <= low + margin and max(actions) >= high - margin


def test_every_supported_space_round_trips_through_json():
    from larl.data.spaces import space_from_json, space_to_json

    parts = [spaces.MultiBinary([2, 3]), spaces.MultiDiscrete([2, 3], start=[1, -1])]
    space = spaces.Dict([("z", spaces.Tuple(parts)), ("a", LineEnv.observation_space)])
    loaded = space_from_json(json.loads(json.dumps(space_to_json(space))))
    assert loaded == space
    assert list(loaded) == ["z", "a"]
    with pytest.raises(LarlError, match="cannot observe a Text"):
        space_to_json(spaces.Text(5))


def test_a_policy_of_version_1_still_loads():
    policy = larl.load(VERSION_1_FILE)
    assert measure_success_rate(policy, LineEnv()) == 1
    assert [policy.knows_observation({"x": [x], "mode": 5}) for x in (1500, 2500)] == [True, False]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"version\\": 1, \\"machine', b'"version\\": 3, \\"machine', "Upgrade larl"),
        (b"ReLU", b"exec", "no activation 'exec'"),
        (b'"skills\\": 3', b'"skills\\": 9', "corrupt.*expected a float32 layer"),
        (b'"skills\\": 3', b'"skill_\\": 3', "corrupt.*skills: Field required"),
        (b'"size\\": 3', b'"size\\": 2', "corrupt.*expected 2 network outputs"),
        (b'"larl"', b'"lark"', "corrupt"),
        (b"__metadata__", b"", "corrupt"),
    ],
)
def test_a_corrupt_policy_is_rejected(tmp_path, old, new, message):
    data = VERSION_1_FILE.read_bytes()
    (tmp_path / "policy.safetensors").write_bytes(data.replace(old, new))
    with pytest.raises(LarlError, match=message):
        larl.load(tmp_path / "policy.safetensors")
