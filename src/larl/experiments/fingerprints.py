"""Digests that decide whether a stored result is still valid.

They are structural hashes, equal across processes. Where an object's state cannot be told from
its configuration, both count: a repeated run is better than a wrong result.
"""

import hashlib
import random
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from importlib.metadata import version
from inspect import getattr_static
from pathlib import Path
from types import CellType, CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import gymnasium
import numpy as np

from larl.automata import Dfa, RewardMachine

_SCALARS = (type(None), bool, int, float, complex, str)
_RANDOM_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
# Gymnasium fills these in on use, and `abc` the last.
_VOLATILE_ATTRIBUTES = ("_np_random", "_np_random_seed", "_cached_spec", "_abc_impl")


def compute_fingerprint(*values: object) -> str:
    """A Merkle hash of `values` and of all data and user code that they refer to."""
    # Each entry holds its object, so that no other object can get the same id.
    known: dict[int, tuple[bytes, object]] = {}
    stack: list[tuple[object, Iterator[Any], Any]] = [(values, iter(values), hashlib.sha256())]
    while True:
        value, parts, digest = stack[-1]
        for part in parts:
            if type(part) is bytes:
                digest.update(b"bytes %d:%b" % (len(part), part))
            elif type(part) in _SCALARS:
                digest.update(f"{part!a},".encode())
            elif id(part) in known:
                digest.update(known[id(part)][0])
            else:
                known[id(part)] = b"cycle to depth %d," % len(stack), part
                type_name = type(part).__name__.encode()
                stack.append((part, iter(_get_parts(part)), hashlib.sha256(type_name)))
                break
        else:
            stack.pop()
            if not stack:
                return str(digest.hexdigest()[:16])
            known[id(value)] = digest.digest(), value
            stack[-1][2].update(digest.digest())


def fingerprint_env_attributes(env: object) -> set[tuple[str, str]]:
    """(name, fingerprint) of the class and each attribute of `env` and of what it wraps."""
    layers = [env]
    while isinstance(layers[-1], gymnasium.Wrapper):
        layers.append(layers[-1].env)
    return {
        (f"{depth}.{name}", compute_fingerprint(value))
        for depth, layer in enumerate(layers)
        for name, value in {"class": type(layer), **_filter_attributes(layer)}.items()
        if not any(value is other for other in layers)
    }


@cache
def hash_library() -> str:
    """Changes with larl's source, since unreleased revisions share a version number."""
    paths = sorted(Path(__file__).parents[1].rglob("*"))
    sources = [path.read_bytes() for path in paths if path.suffix in (".py", ".jinja")]
    return compute_fingerprint(version("larl-rm"), sources)


def _get_parts(value: Any) -> list[Any]:
    match value:
        case _ if isinstance(value, _RANDOM_GENERATORS):
            return []
        case _ if type(value) in (list, tuple):
            return list(value)
        case _ if type(value) in (dict, frozendict, MappingProxyType):
            return [*item for item in value.items()]
        case set() | frozenset():
            return sorted(value, key=repr)
        case np.ndarray():
            data = value.tolist() if value.dtype.hasobject else value.tobytes()
            return [str(value.dtype), value.shape, data]
        case Dfa() | RewardMachine():
            return [repr(value.to_json())]
        case gymnasium.Env():  # some pickle only their constructor's arguments
            return [type(value), _filter_attributes(value)]
        case ModuleType():
            return [value.__name__, _hash_module(value.__name__)]
        case CodeType():
            return [value.co_code, value.co_names, value.co_consts]
        case FunctionType() | type():
            return _get_definition_parts(value)
        case property():
            return [value.fget, value.fset]
        case cached_property():
            return [value.func]
        case _ if getattr_static(value, "__wrapped__", None):
            return [value.__wrapped__]
    return _reduce_object(value)


def _get_definition_parts(value: FunctionType | type) -> list[Any]:
    """A library's definition counts by name and version, and a user's by content."""
    is_library = _is_library(value.__module__)
    parts: list[Any] = [value.__qualname__, is_library and _hash_module(value.__module__)]
    if isinstance(value, type):
        members = (
            (name, member)
            for name, member in sorted(vars(value).items())
            if name not in _VOLATILE_ATTRIBUTES and not name.startswith("__annotat")
            if not name.startswith("__") or isinstance(member, FunctionType)
        )
        return parts if is_library else [*parts, value.__bases__, *members]
    empty_cell = CellType()
    parts += [cell.cell_contents for cell in value.__closure__ or () if cell != empty_cell]
    if not is_library:
        parts += [value.__code__, value.__defaults__, value.__kwdefaults__, *_iter_globals(value)]
    return parts


def _iter_globals(function: FunctionType) -> Iterator[object]:
    """The global variables that `function` names, with the attributes of user modules."""
    codes = [function.__code__]
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    names = sorted({*code.co_names for code in codes})
    namespaces = [function.__globals__]
    for namespace in namespaces:
        for value in (namespace[name] for name in names if name in namespace):
            yield value
            is_user_module = isinstance(value, ModuleType) and not _is_library(value.__name__)
            if is_user_module and all(vars(value) is not known for known in namespaces):
                namespaces.append(vars(value))


def _reduce_object(value: Any) -> list[Any]:
    """The parts that pickle would store. A lock, a socket or a file counts only by its type."""
    try:
        reduced = value.__reduce_ex__(4)
        if isinstance(reduced, str):
            return [reduced]
        state = reduced[2] if len(reduced) > 2 else None
        if isinstance(state, dict):
            state = _filter_attributes(value, state)
        return [*reduced[:2], state, *(list(items or ()) for items in reduced[3:5])]
    except Exception:  # `__reduce_ex__` can raise any type
        return [type(value)]


def _filter_attributes(value: object, state: Mapping[str, Any] | None = None) -> dict[str, Any]:
    return {
        name: attribute
        for name, attribute in (getattr(value, "__dict__", {}) if state is None else state).items()
        if name not in _VOLATILE_ATTRIBUTES
        if not isinstance(getattr_static(type(value), str(name), None), cached_property)
    }


@cache
def _is_library(module_name: str | None) -> bool:
    package = (module_name or "").partition(".")[0]
    if (file := _get_module_file(module_name)) is None:
        return package in sys.stdlib_module_names
    roots = map(sysconfig.get_path, ("stdlib", "purelib", "platlib"))
    return (
        package == "larl" or "site-packages" in file.parts or any(map(file.is_relative_to, roots))
    )


@cache
def _hash_module(name: str) -> str:
    """The module's source file and its package's version."""
    file = _get_module_file(name)
    source = file.read_bytes() if file and file.suffix == ".py" and file.is_file() else None
    package = getattr(sys.modules.get(name.partition(".")[0]), "__dict__", {})
    return compute_fingerprint(name, str(package.get("__version__")), source)


def _get_module_file(name: str | None) -> Path | None:
    file = getattr(sys.modules.get(name or ""), "__dict__", {}).get("__file__")
    return Path(file) if isinstance(file, str) else None
