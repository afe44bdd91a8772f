"""A team's transitions: the labels and rewards once, and each agent's states and actions."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from larl.automata import Label
from larl.data.actions import list_actions
from larl.data.dataset import TransitionDataset
from larl.errors import LarlError

type AgentId = str | int
type AgentSpaces = Mapping[AgentId, tuple[spaces.Space[Any], spaces.Space[Any]]]
"""Each agent's observation space and action space."""


class TeamStep(NamedTuple):
    """One entry for each agent. The state and action of an agent that is absent are -1."""

    states: Sequence[int]
    actions: Sequence[int]
    next_states: Sequence[int]
    departures: Sequence[int]
    """The agents that left on this step while others continued."""
    reporters: Mapping[str, int]
    """The agent in whose info a proposition was, if there was exactly one."""
    label: Label
    is_first: bool


class TeamDataset:
    """`team` has one state and one action, so joint states are never indexed.

    Its infos hold the agents' columns, which is how a checkpoint stores them.
    """

    def __init__(self, agent_spaces: AgentSpaces) -> None:
        for agent, (_, action_space) in agent_spaces.items():
            if not list_actions(action_space, integer_box=True):
                raise LarlError(
                    f"The actions of agent {agent!r} are continuous ({action_space}). A team needs "
                    "finite action spaces: wrap the environment to discretize them."
                )
        self.agents = list(agent_spaces)
        self.members = [TransitionDataset(*pair, tabular=True) for pair in agent_spaces.values()]
        self.team = TransitionDataset(spaces.Discrete(1), spaces.Discrete(1), tabular=False)
        self.team.observations.add_observation(0)
        self.steps: list[TeamStep] = []
        self.states = [-1] * len(self.agents)

    def add_step(self, step: TeamStep, reward: float, terminated: bool, truncated: bool) -> int:
        """Returns the label's symbol. A step in which no agent acts is a reset step."""
        self._add_member_steps(step)
        symbol = self.team.add_label(step.label)
        info = {
            "columns": np.array(step[:3], np.int32),
            "departures": list(step.departures),
            "reporters": dict(step.reporters),
        }
        if max(step.actions) < 0:
            self.team.add_reset_step(0, 0, 0, symbol, info)
        else:
            self.team.add_transition(0, 0, 0, symbol, reward, terminated, truncated, info)
        return symbol

    def restore_steps(self) -> None:
        """Rebuild `steps` and the members' columns from `team`, after its snapshot is restored."""
        team, first_steps = self.team, set(self.team.bounds.array.tolist())
        for index, symbol in enumerate(team.symbol.array.tolist()):
            info = team.get_info(index)
            states, actions, next_states = info["columns"].tolist()
            context = info["departures"], info["reporters"], team.alphabet[symbol]
            self._add_member_steps(
                TeamStep(states, actions, next_states, *context, index in first_steps)
            )

    def _add_member_steps(self, step: TeamStep) -> None:
        self.steps.append(step)
        for member, state, action, next_state in zip(self.members, *step[:3], strict=True):
            if min(state, next_state) >= 0:
                member.add_transition(state, action, next_state, 0, 0.0, False)
