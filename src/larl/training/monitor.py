"""Runs the training loop with callbacks and checkpoints, so that no step is lost."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from larl.agents.policy import Policy
from larl.errors import LarlError
from larl.events import EventLog
from larl.training.drift import DriftConfig, DriftDetector, EnvironmentDriftError
from larl.training.generalization import get_world_model_kind
from larl.training.loop import TrainingLoop
from larl.training.proposition_names import check_proposition_names
from larl.training.result import STOP_REASONS, Stopped
from larl.training.run import Run
from larl.training.schedule import CheckpointSchedule, ScheduleConfig, TrainingSchedule
from larl.training.settings import Settings
from larl.training.stopping import describe_unmet_expectations
from larl.training.storage.directory import DRIFTED, RunDirectory
from larl.training.transfer.model import LearnedWorldModel
from larl.training.value_curve import ValueCurve
from larl.worlds import minigrid
from larl.worlds.diagnosis import diagnose_environment, is_fully_explored
lazy from larl.training.tensorboard import TensorBoardLogger


@dataclass
class TrainingMonitor:
    """The loop's `TrainingObserver`. The callbacks are `train`'s `on_check` and `on_progress`."""

    loop: TrainingLoop
    log: EventLog
    settings: Settings
    directory: RunDirectory | None
    curve: ValueCurve
    policy_callback: Callable[[int, Policy], None] | None
    progress_callback: Callable[[int], None] | None
    prior_model: LearnedWorldModel | None = None
    tensorboard: TensorBoardLogger | None = None
    config: ScheduleConfig = field(default_factory=ScheduleConfig)

    def __post_init__(self) -> None:
        self._dataset = self.loop.adapter.dataset
        self._first_step = self._dataset.env_steps
        self._checkpoints = CheckpointSchedule(self._first_step, self.config)
        self._model_kind = "tabular"
        self._converged_step = 0
        self._has_reward = bool((self._dataset.reward.array > 0).any())
        self._saved = self.directory.saved if self.directory else None
        self._policy = self._saved.policy if self._saved else None
        self._first_alphabet = self._dataset.alphabet
        self._drift = DriftDetector(self._dataset, DriftConfig()) if self._saved else None

    def run_training(self) -> Run:
        has_converged = self._saved is not None and self._saved.stopped == "settled"
        steps, max_steps = self.settings.steps, self.settings.max_steps
        schedule = TrainingSchedule(
            self._dataset, steps, max_steps, self, has_converged, self.config
        )
        try:
            self._write_tensorboard()
            self.loop.run_training(schedule)
            self._check_environment(is_final=True)
            self._check_drift()
            self._check_names(schedule.has_converged)
            policy = self._export_policy()
            self.curve.record_value(self._dataset.env_steps, policy)
            self._log_stop(schedule.stop_reason)
        except BaseException as error:
            self._save_partial_run(error)
            raise
        finally:
            with suppress(LarlError):  # The first call has reported it.
                self._write_tensorboard()
        run = self._create_run(schedule.stop_reason, policy)
        return _save_run(run, self.directory and self.directory.destination)

    def on_reward(self, reward: float) -> None:
        if not self._has_reward:
            self._has_reward = True
            self.log("first_reward", f"First reward: {reward:g}.", reward=reward)

    def on_check(self) -> None:
        step = self._dataset.env_steps
        self._check_environment(is_final=False)
        self._check_drift()
        if self.progress_callback is not None:
            self.progress_callback(step)
        is_curve_due = self.curve.is_due(step, self.config)
        if is_curve_due or self.policy_callback is not None:
            policy = self._export_policy()
            if is_curve_due:
                self.curve.record_value(step, policy)
            if self.policy_callback is not None:
                self.policy_callback(step, policy)
        self._write_tensorboard()
        self.on_episode()

    def on_episode(self) -> None:
        if self.directory is not None and self._checkpoints.is_due(self._dataset.env_steps):
            self._check_drift()
            with self._checkpoints.time_checkpoint(self._dataset.env_steps):
                run = self._create_run("unfinished", self._export_policy())
                self.directory.staging.write_checkpoint(run)

    def _write_tensorboard(self) -> None:
        if self.tensorboard is not None:
            self.tensorboard.write_progress(self.log.events, self._dataset, self.curve)

    def _check_environment(self, is_final: bool) -> None:
        kind = get_world_model_kind(self.loop.agent)
        if kind != self._model_kind:
            self._model_kind = kind
            self.log("world_model", f"Planning on the {kind} world model.", model=kind)
        diagnose_environment(self.loop.adapter, is_final, uses_table=kind == "tabular")

    def allows_stop(self) -> bool:
        if any(finding["kind"] == "unsettled" for finding in self.loop.hypotheses.findings):
            return False
        step = self._dataset.env_steps
        self._converged_step = self._converged_step or step
        min_step = self.config.unmet_expectation_factor * self._converged_step
        return step >= min_step or not self._describe_unmet_expectations()

    def _describe_unmet_expectations(self) -> list[str]:
        sample, advice = self._dataset.to_sample(), self.loop.advisor.active
        # MiniGrid's propositions are for all its levels, so no level is expected to have them all.
        declared = self.settings.propositions
        expected = {} if declared.keys() == minigrid.PROPOSITIONS.keys() else declared
        unseen = set(expected).difference(*self._dataset.observed.alphabet)
        return describe_unmet_expectations(sample, unseen, advice)

    def _check_drift(self) -> None:
        # Relabeling replaces the alphabet, after which the stored symbols are not comparable.
        if self._drift is not None and self._dataset.alphabet is self._first_alphabet:
            self._drift.check_new_steps()

    def _check_names(self, has_converged: bool) -> None:
        if self.settings.auto_labels:
            return
        advice = [record.dfa for record in self.loop.advisor.records if record.source == "user"]
        automata = [self.loop.hypotheses.machine, *advice] if self.settings.machine else advice
        name_groups = [self.settings.propositions, *(automaton.names for automaton in automata)]
        is_explored = has_converged or is_fully_explored(self._dataset)
        if warning := check_proposition_names(
            self._dataset.observed.alphabet, name_groups, is_explored
        ):
            self.log("warning", warning)

    def _export_policy(self) -> Policy:
        self._policy = self.loop.get_policy()
        return self._policy

    def _log_stop(self, stopped: Stopped) -> None:
        data = {}
        if stopped in ("steps", "settled", "cap"):
            sentences = self.loop.agent.describe_convergence(), *self._describe_unmet_expectations()
            data["tested"] = " ".join(filter(None, sentences))
        self.log("stopped", f"Training stopped: {STOP_REASONS[stopped]}.", reason=stopped, **data)

    def _create_run(self, stopped: Stopped, policy: Policy) -> Run:
        advisor, hypotheses = self.loop.advisor, self.loop.hypotheses
        return Run(
            machine=hypotheses.machine,
            minimal=hypotheses.minimal and self._dataset.projection is None,
            policy=policy,
            advice=[replace(record) for record in advisor.records],
            transcript=advisor.transcript,
            findings=list(hypotheses.findings),
            events=list(self.log.events),
            stopped=stopped,
            settings=self.settings,
            history=self._dataset.create_snapshot(),
            curve=list(self.curve.points),
            optimum=self.curve.optimum,
            advisor_state=advisor.to_json(),
            prior_model=self.prior_model,
            labels=getattr(policy, "label_function", None),
        )

    def _save_partial_run(self, error: BaseException) -> None:
        """Keep the steps made so far. The error still reaches the caller."""
        if self.loop.collector is not None:
            with suppress(Exception):
                self.loop.collector.flush_episodes()
        if self._dataset.env_steps == self._first_step:
            return
        # If the agent was interrupted during an update, its last exported policy is used.
        with suppress(Exception):
            self._export_policy()
        if self._policy is None:
            return
        stopped: Stopped = "error" if isinstance(error, Exception) else "interrupted"
        self.log.listener = None
        self._log_stop(stopped)
        run = self._create_run(stopped, self._policy)
        if self.directory is not None and isinstance(error, EnvironmentDriftError):
            self.directory.restore_saved_run()
            error.args = (f"{error} The saved run in {self.directory.path} is kept.",)
            run = _save_run(run, RunDirectory(self.directory.path / DRIFTED, overwrite=True))
        else:
            run = _save_run(run, self.directory and self.directory.staging)
        note = f"It is saved in {run.folder}; to continue, pass that as out, with resume=True."
        _attach_run(run, error, note if run.folder else "Its save(DIRECTORY) writes it to disk.")


def _save_run(run: Run, directory: RunDirectory | None) -> Run:
    if directory is None:
        return run
    try:
        directory.write_run(run)
    except BaseException as error:
        _attach_run(run, error, "It could not be saved in full.")
        raise
    return replace(run, folder=directory.path)


def _attach_run(run: Run, error: BaseException, note: str) -> None:
    vars(error).setdefault("run", run)
    error.add_note(f"The run up to step {run.steps:,} is this exception's `run`. {note}")
