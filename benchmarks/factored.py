"""Steps to a near-optimal policy on observations with several features, with right advice.

The tabular side is the same run with the observation flattened to one integer.
"""

import argparse
import math
import statistics
import sys
import time
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import gymnasium as gym
from support.factored_worlds import Dials, HiddenKey, SlowCharger, Warehouse, measure_optimality

import larl
from larl.experiments.tables import format_markdown_table
from larl.world_models.factored import StateSpace, list_features, read_features

FIRST_SEED = 100  # Development used lower seeds.
MIN_OPTIMALITY = 0.95
CHECK_GROWTH = 1.1
SLIP_EPISODES = 1_000
COLUMNS = (
    "Environment",
    "Sum of sizes",
    "Product",
    "Steps by seed",
    "Median",
    "Final shares",
    "CPU seconds",
)
ENVIRONMENTS = {
    "warehouse": Warehouse,
    "warehouse-noise": partial(Warehouse, noise_count=5),
    "warehouse-60": partial(Warehouse, capacity=60),
    "warehouse-120": partial(Warehouse, capacity=120),
    "warehouse-slip": partial(Warehouse, slip=0.1),
    "slow-charger": SlowCharger,
    "hidden-key": HiddenKey,
    "dials-3x5": partial(Dials, count=3, size=5),
    "dials-3x10": partial(Dials, count=3, size=10),
    "dials-3x20": partial(Dials, count=3, size=20),
    "dials-4x10": partial(Dials, count=4, size=10),
    "dials-5x6": partial(Dials, count=5, size=6),
}


def build_state_space(env):
    return StateSpace(tuple(list_features(env.observation_space, 32)))


def flatten_observations(env):
    space = build_state_space(env)
    flat = gym.wrappers.TransformObservation(
        env,
        lambda observation: space.encode_values(read_features(space.features, observation)),
        gym.spaces.Discrete(space.size),
    )
    for name in ("slip", "compute_optimal_length", "compute_optimal_value"):
        setattr(flat, name, getattr(env, name))
    return flat


def measure_steps(make_env, seed, steps, is_tabular):
    """The step from which all tested policies are near-optimal, the last one's share, CPU time.

    With slip, only the last policy is tested.
    """
    advice, envs = make_env(seed).create_advice(), [make_env(seed), make_env(seed)]
    env, evaluation_env = map(flatten_observations, envs) if is_tabular else envs
    results = {0: False}

    def check_policy(step, policy):
        if not env.slip and step >= min(CHECK_GROWTH * max(results), steps):
            results[step] = measure_optimality(policy, evaluation_env) >= MIN_OPTIMALITY

    start = time.process_time()
    run = larl.train(env, advice=advice, steps=steps, seed=seed, on_check=check_policy)
    seconds = time.process_time() - start
    share = measure_optimality(run.policy, evaluation_env, SLIP_EPISODES if env.slip else 1)
    results[steps] = share >= MIN_OPTIMALITY
    last_failure = max(step for step, is_solved in results.items() if not is_solved)
    solved_step = min((step for step in results if step > last_failure), default=math.inf)
    return solved_step, share, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=ENVIRONMENTS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=3_000)
    parser.add_argument("--tabular", action="store_true")
    arguments = parser.parse_args()
    rows = []
    for name in arguments.names or ENVIRONMENTS:
        make_env, seeds = ENVIRONMENTS[name], range(FIRST_SEED, FIRST_SEED + arguments.seeds)
        results = [measure_steps(make_env, x, arguments.steps, arguments.tabular) for x in seeds]
        steps, shares, seconds = zip(*results, strict=True)
        space = build_state_space(make_env(0))
        by_seed = "; ".join(f"{count:,}" for count in steps)
        by_seed_shares = "; ".join(f"{share:.0%}" for share in shares)
        medians = (
            f"{statistics.median(steps):,.0f}",
            by_seed_shares,
            f"{statistics.median(seconds):.1f}",
        )
        rows.append([name, f"{sum(space.shape):,}", f"{space.size:,}", by_seed, *medians])
        print(*rows[-1], sep=" | ", file=sys.stderr, flush=True)
    print(format_markdown_table(COLUMNS, rows))


if __name__ == "__main__":
    main()
