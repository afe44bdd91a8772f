"""Random tasks with an exact model: a world, a machine, a reward variant and a time limit."""

from dataclasses import replace
from functools import partial

import gymnasium as gym
import numpy as np

from larl import Task
from larl.automata import Dfa, Edge, RewardMachine
from larl.worlds import Grid, grid_task
from larl.worlds.environment import make_tabular_env
from larl.worlds.mdp import LabeledMdp

REWARD_VARIANTS = "plain", "step cost", "decoy", "penalty", "fractions", "noise"


class RewardNoise(gym.RewardWrapper):
    def __init__(self, env, deviation):
        super().__init__(env)
        self.deviation = deviation

    def reward(self, reward):
        return reward + self.np_random.normal(0, self.deviation)


def make_task(name, mdp, truth, time_limit, noise=0.0):
    make_env = partial(make_tabular_env, lambda: mdp, truth, time_limit)
    return Task(
        name=name,
        sentence="",
        propositions={name: name for label in mdp.alphabet for name in label},
        make_env=(lambda: RewardNoise(make_env(), noise)) if noise else make_env,
        truth=truth,
        model=lambda: mdp,
    )


def make_grid_mdp(size, start, cells, slip):
    """An open grid. `cells` maps each proposition to a cell index."""
    objects = {divmod(cell, size)[::-1]: frozenset([name]) for name, cell in cells.items()}
    grid = Grid(size, size, (divmod(start, size)[::-1],), objects)
    return grid_task("grid", grid, RewardMachine("0", ()), slip=slip).model()


def sample_grid(rng, names, slip):
    size = int(rng.integers(5, 9))
    start, *cells = rng.choice(size**2, len(names) + 1, replace=False).tolist()
    return make_grid_mdp(size, start, dict(zip(names, cells, strict=True)), slip)


def sample_graph(rng, names, slip):
    """Action 0 follows a cycle through all states; a slip executes another action."""
    state_count, action_count = int(rng.integers(15, 41)), int(rng.integers(3, 5))
    successors = rng.integers(state_count, size=(state_count, action_count), dtype=np.int32)
    cycle = rng.permutation(state_count)
    successors[cycle, 0] = np.roll(cycle, -1)
    shifts, probabilities = ([0, 1, -1], [1 - slip, slip / 2, slip / 2]) if slip else ([0], [1.0])
    targets = np.stack([np.roll(successors, shift, axis=1) for shift in shifts], axis=2)
    symbols = np.zeros(state_count, np.int32)
    symbols[1 : len(names) + 1] = range(1, len(names) + 1)
    alphabet = frozenset(), *(frozenset([name]) for name in names)
    table = np.tile(probabilities, (state_count, action_count, 1))
    return LabeledMdp(targets, table, symbols[targets], alphabet, (0,))


def sample_word(rng, names, length):
    word = []
    while len(word) < length:
        word.append(str(rng.choice([name for name in names if name not in word[-1:]])))
    return word


def make_chain_edges(rng, word, names, back_edge_probability, terminates=True, reward=1.0):
    """The word is rewarded. In some states, another label leads back to an earlier state."""
    edges = []
    for state, name in enumerate(word):
        if state == len(word) - 1:
            edges.append(Edge(str(state), name, "0", reward, terminates))
        else:
            edges.append(Edge(str(state), name, str(state + 1)))
        others = [other for other in names if other not in (name, word[state - 1])]
        if state and others and rng.random() < back_edge_probability:
            edges.append(Edge(str(state), str(rng.choice(others)), str(rng.integers(state))))
    return edges


def sample_machine(rng, names, variant):
    state_count = int(rng.integers(2, 7))
    *stages, last = names
    word = sample_word(rng, stages if variant in ("decoy", "penalty") else names, state_count)
    reward = {"step cost": 5.0, "fractions": round(rng.uniform(0.2, 3), 2)}.get(variant, 1.0)
    edges = make_chain_edges(rng, word, names, rng.choice([0, 0.5]), rng.random() < 0.75, reward)
    states = [str(state) for state in range(state_count)]
    if variant == "decoy":
        edges = [Edge(state, last, reward=0.1, ends=True) for state in states] + edges
    elif variant == "penalty":
        ends = rng.random() < 0.5
        edges = [Edge(state, last, state, -0.5, ends) for state in states] + edges
    elif variant == "fractions":
        edges[0] = replace(edges[0], reward=round(reward / 30, 3))
    elif variant == "step cost":
        edges += [Edge(state, "true", state) for state in states]
        edges = [replace(edge, reward=edge.reward - 0.1) for edge in edges]
    return RewardMachine("0", edges)


def count_shortest_solution(mdp, truth):
    """The fewest steps to the highest reward over likeliest outcomes; None if unreachable."""
    table = truth.table(mdp.alphabet)
    frontier, seen = {(0, mdp.starts[0])}, set()
    for step_count in range(1, 500):
        seen |= frontier
        cells = [
            ((machine_state, symbol), target)
            for machine_state, state in frontier
            for target, symbol in zip(
                mdp.targets[state, :, 0], mdp.symbols[state, :, 0], strict=True
            )
        ]
        if any(table.reward[cell] == table.reward.max() for cell, _ in cells):
            return step_count
        frontier = {(table.next[cell], target) for cell, target in cells if not table.ends[cell]}
        frontier -= seen
    return None


def sample_task(seed):
    """Redrawn until the time limit is at least twice the shortest solution."""
    rng = np.random.default_rng(seed)
    variant = REWARD_VARIANTS[seed % len(REWARD_VARIANTS)]
    while True:
        names = list("abcdef"[: rng.integers(3, 7)])
        sample_world, slip = rng.choice([sample_grid, sample_graph]), rng.choice([0, 0.1, 0.2])
        mdp, truth = sample_world(rng, names, float(slip)), sample_machine(rng, names, variant)
        time_limit = int(rng.choice([30, 50, 100, 200, 500]))
        length = count_shortest_solution(mdp, truth)
        if length is not None and 2 * length <= time_limit:
            name = f"{sample_world.__name__[7:]}, slip {slip}, {variant}, limit {time_limit}"
            return make_task(name, mdp, truth, time_limit, 0.2 * (variant == "noise"))


def sample_back_edge_task(seed, state_count=8):
    """One late reward and a back edge from every state. The advice lists only the milestones."""
    rng, names = np.random.default_rng(seed), list("abcde")
    start, *cells = rng.choice(49, len(names) + 1, replace=False).tolist()
    mdp = make_grid_mdp(7, start, dict(zip(names, cells, strict=True)), slip=0.1)
    word = sample_word(rng, names, state_count)
    truth = RewardMachine("0", make_chain_edges(rng, word, names, back_edge_probability=1))
    task = make_task("back edges", mdp, truth, time_limit=200)
    return replace(task, advice={"right": Dfa.milestones(*word)})


def make_word_task(variant):
    """The word a b c a b on an open 6x6 grid, with rewards that invite an early stop."""
    mdp = make_grid_mdp(6, 0, {"a": 5, "b": 30, "c": 35, "d": 14, "e": 22}, slip=0.0)
    cost, reward = (0.1, 5) if variant == "step cost" else (0, 1)
    resets = {"step cost": "d | e", "decoy": "d", "noise": "false"}[variant]
    edges = []
    for state, name in enumerate("abcab"):
        is_last = state == 4
        edges.append(Edge(str(state), name, str((state + 1) % 5), reward * is_last - cost, is_last))
        edges.append(Edge(str(state), resets, "0", -cost))
        if variant == "decoy":
            edges.append(Edge(str(state), "e", reward=0.1, ends=True))
        edges.append(Edge(str(state), "true", str(state), -cost))
    return make_task(variant, mdp, RewardMachine("0", edges), 200, 0.2 * (variant == "noise"))
