"""Presents a Parallel environment as one with a single label, reward and termination."""

import statistics
from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from larl.automata import EMPTY, Label
from larl.data.labeling import read_label
from larl.data.team_dataset import AgentId
from larl.errors import LarlError
from larl.limits import MAX_AGENTS
from larl.worlds.env_api import Info, read_reward, reset_env

type PerAgent = dict[AgentId, Any]


def is_parallel_env(env: object) -> bool:
    """Whether `env` has PettingZoo's Parallel API. Its turn-based API raises `LarlError`."""
    if hasattr(env, "agent_iter"):
        raise LarlError(
            "This is a turn-based (AEC) environment, and a team needs the Parallel API. Create it "
            "with its module's parallel_env(), or wrap it in pettingzoo.utils.aec_to_parallel(env)."
        )
    return hasattr(env, "possible_agents") and callable(getattr(env, "action_space", None))


class TeamEnv(gym.Env[PerAgent, PerAgent]):
    """Observations, actions and infos stay dicts by agent, and info gains the team's "labels"."""

    def __init__(self, env: Any) -> None:
        self.env = env
        agents = list(env.possible_agents)
        if not 0 < len(agents) <= MAX_AGENTS or not all(isinstance(x, str | int) for x in agents):
            raise LarlError(
                f"possible_agents is {agents!r:.80}. Give 1 to {MAX_AGENTS} strings or integers."
            )
        self.agent_spaces = {x: (env.observation_space(x), env.action_space(x)) for x in agents}
        observation_spaces, action_spaces = zip(*self.agent_spaces.values(), strict=True)
        self.observation_space: Any = dict(zip(agents, observation_spaces, strict=True))
        self.action_space: Any = dict(zip(agents, action_spaces, strict=True))
        self.active_agents: list[AgentId] = []
        self.agent_labels: dict[AgentId, Label] = {}
        self.conflicting_rewards: dict[AgentId, float] | None = None
        """The latest rewards that had opposite signs."""

    def reset(self, **arguments: Any) -> tuple[PerAgent, Info]:
        observations, infos = reset_env(self.env, **arguments)
        _check_dicts("env.reset", observations=observations)
        self.active_agents = list(self.env.agents)
        return observations, self._add_team_label(infos)

    def step(self, action: PerAgent) -> tuple[PerAgent, float, bool, bool, Info]:
        acting = self.active_agents
        result = self.env.step({agent: action[agent] for agent in acting})
        if len(result) != 5:
            raise LarlError(
                f"env.step returned {len(result)} values. As in PettingZoo's Parallel API, it must "
                "return (observations, rewards, terminations, truncations, infos)."
            )
        observations, rewards, terminations, truncations, infos = result
        _check_dicts(
            "env.step", observations=observations, rewards=rewards, terminations=terminations,
            truncations=truncations, infos=infos,
        )  # fmt: skip
        self.active_agents = [
            x for x in self.env.agents if not (terminations.get(x) or truncations.get(x))
        ]
        values = {agent: read_reward(reward) for agent, reward in rewards.items()}
        if values and min(values.values()) < 0 < max(values.values()):
            self.conflicting_rewards = values
        is_last = not self.active_agents
        terminated = is_last and all(terminations.get(agent) for agent in acting)
        reward = statistics.mean(values.values() or [0.0]) if any(values.values()) else 0.0
        info = self._add_team_label(infos)
        return observations, reward, terminated, is_last and not terminated, info

    def close(self) -> None:
        if hasattr(self.env, "close"):
            self.env.close()

    def _add_team_label(self, infos: Mapping[Any, Any]) -> Info:
        self.agent_labels = {
            agent: read_label(info["labels"])
            for agent, info in infos.items()
            if isinstance(info, Mapping) and "labels" in info
        }
        if not self.agent_labels:
            return dict(infos)
        return {**infos, "labels": EMPTY.union(*self.agent_labels.values())}


def _check_dicts(source: str, **values: object) -> None:
    for name, value in values.items():
        if not isinstance(value, Mapping):
            raise LarlError(f"{source} gave {name} = {value!r:.80}. Return a dict by agent.")
