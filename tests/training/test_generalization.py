"""Which world model a run reports, and what it says when none generalizes."""

import gymnasium as gym
import numpy as np
import pytest
from support.grid_worlds import LetterGrid, make_level

import larl
from larl.worlds.minigrid import PROPOSITIONS, compute_labels


def make_flat_grid():
    """New layouts, in observations that are no grid."""
    env = LetterGrid(radius=None, max_steps=30)
    space = gym.spaces.Box(0, 9, (81,), np.int64)
    return gym.wrappers.TransformObservation(env, np.ravel, space)


def test_a_grid_run_converges_and_names_its_model():
    run = larl.train(LetterGrid(), advice="F(a & F b)", max_steps=20_000)
    assert (run.stopped, run.summary()["world_model"]) == ("settled", "grid")
    assert [event.data["model"] for event in run.events if event.kind == "world_model"] == ["grid"]
    assert "generalise" not in run.verdict


def test_a_table_of_changing_layouts_does_not_converge():
    run = larl.train(make_flat_grid(), advice="F(a & F b)", max_steps=4_000)
    assert (run.stopped, run.world_model_kind) == ("cap", "tabular")
    assert "does not generalise" in run.verdict
    assert 'method="deep"' in run.verdict


def test_check_predicts_both_results():
    flat, grid = (larl.check(env, steps=2_000) for env in (make_flat_grid(), LetterGrid()))
    assert (flat.method, grid.method) == ("deep", "plan")
    assert "does not generalise" in str(flat)
    assert "grid world model predicts 100%" in str(grid)


def test_minigrid_ids_and_environments_have_labels():
    task = larl.find_task("MiniGrid-DoorKey-5x5-v0")
    assert task.propositions == dict(PROPOSITIONS)
    assert (
        frozenset({"holding_key", "holding_yellow"})
        in larl.check(task.make_env(), steps=500).labels
    )
    with pytest.raises(larl.LarlError, match="cannot make"):
        larl.check("MiniGrid-Missing-v0")


@pytest.mark.parametrize("level", ["KeyCorridorS3R2", "LavaCrossingS9N1", "DoorKey-5x5"])
def test_minigrid_labels_agree_with_the_simulator(level):
    env, rng = make_level(level), np.random.default_rng(0)
    simulator, (observation, _) = env.unwrapped, env.reset(seed=0)
    for action in rng.integers(6, size=1_000).tolist():
        previous, position = observation, tuple(simulator.agent_pos)
        observation, _, terminated, truncated, info = env.step(action)
        held, faced = simulator.carrying, simulator.grid.get(*simulator.front_pos)
        entered = position != tuple(simulator.agent_pos) and simulator.grid.get(
            *simulator.agent_pos
        )
        expected = {f"on_{entered.type}"} if entered else set()
        for prefix, item in (("holding", held), ("facing", faced)):
            if item and item.type in ("key", "ball", "box", "door"):
                expected |= {f"{prefix}_{item.type}", f"{prefix}_{item.color}"}
        if faced and faced.type == "door":
            state = "open" if faced.is_open else "locked" if faced.is_locked else "closed"
            expected.add(f"facing_{state}")
        assert set(compute_labels(previous, action, observation, info)) == expected
        assert expected <= PROPOSITIONS.keys()
        if terminated or truncated:
            observation, _ = env.reset()
