"""Planning for new tasks, transfer to a second task, and offline training."""

import argparse
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.letter_world import LETTERS, LetterWorld, count_steps_to_accept
from support.transition_logs import record_random_episodes

import larl
from larl.automata import difference
from larl.experiments.tables import format_markdown_table
from larl.worlds.exact import ExactEvaluator

# Each formula of DeepLTL (Jackermeier and Abate, 2025), with its success rate and mean length.
DEEP_LTL = {
    "F(a & (!b U c)) & F d": (0.999, 9.66),
    "F d & (!f U (d & F b))": (0.982, 7.26),
    "F((a|c|j) & F b) & F(c & F d) & F k": (1.0, 12.23),
    "!a U (b & (!c U (d & (!e U f))))": (0.969, 12.13),
    "((a|b|c|d) -> F(e & F(f & F g))) U (h & F i)": (0.997, 9.48),
}
OFFICE_GROUPS = (
    ("office-coffee", "office-mail", "office-coffee-mail", "office-patrol"),
    ("office-egc", "office-bdbg", "office-cefgc"),
)


def sample_formula(rng):
    p, q, r, s = rng.choice(list(LETTERS), 4, replace=False)
    if rng.random() < 0.5:
        return f"!{p} U ({q} & (!{r} U {s}))"
    return f"F({p} & F({q} & F {rng.choice([x for x in LETTERS if x != q])}))"


def measure_letters(seeds, episodes):
    lengths = {name: [] for name in (*DEEP_LTL, "50 sampled")}
    for seed in seeds:
        model, rng = larl.learn_world_model(LetterWorld(), seed=seed), np.random.default_rng(seed)
        for formula in (*DEEP_LTL, *(sample_formula(rng) for _ in range(50))):
            policy = larl.plan_policy(model, formula, gamma=0.94)
            name, count = (
                (formula, episodes) if formula in DEEP_LTL else ("50 sampled", episodes // 10)
            )
            for layout in rng.integers(10**6, 10**9, count).tolist():
                lengths[name].append(
                    count_steps_to_accept(policy, LetterWorld(), policy.automaton, layout)
                )
    rows = []
    for name, results in lengths.items():
        accepted = list(filter(None, results))
        published = DEEP_LTL.get(name, ("", ""))
        rate, mean = f"{len(accepted) / len(results):.3f}", f"{statistics.fmean(accepted):.2f}"
        rows.append((name, len(results), rate, mean, *published))
    return ("Formula", "Episodes", "Success", "Steps", "DeepLTL success", "DeepLTL steps"), rows


def measure_office(seeds, episodes):
    """The first task is trained until it converges. Both have right advice."""
    rows = []
    for group in OFFICE_GROUPS:
        models = [larl.train(group[0], advice="right", seed=seed).world_model for seed in seeds]
        for name in group[1:]:
            task = larl.find_task(name)
            evaluator = ExactEvaluator(task, 0.99)
            steps = [
                [count_steps_to_solve(task, evaluator, seed, model) for model in (given, None)]
                for seed, given in zip(seeds, models, strict=True)
            ]
            transferred, scratch = zip(*steps, strict=True)
            within = f"{sum(count <= 60 for count in transferred)}/{len(seeds)}"
            medians = map(statistics.median, (transferred, scratch))
            rows.append((group[0], name, within, max(transferred), *medians))
    return ("First", "Second", "Within 60", "Most steps", "Median", "Median without a model"), rows


def count_steps_to_solve(task, evaluator, seed, model, max_steps=1_000):
    """The first check from which the policy stays at 95% of the optimum."""
    solved_since = [np.inf]

    def record_share(step, policy):
        solved_since[0] = min(solved_since[0], step) if evaluator.share(policy) >= 0.95 else np.inf

    options = {"advice": "right", "steps": max_steps, "seed": seed, "on_check": record_share}
    larl.train(task, world_model=model, **options)
    return solved_since[0]


def measure_offline(seeds, episodes):
    """Each seed has its own errand and its own 300 random episodes. There is no advice."""
    rows = []
    for stage_count in 3, 4:
        results = []
        for seed in seeds:
            task = larl.find_task(f"errand-7-5-{stage_count}-{seed}")
            run = larl.train_offline(
                pd.DataFrame(record_random_episodes(task.make_env(), 300, seed))
            )
            evaluator, (low, high) = ExactEvaluator(task, 0.99), run.estimate.interval
            value = evaluator.compute_value(run.policy)
            is_right = difference(run.machine, task.truth, task.model().to_nfa()) is None
            share = value / evaluator.optimum
            results.append(
                (is_right, share >= 0.95, low <= value <= high, share, (high - low) / value)
            )
        *flags, shares, widths = zip(*results, strict=True)
        counts = (f"{sum(each)}/{len(seeds)}" for each in flags)
        rows.append((stage_count, *counts, f"{min(shares):.3f}", f"{np.median(widths):.1%}"))
    return ("Stages", "Right machine", "Solved", "Interval covers", "Least share", "Width"), rows


def measure_planning(seeds, episodes):
    """Each formula is new, has a DFA of 10 states, and is translated within the call."""
    rows = []
    for name in "errand-30-8-5-0", "office-egc":
        model = larl.learn_world_model(name, steps=10_000)
        names, durations = list(model.propositions), []
        for seed in seeds:
            indices = np.random.default_rng(seed).integers(1, len(names), 9).cumsum() % len(names)
            formula = " & X F(".join(
                f"F({names[i]}" if not n else names[i] for n, i in enumerate(indices)
            )
            start = time.perf_counter()
            policy = larl.plan_policy(model, formula + ")" * 9)
            durations.append(1e3 * (time.perf_counter() - start))
            assert len(policy.automaton) == 10
        rows.append(
            (name, f"{np.median(durations):.1f}", f"{durations[0]:.1f}", f"{max(durations):.1f}")
        )
    return ("Model", "Median ms", "First ms", "Most ms"), rows


CASES = {
    "letters": measure_letters,
    "office": measure_office,
    "offline": measure_offline,
    "planning": measure_planning,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", choices=CASES)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--episodes", type=int, default=100, help="for each seed and formula")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    for case in arguments.cases or CASES:
        print(
            format_markdown_table(*CASES[case](seeds, arguments.episodes)), end="\n\n", flush=True
        )
