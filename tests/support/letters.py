"""A two-letter world, in a module that a spawned process can import."""

import gymnasium as gym
from gymnasium import spaces

from larl import Dfa, MachineObservation, RecordTraces, RewardMachine

MACHINE = RewardMachine.from_dfa(Dfa.milestones("a", "b"))


class Letters(gym.Env):
    """Action 0 is a and 1 is b; b after a terminates with reward 1. It observes the last action."""

    observation_space = spaces.Dict({"last": spaces.Tuple([spaces.Discrete(3, start=-1)])})
    action_space = spaces.Discrete(2)

    def __init__(self, key="labels"):
        self.key = key

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.armed = False
        return {"last": (-1,)}, {}

    def step(self, action):
        is_success = self.armed and bool(action == 1)
        self.armed |= bool(action == 0)
        return (
            {"last": (int(action),)},
            float(is_success),
            is_success,
            False,
            {self.key: {"ab"[action]}},
        )


def make_wrapped_env():
    return MachineObservation(RecordTraces(Letters()), MACHINE)
