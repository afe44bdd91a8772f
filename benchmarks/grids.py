"""The grid world model on unseen layouts: MiniGrid, other grids, and PPO on DoorKey-8x8."""

import argparse
import resource
import statistics
import sys
import time
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import gymnasium as gym
import minigrid
import numpy as np
from minigrid.wrappers import FullyObsWrapper, OneHotPartialObsWrapper
from support.grid_worlds import LETTER_GRIDS, Disguise, LetterGrid, make_level

import larl
from larl.experiments.tables import format_markdown_table
from larl.worlds.minigrid import PROPOSITIONS

DOOR_KEY = "F(holding_key & F(facing_open & F on_goal))"
UNLOCK = "F(holding_key & F(facing_open & F holding_box))"
CORRIDOR = "F(holding_key & F holding_ball)"
MAZE = "F(holding_key & F(holding_ball & holding_blue))"
# Right advice, the steps with it, and the steps without it.
LEVELS = {
    "DoorKey-8x8": (DOOR_KEY, 1_000, 3_000),
    "DoorKey-16x16": (DOOR_KEY, 3_000, 10_000),
    "UnlockPickup": (UNLOCK, 3_000, 10_000),
    "BlockedUnlockPickup": (UNLOCK, 3_000, 10_000),
    "KeyCorridorS3R3": (CORRIDOR, 3_000, 10_000),
    "KeyCorridorS6R3": (CORRIDOR, 3_000, 10_000),
    "MultiRoom-N6": ("F(facing_open & F on_goal)", 3_000, 10_000),
    "LavaCrossingS11N5": ("F on_goal", 3_000, 10_000),
    "ObstructedMaze-1Dlhb": (MAZE, 10_000, 10_000),
    "ObstructedMaze-2Dlh": (MAZE, 10_000, 10_000),
    "ObstructedMaze-Full": (MAZE, 50_000, 50_000),
}
COLUMNS = (
    *("Environment", "Advice", "Steps", "Model", "Success", "Lowest success", "Return", "Length"),
    *("CPU seconds", "Median ms per action"),
)
EVALUATION_SEED = 10**6


class TimedPolicy:
    def __init__(self, policy):
        self.policy, self.durations = policy, []
        self.reset, self.observe = policy.reset, policy.observe

    def act(self, observation):
        start_time = time.perf_counter()  # The CPU clock can be too coarse for one action.
        action = self.policy.act(observation)
        self.durations.append(time.perf_counter() - start_time)
        return action


def measure_run(env, advice, steps, seed, episodes, max_episode_steps=10_000):
    start_time = time.process_time()
    run = larl.train(env, advice=advice, steps=steps, seed=seed)
    seconds, policy = time.process_time() - start_time, TimedPolicy(run.policy)
    result = larl.evaluate(
        policy,
        env,
        episodes=episodes,
        seed=EVALUATION_SEED + seed,
        max_episode_steps=max_episode_steps,
    )
    success = np.mean(np.array(result.returns) > 0)
    milliseconds = 1_000 * statistics.median(policy.durations)
    return (
        run.world_model_kind,
        (success, result.mean_return, result.mean_length, seconds, milliseconds),
    )


def measure_row(name, make_env, advice, steps, arguments):
    """Medians over the seeds."""
    steps, seeds = arguments.steps or steps, range(100, 100 + arguments.seeds)
    limits = arguments.episodes, arguments.max_episode_steps
    runs = [measure_run(make_env(seed), advice, steps, seed, *limits) for seed in seeds]
    kinds, figures = zip(*runs, strict=True)
    success, total, length, seconds, milliseconds = np.median(figures, axis=0)
    row = (
        *(name, "right" if advice else "none", f"{steps:,}", " or ".join(sorted(set(kinds)))),
        *(f"{success:.0%}", f"{min(figures)[0]:.0%}", f"{total:.2f}", f"{length:.0f}"),
        *(f"{seconds:.0f}", f"{milliseconds:.2f}"),
    )
    print(*row, sep=" | ", file=sys.stderr, flush=True)
    return row


def list_level_cases(uses_advice):
    for name, (advice, *budgets) in LEVELS.items():
        yield (
            name,
            lambda seed, name=name: f"MiniGrid-{name}-v0",
            advice if uses_advice else (),
            budgets[not uses_advice],
        )


def list_other_grid_cases():
    for name, options in LETTER_GRIDS.items():
        yield name, lambda seed, options=options: LetterGrid(**options), "F(a & F b)", 1_000
    for name, wrap in {
        "permuted and mirrored": Disguise,
        "one-hot channels": lambda env, seed: OneHotPartialObsWrapper(env),
        "full view": lambda env, seed: FullyObsWrapper(env),
    }.items():
        yield (
            f"DoorKey-8x8, {name}",
            lambda seed, wrap=wrap: wrap(make_level("DoorKey-8x8"), seed),
            DOOR_KEY,
            1_000,
        )


def list_survey_cases():
    """The latest version of each other level. The WFC levels need further packages."""
    levels = {spec.name: name for name, spec in sorted(gym.registry.items())}
    for level, name in levels.items():
        short_name = level.removeprefix("MiniGrid-")
        if level != short_name and short_name not in LEVELS and "WFC" not in level:
            yield name.removeprefix("MiniGrid-"), lambda seed, name=name: name, (), 3_000


class AppendLabels(gym.Wrapper):
    """The view's channels in one-hot form, followed by the last step's labels."""

    def __init__(self, env):
        super().__init__(OneHotPartialObsWrapper(env))
        size = np.prod(self.env.observation_space["image"].shape) + len(PROPOSITIONS)
        self.observation_space = gym.spaces.Box(0, 1, (size,), np.float32)

    def reset(self, **arguments):
        observation, info = self.env.reset(**arguments)
        return self._encode_observation(observation, ()), info

    def step(self, action):
        observation, *outcome, info = self.env.step(action)
        return self._encode_observation(observation, info["labels"]), *outcome, info

    def _encode_observation(self, observation, labels):
        flags = [name in labels for name in PROPOSITIONS]
        return np.concatenate([observation["image"].ravel(), flags], dtype=np.float32)


def measure_peer(name, arguments):
    """Trains with the library's defaults until 95% success, or until the limit on steps."""
    from sb3_contrib import RecurrentPPO
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy

    def make_env():
        return AppendLabels(make_level("DoorKey-8x8"))

    algorithm, policy = (PPO, "MlpPolicy") if name == "PPO" else (RecurrentPPO, "MlpLstmPolicy")
    model = algorithm(policy, make_vec_env(make_env, 8, seed=100), n_steps=128, seed=100)
    test_env, limit = make_vec_env(make_env, 10, seed=EVALUATION_SEED), arguments.steps or 100_000
    seconds = success = 0
    while success < 0.95 and model.num_timesteps < limit:
        start_time = time.process_time()
        model.learn(min(limit, 102_400), reset_num_timesteps=False)
        seconds += time.process_time() - start_time
        returns, lengths = evaluate_policy(
            model, test_env, arguments.episodes, deterministic=False, return_episode_rewards=True
        )
        success = np.mean(np.array(returns) > 0)
    return (
        *(f"DoorKey-8x8, {name}", "none", f"{model.num_timesteps:,}", "", f"{success:.0%}", ""),
        *(f"{np.mean(returns):.2f}", f"{np.mean(lengths):.0f}", f"{seconds:.0f}", ""),
    )


def main():
    suites = {
        "advised": lambda: list_level_cases(uses_advice=True),
        "unadvised": lambda: list_level_cases(uses_advice=False),
        "grids": list_other_grid_cases,
        "survey": list_survey_cases,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=[*suites, "peers"])
    parser.add_argument("names", nargs="*", help="Only the cases whose name has one of these.")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--max-episode-steps", type=int, default=10_000)
    parser.add_argument("--steps", type=int, help="In place of each case's own budget.")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", ".*is out of date")
    if arguments.suite == "peers":
        rows = [measure_peer(x, arguments) for x in arguments.names or ("PPO", "RecurrentPPO")]
    else:
        larl.train(LetterGrid(), steps=200)  # Loads the kernels.
        rows = [
            measure_row(*case, arguments)
            for case in suites[arguments.suite]()
            if any(name in case[0] for name in arguments.names or [""])
        ]
    print(format_markdown_table(COLUMNS, rows))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1_024
    print(f"\nminigrid {minigrid.__version__}; peak memory {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
