"""Tasks in a form that another process can load, on a machine without a shared file system."""

import ast
import atexit
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cloudpickle

from larl.errors import LarlError
from larl.experiments.fingerprints import compute_fingerprint, fingerprint_env_attributes
from larl.training.tasks import EnvLike, LabelsLike, as_task, open_env
from larl.worlds.catalog import find_builtin_task, find_task
from larl.worlds.task import Task
from larl.worlds.teams.parallel import TeamEnv

type FileContents = tuple[tuple[str, bytes], ...]


@dataclass(frozen=True)
class PickledTask:
    """A task built in Python. The pickle is sent to workers and never written to disk."""

    name: str
    fingerprint: str
    pickled: bytes

    def load_task(self) -> Task:
        """Each call returns a new copy, so that no two runs share an environment."""
        task: Task = cloudpickle.loads(self.pickled)
        return task


@dataclass(frozen=True)
class TaskFileBundle:
    """A task file with the Python files that it imports from its directory."""

    name: str
    fingerprint: str
    path: Path
    files: FileContents

    def load_task(self) -> Task:
        directory = self.path.parent
        if not all(_has_content(directory / name, content) for name, content in self.files):
            directory = _extract_files(self.files)
        return find_task(directory / self.path.name)


type SerializedTask = PickledTask | TaskFileBundle


def serialize_task(source: EnvLike, labels: LabelsLike | None = None) -> SerializedTask:
    """Creates the environment, so that an error in it is reported before any run starts."""
    task = as_task(source, labels)
    if isinstance(source, str) and find_builtin_task(source):  # the library's version determines it
        return PickledTask(task.name, compute_fingerprint(source, labels), _pickle_task(task))
    env_class, state = _describe_env(task, source)
    if isinstance(source, str | os.PathLike) and task.source is not None:
        if labels is not None:
            raise LarlError(f"{source} names its own labeling function. Omit labels.")
        path, keys = Path(source).resolve(), task.source
        references = [keys.get("env"), keys.get("labels"), *keys.get("wrappers", ())]
        modules = [text.strip().rpartition(":")[0] for text in references if isinstance(text, str)]
        files = _collect_files(path, [*modules, env_class.__module__])
        return TaskFileBundle(
            task.name, compute_fingerprint(files, task.labels, state), path, files
        )
    return PickledTask(task.name, compute_fingerprint(task, state), _pickle_task(task))


def _pickle_task(task: Task) -> bytes:
    try:
        return bytes(cloudpickle.dumps(task))
    except Exception as error:
        raise LarlError(
            f"{task.name} cannot be sent to another process: {error}. Give a task file, or a "
            "larl.Task whose make_env builds the environment."
        ) from error


def _describe_env(task: Task, source: EnvLike) -> tuple[type, list[tuple[str, str]]]:
    """The environment's class, and the attributes on which two new instances agree.

    One that differs, such as a start time or a random initial state, is not configuration.
    """
    states = []
    for _ in range(2):
        with open_env(task, source, allow_team=True) as env:
            env = env.env if isinstance(env, TeamEnv) else env
            states.append(fingerprint_env_attributes(env))
    return type(getattr(env, "unwrapped", env)), sorted(states[0] & states[1])


def _collect_files(task_file: Path, modules: list[str]) -> FileContents:
    """The task file, and the transitive imports of `modules` within its directory."""
    directory, files = task_file.parent, {task_file.name: task_file.read_bytes()}
    while modules:
        module = modules.pop()
        stem = Path(module[:-3] if module.endswith(".py") else module.replace(".", "/"))
        if stem.is_absolute() or ".." in stem.parts:
            continue
        packages = (parent / "__init__.py" for parent in (stem, *stem.parents))
        for name in map(Path.as_posix, (Path(f"{stem}.py"), *packages)):
            if name not in files and name != "__init__.py" and (directory / name).is_file():
                files[name] = (directory / name).read_bytes()
                modules += _iter_imports(files[name], Path(name).parent.parts)
    return tuple(sorted(files.items()))


def _iter_imports(source: bytes, package: tuple[str, ...]) -> Iterator[str]:
    """Module names in import statements, and in strings such as Gymnasium entry points."""
    try:
        tree = ast.parse(source)
    except SyntaxError:  # The module has not been imported yet; importing it reports the error.
        return
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module, names, level):
                base = [*(package[: len(package) - level + 1] if level else ()), module]
                yield ".".join(filter(None, base))
                yield from (".".join(filter(None, [*base, alias.name])) for alias in names)
            case ast.Constant(str(text)) if text.partition(":")[0] in sys.modules:
                yield text.partition(":")[0]


def _has_content(file: Path, content: bytes) -> bool:
    return os.access(file, os.R_OK) and file.read_bytes() == content


@cache
def _extract_files(files: FileContents) -> Path:
    directory = Path(tempfile.mkdtemp(prefix="larl-task-"))
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    for name, content in files:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    return directory
