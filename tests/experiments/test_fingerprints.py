"""A stored result is reused exactly while its task is unchanged."""

import os
import shutil
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import ClipReward, TimeLimit, TransformReward
from support.corridor import Corridor, labels
from support.scripted_models import format_reply, make_completion, serve_responses
from support.task_files import write_walk_task

import larl
from larl.experiments import hash_library, serialize_task

NOTEBOOK = """
import gymnasium as gym, larl, numpy as np
from larl.experiments import serialize_task
from larl.worlds import grid_task, parse_grid

SIZE, NAMES = {size}, {{"left", "right", "up", "down"}}

def get_size():
    return SIZE

class Line(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(9), gym.spaces.Discrete(2)
    def __init__(self):
        super().__init__()
        self.rng, self.names = np.random.default_rng(), NAMES
    def reset(self, seed=None, options=None):
        return 0, {{}}
    def step(self, action):
        return 1, float(get_size()), True, False, {{'labels': ['a']}}

truth = larl.RewardMachine.from_dfa(larl.Dfa.milestones("a"))
grid = grid_task("grid", parse_grid("@" + "." * SIZE + "a", {{"a": "a"}}), truth)
for task in (Line(), larl.Task("line", "", {{}}, Line), grid, "larl/traffic-1-v0", "office-egc"):
    before = serialize_task(task).fingerprint
    larl.compare(task, methods="q-learning", seeds=1, steps=50, episodes=1, workers=1)
    assert serialize_task(task).fingerprint == before, task
    print(before)
"""


def get_fingerprint(task):
    return serialize_task(task).fingerprint


def make_corridor(**attributes):
    env = Corridor()
    vars(env).update(attributes)
    return env


@pytest.mark.parametrize(
    "make_env",
    [
        lambda n: gym.make("FrozenLake-v1", max_episode_steps=n),
        lambda n: gym.make("FrozenLake-v1", desc=["SF" + "F" * n + "G"]),
        lambda n: TimeLimit(Corridor(), n),
        lambda n: ClipReward(Corridor(), 0, n),
        lambda n: TransformReward(Corridor(), lambda reward: n * reward),
        lambda n: make_corridor(table=np.where(np.arange(5_000) == 2_500, n, 0)),
        lambda n: make_corridor(config=[[[[[[[[{"slip": n}]]]]]]]]),
    ],
)
@pytest.mark.parametrize("is_instance", [True, False], ids=["instance", "factory"])
def test_the_fingerprint_covers_wrappers_and_attributes(make_env, is_instance):
    tasks = [
        make_env(n) if is_instance else larl.Task("t", "", {}, partial(make_env, n))
        for n in (5, 5, 6)
    ]
    first, same, changed = map(get_fingerprint, tasks)
    assert first == same != changed


def test_loaded_data_counts_and_a_start_time_does_not(tmp_path):
    path = tmp_path / "map.txt"
    task = larl.Task(
        "t",
        "",
        {},
        lambda: make_corridor(map=path.read_text(), t=time.time_ns(), lock=threading.Lock()),
    )
    path.write_text("..")
    first, same = get_fingerprint(task), get_fingerprint(task)
    path.write_text(".#")
    assert first == same != get_fingerprint(task)


def test_the_registered_time_limit_of_a_task_files_environment_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    path = write_walk_task(tmp_path)
    path.write_text('env = "Fingerprinted-v0"\ntask = "Go."\n')
    fingerprints = []
    for limit in (5, 5, 6):
        spec = gym.envs.registration.EnvSpec("Fingerprinted-v0", Corridor, max_episode_steps=limit)
        monkeypatch.setitem(gym.registry, spec.id, spec)
        fingerprints.append(get_fingerprint(path))
    assert fingerprints[0] == fingerprints[1] != fingerprints[2]


def test_fingerprints_are_equal_across_processes_and_cover_globals():
    def run_notebook(size, hash_seed):
        command = [sys.executable, "-c", NOTEBOOK.format(size=size)]
        environment = {**os.environ, "PYTHONHASHSEED": str(hash_seed)}
        return subprocess.check_output(command, env=environment, text=True).split()

    pairs = zip(run_notebook(3, 1), run_notebook(3, 2), run_notebook(4, 1), strict=True)
    comparisons = [(first == same, first == changed) for first, same, changed in pairs]
    assert comparisons == [(True, False)] * 3 + [(True, True)] * 2


def test_a_sweep_is_repeated_when_the_servers_model_changes(tmp_path):
    task = larl.Task("t", "Go.", {"key": "", "door": ""}, Corridor, labels)
    settings = {"methods": "paper", "advice": "llm", "seeds": 1, "steps": 50, "episodes": 1}
    reused = []
    with serve_responses(make_completion(format_reply("key", "door"))) as server:
        model = larl.OpenAIChat("m", server.url)
        for created in (1, 1, 2):
            server.models[0]["created"] = created
            reused.append(larl.compare(task, llm=model, out=tmp_path, workers=1, **settings).reused)
    assert reused == [0, 1, 0] and len(server.requests) == 2


def test_the_library_hash_changes_with_the_source(tmp_path):
    package = Path(larl.__file__).parent
    shutil.copytree(package, tmp_path / "larl", ignore=shutil.ignore_patterns("__pycache__"))
    script = "from larl.experiments import hash_library; print(hash_library())"
    command = [sys.executable, "-c", script]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() == hash_library()
    with (tmp_path / "larl" / "limits.py").open("a") as file:
        file.write("MAX_SEEDS = 1\n")
    assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() != hash_library()
