import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.inference import parse_sample, parse_trace

from larl import LarlError, Trace, infer
from larl.automata import Sample
from larl.inference import Contradiction, Learner, find_contradiction


def test_the_error_shows_both_episodes_the_step_and_the_remedies():
    traces = [
        parse_trace("ba", ends=False),
        parse_trace("a.b!c", ends=False),
        parse_trace("c"),
        parse_trace("a.b."),
    ]
    with pytest.raises(LarlError) as raised:
        infer(traces)
    assert (raised.value.episodes, raised.value.step) == ((1, 3), 2)
    for part in (
        "episode 1 has reward 1",
        "episode 3 has reward 0",
        "step 2",
        "tolerance",
        "outliers",
    ):
        assert part in str(raised.value)


def test_rounding_is_no_contradiction():
    found = infer([Trace([{"a"}], [0.1 + 0.2]), Trace([{"a"}], [0.3]), Trace([{"b"}], [1e-17])])
    assert found.machine.rewards([{"a"}, {"b"}]) == [0.3, 0]


def test_termination_contradicts_continuation_but_truncation_does_not():
    longer = Trace([{"a"}, {"b"}], [0, 0])
    assert len(infer([Trace([{"a"}], [0]), longer]).machine) == 1
    with pytest.raises(Contradiction, match="episode 1 has reward 0 and does not terminate"):
        infer([Trace([{"a"}], [0], terminated=True), longer])


def test_an_unknown_reward_hides_no_contradiction_between_others():
    three = parse_sample("ab.", "ab!.", "ab.")
    three.rewards[1] = np.nan
    with pytest.raises(Contradiction) as raised:
        Learner().learn_machine(three)
    assert raised.value.episodes == (1, 2)


def test_the_error_can_be_pickled():
    error = pickle.loads(pickle.dumps(find_contradiction(parse_sample("a!", "a"))))
    assert (error.episodes, error.step) == ((0, 1), 0)


steps = st.tuples(st.sampled_from("ab"), st.sampled_from([0.0] * 12 + [0.15, 0.3]))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.lists(steps, max_size=5), max_size=8))
def test_agrees_with_a_dictionary_of_histories(episodes):
    rewards_after = {}
    for episode in episodes:
        for index, (_, reward) in enumerate(episode):
            history = tuple(name for name, _ in episode[: index + 1])
            rewards_after.setdefault(history, []).append(reward)
    traces = [Trace([{name} for name, _ in e], [reward for _, reward in e]) for e in episodes]
    found = find_contradiction(Sample.from_traces(traces), tolerance=0.1)
    assert (found is not None) == any(max(r) - min(r) > 0.2 for r in rewards_after.values())
    if found:
        first, second = (traces[episode] for episode in found.episodes)
        assert first.labels[: found.step + 1] == second.labels[: found.step + 1]
        assert abs(first.rewards[found.step] - second.rewards[found.step]) > 0.2
