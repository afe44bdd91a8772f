"""Episodes that label learning runs itself, since an agent explores only the labels that it has.

An actor is a generator of actions, as `EnvironmentAdapter.step` takes them. It reads each step's
outcome from the dataset.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Generator, Iterator
from functools import partial
from operator import eq
from typing import Any

import numpy as np

from larl.agents.policy import Policy
from larl.automata import RewardMachine
from larl.data.dataset import TransitionDataset
from larl.labeling.config import LabelConfig
from larl.labeling.kernels import Ints

type Actor = Callable[[int], Iterator[Any]]
"""From the initial state to the episode's actions."""
type Pair = tuple[int, int]


class StateTour:
    """Visits all states in rounds, nearest first, so that any sequence of states can occur.

    Untried actions are targets too. Every third tour also executes the actions that keep their
    state. A tour avoids the states that have always terminated, and ends in one of them.
    """

    def __init__(
        self, dataset: TransitionDataset, config: LabelConfig, rng: np.random.Generator
    ) -> None:
        self._dataset, self._config, self._rng = dataset, config, rng
        self._counts: defaultdict[Pair, Counter[int]] = defaultdict(Counter)
        self._successors: dict[Pair, int] = {}
        self._nonterminal: set[int] = set()
        self._visited: set[int | Pair] = set()
        self._state = self._step_count = self._tour_count = 0

    def generate_actions(self, state: int) -> Iterator[int]:
        self._count_steps()
        self._state = state
        self._tour_count += 1
        includes_loops = self._tour_count % 3 == 0
        has_terminal = not self._nonterminal.issuperset(self._successors.values())
        exponent = self._rng.random() if has_terminal and self._tour_count % 2 else 1
        for _ in range(round(self._config.max_tour_rounds**exponent)):
            yield from self._run_round(includes_loops)
        terminal = sorted(set(self._successors.values()) - self._nonterminal)
        if terminal:
            yield from self._reach_state(int(self._rng.choice(terminal)))

    def replay_shortened_episode(self, state: int) -> Iterator[int]:
        dataset, rng = self._dataset, self._rng
        self._count_steps()
        self._state = state
        ends = np.flatnonzero(dataset.reward.array > 0)
        arrivals = dataset.next_state.array[ends]
        ends = ends[arrivals == rng.choice(arrivals)]
        for step in select_replay_steps(dataset, ends, self._config, rng):
            source, target = dataset.state.array.item(step), dataset.next_state.array.item(step)
            if source == target:
                yield from self._reach_pair(partial(eq, (source, dataset.action.array.item(step))))
            elif self._state != target:
                yield from self._reach_state(target)

    def _reach_state(self, target: int) -> Iterator[int]:
        for _ in range(self._config.max_target_attempts):
            has_path = yield from self._reach_pair(lambda p: self._successors.get(p) == target)
            if not has_path or self._state == target:
                return

    def _run_round(self, includes_loops: bool) -> Iterator[int]:
        self._visited = {self._state}

        def is_target(pair: Pair) -> bool:
            successor = self._successors.get(pair)
            if successor is None or (includes_loops and successor == pair[0]):
                return pair not in self._visited
            return successor in self._nonterminal and successor not in self._visited

        while (yield from self._reach_pair(is_target)):
            pass

    def _reach_pair(self, is_target: Callable[[Pair], bool]) -> Generator[int, None, bool]:
        """Move to the nearest target pair and execute it. False if there is no path."""
        for _ in range(self._config.max_target_attempts):
            if not (path := self._find_path(self._state, is_target)):
                return False
            for pair in path:
                if pair[0] != self._state:
                    break
                yield pair[1]
                self._count_steps()
                self._state = self._dataset.next_state.array.item(-1)
                self._visited |= {pair, self._state}
            else:
                return True
        # The round must end even if a target is not reached.
        self._visited |= {path[-1], self._successors.get(path[-1], self._state)}
        return True

    def _find_path(self, start: int, is_target: Callable[[Pair], bool]) -> list[Pair]:
        """Breadth-first search along the most frequent outcomes, in random order of actions."""
        actions = self._rng.permutation(len(self._dataset.actions)).tolist()
        parents: dict[int, Pair | None] = {start: None}
        queue = deque([start])
        while queue:
            state = queue.popleft()
            for pair in ((state, action) for action in actions):
                if is_target(pair):
                    path = [pair]
                    while parent := parents[path[-1][0]]:
                        path.append(parent)
                    return path[::-1]
                successor = self._successors.get(pair, start)
                if successor not in parents and successor in self._nonterminal:
                    parents[successor] = pair
                    queue.append(successor)
        return []

    def _count_steps(self) -> None:
        dataset = self._dataset
        columns = dataset.state, dataset.action, dataset.next_state, dataset.terminated
        rows = zip(*(column.array[self._step_count :].tolist() for column in columns), strict=True)
        self._step_count = dataset.steps
        for state, action, next_state, terminated in rows:
            counts = self._counts[state, action]
            counts[next_state] += 1
            if counts[next_state] >= counts[self._successors.get((state, action), next_state)]:
                self._successors[state, action] = next_state
            self._nonterminal.add(state if terminated else next_state)


def select_replay_steps(
    dataset: TransitionDataset, ends: Ints, config: LabelConfig, rng: np.random.Generator
) -> list[int]:
    """Delta debugging: the shortest episode up to one of the steps `ends`, less a random segment.

    A tour contains nearly every short sequence of states, so its reward excludes few of them.
    """
    bounds = dataset.bounds.array
    starts = bounds[bounds.searchsorted(ends, side="right") - 1]
    shortest = (ends - starts).argmin()
    steps = list(range(starts[shortest], ends[shortest] + 1))
    size = int(len(steps) * rng.uniform(*config.deleted_fractions))
    first = int(rng.integers(-size // 2, len(steps) - size // 2))
    del steps[max(first, 0) : min(first + size, len(steps) - 1)]
    return steps


def follow_policy(
    policy: Policy, machine: RewardMachine, dataset: TransitionDataset, limit: int, state: int
) -> Iterator[Any]:
    """Tests a hypothesis: act greedily until `machine` predicts a reward, or for `limit` steps."""
    policy.reset()
    machine_state = machine.initial
    for _ in range(limit):
        action = policy.act(dataset.get_observation(state))
        indices = (i for i, other in enumerate(dataset.actions) if np.array_equal(action, other))
        yield next(indices, action)
        label = dataset.alphabet[dataset.symbol.array.item(-1)]
        policy.observe(label)
        state = dataset.next_state.array.item(-1)
        machine_state, reward, _ = machine.step(machine_state, label)
        if reward > 0:
            return
