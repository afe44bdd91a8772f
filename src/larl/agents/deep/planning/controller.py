"""Reaches subgoals by planning on the learned model."""

import itertools
import math
from collections.abc import Collection, Generator, Hashable, Iterator
from functools import partial

import numpy as np

from larl.agents.deep.encoding import NetworkAction
from larl.agents.deep.planning.config import PlanningConfig
from larl.agents.deep.planning.trainer import ModelTrainer
from larl.automata import Dfa, Label
from larl.exploration import EpisodeTracker, SubgoalController
from larl.world_models.neural.novelty import NoveltyMap
from larl.world_models.neural.objectives import (
    Objective,
    Tabulator,
    tabulate_dfa,
    tabulate_machine,
    tabulate_subgoal,
)
from larl.world_models.neural.planner import Planner
from larl.world_models.neural.transitions import Floats
from larl.world_models.neural.values import GraphValues, ValueFunction

type Actions = Generator[NetworkAction, None, bool]


class PlanningController(SubgoalController[NetworkAction]):
    """The product state of `episode` must be the machine state, without context flags."""

    def __init__(
        self,
        trainer: ModelTrainer,
        episode: EpisodeTracker,
        gamma: float,
        rng: np.random.Generator,
        config: PlanningConfig,
    ) -> None:
        self._trainer, self._episode, self._gamma = trainer, episode, gamma
        self._rng, self._config = rng, config
        self._planner: Planner | None = None
        self._values: dict[Hashable, ValueFunction] = {}
        self._novelty: NoveltyMap | None = None

    def reach_labels(self, labels: Collection[Label], avoid_others: bool = False) -> Actions:
        """Go to the nearest of `labels`, avoiding those that the hypothesis terminates on."""
        episode, discount = self._episode, self._config.detour_discount if avoid_others else 1
        forbidden = self._list_terminal_labels().difference(labels)
        goals = [
            ((label, forbidden, discount), partial(tabulate_subgoal, label, forbidden, discount))
            for label in labels
        ]
        if self._trainer.planner and goals:
            goal = max(goals, key=lambda x: self._estimate_value(x[0], x[1], episode.state, 0))
            for action in self._follow_goal(*goal, 0):
                yield action
                if episode.labels[-1] in labels:
                    return True
        return False

    def follow_dfa(self, dfa: Dfa, state: int = 0) -> Actions:
        alphabet, episode = self._trainer.dataset.alphabet, self._episode
        table = dfa.table(alphabet)
        while self._trainer.planner:
            for action in self._follow_goal(dfa, self._tabulate_advice(dfa), state):
                yield action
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
        start = self._episode.initial_state if state is None else self._episode.state
        return bool(self._trainer.planner) and (
            self._estimate_value(dfa, self._tabulate_advice(dfa), start, state or 0) > 0
        )

    def follow_policy(self) -> Iterator[NetworkAction]:
        episode, machine = self._episode, self._trainer.machine
        tabulate = partial(tabulate_machine, machine)
        # Without a goal there is no progress to measure.
        stall_steps = self._config.stall_steps if episode.has_goal else math.inf
        while self._trainer.planner:
            state = episode.product_state
            for action in self._follow_goal(machine, tabulate, state, stall_steps):
                yield action
                if episode.product_state != state:
                    break
            else:
                return

    def sample_actions(self, rng: np.random.Generator) -> Iterator[NetworkAction]:
        """Temporally extended exploration: each action for a zeta-distributed number of steps."""
        while True:
            repeat_count = min(int(rng.zipf(2)), self._config.max_repeat_steps)
            yield from itertools.repeat(self._trainer.codec.sample_action(rng), repeat_count)

    def explore_frontier(self) -> Iterator[NetworkAction]:
        """Go to a node with a novel edge, take that edge, and continue at random."""
        planner, config = self._get_planner(), self._config
        if planner and (graph := planner.graph):
            states = self._trainer.encoders.read_states()
            self._novelty = novelty = self._novelty or NoveltyMap(graph, states)
            novelty.update_visits(states)
            tabulate = partial(tabulate_subgoal, None, self._list_terminal_labels(), 1)
            objective = Objective(planner.model, tabulate, self._gamma)
            values = self._values[novelty] = GraphValues(objective, graph, novelty.rewards)
            is_target = novelty.rewards >= config.arrival_fraction * values.node_values[:, 0]
            actions = self._follow_goal(novelty, tabulate, 0, config.random_steps)
            while self._trainer.planner is planner:
                nodes = graph.find_neighbors(self._read_history()[1])[0]
                if is_target[nodes].any():
                    action = novelty.take_edge(nodes[is_target[nodes].argmax()])
                    yield from [self._decode_action(action)] * planner.model.config.stride
                    break
                if (next_action := next(actions, None)) is None:
                    break
                yield next_action
        step_count = config.frontier_random_steps if self._novelty else config.random_steps
        yield from itertools.islice(self.sample_actions(self._rng), step_count)

    def _follow_goal(
        self, key: Hashable, tabulate: Tabulator, state: int, stall_steps: float | None = None
    ) -> Iterator[NetworkAction]:
        """Replan on every step, in one automaton state, until the plans stop improving."""
        plan, best_score, idle_count = None, -math.inf, 0
        while idle_count < (stall_steps or self._config.stall_steps):
            values = self._get_values(key, tabulate)
            assert self._planner is not None
            history = self._read_history()
            plan, score = self._planner.improve_plan(plan, history, state, values, self._rng)
            if score == 0 and best_score <= 0:
                return
            best_score, idle_count = (
                (score, 0) if score > best_score else (best_score, idle_count + 1)
            )
            yield self._decode_action(plan[0])
        self._trainer.has_failed_plan = True

    def _get_planner(self) -> Planner | None:
        if self._planner is not self._trainer.planner:
            self._planner, self._values, self._novelty = self._trainer.planner, {}, None
        return self._planner

    def _get_values(self, key: Hashable, tabulate: Tabulator) -> ValueFunction:
        planner = self._get_planner()
        assert planner is not None
        if (values := self._values.get(key)) is None:
            has_baseline = key is self._trainer.machine
            values = self._values[key] = planner.build_values(tabulate, self._gamma, has_baseline)
        return values

    def _estimate_value(
        self, key: Hashable, tabulate: Tabulator, observation: int, state: int
    ) -> float:
        values = self._get_values(key, tabulate)
        vector = self._trainer.encoders.read_states()[observation]
        action = np.zeros((1, values.objective.model.action_size), np.float32)
        return float(values.estimate_values(vector[None], action)[0, state])

    def _read_history(self) -> tuple[Floats, Floats]:
        episode, states = self._episode, self._trainer.encoders.read_states()
        previous = self._trainer.dataset.state.array[-1] if episode.symbols else episode.state
        return states[previous], states[episode.state]

    def _list_terminal_labels(self) -> frozenset[Label]:
        return frozenset(filter(self._episode.predicts_termination, self._episode.alphabet))

    def _tabulate_advice(self, dfa: Dfa) -> Tabulator:
        return partial(tabulate_dfa, dfa, self._config.advice_detour_discount)

    def _decode_action(self, vector: Floats) -> NetworkAction:
        return int(vector.argmax()) if self._trainer.codec.discrete_actions else vector
