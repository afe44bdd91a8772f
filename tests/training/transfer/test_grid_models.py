"""Planning and transfer with the grid world model, on layouts that it has not seen."""

import re

import pytest
from gymnasium.wrappers import TransformAction
from support.grid_worlds import LetterGrid
from support.letter_world import LetterWorld, count_steps_to_accept

import larl
from larl import LarlError


@pytest.fixture(scope="module")
def model():
    return larl.learn_world_model(LetterWorld(), steps=600)


@pytest.fixture(scope="module")
def run():
    return larl.train(LetterGrid("ab"), advice="F(a & F b)", steps=600)


def test_a_stored_model_follows_a_formula_in_new_layouts(model, tmp_path):
    model.save(tmp_path)
    loaded = larl.load(tmp_path)
    assert (str(loaded), loaded.compute_digest()) == (str(model), model.compute_digest())
    policy = larl.plan_policy(loaded, "!a U (b & (!c U (d & (!e U f))))")
    lengths = [count_steps_to_accept(policy, LetterWorld(), policy.automaton, s) for s in range(20)]
    assert all(lengths)
    assert sum(lengths) / 20 < 10


def test_labels_that_never_hold_together_are_refused(model):
    with pytest.raises(LarlError, match="a & b holds, and no label"):
        larl.plan_policy(model, "F(a & b)")


def test_a_second_task_is_learned_on_the_first_ones_model(run):
    model, env = run.world_model, LetterGrid("abca")
    digest = model.compute_digest()
    second = larl.train(env, advice=larl.Dfa.milestones(*"abca"), steps=150, world_model=model)
    assert len(second.machine) == 4
    assert larl.evaluate(second.policy, env, episodes=10, seed=99).mean_return == 1
    assert (model.compute_digest(), second.world_model.step_count) == (digest, 750)


def test_changed_actions_are_detected_and_learned_again(run):
    env = LetterGrid("ba")
    env = TransformAction(env, lambda action: (action + 1) % 4, env.action_space)
    second = larl.train(env, advice="F(b & F a)", steps=900, world_model=run.world_model)
    assert "world_changed" in [event.kind for event in second.events]
    assert larl.evaluate(second.policy, env, episodes=10, seed=99).mean_return == 1


def test_a_log_of_many_layouts_gives_a_policy_for_new_ones(run, tmp_path):
    run.export_transitions(tmp_path / "log.csv")
    offline = larl.train_offline(tmp_path / "log.csv", advice="F(a & F b)")
    assert larl.evaluate(offline.policy, LetterGrid("ab"), episodes=10, seed=99).mean_return == 1
    second = larl.train(
        LetterGrid("ba"), advice="F(b & F a)", steps=40, world_model=offline.world_model
    )
    assert larl.evaluate(second.policy, LetterGrid("ba"), episodes=10, seed=99).mean_return == 1


def test_another_window_is_refused(run):
    with pytest.raises(LarlError, match="but world_model was learned on"):
        larl.train(LetterGrid(radius=3), world_model=run.world_model)


def test_an_episode_that_outlasts_acceptance_is_satisfied_on_another_object():
    """A mission such as "the ball on your left" accepts only one of several balls."""
    task = larl.find_task("BabyAI-PickupLoc-v0")
    model, env = larl.learn_world_model(task, steps=800), task.make_env()
    policy, pickup_counts = larl.plan_policy(model, "F holding_ball"), []
    for seed in range(400):
        observation, info = env.reset(seed=seed)
        if not re.fullmatch(r"pick up \w+ ball .+", observation["mission"]):
            continue
        policy.reset()
        actions, reward = [], 0
        while not reward:
            previous, action = observation, policy.act(observation)
            observation, reward, _, truncated, info = env.step(action)
            policy.observe(task.labels(previous, action, observation, info))
            actions.append(action)
            assert reward or not truncated
        pickup_counts.append(actions.count(env.unwrapped.actions.pickup))
    assert max(pickup_counts) > 1
