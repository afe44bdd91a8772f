"""Generated tasks and random episodes of them, for the inference benchmarks."""

import sys
import time
from functools import partial
from itertools import combinations
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import numpy as np
from support.inference import make_back_edge_chain, make_chain

from larl.automata import Dfa, Edge, RewardMachine, Sample, first_mismatches, union

EVENTS = "abcdefg"
SAFE = "g & !c & !p"
PROBABILITIES = {f"x{i}": 0.1 for i in range(25)}
PROBABILITIES |= {"J": 0.08, "b": 0.08, "g": 0.6, "c": 0.2, "p": 0.2}


def draw_word(rng, length, events=EVENTS):
    """A random word with no letter twice in a row."""
    return [events[i] for i in np.cumsum(rng.integers(1, len(events), length)) % len(events)]


def make_any_order(subgoals, last):
    """Each of `subgoals` in any order, then `last`."""
    edges = [
        Edge("+" + "".join(done), subgoal, "+" + "".join(sorted([*done, subgoal])))
        for count in range(len(subgoals))
        for done in combinations(sorted(subgoals), count)
        for subgoal in subgoals
        if subgoal not in done
    ]
    final = Edge("+" + "".join(sorted(subgoals)), last, reward=1, ends=True)
    return RewardMachine("+", [*edges, final])


def make_reset_chain(rng):
    chain = make_chain(*draw_word(rng, 4, "abcdef"))
    resets = [Edge(state, "g", chain.initial) for state in chain.states[1:]]
    return RewardMachine(chain.initial, [*chain.edges, *resets])


def make_chain_union(rng):
    chains = (Dfa.milestones(*draw_word(rng, 4)) for _ in range(2))
    machine, alphabet = RewardMachine.from_dfa(union(*chains)), draw_events(rng, 0)[0]
    return RewardMachine.from_table(machine.table(alphabet), alphabet).minimized()


def draw_events(rng, step_count, empty_probability=0.7):
    """Labels of at most one name, as an alphabet and indices into it."""
    symbols = rng.integers(1, len(EVENTS) + 1, step_count)
    symbols *= rng.random(step_count) >= empty_probability
    return [frozenset(), *(frozenset([event]) for event in EVENTS)], symbols


def draw_propositions(rng, step_count):
    """A quarter of `step_count` labels, in which each of 30 names holds independently."""
    holds = rng.random((step_count // 4, len(PROBABILITIES))) < list(PROBABILITIES.values())
    codes = np.append(0, holds @ (1 << np.arange(len(PROBABILITIES))))
    codes, symbols = np.unique(codes, return_inverse=True)
    alphabet = [
        frozenset(name for bit, name in enumerate(PROBABILITIES) if code >> bit & 1)
        for code in codes.tolist()
    ]
    return alphabet, symbols[1:]


def run_episodes(machine, labels, episode_count):
    """The labels split into episodes of equal length, each cut where the machine terminates."""
    alphabet, symbols = labels
    symbols = symbols.reshape(episode_count, -1).astype(np.int32)
    table = machine.table(alphabet)
    states = np.zeros_like(symbols)
    for step in range(1, symbols.shape[1]):
        states[:, step] = table.next[states[:, step - 1], symbols[:, step - 1]]
    ends = table.ends[states, symbols]
    kept = np.cumsum(ends, axis=1, dtype=np.int32) - ends == 0
    bounds = np.append(0, np.cumsum(kept.sum(axis=1)))
    rewards = table.reward[states[kept], symbols[kept]]
    return Sample(alphabet, symbols[kept], rewards, ends[kept].astype(np.int8), bounds)


def generate_trial(task, seed):
    """The true machine, 500 training episodes and 1,000 test episodes, of up to 400 steps."""
    rng = np.random.default_rng(seed)
    truth = TASKS[task](rng)
    draw_labels = draw_propositions if "propositions" in task else draw_events
    return truth, *(run_episodes(truth, draw_labels(rng, n * 400), n) for n in (500, 1000))


def compute_accuracy(machine, sample):
    """The fraction of episodes whose every reward and termination is predicted."""
    return float((first_mismatches(machine.table(sample.alphabet), sample) < 0).mean())


def use_cpu_clock():
    """Make larl's timeouts count CPU time, so that other processes do not change a result."""
    time.perf_counter = time.process_time


def print_table(header, *rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


TASKS = {
    "6 stages": lambda rng: make_chain(*draw_word(rng, 6)),
    "12 stages": lambda rng: make_chain(*draw_word(rng, 12)),
    "20 stages": lambda rng: make_chain(*draw_word(rng, 20)),
    "3 in any order, then 1": lambda _: make_any_order("abc", "d"),
    "4 in any order, then 1": lambda _: make_any_order("abce", "d"),
    "Either of two 4-stage chains": make_chain_union,
    "4 stages with a reset": make_reset_chain,
    "6 stages with alternatives": lambda _: make_chain("a | g", "b", "c | e", "f", "d | a", "c"),
    "2 safe crossings, 30 propositions": lambda _: make_chain(f"J & {SAFE}", f"b & {SAFE}"),
    **{
        f"{count} stages, each with a back edge": partial(
            make_back_edge_chain, state_count=count, events=EVENTS
        )
        for count in (6, 7, 8)
    },
}
