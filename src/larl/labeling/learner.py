"""`labels="auto"`: decides when labels are written, searched for and tested, and by which actor."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from larl.advice import Advisor
from larl.agents.policy import Policy
from larl.automata import RewardMachine, shortest_refutation
from larl.data.dataset import TransitionDataset
from larl.data.expressions import LabelExpressions
from larl.labeling.actors import Actor, StateTour, follow_policy
from larl.labeling.cells import CellPredicates
from larl.labeling.config import LabelConfig
from larl.labeling.discovery import LabelSearch
from larl.labeling.regions import FeatureMatrix
from larl.labeling.search import SearchTrigger, convert_machine
from larl.labeling.steering import SteeringTour, sample_action
from larl.labeling.transitions import TransitionCache
from larl.labeling.writer import LabelWriter
from larl.world_models.grid import find_grid
from larl.world_models.grid.geometry import Geometry


class LabelLearner:
    """`initial` and the model's expressions are the written ones; the others are discovered."""

    geometry: Geometry | None = None
    """Set while the agent uses the grid model. It then explores by itself, and needs no tours."""

    def __init__(
        self,
        dataset: TransitionDataset,
        initial: Mapping[str, str],
        advisor: Advisor,
        docstring: str,
        seed: int,
        config: LabelConfig,
    ) -> None:
        self.labels = LabelExpressions(initial, is_strict=False)
        self._dataset, self._advisor, self._config = dataset, advisor, config
        self._cache = cache = TransitionCache(dataset)
        self._rng = rng = np.random.default_rng([seed, dataset.steps])
        matrix = FeatureMatrix(dataset, config.search.max_features)
        self._search = LabelSearch(cache, matrix, config, rng)
        self._tour = (
            StateTour(dataset, config, *rng.spawn(1))
            if dataset.tabular
            else SteeringTour(matrix, config, *rng.spawn(1))
        )
        self._trigger = SearchTrigger(config)
        self._written = dict(initial)
        budget = advisor.query_budget
        self._writer = (
            LabelWriter(budget, cache, docstring, config, dict(initial)) if budget else None
        )
        self._is_first_query_due = self._writer is not None and not advisor.transcript
        self._is_review_due = self._writer is not None and not (dataset.steps and initial)
        self._is_test_due = self._is_touring = False
        self._tour_credit, self._tour_count, self._step = 0.0, 0, dataset.steps
        self._first_tour_step = config.geometry_steps * bool(find_grid(dataset.observation_space))
        self._latest = self.labels.expressions
        self._next_cell_step = self._next_relabel_step = 0.0
        self.default_action = 0 if dataset.actions else sample_action(dataset.action_space, rng)
        """For an actor that has none, since an episode has at least one step."""
        advisor.set_vocabulary(initial)

    @property
    def needs_samples(self) -> bool:
        """Whether the model is still to be asked, for which it needs sample transitions."""
        return self._is_first_query_due

    @property
    def is_verified(self) -> bool:
        """Whether enough episodes have had the opportunity to refute the labels."""
        if self.geometry is not None:
            return self._is_explored
        return self._tour_count >= self._config.min_tour_count and not self._has_pending_labels

    def select_actor(
        self, get_policy: Callable[[], Policy], machine: RewardMachine
    ) -> Actor | None:
        """What runs the next episode in place of the agent."""
        dataset, config, rng = self._dataset, self._config, self._rng
        self._is_touring = self._tour_credit > 0 and self.geometry is None
        if self.needs_samples:
            if dataset.actions:
                actions = rng.integers(len(dataset.actions), size=config.probe_steps).tolist()
            else:
                actions = [
                    sample_action(dataset.action_space, rng) for _ in range(config.probe_steps)
                ]
            return lambda _: iter(actions)
        if self._is_touring:
            is_replay = not self._is_explained and rng.random() < config.replay_probability
            if is_replay and (dataset.reward.array > 0).any():
                return self._tour.replay_shortened_episode
            self._tour_count += 1
            return self._tour.generate_actions
        is_test_due = self._is_test_due and not self._has_pending_labels
        self._is_test_due &= not is_test_due
        if is_test_due and any(edge.reward > 0 for edge in machine.edges):
            limit = config.max_test_steps_per_state * len(dataset.observations)
            return partial(follow_policy, get_policy(), machine, dataset, limit)
        return None

    def propose_labels(self, machine: RewardMachine, is_final: bool) -> dict[str, str] | None:
        """Call after each episode. Returns the expressions if they should change now."""
        if written := self._consult_writer():
            self._latest, self._next_relabel_step = written, 0.0
        is_search_due = self._trigger.is_due(self._cache)
        if is_search_due or self._are_cells_due():
            self._latest = self._search_labels(machine, is_search_due)
            # Advice over dropped labels is refuted, and its re-prompts would use up the budget.
            if self._written.keys() - self._latest.keys():
                self._latest = self._consult_writer(is_challenged=True) or self._latest
        self._account_steps()
        is_due = is_final or self._dataset.steps >= self._next_relabel_step
        return self._latest if is_due and self._has_pending_labels else None

    def apply_labels(self, expressions: dict[str, str]) -> None:
        """Relabel the dataset. Whatever holds its symbols must then be built again."""
        self.labels, self._tour_count = LabelExpressions(expressions, is_strict=False), 0
        self._cache.relabel_dataset(expressions)
        if not self._dataset.tabular:
            self._next_relabel_step = self._config.neural_relabel_growth * self._dataset.steps
        if self._writer and self._writer.expressions:
            advice, self._writer.advice = self._writer.advice, None
            self._advisor.set_vocabulary(expressions, advice, self._dataset.env_steps)

    @property
    def _has_pending_labels(self) -> bool:
        return self._latest != self.labels.expressions

    @property
    def _is_explained(self) -> bool:
        return self._trigger.explanation.is_complete and not self._is_test_due

    @property
    def _is_explored(self) -> bool:
        """Whether the written labels have had their turn."""
        dataset, config = self._dataset, self._config
        pair_count = len(dataset.observations) * max(len(dataset.actions), 1)
        return dataset.steps > min(config.grace_steps_per_pair * pair_count, config.max_grace_steps)

    def _are_cells_due(self) -> bool:
        return (
            self.geometry is not None
            and self._dataset.steps >= self._next_cell_step
            and (self._is_explored or not self._written)
        )

    def _account_steps(self) -> None:
        step_count, self._step = self._dataset.steps - self._step, self._dataset.steps
        has_tours = self.geometry is None and self._step >= self._first_tour_step
        if has_tours and (self._is_explored or not self._written):
            share = self._config.tour_shares[self._is_explained]
            self._tour_credit += (share - self._is_touring) * step_count

    def _consult_writer(self, is_challenged: bool = False) -> dict[str, str] | None:
        """The model's expressions, if they changed."""
        if (writer := self._writer) is None:
            return None
        previous = dict(writer.expressions)
        is_explored = self._tour_count or (self.geometry is not None and self._is_explored)
        if self._is_first_query_due:
            self._is_first_query_due = False
            writer.write_labels()
        elif self._is_review_due and (is_explored or is_challenged or self._is_advice_refuted()):
            self._is_review_due = False
            writer.review_labels(is_explored=True)
        if writer.expressions == previous:
            return None
        self._written = dict(writer.expressions)
        self._trigger.request_search()
        return self._written

    def _is_advice_refuted(self) -> bool:
        """The labels are reviewed first, or re-prompts for advice would use up the budget."""
        sample = self._dataset.to_sample()
        return any(shortest_refutation(dfa, sample) for dfa in self._advisor.active)

    def _search_labels(self, machine: RewardMachine, is_search_due: bool) -> dict[str, str]:
        cache, config, written = self._cache, self._config, self._written
        best = previous = self._trigger.explanation
        cells = CellPredicates(cache, self.geometry, config.search) if self.geometry else None
        if is_search_due:
            hypothesis = convert_machine(machine, self.labels.expressions)
            best = self._search.find_explanation(written, previous, hypothesis, cells)
            self._trigger.record_search(best, cache)
        is_written = set(best.predicates) <= set(written.values())
        if cells is None:
            has_changed = (best.edges, best.predicates) != (previous.edges, previous.predicates)
            self._is_test_due |= has_changed and not is_written
            return self._search.name_predicates(written, best, ())
        # The grid agent explores only the labels that it has, and its rules may need them too.
        self._next_cell_step = config.search_growth * self._dataset.steps
        is_enough = is_written and bool(written) and (best.is_complete or not self._is_explored)
        return self._search.name_predicates(written, best, () if is_enough else cells.list_events())
