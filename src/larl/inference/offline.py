"""`infer`: a reward machine from logged traces, within a timeout."""

import time
from dataclasses import replace
from typing import Literal

import numpy as np

from larl.arguments import (
    require_choice,
    require_duration,
    require_integer,
    require_number,
    require_type,
)
from larl.automata import ColumnMapping, Dfa, Nfa, RewardMachine, Sample, SampleSource, read_sample
from larl.automata.advice import AdviceLike, read_advice
from larl.errors import LarlError
from larl.events import logger
from larl.inference.compatibility import partition_advice
from larl.inference.config import DEFAULT_CONFIG, InferenceConfig
from larl.inference.learner import METHODS
from larl.inference.precompilation import compile_kernels
from larl.inference.problem import Problem
from larl.inference.result import Inference
from larl.inference.timed import TimedInference
from larl.tiered_jit import use_tiered_execution
lazy from larl.inference.hypothesis.noise import infer_with_noise


def infer(
    traces: SampleSource,
    advice: AdviceLike | None = (),
    timeout: float = 10,
    *,
    tolerance: float = 0.0,
    outliers: int = 0,
    noise: Literal["auto"] | None = None,
    method: str = "auto",
    within: Nfa | None = None,
    seed: int = 0,
    columns: ColumnMapping | None = None,
    config: InferenceConfig = DEFAULT_CONFIG,
) -> Inference:
    """A machine that is consistent with the traces and the unrefuted advice.

    It is one that is proved minimal, or else the one found with the shortest description.

    Args:
        traces: The episodes, as `Trace` objects, a DataFrame, a file or a run directory.
        advice: DFAs, their files, or LTLf formulas. The machine outputs a positive reward only
            after label sequences that they all accept.
        timeout: Seconds to search for, compilation included. After that the best machine so far
            is returned.
        tolerance: The maximum difference between an observed reward and the machine's.
        outliers: The maximum number of mispredicted episodes. The result lists them.
        noise: "auto" to estimate mean rewards and the number of outliers from the traces, instead
            of `tolerance` and `outliers`.
        method: "auto" for all searches, or "paper" for the SAT formulation alone.
        within: The attainable label sequences; the advice is enforced on those only.
        seed: The seed of the randomized searches.
        columns: For a table, the names of its columns, such as {"episode": "run_id"}.
        config: The tuning parameters of the searches.

    Raises:
        Contradiction: If two episodes have the same labels and different outputs.
    """
    require_choice("inference method", method, METHODS)
    timeout = require_duration("timeout", timeout)
    tolerance = require_number("tolerance", tolerance, 0)
    outliers, seed = require_integer("outliers", outliers, 0), require_integer("seed", seed, 0)
    require_type("within", within, Nfa, "a larl.automata.Nfa")
    require_type("config", config, InferenceConfig, "a larl.inference.InferenceConfig")
    if noise is not None:
        require_choice("noise option", noise, ["auto"])
        if tolerance or outliers:
            raise LarlError('noise="auto" replaces tolerance and outliers. Pass one or the other.')
        config = replace(config, budget=replace(config.budget, held_out_fraction=0))
    dfas = read_advice(advice)
    sample = read_sample(traces, columns)
    _warn_about_truncation(sample)
    rng, deadline = np.random.default_rng(seed), time.perf_counter() + timeout

    def solve_sample(targets: Sample, max_outliers: int, time_fraction: float) -> Inference:
        kept, refuted = partition_advice(targets, dfas, tolerance)
        problem = Problem(targets, kept, tolerance, max_outliers, within, config)
        duration = min(timeout * time_fraction, max(deadline - time.perf_counter(), 0))
        result = TimedInference(method, duration, rng).solve_problem(problem)
        if result.outliers:
            refuted = _recheck_refutations(result.outliers, refuted, result.machine, problem)
        return replace(result, refuted=refuted)

    with use_tiered_execution(compile_kernels) as execution:
        if noise:
            result = infer_with_noise(
                sample, solve_sample, dfas, lambda: time.perf_counter() >= deadline
            )
        else:
            result = solve_sample(sample, outliers, 1.0)
    if result.timed_out and execution.has_missed_cache:
        logger.warning(
            "The timeout of %g s expired while Numba was compiling the searches, which it does "
            "once per installation. Run the inference again, or with a longer timeout.",
            timeout,
        )
    return result


def _warn_about_truncation(sample: Sample) -> None:
    """A truncation that is logged as a termination forces the machine to count steps."""
    lengths = np.diff(sample.bounds)
    longest = int(lengths.max(initial=0))
    last = sample.bounds[1:][lengths == longest] - 1
    if longest > 1 and (sample.ends[last] == 1).all() and (sample.symbols[last] == 0).sum() > 1:
        logger.warning(
            "%d episodes are terminated after exactly %d steps, some with no event. If that is a "
            "time limit, log them as not terminated; otherwise the machine must count the steps.",
            len(last), longest,
        )  # fmt: skip


def _recheck_refutations(
    outliers: tuple[int, ...], refuted: tuple[Dfa, ...], machine: RewardMachine, problem: Problem
) -> tuple[Dfa, ...]:
    """`refuted` without the advice that only outliers refute and the machine is compatible with."""
    inliers, table = problem.exclude_episodes(outliers), problem.tabulate_machine(machine)
    restored = [
        dfa
        for dfa in partition_advice(inliers, refuted, problem.tolerance)[0]
        if Problem(inliers, [dfa], problem.tolerance, within=problem.within).is_compatible(table)
    ]
    return tuple(dfa for dfa in refuted if dfa not in restored)
