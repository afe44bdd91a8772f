"""The query budget of a run, and the retry policy for failed queries."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from larl.advice.config import QUERY_CONFIG
from larl.advice.evidence import Evidence
from larl.advice.prompts import Prompting
from larl.advice.query import Query, TaskDescription
from larl.advice.session import ChatSession
from larl.automata import Dfa, Sample
from larl.corruption import validate_document
from larl.llm import ModelError, RecordingExhaustedError, Transcript, TransientModelError


@dataclass
class BudgetUsage:
    queries: int = 0
    retry_at: int | None = None
    names_at_grounding: int = 0


@dataclass
class QueryBudget:
    session: ChatSession
    task: TaskDescription
    prompting: Prompting
    max_queries: int
    usage: BudgetUsage = field(default_factory=BudgetUsage)

    @property
    def remaining(self) -> int:
        return max(self.max_queries - self.usage.queries, 0)

    @property
    def allows_optional_query(self) -> bool:
        """Half of the budget is reserved for refutations, which are the stronger evidence."""
        return self.remaining > self.max_queries // 2

    def is_retry_due(self, step: int) -> bool:
        return self.usage.retry_at is not None and step >= self.usage.retry_at

    def should_ground(self, dfa: Dfa, sample: Sample) -> bool:
        """Whether `sample` has enough unmatched names for the unobserved names of `dfa`."""
        observed, used = _get_observed_names(sample), set(dfa.names)
        return (
            self.allows_optional_query
            and len(observed) > self.usage.names_at_grounding
            and 0 < len(used - observed) <= len(observed - used)
        )

    def run_initial_query(self) -> Query:
        return self._execute_query(Query.collect_candidates, Evidence(), 0, TransientModelError)

    def run_query(self, evidence: Evidence, step: int) -> Query:
        self.usage.queries += 1
        return self._execute_query(Query.collect_candidates, evidence, step, ModelError)

    def run_grounding_query(self, dfa: Dfa, evidence: Evidence, step: int) -> Query:
        self.usage.queries += 1
        self.usage.names_at_grounding = len(_get_observed_names(evidence.sample))
        return self._execute_query(lambda query: query.ground_dfa(dfa), evidence, step, ModelError)

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self.usage), "transcript": self.session.transcript.to_json()}

    def restore_state(self, data: dict[str, Any]) -> None:
        self.session.transcript = Transcript.from_json(data.get("transcript"))
        self.usage = validate_document(data, BudgetUsage)

    def _execute_query(
        self,
        operation: Callable[[Query], None],
        evidence: Evidence,
        step: int,
        recoverable_error: type[ModelError],
    ) -> Query:
        task, notify = self.task, self.session.notify
        if not task.has_complete_vocabulary:
            names = sorted(_get_observed_names(evidence.sample))
            task = replace(task, propositions=dict.fromkeys(names, ""))
        query = Query(self.session, self.prompting, task, evidence)
        self.session.step = step
        self.usage.retry_at = None
        try:
            operation(query)
        except RecordingExhaustedError:
            self.usage.queries = self.max_queries
        except recoverable_error as error:
            if not query.candidates:
                self.usage.retry_at = 2 * step + QUERY_CONFIG.retry_delay
            notify("model_outage", f"{error} Training continues.", error=str(error))
        else:
            if not query.candidates:
                notify("warning", "The model gave no usable advice. Training continues.")
        return query


def _get_observed_names(sample: Sample | None) -> set[str]:
    return set() if sample is None else {*label for label in sample.alphabet}
