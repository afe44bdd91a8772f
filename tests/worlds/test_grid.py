import pytest

from larl import Dfa, LarlError, RewardMachine
from larl.worlds import grid_task, parse_grid
from larl.worlds.exact import ExactEvaluator

MAP = """
    k#d
    @..
"""
LEGEND = {"k": "key", "d": ["door", "exit"]}
TRUTH = RewardMachine.from_dfa(Dfa.milestones("key", "door"))


def test_a_map_is_read_with_y_up():
    grid = parse_grid(MAP, LEGEND)
    assert (grid.width, grid.height, grid.starts, grid.blocked) == (3, 2, ((0, 0),), {(1, 1)})
    assert grid.objects == {(0, 1): {"key"}, (2, 1): {"door", "exit"}}


def test_line_endings_and_trailing_spaces_change_nothing():
    saved = parse_grid(MAP.replace("\n", "  \r\n"), LEGEND)
    assert vars(saved) == vars(parse_grid(MAP, LEGEND))


def test_a_blocked_move_stays_and_shows_the_label_again():
    env = grid_task("room", parse_grid(MAP, LEGEND), TRUTH).make_env()
    env.reset()
    assert [env.step(action)[::4] for action in (0, 1)] == [(3, {"labels": {"key"}})] * 2


def test_several_starts_are_equally_likely():
    task = grid_task("hall", parse_grid("@@kd", LEGEND), TRUTH)
    assert ExactEvaluator(task, 0.5).optimum == pytest.approx((0.25 + 0.5) / 2)
    env = task.make_env()
    env.reset(seed=0)
    assert sum(env.reset()[0] for _ in range(1_000)) == pytest.approx(500, abs=60)


@pytest.mark.parametrize(
    ("text", "legend", "message"),
    [
        ("@.\n.", {}, "Row 2 of the map has 1 cells"),
        ("@x", {}, "'x' in column 2"),
        ("..", {}, "no start"),
        ("", {}, "no start"),
        ("@.", {"#": "wall"}, "key '#'"),
        ("@" * 1_000_001, {}, "more than 1,000,000 cells"),
    ],
    ids=["ragged", "unknown", "no start", "empty", "reserved", "huge"],
)
def test_a_bad_map_is_explained(text, legend, message):
    with pytest.raises(LarlError, match=message):
        parse_grid(text, legend)


def test_a_reward_for_something_not_on_the_map_is_refused():
    with pytest.raises(LarlError, match="depends on door"):
        grid_task("room", parse_grid("@k", LEGEND), TRUTH)
