"""Finds the past events on which transitions depend, such as a key that opens a door."""

import itertools
import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from larl.automata import Edge, RewardMachine, quote_name, tabulate_product
from larl.world_models.product import ProductAutomaton, Records
from larl.world_models.tabular.model import TabularWorldModel

type Counts = NDArray[np.integer]
type Indices = NDArray[np.int64]


def select_context_flags(model: TabularWorldModel) -> None:
    """Split each state-action pair's counts by the flags on which its outcomes depend."""
    machine, ignored = model.product.machine, model.product.ignored
    model.update_counts()
    if model.product.flags:
        model.recount_steps(ProductAutomaton(machine, (), ignored), context_masks=0)
    while len(model.product.flags) < model.config.max_flags and (best := _find_best_flag(model)):
        flag, depends = best
        masks = 2 * model.pairs["context_mask"][: model.state_count] + depends
        model.recount_steps(ProductAutomaton(machine, (*model.product.flags, flag), ignored), masks)


def _find_best_flag(model: TabularWorldModel) -> tuple[RewardMachine, NDArray[np.bool_]] | None:
    """The flag with the highest Bayes factors, and the state-action pairs that depend on it."""
    config, labels = model.config, model.product.labels
    rows, row_slots, pairs = _find_stochastic_slots(model)
    names = sorted(set[str]().union(*labels))
    if not len(pairs) or not names:
        return None
    flags = list_flags(names, len(names) <= config.max_names_for_pair_flags)
    tables = np.stack([tabulate_product([flag], labels).T for flag in flags], axis=2)
    counts = np.zeros((len(row_slots), 2, len(flags)), np.int32)
    steps = model.steps[: model.step_count]
    _count_by_flag(steps, rows, tables, np.zeros(len(flags), np.int32), counts)
    concentration = config.dirichlet_concentration
    evidence = _compute_log_evidence(counts, row_slots, concentration).sum(axis=1)
    evidence -= _compute_log_evidence(counts.sum(axis=1), row_slots, concentration)
    penalties = config.resettable_flag_penalty * (np.arange(len(flags)) >= len(names))
    surplus = evidence - penalties - math.log(evidence.size) - config.flag_log_bayes_factor
    best = int(surplus.clip(0).sum(axis=0).argmax())
    if surplus[:, best].max() <= 0:
        return None
    depends = np.zeros(model.pairs[: model.state_count].shape, np.bool_)
    depends.flat[pairs[evidence[:, best] > config.split_log_bayes_factor]] = True
    return flags[best], depends


def _find_stochastic_slots(model: TabularWorldModel) -> tuple[Indices, Indices, Indices]:
    """A row for each result of a slot that has several.

    Returns each step's row (or -1), each row's slot, and each slot's state-action pair.
    """
    steps, context_count = model.steps[: model.step_count], model.product.context_count
    product_states = model.get_product_states()
    results = _encode_results(steps, model.product.edges[product_states, 0])
    example = np.full(results.max(initial=0) + 1, -1)
    example[results] = np.arange(len(steps))
    seen = np.flatnonzero(example >= 0)
    state, action = steps["state"][example[seen]], steps["action"][example[seen]]
    masks = model.pairs["context_mask"][state, action]
    context = product_states[example[seen]] % context_count & masks
    slot = (state.astype(np.int64) * model.pairs.shape[1] + action) * context_count + context
    _, inverse, sizes = np.unique(slot, return_inverse=True, return_counts=True)
    is_stochastic = sizes[inverse] > 1
    slots, row_slots = np.unique(slot[is_stochastic], return_inverse=True)
    order = np.argsort(row_slots, kind="stable")
    rows = np.full(len(example), -1)
    rows[seen[is_stochastic][order]] = np.arange(len(order))
    return rows[results], row_slots[order], slots // context_count


def _encode_results(steps: Records, empty_label_edges: Records) -> Indices:
    """A step's outcome and, if it has no label, whether it was rewarded and terminated."""
    rewarded = steps["reward"] > np.maximum(empty_label_edges["reward"], 0)
    terminated = steps["terminated"] & ~empty_label_edges["terminates"]
    results: Indices = (2 * rewarded + terminated) * (steps["event"] == 0) + 4 * steps["outcome"]
    return results


def list_flags(names: list[str], with_pairs: bool) -> list[RewardMachine]:
    """Flags for "has occurred", "an odd number of times" and "since another event"."""
    resettable = [*zip(names, names, strict=True), *itertools.permutations(names * with_pairs, 2)]
    return [*map(_make_flag, names), *itertools.starmap(_make_flag, resettable)]


def _make_flag(set_by: str, reset_by: str | None = None) -> RewardMachine:
    edges = [Edge("down", quote_name(set_by), "up")]
    if reset_by is not None:
        edges.append(Edge("up", quote_name(reset_by), "down"))
    return RewardMachine("down", edges)


def _compute_log_evidence(
    counts: Counts, row_slots: Indices, concentration: float
) -> NDArray[np.float64]:
    """The Dirichlet-multinomial evidence of each slot's counts, which lie along axis 0."""
    firsts = np.flatnonzero(np.diff(row_slots, prepend=-1))
    totals, sizes = np.add.reduceat(counts, firsts), np.bincount(row_slots)
    likelihood: NDArray[np.float64] = np.add.reduceat(
        _compute_log_rising_factorial(concentration, counts), firsts
    )
    for size in np.unique(sizes):
        likelihood[sizes == size] -= _compute_log_rising_factorial(
            size * concentration, totals[sizes == size]
        )
    return likelihood


def _compute_log_rising_factorial(base: float, counts: Counts) -> NDArray[np.float64]:
    return np.append(0.0, np.log(base + np.arange(counts.max())).cumsum())[counts]


@njit(cache=True)
def _count_by_flag(
    steps: Records,
    rows: NDArray[np.int64],
    tables: NDArray[np.int32],
    flag_values: NDArray[np.int32],
    counts: NDArray[np.int32],
) -> None:
    for index in range(len(steps)):
        row, event = rows[index], steps[index].event
        if steps[index].is_first:
            for flag in range(len(flag_values)):
                flag_values[flag] = 0
        if row >= 0:
            for flag in range(len(flag_values)):
                counts[row, 0, flag] += 1 - flag_values[flag]
                counts[row, 1, flag] += flag_values[flag]
        if event:
            for flag in range(len(flag_values)):
                flag_values[flag] = tables[event, flag_values[flag], flag]
