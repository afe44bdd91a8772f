"""BabyAI with one task-free world model per level, and each episode's mission as a task."""

import argparse
import contextlib
import io
import re
import statistics
from functools import cache

import larl
from larl.experiments.tables import format_markdown_table
from larl.worlds.minigrid import compute_labels

LEVELS = "GoToLocal", "PickupLoc", "PutNextLocal", "GoTo"
OBJECT = re.compile(r"\b(?:the|a) (red|green|blue|purple|yellow|grey)? ?(key|ball|box|door|object)")
# From facing an object, the actions that put the carried one where the agent stood.
DROP_MANEUVERS = [
    (*turns, "moved", "turned_left", "turned_left", "dropped")
    for turns in (["turned_left"], ["turned_right"], ["turned_left", "turned_left"])
]


def compute_maneuver_labels(obs, action, next_obs, info):
    """No label of one cell says "next to", so this adds the agent's motions."""
    was_holding, is_holding = (each["image"][3, 6, 0] != 1 for each in (obs, next_obs))
    events = {
        "turned_left": action == 0,
        "turned_right": action == 1,
        "moved": action == 2 and obs["image"][3, 5, 0] == 1,
        "dropped": was_holding and not is_holding,
    }
    return [*compute_labels(obs, action, next_obs, info), *filter(events.get, events)]


def describe_object(verb, color, kind):
    kinds = ("key", "ball", "box") if kind == "object" else (kind,)
    guard = f"({' | '.join(f'{verb}_{each}' for each in kinds)})"
    return f"{guard} & {verb}_{color}" if color else guard


def translate_mission(mission):
    """The formula omits a location such as "on your left"."""
    first, *others = OBJECT.findall(mission)
    if not others:
        return f"F({describe_object('facing' if mission.startswith('go') else 'holding', *first)})"
    maneuvers = " | ".join(
        "".join(f"X({name} & " for name in names) + "true" + ")" * len(names)
        for names in DROP_MANEUVERS
    )
    position = f"{describe_object('holding', *first)} & {describe_object('facing', *others[0])}"
    return f"F({position} & ({maneuvers}))"


def run_episodes(level, seed, episodes):
    """Each episode's length if the level rewarded it, or else None."""
    task = larl.find_task(f"BabyAI-{level}-v0")
    labels = compute_maneuver_labels if level == "PutNextLocal" else compute_labels
    model, env = larl.learn_world_model(task, labels, 5_000, seed), task.make_env()
    plan_formula = cache(lambda formula: larl.plan_policy(model, formula))
    for episode in range(episodes):
        observation, info = env.reset(seed=10**6 * (seed + 1) + episode)
        try:
            policy = plan_formula(translate_mission(observation["mission"]))
        except larl.LarlError:
            yield None
            continue
        policy.reset()
        step_count, terminated, truncated = 0, False, False
        while not (terminated or truncated):
            previous, action = observation, policy.act(observation)
            observation, reward, terminated, truncated, info = env.step(action)
            policy.observe(labels(previous, action, observation, info))
            step_count += 1
        yield step_count if reward > 0 else None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", choices=LEVELS)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--episodes", type=int, default=100, help="for each seed")
    arguments, rows = parser.parse_args(), []
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    for case in arguments.cases or LEVELS:
        with contextlib.redirect_stdout(io.StringIO()):  # BabyAI prints each rejected layout.
            lengths = [*run_episodes(case, seed, arguments.episodes) for seed in seeds]
        solved = list(filter(None, lengths))
        mean = f"{statistics.fmean(solved):.1f}" if solved else ""
        rows.append((case, len(lengths), f"{len(solved) / len(lengths):.3f}", mean))
    print(format_markdown_table(("Level", "Episodes", "Success", "Steps"), rows))
