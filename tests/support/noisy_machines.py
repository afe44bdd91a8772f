"""Random reward machines, episodes with Gaussian reward noise, and a comparison with the truth."""

import numpy as np

from larl.automata import MachineTable, RewardMachine, Trace

ALPHABET = [frozenset(), *map(frozenset, "abcde")]
VARIANTS = ("plain", "step-costs", "decoy", "penalty", "fractions")


class NoisyMachine:
    """A chain of stages with back edges. The last stage terminates or restarts the chain."""

    def __init__(self, state_count, variant, is_cyclic, noise_std, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.noise_std, self.step_cost = noise_std, 0.1 * (variant == "step-costs")
        self.table = table = MachineTable.make_zero(state_count, len(ALPHABET))
        *symbols, special = rng.permutation(np.arange(1, len(ALPHABET)))
        self.word = []
        for state in range(state_count):
            forward, backward = rng.permutation([s for s in symbols if [s] != self.word[-1:]])[:2]
            self.word.append(forward)
            table.next[state, forward] = (state + 1) % state_count
            if state and rng.random() < 0.5:
                table.next[state, backward] = rng.integers(state)
            if variant == "fractions":
                table.reward[state, forward] = rng.choice([0, 1 / 3, 2 / 3])
        table.reward[-1, forward] = 1
        if not is_cyclic:
            table.next[-1, forward], table.ends[-1, forward] = state_count - 1, True
        if variant == "decoy":
            table.reward[:, special], table.ends[:, special] = 0.1, True
        if variant == "penalty":
            table.reward[1:, special], table.next[:, special] = -0.5, 0
        self.state_count = len(RewardMachine.from_table(table, ALPHABET).minimized())

    def get_shortest_word(self):
        return [ALPHABET[symbol] for symbol in self.word]

    def sample_trace(self, max_steps=60):
        """Half the steps are unlabeled; the others advance with an episode's own probability."""
        rng, table = self.rng, self.table
        state, labels, rewards, progress_probability = 0, [], [], rng.random() * 0.6
        for _ in range(max_steps):
            symbol = 0 if rng.random() < 0.5 else rng.integers(1, len(ALPHABET))
            if symbol and rng.random() < progress_probability:
                symbol = self.word[state]
            labels.append(ALPHABET[symbol])
            rewards.append(rng.normal(table.reward[state, symbol] - self.step_cost, self.noise_std))
            if table.ends[state, symbol]:
                return Trace(labels, rewards, True)
            state = table.next[state, symbol]
        return Trace(labels, rewards, False)

    def compute_max_error(self, machine, has_step_cost):
        expected = self.table._replace(reward=self.table.reward - has_step_cost * self.step_cost)
        return compute_max_error(expected, machine.table(ALPHABET))


def compute_max_error(expected, actual):
    """The largest reward error of a table over all words; infinite if a termination differs."""
    pairs, error = [(0, 0)], 0.0
    for row, other_row in pairs:
        if (expected.ends[row] != actual.ends[other_row]).any():
            return np.inf
        error = max(error, np.abs(expected.reward[row] - actual.reward[other_row]).max())
        continues = ~expected.ends[row]
        successors = expected.next[row, continues], actual.next[other_row, continues]
        pairs += sorted(set(zip(*successors, strict=True)) - set(pairs))
    return error
