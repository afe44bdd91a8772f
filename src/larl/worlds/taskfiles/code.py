"""Imports the environment and the labelling function that a task file names."""

import hashlib
import re
import sys
import traceback
from collections.abc import Callable, Sequence
from functools import reduce
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium

from larl.errors import LarlError

# Gymnasium's own "package:Name-v0" has a hyphen after the colon, so it does not match.
_REFERENCE = re.compile(r"(?P<module>.+):(?P<name>\w+(\.\w+)*)")


def make_env(
    directory: Path, env: str, options: dict[str, Any], wrappers: Sequence[str]
) -> gymnasium.Env[Any, Any]:
    """Call `module:function`, or make a Gymnasium id; then apply each wrapper."""
    _add_import_path(directory)
    try:
        environment: gymnasium.Env[Any, Any] = (
            find_function(directory, env)(**options)
            if _REFERENCE.fullmatch(env)
            else gymnasium.make(env, **options)
        )
        for wrapper in wrappers:
            environment = find_function(directory, wrapper)(environment)
    except LarlError:
        raise
    except Exception as error:
        raise LarlError(
            f"Making the environment {env!r} failed: {_describe_error(error)}"
        ) from error
    return environment


def find_function(directory: Path, reference: str) -> Callable[..., Any]:
    """The function of `module:function`, from a file in `directory` or an installed package."""
    match = _REFERENCE.fullmatch(reference.strip())
    if match is None:
        raise LarlError(f'{reference!r} names no function. Write it as "module:function".')
    module = _import_module(directory, match["module"])
    try:
        function = reduce(getattr, match["name"].split("."), module)
    except AttributeError as error:
        raise LarlError(f"{match['module']} has no {match['name']}. Check the name.") from error
    if not callable(function):
        raise LarlError(f"{reference} is a {type(function).__name__}. Name a function or a class.")
    return function


def _import_module(directory: Path, name: str) -> ModuleType:
    _add_import_path(directory)
    file = directory / (name if name.endswith(".py") else f"{name}.py")
    try:
        return _import_file(file.resolve()) if file.is_file() else import_module(name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise LarlError(
                f"There is no module {name}. Put {file.name} beside the task file, or install "
                "the package."
            ) from error
        raise LarlError(f"Importing {name} failed: {_describe_error(error)}") from error


def _import_file(file: Path) -> ModuleType:
    """Named after its path, so that two tasks can each have their own `world.py`."""
    name = f"{file.stem}_{hashlib.sha256(bytes(file)).hexdigest()[:8]}"
    for loaded in (sys.modules.get(file.stem), sys.modules.get(name)):
        if loaded is not None and getattr(loaded, "__file__", None) == str(file):
            return loaded
    spec = spec_from_file_location(name, file)
    assert spec is not None and spec.loader is not None, "a .py file always has a loader"
    module = sys.modules[name] = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _add_import_path(directory: Path) -> None:
    """The user's modules may import their neighbours, at any time."""
    if str(directory) not in sys.path:
        sys.path.append(str(directory))


def _describe_error(error: Exception) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    is_uninformative = isinstance(error, SyntaxError) or frame.filename == __file__
    location = "" if is_uninformative else f" ({frame.filename}, line {frame.lineno})"
    return f"{type(error).__name__}: {error}{location}"
