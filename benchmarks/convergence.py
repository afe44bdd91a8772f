"""Whether runs with default settings stop by themselves, and only with a solved task."""

import argparse
import statistics
import sys
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from loky import get_reusable_executor
from support.random_tasks import make_word_task, sample_back_edge_task, sample_task
from support.stock_tasks import STOCK_TASKS, compute_stock_share, train_stock_task

import larl
from larl.automata import difference
from larl.experiments.tables import format_markdown_table
from larl.worlds.exact import ExactEvaluator

# Development used seeds below 21,000.
FIRST_SEED = 30_000
MAX_STEPS = 100_000
COLUMNS = "Task", "Runs", "Solved", "Stopped", "Stopped unsolved", "Median stop", "Lowest share"


def train_task(make_task, seed):
    task = make_task(seed)
    run = larl.train(task, seed=seed, max_steps=MAX_STEPS)
    return run.stopped, run.steps, ExactEvaluator(task, 0.99).share(run.policy)


def train_stock(name, seed):
    run = train_stock_task(name, seed, max_steps=MAX_STEPS)
    return run.stopped, run.steps, compute_stock_share(name, run.policy)


def summarize_runs(title, function, run_count):
    seeds = range(FIRST_SEED, FIRST_SEED + run_count)
    results = list(get_reusable_executor().map(function, seeds))
    for seed, (stopped, steps, share) in zip(seeds, results, strict=True):
        if share < 0.95:
            print(f"{title}, seed {seed}: {stopped} at {steps:,}, {share:.2f}", file=sys.stderr)
    stopped_shares = [share for stopped, _, share in results if stopped == "settled"]
    counts = (
        run_count,
        sum(share >= 0.95 for *_, share in results),
        len(stopped_shares),
        sum(share < 0.95 for share in stopped_shares),
        statistics.median(steps for _, steps, _ in results),
    )
    return [title, *(f"{n:,.0f}" for n in counts), f"{min(share for *_, share in results):.2f}"]


def measure_random_tasks(run_count=500):
    row = summarize_runs("Random tasks", partial(train_task, sample_task), run_count)
    return format_markdown_table(COLUMNS, [row])


def measure_fixed_tasks(run_count=20):
    functions = {name: partial(train_stock, name) for name in STOCK_TASKS}
    for variant in "step cost", "decoy", "noise":
        functions[f"a b c a b, {variant}"] = partial(
            train_task, lambda _, v=variant: make_word_task(v)
        )
    return format_markdown_table(
        COLUMNS, [summarize_runs(*item, run_count) for item in functions.items()]
    )


def is_identified(seed):
    task = sample_back_edge_task(seed)
    run = larl.train(task, advice="right", seed=seed, max_steps=MAX_STEPS)
    return difference(task.truth, run.machine, within=task.model().to_nfa()) is None


def measure_identification(run_count=20):
    seeds = range(FIRST_SEED, FIRST_SEED + run_count)
    count = sum(get_reusable_executor().map(is_identified, seeds))
    return f"8-state machines with back edges identified exactly: {count} of {run_count}"


def find_lowest_share(seed):
    """The lowest share of the optimum at any check after the first one at 95%."""
    names = "qrmax-map0-exp0", "office-egc", "office-bdbg", f"errand-10-6-4-{seed}", "office-cefgc"
    task, shares = larl.find_task(names[seed % len(names)]), []
    evaluator = ExactEvaluator(task, 0.99)

    def record_share(_, policy):
        if (share := evaluator.share(policy)) >= 0.95 or shares:
            shares.append(share)

    larl.train(task, advice="right", seed=seed, steps=5_000, on_check=record_share)
    return min(shares, default=0)


def measure_stability(run_count=50):
    seeds = range(FIRST_SEED, FIRST_SEED + run_count)
    shares = list(get_reusable_executor().map(find_lowest_share, seeds))
    failures = {seed: round(x, 2) for seed, x in zip(seeds, shares, strict=True) if x < 0.8}
    return f"Runs under 80% after 95%: {len(failures)} of {run_count} {failures}"


TABLES = {
    "random": measure_random_tasks,
    "fixed": measure_fixed_tasks,
    "identification": measure_identification,
    "stability": measure_stability,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("run_count", type=int, nargs="*", help="in place of the default")
    arguments = parser.parse_args()
    print(TABLES[arguments.table](*arguments.run_count))
