"""Observations as the state indices that agents work with."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
lazy from gymnasium import spaces

from larl.data.values import OMITTED, Node, ValueStore, freeze_value
from larl.errors import LarlError

MAX_COORDINATES = 32

type Key = int | tuple[float, ...] | str
"""Equal observations have equal keys: an integer, a few numbers, or the digest of many."""


def compute_key(observation: Any) -> tuple[Key, str]:
    """The key of the observation's flattened values, and the layout that flattening loses."""
    if isinstance(observation, np.ndarray) and not observation.ndim:
        observation = observation.item()
    if isinstance(observation, int | np.integer):
        return int(observation), ""
    parts: list[Any] = []
    layout = _flatten_value(observation, parts)
    numbers = [part for part in parts if type(part) is not bytes]
    total = sum(numbers)
    has_nan = total != total and any(number != number for number in numbers)
    if len(numbers) == len(parts) <= MAX_COORDINATES and not has_nan:
        return tuple(numbers), layout
    data = _encode_numbers(np.array(numbers, object)) if numbers else b""
    digest = hashlib.blake2b(data, digest_size=16)
    for index, part in enumerate(parts):
        if type(part) is bytes:
            digest.update(b"%d:%d:%b" % (index, len(part), part))
    return digest.hexdigest(), layout


def _flatten_value(value: Any, parts: list[Any]) -> str:
    """Append numbers to `parts`, and bytes for text and large arrays. Returns the layout."""
    if isinstance(value, int | float):
        parts.append(value + 0)  # True and -0.0 become 1 and 0.0.
        return ""
    if isinstance(value, str):
        parts.append(value.encode())
        return "text"
    if isinstance(value, np.ndarray | np.generic):
        if value.size <= MAX_COORDINATES and value.dtype.kind in "iuf":
            parts.extend((value.ravel() + 0).tolist())
        elif value.size > MAX_COORDINATES and value.dtype.kind in "biuf":
            parts.append(_encode_numbers(value))
        else:
            return _flatten_value(value.tolist(), parts)
        return _format_shape(value.shape)
    if isinstance(value, Mapping):
        return repr({str(name): _flatten_value(value[name], parts) for name in sorted(value)})
    if isinstance(value, tuple | list):
        layouts = [_flatten_value(item, parts) for item in value]
        return f"{len(value)}*{''.join(layouts[:1])}" if len({*layouts}) <= 1 else repr(layouts)
    if value is None:
        parts.append(b"")
        return "None"
    raise LarlError(
        f"An observation holds a {type(value).__name__}. Observations must be made of "
        "numbers, text, arrays, tuples and dicts."
    )


@cache
def _format_shape(shape: tuple[int, ...]) -> str:
    """An array has the layout of the equal nested list."""
    return "".join(f"{size}*" for size in shape)


def _encode_numbers(values: Any) -> bytes:
    """Equal numbers give equal bytes in any dtype, and so do all NaNs."""
    numbers = values.astype(np.float64) + 0.0
    if values.dtype.kind in "fO":
        numbers[np.isnan(numbers)] = np.nan
    data: bytes = numbers.tobytes()
    if values.dtype.itemsize == 8:  # Integers past 2**53 can lose digits as float64.
        data += b"".join(b"%d," % n for n in values[abs(numbers) >= 2**53].tolist() if n != n + 0.0)
    return data


class StateIndex:
    """Numbers the distinct observations in order of first occurrence.

    `layouts` lists the layouts seen. The key of an observation with any layout but the first
    includes that layout. A version 1 file has no layouts, and no raw observations but integers.
    """

    def __init__(
        self, keys: Iterable[Any] = (), layouts: Iterable[str] = (), nodes: Sequence[Node] = ()
    ) -> None:
        # JSON turns tuples into lists.
        self.keys: list[Key] = [tuple(key) if isinstance(key, list) else key for key in keys]
        self.states = {key: state for state, key in enumerate(self.keys)}
        self.layouts = list(layouts)
        self.nodes = list(nodes) or [key if type(key) is int else OMITTED for key in self.keys]

    def __len__(self) -> int:
        return len(self.keys)

    def add_observation(self, observation: Any) -> int:
        if type(observation) is int and (state := self.states.get(observation)) is not None:
            return state
        key, layout = self._compute_key(observation)
        state = self.states.get(key)
        if state is None:
            state = self.states[key] = len(self.keys)
            self.keys.append(key)
            self.nodes.append(OMITTED)
        if self.nodes[state] == OMITTED:
            self.nodes[state] = freeze_value(observation)
            if layout not in self.layouts:
                self.layouts.append(layout)
        return state

    def add_alias(self, state: int) -> int:
        """A second state with the observation of `state`. No observation maps to it."""
        key = f"alias:{state}"
        if key not in self.states:
            self.states[key] = len(self.keys)
            self.keys.append(key)
            self.nodes.append(self.nodes[state])
        return self.states[key]

    def find_state(self, observation: Any) -> int:
        """The observation's state, or -1 if it was never seen."""
        if type(observation) is int and (state := self.states.get(observation)) is not None:
            return state
        key, layout = self._compute_key(observation)
        state = self.states.get(key, -1)
        if state < 0 and self._has_other_layout(key, layout):
            raise LarlError(
                f"The observation {observation!r:.80} has another form than any in training. Pass "
                "the observation alone, from the environment that the policy was trained on."
            )
        return state

    def _compute_key(self, observation: Any) -> tuple[Key, str]:
        key, layout = compute_key(observation)
        if self.layouts and layout != self.layouts[0] and type(key) is not int:
            key = compute_key((layout, key))[0]
        return key, layout

    def _has_other_layout(self, key: Key, layout: str) -> bool:
        """Whether all observations so far share one layout, and this is another."""
        if self.layouts:
            return len(self.layouts) == 1 and layout != self.layouts[0]
        forms = (len(k) if isinstance(k, tuple) else type(k) for k in (key, *self.keys))
        form, usual = next(forms), next(forms, None)
        return usual not in (None, form) and all(other == usual for other in forms)


class VectorStore(ValueStore):
    """The distinct values of a space, compared by their bytes."""

    def __init__(self, space: spaces.Space[Any], nodes: Iterable[Node] = ()) -> None:
        super().__init__(nodes)
        self.space = space

    add_observation = ValueStore.add_value
