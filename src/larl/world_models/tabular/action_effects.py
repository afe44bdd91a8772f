"""Learns each action's usual effect, so that it need not be tried in every state.

An action may add a constant displacement to the observation's coordinates. Failing that, it may be
the inverse of another action, which holds however the observations are numbered.
"""

import random
from collections import Counter
from typing import NamedTuple

from gymnasium import spaces

from larl.data.dataset import TransitionDataset
from larl.data.observations import MAX_COORDINATES, Key
from larl.world_models.product import Records
from larl.world_models.tabular.config import TabularModelConfig
from larl.world_models.tabular.counts import NO_EFFECT, OUTSIDE, UNSEEN

# A linear hash maps equal differences of coordinates to equal differences of one integer.
_HASH_WEIGHTS = random.Random(0).sample(range(2**60), MAX_COORDINATES)


class ActionEffects(NamedTuple):
    displacements: dict[int, int]
    inverses: dict[int, int]
    is_stochastic: bool


class ActionEffectModel:
    def __init__(self, dataset: TransitionDataset, config: TabularModelConfig) -> None:
        self.estimates = ActionEffects({}, {}, is_stochastic=False)
        self._dataset, self._config = dataset, config
        self._codes: list[int | None] = []
        self._state_of_code: dict[int | None, int] = {}
        self._range = None
        if isinstance(space := dataset.observation_space, spaces.Discrete):
            self._range = range(int(space.start), int(space.start + space.n))

    def fit_effects(self) -> bool:
        """Estimate the effects from the latest steps. True if they changed."""
        self._encode_new_states()
        columns = self._dataset.state, self._dataset.action, self._dataset.next_state
        recent = (column.array[-self._config.window_steps :].tolist() for column in columns)
        transitions = Counter(step for step in zip(*recent, strict=True) if step[0] != step[2])
        # Each pair votes with its commonest successor, so that slips do not outvote the effect.
        successors = {
            (state, action): after for (state, action, after), _ in transitions.most_common()[::-1]
        }
        displacements, exception_count = self._find_displacements(successors)
        inverses = {} if displacements else self._find_inverses(successors)
        previous = self.estimates
        is_stochastic = exception_count > 0 or len(transitions) > len(successors)
        self.estimates = ActionEffects(
            displacements, inverses, previous.is_stochastic or is_stochastic
        )
        return previous != self.estimates

    def predict_pairs(self, pairs: Records, first_state: int) -> None:
        """Write predictions for the pairs out of and into the states from `first_state` on."""
        self._encode_new_states()
        predicted, inverse = pairs["predicted"], pairs["inverse"]
        new_states = slice(first_state, len(self._codes))
        predicted[new_states], inverse[new_states] = NO_EFFECT, -1
        for action, inverse_action in self.estimates.inverses.items():
            inverse[new_states, action] = inverse_action
        for state, code in enumerate(self._codes[new_states], first_state):
            if code is None:
                continue
            for action, displacement in self.estimates.displacements.items():
                target = self._state_of_code.get(code + displacement, UNSEEN)
                predicted[state, action] = target if self._is_valid(code, displacement) else OUTSIDE
                source = self._state_of_code.get(code - displacement, first_state)
                if source < first_state and self._is_valid(code - displacement, displacement):
                    predicted[source, action] = state

    def _find_displacements(
        self, successors: dict[tuple[int, int], int]
    ) -> tuple[dict[int, int], int]:
        """Each action's usual displacement, and the number of pairs with another."""
        histograms: list[Counter[int | None]] = [Counter() for _ in self._dataset.actions]
        for (state, action), next_state in successors.items():
            old, new = self._codes[state], self._codes[next_state]
            histograms[action][None if old is None or new is None else new - old] += 1
        displacements, exception_count = {}, 0
        for action, counts in enumerate(histograms):
            displacement, support = counts.most_common(1)[0] if counts else (None, 0)
            if displacement is not None and self._is_usual(support, counts.total()):
                displacements[action] = displacement
                exception_count += counts.total() - support
        return displacements if self._config.learn_displacements else {}, exception_count

    def _find_inverses(self, successors: dict[tuple[int, int], int]) -> dict[int, int]:
        outgoing: dict[int, list[tuple[int, int]]] = {}
        for (state, action), next_state in successors.items():
            outgoing.setdefault(state, []).append((action, next_state))
        round_trips: Counter[tuple[int, int]] = Counter()
        trials: Counter[tuple[int, int]] = Counter()
        for (state, action), next_state in successors.items():
            for other, final_state in outgoing.get(next_state, ()):
                for pair in (action, other), (other, action):
                    trials[pair] += 1
                    round_trips[pair] += final_state == state
        inverses: dict[int, int] = {}
        for (action, other), count in round_trips.most_common():
            # Each round trip is counted from both of its states.
            is_usual = self._is_usual(count / 2, trials[action, other] / 2)
            if is_usual and action not in inverses and other not in inverses:
                inverses |= {action: other, other: action}
        return inverses if self._config.learn_inverse_actions else {}

    def _is_usual(self, support: float, total: float) -> bool:
        config = self._config
        return support >= max(config.min_effect_support, config.min_effect_agreement * total)

    def _is_valid(self, code: int, displacement: int) -> bool:
        """Whether `displacement` stays in the space, with no carry into a larger one's digit."""
        if self._range is None:
            return True
        offset = code - self._range.start
        return code + displacement in self._range and all(
            offset // abs(other) == (offset + displacement) // abs(other)
            for other in self.estimates.displacements.values()
            if abs(other) > abs(displacement) and other % displacement == 0
        )

    def _encode_new_states(self) -> None:
        for key in self._dataset.index.keys[len(self._codes) :]:
            code = _hash_coordinates(key)
            self._state_of_code[code] = len(self._codes)
            self._codes.append(code)


def _hash_coordinates(key: Key) -> int | None:
    if isinstance(key, int):
        return key
    if isinstance(key, str) or any(part % 1 for part in key):
        return None
    return sum(int(part) * weight for part, weight in zip(key, _HASH_WEIGHTS, strict=False))
