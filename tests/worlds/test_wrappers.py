import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from support.letters import MACHINE, Letters, make_wrapped_env

import larl
from larl import Dfa, LarlError, MachineObservation, RecordTraces, Trace


def run_actions(env, actions):
    return [env.reset()[0], *(env.step(action)[0] for action in actions)]


def test_every_way_of_ending_an_episode_leaves_one_trace():
    env = RecordTraces(gym.wrappers.TimeLimit(Letters(), 3))
    for actions in ([0, 1], [1, 1, 1], [1, 0, 1], [], [0], [1]):
        run_actions(env, actions)
    env.close()
    assert env.traces == [
        Trace([{"a"}, {"b"}], [0, 1], True),
        Trace([{"b"}] * 3, [0, 0, 0], False),
        Trace([{"b"}, {"a"}, {"b"}], [0, 0, 1], True),
        Trace([{"a"}], [0], False),
        Trace([{"b"}], [0], False),
    ]
    assert len(larl.infer(env.traces).machine) == 2


def test_the_machines_state_follows_the_flat_observation():
    env = MachineObservation(Letters(), MACHINE)
    observations = run_actions(env, [1, 0, 1]) + run_actions(env, [])
    assert np.array(observations).tolist() == [
        [1, 0, 0, 1, 0],
        [0, 0, 1, 1, 0],
        [0, 1, 0, 0, 1],
        [0, 0, 1, 0, 1],
        [1, 0, 0, 1, 0],
    ]
    assert all(observation in env.observation_space for observation in observations)


def test_an_outer_wrapper_takes_its_labels_from_the_inner_one():
    def label_changes(observation, action, next_observation, info):
        return ["a"] if observation != next_observation else []

    env = RecordTraces(MachineObservation(Letters(key="other"), MACHINE, labels=label_changes))
    run_actions(env, [1, 1, 0])
    env.close()
    assert env.traces[0].labels == [{"a"}, set(), {"a"}]


@pytest.mark.parametrize("vector", [SyncVectorEnv, AsyncVectorEnv])
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_no_reset_step_enters_a_trace_in_a_vector_environment(vector, mode):
    envs = vector([make_wrapped_env] * 2, autoreset_mode=mode)
    envs.reset(seed=0)
    success_counts = sum(
        envs.step(actions)[1] for actions in np.random.default_rng(0).integers(2, size=(60, 2))
    )
    recorded = [list(traces) for traces in envs.get_attr("traces")]
    envs.close()
    assert [len(traces) for traces in recorded] == success_counts.tolist()
    assert success_counts.min() > 5
    for trace in recorded[0] + recorded[1]:
        assert all(label in ({"a"}, {"b"}) for label in trace.labels)
        assert MACHINE.rewards(trace.labels) == trace.rewards


def test_mistakes_are_named():
    with pytest.raises(LarlError, match="wrap each part"):
        RecordTraces(SyncVectorEnv([Letters]))
    with pytest.raises(LarlError, match="from_dfa"):
        MachineObservation(Letters(), Dfa.milestones("a"))
    with pytest.raises(LarlError, match='never had a "labels"'):
        run_actions(RecordTraces(Letters(key="other")), [0, 1])


@pytest.mark.deep
def test_sb3_trains_through_both_wrappers():
    from stable_baselines3 import DQN
    from stable_baselines3.common.env_checker import check_env
    from stable_baselines3.common.env_util import make_vec_env

    check_env(make_wrapped_env())
    envs = make_vec_env(make_wrapped_env, n_envs=2)
    settings = {"gamma": 0.5, "learning_rate": 0.01, "target_update_interval": 20, "train_freq": 1}
    model = DQN("MlpPolicy", envs, seed=0, **settings).learn(600)
    start, armed = run_actions(make_wrapped_env(), [0])
    assert [
        model.predict(observations, deterministic=True)[0] for observations in (start, armed)
    ] == [0, 1]
    traces = [trace for traces in envs.get_attr("traces") for trace in traces]
    assert len(larl.infer(traces).machine) == 2


def test_a_reset_by_an_inner_autoreset_is_not_a_step():
    env = RecordTraces(MachineObservation(gym.wrappers.Autoreset(Letters()), MACHINE))
    observations = run_actions(env, [0, 1, 0, 1, 0, 1])
    assert env.traces == [
        Trace([{"a"}, {"b"}], [0, 1], True),
        Trace([{"b"}, {"a"}, {"b"}], [0, 0, 1], True),
    ]
    assert observations[3].tolist() == observations[0].tolist()


def test_minigrids_mission_is_left_out_of_the_flat_observation():
    env = MachineObservation(gym.make("minigrid:MiniGrid-DoorKey-5x5-v0"), MACHINE, lambda *_: ())
    assert env.observation_space.shape == (4 + 7 * 7 * 3 + len(MACHINE),)
    assert all(observation in env.observation_space for observation in run_actions(env, [0, 2]))
