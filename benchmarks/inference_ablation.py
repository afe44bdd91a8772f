"""Each search removed in turn, under a fixed work budget, so that the result is deterministic.

python benchmarks/inference_ablation.py {logs,training} [--seeds 3] [--tasks NAME...]
"""

import argparse
import time
from dataclasses import replace
from functools import partial
from statistics import geometric_mean
from unittest.mock import patch

from inference_samples import TASKS, compute_accuracy, generate_trial, print_table
from support.shapes import SHAPES, make_shaped_task

import larl
from larl.inference import TRAINING_CONFIG, InferenceConfig, Learner, TooManyStates
from larl.worlds.exact import ExactEvaluator

FIRST_SEED = 2000
ABLATIONS = {
    "None": {},
    "Conjunctions": {"conjunction": 0},
    "Disjunctions": {"disjunction": 0},
    "Beam merging": {"beam": 0, "dense_beam": 0},
    "EM": {"em": 0},
    "EM and annealing": {"annealing": 0, "em": 0},
}


def is_identified(trial, weights, work=1000):
    """Whether the result has no more states than the truth and predicts 99% of test episodes."""
    truth, training, test = trial
    default = InferenceConfig()
    config = InferenceConfig(
        replace(default.schedule, **weights), replace(default.budget, max_work=work)
    )
    try:
        result = Learner(config=config).learn_machine(training, max_states=len(truth))
    except TooManyStates:
        return False
    return compute_accuracy(result.machine, test) >= 0.99


def print_log_table(seeds, tasks):
    rows = []
    for task in tasks or TASKS:
        trials = [generate_trial(task, seed) for seed in seeds]
        counts = [sum(is_identified(t, weights) for t in trials) for weights in ABLATIONS.values()]
        rows.append([task, *counts])
    print_table(["Task", *ABLATIONS], *rows)


def measure_training(shape, seed, weights):
    """Whether the task is solved, the steps until training stops, and its CPU seconds."""
    task, start = make_shaped_task(shape, seed), time.process_time()
    config = replace(TRAINING_CONFIG, schedule=replace(TRAINING_CONFIG.schedule, **weights))
    with patch("larl.training.assembly.Learner", partial(Learner, config=config)):
        run = larl.train(task, seed=seed, max_steps=30_000)
    seconds = time.process_time() - start
    return ExactEvaluator(task, 0.99).share(run.policy) >= 0.95, run.steps, seconds


def print_training_table(seeds, shapes):
    runs, rows = [(shape, seed) for shape in shapes or SHAPES for seed in seeds], []
    measure_training(*runs[0], {})  # Loads the kernels.
    for name, weights in ABLATIONS.items():
        solved, steps, seconds = zip(*(measure_training(*r, weights) for r in runs), strict=True)
        counts = f"{sum(solved)} of {len(runs)}", f"{geometric_mean(steps):,.0f}"
        rows.append([name, *counts, f"{sum(seconds):.1f}"])
    print_table(["Removed", "Solved", "Steps, geometric mean", "CPU seconds"], *rows)


def main():
    tables = {"logs": print_log_table, "training": print_training_table}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", choices=tables)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--tasks", nargs="+")
    options = parser.parse_args()
    tables[options.table](range(FIRST_SEED, FIRST_SEED + options.seeds), options.tasks)


if __name__ == "__main__":
    main()
