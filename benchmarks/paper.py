"""The paper's method: steps to solve the slippery office, and its cost for each step."""

import argparse
import time
from pathlib import Path

import numpy as np

import larl
from larl.experiments.tables import format_markdown_table

ADVISORL_STEPS = {"right": 45_000, "none": 171_000}
TIMED_STEPS = 200_000
REPEATS = 3
# 484 states; Taxi has 500.
TAXI_SIZED = "errand-22-4-3-0"
TAXI = Path(__file__).parents[1] / "examples" / "taxi.toml"


def measure_steps_to_solve(seeds):
    comparison = larl.compare(
        "office-egc", methods="paper", advice=list(ADVISORL_STEPS), seeds=seeds, steps=300_000
    )
    rows = [
        (
            group.advice,
            f"{group.solved}/{seeds}",
            group.median_steps.format_interval(",.0f"),
            f"{ADVISORL_STEPS[group.advice]:,}",
        )
        for group in comparison.groups
    ]
    return format_markdown_table(
        ("Advice on office-egc", "Solved", "Median steps [95%]", "AdvisoRL"), rows
    )


def measure_step_microseconds(function):
    seconds = []
    for _ in range(REPEATS):
        start_time = time.process_time()
        function()
        seconds.append(time.process_time() - start_time)
    return 1e6 * min(seconds) / TIMED_STEPS


def replay_actions(task, run):
    """The run's own steps and resets with no learner: the environment's and the labels' time."""
    env = task.make_env()
    episodes = np.split(run.history.arrays["action"], run.history.bounds[1:-1])
    for number, actions in enumerate(episodes):
        observation, _ = env.reset(seed=None if number else 0)
        for action in actions.tolist():
            next_observation, _, _, _, info = env.step(action)
            if task.labels:
                task.labels(observation, action, next_observation, info)
            observation = next_observation


def measure_step_cost(method, name):
    task = larl.find_task(name)
    advice = task.advice.get("right", ())

    def train_agent():
        return larl.train(task, method=method, advice=advice, steps=TIMED_STEPS, seed=0)

    run = train_agent()
    total, environment = (
        measure_step_microseconds(train_agent),
        measure_step_microseconds(lambda: replay_actions(task, run)),
    )
    return (
        task.name,
        len(run.machine),
        f"{total:.1f}",
        f"{environment:.1f}",
        f"{total - environment:.1f}",
    )


def format_step_costs(method, names):
    rows = [measure_step_cost(method, name) for name in names]
    return format_markdown_table(
        (f"{TIMED_STEPS:,} steps of", "Machine states", "µs a step", "Environment", "Beyond it"),
        rows,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    print(measure_steps_to_solve(parser.parse_args().seeds), end="\n\n")
    print(format_step_costs("paper", [TAXI_SIZED, TAXI]))
