"""CaDiCaL with numbered variables and a budget of conflicts."""

from collections.abc import Iterable, Sequence

import numpy as np
import pysolvers
from numpy.typing import NDArray
from pysat.solvers import Cadical195

Clause = Sequence[int]


class Solver:
    def __init__(self) -> None:
        self._cadical = Cadical195()
        self._variable_count = 0
        self.clause_count = 0

    def new_variables(self, count: int) -> list[int]:
        self._variable_count += count
        return list(range(self._variable_count - count + 1, self._variable_count + 1))

    def add_clauses(self, clauses: Iterable[Clause]) -> None:
        listed = list(clauses)
        self.clause_count += len(listed)
        self._cadical.append_formula(listed)

    def set_phases(self, literals: list[int]) -> None:
        self._cadical.set_phases(literals)

    def solve_limited(self, assumptions: list[int], conflicts: int) -> bool | None:
        """Whether the clauses can be satisfied; None if the budget ran out first."""
        self._cadical.conf_budget(conflicts)
        # On the main thread, python-sat's method installs a SIGINT handler that jumps out of the
        # solver and is then left installed, so a second Ctrl-C segfaults. With 0 for "not the main
        # thread", Python's own handler runs when the call returns. The status is 1, -1 or 0.
        status = pysolvers.cadical195_solve_lim(self._cadical.cadical, assumptions, 0)
        self._cadical.status = is_satisfiable = status > 0 if status else None
        return is_satisfiable

    def count_conflicts(self) -> int:
        return int(self._cadical.accum_stats()["conflicts"])

    def get_model(self) -> NDArray[np.bool_]:
        """The value of each variable, indexed by its number."""
        values = np.zeros(self._variable_count + 1, np.bool_)
        assigned = np.array(self._cadical.get_model(), np.int64)
        values[assigned[assigned > 0]] = True
        return values
