"""`train` with a world model from another task."""

import pytest
from support.corridor import LabeledCorridor, make_array_corridor
from support.transition_logs import make_map_task

import larl
from larl import LarlError
from larl.worlds.exact import ExactEvaluator

LEFT_DOOR = """
    a.....b
    .######
    ...@..c
"""
RIGHT_DOOR = LEFT_DOOR.replace(".######", "######.")


def compute_share(task, policy):
    return ExactEvaluator(task, 0.99).share(policy)


def list_changes(run):
    return [event.message for event in run.events if event.kind == "world_changed"]


@pytest.fixture(scope="module")
def office_model():
    return larl.train("office-coffee", advice="right", steps=3_000).world_model


def test_a_second_task_is_solved_in_one_episode(office_model):
    task, digest = larl.find_task("office-mail"), office_model.compute_digest()
    run = larl.train(task, advice="right", steps=60, world_model=office_model)
    assert compute_share(task, run.policy) >= 0.95
    assert compute_share(task, larl.train(task, advice="right", steps=60).policy) < 0.5
    assert (run.steps, run.world_model.step_count) == (60, 3_060)
    assert office_model.compute_digest() == digest


def test_before_any_reward_the_policy_follows_the_advice(office_model):
    task = larl.find_task("office-patrol")
    run = larl.train(task, advice="right", steps=10, world_model=office_model)
    assert (run.returns, run.machine.edges) == ([0], ())
    assert compute_share(task, run.policy) >= 0.95


def test_an_unchanged_slippery_world_converges_with_no_change_reported(office_model):
    task = larl.find_task("office-coffee-mail")
    run = larl.train(task, advice="right", world_model=office_model)
    assert (run.stopped, list_changes(run)) == ("settled", [])
    assert compute_share(task, run.policy) >= 0.95


def test_the_old_termination_does_not_block_the_new_task():
    old = larl.train(make_map_task("a.@.b.c", "F(a & F b)"), advice="right", steps=400)
    task = make_map_task("a.@.b.c", "F(a & F c)")
    run = larl.train(task, advice="right", steps=20, world_model=old.world_model)
    assert compute_share(task, run.policy) > 0.999
    assert run.machine.names == {"a", "c"}


@pytest.mark.parametrize("slip", [0, 0.1])
def test_a_moved_wall_is_detected_and_corrected(slip):
    model = larl.learn_world_model(make_map_task(LEFT_DOOR, "F(a & F(c & F b))", slip=slip))
    task = make_map_task(RIGHT_DOOR, "F(a & F c)", slip=slip)
    run = larl.train(task, advice="right", steps=300, world_model=model)
    assert "action 0 at 0 led to 7 with the label {}, and now leads to 0" in list_changes(run)[0]
    assert compute_share(task, run.policy) >= 0.95
    other = make_map_task(RIGHT_DOOR, "F b", slip=slip)
    assert compute_share(other, larl.plan_policy(run.world_model, "F b")) >= 0.95


def test_a_moved_label_is_corrected():
    model = larl.learn_world_model(make_map_task("a..@..b.", "F(a & F(b & F a))"), steps=500)
    task = make_map_task(".a.@...b", "F(b & F a)")
    run = larl.train(task, advice="right", steps=300, world_model=model)
    assert list_changes(run)
    assert compute_share(task, run.policy) > 0.999


def test_invalid_uses_are_refused_before_any_step(office_model):
    env = LabeledCorridor()
    with pytest.raises(LarlError, match=r"spaces \(Discrete\(7\).*learned on \(Discrete\(108\)"):
        larl.train(env, world_model=office_model)
    with pytest.raises(LarlError, match='method="paper" has no world model'):
        larl.train(env, world_model=office_model, method="paper")
    with pytest.raises(LarlError, match="world_model is 'model'"):
        larl.train(env, world_model="model")
    assert env.calls == 0


def test_a_run_keeps_its_model_when_stored_and_resumed(tmp_path):
    model = larl.learn_world_model(make_array_corridor(), steps=100)
    larl.train(make_array_corridor(), steps=20, world_model=model, out=tmp_path)
    with pytest.raises(LarlError, match="world_model was dropped"):
        larl.train(make_array_corridor(), steps=90, out=tmp_path, resume=True)
    run = larl.train(make_array_corridor(), steps=90, world_model=model, out=tmp_path, resume=True)
    assert larl.evaluate(run.policy, make_array_corridor(), episodes=1).mean_length == 9
    assert larl.load(tmp_path).world_model.step_count == 190
