import pytest

import larl
from larl import Dfa, RewardMachine
from larl.worlds import grid_task, parse_grid
from larl.worlds.exact import ExactEvaluator

CORRIDOR = parse_grid("a..@..b", {"a": ["a", "left end"], "b": "b"})


def measure_relative_value(method, *milestones):
    truth = RewardMachine.from_dfa(Dfa.milestones(*milestones))
    task = grid_task("corridor", CORRIDOR, truth, episode_steps=100)
    run = larl.train(task, method=method, steps=15_000, gamma=0.9)
    return ExactEvaluator(task, 0.9).share(run.policy)


@pytest.mark.parametrize(
    ("method", "solvable", "unsolvable"),
    [("q-learning", ["b"], ["a", "b"]), ("q-events", ["a", "b"], ["a", "b", "a", "b"])],
)
def test_a_baseline_solves_what_its_memory_allows_and_no_more(method, solvable, unsolvable):
    assert measure_relative_value(method, *solvable) == pytest.approx(1)
    assert measure_relative_value(method, *unsolvable) == 0


def test_a_baseline_reports_no_findings_about_a_machine():
    assert larl.train("office-coffee", method="q-learning", steps=30_000).findings == []
