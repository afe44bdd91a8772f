"""An environment as a user would write it: fetch the key on the left, then reach the door."""

import os
import signal

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import TransformAction, TransformObservation

LENGTH, START = 7, 3
OPTIMAL_LENGTH = START + LENGTH - 1


class Corridor(gym.Env):
    """`fail_at` is a count of steps at which it raises `failure`, or dies if that is "kill"."""

    def __init__(self, fail_at=None, failure=RuntimeError):
        self.observation_space = gym.spaces.Discrete(LENGTH)
        self.action_space = gym.spaces.Discrete(2)
        self.fail_at, self.failure = fail_at, failure
        self.calls = 0
        self.closed = False

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.has_key, self.time = START, False, 0
        return self.position, {}

    def step(self, action):
        if self.calls == self.fail_at:
            if self.failure == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise self.failure("the simulator broke")
        self.calls += 1
        self.time += 1
        self.position = min(max(self.position + (1 if action else -1), 0), LENGTH - 1)
        self.has_key |= self.position == 0
        done = self.has_key and self.position == LENGTH - 1
        return self.position, float(done), done, self.time >= 60, {}

    def close(self):
        self.closed = True


def labels(observation, action, next_observation, info):
    return {0: {"key"}, LENGTH - 1: {"door"}}.get(next_observation, set())


def label_door_only(observation, action, next_observation, info):
    return labels(observation, action, next_observation, info) - {"key"}


def make_dict_corridor():
    """Observes an image and text, and reports labels in `info`."""
    space = gym.spaces.Dict(
        image=gym.spaces.Box(0, 255, (LENGTH, LENGTH), np.uint8), mission=gym.spaces.Text(9)
    )

    def encode_position(position):
        image = np.zeros((LENGTH, LENGTH), np.uint8)
        image[0, position] = 255
        return {"image": image, "mission": "door"}

    return TransformObservation(LabeledCorridor(), encode_position, space)


def make_array_corridor(continuous_actions=False):
    """Observes a small array and takes an array as its action."""
    space = gym.spaces.Box(0, LENGTH, (2,), np.int16)
    env = TransformObservation(LabeledCorridor(), lambda x: np.array([x, 1], np.int16), space)
    actions = gym.spaces.Box(0, 1, (1,)) if continuous_actions else gym.spaces.MultiBinary(1)
    return TransformAction(env, lambda action: action[0] > 0.5, actions)


class LabeledCorridor(Corridor):
    def step(self, action):
        *outcome, info = super().step(action)
        return *outcome, {"labels": labels(None, action, outcome[0], info)}
