"""Machines learned under Gaussian noise on every reward: exactness and bias of the means."""

import argparse
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.noisy_machines import compute_max_error
from support.random_tasks import REWARD_VARIANTS, sample_task

import larl


def measure_task(seed):
    """Whether the machine is correct to within 0.1, and the error of its largest reward."""
    task = sample_task(seed)
    machine = larl.train(task, max_steps=30_000, seed=seed).machine
    expected, actual = (m.table(task.model().alphabet) for m in (task.truth, machine))
    is_minimal = len(machine) == len(task.truth.minimized())
    is_correct = is_minimal and compute_max_error(expected, actual) < 0.1
    return is_correct, actual.reward.max() - expected.reward.max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=30)
    task_count = parser.parse_args().tasks
    seeds = (1_000 + np.arange(task_count)) * len(REWARD_VARIANTS) + REWARD_VARIANTS.index("noise")
    is_correct, errors = np.array([measure_task(seed) for seed in seeds.tolist()]).T
    print(f"Correct machines: {is_correct.sum():.0f} of {task_count}")
    print(f"Seeds of the others: {seeds[is_correct == 0].tolist()}")
    print(f"Error of the reward: mean {errors.mean():.3f}, standard deviation {errors.std():.3f}")


if __name__ == "__main__":
    main()
