"""A list of nodes as JSON and NumPy arrays, column by column, for storage without pickle."""

from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict, cast

import numpy as np
from numpy.typing import NDArray

from larl.data.row_array import CHUNK_BYTES, RowArray
from larl.data.values import COLLECTION_TYPES, Node, get_array_header

type Arrays = dict[str, NDArray[Any]]
"""A large column of `encode_nodes` is a `RowArray`, which shares the bytes of its nodes."""
type Scalar = int | float | str | bool | None


class NodeGroup(TypedDict):
    """Nodes with one header and length. Scalars have an empty header."""

    header: list[Scalar]
    values: NotRequired[list[Scalar]]
    array: NotRequired[str]
    children: NotRequired[list[NodeColumn]]


class NodeColumn(TypedDict):
    """`index` names the array that holds each node's group number."""

    index: NotRequired[str]
    groups: list[NodeGroup]


def encode_nodes(nodes: Sequence[Node], name: str, arrays: Arrays) -> NodeColumn:
    """Describe the nodes, and add their arrays to `arrays` under names that start with `name`."""
    groups: dict[Any, tuple[int, list[Node]]] = {}
    indices = []
    for node in nodes:
        key = (node[0], len(node)) if type(node) is tuple else ((), 0)
        index, members = groups.get(key) or groups.setdefault(key, (len(groups), []))
        indices.append(index)
        members.append(node)
    column = NodeColumn(
        groups=[
            _encode_group(header, members, f"{name}.{index}", arrays)
            for (header, _), (index, members) in groups.items()
        ]
    )
    if len(groups) > 1:
        column["index"], arrays[name] = name, np.array(indices, np.int32)
    return column


def _encode_group(header: Any, nodes: list[Node], name: str, arrays: Arrays) -> NodeGroup:
    if not header:
        return NodeGroup(header=[], values=nodes)
    _, *children = zip(*nodes, strict=True)
    if header[0] in ("array", "scalar"):
        rows = RowArray(list(children[0]), np.dtype(header[1]), header[2:])
        is_large = len(nodes) * len(rows.rows[0]) > CHUNK_BYTES
        arrays[name] = cast(NDArray[Any], rows) if is_large else np.asarray(rows)
        return NodeGroup(header=[header[0]], array=name)
    columns = [encode_nodes(child, f"{name}.{i}", arrays) for i, child in enumerate(children)]
    return NodeGroup(header=list(header), children=columns)


def decode_nodes(column: NodeColumn, arrays: Arrays, count: int) -> list[Node]:
    """The inverse of `encode_nodes`. Raises ValueError unless the column holds `count` nodes."""
    groups = column["groups"]
    if "index" not in column:
        (group,) = groups or [NodeGroup(header=[], values=[])]
        return _decode_group(group, arrays, count)
    indices = get_index_array(arrays, column["index"], count, len(groups))
    counts = np.bincount(indices, minlength=len(groups)).tolist()
    members = [iter(_decode_group(g, arrays, n)) for g, n in zip(groups, counts, strict=True)]
    return [next(members[index]) for index in indices.tolist()]


def _decode_group(group: NodeGroup, arrays: Arrays, count: int) -> list[Node]:
    header, children = tuple(group["header"]), group.get("children", [])
    nodes: list[Node]
    match header:
        case ():
            nodes = group.get("values", [])
        case ("array" | "scalar" as kind,) if group.get("array") in arrays:
            array: Any = arrays[group["array"]]
            if not isinstance(array, RowArray):
                array = RowArray.concatenate_chunks([array])
            header = get_array_header(kind, array.dtype, array.row_shape)
            nodes = [(header, row) for row in array.rows]
        case (kind, *_) if kind in (*COLLECTION_TYPES, "dict", "items", "namedtuple", "omitted"):
            columns = [decode_nodes(child, arrays, count) for child in children]
            nodes = list(zip([header] * count, *columns, strict=True))
        case _:
            raise ValueError(f"the value header {header!r:.40} is invalid")
    if len(nodes) != count:
        raise ValueError(f"a column has {len(nodes):,} values instead of {count:,}")
    return nodes


def get_index_array(arrays: Arrays, name: str, length: int, bound: int) -> NDArray[Any]:
    """The named array, which must hold `length` integers in `range(bound)`."""
    array = arrays.get(name)
    if not isinstance(array, np.ndarray) or array.shape != (length,) or array.dtype.kind != "i":
        raise ValueError(f"the array {name} is missing, or has the wrong length or dtype")
    if ((array < 0) | (array >= bound)).any():
        raise ValueError(f"the array {name} is out of range")
    return array
