"""Counts of next states, labels, Markovian rewards and terminations by state-action pair."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from larl.automata import ZERO_MACHINE, Label, RewardMachine, tabulate_product
from larl.data.dataset import TransitionDataset
from larl.data.dynamic_array import ensure_capacity
from larl.data.peers import PeerEpisode
from larl.world_models.product import ProductAutomaton, Records
from larl.world_models.protocol import Outcome
from larl.world_models.tabular.action_effects import ActionEffectModel
from larl.world_models.tabular.config import TabularModelConfig
from larl.world_models.tabular.counts import (
    HEADER,
    OUTCOME,
    PAIR,
    SLOT,
    STEP,
    count_steps,
    write_table,
)
from larl.world_models.tabular.reward_estimates import estimate_rewards, estimate_step_cost
from larl.world_models.transition_table import TABLE_ENTRY, TransitionTable


class TabularWorldModel:
    """A `WorldModel` whose state is `context * state_count + observation index`.

    The machine in `product` serves only to subtract its outputs from the observed ones.
    """

    def __init__(self, dataset: TransitionDataset, config: TabularModelConfig) -> None:
        self.config = config
        self._table: TransitionTable | None = None
        self.generation = 0  # incremented by each recount
        self.fit_dataset(dataset, ZERO_MACHINE)

    def fit_dataset(self, dataset: TransitionDataset, machine: RewardMachine) -> None:
        self.dataset = dataset
        self.effects = ActionEffectModel(dataset, self.config)
        self.effects.fit_effects()
        self.pairs: Records = np.zeros((0, len(dataset.actions)), PAIR)
        self.state_count = 0
        self.recount_steps(ProductAutomaton(machine))

    def encode_state(self, observation: Any, history: Sequence[Label]) -> int:
        """-1 for an observation that was never seen."""
        state, context = self.dataset.index.find_state(observation), 0
        for next_contexts in tabulate_product(self.product.flags, [frozenset(), *history]).T:
            context = int(next_contexts[context])
        return context * self.state_count + state if 0 <= state < self.state_count else -1

    def predict_outcomes(self, state: int, action: int) -> list[Outcome[int]]:
        if state < 0:
            return []
        self._table = self._table or self.to_table()
        return self._table.list_outcomes(state, action)

    def to_table(self, prior_confidence: float = 1.0) -> TransitionTable:
        """`prior_confidence` scales the probability of outcomes that were never observed."""
        product, pairs = self.product, self.pairs[: self.state_count]
        entries = np.empty(product.context_count * self.outcome_count, TABLE_ENTRY)
        offsets = np.zeros(product.context_count * pairs.size + 1, np.int32)
        rewards = estimate_rewards(self.outcomes[: self.outcome_count], self.config)
        next_contexts = product.edges["next"][: product.context_count] % product.context_count
        write_table(
            self.slots, pairs, self.outcomes, rewards, next_contexts, prior_confidence, entries,
            offsets,
        )  # fmt: skip
        alphabet = tuple(product.labels)
        return TransitionTable(
            entries[: offsets[-1]], offsets, pairs.shape[1], alphabet, self.step_cost
        )

    def recount_steps(
        self, product: ProductAutomaton, context_masks: NDArray[np.int32] | int | None = None
    ) -> None:
        """Count all steps again. `context_masks[state, action]` selects the flags that split it."""
        self.generation += 1
        self.product = product
        self.pairs = self.pairs[: self.state_count].copy()
        if context_masks is not None:
            self.pairs["context_mask"] = context_masks
        self.slots = np.zeros((len(self.pairs), product.context_count, self.pairs.shape[1]), SLOT)
        self.outcomes = np.zeros(1024, OUTCOME)
        self.steps = np.zeros(0, STEP)
        self.state_count = self.step_count = 0
        self.step_cost = 0.0
        self._peer_cursors: dict[PeerEpisode, tuple[int, int]] = {}  # steps and product state
        self._arrivals = np.zeros(len(self.pairs), np.int32)
        config, is_stochastic = self.config, self.effects.estimates.is_stochastic
        self._headers = np.array(
            [(0, 0, is_stochastic, config.known_visit_count, config.prior_weight)], HEADER
        )
        self.update_counts()

    @property
    def reopened_count(self) -> int:
        """How often a known state-action pair has become unknown again."""
        return int(self._headers.item(0)[1])

    @property
    def outcome_count(self) -> int:
        return int(self._headers.item(0)[0]) + 1

    @property
    def structure(self) -> object:
        """Equal while no state is added and the product automaton keeps its edges."""
        return len(self.dataset.index), self.product.structure

    def get_product_states(self, first_step: int = 0) -> NDArray[np.int32]:
        """The product state before each counted step from `first_step` on."""
        steps, indices = self.steps, np.arange(first_step, self.step_count)
        return np.where(steps["is_first"][indices], 0, steps["product_state"][indices - 1])

    def copy_updated(self) -> Self:
        """A copy that has counted every step, so that reading it cannot change a seeded run."""
        model = copy.copy(self)
        for name in ("slots", "pairs", "outcomes", "_arrivals", "_headers", "_peer_cursors"):
            setattr(model, name, getattr(self, name).copy())
        model.update_counts()
        return model

    def estimate_prior_confidence(self) -> float:
        """The value of a predicted transition relative to an observed one."""
        slots = self.slots[: self.state_count, 0]
        tested = (slots["visits"] > 0) & (self.pairs["predicted"][: self.state_count] >= 0)
        failure_rate = float(slots["blocked"][tested].sum() / (1 + tested.sum()))
        is_stochastic = self.effects.estimates.is_stochastic
        return 1 - failure_rate * (self.config.blocked_value_loss if is_stochastic else 1)

    def update_counts(self) -> None:
        """Count the steps that are new in the dataset."""
        self._table, peers = None, self.dataset.peers
        peer_episodes = peers.list_episodes(self.dataset.alphabet) if peers.episodes else ()
        if self._peer_cursors and self._peer_cursors.keys() - peer_episodes:
            self.recount_steps(self.product)  # A peer's episode has joined the dataset.
            return
        self._allocate_arrays()
        begin, end = self.step_count, self.dataset.steps
        if begin < end:
            self._copy_steps(begin, end)
            if end.bit_length() > begin.bit_length():
                self.step_cost = estimate_step_cost(self.dataset.reward.array)
            self._count_steps(self.steps, begin, end)
            self.step_count = end
        for episode in peer_episodes:
            self._count_peer_steps(episode)

    def _count_peer_steps(self, episode: PeerEpisode) -> None:
        """So that concurrent actors do not explore the same pairs."""
        count, product_state = self._peer_cursors.get(episode, (0, 0))
        if rows := episode.rows[count:]:
            actions, events = self.dataset.peers.action_indices, self.product.event_of_symbol
            records = [(0, 0, 0, 0, 0, 0, product_state, False, False)] + [
                (reward, state, actions[action], next_state, events[symbol], 0, 0, terminal, False)
                for state, action, next_state, symbol, reward, terminal in rows
            ]
            steps = np.array(records, STEP)
            self._count_steps(steps, 1, len(steps))
            self._peer_cursors[episode] = len(episode.rows), int(steps["product_state"][-1])

    def _count_steps(self, steps: Records, begin: int, end: int) -> None:
        # A step adds its outcome, its inverse, and at most one prior to each pair near its states.
        estimates = self.effects.estimates
        effect_count = len(estimates.displacements) + len(estimates.inverses)
        reserve = 2 + 2 * (effect_count + 1) * effect_count
        while begin < end:
            self.outcomes = ensure_capacity(self.outcomes, self.outcome_count + reserve)
            begin = count_steps(
                self.slots, self.pairs, self.outcomes, self._arrivals, self._headers,
                self.product.edges, steps, begin, end, reserve,
            )  # fmt: skip

    def _copy_steps(self, begin: int, end: int) -> None:
        dataset, steps = self.dataset, self.steps[begin:end]
        for name in ("state", "action", "next_state", "reward", "terminated"):
            steps[name] = getattr(dataset, name).array[begin:]
        steps["event"] = self._event_of_symbol[dataset.symbol.array[begin:]]
        if begin <= dataset.finished_steps:
            bounds = dataset.bounds.array
            self.steps["is_first"][bounds[np.searchsorted(bounds, begin) :]] = True

    def _allocate_arrays(self) -> None:
        dataset = self.dataset
        if not self.step_count or len(dataset.alphabet) > len(self._event_of_symbol):
            self.product.extend_alphabet(dataset.alphabet)
            self._event_of_symbol: NDArray[np.int32] = np.array(
                self.product.event_of_symbol, np.int32
            )
        state_count = len(dataset.index)
        if state_count > self.state_count:
            self.slots = ensure_capacity(self.slots, state_count)
            self.pairs = ensure_capacity(self.pairs, state_count)
            self._arrivals = ensure_capacity(self._arrivals, state_count)
            self.effects.predict_pairs(self.pairs, self.state_count)
            self.state_count = state_count
        self.steps = ensure_capacity(self.steps, dataset.steps + 1)
