"""Other learners, each run in a process of its own so that it can time out."""

import multiprocessing
import signal
import sys
import time
from itertools import combinations, count, product

from aalpy.learning_algs import run_EDSM, run_RPNI
from pysat.formula import IDPool
from pysat.solvers import Cadical195
lazy from dfa_identify import find_dfa


def run_with_timeout(learner, seconds, *arguments):
    """The learner's result and its CPU time, or None and the timeout."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_send_result, args=(sender, learner, seconds, arguments))
    process.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        process.join()
        if process.exitcode != -signal.SIGPROF:
            raise
        return None, seconds
    finally:
        process.kill()
        process.join()


def _send_result(sender, learner, seconds, arguments):
    sys.setrecursionlimit(100_000)
    signal.setitimer(signal.ITIMER_PROF, seconds)  # SIGPROF terminates the process.
    start = time.process_time()
    result = learner(*arguments)
    sender.send((result, time.process_time() - start))


def run_dfa_identify(accepted, rejected):
    return len(find_dfa(accepting=accepted, rejecting=rejected).states())


def run_rpni(traces, test_traces):
    """AALpy's RPNI for Mealy machines, on events alone: it is far slower with the empty labels."""
    words = [word for word in map(_get_events, traces) if word]
    data = [(tuple(e for e, _ in w[: i + 1]), w[i][1]) for w in words for i in range(len(w))]
    mealy = run_RPNI(data, "mealy", input_completeness="self_loop", print_info=False)
    is_correct = [
        mealy.execute_sequence(mealy.initial_state, [event for event, _ in word])
        == [reward for _, reward in word]
        for word in map(_get_events, test_traces)
    ]
    return len(mealy.states), sum(is_correct) / len(is_correct)


def _get_events(trace):
    steps = zip(trace.labels, trace.rewards, strict=True)
    return [(min(label), reward) for label, reward in steps if label]


def run_direct_sat(traces):
    """Formulas 1-5 as printed, over every prefix, for 1, 2, ... states. There is no advice."""
    labels = sorted({label for trace in traces for label in trace.labels}, key=sorted)
    rewards = sorted({0.0} | {reward for trace in traces for reward in trace.rewards})
    for size in count(1):
        with Cadical195(
            bootstrap_with=_generate_clauses(traces, labels, rewards, range(size))
        ) as solver:
            if solver.solve():
                return size
    return None


def _generate_clauses(traces, labels, rewards, states):
    variable = IDPool().id
    d = {(p, a): [variable(("d", p, a, q)) for q in states] for p, a in product(states, labels)}
    o = {(p, a): [variable(("o", p, a, r)) for r in rewards] for p, a in product(states, labels)}
    for options in [*d.values(), *o.values()]:
        yield options
        yield from ([-one, -other] for one, other in combinations(options, 2))
    root = [variable(("x", p)) for p in states]
    yield from ([x if p == 0 else -x] for p, x in enumerate(root))
    children = {}
    for trace in traces:
        current = root
        for label, reward in zip(trace.labels, trace.rewards, strict=True):
            key = current[0], label
            if key not in children:
                successor = children[key] = [variable(("x", key, q)) for q in states]
                for p in states:
                    yield [-current[p], o[p, label][rewards.index(reward)]]
                    yield from ([-current[p], -d[p, label][q], successor[q]] for q in states)
            current = children[key]


def run_aalpy(algorithm, training, test):
    """AALpy's RPNI or EDSM. Returns which test episodes it predicts.

    Words that end in the label `end` are learned as a DFA, and other samples as a Mealy machine.
    """
    learn = {"RPNI": run_RPNI, "EDSM": run_EDSM}[algorithm]
    words, test_words = ([_get_events(t) for t in s.iter_traces()] for s in (training, test))
    is_dfa = frozenset(["end"]) in training.alphabet
    if is_dfa:
        data = [(tuple(event for event, _ in word[:-1]), bool(word[-1][1])) for word in words]
    else:
        data = [(tuple(e for e, _ in w[: i + 1]), w[i][1]) for w in words for i in range(len(w))]
    model = learn(list(dict.fromkeys(data)), "dfa" if is_dfa else "mealy", print_info=False)

    def is_predicted(word):
        """A missing transition rejects in a DFA, and is a self-loop with output 0 otherwise."""
        state = model.initial_state
        for event, reward in word:
            if is_dfa and (event == "end" or event not in state.transitions):
                return (event == "end" and bool(state.is_accepting)) == word[-1][1]
            if not is_dfa and state.output_fun.get(event, 0) != reward:
                return False
            state = state.transitions.get(event, state)
        return True

    return [is_predicted(word) for word in test_words]
