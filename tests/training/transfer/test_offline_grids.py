"""`train_offline` on logs with a new layout in each episode."""

import pandas as pd
import pytest
from support.grid_worlds import HOLE, MOVES, LetterGrid
from support.transition_logs import record_random_episodes

import larl


def evaluate_policy(policy, env):
    return larl.evaluate(policy, env, episodes=60, seed=99)


def select_safe_action(observation, rng):
    """A random action that enters no hole."""
    return rng.choice([k for k, x in enumerate(MOVES) if observation[2 + x[0], 2 + x[1]] != HOLE])


@pytest.fixture(scope="module")
def run():
    """No step of the log shows what a hole does."""
    log = record_random_episodes(LetterGrid(size=7, hole_count=3), 40, 0, select_safe_action)
    return larl.train_offline(pd.DataFrame(log))


def test_a_cell_that_the_log_never_entered_is_avoided(run, tmp_path):
    run.save(tmp_path)
    env = LetterGrid(size=7, hole_count=3)
    assert evaluate_policy(larl.load(tmp_path).policy, env).mean_return == 1
    assert run.estimate.coverage == 5 / 6  # Floor, wall and three letters, but no hole.
    # The same rules without pessimism predict that a hole is floor.
    assert evaluate_policy(larl.plan_policy(run.world_model, run.machine), env).mean_return < 0.9


def test_the_interval_covers_the_value_on_new_layouts(run):
    value = evaluate_policy(run.policy, LetterGrid(size=7, hole_count=3)).mean_discounted
    low, high = run.estimate.interval
    assert low < value < high < low + 0.2
    assert run.estimate.value == pytest.approx(value, abs=0.02)


def test_a_log_that_saw_little_of_its_layouts_has_a_wide_interval():
    log = pd.DataFrame(record_random_episodes(LetterGrid(max_steps=15), 120, 0))
    run = larl.train_offline(log, advice="F(a & F b)")
    low, high = run.estimate.interval
    assert low + 0.3 < evaluate_policy(run.policy, LetterGrid()).mean_discounted < high
