"""Training loops that relabel the dataset, and rebuild the agent and the hypothesis from it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from larl.agents.agent import Agent, Transition
from larl.agents.policy import Policy, TabularPolicy
from larl.automata import ZERO_MACHINE, Dfa, RewardMachine
from larl.data.dataset import TransitionDataset
from larl.data.detections import (
    FilteringReader,
    describe_detection,
    has_varying_labels,
    store_detections,
)
from larl.data.expression_functions import LIMITS
from larl.data.expressions import LabelExpressions
from larl.data.labeling import LabelReader
from larl.errors import LarlError
from larl.events import Notify
from larl.inference.hypothesis import HypothesisManager, KnownMachine
from larl.labeling.config import LabelConfig
from larl.labeling.relevance import PropositionSelector
from larl.training.loop import TrainingLoop
from larl.training.prior_knowledge import PriorKnowledge
from larl.training.result import RunResult
from larl.training.schedule import TrainingSchedule
from larl.training.settings import Settings
lazy from larl.labeling.detections import DetectionFilter
lazy from larl.labeling.learner import LabelLearner
lazy from larl.labeling.proposals import propose_predicates
lazy from larl.labeling.transitions import TransitionCache
lazy from larl.labeling.writer import get_docstring
lazy from larl.world_models.grid import find_grid

type LearnerFactory = Callable[[], tuple[Agent, HypothesisManager | KnownMachine]]


def add_relabeling(
    loop: TrainingLoop,
    build_learners: LearnerFactory,
    notify: Notify,
    settings: Settings,
    knowledge: PriorKnowledge,
    saved: RunResult | None,
) -> TrainingLoop:
    """The loop for the run's kind of labels, with the parts of `loop`."""
    parts = loop.adapter, loop.agent, loop.advisor, loop.hypotheses, build_learners, notify
    dataset, can_relabel = (
        loop.adapter.dataset,
        settings.method == "plan" and not settings.world_model,
    )
    if settings.auto_labels:
        is_fixed = knowledge.machine is not None or settings.world_model
        if settings.method not in ("plan", "deep") or is_fixed:
            raise LarlError(
                'labels="auto" needs method="plan" or "deep", and no machine or world_model, whose '
                "propositions are fixed. Otherwise give labels as a dict of expressions."
            )
        initial = getattr(saved and saved.labels, "expressions", settings.label_expressions)
        docstring = get_docstring(loop.adapter.env)
        learner = LabelLearner(
            dataset, initial or {}, loop.advisor, docstring, settings.seed, LabelConfig()
        )
        return AutoLabelLoop(*parts, learner)
    # Only a tabular policy holds a filter, and only rewards can show that one is wrong.
    if not can_relabel or knowledge.machine is ZERO_MACHINE or find_grid(dataset.observation_space):
        return loop
    return DetectionLoop(
        *parts, settings.seed, getattr(saved and saved.policy, "label_filter", None)
    )


@dataclass
class RelabelingLoop(TrainingLoop):
    build_learners: LearnerFactory
    notify: Notify

    def _relabel_dataset(self, relabel: Callable[[], None], schedule: TrainingSchedule) -> None:
        """The old policy tells a new planning agent which kind of world model was selected."""
        is_generalizing = getattr(self.agent, "world_model_kind", None) in ("grid", "factored")
        policy = self.agent.get_policy() if is_generalizing else None
        relabel()
        self.agent, self.hypotheses = self.build_learners()
        if policy is not None:
            self.agent.restore_policy(policy)
        self._review_episodes()
        self.agent.set_hypothesis(self.hypotheses.machine, self.advisor.active)
        schedule.record_change()

    def _report_labels(self, title: str, labels: LabelExpressions | None) -> None:
        expressions = labels.expressions if labels else {}
        message = f"{title}:\n{labels}" if expressions else f"{title}: none."
        self.notify("labels", message, expressions=expressions)


@dataclass
class _ActorAgent:
    """Runs one episode of an actor, and reports its steps to `agent`."""

    actor: Callable[[int], Iterator[Any]]
    default_action: Any
    agent: Agent
    dataset: TransitionDataset

    def begin_episode(self, state: int) -> Any:
        self._actions = self.actor(state)
        return next(self._actions, self.default_action)

    def observe_step(
        self, state: int, symbol: int, reward: float, terminated: bool, last: bool
    ) -> Any:
        dataset = self.dataset
        source, action = dataset.state.array.item(-1), dataset.action.array.item(-1)
        is_first = dataset.steps == dataset.finished_steps + 1
        self.agent.learn_transition(
            Transition(source, action, state, symbol, reward, terminated, is_first)
        )
        return None if last else next(self._actions, None)


@dataclass
class AutoLabelLoop(RelabelingLoop):
    learner: LabelLearner

    def run_training(self, schedule: TrainingSchedule) -> None:
        self.adapter.label_reader = LabelReader(self.learner.labels)
        self.adapter.learns_labels = True
        if self.learner.needs_samples and not schedule.is_finished:
            self.agent.set_hypothesis(self.hypotheses.machine, ())
            self._run_episode(schedule)
        super().run_training(schedule)

    def _run_episode(self, schedule: TrainingSchedule) -> None:
        learner = self.learner
        actor = learner.select_actor(self.agent.get_policy, self.hypotheses.machine)
        arguments = learner.default_action, self.agent, self.adapter.dataset
        self._run_actor(self.agent if actor is None else _ActorAgent(actor, *arguments), schedule)
        learner.geometry = getattr(self.agent, "grid_geometry", None)
        is_final = schedule.is_finished and not schedule.has_converged
        if (expressions := learner.propose_labels(self.hypotheses.machine, is_final)) is not None:
            self._report_labels("New labels", LabelExpressions(expressions))
            self._relabel_dataset(partial(learner.apply_labels, expressions), schedule)
            self.adapter.label_reader = LabelReader(learner.labels)
        schedule.has_converged &= learner.is_verified


@dataclass
class DetectionLoop(RelabelingLoop):
    """For given labels. It is the plain loop until they turn out to be noisy or probabilities."""

    seed: int
    label_filter: LabelExpressions | None
    config: LabelConfig = field(default_factory=LabelConfig)
    _filter: DetectionFilter | None = None

    def run_training(self, schedule: TrainingSchedule) -> None:
        self._next_review_step = 0.0
        if self.label_filter is not None:
            self._start_filter()
        self._selector = PropositionSelector(self.adapter.dataset)
        self._review_propositions(schedule)
        super().run_training(schedule)
        self._propose_labels()

    def get_policy(self) -> Policy:
        policy = super().get_policy()
        if isinstance(policy, TabularPolicy) and self._filter is not None:
            policy.label_filter = self._filter.calibrate_filter(self.label_filter, policy.memory[0])
        return policy

    def _run_episode(self, schedule: TrainingSchedule) -> None:
        super()._run_episode(schedule)
        self._review_propositions(schedule)
        dataset, config = self.adapter.dataset, self.config
        if dataset.steps < self._next_review_step or dataset.projection:
            return
        if self._filter is None and self._has_uncertain_labels():
            self._start_filter()
        growth = config.noise_review_growth if self.label_filter else config.search_growth
        self._next_review_step = growth * dataset.steps
        if self._filter is not None:
            self._update_filter(self._filter, schedule)

    def _review_propositions(self, schedule: TrainingSchedule) -> None:
        selector, dataset, advisor = self._selector, self.adapter.dataset, self.advisor
        if self.label_filter or self.collector:
            self.max_alphabet_size = math.inf
            return
        if selector.is_review_due(schedule.has_converged):
            automata: list[Dfa | RewardMachine] = [*advisor.active, *advisor.refuted]
            automata += [self.hypotheses.machine] * isinstance(self.hypotheses, KnownMachine)
            required = frozenset[str]().union(*(automaton.names for automaton in automata))
            names = selector.revise_names(required, self._has_explained_rewards())
            if names != selector.names:
                self._filter, self.adapter.learns_labels = None, True
                self._relabel_dataset(partial(dataset.project_labels, names), schedule)
            selector.schedule_review()
        self.max_alphabet_size = selector.max_alphabet_size

    def _has_explained_rewards(self) -> bool:
        kinds = {finding["kind"] for finding in self.hypotheses.findings}
        return kinds.isdisjoint(("noise", "entangled", "unsettled"))

    def _has_uncertain_labels(self) -> bool:
        dataset = self.adapter.dataset
        return (
            (self.adapter.label_reader.has_probabilities or has_varying_labels(dataset))
            and 2 * len(dataset.alphabet) < dataset.steps
            and len({*label for label in dataset.alphabet}) <= LIMITS.max_names
            and dataset.has_raw_observations
        )

    def _start_filter(self) -> None:
        adapter = self.adapter
        store_detections(adapter.dataset)
        adapter.learns_labels = True
        adapter.label_reader = self._reader = FilteringReader(adapter.label_reader.function)
        self._reader.label_filter = self.label_filter
        self._filter = DetectionFilter(adapter.dataset, self.seed, self.config)

    def _update_filter(self, learner: DetectionFilter, schedule: TrainingSchedule) -> None:
        old, new = self.label_filter, learner.fit_filter()
        if (old and old.expressions) == (new and new.expressions):
            return
        raw = {name: describe_detection(name) for name in learner.list_names()}
        self._reader.label_filter = self.label_filter = new
        self._report_labels("New filter for the detections", new)
        relabel = TransitionCache(self.adapter.dataset).relabel_dataset
        self._relabel_dataset(partial(relabel, new.expressions if new else raw), schedule)

    def _propose_labels(self) -> None:
        dataset, machine = self.adapter.dataset, self.hypotheses.machine
        # A machine that counts unlabeled steps may be standing in for a missing proposition.
        counts_steps = any(machine.step(state, ())[0] != state for state in machine.states)
        if (self._has_explained_rewards() and not counts_steps) or not dataset.has_raw_observations:
            return
        if texts := propose_predicates(dataset, machine, self.config):
            self.notify(
                "warning",
                "The labels appear to be incomplete. All rewards so far are explained with one "
                f"more proposition for each of these expressions: {'; '.join(texts)}. Add them, "
                'or use labels="auto".',
                expressions=texts,
            )
