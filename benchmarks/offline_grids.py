"""`train_offline` on logs with a new layout in each episode: the policy, and its value interval."""

import argparse
import statistics
import sys
import time
from functools import partial
from pathlib import Path

import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.grid_worlds import LETTER_GRIDS, LetterGrid, make_level
from support.transition_logs import record_random_episodes

import larl
from larl.experiments.tables import format_markdown_table

CASES = {name: partial(LetterGrid, **options) for name, options in LETTER_GRIDS.items()} | {
    "MiniGrid DoorKey-5x5": partial(make_level, "DoorKey-5x5")
}


def measure_case(make_env, seed, log_episodes, test_episodes):
    log = pd.DataFrame(record_random_episodes(make_env(), log_episodes, seed))
    start = time.process_time()
    run = larl.train_offline(log, seed=seed)
    duration = time.process_time() - start
    result = larl.evaluate(run.policy, make_env(), episodes=test_episodes, seed=10**6 + seed)
    value, success = result.mean_discounted, statistics.fmean(x > 0 for x in result.returns)
    low, high = run.estimate.interval
    return low <= value <= high, success, value, run.estimate.value, low, high, duration


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", choices=CASES)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--log-episodes", type=int, default=100)
    parser.add_argument("--test-episodes", type=int, default=200)
    arguments, rows = parser.parse_args(), []
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    sizes = arguments.log_episodes, arguments.test_episodes
    for case in arguments.cases or CASES:
        covered, *columns = zip(*(measure_case(CASES[case], x, *sizes) for x in seeds), strict=True)
        means = (f"{statistics.fmean(column):.3f}" for column in columns)
        rows.append((case, f"{sum(covered)}/{len(seeds)}", *means))
    headers = "Environment", "Covers", "Success", "Value", "Estimate", "Low", "High", "CPU seconds"
    print(format_markdown_table(headers, rows))
