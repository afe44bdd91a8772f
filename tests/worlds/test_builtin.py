import json
import math
from itertools import pairwise

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from larl import LarlError
from larl.automata import Dfa, incompatibility
from larl.worlds import find_task, list_tasks
from larl.worlds.builtin.traffic import STREETS
from larl.worlds.catalog import find_builtin_task
from larl.worlds.exact import ExactEvaluator

TABULAR = [task.name for task in list_tasks() if task.model is not None]
UP, RIGHT, DOWN, LEFT = range(4)
EXPECTED_WAIT = (
    1 / (0.5 * 0.8 * 0.8) - 1
)  # Expected steps beside an intersection before it is safe.


def compute_expected_steps(name):
    gamma = 0.9999
    return 1 + math.log(ExactEvaluator(find_task(name), gamma).optimum) / math.log(gamma)


def parse_recorded_dfa(reply):
    return Dfa.from_json(json.loads(reply.split("```json")[1].removesuffix("```")))


def compute_distance(start, goal):
    reached, steps = {STREETS.get_index(start)}, 0
    moves = [STREETS.compute_successors(step) for step in ((0, 1), (1, 0), (0, -1), (-1, 0))]
    while STREETS.get_index(goal) not in reached:
        reached, steps = {int(move[cell]) for move in moves for cell in reached}, steps + 1
    return steps


@pytest.mark.parametrize("name", [*(name for name in TABULAR if "errand" not in name), "errand"])
def test_registered_environments_pass_the_checker(name):
    check_env(gymnasium.make(f"larl/{name}-v0").unwrapped)


@pytest.mark.parametrize(
    ("name", "steps"),
    [
        ("traffic-1", 18 + 2 * EXPECTED_WAIT),
        ("traffic-2", 8 + EXPECTED_WAIT),
        ("craft-cace", 31.5),
        ("office-egc", 41.9),
        ("office-bdbg", 64.2),
        ("office-cefgc", 44.2),
        ("office-coffee", 15),
        ("office-mail", 29),
        ("office-coffee-mail", 29),
        ("office-patrol", 30),
    ],
)
def test_best_routes_have_the_documented_lengths(name, steps):
    assert compute_expected_steps(name) == pytest.approx(steps, abs=0.05)


@pytest.mark.parametrize("name", TABULAR)
def test_advice_is_as_right_or_wrong_as_its_name_says(name):
    task = find_task(name)
    possible = task.model().to_nfa()
    for kind, dfa in task.advice.items():
        compatible = incompatibility(task.truth, dfa, within=possible) is None
        assert compatible == (kind in ("right", "weak", "missing", "useless")), kind
        assert dfa.names <= set(task.propositions)
    assert parse_recorded_dfa(task.replies[-1]) == task.advice["right"]


def test_the_first_recorded_reply_of_traffic_2_is_wrong():
    task = find_task("traffic-2")
    assert parse_recorded_dfa(task.replies[0]) == task.advice["wrong"]


def test_the_way_around_j_is_ten_steps_shorter():
    cells = {min(label): cell for cell, label in STREETS.objects.items()}
    (start,) = STREETS.starts
    through_j = compute_distance(start, cells["J"]) + compute_distance(cells["J"], cells["b"])
    assert compute_distance(start, cells["b"]) == through_j - 10


def test_a_car_sees_the_signal_that_will_label_its_entry():
    env = find_task("traffic-2").make_env()
    up, right, left, stay = 0, 2, 3, 4
    env.reset(seed=1)
    entries = {}
    for _ in range(300):
        env.reset()
        for action in [up, up, *[right] * 5]:
            observation, _, _, _, info = env.step(action)
            assert not info["labels"]
        _, reward, terminated, _, info = env.step(right)
        assert entries.setdefault(observation, info["labels"]) == info["labels"]
        assert reward == terminated == (info["labels"] == {"b", "g"})
        if not terminated:
            assert not env.step(stay)[4]["labels"]
            assert not env.step(left)[4]["labels"]
    assert len(entries) == 8


def test_a_plant_terminates_without_reward_even_with_mail_and_coffee():
    task = find_task("office-coffee-mail")
    assert task.truth.rewards([{"mail"}, {"coffee"}, {"plant"}, {"office"}]) == [0, 0, 0, 0]
    env = task.make_env()
    assert env.reset()[0] == 2 + 12 * 1
    env.step(RIGHT)
    assert env.step(RIGHT) == (4 + 12 * 1, 0, True, False, {"labels": {"plant"}})


def test_moves_slip_one_time_in_twenty_to_each_side():
    task = find_task("craft-cace")
    env = task.make_env()
    env.reset(seed=0)
    cells = []
    for _ in range(10_000):
        env.reset()
        cells.append(task.grid.find_cell(env.step(UP)[0]))
    frequencies = {cell: cells.count(cell) / len(cells) for cell in set(cells)}
    assert frequencies == pytest.approx({(12, 11): 0.9, (11, 10): 0.05, (13, 10): 0.05}, abs=0.01)


def test_episodes_are_truncated_at_the_time_limit():
    env = find_task("craft-cace").make_env()
    env.reset(seed=0)
    assert [env.step(DOWN)[3] for _ in range(400)] == [False] * 399 + [True]


@pytest.mark.parametrize("action", [-1, 4])
def test_an_action_out_of_range_is_refused(action):
    env = find_task("office-egc").make_env()
    env.reset()
    with pytest.raises(LarlError, match="Use 0 to 3"):
        env.step(action)


@pytest.mark.parametrize("seed", range(5))
def test_errands_follow_their_name(seed):
    task = find_task(f"errand-7-3-9-{seed}")
    word = [str(edge.when) for edge in task.advice["right"].edges]
    assert len(word) == len(task.truth) == 9
    assert all(first != second for first, second in pairwise(word))
    assert len({*task.grid.objects, *task.grid.starts}) == 4
    assert task.sentence == find_task(task.name).sentence
    assert task.grid.objects != find_task(f"errand-7-3-9-{seed + 1}").grid.objects


def test_a_large_errand_without_slip_has_the_value_of_its_shortest_route():
    task = find_task("errand-100-8-10-0-noslip")
    cells = {min(label): cell for cell, label in task.grid.objects.items()}
    stops = [*task.grid.starts, *(cells[str(edge.when)] for edge in task.advice["right"].edges)]
    steps = np.abs(np.diff(stops, axis=0)).sum()
    assert ExactEvaluator(task, 0.99).optimum == pytest.approx(0.99 ** (steps - 1), rel=1e-6)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("trafic-1", "Did you mean traffic-1"),
        ("Taxi-v99", "Did you mean Taxi-v4"),
        ("errand-12-8", "SIZE-KINDS-STAGES-SEED"),
        ("errand-2-8-3-0", "from 2 to 3"),
        ("errand-99999-8-3-0", "from 2 to 300"),
    ],
)
def test_a_bad_name_says_what_would_work(name, message):
    with pytest.raises(LarlError, match=message):
        find_task(name)


def test_only_find_task_looks_beyond_the_built_in_tasks():
    assert find_task("FrozenLake-v1").make_env().observation_space.n == 16
    assert find_builtin_task("FrozenLake-v1") is find_builtin_task("task.toml") is None


@pytest.mark.parametrize("name", ["office-egc", "errand"])
def test_render_mode_may_be_none(name):
    assert gymnasium.make(f"larl/{name}-v0", render_mode=None).render_mode is None
    with pytest.raises(TypeError, match="does not support"):
        gymnasium.make(f"larl/{name}-v0", render_mode="rgb_array")
