"""Reward structures other than a sequence, each on a small grid drawn from a seed."""

from itertools import combinations

import numpy as np

from larl.automata import Edge, RewardMachine
from larl.worlds.builtin.ordered import sample_word
from larl.worlds.grid import Grid, place_objects
from larl.worlds.grid_tasks import SLIP, grid_task

EVENTS, SIZE = "abcde", 7


def make_subgoals(rng):
    """Three labels are rewarded once each, in any order; a fourth rewards their number."""
    *labels, last = rng.permutation(list(EVENTS))[:4].tolist()
    sets = [done for count in range(4) for done in combinations(labels, count)]
    names = {frozenset(done): "+" + "".join(done) for done in sets}
    edges = [
        Edge(name, label, names[done | {label}], 0.1)
        for done, name in names.items()
        for label in labels
        if label not in done
    ]
    edges += [Edge(name, last, reward=len(done) ** 2, ends=True) for done, name in names.items()]
    return RewardMachine("+", edges)


def make_increasing_rewards(rng):
    """Each of six stages has a higher reward than the last, and none terminates."""
    stages = sample_word(EVENTS, 6, rng)
    return RewardMachine("0", [Edge(f"{n}", at, f"{n + 1}", n + 1) for n, at in enumerate(stages)])


def make_counter(rng):
    """The final reward counts up to four alternations between two labels."""
    here, there, depot = rng.permutation(list(EVENTS))[:3].tolist()
    edges = [Edge(f"{n}", (here, there)[n % 2], f"{n + 1}") for n in range(4)]
    edges += [Edge(f"{n}", depot, reward=n, ends=True) for n in range(1, 5)]
    return RewardMachine("0", edges)


def make_decoy(rng):
    """One label terminates with a small reward; a sequence of others has a higher one."""
    quick, *stages = rng.permutation(list(EVENTS)).tolist()
    edges = [Edge(f"{n}", quick, reward=0.1, ends=True) for n in range(4)]
    edges += [Edge(f"{n}", stage, f"{n + 1}") for n, stage in enumerate(stages[:3])]
    return RewardMachine("0", [*edges, Edge("3", stages[3], reward=1, ends=True)])


def make_patrol(rng):
    """Each cycle of four labels is rewarded; the fifth has a penalty and resets the cycle."""
    trap, *stages = rng.permutation(list(EVENTS)).tolist()
    edges = [Edge(f"{n}", stage, f"{(n + 1) % 4}", int(n == 3)) for n, stage in enumerate(stages)]
    return RewardMachine("0", [*edges, *(Edge(f"{n}", trap, "0", -0.5) for n in range(4))])


def make_back_edges(rng, states=6, events=EVENTS):
    """An errand in which one other event at each stage leads back to some earlier stage."""
    edges = []
    for stage in range(states):
        onward, back = rng.permutation(list(events))[:2].tolist()
        done = stage == states - 1
        edges.append(Edge(f"{stage}", onward, f"{stage + (not done)}", int(done), done))
        if stage:
            edges.append(Edge(f"{stage}", back, f"{rng.integers(stage)}"))
    return RewardMachine("0", edges)


SHAPES = {
    "subgoals": make_subgoals,
    "increasing rewards": make_increasing_rewards,
    "counter": make_counter,
    "decoy": make_decoy,
    "patrol": make_patrol,
    "back edges": make_back_edges,
}


def make_shaped_task(shape, seed):
    rng = np.random.default_rng(seed)
    cells = rng.choice(SIZE**2, len(EVENTS) + 1, replace=False).tolist()
    start, *object_cells = (divmod(cell, SIZE) for cell in cells)
    objects = place_objects({name: [cell] for name, cell in zip(EVENTS, object_cells, strict=True)})
    grid = Grid(SIZE, SIZE, (start,), objects)
    return grid_task(shape, grid, SHAPES[shape](rng), slip=SLIP, episode_steps=200)
