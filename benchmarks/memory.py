"""The cookie, symbol and 2-keys worlds: the reward rate, as a share of the optimal one."""

import argparse
import statistics
import sys
import time
from collections import defaultdict

import numpy as np

import larl
from larl.experiments.tables import format_markdown_table
from larl.worlds.builtin.rooms import (
    MOVES,
    ROOM_RULES,
    SLIP,
    START,
    RoomState,
    build_room_task,
    hide_other_rooms,
)

FIRST_SEED = 100  # Development used lower seeds.
RATE_STEPS = 10_000
COLUMNS = "World", "Optimal rate", "Share by seed", "Median", "CPU seconds"


def normalize_belief(weights):
    total = sum(weights.values())
    return frozenset((state, round(weight / total, 9)) for state, weight in weights.items())


def tabulate_beliefs(rules):
    """The belief MDP without slip: edges, and rewards by pair. A termination resets it."""
    initial = defaultdict(float)
    for objects in rules.layouts:
        initial[RoomState(START, objects)] += 1
    beliefs = [normalize_belief(initial)]
    indices, entries, rewards = {beliefs[0]: 0}, [], []
    for belief in beliefs:
        for move in range(len(MOVES)):
            posteriors, mean_reward = defaultdict(lambda: defaultdict(float)), 0.0
            for state, probability in belief:
                states, reward, terminated = rules.execute_move(state, move)
                mean_reward += probability * reward
                for each in states:
                    observation = None if terminated else hide_other_rooms(each)
                    posteriors[observation][each] += probability / len(states)
            for observation, weights in posteriors.items():
                posterior = normalize_belief(weights) if observation else beliefs[0]
                if posterior not in indices:
                    indices[posterior] = len(beliefs)
                    beliefs.append(posterior)
                entries.append((sum(weights.values()), len(rewards), indices[posterior]))
            rewards.append(mean_reward)
    return *map(np.array, zip(*entries, strict=True)), np.array(rewards)


def compute_optimal_rate(rules, epsilon=0.0):
    """The best reward per `RATE_STEPS` steps of any policy, by relative value iteration."""
    probabilities, pairs, targets, rewards = tabulate_beliefs(rules)
    is_intended = np.eye(len(MOVES))
    slip = np.where(is_intended, 1 - SLIP, SLIP / (len(MOVES) - 1))
    slip = (1 - epsilon) * slip + epsilon / len(MOVES)
    values = np.zeros(len(rewards) // len(MOVES))
    for _ in range(3_000):
        returns = rewards + np.bincount(pairs, probabilities * values[targets])
        gains = (returns.reshape(-1, len(MOVES)) @ slip).max(axis=1) - values
        values += gains / 2  # Damped, since the chain is nearly periodic.
    return RATE_STEPS * gains[0]


def measure_rate(policy, task, step_count, seed, epsilon=0.0):
    """The reward per `RATE_STEPS` steps."""
    env, rng, total, is_last = task.make_env(), np.random.default_rng(seed), 0.0, True
    env.reset(seed=10**6 + seed)
    for _ in range(step_count):
        if is_last:
            observation, _ = env.reset()
            policy.reset()
        action = rng.integers(len(MOVES)) if rng.random() < epsilon else policy.act(observation)
        observation, reward, terminated, truncated, info = env.step(action)
        policy.observe(info["labels"])
        total, is_last = total + reward, terminated or truncated
    return RATE_STEPS * total / step_count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=ROOM_RULES)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=50_000)
    parser.add_argument("--test-steps", type=int, default=20_000)
    arguments = parser.parse_args()
    rows = []
    for name in arguments.names or ROOM_RULES:
        task, optimum = build_room_task(name), compute_optimal_rate(ROOM_RULES[name])
        shares, durations = [], []
        for seed in range(FIRST_SEED, FIRST_SEED + arguments.seeds):
            start_time = time.process_time()
            policy = larl.train(task, steps=arguments.steps, seed=seed).policy
            durations.append(time.process_time() - start_time)
            shares.append(measure_rate(policy, task, arguments.test_steps, seed) / optimum)
        by_seed = "; ".join(f"{share:.0%}" for share in shares)
        medians = f"{statistics.median(shares):.0%}", f"{statistics.median(durations):.0f}"
        rows.append([name, f"{optimum:.0f}", by_seed, *medians])
        print(*rows[-1], sep=" | ", file=sys.stderr, flush=True)
    print(format_markdown_table(COLUMNS, rows))


if __name__ == "__main__":
    main()
