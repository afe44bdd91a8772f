"""Three-stage sequences on Gymnasium's control environments.

Dynamics, observations, start states and termination are Gymnasium's. The reward is the sequence's,
and the time limit allows for three stages.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any

import gymnasium as gym

from larl.automata import Dfa
from larl.errors import require_extra
from larl.worlds.builtin.continuous import build_continuous_task
from larl.worlds.env_api import Info
from larl.worlds.task import Task


@dataclass(frozen=True)
class ControlTask:
    env_id: str
    episode_steps: int
    sentence: str
    propositions: Mapping[str, str]
    """The meaning of each stage's proposition, in the order of the sequence."""
    test_stages: Callable[[list[float]], tuple[bool, bool, bool]]
    """Maps an observation to the truth value of each proposition."""
    needs_mujoco: bool = False


def _test_mountain_car_stages(observation: list[float]) -> tuple[bool, bool, bool]:
    position, velocity = observation
    return position < -1, abs(position + 0.5) < 0.1 and abs(velocity) < 0.01, position >= 0.5


def _test_pendulum_stages(observation: list[float]) -> tuple[bool, bool, bool]:
    height, _, velocity = observation
    is_slow = abs(velocity) < 1
    return abs(velocity) > 7, height < -0.95 and is_slow, height > 0.95 and is_slow


def _test_acrobot_stages(observation: list[float]) -> tuple[bool, bool, bool]:
    cos_1, sin_1, cos_2, sin_2, velocity_1, velocity_2 = observation
    tip_x = sin_1 + sin_1 * cos_2 + cos_1 * sin_2
    tip_y = -cos_1 - (cos_1 * cos_2 - sin_1 * sin_2)
    return tip_x < -1.5, tip_y < -1.9 and abs(velocity_1) < 1 and abs(velocity_2) < 2, tip_y > 1


def _test_reacher_stages(observation: list[float]) -> tuple[bool, bool, bool]:
    target = complex(*observation[4:6])
    fingertip = target + complex(*observation[8:10])
    north, south, at_target = (abs(fingertip - center) < 0.03 for center in (0.15j, -0.15j, target))
    return north, south, at_target


CONTROL_TASKS = {
    "mountain-car-sequence": ControlTask(
        "MountainCar-v0",
        500,
        "Climb the left hill, then stop in the valley, then drive to the flag.",
        {
            "left": "high on the left hill",
            "parked": "nearly at rest at the bottom of the valley",
            "flag": "at the flag on the right hill",
        },
        _test_mountain_car_stages,
    ),
    "pendulum-sequence": ControlTask(
        "Pendulum-v1",
        400,
        "Swing the pendulum fast, then let it hang at rest, then balance it upright.",
        {
            "fast": "faster than 7 radians per second",
            "hanging": "nearly at rest, pointing down",
            "upright": "nearly at rest, pointing up",
        },
        _test_pendulum_stages,
    ),
    "acrobot-sequence": ControlTask(
        "Acrobot-v1",
        500,
        "Swing the tip far to the left, then hang at rest, then swing the tip above the line.",
        {
            "left": "the tip is over 1.5 link lengths left of the pivot",
            "hanging": "both links are slow and point down",
            "above": "the tip is over one link length above the pivot",
        },
        _test_acrobot_stages,
    ),
    "reacher-sequence": ControlTask(
        "Reacher-v5",
        100,
        "Move the fingertip to the north zone, then to the south zone, then to the target.",
        {
            "north": "the fingertip is in the north zone",
            "south": "the fingertip is in the south zone",
            "target": "the fingertip is at this episode's target",
        },
        _test_reacher_stages,
        needs_mujoco=True,
    ),
}


class StageLabels(gym.Wrapper[Any, Any, Any, Any]):
    """The environment of `task`, with its labels in `info["labels"]` and reward 0."""

    def __init__(self, task: ControlTask) -> None:
        if task.needs_mujoco:
            require_extra("mujoco", "mujoco")
        super().__init__(gym.make(task.env_id, task.episode_steps, disable_env_checker=True))
        self._task = task

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        observation, _, terminated, truncated, _ = self.env.step(action)
        label = compress(self._task.propositions, self._task.test_stages(observation.tolist()))
        return observation, 0.0, terminated, truncated, {"labels": frozenset(label)}


def build_control_task(name: str) -> Task:
    """The task of this name in `CONTROL_TASKS`."""
    task = CONTROL_TASKS[name]
    return build_continuous_task(
        name,
        task.sentence,
        task.propositions,
        partial(StageLabels, task),
        {"right": Dfa.milestones(*task.propositions)},
        task.episode_steps,
    )
