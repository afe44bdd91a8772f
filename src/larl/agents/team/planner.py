"""Finds a partially ordered plan of subtasks that satisfies a conjunction of DFAs."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, islice, product
from typing import NamedTuple

from larl.agents.team.config import TeamConfig
from larl.agents.team.goals import Factor
from larl.agents.team.navigation import Navigator, Route
from larl.automata import EMPTY, Dfa, Label
from larl.world_models.team import Cause, Condition, LocalWorldModel


class Subtask(NamedTuple):
    names: Label
    """The propositions that complete it, when they hold on one step."""
    cause: Cause
    label: Label
    """`names`, with the other propositions that the cause's states imply."""


@dataclass(frozen=True)
class TeamPlan:
    """`predecessors[k]` are the earlier subtasks that must be complete before subtask k."""

    subtasks: list[Subtask]
    predecessors: list[frozenset[int]]
    routes: list[dict[int, Route]]
    makespan: float

    @property
    def signature(self) -> object:
        """Equal for plans that assign the same subtasks to the same agents, in any order."""
        assignments = Counter((x.names, *(c.agent for c in x.cause)) for x in self.subtasks)
        return frozenset(assignments.items())

    def remove_subtask(self, index: int) -> TeamPlan:
        """The plan without one subtask, whose successors inherit its predecessors."""
        kept = [k for k in range(len(self.subtasks)) if k != index]
        inherited = (x | self.predecessors[index] if index in x else x for x in self.predecessors)
        renumbered = [frozenset(k - (k > index) for k in x if k != index) for x in inherited]
        subtasks, routes = [self.subtasks[k] for k in kept], [self.routes[k] for k in kept]
        return TeamPlan(subtasks, [renumbered[k] for k in kept], routes, self.makespan)


class _Node(NamedTuple):
    factor_states: tuple[str, ...]
    history: Label
    agent_states: tuple[int, ...]
    agent_times: tuple[float, ...]
    factor_times: tuple[float, ...]
    subtasks: tuple[Subtask, ...]


class TeamPlanner:
    """Best-first search over sequences of subtasks, and then branch and bound on the makespan.

    A node holds one state of each factor and of each agent, and only visited nodes exist.
    """

    def __init__(
        self,
        models: Sequence[LocalWorldModel],
        causes: Mapping[str, Sequence[Cause]],
        start_states: Sequence[int],
        config: TeamConfig,
    ) -> None:
        self.causes, self._start_states, self._config = causes, tuple(start_states), config
        self.navigators = [Navigator(model, config.avoidance_cost) for model in models]
        self._plans: dict[tuple[Dfa, ...], TeamPlan | None] = {}
        self.state_labels: list[defaultdict[int, Label]] = [defaultdict(frozenset) for _ in models]
        for name, alternatives in causes.items():
            for first, *others in alternatives:
                for state in first.states if first.is_sufficient and not others else ():
                    self.state_labels[first.agent][state] |= {name}

    def list_subtasks(self, names: Label) -> Iterator[Subtask]:
        """The assignments of agents under which all of `names` hold on one step."""
        options = product(*(self.causes.get(name, ()) for name in sorted(names)))
        for causes in islice(options, self._config.max_conjunctions):
            conditions: dict[int, Condition] = {}
            for new in (*cause for cause in causes):
                old = conditions.get(new.agent, new)
                states, action = old.states & new.states, max(old.action, new.action)
                conditions[new.agent] = Condition(new.agent, states, action)
            if conditions and all(x.states for x in conditions.values()):
                implied = (
                    frozenset.intersection(*(self.state_labels[x.agent][s] for s in x.states))
                    for x in conditions.values()
                )
                yield Subtask(names, tuple(conditions.values()), names.union(*implied))

    def measure_distance(self, cause: Cause, states: Sequence[int], history: Label) -> float:
        return max(
            self.navigators[x.agent].get_distance(states[x.agent], x.states, history) for x in cause
        )

    def build_routes(self, cause: Cause, history: Label, avoided: Label) -> dict[int, Route]:
        routes = {}
        for condition in cause:
            labels = self.state_labels[condition.agent]
            states = frozenset(state for state, label in labels.items() if label & avoided)
            navigator = self.navigators[condition.agent]
            routes[condition.agent] = navigator.build_route(
                condition, history, states, is_joint=len(cause) > 1
            )
        return routes

    def find_plan(self, dfas: tuple[Dfa, ...]) -> TeamPlan | None:
        """Propositions are made simultaneous only if there is no plan without that."""
        if dfas and dfas not in self._plans:
            factors = [Factor(dfa) for dfa in dfas]
            searches = (_PlanSearch(self, factors, self._config, x) for x in (False, True))
            plans = (search.find_plan(self._start_states) for search in searches)
            self._plans[dfas] = next(filter(None, plans), None)
        return self._plans.get(dfas)


class _PlanSearch:
    def __init__(
        self,
        planner: TeamPlanner,
        factors: list[Factor],
        config: TeamConfig,
        use_conjunctions: bool,
    ) -> None:
        self._planner, self._factors, self._config = planner, factors, config
        self._barrier_names = EMPTY.union(*(x.barrier_names for x in planner.navigators))
        names = self._barrier_names.union(*(factor.names for factor in factors))
        conjunctions = {frozenset({name}) for name in names}
        if use_conjunctions:
            conjunctions.update(*(x.list_conjunctions(config.max_conjunctions) for x in factors))
        ordered = sorted(conjunctions, key=lambda label: (len(label), sorted(label)))
        subtasks = [*planner.list_subtasks(label) for label in ordered]
        self._readers = {
            subtask: [k for k, factor in enumerate(factors) if factor.names & subtask.label]
            for subtask in subtasks
        }
        self._distances = [x.compute_distances(task.label for task in subtasks) for x in factors]

    def find_plan(self, start_states: tuple[int, ...]) -> TeamPlan | None:
        initial_states = tuple(factor.dfa.initial for factor in self._factors)
        times = (0.0,) * len(start_states), (0.0,) * len(initial_states)
        root = _Node(initial_states, EMPTY, start_states, *times, ())
        distance = sum(x[state] for x, state in zip(self._distances, initial_states, strict=True))
        queue = [((0.0, distance, 0.0), 0, root)] if distance < math.inf else []
        costs: dict[object, tuple[float, float]] = {}
        best, bound, budget, order = None, math.inf, self._config.max_expansions, count(1)
        while queue and budget:
            (_, distance, makespan), _, node = heapq.heappop(queue)
            if makespan >= bound:
                continue
            if node.subtasks and not distance:
                best, bound = node, makespan
                budget = min(budget, self._config.improvement_expansions)
                continue
            budget -= 1
            for child, change in self._expand_node(node):
                key = child.factor_states, child.history & self._barrier_names
                cost = max(child.agent_times), sum(child.agent_times)
                if cost < costs.get(key, (math.inf, 0.0)):
                    costs[key] = cost
                    priority = len(child.subtasks) + distance + change, distance + change, cost[0]
                    heapq.heappush(queue, (priority, next(order), child))
        return best and self._build_plan(best.subtasks, bound)

    def _expand_node(self, node: _Node) -> Iterator[tuple[_Node, float]]:
        """Each child, with its change of the factors' total distance to acceptance."""
        closed_names = self._barrier_names - node.history
        for subtask, readers in self._readers.items():
            old_states = node.factor_states
            changed = {
                k: state
                for k in readers
                if (state := self._factors[k].get_next_state(old_states[k], subtask.label))
                != old_states[k]
            }
            if not changed and closed_names.isdisjoint(subtask.label):
                continue
            distances = self._distances
            change = sum(distances[k][x] - distances[k][old_states[k]] for k, x in changed.items())
            if change < math.inf and (child := self._apply_subtask(node, subtask, changed)):
                yield child, change

    def _apply_subtask(
        self, node: _Node, subtask: Subtask, changed: Mapping[int, str]
    ) -> _Node | None:
        agent_states, agent_times = list(node.agent_states), list(node.agent_times)
        time = max((node.factor_times[k] + 1 for k in changed), default=1.0)
        for agent, states, *_ in subtask.cause:
            navigator = self._planner.navigators[agent]
            distance = navigator.get_distance(agent_states[agent], states, node.history)
            time = max(time, agent_times[agent] + max(distance, 1))
            agent_states[agent] = -1 if states <= navigator.model.exits else min(states)
        if time == math.inf:
            return None
        for condition in subtask.cause:
            agent_times[condition.agent] = time
        factor_states, factor_times = list(node.factor_states), list(node.factor_times)
        for index, state in changed.items():
            factor_states[index], factor_times[index] = state, time
        return _Node(
            tuple(factor_states), node.history | subtask.label, tuple(agent_states),
            tuple(agent_times), tuple(factor_times), (*node.subtasks, subtask),
        )  # fmt: skip

    def _build_plan(self, subtasks: Sequence[Subtask], makespan: float) -> TeamPlan:
        """Orders two subtasks only if they share an agent or do not commute in some factor."""
        harmful = frozenset(
            name
            for factor, distances in zip(self._factors, self._distances, strict=True)
            for name in factor.names
            for state, distance in distances.items()
            if distances[factor.get_next_state(state, frozenset({name}))] > distance > 0
        )
        predecessors, routes, history = [], [], EMPTY
        for index, subtask in enumerate(subtasks):
            earlier = (k for k in range(index) if self._are_dependent(subtasks[k], subtask))
            predecessors.append(frozenset(earlier))
            routes.append(self._planner.build_routes(subtask.cause, history, harmful))
            history |= subtask.label
        return TeamPlan(list(subtasks), predecessors, routes, makespan)

    def _are_dependent(self, first: Subtask, second: Subtask) -> bool:
        shares_agent = {x.agent for x in first.cause} & {x.agent for x in second.cause}
        factors = (self._factors[k] for k in {*self._readers[first]} & {*self._readers[second]})
        return bool(shares_agent or first.names & second.names) or not all(
            factor.are_independent(first.label, second.label) for factor in factors
        )
