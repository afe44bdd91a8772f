"""Learns which agents cause each proposition, and in which of their states."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from larl.data.team_dataset import TeamStep
from larl.world_models.team.config import TeamModelConfig


class Condition(NamedTuple):
    agent: int
    states: frozenset[int]
    action: int = -1
    """What the agent does in one of `states` to make the proposition hold, or -1 if unknown."""
    is_sufficient: bool = False
    """Whether the proposition holds whenever the agent arrives in one of `states`."""


type Cause = tuple[Condition, ...]
"""A conjunction with one condition for each agent involved."""


class CauseLearner:
    """The first of these that applies explains a proposition.

    1. Agents whose own info reports it, and whose arrival in some states predicts it.
    2. The agents that were in the same state on all its steps (Valiant's elimination algorithm).
    3. Any agent's states in which arrival has repeatedly predicted it.
    """

    def __init__(self, agent_count: int, config: TeamModelConfig) -> None:
        self._config = config
        self._agents = range(agent_count)
        self._arrivals: list[Counter[int]] = [Counter() for _ in self._agents]
        self._steps: defaultdict[str, list[TeamStep]] = defaultdict(list)
        self._reported: defaultdict[str, dict[int, Counter[tuple[int, int, int]]]] = defaultdict(
            lambda: defaultdict(Counter)
        )

    @property
    def name_count(self) -> int:
        return len(self._steps)

    def add_step(self, step: TeamStep) -> None:
        for arrivals, old, new in zip(self._arrivals, step.states, step.next_states, strict=True):
            arrivals[new] += old != new
        for name in step.label:
            self._steps[name].append(step)
        for name, agent in step.reporters.items():
            self._reported[name][agent][_get_transition(step, agent)] += 1

    def fit_causes(self) -> dict[str, list[Cause]]:
        """The alternative causes of each proposition that has any."""
        causes = {name: self._fit_name(name) for name in sorted(self._steps)}
        return {name: alternatives for name, alternatives in causes.items() if alternatives}

    def _fit_name(self, name: str) -> list[Cause]:
        reported = self._reported.get(name, {})
        conditions = [self._fit_sufficient_states(*pair, 1) for pair in reported.items()]
        if any(conditions):
            return [(condition,) for condition in conditions if condition]
        steps = self._steps[name]
        transitions = [Counter(_get_transition(x, agent) for x in steps) for agent in self._agents]
        constant = [
            x for x in map(self._fit_constant_state, self._agents, transitions, strict=True) if x
        ]
        if sufficient := tuple(x for x in constant if x.is_sufficient):
            return [sufficient]
        if constant:
            return [tuple(constant)]
        conditions = [
            self._fit_sufficient_states(agent, counts, self._config.min_arrivals)
            for agent, counts in enumerate(transitions)
        ]
        return [(condition,) for condition in conditions if condition]

    def _fit_sufficient_states(
        self, agent: int, transitions: Counter[tuple[int, int, int]], min_arrivals: int
    ) -> Condition | None:
        hits: Counter[int] = Counter()
        for (state, _, next_state), count in transitions.items():
            hits[next_state] += count * (state != next_state and next_state >= 0)
        precision, arrivals = self._config.min_precision, self._arrivals[agent]
        states = [x for x, n in hits.items() if n >= max(min_arrivals, precision * arrivals[x])]
        if not states:
            return None
        return Condition(agent, frozenset(states), _find_action(transitions, states), True)

    def _fit_constant_state(
        self, agent: int, transitions: Counter[tuple[int, int, int]]
    ) -> Condition | None:
        sources, _, targets = map(set, zip(*transitions, strict=True))
        if len(targets) == 1 and (condition := self._fit_sufficient_states(agent, transitions, 1)):
            return condition
        for states in sources, targets:
            if len(states) == 1 and min(states) >= 0:
                return Condition(agent, frozenset(states), _find_action(transitions, [*states]))
        return None


def _get_transition(step: TeamStep, agent: int) -> tuple[int, int, int]:
    return step.states[agent], step.actions[agent], step.next_states[agent]


def _find_action(transitions: Counter[tuple[int, int, int]], states: Sequence[int]) -> int:
    """The commonest action in `states`, preferring those that stayed there."""
    candidates = [(old == new, n, x) for (old, x, new), n in transitions.items() if old in states]
    return max(candidates, default=(False, 0, -1))[2]
