"""Fills Numba's cache by running every search once."""

from dataclasses import replace

import numpy as np

from larl.automata import ZERO_MACHINE, Dfa, Sample, Trace, compute_machine_states, first_mismatches
from larl.inference.bounds import SearchBounds
from larl.inference.learner import Learner
from larl.inference.merging.search import BeamMerging
from larl.inference.problem import Problem
lazy from larl.inference.hypothesis.noise import infer_with_noise


def compile_kernels() -> None:
    """Compile every kernel of `infer` that is not cached, so that no timeout is spent on that."""
    rng = np.random.default_rng(0)
    # The rewards are random, so that no search makes a later one unnecessary.
    words = [f"{index:05b}" + "".join(rng.choice(["0", "1"], 30)) for index in range(32)]
    traces = [Trace([{name} for name in w], [0] * 5 + [*rng.integers(2, size=30)]) for w in words]
    sample = Sample.from_traces(traces)
    # A large sample has no useful result without the passes and beam merging, so they come first.
    table = ZERO_MACHINE.table(sample.alphabet)
    compute_machine_states(table.next, sample)
    first_mismatches(table, sample)
    BeamMerging(SearchBounds(Problem(sample))).run_slice(1)
    result = Learner().learn_machine(sample, [Dfa.from_ltlf("true")])
    noisy = replace(sample, rewards=rng.normal(size=len(sample.rewards)))
    infer_with_noise(noisy, lambda *_: result, is_expired=lambda: True)
