"""Noisy detections and probabilities: learns a filter from them to the labels that decide rewards.

Each proposition's expression is its detection, with a threshold for probabilities, or a predicate
of the transition that predicts the detection. The description length of the rewards selects one.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import dropwhile

import numpy as np
from numpy.typing import NDArray

from larl.automata import RewardMachine
from larl.data.beliefs import MAX_UNCERTAIN_NAMES, LabelFilter
from larl.data.dataset import TransitionDataset
from larl.data.detections import describe_detection, describe_score
from larl.data.expression_functions import LIMITS
from larl.data.expressions import ExpressionError, LabelExpressions, parse_expression
from larl.data.labeling import DETECTIONS
from larl.data.values import thaw_node
from larl.labeling.calibration import fit_calibrations
from larl.labeling.candidates import Candidates, PredicateGenerator, list_action_candidates
from larl.labeling.config import LabelConfig
from larl.labeling.outputs import OutputCode, fit_output_tree
from larl.labeling.search import ExplanationSearch, SearchTrigger
from larl.labeling.thresholds import list_threshold_variants
from larl.labeling.transitions import TransitionCache


class DetectionFilter:
    def __init__(self, dataset: TransitionDataset, seed: int, config: LabelConfig) -> None:
        self._dataset, self._config = dataset, config
        self._cache = cache = TransitionCache(dataset)
        self._generator = PredicateGenerator(cache, config.search)
        self._rng = np.random.default_rng([seed, dataset.steps])
        self._trigger = SearchTrigger(config)
        self._names: set[str] = set()
        self._info_count = 0
        self._denoised: dict[str, str] = {}
        self._is_noisy = False

    def fit_filter(self) -> LabelExpressions | None:
        """None if every label is best taken as detected. Each `info` must hold `DETECTIONS`."""
        raw = {name: describe_detection(name) for name in self.list_names()}
        if len(raw) > LIMITS.max_names:
            return None
        previous = self._denoised, self._is_noisy
        self._denoise_detections(raw)
        if (self._denoised, self._is_noisy) != previous:
            self._trigger.request_search()
        defaults = raw | self._denoised if self._is_noisy else raw
        if self._trigger.is_due(self._cache):
            self._search_options(raw, defaults)
        expressions = dict(defaults)
        for text in reversed(self._trigger.explanation.predicates):
            if text in self._denoised.values():
                expressions |= {k: x for k, x in self._denoised.items() if x == text}
            elif text not in defaults.values():
                expressions |= {k: text for k in raw if text.startswith(describe_score(k))}
        return None if expressions == raw else LabelExpressions(expressions, is_strict=False)

    def calibrate_filter(
        self, label_filter: LabelExpressions | None, machine: RewardMachine
    ) -> LabelFilter | None:
        """The policy's filter. It calibrates the uncertain detections that `machine` reads."""
        raw = {name: describe_detection(name) for name in self.list_names()}
        expressions = label_filter.expressions if label_filter else raw
        scores = {}
        for name in sorted(machine.names.intersection(expressions)):
            values = self._cache.compute_values(describe_score(name))
            is_uncertain = name in self._denoised or (values % 1).any()
            if is_uncertain and expressions[name].startswith(describe_score(name)):
                scores[name] = np.nan_to_num(values)
        calibrations: dict[str, list[float]] = {}
        terminal_reward = None
        if 0 < len(scores) <= MAX_UNCERTAIN_NAMES and len(expressions) <= LIMITS.max_names:
            config = self._config.calibration
            calibrations, terminal_reward = fit_calibrations(self._dataset, machine, scores, config)
        result = LabelFilter(expressions, calibrations, terminal_reward)
        return result if label_filter or calibrations else None

    def list_names(self) -> list[str]:
        nodes = self._dataset.infos.nodes
        for node in nodes[self._info_count :]:
            self._names.update((thaw_node(node) or {}).get(DETECTIONS, ()))
        self._info_count = len(nodes)
        return sorted(self._names)

    def _denoise_detections(self, raw: dict[str, str]) -> None:
        """Predict each detection that varies between repeats of one transition."""
        groups, self._denoised, self._is_noisy = self._cache.group_transitions(), {}, False
        candidates = None
        for name, text in raw.items():
            detected = self._cache.compute_mask(text)
            if np.isin(np.bincount(groups, detected) / np.bincount(groups), (0, 1)).all():
                continue
            if candidates is None:
                first, *others = self._generator.generate_families()
                candidates = first.add_families(others)
            with suppress(ExpressionError):  # It is too long.
                text = " or ".join(sorted(self._fit_regions(detected, candidates))) or "False"
                parse_expression(text)
                self._denoised[name] = text
                self._is_noisy |= self._has_scattered_errors(
                    detected, self._cache.compute_mask(text)
                )

    def _fit_regions(self, detected: NDArray[np.bool_], candidates: Candidates) -> Iterator[str]:
        """The leaves of a decision tree in which most steps have a detection."""
        code = OutputCode(detected.astype(np.int64), np.zeros(2, np.bool_), concentration=0.5)
        is_allowed, states = np.ones(len(candidates.texts), np.bool_), np.zeros(len(detected), int)
        tree = fit_output_tree(candidates, is_allowed, states, code, self._config.search)
        counts = code.count_classes(tree.assign_leaves(candidates, len(detected)))
        for leaf, (path, (absent, present)) in enumerate(zip(tree.paths, counts, strict=True)):
            if present > absent:
                tests = dropwhile(lambda test: not test[1], path) if leaf else path
                texts = ((candidates.texts[index], holds) for index, holds in tests)
                yield " and ".join(x if holds else f"not ({x})" for x, holds in texts) or "True"

    def _has_scattered_errors(self, detected: NDArray[np.bool_], holds: NDArray[np.bool_]) -> bool:
        config, states = self._config, self._dataset.next_state.array[detected & ~holds]
        return bool(
            holds.any()
            and not 0 < len(np.unique(states)) < config.min_false_detection_states
            and detected[holds].mean() >= config.min_true_rate
            and detected[~holds].mean() <= config.max_false_rate
        )

    def _search_options(self, raw: dict[str, str], defaults: dict[str, str]) -> None:
        """An option other than a name's default must shorten the description by a margin."""
        cache, config, dataset = self._cache, self._config, self._dataset
        cost = math.log2(len(raw) + 1)
        others = sorted({*raw.values(), *self._denoised.values()} - {*defaults.values()})
        families = [list_threshold_variants(x, cache, cost, config.search) for x in raw.values()]
        families.append(Candidates.from_expressions(others, cache))
        for family in families:
            family.costs[:] += config.margin_bits
        families.append(list_action_candidates(dataset, config.search))
        candidates = Candidates.from_expressions([*defaults.values()], cache).add_families(families)
        starts = [self._trigger.explanation.edges, ()]
        best = ExplanationSearch(cache, config.search).find_explanation(
            candidates, starts, self._rng
        )
        self._trigger.record_search(best, cache)
