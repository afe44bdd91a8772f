"""Logs of random episodes, and tasks on text maps."""

import numpy as np

import larl
from larl.worlds import grid_task, parse_grid

COLUMNS = "episode", "observation", "action", "reward", "next_observation", "terminated", "labels"


def record_random_episodes(env, episode_count, seed, select_action=None):
    """A dict of columns. `select_action(observation, rng)` replaces the uniform choice."""
    rng, rows = np.random.default_rng(seed), []
    for episode in range(episode_count):
        observation, _ = env.reset(seed=None if episode else seed)
        is_last = False
        while not is_last:
            action = int(rng.random() * env.action_space.n)
            if select_action:
                action = int(select_action(observation, rng))
            next_observation, reward, terminated, truncated, info = env.step(action)
            labels = sorted(info["labels"])
            rows.append(
                (episode, observation, action, reward, next_observation, terminated, labels)
            )
            observation, is_last = next_observation, terminated or truncated
    return dict(zip(COLUMNS, map(list, zip(*rows, strict=True)), strict=True))


def make_map_task(text, formula, **options):
    """Each letter of the map is a proposition. Acceptance of `formula` has reward 1."""
    dfa = larl.Dfa.from_ltlf(formula)
    grid = parse_grid(text, {letter: letter for letter in filter(str.isalpha, text)})
    truth = larl.RewardMachine.from_dfa(dfa)
    return grid_task("map", grid, truth, advice={"right": dfa}, **{"episode_steps": 200} | options)
