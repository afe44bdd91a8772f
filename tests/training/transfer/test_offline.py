"""`train_offline`, and the export of a run's transitions."""

import warnings
from itertools import pairwise

import gymnasium as gym
import numpy as np
import pandas as pd
import polars as pl
import pytest
from support.corridor import LabeledCorridor, make_array_corridor, make_dict_corridor
from support.corridor import labels as label_corridor
from support.scripted_models import ScriptedModel, format_reply
from support.transition_logs import COLUMNS, make_map_task, record_random_episodes

import larl
from larl import Dfa, Edge, LarlError, RewardMachine
from larl.automata import difference
from larl.worlds.exact import ExactEvaluator

TASK = make_map_task("a...\n.@.b\nc...", "F(a & F(b & F c))", slip=0.1)


@pytest.fixture(scope="module")
def log():
    return pd.DataFrame(record_random_episodes(TASK.make_env(), 100, seed=0))


@pytest.fixture(scope="module")
def run(log):
    return larl.train_offline(log)


def assert_same_result(first, second):
    assert (first.machine, first.estimate) == (second.machine, second.estimate)


def assert_solves_corridor(policy, env):
    evaluation = larl.evaluate(policy, env, episodes=1)
    assert (evaluation.mean_return, evaluation.mean_length) == (1, 9)


def test_a_log_gives_the_machine_the_policy_and_its_value(run, log):
    evaluator = ExactEvaluator(TASK, 0.99)
    assert difference(run.machine, TASK.truth, TASK.model().to_nfa()) is None
    assert evaluator.share(run.policy) >= 0.95
    low, high = run.estimate.interval
    assert low < evaluator.compute_value(run.policy) < high < low + 0.05
    assert (run.estimate.coverage, run.steps, run.stopped) == (1, len(log), "log")
    assert "95% interval" in run.verdict


def test_every_table_format_gives_the_same_result(run, log, tmp_path):
    log.to_csv(tmp_path / "log.csv")
    log.to_parquet(tmp_path / "log.parquet")
    shuffled = log.assign(step=log.groupby("episode").cumcount()).sample(frac=1, random_state=0)
    floats = log.astype({"observation": float, "action": float})
    tables = pl.from_pandas(log), shuffled, floats, tmp_path / "log.csv", tmp_path / "log.parquet"
    for table in tables:
        assert_same_result(larl.train_offline(table), run)
    renamed = log.rename(columns={"observation": "cell"})
    assert_same_result(larl.train_offline(renamed, columns={"observation": "cell"}), run)


def test_a_function_replaces_the_labels_column(run, log):
    def compute_labels(obs, action, next_obs, info):
        return TASK.grid.objects.get(TASK.grid.find_cell(next_obs))

    assert_same_result(larl.train_offline(log.drop(columns="labels"), compute_labels), run)


@pytest.mark.parametrize("convert", [tuple, list, np.array, lambda xs: tuple(map(np.int64, xs))])
def test_printed_vectors_are_read_from_csv(run, log, tmp_path, convert):
    fields = "observation", "next_observation"
    vectors = {name: [convert(divmod(x, 4)) for x in log[name]] for name in fields}
    log.assign(**vectors).to_csv(tmp_path / "log.csv", index=False)
    policy = larl.train_offline(tmp_path / "log.csv").policy
    assert [policy.act(divmod(x, 4)) for x in range(12)] == list(map(run.policy.act, range(12)))


def set_cell(column, value):
    def edit_log(log):
        cells = log[column].astype(object)
        cells[5] = value
        return log.assign(**{column: cells})

    return edit_log


@pytest.mark.parametrize(
    ("edit_log", "message"),
    [
        *((lambda log, name=name: log.drop(columns=name), f"named '{name}'") for name in COLUMNS),
        (lambda log: log.sample(frac=1, random_state=0), r"row \d+ .*'next_observation'.*shuffled"),
        (set_cell("reward", np.nan), "row 5 .*'reward'"),
        (set_cell("next_observation", 99), "row 5 .*'next_observation': 99 is not"),
        (set_cell("observation", None), "row 5 .*'observation'.*blank"),
        (set_cell("action", None), "row 5 .*'action'.*blank"),
        (set_cell("action", 0.5), "row 5 .*'action'.*integer"),
        (set_cell("terminated", True), "row 6 .*terminated"),
        (lambda log: log.assign(labels=""), "have the empty label"),
        (lambda log: log[:0], "no rows"),
    ],
)
def test_a_bad_log_names_the_row_and_the_column(log, edit_log, message):
    with pytest.raises(LarlError, match=message):
        larl.train_offline(edit_log(log))


def make_route_log(*routes):
    """Each route is an action and the observations that repeating it gave. 9 is the goal."""
    rows = [
        (episode, state, action, float(after == 9), after, after == 9, ["goal"] * (after == 9))
        for episode, (action, states) in enumerate(routes)
        for state, after in pairwise(states)
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


@pytest.mark.parametrize(("shortcut_count", "expected_action"), [(1, 0), (50, 1)])
def test_a_shortcut_is_taken_only_if_the_log_supports_it(shortcut_count, expected_action):
    log = make_route_log(*[(0, [0, 1, 2, 3, 9])] * 50, *[(1, [0, 9])] * shortcut_count)
    run = larl.train_offline(log)
    assert run.policy.act(0) == expected_action
    assert run.estimate.coverage == 5 / 8


def test_leaving_the_log_is_no_escape_from_a_cost():
    log = make_route_log(*[(1, [0, 1, 9])] * 9, *[(0, [0, 5])] * 9)
    log["reward"] = -log["reward"]
    assert larl.train_offline(log).policy.act(0) == 1


def test_refuted_advice_from_a_model_is_replaced(log):
    llm = ScriptedModel(format_reply("a", "b", "a", "b", "c"), format_reply("a", "b", "c"))
    run = larl.train_offline(log, task="Visit a, b and c.", llm=llm)
    assert [record.refuted_by is None for record in run.advice] == [False, True]
    assert len(run.machine) == 3


def test_advice_completes_what_one_episode_leaves_open(log):
    episode = log[log.episode == log.episode[log.reward > 0].iloc[0]]
    run = larl.train_offline(episode, advice=Dfa.milestones("a", "b", "c"))
    assert difference(run.machine, TASK.truth, TASK.model().to_nfa()) is None


def test_noisy_rewards_widen_the_interval(run, log):
    noise = np.random.default_rng(0).normal(0, 0.1, len(log))
    noisy = larl.train_offline(log.assign(reward=log.reward + noise))
    low, high = noisy.estimate.interval
    assert low < ExactEvaluator(TASK, 0.99).compute_value(noisy.policy) < high
    assert high - low > 2 * np.ptp(run.estimate.interval)


def test_a_reward_that_decreases_with_time_is_estimated_at_the_policys_speed(log):
    discounts = 1 - 0.9 * (1 + log.groupby("episode").cumcount()) / 200
    run = larl.train_offline(log.assign(reward=log.reward * discounts))
    episodes = larl.evaluate(run.policy, TASK, episodes=100).episodes
    value = np.mean([x.discounted * (1 - 0.9 * x.length / 200) for x in episodes])
    assert run.estimate.value == pytest.approx(value, abs=0.03)
    assert run.estimate.interval[0] < value < run.estimate.interval[1]


def test_irrelevant_features_of_a_log_are_ignored(run, log, tmp_path):
    """With four sensors, hardly any observation occurs twice."""
    rng = np.random.default_rng(0)
    sensors = rng.integers(30, size=(len(log) + 1, 4))
    observations = {
        name: [{"cell": x, "sensors": y} for x, y in zip(log[name], sensors[shift:], strict=False)]
        for shift, name in enumerate(["observation", "next_observation"])
    }
    larl.train_offline(log.assign(**observations), out=tmp_path)
    loaded = larl.load(tmp_path)
    assert_same_result(loaded, run)
    actions = [loaded.policy.act({"cell": x, "sensors": [99] * 4}) for x in range(12)]
    assert actions == list(map(run.policy.act, range(12)))
    assert "Ignored: observation['sensors'][0]" in str(loaded.world_model)


def test_a_teams_run_is_no_log():
    team_run = larl.train("rendezvous-2", steps=20)
    for function in larl.train_offline, larl.Run.export_transitions:
        with pytest.raises(LarlError, match="A team's run has no log"):
            function(team_run)


def test_a_long_log_is_checked_beyond_its_subsample():
    """One episode in 600,000 steps shows a penalty."""
    log = pd.concat([make_route_log((0, [0, 1, 2, 9]))] * 2, ignore_index=True)
    log = log.iloc[np.arange(600_000) % 3].assign(episode=np.arange(600_000) // 3)
    rare = pd.DataFrame([(200_000, 0, 1, -3.0, 4, True, ["pit"])], columns=COLUMNS)
    run = larl.train_offline(pd.concat([log, rare]), seed=1)
    assert run.machine.rewards([{"pit"}]) == [-3]
    assert run.estimate.checked_episode_count == 200_001


def test_a_result_is_stored_and_its_model_transfers(run, tmp_path):
    run.save(tmp_path)
    assert_same_result(larl.load(tmp_path), run)
    assert_same_result(larl.train_offline(tmp_path), run)
    task = make_map_task("a...\n.@.b\nc...", "F(c & F b)", slip=0.1)
    second = larl.train(task, advice="right", steps=20, world_model=run.world_model)
    assert ExactEvaluator(task, 0.99).share(second.policy) >= 0.95
    with pytest.raises(LarlError, match="observations or actions outside them"):
        larl.train(LabeledCorridor(), world_model=run.world_model)


@pytest.mark.parametrize("make_env", [LabeledCorridor, make_array_corridor, make_dict_corridor])
@pytest.mark.parametrize("name", ["log.csv", "log.parquet"])
def test_exported_transitions_are_a_log(tmp_path, make_env, name):
    run = larl.train(make_env(), steps=400)
    table = run.export_transitions(tmp_path / name)
    assert (set(table.column_names), len(table)) == ({*COLUMNS, "truncated"}, 400)
    offline = larl.train_offline(tmp_path / name)
    assert offline.traces == run.traces
    assert_solves_corridor(offline.policy, make_env())


def test_the_label_of_a_reset_is_exported_and_read(tmp_path):
    class SignaledCorridor(LabeledCorridor):
        def reset(self, **arguments):
            return super().reset(**arguments)[0], {"labels": ["go"]}

    run = larl.train(SignaledCorridor(), steps=300)
    run.export_transitions(tmp_path / "log.csv")
    edges = [Edge("u", "go", "v"), Edge("v", "key", "w"), Edge("w", "door", reward=1, ends=True)]
    offline = larl.train_offline(tmp_path / "log.csv", machine=RewardMachine("u", edges))
    assert (offline.traces, offline.steps) == (run.traces, 300)
    assert offline.estimate.value == pytest.approx(0.99**8, rel=1e-3)
    assert_solves_corridor(offline.policy, SignaledCorridor())
    planned = larl.plan_policy(run.world_model, "go & F(key & F door)")
    assert planned.value == pytest.approx(0.99**8, rel=1e-3)


def test_a_minari_dataset_is_a_log(tmp_path, monkeypatch):
    import minari
    from minari.data_collector import EpisodeBuffer

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    log, buffers = pd.DataFrame(record_random_episodes(LabeledCorridor(), 40, 0)), []
    for _, rows in log.groupby("episode"):
        observations = [rows.observation.iloc[0], *rows.next_observation]
        flags = {"key": [x == 0 for x in observations], "door": [x == 6 for x in observations]}
        buffer = EpisodeBuffer(
            observations=observations,
            actions=rows.action.tolist(),
            rewards=rows.reward.tolist(),
            terminations=rows.terminated.tolist(),
            truncations=[False] * len(rows),
            infos={"labels": flags},
        )
        buffers.append(buffer)
    with warnings.catch_warnings(action="ignore"):  # For metadata that is not given.
        dataset = minari.create_dataset_from_buffers(
            "corridor/random-v0",
            buffers,
            observation_space=gym.spaces.Discrete(7),
            action_space=gym.spaces.Discrete(2),
            data_format="arrow",
        )
    expected = larl.train_offline(log)
    assert_solves_corridor(expected.policy, LabeledCorridor())
    assert_same_result(larl.train_offline(dataset), expected)
    assert_same_result(
        larl.train_offline(tmp_path / "corridor/random-v0", label_corridor), expected
    )
