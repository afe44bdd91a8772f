import json

import pytest
from support.corridor import Corridor, label_door_only, labels
from support.environments import BernoulliReward, NoisyReward

import larl


def list_statuses(result):
    return [assumption.holds for assumption in result.assumptions]


def test_a_valid_environment_meets_every_assumption():
    env = Corridor()
    result = larl.check(env, labels, propositions=["key", "lamp"], steps=2_000)
    assert env.calls == result.steps == sum(result.labels.values()) == 2_000
    assert list_statuses(result) == [True] * 5
    assert (result.never_seen, result.undeclared) == (["lamp"], ["door"])
    assert set(result.rewards) == {0, 1}
    assert (result.method, result.findings) == ("plan", [])
    assert json.loads(json.dumps(result.to_json()))["never_seen"] == ["lamp"]


def test_a_missing_label_shows_as_two_episodes():
    result = larl.check(Corridor(), label_door_only, steps=5_000)
    assert list_statuses(result)[-1] is False
    episode_lines = [line for line in str(result).splitlines() if line.startswith("  episode ")]
    assert {line.partition("pays ")[2] for line in episode_lines} == {"0", "1 and ends"}


@pytest.mark.parametrize("env", [NoisyReward, BernoulliReward])
def test_a_noisy_reward_shows_as_two_episodes_with_the_same_labels(env):
    (finding,) = larl.check(env()).findings
    first, second = finding["episodes"]
    assert finding["kind"] == "noise"
    assert first["labels"] == second["labels"] and first["rewards"] != second["rewards"]


@pytest.mark.parametrize(
    ("function", "detail"), [(None, 'never had a "labels"'), (lambda *step: (), "never fired")]
)
def test_a_labelling_that_never_fires_is_reported(function, detail):
    first = larl.check(Corridor(), function, steps=300).assumptions[0]
    assert first.holds is False and detail in first.detail


def test_a_bare_string_is_an_error():
    with pytest.raises(larl.LarlError, match="'key'"):
        larl.check(Corridor(), lambda *step: "key")


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1"])
def test_a_continuous_world_is_sent_to_the_deep_method(env):
    result = larl.check(env, lambda *step: {"up"} if step[2][0] > 0 else (), steps=600)
    assert (result.method, result.steps, list_statuses(result)[:2]) == ("deep", 600, [True, False])
    assert 'method="deep"' in str(result)


def test_an_untested_assumption_is_inconclusive():
    assert list_statuses(larl.check("office-cefgc", steps=500))[2:] == [None] * 3
