"""The exact discounted value of a policy on a task's true model."""

from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from typing import Any, Protocol

import numpy as np
from numba import njit
from numpy.typing import NDArray

from larl.arguments import require_discount
from larl.automata import Label
from larl.errors import LarlError
from larl.worlds.relabeling import relabel_outcomes
from larl.worlds.solved import compute_share
from larl.worlds.task import Task

type Ints = NDArray[np.int32]
type Floats = NDArray[np.float64]


class TabulablePolicy(Protocol):
    def tabulate(self, observations: Iterable[Any], labels: Sequence[Label]) -> tuple[Ints, Ints]:
        """The next memory by memory and label, and the action by memory and observation."""


class ExactEvaluator:
    """Solves the product of world, true machine and policy memory, to six digits of the optimum.

    Values are over an unlimited horizon: a time limit truncates episodes but is no part of a task.
    """

    def __init__(self, task: Task, gamma: float) -> None:
        if task.model is None or task.truth is None:
            raise LarlError(f"{task.name} has no exact model. Evaluate by running episodes.")
        self._model = model = task.model()
        self._truth = task.truth.table(model.alphabet)
        self._gamma = require_discount(gamma)
        self.size = model.states * len(task.truth)
        no_memory = np.zeros((1, len(model.alphabet)), np.int32)
        all_actions = np.tile(np.arange(model.actions, dtype=np.int32), (1, model.states, 1))
        self.optimum = self._compute_best_value(no_memory, model.symbols, all_actions, scale=0.0)
        self._relabel_outcomes = lru_cache(1)(partial(relabel_outcomes, model))
        if self.optimum == 0 and not (self._truth.reward < 0).any():
            raise LarlError(f"In {task.name}, no reward can be reached. Check the map.")

    def compute_value(self, policy: TabulablePolicy) -> float:
        alphabet, symbols = self._relabel_outcomes(
            getattr(policy, "label_function", None), getattr(policy, "label_filter", None)
        )
        memory, actions = policy.tabulate(range(self._model.states), alphabet)
        return self._compute_best_value(memory, symbols, actions[:, :, None], abs(self.optimum))

    def share(self, policy: TabulablePolicy) -> float:
        """The policy's value as a share of the optimum."""
        return compute_share(self.compute_value(policy), self.optimum)

    def _compute_best_value(
        self, memory: Ints, memory_symbols: Ints, allowed: Ints, scale: float
    ) -> float:
        """The best value when only the actions `allowed[memory, state]` may be taken."""
        model, truth = self._model, self._truth
        shape = (len(truth.next), len(memory), model.states)
        starts = np.unique(model.starts).astype(np.int32)
        order, successors = _enumerate_product(
            starts,
            np.full(shape, -1, np.int32),
            model.targets,
            model.symbols,
            np.where(truth.ends, -1, truth.next).astype(np.int32),
            np.ascontiguousarray(memory, np.int32),
            memory_symbols,
            np.ascontiguousarray(allowed, np.int32),
        )
        machine_state, memory_state, state = np.unravel_index(order, shape)
        taken = state[:, None], allowed[memory_state, state]
        probabilities = model.probabilities[taken]
        rewards = (
            probabilities * truth.reward[machine_state[:, None, None], model.symbols[taken]]
        ).sum(axis=2)

        # Self-loops are solved in closed form, since walls would slow convergence most.
        weights = self._gamma * probabilities
        is_self_loop = successors == np.arange(len(order))[:, None, None]
        exit_weights = 1 - (weights * is_self_loop).sum(axis=2)
        weights = np.where(is_self_loop | (successors < 0), 0.0, weights / exit_weights[:, :, None])
        values, stale = np.zeros(len(order)), np.ones(len(order), np.bool_)
        predecessors, tolerance = _list_predecessors(successors, weights), 1e-6 * (1 - self._gamma)
        _run_value_iteration(
            values,
            stale,
            rewards / exit_weights,
            weights,
            successors,
            *predecessors,
            tolerance,
            scale,
        )
        return float(values[: len(starts)].mean())


@njit(cache=True)
def _enumerate_product(
    starts: Ints,
    indices: Ints,
    targets: Ints,
    symbols: Ints,
    machine_next: Ints,
    memory: Ints,
    memory_symbols: Ints,
    allowed: Ints,
) -> tuple[NDArray[np.int64], Ints]:
    """Number the product's reachable states breadth first, and list their successors.

    Returns flat indices into `indices[machine_state, memory, state]`. Successor -1 is terminal.
    """
    _, memory_count, states = indices.shape
    order = np.empty(indices.size, np.int64)
    # Pages of np.empty that are never written cost no memory.
    successors = np.empty((indices.size, allowed.shape[2], targets.shape[2]), np.int32)
    count = head = 0
    for start in starts:
        indices[0, 0, start], order[count] = count, start
        count += 1
    while head < count:
        rest, state = order[head] // states, order[head] % states
        machine_state, memory_state = rest // memory_count, rest % memory_count
        for choice in range(allowed.shape[2]):
            action = allowed[memory_state, state, choice]
            for outcome in range(targets.shape[2]):
                target, symbol = targets[state, action, outcome], symbols[state, action, outcome]
                next_machine_state, next_memory = (
                    machine_next[machine_state, symbol],
                    memory[memory_state, memory_symbols[state, action, outcome]],
                )
                if next_machine_state < 0:
                    successors[head, choice, outcome] = -1
                    continue
                if indices[next_machine_state, next_memory, target] < 0:
                    indices[next_machine_state, next_memory, target] = count
                    order[count] = (
                        next_machine_state * memory_count + next_memory
                    ) * states + target
                    count += 1
                successors[head, choice, outcome] = indices[next_machine_state, next_memory, target]
        head += 1
    return order[:count], successors[:count]


def _list_predecessors(successors: Ints, weights: Floats) -> tuple[Ints, Ints]:
    """The states that lead to state s are `sources[offsets[s] : offsets[s + 1]]`."""
    edges = np.flatnonzero(weights)
    targets = successors.ravel()[edges]
    sources = edges[np.argsort(targets, kind="stable")] // successors[0].size
    offsets = np.cumsum(np.bincount(targets + 1, minlength=len(successors) + 1))
    return offsets.astype(np.int32), sources.astype(np.int32)


@njit(cache=True)
def _run_value_iteration(
    values: Floats,
    stale: NDArray[np.bool_],
    rewards: Floats,
    weights: Floats,
    successors: Ints,
    offsets: Ints,
    sources: Ints,
    tolerance: float,
    scale: float,
) -> None:
    """Value iteration in place, sweeping back and forth over the states that may have changed."""
    count = len(values)
    for sweep in range(1_000_000):
        threshold = tolerance * max(scale, abs(values[0]))
        converged = True
        for position in range(count):
            state = position if sweep % 2 else count - 1 - position
            if not stale[state]:
                continue
            stale[state], best = False, -np.inf
            for choice in range(rewards.shape[1]):
                value = rewards[state, choice]
                for outcome in range(weights.shape[2]):
                    successor = successors[state, choice, outcome]
                    value += weights[state, choice, outcome] * values[successor]
                best = max(best, value)
            if abs(best - values[state]) > threshold:
                values[state], converged = best, False
                for edge in range(offsets[state], offsets[state + 1]):
                    stale[sources[edge]] = True
        if converged:
            return
