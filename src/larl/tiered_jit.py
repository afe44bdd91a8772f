"""Tiered execution of Numba kernels, so that an empty cache does not delay a search.

Inside `use_tiered_execution`, a cache miss starts a child process that fills the cache. Until it
has, a kernel is interpreted or its search is skipped. Elsewhere Numba compiles as usual.
"""

import atexit
import os
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from types import FunctionType
from typing import Any

import numpy as np
from numba.core import event
from numba.core.dispatcher import Dispatcher

INTERPRETER_SLOWDOWN = 200
# An interpreted pass over an array, and the time after which compiling it would have been faster.
_SECONDS_PER_ELEMENT = 3e-6
_MAX_INTERPRETED_SECONDS = 0.5


class CompilationPendingError(Exception):
    """The child process has not compiled this kernel yet."""


@dataclass
class TieredExecution:
    """The child process calls `compile_kernels`, which must be a module-level function."""

    compile_kernels: Callable[[], None]
    has_missed_cache: bool = False


_execution: ContextVar[TieredExecution | None] = ContextVar("execution", default=None)
_is_cache_only = ContextVar("is_cache_only", default=False)
_interpreted_seconds: dict[object, float] = defaultdict(float)


class _CompilationGuard(event.Listener):
    """Numba emits its compile event only on a cache miss."""

    def on_start(self, event: object) -> None:
        if _is_cache_only.get():
            raise CompilationPendingError

    def on_end(self, event: object) -> None:
        pass


@contextmanager
def use_tiered_execution(compile_kernels: Callable[[], None]) -> Iterator[TieredExecution]:
    execution = TieredExecution(compile_kernels)
    with _execution.set(execution), event.install_listener("numba:compile", _CompilationGuard()):
        yield execution


def call_kernel[T](kernel: Callable[..., T], *arguments: Any, size: int = 0) -> T:
    """Call a kernel that makes one pass over `size` elements; by default, its largest array's.

    On a cache miss it is interpreted, unless compiling it in this process is faster.
    """
    with suppress(CompilationPendingError):
        return _call_cached(kernel, arguments)
    size = size or max(array.size for array in arguments if isinstance(array, np.ndarray))
    if _interpreted_seconds[kernel] + size * _SECONDS_PER_ELEMENT > _MAX_INTERPRETED_SECONDS:
        return kernel(*arguments)
    start = time.process_time()
    result = _interpret_kernel(kernel, arguments)
    _interpreted_seconds[kernel] += time.process_time() - start
    return result


def call_search_kernel[T](kernel: Callable[..., T], *arguments: Any, interpret: bool = False) -> T:
    """On a cache miss, interpret the kernel or else raise `CompilationPendingError`."""
    try:
        return _call_cached(kernel, arguments)
    except CompilationPendingError:
        if not interpret:
            raise
    return _interpret_kernel(kernel, arguments)


def get_slowdown(kernel: object) -> int:
    """The factor by which the kernel may now be slower than its compiled code."""
    is_interpreted = _execution.get() and isinstance(kernel, Dispatcher) and not kernel.signatures
    return INTERPRETER_SLOWDOWN if is_interpreted else 1


def _call_cached[T](kernel: Callable[..., T], arguments: tuple[Any, ...]) -> T:
    if execution := _execution.get():
        try:
            with _is_cache_only.set(True):
                return kernel(*arguments)
        except CompilationPendingError:
            execution.has_missed_cache = True
            # A kernel that the child has exited without is compiled here.
            if _start_compiler(execution.compile_kernels).poll() is None:
                raise
    return kernel(*arguments)


def _interpret_kernel[T](kernel: Callable[..., T], arguments: tuple[Any, ...]) -> T:
    with np.errstate(over="ignore"):  # Hash functions rely on unsigned overflow.
        result: T = _build_namespace(kernel.__module__)[kernel.__name__](*arguments)
    return result


@cache
def _build_namespace(module_name: str) -> dict[str, Any]:
    """A module's globals, in which kernels are Python functions that call each other."""
    namespace = dict(vars(sys.modules[module_name]))
    for name, value in namespace.items():
        if isinstance(value, Dispatcher):
            namespace[name] = FunctionType(value.py_func.__code__, namespace)
    return namespace


@cache
def _start_compiler(function: Callable[[], None]) -> subprocess.Popen[bytes]:
    """The child ends with this process. Numba caches each kernel as soon as it is compiled."""
    program = (
        f"import {__name__} as jit; jit.exit_with_parent(); "
        f"import {function.__module__} as module; module.{function.__name__}()"
    )
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", program],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
    )
    atexit.register(process.communicate)
    atexit.register(process.kill)  # Exit functions run in reverse order.
    return process


def exit_with_parent() -> None:
    """Exit at the end of standard input, which also covers a parent that was killed."""

    def wait_for_parent() -> None:
        os.read(0, 1)
        os._exit(0)

    threading.Thread(target=wait_for_parent, daemon=True).start()
