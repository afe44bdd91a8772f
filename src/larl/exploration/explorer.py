"""Runs the exploration strategies on one controller: the part that all agents share."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from larl.automata import Dfa, Label
from larl.exploration.advice import AdviceFollower, AdviceRepeater
from larl.exploration.config import ExplorationConfig
from larl.exploration.conformance import ConformanceTester
from larl.exploration.episode import EpisodeTracker
from larl.exploration.hypothesis_test import HypothesisTest
from larl.exploration.label_search import LabelTour, RandomWord
from larl.exploration.membership_queries import MembershipQueryRunner
from larl.exploration.protocols import ExplorationStrategy, SubgoalController
from larl.exploration.rollouts import EpsilonGreedyRollout, GreedyRollout, RandomWalk
from larl.exploration.scheduler import StrategyScheduler
from larl.exploration.transition_cover import TransitionCover
from larl.formatting import format_count


class Explorer[A]:
    """`extra_strategies` preempt all but the advice. `update_model` runs before each strategy."""

    def __init__(
        self,
        controller: SubgoalController[A],
        episode: EpisodeTracker,
        config: ExplorationConfig,
        rng: np.random.Generator,
        extra_strategies: Sequence[ExplorationStrategy[A]] = (),
        update_model: Callable[[], None] = lambda: None,
    ) -> None:
        self._episode, self._update_model = episode, update_model
        self._random_actions = controller.sample_actions(rng)
        self.advice = AdviceFollower(controller, config, *rng.spawn(1))
        self.queries = MembershipQueryRunner(
            controller, config, rng.spawn(1)[0], self.advice.get_accepted_words
        )
        self.conformance = ConformanceTester(controller, config, rng.spawn(1)[0], episode.dataset)
        cover = TransitionCover(controller, config, rng.spawn(1)[0], episode.dataset)
        background = RandomWord, GreedyRollout, EpsilonGreedyRollout, RandomWalk
        strategies: list[ExplorationStrategy[A]] = [
            self.advice,
            LabelTour(controller, config, *rng.spawn(1)),
            *extra_strategies,
            AdviceRepeater[A](self.advice),
            self.queries,
            cover,
            self.conformance,
            *(strategy(controller, config, *rng.spawn(1)) for strategy in background),
        ]
        self._strategies = [x for x in strategies if type(x).__name__ not in config.disabled]
        self._scheduler = StrategyScheduler(self._strategies, controller, config)
        self._actions: Iterator[A | None] | None = None
        self._best_rewards: dict[Label, float] = {}

    def begin_episode(self, state: int) -> A:
        self._update_model()
        for strategy in self._strategies:
            strategy.observe_episode(self._episode)
        self._episode.begin_episode(state)
        self._actions = self._actions or self._run_strategies()
        action = next(self._actions)
        return next(self._random_actions) if action is None else action

    def observe_step(self, state: int, symbol: int, reward: float, is_last: bool) -> A | None:
        """The next action, or None to end the episode."""
        self._episode.add_step(state, symbol, reward)
        if is_last or self._actions is None or (reward > 0 and self._is_record_reward(reward)):
            self._actions = action = None
        else:
            action = next(self._actions)
        if action is None:
            self.advice.report_unrewarded(self._episode)
        return action

    def has_tested_hypothesis(self) -> bool:
        """Whether the membership queries and the test suites are finished."""
        tests = (x for x in self._strategies if isinstance(x, HypothesisTest))
        is_tested = all(test.is_complete(self._episode) for test in tests)
        return is_tested and not self.queries.has_pending_queries(self._episode)

    def describe_tests(self) -> str:
        """What the conformance test has executed, for a run's verdict."""
        tester = self.conformance
        tester.is_complete(self._episode)
        if not tester.word_count:
            return ""
        return (
            f"The conformance test executed {tester.executed_count:,} of the {tester.word_count:,} "
            f"words of {format_count(tester.depth, 'observed label')} that start in its states. "
            "A longer word could still have a higher reward."
        )

    def cancel_strategy(self) -> None:
        """For when the labels that the running strategy holds have become invalid."""
        self._actions = None

    def pop_unrewarded_advice(self) -> Sequence[tuple[Dfa, Sequence[Label]]]:
        unrewarded, self.advice.unrewarded = self.advice.unrewarded, []
        return unrewarded

    def _run_strategies(self) -> Iterator[A | None]:
        while True:
            self._update_model()
            yield from self._scheduler.run_next_strategy(self._episode)

    def _is_record_reward(self, reward: float) -> bool:
        """Such a reward refutes the hypothesis, which is revised only between episodes."""
        label = self._episode.labels[-1]
        if label and reward > 2 * self._best_rewards.get(label, 0):
            self._best_rewards[label] = reward
            return True
        return False
