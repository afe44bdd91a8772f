"""Plain data as immutable, hashable nodes, so that each distinct value is stored once.

A node is a JSON scalar, or a tuple of a header and children. A header starts with the name of a
type. An array's only child is its bytes.
"""

import sys
from collections import namedtuple
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np

type Node = Any

OMITTED: Node = (("omitted",),)
"""Stands for a value that is not plain data, or that was not recorded."""
SCALAR_TYPES = frozenset({int, float, str, bool, type(None)})
COLLECTION_TYPES = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_HEADERS: dict[type, tuple[Any, ...]] = {kind: (name,) for name, kind in COLLECTION_TYPES.items()}


def freeze_value(value: Any, max_size: int = sys.maxsize) -> Node:
    """The node of `value`. Arrays and collections longer than `max_size` are omitted.

    Each level of nesting divides `max_size` by 4, which also bounds cyclic references.
    """
    kind = type(value)
    header = _HEADERS.get(kind)
    if kind is dict and SCALAR_TYPES.issuperset(map(type, value)):
        header, value = ("dict", *value), value.values()
    elif header is None:
        return _freeze_object(value, max_size)
    if len(value) > max_size:
        return OMITTED
    node = [header]
    for item in value:
        node.append(item if type(item) in SCALAR_TYPES else freeze_value(item, max_size // 4))
    return tuple(node) if kind is dict or OMITTED not in node else OMITTED


def _freeze_object(value: Any, max_size: int) -> Node:
    """Freeze anything but a built-in collection."""
    if type(value) in SCALAR_TYPES:
        return value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, np.ndarray | np.generic):
        if value.size > max_size:
            return OMITTED
        if value.dtype.kind not in "biufU":
            return freeze_value(value.tolist(), max_size)
        kind = "array" if isinstance(value, np.ndarray) else "scalar"
        return get_array_header(kind, value.dtype, value.shape), value.tobytes()
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, Mapping):
        if SCALAR_TYPES.issuperset(map(type, value)):
            return freeze_value(dict(value), max_size)
        return ("items",), freeze_value(list(value.items()), max_size)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return ("namedtuple", *value._fields), freeze_value(tuple(value), max_size)
    for base in COLLECTION_TYPES.values():
        if isinstance(value, base):
            return freeze_value(base(value), max_size)
    try:
        return freeze_value(value.__array__(), max_size)  # A tensor.
    except AttributeError, TypeError, RuntimeError:
        return OMITTED


@cache
def get_array_header(kind: str, dtype: np.dtype[Any], shape: tuple[int, ...]) -> tuple[Any, ...]:
    """One shared header for all arrays of a dtype and shape."""
    return kind, dtype.str, *shape


def thaw_node(node: Node) -> Any:
    """A new copy of the value. An omitted dict entry is absent; any other omitted value is None."""
    if type(node) is not tuple:
        return node
    (kind, *details), *children = node
    if kind in ("array", "scalar"):
        array = np.frombuffer(children[0], details[0]).reshape(details[1:])
        return array.copy() if kind == "array" else array[()]
    if kind == "dict":
        entries = zip(details, children, strict=True)
        return {key: thaw_node(child) for key, child in entries if child != OMITTED}
    if kind in COLLECTION_TYPES:
        return COLLECTION_TYPES[kind](map(thaw_node, children))
    if kind == "omitted" or children[0] == OMITTED:
        return None
    items = thaw_node(children[0])
    return dict(items) if kind == "items" else _make_namedtuple_type(*details)(*items)


@cache
def _make_namedtuple_type(*fields: str) -> Any:
    return namedtuple("Record", fields, rename=True)


class ValueStore:
    """Numbers distinct values in order of first occurrence."""

    def __init__(self, nodes: Iterable[Node] = (), max_size: int = sys.maxsize) -> None:
        self.nodes = list(nodes)
        self._max_size = max_size
        self._indices = {node: index for index, node in enumerate(self.nodes)}

    def __len__(self) -> int:
        return len(self.nodes)

    def add_value(self, value: Any) -> int:
        node = freeze_value(value, self._max_size)
        index = self._indices.get(node)
        if index is None:
            index = self._indices[node] = len(self.nodes)
            self.nodes.append(node)
        return index


class InfoStore(ValueStore):
    """The distinct `info` dicts. An entry of more than 1,024 elements is omitted."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        super().__init__(nodes, max_size=4 * 1_024)
        self._indices_by_labels: dict[tuple[Any, ...], int] = {}

    def add_info(self, info: dict[str, Any]) -> int:
        """Most environments report only labels, for which a cache avoids `freeze_value`."""
        names: Any = info.get("labels")
        if len(info) > 1 or type(names) not in _HEADERS:
            return self.add_value(info)
        key = type(names), *names
        try:
            return self._indices_by_labels[key]
        except KeyError, TypeError:
            index = self.add_value(info)
        if all(isinstance(name, str) for name in names):
            self._indices_by_labels[key] = index
        return index
