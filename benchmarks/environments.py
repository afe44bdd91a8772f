"""Environments that break the paper's assumptions: steps, score, machine size and CPU time."""

import argparse
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.environments import CASES
from support.traps import GAMMA, TRAPS

import larl
from larl.experiments.tables import format_markdown_table

COLUMNS = (
    "Environment",
    "Steps",
    "Target",
    "Lowest score",
    "Median steps to target",
    "Machine states",
    "CPU seconds",
)
CHECK_SPACING = 1.5
EPISODES_PER_CHECK = 30
FINAL_EPISODES = 200
HIDDEN_STATE_TRAPS = ("hole", "vanishing-coin", "hidden-key")


def measure_run(run_training, score, target):
    """One run's final score, the first check from which it met the target, its size, its time."""
    checks = []

    def record_check(step, policy):
        if not checks or step >= CHECK_SPACING * checks[-1][0]:
            checks.append((step, policy))

    start_time = time.process_time()
    run = run_training(on_check=record_check)
    seconds = time.process_time() - start_time
    final = score(run.policy, FINAL_EPISODES)
    reached = run.steps if final >= target else float("inf")
    for step, policy in reversed(checks):
        if final < target or score(policy, EPISODES_PER_CHECK) < target:
            break
        reached = step
    return final, reached, len(run.machine), seconds


def format_row(name, steps, target, results):
    scores, reached, states, seconds = zip(*results, strict=True)
    return (
        name,
        f"{steps:,}",
        f"{target:.3g}",
        f"{min(scores):.3g}",
        f"{statistics.median(reached):,.0f}",
        " or ".join(map(str, sorted(set(states)))),
        f"{statistics.median(seconds):.2f}",
    )


def measure_case(name, seeds):
    case = CASES[name]

    def run_seed(seed):
        def run_training(on_check):
            env = case.make_env()
            return larl.train(env, case.labels, steps=case.steps, seed=seed, on_check=on_check)

        return measure_run(run_training, case.score_policy, case.target)

    return format_row(name, case.steps, case.target, map(run_seed, seeds))


def measure_trap(name, seeds):
    trap = TRAPS[name]
    target = trap.optimum - 1e-9

    def run_seed(seed):
        def run_training(on_check):
            env = trap.make_env()
            return larl.train(env, steps=trap.steps, gamma=GAMMA, seed=seed, on_check=on_check)

        return measure_run(
            run_training, lambda policy, episodes: trap.compute_value(policy), target
        )

    return format_row(name, trap.steps, target, map(run_seed, seeds))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*CASES, *HIDDEN_STATE_TRAPS])
    parser.add_argument("--seeds", type=int, default=2)
    arguments = parser.parse_args()
    seeds = range(100, 100 + arguments.seeds)
    larl.train(
        CASES["bernoulli-reward-no-termination"].make_env(), steps=3_000
    )  # Loads the kernels.
    rows = [
        (measure_case if name in CASES else measure_trap)(name, seeds) for name in arguments.names
    ]
    print(format_markdown_table(COLUMNS, rows))


if __name__ == "__main__":
    main()
