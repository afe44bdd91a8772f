"""The model-based learner, its stored models and its fallback, through the public interface."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

import larl
from larl import Dfa, LarlError

pytestmark = pytest.mark.deep

RED_THEN_BLUE = Dfa.milestones("red", "blue")


class LaneEnv(gym.Env):
    """A point on [-1, 1] that must visit red at the left, then blue. It falls off at 1.2."""

    observation_space = gym.spaces.Box(-2, 2, (1,))

    def __init__(self, continuous=False, direction=1, start_spread=0.3):
        self.action_space = gym.spaces.Box(-1, 1, (1,)) if continuous else gym.spaces.Discrete(2)
        self.continuous, self.direction, self.start_spread = continuous, direction, start_spread
        self.total_steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.start_spread * self.np_random.uniform(-1, 1)
        self.has_red, self.steps = False, 0
        return np.array([self.x], np.float32), {}

    def step(self, action):
        velocity = float(action[0]) if self.continuous else 2 * action - 1
        self.x += 0.15 * self.direction * velocity + self.np_random.normal(0, 0.005)
        self.steps, self.total_steps = self.steps + 1, self.total_steps + 1
        labels = {"red"} if -0.9 < self.x < -0.6 else {"blue"} if 0.6 < self.x < 0.9 else set()
        self.has_red |= "red" in labels
        succeeded = self.has_red and "blue" in labels
        terminated, info = succeeded or abs(self.x) > 1.2, {"labels": labels}
        return np.array([self.x], np.float32), float(succeeded), terminated, self.steps >= 40, info


def measure_success_rate(policy, env):
    return np.mean(larl.evaluate(policy, env, episodes=8).returns)


@pytest.fixture(scope="module")
def model():
    return larl.learn_world_model(LaneEnv(), steps=500)


@pytest.fixture(scope="module")
def continuous_run():
    return larl.train(LaneEnv(continuous=True), advice=RED_THEN_BLUE, steps=500)


def test_continuous_actions_select_the_planner_and_its_saved_policy_acts_the_same(
    continuous_run, tmp_path
):
    assert (continuous_run.settings.method, continuous_run.world_model_kind) == ("deep", "neural")
    continuous_run.save(tmp_path / "run")
    before, after = (
        larl.evaluate(policy, LaneEnv(continuous=True), episodes=5)
        for policy in (continuous_run.policy, larl.load(tmp_path / "run").policy)
    )
    assert before.returns == [1] * 5
    assert before.episodes == after.episodes


def test_a_fixed_start_selects_the_method_once_observations_never_repeat(tmp_path):
    env = LaneEnv(start_spread=0)
    run = larl.train(env, advice=RED_THEN_BLUE, steps=600, out=tmp_path / "run")
    assert (run.settings.method, run.steps, env.total_steps) == ("deep", 600, 600)
    assert measure_success_rate(larl.load(tmp_path / "run").policy, env) == 1
    assert [path.name for path in (tmp_path / "run").glob("policy.*")] == ["policy.safetensors"]
    assert larl.learn_world_model(env, steps=250).kind == "neural_world_model"


def test_floats_that_repeat_keep_the_tabular_method():
    env = gym.wrappers.TransformObservation(LaneEnv(), lambda x: np.round(x, 1), None)
    assert larl.train(env, advice=RED_THEN_BLUE, steps=300).settings.method == "plan"


def test_a_task_free_model_plans_a_formula_and_survives_storage(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = larl.load(tmp_path / "model")
    assert loaded.compute_digest() == model.compute_digest()
    policy = larl.plan_policy(loaded, "F(red & F blue)")
    evaluation = larl.evaluate(policy, LaneEnv(), episodes=8)
    assert evaluation.returns == [1] * 8
    # The graph plans in edges of several steps, so it underestimates the value slightly.
    assert 0.9 < policy.value / 0.99 ** (evaluation.mean_length - 1) <= 1
    with pytest.raises(LarlError, match="cannot satisfy"):
        larl.plan_policy(loaded, "F(red & blue)")


@pytest.mark.parametrize(
    ("position", "label", "termination"), [(0.6, {"blue"}, 0), (0.0, set(), 0), (1.1, set(), 1)]
)
def test_the_ensemble_predicts_states_labels_and_termination(model, position, label, termination):
    outcomes = model.predict_outcomes(model.encode_state(np.array([position])), 1)
    assert sum(outcome.probability for outcome in outcomes) == pytest.approx(1)
    for outcome in outcomes:
        assert outcome.next_state[0] == pytest.approx(position + 0.15, abs=0.03)
        assert (outcome.label, outcome.termination_probability) == (label, termination)


def test_a_new_run_starts_from_the_model_and_leaves_it_unchanged(model):
    digest = model.compute_digest()
    run = larl.train(LaneEnv(), advice=RED_THEN_BLUE, world_model=model, steps=60)
    assert measure_success_rate(run.policy, LaneEnv()) == 1
    assert "world_changed" not in [event.kind for event in run.events]
    assert (model.compute_digest(), run.world_model.step_count) == (digest, 560)
    with pytest.raises(LarlError, match="has the spaces"):
        larl.train(LaneEnv(continuous=True), world_model=model, steps=10)


def test_a_model_of_other_dynamics_is_dropped(model):
    env = LaneEnv(direction=-1)
    run = larl.train(env, advice=RED_THEN_BLUE, world_model=model, steps=500)
    assert "world_changed" in [event.kind for event in run.events]
    assert measure_success_rate(run.policy, env) == 1


@pytest.mark.parametrize("as_table", [False, True])
def test_a_log_of_continuous_actions_trains_offline(continuous_run, tmp_path, as_table):
    log = continuous_run.export_transitions() if as_table else continuous_run
    run = larl.train_offline(log, advice=RED_THEN_BLUE, out=tmp_path / "run")
    evaluation = larl.evaluate(larl.load(tmp_path / "run").policy, LaneEnv(True), episodes=8)
    assert evaluation.returns == [1] * 8
    low, high = run.estimate.interval
    assert low <= 0.99 ** (evaluation.mean_length - 1) <= high


def test_a_corrupt_index_is_rejected_before_a_kernel_reads_it(continuous_run, tmp_path):
    encoded = continuous_run.policy.model
    neural = encoded.planner.model
    regions = neural.regions._replace(features=neural.regions.features + 50)
    planner = type(encoded.planner)(replace(neural, regions=regions))
    replace(continuous_run.policy, model=replace(encoded, planner=planner)).save(tmp_path / "x")
    with pytest.raises(LarlError, match=r"corrupt.*out of range"):
        larl.load(tmp_path / "x")


def test_a_failing_planner_is_replaced_by_the_model_free_learner(deep):
    """The model is made useless: it may fit no region, so it predicts no label."""
    config = deep.DeepConfig()
    model = config.planning.model
    model = replace(model, regions=replace(model.regions, max_regions=0))
    fallback = replace(config.fallback, min_trial_steps=600)
    config = replace(config, planning=replace(config.planning, model=model), fallback=fallback)
    run = larl.train(LaneEnv(), advice=RED_THEN_BLUE, steps=2_000, options={"config": config})
    assert isinstance(run.policy, deep.DeepPolicy)
    assert measure_success_rate(run.policy, LaneEnv()) == 1
    policy = larl.plan_policy(run.world_model, RED_THEN_BLUE)
    assert measure_success_rate(policy, LaneEnv()) == 1
