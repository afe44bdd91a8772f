import itertools
import math

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import larl
from larl.worlds.builtin.zones import MOVES, THREE_STAGES, build_zone_task, sample_zone_centers


def visit_zones(env, position, colors, layout, continuous):
    """Head straight for each zone's center; the labels, rewards and terminations on the heading."""
    steps = []
    for color in colors:
        label = ()
        while color not in label:
            heading = (sample_zone_centers(layout)[color] - position) / THREE_STAGES.speed
            action = heading if continuous else int((MOVES @ heading).argmax())
            position, reward, terminated, truncated, info = env.step(action)
            assert not truncated
            label = info["labels"]
            steps.append((label, reward, terminated))
    return steps


@pytest.mark.parametrize("name", ["zones", "zones-continuous", "zones-7"])
def test_it_is_a_valid_gymnasium_environment(name):
    task = larl.find_task(name)
    assert (task.name, task.method) == (name, "deep")
    check_env(task.make_env().unwrapped, skip_render_check=True)


@pytest.mark.parametrize("continuous", [False, True])
def test_only_the_whole_errand_in_order_is_rewarded(continuous):
    env = build_zone_task(0, continuous).make_env()
    route = ["blue", "red", "blue", "red", "green", "blue"]
    *before, last = visit_zones(env, env.reset(seed=1)[0], route, 0, continuous)
    assert last == ({"blue"}, 1, True)
    assert not any(reward or terminated for _, reward, terminated in before)


def test_an_idle_point_is_truncated():
    env = build_zone_task(continuous=True).make_env()
    env.reset(seed=0)
    truncations = [env.step(np.zeros(2))[3] for _ in range(THREE_STAGES.episode_steps)]
    assert truncations.index(True) == THREE_STAGES.episode_steps - 1


def test_layouts_follow_their_seed_and_leave_room_between_zones():
    layouts = [np.array(list(sample_zone_centers(seed).values())) for seed in (*range(30), 0)]
    assert len({centers.tobytes() for centers in layouts}) == 30
    for centers in layouts:
        assert np.abs(centers).max() + THREE_STAGES.radius <= 1
        for first, second in itertools.combinations(centers, 2):
            assert math.dist(first, second) > 2 * THREE_STAGES.radius + 2 * THREE_STAGES.speed


def test_right_advice_accepts_the_errand_and_wrong_advice_does_not():
    advice, errand = build_zone_task().advice, [{"red"}, {"green"}, {"blue"}]
    assert advice["right"].accepts(errand)
    assert not advice["wrong"].accepts(errand)
