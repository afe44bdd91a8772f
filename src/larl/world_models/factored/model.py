"""A dynamic Bayesian network over an observation's features, the label and the outputs."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from larl.automata import EMPTY, Label, RewardMachine, tabulate_product
from larl.data.dataset import TransitionDataset
from larl.world_models.factored.conditionals import (
    Conditional,
    RewardConditional,
    TableSizeError,
    classify_rewards,
)
from larl.world_models.factored.config import FactoredModelConfig
from larl.world_models.factored.features import Feature, StateSpace, read_features
from larl.world_models.factored.scoring import TargetSamples
from larl.world_models.factored.structure import Structure, StructureSearch, is_controllable
from larl.world_models.factored.tabulation import Projection, tabulate_network
from larl.world_models.factored.variables import (
    REWARD,
    TERMINATION,
    FeatureCache,
    Kind,
    RowSelection,
    StepColumns,
    Variable,
)
from larl.world_models.protocol import Outcome
from larl.world_models.tabular.contexts import list_flags
from larl.world_models.tabular.reward_estimates import estimate_step_cost
from larl.world_models.transition_table import TransitionTable


class FactoredWorldModel:
    """A `WorldModel` whose state indexes the values of the features that matter.

    A fit replaces attributes and modifies none, so a shallow copy is independent. It raises
    `TableSizeError` if those features have too many values together.
    """

    def __init__(
        self, features: Sequence[Feature], config: FactoredModelConfig | None = None
    ) -> None:
        self.features, self.config = features, config or FactoredModelConfig()
        self.structure: Structure = {}
        self.conditionals: dict[Variable, Conditional] = {}
        self.controllable: tuple[int, ...] = ()
        self.step_count = self._structure_step = 0

    @property
    def is_deterministic(self) -> bool:
        return len(self.table.entries) == len(self.table.offsets) - 1

    def fit_dataset(self, dataset: TransitionDataset, machine: RewardMachine) -> None:
        """The machine's propositions are modeled even if they hold at random."""
        if not self.step_count or dataset is not self.columns.dataset:
            self._cache, self._structure_step = FeatureCache(dataset, self.features), 0
        self.fit_steps(StepColumns(self._cache, machine, range(dataset.steps)))

    def fit_steps(self, columns: StepColumns) -> None:
        """Fit the first steps of a dataset."""
        self.columns, self._cache = columns, columns.features
        self.step_count = int(columns.steps[-1]) + 1
        samples, rewards = self._collect_samples()
        self._update_structure(samples)
        self.omitted_names = self._find_random_names().difference(columns.machine.names)
        controllable = (Variable(Kind.NEXT, index) for index in self.controllable)
        relevant = self._find_ancestors(self._list_outputs())
        explored = self._find_ancestors([*relevant, *controllable])
        self.omitted_names -= {target.key for target in explored}
        previous, self.conditionals = self.conditionals, {}
        for target in explored:
            conditional_class = RewardConditional if target == REWARD else Conditional
            self.conditionals[target] = conditional = conditional_class(
                samples[target], self.structure[target], self.config, previous.get(target)
            )
            if isinstance(conditional, RewardConditional):
                conditional.fit_means(rewards)
        try:
            self.projection, self.table = self._tabulate_targets(explored, False)
        except TableSizeError:
            self.conditionals = {target: self.conditionals[target] for target in relevant}
            self.projection, self.table = self._tabulate_targets(relevant, False)

    def encode_state(self, observation: Any, history: Sequence[Label]) -> int:
        context = 0
        for next_contexts in tabulate_product(self.projection.flags, [EMPTY, *history]).T:
            context = int(next_contexts[context])
        return self.projection.encode_vector(read_features(self.features, observation), context)

    def predict_outcomes(self, state: int, action: int) -> list[Outcome[int]]:
        return self.table.list_outcomes(state, action)

    def tabulate_relevant_features(self) -> tuple[Projection, TransitionTable]:
        """For a policy: without features that no output depends on, and wary of untested moves."""
        return self._tabulate_targets(self._find_ancestors(self._list_outputs()), True)

    def encode_dataset_state(self, state: int, context: int) -> int:
        """The state in `table` for an observation's index in the dataset and the flags' values."""
        return self.projection.encode_vector(self._cache.get_vector(state), context)

    def list_initial_states(self, projection: Projection) -> list[int]:
        """That of each finished episode."""
        dataset = self.columns.dataset
        states = dataset.state.array[dataset.bounds.array[:-1]].tolist()
        return [projection.encode_vector(self._cache.get_vector(state), 0) for state in states]

    def find_errors(self, columns: StepColumns) -> NDArray[np.bool_]:
        """By step, whether a modeled feature or proposition took a value of probability 0."""
        errors = np.zeros(len(columns.steps), np.bool_)
        for target, conditional in self.conditionals.items():
            if target.kind in (Kind.NEXT, Kind.PROPOSITION):
                rows, codes, *_ = conditional.predict_effects(columns, len(errors))
                is_possible = codes == 2 * columns[target][rows] + 1
                if target.kind == Kind.NEXT:
                    is_possible |= codes == 2 * columns[Variable(Kind.CHANGE, target.key)][rows]
                errors |= np.bincount(rows, is_possible) == 0
        return errors

    def __str__(self) -> str:
        """Each target's parents."""
        lines = []
        for target, conditional in self.conditionals.items():
            parents = ", ".join(x.format_name(self.features) for x in conditional.parents)
            suffix = "" if conditional.is_deterministic else " (stochastic)"
            lines.append(f"{target.format_name(self.features)}: {parents or 'no parent'}{suffix}")
        ignored = [x.name for i, x in enumerate(self.features) if i not in self.projection.indices]
        return "\n".join(lines + [f"Ignored: {', '.join(ignored)}"] * bool(ignored))

    def _find_random_names(self) -> frozenset[str]:
        """The propositions that depend on nothing, and do not always hold."""
        return frozenset(
            target.key
            for target, parents in self.structure.items()
            if target.kind == Kind.PROPOSITION and not parents and not self.columns[target].all()
        )

    def _collect_samples(self) -> tuple[dict[Variable, TargetSamples], NDArray[np.float64]]:
        """By target, in a topological order; and the Markovian reward component of each step."""
        columns, config = self.columns, self.config
        names = sorted(set[str]().union(*columns.dataset.alphabet))
        targets = [Variable(Kind.NEXT, index) for index in range(len(self.features))]
        targets += [Variable(Kind.PROPOSITION, name) for name in names]
        machine_rewards, machine_terminates = columns.compute_machine_outputs()
        rewards = columns.dataset.reward.array[columns.steps] - machine_rewards
        has_reward = ~np.isnan(rewards)  # The steps of another task have none.
        columns[REWARD] = np.zeros(len(rewards), np.int64)
        columns[REWARD][has_reward] = classify_rewards(
            rewards[has_reward], config.max_reward_classes
        )
        samples = {x: TargetSamples(x, columns, config.structure) for x in targets}
        # A termination by a machine hides the environment's own.
        is_labeled = columns.dataset.symbol.array[columns.steps] > 0
        is_censored = np.where(has_reward, machine_terminates, is_labeled)
        for target, mask in ((REWARD, has_reward), (TERMINATION, ~is_censored)):
            if mask.any():
                rows = columns if mask.all() else RowSelection(columns, mask)
                samples[target] = TargetSamples(target, rows, config.structure)
        return samples, rewards[has_reward]

    def _update_structure(self, samples: dict[Variable, TargetSamples]) -> None:
        """Between scheduled searches, only modeled targets with unexplained steps are revised."""
        config, indices = self.config, range(len(self.features))
        names = [target.key for target in samples if target.kind == Kind.PROPOSITION]
        flags = list_flags(names, len(names) <= config.tabular.max_names_for_pair_flags)
        is_due = self.step_count >= config.structure_growth * self._structure_step
        if is_due:
            self._structure_step = self.step_count
            features = (samples[Variable(Kind.NEXT, index)] for index in indices)
            self.controllable = tuple(
                each.target.key for each in features if is_controllable(each, config.structure)
            )
        flag_variables = [Variable(Kind.FLAG, flag) for flag in flags]
        search = StructureSearch(samples, flag_variables, self.controllable, config.structure)
        previous = self.structure
        structure = search.select_feature_parents(previous) if is_due else dict(previous)
        search.mark_random_features(structure)
        order = [target for target in structure if target.kind == Kind.NEXT]
        order += [target for target in samples if target.kind != Kind.NEXT]
        for rank, target in enumerate(order):
            if is_due or target not in previous:
                needs_search = target.kind != Kind.NEXT
            else:
                score = samples[target].score_parents(structure[target])
                needs_search = target in self.conditionals and not score.is_deterministic
                needs_search |= target.kind == Kind.PROPOSITION and not structure[target]
            if needs_search:
                earlier = [each.key for each in order[: min(rank, len(indices))]]
                structure[target] = search.select_parents(target, previous | structure, earlier)
        self.structure = {target: structure[target] for target in order}

    def _list_outputs(self) -> list[Variable]:
        omitted = self.omitted_names
        return [x for x in self.structure if x.kind != Kind.NEXT and x.key not in omitted]

    def _find_ancestors(self, targets: Iterable[Variable]) -> list[Variable]:
        """`targets` and all targets that they depend on at any delay, in a topological order."""
        found = list(targets)
        for target in found:
            for parent in self.structure[target]:
                if parent.kind == Kind.FLAG:
                    sources = [Variable(Kind.PROPOSITION, name) for name in parent.key.names]
                else:
                    sources = [parent._replace(kind=Kind.NEXT) if parent.is_feature else parent]
                found += [x for x in sources if x in self.structure and x not in found]
        return [target for target in self.structure if target in found]

    def _tabulate_targets(
        self, targets: Collection[Variable], is_pessimistic: bool
    ) -> tuple[Projection, TransitionTable]:
        indices = tuple(sorted(target.key for target in targets if target.kind == Kind.NEXT))
        parents = dict.fromkeys([*self.structure[target] for target in targets])
        flags = tuple(parent.key for parent in parents if parent.kind == Kind.FLAG)
        projection = Projection(
            indices, StateSpace(tuple(map(self._bound_feature, indices))), flags
        )
        dataset = self.columns.dataset
        table = tabulate_network(
            {target: self.conditionals[target] for target in targets}, projection,
            len(dataset.actions), self.config.max_table_entries, is_pessimistic,
        )  # fmt: skip
        return projection, replace(table, step_cost=estimate_step_cost(dataset.reward.array))

    def _bound_feature(self, index: int) -> Feature:
        """The observed range, extended by its own length where the space allows."""
        feature = self.features[index]
        values = [self.columns[Variable(kind, index)] for kind in (Kind.CURRENT, Kind.NEXT)]
        low, high = int(np.min(values)), int(np.max(values))
        margin = high - low + 1
        return feature._replace(
            low=min(low, max(feature.low, low - margin)),
            high=max(high, min(feature.high, high + margin)),
        )
