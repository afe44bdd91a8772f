import numpy as np
import pytest
from support.corridor import (
    OPTIMAL_LENGTH,
    LabeledCorridor,
    make_array_corridor,
    make_dict_corridor,
)

import larl


@pytest.mark.parametrize("make_env", [LabeledCorridor, make_array_corridor, make_dict_corridor])
@pytest.mark.parametrize("name", ["policy.npz", "corridor", "corridor.json"])
def test_a_policy_loads_from_its_own_file(tmp_path, make_env, name):
    trained = larl.train(make_env(), steps=300).policy
    trained.save(tmp_path / name)
    assert [file.name for file in tmp_path.iterdir()] == [name]
    policy, observation = larl.load(tmp_path / name), make_env().reset()[0]
    assert larl.evaluate(policy, make_env(), episodes=1).mean_length == OPTIMAL_LENGTH
    policy.reset()
    assert policy.knows_observation(observation)
    assert repr(policy.act(observation)) == repr(trained.act(observation))


def test_a_run_directorys_policy_loads_without_its_checkpoint(tmp_path):
    larl.train(LabeledCorridor(), steps=300, out=tmp_path)
    with pytest.raises(larl.LarlError, match="only a part of a run"):
        larl.load(tmp_path / "checkpoint.npz")
    (tmp_path / "checkpoint.npz").unlink()
    policy = larl.load(tmp_path / "policy.npz")
    assert larl.evaluate(policy, LabeledCorridor(), episodes=1).mean_length == OPTIMAL_LENGTH


def test_a_policy_knows_only_observations_seen_before_its_export():
    policies = []
    run = larl.train("craft-cace", steps=500, on_check=lambda _, policy: policies.append(policy))
    states = run.history.arrays["next_state"]
    observations = [run.history.keys[state] for state in (states[0], states.max())]
    assert [policies[0].knows_observation(value) for value in observations] == [True, False]
    assert [run.policy.knows_observation(value) for value in (*observations, 999)] == [1, 1, 0]


def test_tabulate_agrees_with_act_and_observe():
    policy = larl.train(LabeledCorridor(), steps=300).policy
    next_memory, actions = policy.tabulate([3, 99], [set(), ["key"]])
    assert next_memory[0, 0] == 0 and actions[0].tolist() == [0, policy.act(99)]
    assert actions[next_memory[0, 1], 0] == 1


def test_a_policy_of_an_unknown_kind_is_named(tmp_path):
    np.savez(tmp_path / "new.npz", document=np.frombuffer(b'{"kind": "other"}', np.uint8))
    with pytest.raises(larl.LarlError, match=r"other.*Upgrade"):
        larl.load(tmp_path / "new.npz")
