"""SAT on increasing sizes, with a prefix encoded only once it is a counterexample."""

import numpy as np

from larl.inference.bounds import SearchBounds
from larl.inference.proof_effort import ProofEffort
from larl.inference.sat.encoding import Encoding
from larl.inference.subsampling import Lengths


class SatSearch:
    """Decides whether a machine of `size` states exists, where `size` follows the lower bound.

    At each size it first assumes that the empty label is a self-loop, which is faster and gives
    shorter guards. A size is excluded only without that assumption.
    """

    def __init__(self, bounds: SearchBounds) -> None:
        self.bounds, self.size = bounds, bounds.lower_bound
        self._config = bounds.problem.config.proof
        self.effort = ProofEffort(self._config.sat_noise, self._config.sat_acceleration)
        self._encoded: Lengths = np.zeros_like(bounds.problem.lengths)
        self._encoding: Encoding | None = None
        self._assumes_loops = True

    def extend_problem(self, bounds: SearchBounds) -> None:
        """Continue with a problem that has the same advice, and more or longer episodes."""
        old, new = self.bounds.problem, bounds.problem
        self._encoded = np.pad(self._encoded, (0, len(new.lengths) - len(old.lengths)))
        if not (
            len(old.alphabet) == len(new.alphabet)
            and np.array_equal(old.symbols, new.symbols)
            and np.array_equal(old.levels, new.levels)
        ):
            self._encoding = None
        bounds.raise_lower_bound(self.bounds.lower_bound)
        self.bounds = bounds

    def is_applicable(self) -> bool:
        cell_count = len(self.bounds.problem.symbols) * self.bounds.lower_bound
        return cell_count <= self._config.max_sat_cells

    def run_slice(self, work_budget: int) -> None:
        bounds, conflicts = self.bounds, work_budget * self._config.conflicts_per_work
        while conflicts > 0:
            if self.size < bounds.lower_bound:
                self.size, self._encoding, self._assumes_loops = bounds.lower_bound, None, True
                self.effort.begin_size()
            if self.size > bounds.max_useful_states:
                return
            cost = self._call_solver(min(conflicts, self._config.max_conflicts_per_call))
            self.effort.add_work(cost)
            conflicts -= cost

    def _call_solver(self, max_conflicts: int) -> int:
        """Solve once and process the result. Returns the cost, in conflicts."""
        encoding = self._encoding = self._encoding or self._build_encoding()
        solver, config = encoding.solver, self._config
        conflicts_before, clauses_before = solver.count_conflicts(), solver.clause_count
        assumptions = encoding.empty_label_loops if self._assumes_loops else []
        is_satisfiable = solver.solve_limited(assumptions, max_conflicts)
        if is_satisfiable:
            self._check_model(encoding)
        elif is_satisfiable is False and assumptions:
            self._assumes_loops = False
        elif is_satisfiable is False:
            self.bounds.raise_lower_bound(self.size + 1)
        clause_cost = (solver.clause_count - clauses_before) // config.clauses_per_conflict
        return config.conflicts_per_call + clause_cost + solver.count_conflicts() - conflicts_before

    def _build_encoding(self) -> Encoding:
        encoding = Encoding(self.bounds.problem, self.size)
        for episode in np.flatnonzero(self._encoded).tolist():
            encoding.add_prefix(self.bounds.problem, episode, int(self._encoded[episode]))
        return encoding

    def _check_model(self, encoding: Encoding) -> None:
        """Submit the model if it is consistent, or encode its shortest counterexample."""
        problem, table = self.bounds.problem, encoding.decode_table()
        mismatches = problem.find_mismatches(table)
        if (mismatches >= 0).sum() <= problem.max_outliers:
            self.bounds.submit_table(table)
            return
        new = np.flatnonzero(mismatches >= self._encoded)
        episode = int(new[mismatches[new].argmin()])
        self._encoded[episode] = mismatches[episode] + 1
        encoding.add_prefix(problem, episode, int(self._encoded[episode]))
