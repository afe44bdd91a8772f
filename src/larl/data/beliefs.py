"""A policy's belief over machine states, for detections that are noisy or probabilities."""

import copy
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray

from larl.automata import Label, RewardMachine, tabulate_product
from larl.automata.tables import MachineTable
from larl.data.expressions import LabelExpressions, StoredExpressions, load_expressions
from larl.data.labeling import DETECTIONS, Names, read_detections, read_label

MAX_UNCERTAIN_NAMES = 6
"""An update enumerates all their subsets."""


def find_bins(scores: Any, bin_count: int) -> Any:
    """Bin 0 holds the score 0, and the others divide (0, 1] evenly."""
    return np.ceil(np.multiply(scores, bin_count - 1)).astype(np.int64)


def find_terminations(table: MachineTable, terminal_reward: float | None) -> NDArray[np.bool_]:
    return table.ends if terminal_reward is None else table.ends | (table.reward > terminal_reward)


class LabelFilter(LabelExpressions):
    """Maps a transition, whose `info` holds the detections, to a label or a distribution of labels.

    `calibrations[name][bin]` is the probability that `name` holds, given the bin of its detection.
    An edge whose reward exceeds `terminal_reward` terminates, even if the machine omits that.
    """

    def __init__(
        self,
        expressions: Mapping[str, str],
        calibrations: Mapping[str, Sequence[float]],
        terminal_reward: float | None = None,
    ) -> None:
        super().__init__(expressions, is_strict=False)
        self.calibrations = {name: list(values) for name, values in calibrations.items()}
        self.terminal_reward = terminal_reward
        rows = self.calibrations.values()
        are_valid = all(len(row) > 1 and all(0 <= p <= 1 for p in row) for row in rows)
        if len(rows) > MAX_UNCERTAIN_NAMES or not are_valid:
            raise ValueError(f"expected at most {MAX_UNCERTAIN_NAMES} lists of probabilities")

    def compute_distribution(
        self, obs: Any, action: Any, next_obs: Any, detections: dict[str, float]
    ) -> dict[Label, float]:
        """The calibrated propositions are taken as independent."""
        label = self(obs, action, next_obs, {DETECTIONS: detections})
        distribution = {label.difference(self.calibrations): 1.0}
        for name, row in self.calibrations.items():
            p = row[find_bins(detections.get(name, 0.0), len(row))]
            distribution = {
                new_label: weight * factor
                for label, weight in distribution.items()
                for new_label, factor in ((label, 1 - p), (label | {name}, p))
            }
        return distribution

    def to_json(self) -> dict[str, Any]:
        return {
            "expressions": self.expressions,
            "calibrations": self.calibrations,
            "terminal_reward": self.terminal_reward,
        }

    # Each check exports a new filter, and exact evaluation caches its labels by equality.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, LabelFilter) and self.to_json() == other.to_json()

    def __hash__(self) -> int:
        return hash(frozenset(self.expressions.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return LabelFilter, tuple(self.to_json().values())


class BeliefTracker:
    """A Bayes filter over the product states of `memory`, for one episode.

    The filter needs the next observation, so `select_action` applies what `observe` got.
    """

    def __init__(self, memory: Sequence[RewardMachine], label_filter: LabelFilter) -> None:
        self._memory, self._filter = memory, label_filter
        self._tables: dict[Label, tuple[list[int], list[bool]]] = {}
        self.belief = {0: 1.0}
        self._last_pair: tuple[Any, Any] | None = None
        self._detections: dict[str, float] | None = None

    def observe(self, labels: Names) -> None:
        if self._last_pair:
            self._detections = read_detections(labels)
        else:
            self._update_belief({read_label(labels): 1.0})

    def select_action(
        self, observation: Any, choices: NDArray[np.int32], actions: Sequence[Any]
    ) -> Any:
        """Each product state votes for its entry of `choices` with its probability."""
        if self._last_pair and self._detections is not None:
            detections, self._detections = self._detections, None
            transition = *self._last_pair, observation, detections
            self._update_belief(self._filter.compute_distribution(*transition))
        votes = np.bincount(choices[list(self.belief)], list(self.belief.values()))
        self._last_pair = copy.deepcopy(observation), actions[int(votes.argmax())]
        return self._last_pair[1]

    def _update_belief(self, distribution: Mapping[Label, float]) -> None:
        """The episode has continued, which rules out the edges that terminate."""
        weights: defaultdict[int, float] = defaultdict(float)
        for label, probability in distribution.items():
            next_states, ends = self._get_table(label)
            for state, weight in self.belief.items():
                weights[next_states[state]] += weight * probability * (not ends[state])
        if total := sum(weights.values()):
            self.belief = {state: weight / total for state, weight in weights.items() if weight}

    def _get_table(self, label: Label) -> tuple[list[int], list[bool]]:
        if label not in self._tables:
            context_count = math.prod(map(len, self._memory[1:]))
            ends = find_terminations(self._memory[0].table([label]), self._filter.terminal_reward)
            next_states = tabulate_product(self._memory, [label])[:, 0]
            self._tables[label] = next_states.tolist(), ends.repeat(context_count).tolist()
        return self._tables[label]


@dataclass(frozen=True)
class _StoredFilter:
    expressions: dict[str, str]
    calibrations: dict[str, list[float]] = field(default_factory=dict)
    terminal_reward: float | None = None


class LabelFields(TypedDict):
    """The entries of a policy file that say how the policy's labels are computed."""

    label_function: NotRequired[StoredExpressions | None]
    label_filter: NotRequired[_StoredFilter | None]


def dump_label_fields(policy: object) -> dict[str, Any]:
    values = {key: getattr(policy, key, None) for key in ("label_function", "label_filter")}
    return {key: value.to_json() for key, value in values.items() if value is not None}


def restore_label_fields[P](policy: P, document: LabelFields) -> P:
    if function := load_expressions(document.get("label_function")):
        vars(policy)["label_function"] = function
    if stored := document.get("label_filter"):
        vars(policy)["label_filter"] = LabelFilter(**vars(stored))
    return policy
