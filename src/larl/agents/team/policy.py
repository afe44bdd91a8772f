"""Policies that act on one agent's observation and the team's labels."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypedDict

import numpy as np
from numpy.typing import NDArray

from larl.agents.team.soundness import Soundness
from larl.automata import Dfa, Label, format_label, format_labels
from larl.data.actions import as_env_action
from larl.data.archive import read_archive, write_archive
from larl.data.labeling import Names, read_label
from larl.data.observations import StateIndex
from larl.data.team_dataset import AgentId
from larl.errors import LarlError


class _LocalDocument(TypedDict):
    agent: str | int
    names: list[list[str]]
    predecessors: list[list[int]]
    own_subtasks: list[int]
    keys: list[int | list[int | float] | str]
    layouts: list[str]


class _TeamDocument(TypedDict):
    policies: list[_LocalDocument]
    factors: list[dict[str, Any]]
    is_sound: bool | None
    counterexample: list[list[str]] | None


class LocalMachine:
    """Tracks a partial order of subtasks: each completes on its names, after its predecessors."""

    def __init__(self, names: Sequence[Label], predecessors: Sequence[frozenset[int]]) -> None:
        self.names, self.predecessors = names, predecessors
        self.reset()

    def reset(self) -> None:
        self.completed: set[int] = set()
        self.enabled = {index for index, earlier in enumerate(self.predecessors) if not earlier}

    def observe_label(self, label: Label) -> None:
        if new := [index for index in self.enabled if self.names[index] <= label]:
            self.completed.update(new)
            ready = {k for k, earlier in enumerate(self.predecessors) if earlier <= self.completed}
            self.enabled = ready - self.completed

    def find_row(self, own_subtasks: Sequence[int]) -> int:
        """Twice the number of `own_subtasks` completed, plus 1 if the next is enabled."""
        for position, index in enumerate(own_subtasks):
            if index not in self.completed:
                return 2 * position + (index in self.enabled)
        return 2 * len(own_subtasks)


class LocalPolicy:
    """`choices[machine.find_row(own_subtasks), state]` indexes `actions`; -1 is a random one."""

    world_model_kind = "team"

    def __init__(
        self,
        agent: AgentId,
        machine: LocalMachine,
        own_subtasks: Sequence[int],
        choices: NDArray[np.int32],
        index: StateIndex,
        actions: Sequence[Any],
    ) -> None:
        self.agent, self.machine, self.own_subtasks = agent, machine, own_subtasks
        self.choices, self.index, self.actions = choices, index, actions
        self.reset()

    @property
    def has_memory(self) -> bool:
        return bool(self.own_subtasks)

    def reset(self) -> None:
        self.machine.reset()
        self._rng = np.random.default_rng(0)

    def act(self, observation: Any) -> Any:
        state, choice = self.index.find_state(observation), -1
        if 0 <= state < self.choices.shape[1]:
            choice = self.choices[self.machine.find_row(self.own_subtasks), state]
        index = self._rng.integers(len(self.actions)) if choice < 0 else choice
        return as_env_action(self.actions[int(index)])

    def observe(self, labels: Names) -> None:
        self.machine.observe_label(read_label(labels))

    def knows_observation(self, observation: Any) -> bool:
        return 0 <= self.index.find_state(observation) < self.choices.shape[1]

    def __str__(self) -> str:
        """The agent's subtasks in order, each with the teammates' subtasks that it waits for."""
        names, parts, known = self.machine.names, [], set(self.own_subtasks)
        for index in self.own_subtasks:
            awaited = sorted(self.machine.predecessors[index] - known)
            known.update(awaited)
            condition = ", ".join(format_label(names[k]) for k in awaited)
            parts.append(format_label(names[index]) + (f" after {condition}" if awaited else ""))
        return f"{self.agent}: {'; '.join(parts) or 'no subtask'}"

    def save(self, path: str | os.PathLike[str]) -> None:
        write_archive(path, "local_policy", *self.to_archive(""))

    def to_archive(self, prefix: str) -> tuple[_LocalDocument, dict[str, Any]]:
        keys: list[Any] = self.index.keys[: self.choices.shape[1]]
        document = _LocalDocument(
            agent=self.agent,
            names=[sorted(label) for label in self.machine.names],
            predecessors=[sorted(indices) for indices in self.machine.predecessors],
            own_subtasks=list(self.own_subtasks),
            keys=keys,
            layouts=self.index.layouts,
        )
        arrays = {"choices": self.choices, "actions": np.array(self.actions)}
        if type(self.actions[0]) is not int:
            arrays["action_arrays"] = arrays.pop("actions")
        return document, {prefix + name: array for name, array in arrays.items()}

    @classmethod
    def load(cls, path: Path) -> Self:
        with read_archive(path, "local_policy", _LocalDocument) as (document, arrays):
            return cls.from_archive(document, arrays, "")

    @classmethod
    def from_archive(cls, document: _LocalDocument, arrays: Mapping[str, Any], prefix: str) -> Self:
        """Raises ValueError if the parts do not match."""
        names, own_subtasks = [*map(read_label, document["names"])], document["own_subtasks"]
        predecessors = [frozenset(indices) for indices in document["predecessors"]]
        index, missing = StateIndex(document["keys"], document["layouts"]), np.empty(0)
        choices = arrays.get(prefix + "choices", missing).astype(np.int32)
        actions = arrays.get(prefix + "actions", missing).tolist()
        actions += list(arrays.get(prefix + "action_arrays", missing))
        if choices.shape != (2 * len(own_subtasks) + 1, len(index)):
            raise ValueError("the table's shape does not match its subtasks and observations")
        if choices.max(initial=0) >= len(actions):
            raise ValueError("the table has an action index out of range")
        indices = set(own_subtasks).union(*predecessors)
        if len(names) != len(predecessors) or not indices <= set(range(len(names))):
            raise ValueError("a subtask index is out of range")
        machine = LocalMachine(names, predecessors)
        return cls(document["agent"], machine, own_subtasks, choices, index, actions)


class TeamPolicy:
    """Runs every agent's `LocalPolicy`. Observations and actions are dicts by agent.

    `factors` are the DFAs whose conjunction the policies were planned for.
    """

    world_model_kind = "team"

    def __init__(
        self, policies: Sequence[LocalPolicy], factors: Sequence[Dfa], soundness: Soundness
    ) -> None:
        self.policies = {policy.agent: policy for policy in policies}
        self.factors, self.soundness = tuple(factors), soundness

    @property
    def has_memory(self) -> bool:
        return any(policy.has_memory for policy in self.policies.values())

    def reset(self) -> None:
        for policy in self.policies.values():
            policy.reset()

    def act(self, observation: Any) -> Any:
        self._check_agents(observation)
        return {x: self.policies[x].act(observation[x]) for x in observation if x in self.policies}

    def observe(self, labels: Names) -> None:
        label = read_label(labels)
        for policy in self.policies.values():
            policy.machine.observe_label(label)

    def knows_observation(self, observation: Any) -> bool:
        self._check_agents(observation)
        present = (item for item in self.policies.items() if item[0] in observation)
        return all(policy.knows_observation(observation[agent]) for agent, policy in present)

    def describe_soundness(self) -> str:
        if not self.has_memory:
            return "The team has no plan yet, so its agents act randomly."
        if self.soundness.counterexample is not None:
            return (
                "The decomposition is not sound: the local machines complete on "
                f"{format_labels(self.soundness.counterexample)}, which the team's goal rejects."
            )
        if self.soundness.is_sound:
            return "The decomposition is sound: the local machines compose to the team's goal."
        return "The soundness check reached its limit without a counterexample."

    def __str__(self) -> str:
        return "\n".join([*map(str, self.policies.values()), self.describe_soundness()])

    def save(self, path: str | os.PathLike[str]) -> None:
        parts = [policy.to_archive(f"{k}_") for k, policy in enumerate(self.policies.values())]
        is_sound, word = self.soundness
        document = _TeamDocument(
            policies=[local_document for local_document, _ in parts],
            factors=[dfa.to_json() for dfa in self.factors],
            is_sound=is_sound,
            counterexample=None if word is None else [sorted(label) for label in word],
        )
        write_archive(path, "team_policy", document, {**arrays for _, arrays in parts})

    @classmethod
    def load(cls, path: Path) -> Self:
        with read_archive(path, "team_policy", _TeamDocument) as (document, arrays):
            parts, word = enumerate(document["policies"]), document["counterexample"]
            return cls(
                [LocalPolicy.from_archive(part, arrays, f"{k}_") for k, part in parts],
                [Dfa.from_json(dfa) for dfa in document["factors"]],
                Soundness(document["is_sound"], None if word is None else [*map(read_label, word)]),
            )

    def _check_agents(self, observation: Any) -> None:
        if not isinstance(observation, Mapping) or self.policies.keys().isdisjoint(observation):
            raise LarlError(
                f"The observation is {observation!r:.80}, but a team's policy takes a dict with "
                f"the keys {list(self.policies)!r:.80}. For one agent, use run.policies[agent]."
            )
