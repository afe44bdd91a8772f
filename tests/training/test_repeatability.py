"""A seed gives the same run under any hash seed and any load, and renumbering loses nothing."""

import os
import subprocess
import sys

import numpy as np

import larl
from larl.agents.plan import PlanAgent
from larl.automata import Edge, RewardMachine
from larl.data.dataset import TransitionDataset
from larl.worlds.exact import ExactEvaluator

DIGEST_OF_RUNS = """
import hashlib, larl
digest = hashlib.sha256()
for task, method, steps in ("traffic-1", "plan", 4_000), ("office-coffee-mail", "paper", 8_000):
    for advice in (), "wrong":
        run = larl.train(task, method=method, advice=advice, steps=steps, seed=3)
        digest.update(run.history.arrays["action"].tobytes() + str(run.machine).encode())
        digest.update(run.policy.choices.tobytes())
print(digest.hexdigest())
"""


def start_process(hash_seed):
    environment = {**os.environ, "PYTHONHASHSEED": str(hash_seed)}
    command = [sys.executable, "-c", DIGEST_OF_RUNS]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def test_runs_alone_and_concurrently_agree_under_different_hash_seeds():
    alone = start_process(1).communicate()[0]
    concurrent = [
        process.communicate()[0] for process in [start_process(seed) for seed in (2, 3, 4)]
    ]
    assert len(alone.strip()) == 64
    assert concurrent == [alone] * 3


def test_another_seed_gives_another_run():
    one, other = (larl.train("office-egc", steps=500, seed=seed).history for seed in (0, 1))
    assert not np.array_equal(one.arrays["action"], other.arrays["action"])


def test_a_renumbered_machine_needs_no_new_steps():
    task = larl.find_task("office-egc")
    run, env = larl.train(task, advice="right", steps=1_500), task.make_env()
    dataset = TransitionDataset(env.observation_space, env.action_space, tabular=True)
    dataset.restore_snapshot(run.history)
    first, second, third = (edge.when for edge in run.machine.edges)
    edges = [Edge("y", third, None, 1, True), Edge("z", second, "y"), Edge("x", first, "z")]
    renumbered = RewardMachine("x", edges)
    assert renumbered.states == ("x", "y", "z")

    agent = PlanAgent(dataset, gamma=0.99, seed=0)
    agent.set_hypothesis(renumbered, ())
    assert ExactEvaluator(task, 0.99).share(agent.get_policy()) >= 0.95
