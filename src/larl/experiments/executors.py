"""Where trials run: in this process, on the local cores, or on a Dask cluster."""

import signal
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from typing import Any

import loky

from larl.errors import LarlError, require_extra
from larl.experiments.trial import Trial, TrialResult
from larl.experiments.trial_runner import run_trial
from larl.llm import redact_error

type ResultStream = Generator[tuple[Trial, TrialResult]]
"""Trials in the order in which they finish. Closing it stops those still running."""

# Each worker has one core, so threads in numerical libraries would only add contention.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def run_locally(trials: Sequence[Trial], workers: int | None) -> ResultStream:
    """`workers=None` uses every core, and 1 this process."""
    if workers == 1:
        yield from ((trial, run_trial(trial)) for trial in trials)
        return
    # One pool for each process: when a process dies, its whole pool fails, and so only one trial.
    pools = [_create_pool() for _ in range(min(workers or loky.cpu_count(), len(trials)))]
    idle, pending = list(range(len(pools))), list(reversed(trials))
    running: dict[Future[TrialResult], tuple[Trial, int]] = {}
    try:
        while pending or running:
            while pending and idle:
                trial, slot = pending.pop(), idle.pop()
                running[pools[slot].submit(run_trial, trial)] = trial, slot
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                trial, slot = running.pop(future)
                idle.append(slot)
                if future.exception() is not None:
                    pools[slot].shutdown(kill_workers=True)
                    pools[slot] = _create_pool()
                yield trial, _get_result(future)
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=True)


def run_on_cluster(trials: Sequence[Trial], scheduler: str) -> ResultStream:
    """All data passes through the scheduler, which repeats the trials of a lost worker."""
    distributed = require_extra("distributed", "cluster")
    dask = require_extra("dask", "cluster")
    configured_timeout = dask.config.get("distributed.comm.timeouts.connect")
    timeout = min(10, dask.utils.parse_timedelta(configured_timeout))
    try:
        client = distributed.Client(scheduler, timeout=timeout, set_as_default=False)
    except (OSError, ValueError) as error:
        raise LarlError(
            f"No Dask scheduler answers at {scheduler}: {error}. Start one with `dask scheduler`, "
            "and give its address as tcp://HOST:PORT."
        ) from error
    with client:
        futures = {client.submit(run_trial, trial, pure=False): trial for trial in trials}
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                result = None if future.cancelled() else _get_result(future)
            except OSError, CancelledError:  # A finished result is fetched through the scheduler.
                result = None
            if result is None:
                raise LarlError(
                    f"The scheduler at {scheduler} disconnected. Finished runs are kept: repeat "
                    "the command to resume."
                )
            yield futures.pop(future), result


def _create_pool() -> Any:
    """Only the parent handles SIGINT. If the parent is killed, the timeout ends idle workers."""
    return loky.ProcessPoolExecutor(
        max_workers=1,
        timeout=10,
        initializer=signal.signal,
        initargs=(signal.SIGINT, signal.SIG_IGN),
        env=_ONE_THREAD,
    )


def _get_result(future: Future[TrialResult]) -> TrialResult:
    error = future.exception()
    if error is None:
        return future.result()
    cause = " ".join(redact_error(str(error)).split())
    return TrialResult(error=f"The worker failed with {type(error).__name__}: {cause}")
