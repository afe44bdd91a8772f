"""Samples written as text, random episodes of a task, and the smallest machine by brute force."""

from dataclasses import fields
from itertools import product

import numpy as np

from larl.automata import Edge, RewardMachine, Sample, Trace
from larl.inference import ScheduleConfig

NO_SEARCHES = ScheduleConfig(
    **{field.name: 0 for field in fields(ScheduleConfig)} | {"max_scale": 10}
)


def parse_trace(text, ends=True):
    """One letter per step, with "." for the empty label and "!" after a step with reward 1.

    A reward on the last step terminates the episode.
    """
    labels, rewards = [], []
    for character in text:
        if character == "!":
            rewards[-1] = 1
        else:
            labels.append(set() if character == "." else {character})
            rewards.append(0)
    return Trace(labels, rewards, text.endswith("!") if ends else None)


def parse_sample(*texts):
    return Sample.from_traces(map(parse_trace, texts))


def make_chain(*guards):
    edges = [Edge(f"{i}", guard, f"{i + 1}") for i, guard in enumerate(guards[:-1])]
    return RewardMachine("0", [*edges, Edge(f"{len(edges)}", guards[-1], reward=1, ends=True)])


def run_machine(machine, labels):
    """The trace of the machine on these labels, up to where it ends the episode."""
    state, rewards, ends = machine.initial, [], False
    for label in labels:
        state, reward, ends = machine.step(state, label)
        rewards.append(reward)
        if ends:
            break
    return Trace(labels[: len(rewards)], rewards, ends)


def sample_episodes(machine, count, seed, steps=150, events="abcde"):
    """Random episodes in which half the steps have one event."""
    options = [{event} for event in events] + [set()] * len(events)
    draws = np.random.default_rng(seed).integers(len(options), size=(count, steps))
    return [run_machine(machine, [options[index] for index in row]) for row in draws]


def is_predicted(machine, trace, tolerance=1e-9):
    predicted = run_machine(machine, trace.labels)
    return (
        len(predicted) == len(trace)
        and np.allclose(predicted.rewards, trace.rewards, rtol=0, atol=tolerance)
        and trace.terminated in (None, predicted.terminated)
    )


def is_compatible(step, initial, dfa, within):
    """Whether a machine, given by its step function, is rewarded only where the DFA accepts."""
    pending = [(initial, dfa.initial, nfa_state) for nfa_state in within.initial]
    seen = set(pending)
    for state, dfa_state, nfa_state in pending:
        for label, next_nfa_state in within.outgoing[nfa_state]:
            target, reward, ends = step(state, label)
            after = target, dfa.step(dfa_state, label), next_nfa_state
            if reward > 0 and after[1] not in dfa.accepting:
                return False
            if not ends and after not in seen:
                seen.add(after)
                pending.append(after)
    return True


def has_consistent_machine(states, traces, labels, advice=(), within=None):
    """Whether some machine of this many states fits, found by trying every transition table."""
    cells = list(product(range(states), labels))
    may_end = any(trace.terminated for trace in traces)
    for targets in product(range(states), repeat=len(cells)):
        transitions = dict(zip(cells, targets, strict=True))
        outputs = _fit_outputs(transitions, traces)
        if outputs is None:
            continue

        # Where the traces leave a choice, reward 0 and termination are compatible with all advice.
        def step(state, label, transitions=transitions, outputs=outputs):
            reward = outputs.get((state, label, "reward"), 0)
            return transitions[state, label], reward, outputs.get((state, label, "ends"), may_end)

        if all(is_compatible(step, 0, dfa, within) for dfa in advice):
            return True
    return False


def _fit_outputs(transitions, traces):
    outputs = {}
    for trace in traces:
        state = 0
        for index, (label, reward) in enumerate(zip(trace.labels, trace.rewards, strict=True)):
            ends = trace.terminated if index == len(trace) - 1 else False
            if outputs.setdefault((state, label, "reward"), reward) != reward:
                return None
            if ends is not None and outputs.setdefault((state, label, "ends"), ends) != ends:
                return None
            state = transitions[state, label]
    return outputs


def make_back_edge_chain(rng, state_count, events="abcde"):
    """A chain in which one other event at each stage leads to a random earlier stage."""
    edges = []
    for stage in range(state_count):
        forward, backward = rng.permutation(list(events))[:2].tolist()
        is_last = stage == state_count - 1
        edges.append(Edge(f"{stage}", forward, f"{stage + (not is_last)}", int(is_last), is_last))
        if stage:
            edges.append(Edge(f"{stage}", backward, f"{rng.integers(stage)}"))
    return RewardMachine("0", edges)
