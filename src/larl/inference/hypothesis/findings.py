"""Findings: reports of the outputs that the label history does not determine."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from larl.automata import RewardMachine, compute_machine_states, format_label
from larl.data.dataset import TransitionDataset
from larl.inference.hypothesis.arrays import (
    Keys,
    Values,
    find_conflict,
    find_mode,
    has_repeated_key,
    is_different,
    is_function_of,
    number_keys,
)
from larl.inference.hypothesis.coding import is_incompressible
from larl.inference.hypothesis.config import HypothesisConfig
from larl.inference.hypothesis.decomposition import (
    HistoryScope,
    ModelsBySymbol,
    RewardDecomposition,
)
from larl.inference.hypothesis.output_models import OutputModel
from larl.inference.hypothesis.steps import StepTable

# Keys: kind, output, message, confirmed, labels (lists of names) and episodes (none, or two).
type Finding = dict[str, Any]

MESSAGES = {
    "world": "{subject} depends on the state and action, so the world model predicts it.",
    "timed": "{subject} decreases with the time step, so the machine outputs its mean.",
    "entangled": (
        "{subject} depends on both the transition and earlier events, so the machine outputs an "
        "average there. A label for these steps would make it exact."
    ),
    "noise": (
        "{subject} differs {basis}, and the transition does not determine it. It is treated as "
        "noise, and its {statistic} is learned. If it is not random, a label is missing and the "
        "machine outputs an average."
    ),
    "unsettled": (
        "{subject} is not predicted by any small machine found, so its {statistic} is learned. No "
        "history has had two outputs, so it may not be random. Train for more steps."
    ),
}


def collect_findings(dataset: TransitionDataset) -> list[Finding]:
    """The findings that the finished episodes support without a machine."""
    steps = StepTable.from_dataset(dataset, HypothesisConfig())
    return list_findings(RewardDecomposition(steps, HistoryScope.LABELS), None)


def list_findings(
    decomposition: RewardDecomposition, machine: RewardMachine | None
) -> list[Finding]:
    if decomposition.is_trivial:
        return []
    steps = decomposition.steps
    states: Keys = steps.event_histories
    reward_residuals, termination_residuals = steps.rewards, steps.terminations
    if machine is not None:
        table = machine.table(steps.alphabet)
        states = compute_machine_states(table.next, steps.sample)
        reward_residuals = steps.rewards - table.reward[states, steps.symbols]
        termination_residuals = steps.terminations - table.ends[states, steps.symbols]
    rewards = _OutputColumn("reward", steps.rewards, reward_residuals, steps, states)
    terminations = _OutputColumn("ending", steps.terminations, termination_residuals, steps, states)
    return [
        *rewards.list_findings(decomposition.reward_models),
        *terminations.list_findings(decomposition.termination_models),
        *_list_time_findings(decomposition),
    ]


def make_unconverged_finding(steps: StepTable, state_count: int) -> Finding:
    message = (
        f"The machine, of {state_count} states, had not converged when training stopped and may "
        "be wrong. Train for more steps; if it keeps growing, the rewards are random or a label "
        "is missing."
    )
    return make_finding("unsettled", "reward", message, steps)


def make_finding(
    kind: str,
    output: str,
    message: str,
    steps: StepTable,
    symbols: Sequence[int] = (),
    conflict: Sequence[int] = (),
) -> Finding:
    """`conflict` holds two step indices; each one's episode is shown up to that step."""
    return {
        "kind": kind,
        "output": output,
        "message": message,
        "confirmed": True,
        "labels": [sorted(steps.alphabet[symbol]) for symbol in symbols],
        "episodes": [_serialize_prefix(steps, step) for step in conflict],
    }


def _list_time_findings(decomposition: RewardDecomposition) -> Iterator[Finding]:
    steps = decomposition.steps
    horizon = steps.times.max() + 1
    if steps.at_time_limit.any():
        message = (
            f"Episodes are terminated at step {horizon} in any state, which is treated as a time "
            "limit. Have the environment return it as `truncated`."
        )
        yield make_finding("time_limit", "ending", message, steps)
    if steps.has_time_dependent_costs:
        message = "Each step's reward changes with the time step, and the machine excludes that."
        yield make_finding("timed", "reward", message, steps)
    if decomposition.reward_models.get(0) is OutputModel.STOCHASTIC:
        indices = steps.get_indices(0)
        rewarded = indices[is_different(steps.rewards[indices], find_mode(steps.rewards[indices]))]
        if len(rewarded) > 1 and (steps.times[rewarded] == horizon - 1).all():
            message = (
                f"Rewards occur on step {horizon}, the last of an episode, which has no label. The "
                "machine cannot be correct until that step has its own label."
            )
            yield make_finding("time_limit", "reward", message, steps, [0])


@dataclass(frozen=True)
class _OutputColumn:
    """The rewards or terminations, their residuals, and the machine state before each step."""

    key: str
    values: Values
    residuals: Values
    steps: StepTable
    states: Keys

    def list_findings(self, models: ModelsBySymbol) -> Iterator[Finding]:
        classes = {
            symbol: self._classify_label(symbol, models[symbol]) for symbol in sorted(models)
        }
        if any(kind == "noise" for kind, _ in classes.values()):  # One cause is enough.
            classes |= {s: ("noise", False) for s in classes if classes[s][0] == "unsettled"}
        name, statistic = ("reward", "mean") if self.key == "reward" else ("termination", "mode")
        for kind, template in MESSAGES.items():
            if symbols := [symbol for symbol in classes if classes[symbol][0] == kind]:
                basis, conflict = self._find_example(symbols, is_noise=kind == "noise")
                subject = f"The {name} on {_format_symbols(self.steps, symbols)}"
                message = template.format(subject=subject, basis=basis, statistic=statistic)
                finding = make_finding(kind, self.key, message, self.steps, symbols, conflict)
                yield finding | {"confirmed": any(classes[symbol][1] for symbol in symbols)}

    def _classify_label(self, symbol: int, model: OutputModel) -> tuple[str, bool]:
        """The kind of finding, and whether repeated steps have confirmed it."""
        if model is OutputModel.TIME_SCALED:
            return "timed", True
        steps, indices = self.steps, self.steps.get_indices(symbol)
        values, transitions = self.values[indices], number_keys(steps.transitions[indices])
        if model in (OutputModel.MARKOVIAN, OutputModel.ADDITIVE):
            return "world", not steps.is_tabular or has_repeated_key(transitions, values)
        keys = number_keys(self.states[indices]) + len(indices) * transitions
        has_conflict = not is_function_of(values, keys)
        if has_conflict or not has_repeated_key(keys, values):
            is_random = not is_function_of(values, steps.event_histories[indices])
            draws = values[values != find_mode(values)]
            if not (is_random or (len(draws) > 20 and is_incompressible(draws))):
                return "unsettled", False
            return "noise", has_conflict or not steps.is_tabular
        residuals = self.residuals[indices]
        residuals -= (np.bincount(transitions, residuals) / np.bincount(transitions))[transitions]
        is_additive = np.abs(residuals).max() <= 1e-3 * np.abs(values).max()  # Means have 3 digits.
        return ("world", True) if is_additive else ("entangled", symbol == 0)

    def _find_example(self, symbols: list[int], is_noise: bool) -> tuple[str, list[int]]:
        """Two steps with different outputs and the most similar histories, and how similar."""
        histories = {"after the same labels": self.steps.label_histories}
        if is_noise:
            histories["after the same events"] = self.steps.event_histories
            histories["in ways that no small machine predicts"] = self.states
        for basis, keys in histories.items():
            for indices in map(self.steps.get_indices, symbols):
                if conflict := find_conflict(keys[indices], self.values[indices]):
                    return basis, indices[list(conflict)].tolist()
        return "from step to step", []


def _format_symbols(steps: StepTable, symbols: list[int]) -> str:
    names = [format_label(steps.alphabet[s]) if s else "unlabeled steps" for s in symbols]
    if len(names) > 4:
        names[3:] = [f"{len(names) - 3} other labels"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _serialize_prefix(steps: StepTable, step: int) -> dict[str, Any]:
    episode = steps.sample.find_episode(step)
    start = int(steps.sample.bounds[episode])
    return {
        "episode": episode,
        "labels": [sorted(label) for label in steps.sample.get_labels(episode, step - start + 1)],
        "rewards": np.nan_to_num(steps.sample.rewards[start : step + 1]).tolist(),
        "terminated": bool(steps.terminations[step]),
    }
