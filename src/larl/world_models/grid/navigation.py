"""Plans on the map of the current episode, executes the plan, and plans again when it fails."""

import math
import zlib
from collections import deque
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from larl.automata import Label
from larl.world_models.grid.cells import UNKNOWN
from larl.world_models.grid.dynamics import GridDynamics
from larl.world_models.grid.flags import advance_flags
from larl.world_models.grid.geometry import rotate_offset
from larl.world_models.grid.goals import CompiledGoal, Goal, LabelSet
from larl.world_models.grid.kernels import hash_context, hash_pose, search_plan
from larl.world_models.grid.model import GridWorldModel
from larl.world_models.grid.novelty import KeySet
from larl.world_models.grid.program import RuleCompiler
from larl.world_models.grid.search_types import NODE, Key, Objective, Records, SearchQuery
from larl.world_models.grid.tracking import LocalStep, MapTracker


@dataclass(frozen=True)
class PlannerConfig:
    """Surcharges are in steps, and are listed in the order of `Objective`."""

    greedy_surcharges: tuple[float, ...] = 0, 90, 100, 400, 410, 420, 440, math.inf
    exploring_surcharges: tuple[float, ...] = 0, 0, 8, 0, 4, 16, 30, math.inf
    subgoal_surcharges: tuple[float, ...] = 0, 90, 104, 100, 104, 116, 130, math.inf
    max_risk_cost: float = 30
    """In training, an experiment that is predicted to terminate costs at most this much more."""
    radius_weight: float = 0.25
    """Favors frontiers near the start. A straight line would never cover a torus."""
    edge_steps: int = 10
    """The assumed steps for each transition of an automaton."""
    max_width: int = 2
    max_nodes: int = 100_000
    lookahead_nodes: int = 1_000
    """Nodes searched for a reward once a frontier is in reach, unless a new kind of cell shows."""
    wide_nodes_per_step: int = 150
    """In training, the budget for wide searches that find nothing."""
    min_retry_steps: int = 16
    """After a wide search fails, the steps before the next on the same map. It doubles."""
    noisy_failure_limit: int = 4
    """Where actions slip, the failures of a step before it is avoided. Otherwise one suffices."""


class _PlanStep(NamedTuple):
    before: tuple[int, ...]
    action: int
    target: int
    after: tuple[int, ...]


class Navigator:
    """One episode at a time. `is_training` lets experiments risk the episode."""

    def __init__(
        self, model: GridWorldModel, gamma: float, config: PlannerConfig, is_training: bool
    ) -> None:
        self.model, self._gamma, self._config = model, gamma, config
        self._is_training = is_training
        self.objective = Objective.NONE
        """That of the latest plan."""
        self.search_count = self.expanded_count = 0
        self._node_budget = config.max_nodes
        self._dynamics: GridDynamics | None = None
        self._goal: CompiledGoal | None = None
        self._history_keys = KeySet()
        self._plan: deque[_PlanStep] = deque()
        self._frontier: int | None = None
        self._executed: tuple[_PlanStep, int, int, bool] | None = None
        self._tried_keys, self._blocked_keys = KeySet(), KeySet()

    @cached_property
    def _nodes(self) -> Records:
        return np.empty(4 * self._config.max_nodes, NODE)

    def begin_episode(self, observation: Any) -> None:
        self.tracker = MapTracker(self.model.require_dynamics().geometry, observation)
        self._labels: list[Label] = []
        self._names: set[str] = set()
        self._history_salt = self._code_count = 0
        self.refuted_action: int | None = None
        """An action whose terminal reward failed. It is not tried on a cell that a step changes."""
        self._failed_search: tuple[object, int, int] = None, 0, 0
        if not self._is_training:
            self._history_keys = KeySet()
        self._forget_plans()
        self._synchronize_rules()

    def observe_step(self, action: int, observation: Any, label: Label) -> None:
        self._node_budget += self._config.wide_nodes_per_step
        pose_hash = hash_pose(*self.tracker.state.pose)
        step = self.tracker.track_step(action, observation)
        context = step.action, step.target, step.own
        self._history_keys.add_key(hash_context(Key.HISTORY.value, *context, self._history_salt))
        self._tried_keys.add_key(hash_context(Key.TRIED.value, *context, step.flags))
        self.observe_label(label)
        if self._plan and self._plan[0].action == action:
            has_effect = step.moved or step.next_own != step.own or step.next_target != step.target
            self._executed = self._plan.popleft(), step.flags, pose_hash, bool(has_effect)
        else:
            self._plan.clear()
        if self.refuted_action is not None and step.next_target not in (UNKNOWN, step.target):
            self._block_changed_cell(self.refuted_action, step)
        self._synchronize_rules()

    def observe_label(self, label: Label) -> None:
        """Call it directly only for a label that comes with the reset, before any action."""
        assert self._dynamics is not None
        self._labels.append(label)
        if not label <= self._names:
            self._names |= label
            self._history_salt = zlib.crc32(" ".join(sorted(self._names)).encode())
        state = self.tracker.state
        state.flags = advance_flags(self._dynamics.flags, state.flags, [label])

    def choose_action(self, goal: Goal, machine_state: str, subgoal_state: int = 0) -> int | None:
        """The next action toward `goal`, or None if nothing is left to try."""
        assert self._dynamics is not None
        if self._goal is None or self._goal.goal is not goal:
            self._goal = CompiledGoal(
                goal, self._dynamics, self._rules, self._gamma, self._config.edge_steps
            )
            self._plan.clear()
            self._executed, self._code_count = None, 0
        state = self.tracker.state
        goal_state = self._goal.encode_state(machine_state, subgoal_state, state.flags)
        start = *state.pose, state.own, goal_state
        self._count_failure(start)
        if not self._is_plan_valid(start):
            self._make_plan(self._goal, start)
        return self._plan[0].action if self._plan else None

    def _block_changed_cell(self, action: int, step: LocalStep) -> None:
        """From every side, so that an object which was put down is not picked up again."""
        state = self.tracker.state
        position = state.locate_offset(state.geometry.targets[step.action])
        for heading in range(4):
            offset = rotate_offset(*state.geometry.targets[action], heading)
            row, column = (np.subtract(position, offset) % state.cells.shape).tolist()
            context = action, step.next_target, step.next_own, hash_pose(row, column, heading)
            self._blocked_keys.add_key(hash_context(Key.FAILED.value, *context))
        self._plan.clear()

    def _forget_plans(self) -> None:
        self._plan, self._executed = deque(), None
        self._tried_keys, self._blocked_keys = KeySet(), KeySet()

    def _synchronize_rules(self) -> None:
        dynamics = self.model.require_dynamics()
        if dynamics is not self._dynamics:
            self._dynamics = dynamics
            self._rules = RuleCompiler(dynamics, self.model.config.certain_probability)
            self._goal = None
            self.tracker.state.flags = advance_flags(dynamics.flags, 0, self._labels)
            self._failure_limit = self._config.noisy_failure_limit if dynamics.has_slip else 1
            self._forget_plans()

    def _count_failure(self, start: tuple[int, ...]) -> None:
        """Avoid a step that keeps failing: anywhere if it had no effect, or else at its pose."""
        if self._executed is None:
            return
        (step, flags, pose_hash, has_effect), self._executed = self._executed, None
        is_last = not self._plan
        if is_last and self.objective == Objective.REWARD and self._goal is not None:
            table, state = self._goal.get_table(0), step.before[-1]
            # The episode went on, though every reward from here was to end it.
            is_failure = start != step.after or table.ends[state][table.reward[state] > 0].any()
        elif is_last and self.objective != Objective.PROGRESS:
            is_failure = self.objective == Objective.FRONTIER and not has_effect
        else:
            is_failure = start != step.after or (not has_effect and step.before == step.after)
        if is_failure:
            is_general = not (has_effect or is_last)
            context = step.action, step.target, step.before[3]
            key = hash_context(Key.FAILED.value, *context, flags if is_general else pose_hash)
            self._blocked_keys.add_key(key, 1 / self._failure_limit)

    def _is_plan_valid(self, start: tuple[int, ...]) -> bool:
        if not self._plan or len(self.tracker.visible_codes) != self._code_count:
            return False
        state, step = self.tracker.state, self._plan[0]
        if self._frontier is not None and state.cells.flat[self._frontier] != UNKNOWN:
            return False
        target = state.get_cell(state.geometry.targets[step.action])
        return step.before == start and step.target in (target, UNKNOWN)

    def _make_plan(self, goal: CompiledGoal, start: tuple[int, ...]) -> None:
        config, cells = self._config, self.tracker.state.cells
        if goal.goal.subgoal is not None:
            surcharges = config.subgoal_surcharges
        elif goal.goal.seeks_reward:
            surcharges = config.greedy_surcharges
        else:
            surcharges = config.exploring_surcharges
        code_count = len(self.tracker.visible_codes)
        # Strategies ask for many labels that a layout lacks, so those searches stay small.
        is_optional = isinstance(goal.goal.subgoal, LabelSet)
        is_promising = code_count != self._code_count or self.objective == Objective.REWARD
        max_nodes = config.lookahead_nodes if is_optional else config.max_nodes
        self._code_count = code_count
        knowledge = int((cells != UNKNOWN).sum()), code_count, start[-1], goal
        failed_knowledge, failed_step, retry_steps = self._failed_search
        is_retry = knowledge == failed_knowledge
        # On a map that had no reward or frontier a moment ago, any experiment will do.
        is_backing_off = is_retry and len(self._labels) < failed_step + retry_steps
        frontier_surcharge = float(surcharges[Objective.FRONTIER])
        query = SearchQuery(
            cells, start, 0, np.array(surcharges, np.float64),
            float(config.max_risk_cost) if self._is_training else math.inf, config.radius_weight,
            max_nodes, max_nodes if is_promising and not is_backing_off else config.lookahead_nodes,
            float(surcharges[Objective.NEW_HISTORY]) if is_backing_off else frontier_surcharge,
            self.model.coverage.keys, self._history_keys.keys, self._tried_keys.keys,
            self._blocked_keys.keys, self._history_salt,
        )  # fmt: skip
        self._run_search(goal, query)
        if is_optional or is_backing_off or surcharges[self.objective] <= frontier_surcharge:
            return
        # Only a reward, a frontier or as cheap an experiment is worth a wide search.
        narrow = self.objective, self._plan, self._frontier
        costs = np.where(query.surcharges <= frontier_surcharge, query.surcharges, math.inf)
        for width in range(1, config.max_width + 1):
            limit = min(max_nodes, self._node_budget) if self._is_training else max_nodes
            first_count = self.expanded_count
            if self._run_search(
                goal, query._replace(width=width, surcharges=costs, max_nodes=limit)
            ):
                return
            self._node_budget -= self.expanded_count - first_count
            if self.expanded_count - first_count >= limit:
                break
        self.objective, self._plan, self._frontier = narrow
        retry_steps = 2 * retry_steps if is_retry else config.min_retry_steps
        self._failed_search = knowledge, len(self._labels), retry_steps

    def _run_search(self, goal: CompiledGoal, query: SearchQuery) -> bool:
        self.search_count += 1
        nodes = self._nodes
        while True:
            table = goal.get_table(query.start[-1])
            objective, index, count, missing = search_plan(self._rules.program, table, query, nodes)
            self.expanded_count += count
            if missing < 0:
                break
            goal.add_label_masks([missing])
        self.objective, self._plan = Objective(objective), deque()
        is_unknown = index and nodes["target"][index] == UNKNOWN
        self._frontier = int(nodes["position"][index]) if is_unknown else None
        while index:
            *after, index, action, target = nodes[index].item()[:8]
            self._plan.appendleft(_PlanStep(nodes[index].item()[:5], action, target, tuple(after)))
        return bool(self._plan)
