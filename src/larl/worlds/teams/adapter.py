"""The only access that a team has to its environment."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from larl.automata import Label
from larl.data.labeling import LabelingFunction
from larl.data.team_dataset import TeamDataset, TeamStep
from larl.errors import LarlError
from larl.events import Notify
from larl.worlds.adapter import EnvironmentAdapter
from larl.worlds.diagnosis import find_tabular_obstacle
from larl.worlds.teams.parallel import PerAgent, TeamEnv


class TeamAdapter(EnvironmentAdapter):
    """An action is one index for each agent. The agents' states are in `team_dataset.states`."""

    env: TeamEnv

    def __init__(
        self,
        env: TeamEnv,
        labels: LabelingFunction | None,
        team_dataset: TeamDataset,
        seed: int,
        notify: Notify,
    ) -> None:
        super().__init__(env, labels, team_dataset.team, seed)
        self.team_dataset, self._notify = team_dataset, notify
        self._indices = {agent: index for index, agent in enumerate(team_dataset.agents)}
        self._reset_label: Label | None = None
        self._has_reported_conflict = False

    def reset(self) -> int:
        self.check_observations()
        observations, info = self.env.reset(**self._reset_arguments)
        self._reset_arguments = {}
        self._set_states(self._encode_observations(observations))
        self._reset_label = self.label_reader.begin_episode(observations, info)
        return 0

    def step(self, action: Sequence[int]) -> tuple[int, int, float, bool, bool]:
        dataset, states = self.team_dataset, self.team_dataset.states
        if label := self._reset_label:
            self._reset_label, absent = None, [-1] * len(states)
            step = TeamStep(absent, absent, states, [], self._find_reporters(), label, True)
            return 0, dataset.add_step(step, 0.0, False, False), 0.0, False, False
        acting = {agent: self._indices[agent] for agent in self.env.active_agents}
        actions = [-1] * len(states)
        env_actions: PerAgent = {}
        for agent, index in acting.items():
            actions[index] = action[index]
            env_actions[agent] = dataset.members[index].get_action(action[index])
        observations, reward, terminated, truncated, info = self.env.step(env_actions)
        label = self.label_reader.read_label(env_actions, observations, info)
        next_states = self._encode_observations(observations)
        self._set_states(next_states)
        remaining = set(self.env.active_agents)
        departures = [index for x, index in acting.items() if remaining and x not in remaining]
        is_first = self.dataset.steps == self.dataset.finished_steps
        reporters = self._find_reporters()
        step = TeamStep(states, actions, next_states, departures, reporters, label, is_first)
        self._report_conflict()
        symbol = dataset.add_step(step, reward, terminated, truncated)
        return 0, symbol, reward, terminated, truncated

    def check_observations(self) -> None:
        for agent, member in zip(self.team_dataset.agents, self.team_dataset.members, strict=True):
            if find_tabular_obstacle(member):
                raise LarlError(
                    f"Agent {agent!r} had {len(member.index):,} distinct observations in "
                    f"{member.steps:,} steps, and a team's models are tabular. Observe only each "
                    "agent's own discrete state."
                )

    def _encode_observations(self, observations: PerAgent) -> list[int]:
        pairs = zip(self.team_dataset.agents, self.team_dataset.members, strict=True)
        return [
            member.index.add_observation(observations[agent]) if agent in observations else -1
            for agent, member in pairs
        ]

    def _set_states(self, states: list[int]) -> None:
        active = set(self.env.active_agents)
        pairs = zip(self.team_dataset.agents, states, strict=True)
        self.team_dataset.states = [state if agent in active else -1 for agent, state in pairs]

    def _find_reporters(self) -> dict[str, int]:
        labels: dict[Any, Label] = {} if self.label_reader.function else self.env.agent_labels
        counts = Counter(name for label in labels.values() for name in label)
        return {
            name: self._indices[agent]
            for agent, label in labels.items()
            for name in sorted(label)
            if counts[name] == 1 and agent in self._indices
        }

    def _report_conflict(self) -> None:
        if self.env.conflicting_rewards and not self._has_reported_conflict:
            self._has_reported_conflict = True
            self._notify(
                "warning",
                f"The agents' rewards conflict: {self.env.conflicting_rewards}. Competition is not "
                "supported, and the team maximizes the mean reward.",
            )
