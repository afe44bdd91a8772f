"""DeepLTL's LetterWorld, written from its description, with no task of its own."""

import gymnasium as gym
import numpy as np

LETTERS = "abcdefghijkl"
SIZE, EPISODE_STEPS = 7, 75
MOVES = (-1, 0), (1, 0), (0, -1), (0, 1)


class LetterWorld(gym.Env):
    """A torus with two of each letter and a new layout each episode, seen from its center."""

    observation_space = gym.spaces.Box(0, 1, (SIZE, SIZE, len(LETTERS) + 1), np.uint8)
    action_space = gym.spaces.Discrete(len(MOVES))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.step_count = (0, 0), 0
        while True:
            cells = self.np_random.permutation(np.arange(1, SIZE * SIZE))[: 2 * len(LETTERS)]
            self.letters = {divmod(int(c), SIZE): i // 2 for i, c in enumerate(cells)}
            if self.is_connected():
                break
        self.grid = np.zeros(self.observation_space.shape, np.uint8)
        for cell, letter in self.letters.items():
            self.grid[*cell, letter] = 1
        return self.get_observation(), {}

    def step(self, action):
        self.position = move_cell(self.position, MOVES[action])
        self.step_count += 1
        labels = [LETTERS[self.letters[self.position]]] if self.position in self.letters else []
        truncated = self.step_count >= EPISODE_STEPS
        return self.get_observation(), 0.0, False, truncated, {"labels": labels}

    def get_observation(self):
        view = np.roll(self.grid, [SIZE // 2 - at for at in self.position], (0, 1))
        view[SIZE // 2, SIZE // 2, -1] = 1
        return view

    def is_connected(self):
        """Whether every cell is reachable without crossing a letter."""
        cells = [(0, 0)]
        for cell in cells:
            if cell not in self.letters:
                cells += {move_cell(cell, move) for move in MOVES}.difference(cells)
        return len(cells) == SIZE * SIZE


def move_cell(cell, move):
    return (cell[0] + move[0]) % SIZE, (cell[1] + move[1]) % SIZE


def count_steps_to_accept(policy, env, dfa, seed):
    """The length of one episode up to acceptance; None if it ends before."""
    observation, _ = env.reset(seed=seed)
    policy.reset()
    state, step_count, is_last = dfa.initial, 0, False
    while not is_last:
        observation, _, terminated, truncated, info = env.step(policy.act(observation))
        policy.observe(info["labels"])
        state, step_count = dfa.step(state, info["labels"]), step_count + 1
        if state in dfa.accepting:
            return step_count
        is_last = terminated or truncated
    return None
