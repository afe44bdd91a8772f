"""A saved policy in deployment."""

import subprocess
import sys

import numpy as np
import pytest
from gymnasium.vector import SyncVectorEnv
from support.corridor import (
    OPTIMAL_LENGTH,
    START,
    LabeledCorridor,
    make_array_corridor,
    make_dict_corridor,
)

import larl


@pytest.fixture(scope="module")
def policy():
    return larl.train(LabeledCorridor(), steps=400).policy


def test_each_environment_has_its_own_memory(policy):
    batch = larl.VectorPolicy(policy, 3)
    batch.observe([["key"], None, ["key"]])
    assert batch.act(np.full(3, START)).tolist() == [1, 0, 1]
    batch.reset([True, False, False])
    assert batch.act([START] * 3).tolist() == [0, 0, 1]
    assert policy.act(START) == 0


def test_a_batch_of_another_size_is_refused(policy):
    with pytest.raises(larl.LarlError, match="each of the 3 environments"):
        larl.VectorPolicy(policy, 3).act([START])


@pytest.mark.parametrize("make_env", [make_array_corridor, make_dict_corridor])
def test_every_episode_in_a_vector_environment_is_optimal(make_env):
    envs = SyncVectorEnv([make_env] * 2)
    batch = larl.VectorPolicy(larl.train(make_env(), steps=400).policy, envs)
    observations, is_done, total = envs.reset()[0], np.zeros(2, bool), 0
    for _ in range(3 * (OPTIMAL_LENGTH + 1)):
        observations, rewards, terminated, truncated, infos = envs.step(batch.act(observations))
        batch.reset(is_done)
        batch.observe(infos.get("labels"))
        is_done, total = terminated | truncated, total + rewards
    assert total.tolist() == [3, 3]


def test_loading_a_tabular_policy_imports_no_training_library(policy, tmp_path):
    policy.save(tmp_path / "policy.npz")
    program = (
        "import sys, larl; policy = larl.load('policy.npz'); policy.observe(['key']);"
        f"print(policy.act({START}), *sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    action, *modules = output.split()
    assert action == "1"
    assert {"numba", "gymnasium", "jinja2", "larl.advice"}.isdisjoint(modules)
