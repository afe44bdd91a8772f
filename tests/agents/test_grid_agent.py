"""`larl.train` on grids, evaluated on layouts that training did not see."""

import numpy as np
import pytest
from minigrid.wrappers import FullyObsWrapper, OneHotPartialObsWrapper
from support.grid_worlds import LETTER_GRIDS, Disguise, LetterGrid, make_level

import larl
from larl.agents.grid import GridPolicy
from larl.agents.policy import TabularPolicy

DOOR_KEY_ADVICE = "F(holding_key & F(facing_open & F on_goal))"


def evaluate_policy(policy, env, episodes=20):
    return larl.evaluate(policy, env, episodes=episodes, seed=10**6)


def count_failures(policy, env, episodes=20):
    return sum(total <= 0 for total in evaluate_policy(policy, env, episodes).returns)


@pytest.fixture(scope="module")
def door_key_run():
    return larl.train(make_level("DoorKey-8x8"), advice=DOOR_KEY_ADVICE, steps=600)


def test_door_key_is_solved_on_unseen_layouts(door_key_run):
    assert evaluate_policy(door_key_run.policy, make_level("DoorKey-8x8")).mean_return > 0.95


def test_the_policy_transfers_to_a_larger_level(door_key_run):
    assert count_failures(door_key_run.policy, make_level("DoorKey-16x16"), 5) == 0


def test_a_loaded_policy_acts_the_same(door_key_run, tmp_path):
    door_key_run.save(tmp_path / "run")
    door_key_run.policy.save(tmp_path / "policy.npz")
    expected = evaluate_policy(door_key_run.policy, make_level("DoorKey-8x8"), 5)
    for policy in (larl.load(tmp_path / "run").policy, larl.load(tmp_path / "policy.npz")):
        assert evaluate_policy(policy, make_level("DoorKey-8x8"), 5) == expected


@pytest.mark.parametrize("seed", [0, 3, 4])
def test_permuted_and_mirrored_observations_are_solved(seed):
    env = Disguise(make_level("DoorKey-8x8"), seed)
    assert count_failures(larl.train(env, advice=DOOR_KEY_ADVICE, steps=600).policy, env) == 0


@pytest.mark.parametrize("wrapper", [FullyObsWrapper, OneHotPartialObsWrapper])
def test_other_encodings_of_minigrid_are_solved(wrapper):
    env = wrapper(make_level("DoorKey-6x6"))
    assert count_failures(larl.train(env, advice=DOOR_KEY_ADVICE, steps=800).policy, env) == 0


def test_a_key_in_a_box_behind_an_obstacle_is_found():
    env = make_level("ObstructedMaze-1Dlhb")
    run = larl.train(env, advice="F(holding_ball & holding_blue)", steps=1_500)
    assert count_failures(run.policy, env, 10) == 0


@pytest.mark.parametrize("name", LETTER_GRIDS)
def test_letter_grids_are_solved(name):
    env = LetterGrid(**LETTER_GRIDS[name])
    run = larl.train(env, advice="F(a & F b)", steps=1_000)
    assert isinstance(run.policy, GridPolicy)
    assert count_failures(run.policy, env) == 0


def test_the_machine_is_inferred_without_advice():
    run = larl.train(LetterGrid("cab"), steps=1_500)
    assert run.machine.rewards([["c"], ["b"], ["a"], ["b"]]) == [0, 0, 0, 1]
    assert count_failures(run.policy, LetterGrid("cab")) == 0


@pytest.mark.parametrize("seed", [0, 100])
def test_a_fixed_layout_whose_views_repeat_uses_the_grid_model(seed):
    env = make_level("Empty-16x16")
    run = larl.train(env, steps=1_000, seed=seed)
    assert isinstance(run.policy, GridPolicy)
    assert count_failures(run.policy, env, 1) == 0


@pytest.mark.parametrize("slip", [0, 0.2])
def test_a_fixed_layout_in_full_view_uses_the_tabular_model(slip):
    env = LetterGrid(has_fixed_layout=True, radius=None, slip=slip)
    run = larl.train(env, advice="F(a & F b)", steps=1_000)
    assert isinstance(run.policy, TabularPolicy)
    assert count_failures(run.policy, env, 1) == 0


def test_a_seed_repeats_whether_or_not_policies_are_exported():
    runs = [
        larl.train(LetterGrid(), steps=400, on_check=callback)
        for callback in (None, lambda step, policy: evaluate_policy(policy, LetterGrid(), 1))
    ]
    assert np.array_equal(*(run.history.arrays["action"] for run in runs))


def test_a_resumed_run_continues_with_the_grid_model(tmp_path):
    arguments = {"advice": "F(a & F b)", "out": tmp_path / "run", "resume": True}
    larl.train(LetterGrid(), steps=200, **arguments)
    run = larl.train(LetterGrid(), steps=500, **arguments)
    assert isinstance(run.policy, GridPolicy)
    assert count_failures(run.policy, LetterGrid()) == 0


def test_a_label_at_reset_is_not_taken_for_a_step():
    class LabeledReset(LetterGrid):
        def reset(self, **arguments):
            return super().reset(**arguments)[0], {"labels": ["start"]}

    run = larl.train(LabeledReset(), advice="start & F(a & F b)", steps=500)
    assert "%" not in str(run.policy.world_model)
    assert count_failures(run.policy, LabeledReset()) == 0
