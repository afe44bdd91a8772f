"""Adds propositions that hold at random to an environment's labels."""

import random

import gymnasium as gym


class RandomPropositions(gym.Wrapper):
    """Two of `name_count` names hold on each step."""

    def __init__(self, env, name_count, seed=0):
        super().__init__(env)
        self.names, self.rng = [f"n{index}" for index in range(name_count)], random.Random(seed)

    def step(self, action):
        *result, info = self.env.step(action)
        extra = self.rng.sample(self.names, min(2, len(self.names)))
        return *result, {**info, "labels": {*info["labels"], *extra}}
