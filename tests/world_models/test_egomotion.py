"""The estimate of each action's motion."""

import numpy as np
from minigrid.core.world_object import Key
from support.grid_worlds import make_level

from larl.world_models.grid import GridModelConfig, find_grid
from larl.world_models.grid.egomotion import estimate_geometry
from larl.world_models.grid.geometry import IDENTITY

FORWARD, PICKUP = 2, 3


def test_a_pickup_in_a_uniform_view_is_not_a_step():
    env = make_level("Empty-16x16")
    env.reset(seed=0)
    level, codec, steps = env.unwrapped, find_grid(env.observation_space), []
    rng = np.random.default_rng(0)
    for action in list(range(4)) * 40:
        level.agent_pos, level.agent_dir = tuple(rng.integers(2, 14, 2)), rng.integers(4)
        level.grid.set(*level.front_pos, Key() if action == PICKUP else None)
        view = codec.encode_view(level.gen_obs())
        steps.append((view, action, codec.encode_view(level.step(action)[0])))
        level.reset()
    columns = [np.array(column) for column in zip(*steps, strict=True)]

    def estimate_motions(config):
        return estimate_geometry(codec, *columns, 4, config).motions

    assert estimate_motions(GridModelConfig(refutation_weight=0))[PICKUP].is_shift
    motions = estimate_motions(GridModelConfig())
    assert motions[PICKUP] == IDENTITY
    assert motions[FORWARD].is_shift
