"""`labels="auto"` with the grid and factored world models, and for continuous observations."""

from collections import Counter

import numpy as np
import pytest
from support.factored_worlds import Dials, measure_optimality
from support.grid_worlds import LetterGrid
from support.label_tasks import HiddenLabels, script_model

import larl
from larl.advice import Advisor
from larl.automata import ZERO_MACHINE
from larl.data.dataset import TransitionDataset
from larl.data.labeling import LabelReader
from larl.events import ignore_event
from larl.labeling.config import LabelConfig
from larl.labeling.learner import LabelLearner
from larl.worlds.adapter import EnvironmentAdapter
from larl.worlds.builtin.zones import sample_zone_centers


def assert_labels_match_traces(run, env):
    """Predicates are computed in bulk for the search, and interpreted everywhere else."""
    dataset = TransitionDataset(env.observation_space, env.action_space, tabular=True)
    dataset.restore_snapshot(run.history)
    relabeled = dataset.relabel_transitions(run.labels)
    labels = [relabeled.alphabet[symbol] for symbol in relabeled.symbol.array]
    assert labels == [*trace.labels for trace in run.traces]


@pytest.mark.parametrize(
    "options", [{}, {"radius": None}, {"radius": None, "is_one_hot": True}, {"has_door": True}]
)
def test_cell_contents_are_discovered_and_hold_in_new_layouts(options, tmp_path):
    env = HiddenLabels(LetterGrid(**options))
    run = larl.train(env, "auto", steps=1_000)
    assert (run.world_model_kind, len(run.machine)) == ("grid", 2)
    assert_labels_match_traces(run, env)
    run.policy.save(tmp_path / "policy.npz")
    policy = larl.load(tmp_path / "policy.npz")
    assert larl.evaluate(policy, env, episodes=10, seed=99).mean_return == 1


def test_a_wrong_cell_expression_is_repaired():
    env = HiddenLabels(LetterGrid(radius=None))
    llm = script_model({"a": "not any(next_obs == 8)", "b": "not any(next_obs == 7)"})
    run = larl.train(env, "auto", task="Go to a, then to b.", llm=llm, llm_budget=0, steps=2_500)
    assert larl.evaluate(run.policy, env, episodes=10, seed=99).mean_return == 1


def test_feature_values_are_discovered_for_the_factored_model(tmp_path):
    dials = Dials(count=3, size=6)
    run = larl.train(HiddenLabels(dials), "auto", steps=2_500)
    assert run.world_model_kind == "factored"
    run.policy.save(tmp_path / "policy.npz")
    policy = larl.load(tmp_path / "policy.npz")
    assert policy.label_function.expressions == run.labels.expressions
    assert measure_optimality(policy, dials) >= 0.95


def run_tours(name, initial, steps):
    """Only the learner's own episodes, so that no network is needed."""
    env = larl.find_task(name).make_env()
    dataset = TransitionDataset(env.observation_space, env.action_space, tabular=False)
    adapter = EnvironmentAdapter(env, None, dataset, seed=0)
    advisor = Advisor(None, {}, None, (), 0, None, ignore_event)
    config = LabelConfig(tour_shares=(2, 2), max_grace_steps=0)
    learner = LabelLearner(dataset, initial, advisor, "", 0, config)
    while dataset.steps < steps:
        adapter.label_reader = LabelReader(learner.labels)
        actor = learner.select_actor(None, ZERO_MACHINE) or (lambda _: [learner.default_action])
        for action in actor(adapter.reset()):
            if any(adapter.step(action)[3:]):
                break
        dataset.finish_episode()
        if (expressions := learner.propose_labels(ZERO_MACHINE, is_final=True)) is not None:
            learner.apply_labels(expressions)
    return learner.labels, dataset


def test_zones_are_discovered_from_rewards_alone():
    labels, dataset = run_tours("zones-continuous-1", {}, steps=6_000)
    # Only the border of the last zone affects rewards, so overlaps are compared, not centers.
    overlaps = Counter(
        (name, *dataset.get_info(step)["labels"])
        for step, symbol in enumerate(dataset.symbol.array)
        for name in dataset.alphabet[symbol]
        if dataset.get_info(step)["labels"]
    )
    assert len(labels.expressions) == len(overlaps) == 3
    assert {color for _, color in overlaps} == {"red", "green", "blue"}
    for step in range(0, dataset.steps, 10):
        observation = dataset.get_observation(dataset.next_state.array[step])
        assert labels(None, None, observation, {}) == dataset.alphabet[dataset.symbol.array[step]]


def test_a_continuous_threshold_is_fitted_under_its_name():
    centers = {color: np.round(x, 6).tolist() for color, x in sample_zone_centers(1).items()}
    initial = {
        color: f"norm(next_obs - {centers[color]}) < {radius}"
        for color, radius in {"red": 0.18, "green": 0.18, "blue": 0.24}.items()
    }
    expressions = run_tours("zones-1", initial, steps=4_000)[0].expressions
    assert {**expressions, "blue": initial["blue"]} == initial
    assert float(expressions["blue"].rpartition("<")[2]) == pytest.approx(0.18, abs=0.015)


@pytest.mark.deep
def test_the_model_free_learner_trains_on_the_steps_of_tours():
    options = {"learner": "model-free", "learning_starts": 50, "train_freq": 20}
    run = larl.train("zones", "auto", steps=900, options=options)
    assert run.steps == 900
    assert larl.evaluate(run.policy, "zones", episodes=1).mean_length > 0
