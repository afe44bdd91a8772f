"""The policy's exact value, measured periodically during a run."""

from larl.agents.policy import Policy, TabularPolicy
from larl.training.result import RunResult
from larl.training.schedule import ScheduleConfig
from larl.worlds.solved import SOLVED_SHARE, compute_share
from larl.worlds.task import Task
lazy from larl.worlds.exact import ExactEvaluator


class ValueCurve:
    """The policy's exact value by step. It stays empty unless the task has an exact model."""

    def __init__(self, task: Task | None, gamma: float, saved: RunResult | None) -> None:
        self.points = list(saved.curve) if saved else []
        self._evaluator = ExactEvaluator(task, gamma) if task and task.is_exact else None
        self.optimum = self._evaluator.optimum if self._evaluator else None

    def is_due(self, step: int, config: ScheduleConfig) -> bool:
        if self._evaluator is None:
            return False
        last_step, value = self.points[-1] if self.points else (0, 0.0)
        is_solved = compute_share(value, self._evaluator.optimum) >= SOLVED_SHARE
        cost = self._evaluator.size // config.states_evaluated_per_step
        return step >= last_step + max(cost, config.solved_curve_spacing * last_step * is_solved)

    def record_value(self, step: int, policy: Policy) -> None:
        if self._evaluator is not None and isinstance(policy, TabularPolicy):
            if self.points and self.points[-1][0] == step:
                self.points.pop()
            self.points.append((step, self._evaluator.compute_value(policy)))
