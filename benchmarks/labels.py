"""Steps until a task is solved with written, repaired, discovered and noisy labels.

    python benchmarks/labels.py [--seeds 100:110] [CASE[:TASK] ...]

Replies are scripted. Except in the cases "given", "noisy" and "belief", `info` is empty.
"""

import argparse
import math
import statistics
import sys
import time
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.factored_worlds import Dials, measure_optimality
from support.grid_worlds import LetterGrid
from support.label_tasks import (
    Fishing,
    GoldMining,
    HiddenLabels,
    add_label_noise,
    hide_labels,
    list_true_expressions,
    script_model,
)

import larl
from larl.worlds.exact import ExactEvaluator
from larl.worlds.solved import find_solved_step

CASES = {
    "given": ("office-egc", "office-bdbg"),
    "written": ("office-egc", "office-bdbg"),
    "one-wrong": ("office-egc",),
    "hostile": ("office-egc",),
    "discovered": ("office-egc", "office-bdbg"),
    "noisy": ("office-egc",),
    "gold": ("gold-mining",),
    "unlabeled": ("door-key", "letters", "dials", "zones"),
    "belief": ("probabilities", "truth-values"),
}
UNLABELED = {
    "door-key": (lambda seed: "MiniGrid-DoorKey-8x8-v0", 2_500),
    "letters": (lambda seed: HiddenLabels(LetterGrid("abc", has_door=True)), 2_000),
    "dials": (lambda seed: HiddenLabels(Dials(seed, count=3, size=6)), 2_500),
    "zones": (lambda seed: hide_labels(larl.find_task(f"zones-{seed}")), 15_000),
}
"""The environment of a seed, and the steps after which the policy is evaluated."""
EVALUATION_SEED = 10**6


class SolvedError(Exception):
    """Ends a run that has stayed solved for as many steps as it took."""


def build_arguments(case, task, seed):
    """The arguments of `larl.train`. The seed selects the wrong expression and its cell."""
    advice, expressions = task.advice["right"], list_true_expressions(task)
    if case in ("given", "noisy"):
        return {"env": add_label_noise(task) if case == "noisy" else task, "advice": advice}
    if case == "one-wrong":
        name = sorted(advice.names)[seed % len(advice.names)]
        expressions[name] += (" + 1", " + 12")[seed // len(advice.names) % 2]
    if case == "hostile":
        expressions = {
            name: f"(next_obs + {seed}) % 17 == {i}" for i, name in enumerate(expressions)
        }
        advice = task.advice["hostile"]
    llm = None if case == "discovered" else script_model(expressions, advice)
    return {"env": hide_labels(task), "labels": "auto", "llm": llm}


def score_gold_policy(policy):
    return larl.evaluate(policy, GoldMining(), episodes=1).mean_return / GoldMining.OPTIMAL_RETURN


def measure_run(case, name, seed, max_steps):
    """The step from which the run is solved, and its machine's final size."""
    if case == "gold":
        arguments, score_policy = {"env": GoldMining()}, score_gold_policy
    else:
        task = larl.find_task(name)
        arguments, score_policy = (
            build_arguments(case, task, seed),
            ExactEvaluator(task, 0.99).share,
        )
    curve, sizes = [], []

    def on_check(step, policy):
        curve.append((step, score_policy(policy)))
        sizes.append(len(policy.memory[0]))
        if find_solved_step(curve) and step >= 2_000:
            raise SolvedError

    with suppress(SolvedError):
        larl.train(**arguments, steps=max_steps, seed=seed, on_check=on_check)
    return find_solved_step(curve) or math.inf, sizes[-1]


def measure_success(name, seed, steps):
    """With no labels, model or advice, the final policy's success rate and machine size."""
    make_env, default_steps = UNLABELED[name]
    env = make_env(seed)
    run = larl.train(env, "auto", steps=steps or default_steps, seed=seed)
    if name == "dials":
        return round(measure_optimality(run.policy, env.unwrapped), 2), len(run.machine)
    returns = larl.evaluate(run.policy, env, episodes=30, seed=EVALUATION_SEED + seed).returns
    return round(statistics.fmean(total > 0 for total in returns), 2), len(run.machine)


def measure_belief(name, seed):
    """The success rate with the belief, and of the same table without it."""
    env, rates = Fishing(has_probabilities=name == "probabilities"), []
    advice = larl.Dfa.milestones("fish", "market")
    policy = larl.train(env, advice=advice, steps=4_000, seed=seed).policy
    for label_filter in (policy.label_filter, None):
        policy.label_filter = label_filter
        rates.append(larl.evaluate(policy, env, seed=EVALUATION_SEED + seed).mean_return)
    return rates


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE[:TASK]")
    parser.add_argument("--seeds", default="100:110")
    parser.add_argument("--steps", type=int, help="By default 40,000, or those in UNLABELED.")
    options = parser.parse_args()
    seeds = range(*map(int, options.seeds.split(":")))
    print("| Case | Task | Median | By seed | States, or rate without belief | CPU s per run |")
    for case, _, selected in (text.partition(":") for text in options.cases):
        for name in [selected] if selected else CASES[case]:
            start_time = time.process_time()
            if case == "unlabeled":
                results = [measure_success(name, seed, options.steps) for seed in seeds]
            elif case == "belief":
                results = [measure_belief(name, seed) for seed in seeds]
            else:
                results = [measure_run(case, name, seed, options.steps or 40_000) for seed in seeds]
            figures, details = zip(*results, strict=True)
            seconds = (time.process_time() - start_time) / len(seeds)
            cells = case, name, statistics.median(figures), figures, details, f"{seconds:.1f}"
            print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
