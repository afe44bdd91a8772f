"""Keeps a team's hypothesis as a conjunction of DFAs for as long as one fits the episodes."""

import math
from collections.abc import Sequence

from larl.automata import ZERO_MACHINE, Dfa, Label, RewardMachine, Sample, intersection
from larl.data.dataset import TransitionDataset
from larl.events import Notify
from larl.formatting import format_count
from larl.inference.hypothesis.findings import Finding
from larl.inference.hypothesis.manager import HypothesisManager
from larl.inference.hypothesis.precedence import (
    Precedence,
    Spans,
    compute_spans,
    learn_precedences,
)


class FactoredHypotheses:
    """The factors are the advice, and the precedence constraints that the advice lacks.

    They fit if the only reward or termination is one constant positive reward, on the first step
    that all of them accept. If no conjunction fits, `manager` infers a machine.
    """

    def __init__(
        self,
        dataset: TransitionDataset,
        manager: HypothesisManager,
        notify: Notify,
        max_product_states: int,
    ) -> None:
        self._dataset, self._manager, self._notify = dataset, manager, notify
        self._max_product_states = max_product_states
        self.factors: tuple[Dfa, ...] = ()
        """Empty before the first reward, and if no conjunction fits."""
        self._product, self._is_factored = ZERO_MACHINE, True
        self._set_advice(())

    @property
    def machine(self) -> RewardMachine:
        """`ZERO_MACHINE` if the product of `factors` could exceed `max_product_states`."""
        return self._product if self._is_factored else self._manager.machine

    @property
    def minimal(self) -> bool:
        return not self._is_factored and self._manager.minimal

    @property
    def findings(self) -> list[Finding]:
        return [] if self._is_factored else self._manager.findings

    def decompose_rewards(self) -> tuple[Sample, int]:
        rewards = self._dataset.reward.array
        # Advice is not refuted by rewards that may be Markovian or noise.
        if self._is_factored and len(set(rewards[rewards != 0].tolist())) <= 1:
            return self._dataset.to_sample(), self._checked_count
        return self._manager.decompose_rewards()

    def revise_hypothesis(self, advice: Sequence[Dfa], refuted: Sequence[Dfa]) -> bool:
        previous = self.machine, self.factors
        if tuple(advice) != self._advice:
            self._set_advice(advice)
        self._is_factored = self._is_factored and self._fit_constraints()
        self._checked_count = self._dataset.episodes
        factors: tuple[Dfa, ...] = ()
        if not self._is_factored:
            self._manager.revise_hypothesis(advice, refuted)
        elif self._positives:
            factors = *advice, *(constraint.to_dfa() for constraint in self._constraints)
        if factors != self.factors:
            self._set_factors(factors)
        return (self.machine, self.factors) != previous

    def _set_advice(self, advice: Sequence[Dfa]) -> None:
        self._advice, self._is_factored, self._checked_count = tuple(advice), True, 0
        self._positives: list[Spans] = []
        self._negatives: list[Spans] = []
        self._constraints: list[Precedence] = []
        self._outputs: set[tuple[float, bool]] = set()

    def _set_factors(self, factors: tuple[Dfa, ...]) -> None:
        self.factors, self._product = factors, ZERO_MACHINE
        if not factors:
            return
        size = f"a conjunction of {format_count(len(factors), 'DFA')}"
        if len(factors) == 1 or math.prod(map(len, factors)) <= self._max_product_states:
            (output,) = self._outputs
            self._product = RewardMachine.from_dfa(intersection(*factors), *output).minimized()
            size = format_count(len(self._product), "state")
        data = {"machine": self._product.to_json(), "minimal": False, "refuted_by": None}
        self._notify("hypothesis", f"New hypothesis: {size}.", **data)

    def _fit_constraints(self) -> bool:
        """Add the new episodes, and learn the constraints again if they fail. False if none fit."""
        if not all(map(self._add_episode, range(self._checked_count, self._dataset.episodes))):
            return False
        if not self._positives:
            return True
        accepted = [
            all(constraint.is_satisfied(spans) for constraint in self._constraints)
            for spans in (*self._positives, *self._negatives)
        ]
        if accepted != [True] * len(self._positives) + [False] * len(self._negatives):
            if (constraints := learn_precedences(self._positives, self._negatives)) is None:
                return False
            self._constraints = constraints
        return bool(self._advice or self._constraints)

    def _add_episode(self, episode: int) -> bool:
        """False if no conjunction with the advice has the episode's outputs."""
        dataset = self._dataset
        steps = slice(*dataset.bounds.array[episode : episode + 2].tolist())
        labels = [dataset.alphabet[symbol] for symbol in dataset.symbol.array[steps].tolist()]
        rewards, terminations = dataset.reward.array[steps], dataset.terminated.array[steps]
        output_steps = ((rewards != 0) | (terminations != 0)).nonzero()[0].tolist()
        end = output_steps[0] if output_steps else len(labels)
        accepted = self._list_accepted_lengths(labels[: end + 1])
        # The constraints are monotone, so the longest unrewarded prefix stands for all of them.
        if length := max((x for x in accepted if x <= end), default=0):
            self._negatives.append(compute_spans(labels[:length]))
        if not output_steps:
            return True
        self._positives.append(compute_spans(labels[: end + 1]))
        self._outputs.add((float(rewards[end]), bool(terminations[end])))
        is_unique = len(output_steps) == len(self._outputs) == 1
        return is_unique and rewards[end] > 0 and end + 1 in accepted

    def _list_accepted_lengths(self, labels: Sequence[Label]) -> list[int]:
        """The lengths of the prefixes that all of the advice accepts."""
        is_accepted = [True] * len(labels)
        for dfa in self._advice:
            state = dfa.initial
            transitions: dict[tuple[str, Label], str] = {}
            for index, label in enumerate(labels):
                if (key := (state, label)) not in transitions:
                    transitions[key] = dfa.step(*key)
                state = transitions[key]
                is_accepted[index] &= state in dfa.accepting
        return [index + 1 for index, value in enumerate(is_accepted) if value]
