"""Advice during a run: request it, check it against every reward, and replace it if refuted."""

from collections.abc import Mapping, Sequence
from typing import Any

from larl.advice.budget import QueryBudget
from larl.advice.evidence import Evidence, are_equivalent, format_episode
from larl.advice.prompts import Prompting
from larl.advice.query import Query, TaskDescription
from larl.advice.records import AdviceRecord
from larl.advice.session import ChatSession
from larl.automata import Dfa, Label, Sample, shortest_refutation
from larl.corruption import validate_document
from larl.events import Notify
from larl.formatting import format_count
from larl.llm import ChatFunction, Transcript


class Advisor:
    """Holds the advice that no reward has refuted. `budget` counts queries after the first."""

    def __init__(
        self,
        task: str | None,
        propositions: Mapping[str, str],
        llm: ChatFunction | None,
        advice: Sequence[Dfa],
        budget: int,
        prompting: Prompting | None,
        notify: Notify,
        seed: int = 0,
    ) -> None:
        self.records: list[AdviceRecord] = []
        self.active: tuple[Dfa, ...] = ()
        self._user_advice = tuple(advice)
        self._propositions = propositions
        self._notify = notify
        self._checked_episode_count = 0
        self._is_restored = False
        self._needs_initial_query = True
        self._budget = None
        if llm is not None:
            description = TaskDescription.from_arguments(task, propositions)
            session = ChatSession(llm, notify, seed)
            self._budget = QueryBudget(session, description, prompting or Prompting(), budget)

    @property
    def refuted(self) -> tuple[Dfa, ...]:
        return tuple(record.dfa for record in self.records if record.refuted_by)

    @property
    def transcript(self) -> Transcript:
        return self._budget.session.transcript if self._budget else Transcript()

    @property
    def query_budget(self) -> QueryBudget | None:
        return self._budget

    def set_vocabulary(
        self, propositions: Mapping[str, str], dfa: Dfa | None = None, step: int = 0
    ) -> None:
        """For labels that are learned. `dfa` is advice that the model gave together with them."""
        self._propositions = propositions
        self._needs_initial_query = bool(propositions) and dfa is None
        if self._budget and propositions:
            self._budget.task = TaskDescription(self._budget.task.sentence, propositions, True)
        if dfa is not None and not any(are_equivalent(dfa, r.dfa) for r in self.records):
            self._add_record(AdviceRecord(dfa, self.transcript.source, step))

    @property
    def _active_records(self) -> list[AdviceRecord]:
        return [record for record in self.records if record.refuted_by is None]

    def request_initial_advice(self) -> None:
        """Add the user's advice and run the first query. A configuration error is raised."""
        if self._is_restored:
            return
        for dfa in self._user_advice:
            self._warn_of_unknown_names(dfa)
            self._add_record(AdviceRecord(dfa, "user", 0))
        if self._budget and self._needs_initial_query:
            self._apply_query(self._budget.run_initial_query(), 0)

    def review_advice(self, sample: Sample, first_episode: int, step: int) -> bool:
        """Check the episodes from `first_episode` on, and re-prompt. True if `active` changed."""
        previous, budget = self.active, self._budget
        if first_episode < self._checked_episode_count:
            self._reinstate_advice(sample)
        self._checked_episode_count = len(sample)
        refuted = self._refute_advice(sample, first_episode, step)
        if budget and budget.remaining:
            if any(record.source != "user" for record in refuted) or budget.is_retry_due(step):
                self._apply_query(budget.run_query(self._collect_evidence(sample), step), step)
            elif not self._propositions:
                self._ground_advice(budget, sample, step)
        return self.active != previous

    def report_unrewarded_advice(
        self, dfa: Dfa, labels: Sequence[Label], sample: Sample, step: int
    ) -> bool:
        """Report that `dfa` accepted `labels` without reward, which does not refute it."""
        record = next((record for record in self._active_records if record.dfa == dfa), None)
        if record is None or record.reported_unpaid:
            return False
        record.reported_unpaid = True
        message = f"The advice was followed and gave no reward: {format_episode(dfa, labels)}."
        self._notify("advice_unpaid", message, dfa=dfa.to_json())
        previous = self.active
        if self._budget and record.source != "user" and self._budget.allows_optional_query:
            evidence = self._collect_evidence(sample, unrewarded=(dfa, labels))
            self._apply_query(self._budget.run_query(evidence, step), step)
        return self.active != previous

    def to_json(self) -> dict[str, Any]:
        return {
            "version": 1,
            "records": [record.to_json() for record in self.records],
            "consultant": self._budget and self._budget.to_json(),
        }

    def restore_state(self, data: dict[str, Any]) -> None:
        """Load the output of `to_json`. `request_initial_advice` then makes no call."""
        self._is_restored = True
        records = validate_document(data.get("records"), list)
        self.records = [AdviceRecord.from_json(record) for record in records]
        self._update_active()
        if self._budget and data.get("consultant"):
            self._budget.restore_state(validate_document(data["consultant"], dict))

    def _refute_advice(self, sample: Sample, first_episode: int, step: int) -> list[AdviceRecord]:
        if not self.active or not (sample.rewards[sample.bounds[first_episode] :] > 0).any():
            return []
        unchecked = sample.slice_episodes(first_episode)
        refuted = [r for r in self._active_records if shortest_refutation(r.dfa, unchecked)]
        for record in refuted:
            if counterexample := shortest_refutation(record.dfa, sample):
                record.refuted_by, record.refuted_at = counterexample, step
                self._report_change(
                    "advice_refuted",
                    record,
                    "The advice is refuted: it rejects an episode with reward "
                    f"{counterexample.reward:g}: "
                    f"{format_episode(record.dfa, counterexample.labels)}.",
                )
        return refuted

    def _reinstate_advice(self, sample: Sample) -> None:
        """A reward that is reclassified as Markovian or as noise no longer refutes advice."""
        for record in self.records:
            was_active = record.refuted_at is not None and record.refuted_at > record.step
            if was_active and shortest_refutation(record.dfa, sample) is None:
                record.refuted_by = record.refuted_at = None
                message = "Advice is reinstated: the reward that refuted it has another cause."
                self._report_change("advice", record, message)

    def _ground_advice(self, budget: QueryBudget, sample: Sample, step: int) -> None:
        """Without `propositions`, map the model's names onto the names observed in labels."""
        for record in self._active_records:
            if record.source != "user" and budget.should_ground(record.dfa, sample):
                query = budget.run_grounding_query(record.dfa, self._collect_evidence(sample), step)
                if query.candidates:
                    self.records.remove(record)
                    self._update_active()
                self._apply_query(query, step)

    def _apply_query(self, query: Query, step: int) -> None:
        source = self.transcript.source
        for dfa, counterexample in query.refuted:
            if dfa not in self.refuted:
                self.records.append(AdviceRecord(dfa, source, step, counterexample, step))
        if query.candidates:
            selected = query.select_candidate()
            if not any(are_equivalent(selected, dfa) for dfa in self.active):
                self._add_record(AdviceRecord(selected, source, step))

    def _add_record(self, record: AdviceRecord) -> None:
        self.records.append(record)
        size = format_count(len(record.dfa), "state")
        self._report_change("advice", record, f"Advice from the {record.source}: a DFA of {size}.")

    def _report_change(self, kind: str, record: AdviceRecord, message: str) -> None:
        self._update_active()
        data = record.to_json()
        self._notify(kind, message, **{key: data[key] for key in ("dfa", "source", "refuted_by")})

    def _warn_of_unknown_names(self, dfa: Dfa) -> None:
        if self._propositions and (unknown := sorted(set(dfa.names) - set(self._propositions))):
            self._notify(
                "warning",
                f"The advice uses names that are not among the propositions: {', '.join(unknown)}. "
                f"Check their spelling against: {', '.join(self._propositions)}.",
            )

    def _collect_evidence(
        self, sample: Sample, unrewarded: tuple[Dfa, Sequence[Label]] | None = None
    ) -> Evidence:
        refuted = [(record.dfa, record.refuted_by) for record in self.records if record.refuted_by]
        return Evidence(sample, refuted, unrewarded)

    def _update_active(self) -> None:
        self.active = tuple(record.dfa for record in self._active_records)
