"""A user's task file, with its environment and labels in two Python files beside it."""

_FILES = {
    "walk.toml": 'env = "walk_world:Walk"\nlabels = "walk_world:labels"\ntask = "Go right."\n',
    "walk_rules.py": "LENGTH = 4\n",
    "walk_world.py": """\
import gymnasium as gym
from walk_rules import LENGTH


class Walk(gym.Env):
    observation_space = gym.spaces.Discrete(LENGTH)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.time = 0
        return 0, {}

    def step(self, action):
        self.time += 1
        self.position = max(self.position + (1 if action else -1), 0)
        done = self.position == LENGTH - 1
        return self.position, float(done), done, self.time >= 20, {}


def labels(observation, action, next_observation, info):
    return {"goal"} if next_observation == LENGTH - 1 else set()
""",
}


def write_walk_task(directory):
    directory.mkdir(parents=True, exist_ok=True)
    for name, text in _FILES.items():
        (directory / name).write_text(text)
    return directory / "walk.toml"
