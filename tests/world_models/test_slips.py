"""Slip probabilities are shared among the states that agree on them."""

import numpy as np
import pytest
from gymnasium import spaces

from larl.data.dataset import TransitionDataset
from larl.world_models.tabular import TabularModelConfig, TabularWorldModel
from larl.world_models.tabular.slips import pool_slips

STATE_COUNT, RARE_STATE, ICY_STATE = 20, 5, 12


@pytest.fixture(scope="module")
def table():
    """A ring on which a move is reversed in 20 of 100 trials; on ice, in 45."""
    dataset = TransitionDataset(spaces.Discrete(STATE_COUNT), spaces.Discrete(2), tabular=True)
    for state in range(STATE_COUNT):
        dataset.observations.add_observation(state)
    for state, action in np.ndindex(STATE_COUNT, 2):
        counts = {RARE_STATE: (3, 0), ICY_STATE: (55, 45)}.get(state, (80, 20))
        for sign in np.repeat([1, -1], counts) * (2 * action - 1):
            dataset.add_transition(state, action, (state + sign) % STATE_COUNT, 0, 0.0, False)
    return pool_slips(TabularWorldModel(dataset, TabularModelConfig()))


@pytest.mark.parametrize(("state", "expected"), [(0, 0.2), (RARE_STATE, 0.2), (ICY_STATE, 0.45)])
def test_the_probability_of_a_slip(table, state, expected):
    entries = table.entries[table.offsets[2 * state + 1] : table.offsets[2 * state + 2]]
    slips = entries[entries["next_state"] == (state - 1) % STATE_COUNT]
    assert entries["probability"].sum() == pytest.approx(1)
    assert slips["probability"].sum() == pytest.approx(expected, abs=0.05)
