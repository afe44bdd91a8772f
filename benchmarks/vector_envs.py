"""Training on a vector environment: throughput with a slow simulator, and the steps needed."""

import argparse
import math
import statistics
import time
from contextlib import suppress
from functools import partial

import gymnasium as gym
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

import larl
from larl.experiments.tables import format_markdown_table
from larl.worlds.exact import ExactEvaluator
from larl.worlds.solved import find_solved_step

COPIES, STEP_SECONDS = 8, 0.01
SEEDS = range(3_000, 3_005)  # Development used 0 to 4.
THROUGHPUT_CASES = [
    *(("office-egc", "plan", mode) for mode in AutoresetMode),
    ("office-egc", "paper", AutoresetMode.NEXT_STEP),
    ("MiniGrid-DoorKey-8x8-v0", "plan", AutoresetMode.NEXT_STEP),
    ("zones", "deep", AutoresetMode.NEXT_STEP),
]
STEP_CASES = [
    ("office-bdbg", "plan", "right"),
    ("office-bdbg", "plan", "none"),
    ("errand-20-8-5-{seed}", "plan", "right"),
    ("traffic-2", "paper", "right"),
]


class SlowStep(gym.Wrapper):
    def step(self, action):
        time.sleep(STEP_SECONDS)
        return self.env.step(action)


def make_slow_env(name):
    return SlowStep(larl.find_task(name).make_env())


def measure_throughput(name, method, env, steps):
    """Steps a second, without the start of the processes."""
    task = larl.find_task(name)
    env.reset()
    start_time = time.perf_counter()
    larl.train(env, task.labels, method=method, advice=task.advice.get("right", ()), steps=steps)
    seconds = time.perf_counter() - start_time
    env.close()
    return steps / seconds


def compare_throughput(name, method, mode):
    task, make_env = larl.find_task(name), partial(make_slow_env, name)
    larl.train(task, method=method, steps=1_500)  # It imports and compiles.
    single = measure_throughput(name, method, make_env(), 100)
    envs = AsyncVectorEnv([make_env] * COPIES, shared_memory=False, autoreset_mode=mode)
    vector = measure_throughput(name, method, envs, 2_400)
    return name, method, mode.name, f"{single:.0f}", f"{vector:.0f}", f"{vector / single:.1f}"


class Solved(Exception):
    pass


def count_steps(name, method, advice, seed, copies):
    """Counts every call of `step`, also of episodes that have not joined the dataset yet."""
    task = larl.find_task(name.format(seed=seed))
    evaluator, curve, rewards = ExactEvaluator(task, 0.99), [], []

    def make_env():
        return gym.wrappers.TransformReward(task.make_env(), lambda x: rewards.append(x) or x)

    def check_policy(step, policy):
        curve.append((len(rewards), evaluator.share(policy)))
        if step >= 1_000 and find_solved_step(curve):
            raise Solved

    env = make_env() if copies == 1 else SyncVectorEnv([make_env] * copies)
    advice = () if advice == "none" else task.advice[advice]
    with suppress(Solved):
        larl.train(
            env, method=method, advice=advice, seed=seed, steps=60_000, on_check=check_policy
        )
    return find_solved_step(curve) or math.inf


def compare_steps(*case):
    single, vector = (
        statistics.median(count_steps(*case, seed, copies) for seed in SEEDS)
        for copies in (1, COPIES)
    )
    return *case, f"{single:,}", f"{vector:,}", f"{vector / single:.1f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["throughput", "steps"])
    parser.add_argument("--task", default="", help="Throughput only of tasks that start so.")
    arguments = parser.parse_args()
    if arguments.table == "throughput":
        cases = [case for case in THROUGHPUT_CASES if case[0].startswith(arguments.task)]
        columns, rows = "Autoreset", [compare_throughput(*case) for case in cases]
    else:
        columns, rows = "Advice", [compare_steps(*case) for case in STEP_CASES]
    header = "Task", "Method", columns, "One environment", f"{COPIES} copies", "Ratio"
    print(format_markdown_table(header, rows))
