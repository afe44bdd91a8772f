"""Learning, storing and planning on a world model."""

import copy
import logging
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from support.corridor import LabeledCorridor, make_array_corridor, make_dict_corridor
from support.letter_world import count_steps_to_accept
from support.scripted_models import ScriptedModel, format_reply
from support.transition_logs import make_map_task

import larl
from larl import Dfa, Edge, LarlError, RewardMachine
from larl.worlds.exact import ExactEvaluator

ROOM = """
    a...b
    .###.
    ..@.c
    d#...
"""
HALL = "@.a.b.c"


def compute_share(task, policy):
    return ExactEvaluator(task, 0.99).share(policy)


@pytest.fixture(scope="module")
def model():
    return larl.learn_world_model(make_map_task(ROOM, "F(a & F(b & F d))"), steps=300)


@pytest.mark.parametrize(
    "formula", ["F c", "!a U (b & F a)", "F(d & F(b & F d)) & G !c", "F a & F c", "!c U b"]
)
def test_a_plan_is_optimal_and_predicts_its_value(model, formula):
    evaluator = ExactEvaluator(make_map_task(ROOM, formula), 0.99)
    dfa = Dfa.from_ltlf(formula)
    for task in formula, dfa, RewardMachine.from_dfa(dfa):
        policy = larl.plan_policy(model, task)
        assert evaluator.share(policy) == pytest.approx(1)
        assert policy.value == pytest.approx(evaluator.optimum, rel=1e-3)
        assert not policy.is_unchecked


def test_exploration_takes_exactly_its_steps_and_reads_no_reward():
    class RewardlessCorridor(LabeledCorridor):
        def step(self, action):
            observation, _, *rest = super().step(action)
            return observation, None, *rest

    env, reported = RewardlessCorridor(), []
    model = larl.learn_world_model(env, steps=100, on_progress=reported.append)
    policy = larl.plan_policy(model, "F(door & F key)")
    assert (env.calls, model.step_count, env.closed) == (100, 100, False)
    assert reported == list(range(10, 101, 10))
    assert count_steps_to_accept(policy, env, policy.automaton, 0) == 9


def test_exploration_covers_a_slippery_office():
    model = larl.learn_world_model("office-coffee", seed=3)
    task = larl.find_task("office-patrol")
    assert compute_share(task, larl.plan_policy(model, task.advice["right"])) >= 0.95


def test_a_machine_with_step_costs_is_planned_for(model):
    machine = RewardMachine("u", [Edge("u", "b", reward=-1, ends=True), Edge("u", "true", "u", -1)])
    assert larl.plan_policy(model, machine).value == pytest.approx(-(1 - 0.99**4) / 0.01, rel=1e-3)


def test_a_runs_model_has_neither_its_rewards_nor_its_terminations():
    run = larl.train(make_map_task(HALL, "F(c & F a)"), steps=600)
    model = run.world_model
    outcomes = [*model.predict_outcomes(model.encode_state(x), a) for x in range(7) for a in (1, 3)]
    assert len(outcomes) == 14
    assert {(x.reward, x.termination_probability) for x in outcomes} == {(0, 0)}
    formula = "F(c & F(a & F c))"
    assert compute_share(make_map_task(HALL, formula), larl.plan_policy(model, formula)) > 0.999


def test_a_formula_avoids_labels_that_always_terminated_unless_it_cannot():
    model = larl.learn_world_model(make_map_task("@.p.a\n.....", "F p"), steps=300)
    policy = larl.plan_policy(model, "F a")
    assert policy.avoided_propositions == ("p",)
    assert policy.value == pytest.approx(0.99**5, rel=1e-3)
    assert larl.plan_policy(model, "F(p & F a)").value == pytest.approx(0.99**3, rel=1e-3)


def test_unlabeled_holes_are_part_of_the_world():
    env = gym.make("FrozenLake-v1", is_slippery=False)

    def label_goal(obs, action, next_obs, info):
        return {"goal": next_obs == 15}

    policy = larl.plan_policy(larl.learn_world_model(env, label_goal, 600), "F goal")
    assert larl.evaluate(policy, env, label_goal, episodes=1).returns == [1]


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("F(a & F bb)", r"mentions bb, which the world model has never observed\. Did you mean b"),
        ("F(a & b)", "from the start it needs a step where a & b holds, and no label"),
        ("F a & G !a", "no sequence of labels satisfies it"),
        ("F(d & X b)", r"after \{d\} it needs a step where b holds, and no sequence of actions"),
        ("Go to a, please", "A sentence needs llm"),
        (RewardMachine("u", [Edge("u", "a & c", "u", 1)]), "no label of the model"),
        (7, "task is 7"),
    ],
)
def test_an_impossible_task_is_explained(model, task, message):
    with pytest.raises(LarlError, match=message):
        larl.plan_policy(model, task)


def test_a_sentence_gives_an_automaton_that_is_shown_and_marked_unchecked(model, caplog):
    llm = ScriptedModel(format_reply("c", "a"))
    with caplog.at_level(logging.WARNING, "larl"):
        policy = larl.plan_policy(model, "Visit c, then a.", llm=llm)
    assert "at the c" in llm.get_prompt(0)
    assert policy.is_unchecked
    for text in caplog.text, str(policy):
        assert str(Dfa.milestones("c", "a")) in text
        assert "nothing has checked it" in text
    assert compute_share(make_map_task(ROOM, "F(c & F a)"), copy.deepcopy(policy)) > 0.999


@pytest.mark.parametrize("make_env", [LabeledCorridor, make_array_corridor, make_dict_corridor])
def test_a_stored_model_plans_like_the_original(tmp_path, make_env):
    model = larl.learn_world_model(make_env(), steps=120)
    model.save(tmp_path / "model")
    loaded = larl.load(tmp_path / "model")
    assert (str(loaded), loaded.compute_digest()) == (str(model), model.compute_digest())
    larl.plan_policy(loaded, "F(key & F door)").save(tmp_path / "policy.npz")
    evaluation = larl.evaluate(larl.load(tmp_path / "policy.npz"), make_env(), episodes=1)
    assert (evaluation.mean_return, evaluation.mean_length) == (1, 9)


@pytest.mark.parametrize(
    ("name", "make_env"),
    [("run-array-v1", make_array_corridor), ("run-dict-v1", make_dict_corridor)],
)
def test_a_version_1_run_has_a_world_model(name, make_env):
    model = larl.load(Path(__file__).parents[2] / "examples" / name).world_model
    policy = larl.plan_policy(model, "F(key & F door)")
    assert larl.evaluate(policy, make_env(), episodes=1).mean_length == 9
    run = larl.train(make_env(), advice="F(key & F door)", steps=10, world_model=model)
    assert run.returns[0] == 1


def test_saving_replaces_nothing_by_default(model, tmp_path):
    model.save(tmp_path / "model")
    with pytest.raises(LarlError, match="already holds a world model"):
        model.save(tmp_path / "model")
    model.save(tmp_path / "model", overwrite=True)
    larl.train(LabeledCorridor(), steps=30, out=tmp_path / "run")
    with pytest.raises(LarlError, match="holds a run"):
        model.save(tmp_path / "run", overwrite=True)


@pytest.mark.parametrize("name", ["action", "next_state", "symbol"])
def test_an_index_out_of_range_in_a_file_is_refused(model, tmp_path, name):
    model.save(tmp_path)
    arrays = dict(np.load(tmp_path / "world_model.npz"))
    arrays[name][0] = 99
    np.savez(tmp_path / "world_model.npz", **arrays)
    with pytest.raises(LarlError, match="is corrupt"):
        larl.load(tmp_path)
