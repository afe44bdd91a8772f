"""Maintains the hypothesis: checks each episode against it, and revises it on a counterexample."""

import math
from collections.abc import Sequence

import numpy as np

from larl.automata import ZERO_MACHINE, Dfa, RewardMachine, Sample, first_mismatches
from larl.data.dataset import TransitionDataset
from larl.errors import LarlError
from larl.events import Notify
from larl.formatting import format_count
from larl.inference.hypothesis.advice_machines import is_compatible
from larl.inference.hypothesis.arrays import find_conflict
from larl.inference.hypothesis.config import HypothesisConfig
from larl.inference.hypothesis.counterexamples import CounterexampleDetector
from larl.inference.hypothesis.decomposition import HistoryScope, RewardDecomposition
from larl.inference.hypothesis.findings import Finding, list_findings, make_unconverged_finding
from larl.inference.hypothesis.model_selection import ModelSelector
from larl.inference.hypothesis.refutation import add_refuting_rewards
from larl.inference.hypothesis.search import Hypothesis, HypothesisSearch, MachineLearner
from larl.inference.hypothesis.steps import StepTable


class HypothesisManager:
    """With `try_advice`, machines built from the advice are tried before any search.

    `start` is a machine to keep for as long as it fits the dataset. Without `allow_noise`,
    a reward that is proved random raises `LarlError`.
    """

    def __init__(
        self,
        dataset: TransitionDataset,
        learner: MachineLearner,
        notify: Notify,
        try_advice: bool,
        start: RewardMachine | None = None,
        config: HypothesisConfig | None = None,
        allow_noise: bool = True,
    ) -> None:
        self._dataset, self._notify, self._config = dataset, notify, config or HypothesisConfig()
        self._search = HypothesisSearch(learner, try_advice)
        self._selector = ModelSelector(self._search)
        machine = ZERO_MACHINE if start is None else start
        self._hypothesis = Hypothesis(self._decompose_dataset(), machine, len(machine) == 1)
        self._detector = CounterexampleDetector(dataset, machine, is_strict=True)
        self._pending: RewardDecomposition | None = None
        self._growth = self._config.min_growth
        self._next_decomposition_step = 0.0 if dataset.episodes else math.inf
        self._checked_label_count = self._last_resize_step = 0
        self._is_resuming = start is not None
        self._reported_topics: set[tuple[str, str]] = set()
        self._all_findings_reported, self._allow_noise = False, allow_noise

    @property
    def machine(self) -> RewardMachine:
        return self._hypothesis.machine

    @property
    def minimal(self) -> bool:
        """Whether it is proved that no smaller machine fits the non-Markovian component."""
        return self._hypothesis.minimal

    @property
    def findings(self) -> list[Finding]:
        """The outputs that are Markovian or noisy; empty if the labels determine all outputs."""
        decomposition, state_count = self._hypothesis.decomposition, len(self.machine)
        findings = list_findings(decomposition, self.machine)
        # A large machine that changed size in the last quarter of the run may be fitting noise.
        is_growing = state_count > 8 and self._last_resize_step > 0.75 * self._dataset.steps
        if is_growing or self._hypothesis.is_stale:
            findings.append(make_unconverged_finding(decomposition.steps, state_count))
        return findings

    def decompose_rewards(self) -> tuple[Sample, int]:
        """The targets of all finished episodes, and how many are unchanged since the last call."""
        self._process_episodes()
        return self._detector.get_targets()

    def revise_hypothesis(self, advice: Sequence[Dfa], refuted: Sequence[Dfa]) -> bool:
        """Fit the machine to the finished episodes and the advice. True if it changed."""
        self._process_episodes()
        may_keep = self._update_advice(advice)
        if may_keep and self._pending is None:
            return False
        self._search.refuted = refuted
        previous, decomposition = self._hypothesis, self._pending or self._decompose_dataset()
        self._hypothesis = self._selector.select_hypothesis(decomposition, previous, may_keep)
        decomposition, self._pending = self._hypothesis.decomposition, None
        self._checked_label_count = len(self._dataset.alphabet)
        self._publish_targets(decomposition)
        self._detector.set_hypothesis(self.machine, decomposition)
        has_changed = self.machine != previous.machine
        if has_changed:
            self._report_machine(previous.machine)
        is_resized = len(self.machine) != len(previous.machine)
        if is_resized:
            self._last_resize_step = self._dataset.steps
        if is_resized or decomposition.models != previous.decomposition.models:
            self._growth, self._all_findings_reported = self._config.min_growth, False
        if not self._all_findings_reported:
            self._report_findings()
        if not self._allow_noise:
            self._reject_noise()
        self._next_decomposition_step = math.inf
        if self._hypothesis.is_stale or not decomposition.is_trivial:
            self._next_decomposition_step = len(decomposition.steps) * (1 + self._growth)
            self._growth = min(1.5 * self._growth, self._config.max_growth)
        return has_changed

    def _process_episodes(self) -> None:
        if self._detector.episode_count == self._dataset.episodes:
            return
        is_due = self._dataset.finished_steps >= self._next_decomposition_step
        if is_due or self._pending is not None or not self._detector.check_episodes():
            self._pending = self._decompose_dataset()
            self._publish_targets(self._pending)

    def _decompose_dataset(self) -> RewardDecomposition:
        steps = StepTable.from_dataset(self._dataset, self._config)
        return RewardDecomposition(steps, HistoryScope.EVENTS)

    def _update_advice(self, advice: Sequence[Dfa]) -> bool:
        """Whether the advice allows the machine to be kept."""
        alphabet = self._dataset.alphabet
        if tuple(advice) != self._search.advice:
            self._search.advice, self._checked_label_count = tuple(advice), 0
            if not self._is_resuming:
                return False
        self._is_resuming = False
        if self._checked_label_count == len(alphabet):
            return True
        self._checked_label_count = len(alphabet)
        return is_compatible(self.machine, advice, alphabet)

    def _publish_targets(self, decomposition: RewardDecomposition) -> None:
        advice = [*self._search.advice, *self._search.refuted]
        self._detector.replace_targets(add_refuting_rewards(decomposition, advice))

    def _reject_noise(self) -> None:
        decomposition = self._hypothesis.decomposition
        steps = decomposition.steps
        for symbol in decomposition.approximate_symbols:
            # An episode's first step has no history, so Q-learning can average its reward.
            indices = np.setdiff1d(steps.get_indices(symbol), steps.sample.bounds)
            keys = steps.label_histories[indices].astype(np.int64) ^ steps.transitions[indices]
            if conflict := find_conflict(keys, steps.rewards[indices]):
                first, second = steps.sample.rewards[indices[list(conflict)]]
                raise LarlError(
                    'method="paper" requires deterministic rewards, but one transition had the '
                    f"rewards {first:g} and {second:g} after the same labels. Use "
                    'method="plan", which learns the mean, or label the event that separates them.'
                )

    def _report_machine(self, previous: RewardMachine) -> None:
        decomposition, refuted_by = self._hypothesis.decomposition, None
        if not decomposition.approximate_symbols:
            targets = decomposition.targets
            offsets = first_mismatches(previous.table(targets.alphabet), targets)
            for episode in np.flatnonzero(offsets >= 0)[-1:]:
                refuted_by = {"episode": int(episode), "step": int(offsets[episode])}
        self._notify(
            "hypothesis",
            f"New hypothesis: {format_count(len(self.machine), 'state')}.",
            machine=self.machine.to_json(),
            minimal=self.minimal,
            refuted_by=refuted_by,
        )

    def _report_findings(self) -> None:
        findings = list_findings(self._hypothesis.decomposition, self.machine)
        self._all_findings_reported = all(finding["confirmed"] for finding in findings)
        for finding in findings:
            topic = finding["kind"], finding["output"]
            if finding["confirmed"] and topic not in self._reported_topics:
                self._reported_topics.add(topic)
                kind = "noise" if finding["kind"] in ("noise", "entangled") else "split"
                self._notify(kind, finding["message"], finding=finding)
