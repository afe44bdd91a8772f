"""The Gymnasium environment behind every built-in tabular task."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from larl.automata import RewardMachine
from larl.errors import LarlError
from larl.worlds.mdp import LabeledMdp

# The cumulative probability, the next state and the label's symbol.
type _Outcome = tuple[float, int, int]


class TabularEnv(gymnasium.Env[Any, Any]):
    """A labelled MDP with a hidden reward machine. Each step's label is in `info["labels"]`.

    It works on plain lists, which Python indexes several times faster than arrays.
    """

    def __init__(self, model: LabeledMdp, truth: RewardMachine, episode_steps: int) -> None:
        self.observation_space = Discrete(model.states)
        self.action_space = Discrete(model.actions)
        self._model = model
        self._actions = model.actions
        self._alphabet = model.alphabet
        self._episode_steps = episode_steps
        table = truth.table(model.alphabet)
        rows = zip(table.next.tolist(), table.reward.tolist(), table.ends.tolist(), strict=True)
        self._outputs = [list(zip(*row, strict=True)) for row in rows]
        self._outcomes: list[list[list[_Outcome]] | None] = [None] * model.states
        self._draws: list[float] = []
        self._state = model.starts[0]
        self._machine_state = 0
        self._steps = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._draws = []
        starts = self._model.starts
        self._state = starts[int((self._draws or self._refill_draws()).pop() * len(starts))]
        self._machine_state = self._steps = 0
        return self._state, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if not 0 <= action < self._actions:
            raise LarlError(f"There is no action {action}. Use 0 to {self._actions - 1}.")
        outcomes = self._outcomes[self._state] or self._list_outcomes(self._state)
        draw = (self._draws or self._refill_draws()).pop()
        for outcome in outcomes[action]:
            if draw < outcome[0]:
                break
        _, self._state, symbol = outcome
        self._machine_state, reward, terminated = self._outputs[self._machine_state][symbol]
        self._steps += 1
        truncated = self._steps >= self._episode_steps
        return self._state, reward, terminated, truncated, {"labels": self._alphabet[symbol]}

    def _refill_draws(self) -> list[float]:
        self._draws += self.np_random.random(256).tolist()
        return self._draws

    def _list_outcomes(self, state: int) -> list[list[_Outcome]]:
        """Convert a state's tables on its first visit, so that a large world starts at once."""
        model = self._model
        rows = zip(
            np.cumsum(model.probabilities[state], axis=1).tolist(),
            model.targets[state].tolist(),
            model.symbols[state].tolist(),
            strict=True,
        )
        outcomes = self._outcomes[state] = [list(zip(*row, strict=True)) for row in rows]
        return outcomes


def make_tabular_env(
    model: Callable[[], LabeledMdp], truth: RewardMachine, episode_steps: int
) -> TabularEnv:
    return TabularEnv(model(), truth, episode_steps)
