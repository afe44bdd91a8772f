"""Reaches subgoals with the network's skills."""

from collections import deque
from collections.abc import Collection, Generator, Iterator

import numpy as np

from larl.agents.deep.config import ControllerConfig
from larl.agents.deep.encoding import NetworkAction, Vector
from larl.agents.deep.policy import DeepPolicy
from larl.agents.deep.trainer import Trainer
from larl.automata import Dfa, Label
from larl.exploration import EpisodeTracker, SubgoalController

type Actions = Generator[NetworkAction, None, bool]


class SkillController(SubgoalController[NetworkAction]):
    """The product state of `episode` must be the machine state, without context flags."""

    def __init__(
        self,
        trainer: Trainer,
        episode: EpisodeTracker,
        rng: np.random.Generator,
        config: ControllerConfig,
    ) -> None:
        self._trainer, self._episode, self._rng, self._config = trainer, episode, rng, config
        self._horizon = int(np.diff(trainer.dataset.bounds.array).max(initial=config.min_horizon))
        self._observations: deque[Vector] = deque(maxlen=config.stall_steps + 1)
        self._mean_step_size = np.zeros(0)
        self._step_count = 0

    @property
    def subgoal_timeout(self) -> int:
        return int(self._config.subgoal_timeout_fraction * self._horizon)

    def begin_episode(self, observation: Vector) -> None:
        self._horizon = max(self._horizon, len(self._episode.symbols))
        if len(observation) != len(self._mean_step_size):
            self._mean_step_size, self._step_count = np.zeros(len(observation)), 0
        self._observations.clear()
        self._observations.append(observation)

    def observe_step(self, observation: Vector) -> None:
        self._step_count += 1
        error = _measure_distance(observation, self._observations[-1]) - self._mean_step_size
        self._mean_step_size += error / min(self._step_count, self._config.step_size_window)
        self._observations.append(observation)

    def reach_labels(self, labels: Collection[Label], avoid_others: bool = False) -> Actions:
        """Run the skill of a random one of `labels`. Every skill avoids other labels."""
        symbols = [symbol for symbol, label in enumerate(self._skill_labels) if label in labels]
        if symbols:
            actions = self._run_skill(symbols[self._rng.integers(len(symbols))])
            for _ in range(self.subgoal_timeout):
                yield next(actions)
                if self._episode.labels[-1] in labels:
                    return True
        return False

    def follow_dfa(self, dfa: Dfa, state: int = 0) -> Actions:
        """Run the skill for the first label of the shortest accepted word, in each DFA state."""
        alphabet, episode = self._trainer.dataset.alphabet, self._episode
        table = dfa.table(alphabet)
        while (symbol := self._plan_symbol(dfa, state)) is not None:
            actions = self._run_skill(symbol)
            for _ in range(self._config.dfa_timeout_factor * self.subgoal_timeout):
                yield next(actions)
                if table.next.shape[1] < len(alphabet):
                    table = dfa.table(alphabet)
                previous, state = state, int(table.next[state, episode.symbols[-1]])
                if table.accepting[state]:
                    return True
                if state != previous:
                    break
            else:
                break
        return False

    def can_follow_dfa(self, dfa: Dfa, state: int | None = None) -> bool:
        return self._plan_symbol(dfa, state or 0) is not None

    def follow_policy(self) -> Iterator[NetworkAction]:
        """The online network's task policy, with exploration noise."""
        while self._trainer.replay.has_task and not self._is_in_sink_state:
            yield from self._step_to_goal(self._episode.product_state)

    def follow_frozen_policy(self, policy: DeepPolicy) -> Iterator[NetworkAction]:
        while not self._is_in_sink_state:
            yield policy.select_action(self._observations[-1], self._episode.product_state)

    def sample_actions(self, rng: np.random.Generator) -> Iterator[NetworkAction]:
        while True:
            yield from self._repeat_random_action(rng, self._horizon)

    @property
    def _is_in_sink_state(self) -> bool:
        """Whether the hypothesis has a positive reward, but the steps so far preclude it."""
        goals, episode = self._trainer.goals, self._episode
        is_sink = goals.max_value > 0 and goals.best_symbol[episode.product_state] < 0
        return bool(is_sink and episode.symbols)

    @property
    def _skill_labels(self) -> list[Label]:
        return self._trainer.dataset.alphabet[: self._trainer.goals.skill_count]

    def _plan_symbol(self, dfa: Dfa, state: int) -> int | None:
        """The first symbol of a shortest non-empty word that `dfa` accepts from `state`."""
        next_states, reached = dfa.table(self._skill_labels)
        while not reached[next_states[state]].any():
            predecessors = reached[next_states].any(axis=1)
            if (predecessors <= reached).all():
                return None
            reached = reached | predecessors
        return int(reached[next_states[state]].argmax())

    def _run_skill(self, symbol: int) -> Iterator[NetworkAction]:
        while True:
            yield from self._step_to_goal(self._trainer.goals.state_count + symbol)

    def _step_to_goal(self, goal: int) -> Iterator[NetworkAction]:
        trainer, rng, config = self._trainer, self._rng, self._config
        if self._is_stalled() and rng.random() < 1 / config.stall_steps:
            yield from self._repeat_random_action(rng, self._horizon)
        elif rng.random() < config.repeat_probability:
            yield from self._repeat_random_action(rng, self.subgoal_timeout)
        elif rng.random() < trainer.options.get("exploration_final_eps", 0):
            yield trainer.codec.sample_action(rng)
        else:
            action = trainer.select_action(self._observations[-1], goal)
            if not isinstance(action, int):
                noise = rng.normal(0, config.action_noise, action.shape)
                action = np.asarray(np.clip(action + noise, -1, 1), np.float32)
            yield action

    def _repeat_random_action(
        self, rng: np.random.Generator, horizon: int
    ) -> Iterator[NetworkAction]:
        """Temporally extended exploration: one action for a log-uniform number of steps."""
        action = self._trainer.codec.sample_action(rng)
        max_steps = self._config.max_repeat_fraction * horizon
        for step in range(round(max_steps ** rng.random())):
            if step >= self._config.stall_steps and self._is_stalled():
                return
            yield action

    def _is_stalled(self) -> bool:
        observations, config = self._observations, self._config
        if len(observations) <= config.stall_steps:
            return False
        displacement = _measure_distance(observations[-1], observations[0])
        return bool(np.all(displacement <= config.stall_fraction * self._mean_step_size))


def _measure_distance(first: Vector, second: Vector) -> Vector:
    """By coordinate, and 0 where either is NaN."""
    return np.fmax(np.abs(first - second), 0)
