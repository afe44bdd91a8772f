import numpy as np
import pytest
from support.inference import is_predicted, make_chain, parse_trace, run_machine, sample_episodes

from larl import Dfa, Edge, LarlError, RewardMachine, Trace, infer
from larl.automata import Nfa, difference

SAFE = "g & !c & !p"
ANY_ORDER = RewardMachine.from_dfa(
    Dfa.from_ltlf("F(a & X F d) & F(b & X F d) & F(c & X F d)")
).minimized()


def add_edges(machine, guard, target, reward=0, ends=False):
    extra = [Edge(s, guard, target or s, reward, ends) for s in machine.states]
    return RewardMachine(machine.initial, [*machine.edges, *extra])


def compute_accuracy(machine, traces):
    return np.mean([is_predicted(machine, trace) for trace in traces])


@pytest.mark.parametrize(
    "truth",
    [
        make_chain(*"abcadbeacdeb"),
        ANY_ORDER,
        make_chain("a | b", "c", "d | e", "a"),
        add_edges(make_chain(*"abc"), "e", "0"),
        add_edges(make_chain(*"abcdab"), "true", None, reward=-0.25),
    ],
    ids=["twelve stages", "any order", "alternatives", "a reset", "a step cost"],
)
def test_long_episodes_with_one_late_reward(truth):
    result = infer(sample_episodes(truth, 150, seed=0), timeout=4)
    assert len(result.machine) <= len(truth)
    assert compute_accuracy(result.machine, sample_episodes(truth, 100, seed=1)) >= 0.98
    assert result.lower_bound <= len(result.machine)


def test_a_long_chain_is_identified():
    truth = make_chain(*"abcadbeacdebdacbecadbacedb")
    result = infer(sample_episodes(truth, 300, seed=0, steps=260), timeout=4)
    assert difference(result.machine, truth) is None


def test_a_dense_sample_is_proved_minimal():
    rng = np.random.default_rng(3)
    edges = [
        Edge(str(state), guard, str(rng.integers(9)), int(rng.integers(2)))
        for state in range(9)
        for guard in ("a", "!a")
    ]
    truth = RewardMachine("0", edges).minimized()
    result = infer(sample_episodes(truth, 200, seed=0, steps=12, events="a"))
    assert result.minimal
    assert len(truth) > 5
    assert difference(result.machine, truth) is None


def test_a_long_count_is_proved_minimal():
    result = infer([parse_trace("a" * 70 + "!")])
    assert (len(result.machine), result.minimal) == (70, True)


def test_thirty_propositions_of_which_five_matter():
    truth = make_chain(f"J & {SAFE}", f"b & {SAFE}")
    probabilities = {f"x{i}": 0.15 for i in range(25)} | {
        "J": 0.2,
        "b": 0.2,
        "g": 0.6,
        "c": 0.3,
        "p": 0.3,
    }
    names = np.array(list(probabilities))
    holds = np.random.default_rng(0).random((150, 50, 30)) < list(probabilities.values())
    result = infer(
        [run_machine(truth, [names[row].tolist() for row in rows]) for rows in holds], timeout=4
    )
    assert [str(edge.when) for edge in result.machine.edges] == [f"J & {SAFE}", f"b & {SAFE}"]


def test_a_large_alphabet_with_timeout_0_gives_a_consistent_machine():
    truth = make_chain("x1 & !x2", "x3 & x4", "x5", "x6 & !x7")
    names = np.array([f"x{i}" for i in range(20)])
    holds = np.random.default_rng(0).random((40, 40, 20)) < 0.3
    traces = [run_machine(truth, [names[row].tolist() for row in rows]) for rows in holds]
    result = infer(traces, Dfa.milestones("x5"), timeout=0)
    assert compute_accuracy(result.machine, traces) == 1
    assert result.lower_bound <= len(truth)


@pytest.mark.parametrize("method", ["auto", "paper"])
@pytest.mark.parametrize(
    ("texts", "rewarded", "unrewarded"),
    [
        (["ab!", "a.b", "b.b", "a.ab!", "aab!", "bb"], "..a.ab!", ".a..bb"),
        (["aa!", "a.a.a", "abaa!", "ba.aa!", "abab"], "b.a.aa!", "a.aba.a"),
    ],
    ids=["an empty label", "a repeated label"],
)
def test_empty_and_repeated_labels_can_matter(method, texts, rewarded, unrewarded):
    machine = infer(map(parse_trace, texts), method=method).machine
    assert len(machine) == 2
    assert is_predicted(machine, parse_trace(rewarded))
    assert is_predicted(machine, parse_trace(unrewarded))


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_a_timeout_gives_a_machine_that_fits_and_no_proof(method):
    rng = np.random.default_rng(0)
    words = [f"{number:05b}" + "".join(rng.choice(["0", "1"], 30)) for number in range(32)]
    traces = [Trace([{c} for c in word], [0] * 5 + [*rng.integers(2, size=30)]) for word in words]
    result = infer(traces, timeout=0, method=method)
    assert result.timed_out
    assert not result.minimal
    assert result.lower_bound < len(result.machine)
    assert compute_accuracy(result.machine, traces) == 1


def test_early_stopping_returns_before_the_timeout():
    result = infer(sample_episodes(make_chain(*"abcadbeacdeb"), 100, seed=0), timeout=20)
    assert (len(result.machine), result.minimal, result.timed_out) == (12, False, False)


@pytest.mark.parametrize("traces", [[], [Trace([], [])], [parse_trace("...")]])
def test_a_sample_without_outputs_gives_the_zero_machine(traces):
    result = infer(traces)
    assert (result.machine.edges, result.minimal) == ((), True)


@pytest.mark.parametrize("method", ["auto", "paper"])
class TestAdvice:
    def test_one_trace_and_advice_give_the_task(self, method):
        result = infer([parse_trace("a.cb.c!")], Dfa.milestones(*"abc"), method=method)
        assert (len(result.machine), result.minimal, result.refuted) == (3, True, ())
        assert not any(result.machine.rewards(parse_trace("bcacc").labels))

    def test_refuted_advice_is_dropped_and_the_rest_kept(self, method):
        wrong, right = Dfa.milestones("c", "b"), Dfa.milestones("a", "b")
        result = infer([parse_trace("ab!")], [wrong, right], method=method)
        assert (result.refuted, len(result.machine)) == ((wrong,), 2)

    def test_zero_is_always_among_the_rewards(self, method):
        result = infer([Trace([{"a"}], [1])], Dfa.milestones("a"), method=method)
        assert result.machine.rewards([{"a"}]) == [1]

    def test_advice_binds_only_on_what_the_world_can_produce(self, method):
        corridor = Nfa([0], [(0, {"a"}, 1), (1, {"b"}, 0)])
        result = infer(
            [parse_trace("ab!")], Dfa.milestones("a", "b"), method=method, within=corridor
        )
        assert (len(result.machine), result.minimal) == (1, True)


class TestNoisyLogs:
    truth = make_chain(*"abcad")

    @pytest.mark.parametrize("noise", [0.02, 0.3])
    def test_noisy_values(self, noise):
        rng = np.random.default_rng(0)
        noisy = [
            Trace(t.labels, t.rewards + rng.uniform(-noise, noise, len(t)), t.terminated)
            for t in sample_episodes(self.truth, 100, seed=0)
        ]
        with pytest.raises(LarlError, match="tolerance"):
            infer(noisy)
        machine = infer(noisy, tolerance=noise, timeout=4).machine
        assert all(is_predicted(machine, trace, noise + 1e-9) for trace in noisy)
        assert difference(machine, self.truth) is None

    def test_outliers_are_listed(self):
        traces = sample_episodes(self.truth, 120, seed=0)
        traces[7] = Trace(traces[7].labels, [0] * len(traces[7]), False)
        traces[40], traces[41] = parse_trace("e.d!"), parse_trace("..b!a")
        result = infer(traces, outliers=4, timeout=4)
        assert result.outliers == (7, 40, 41)
        assert difference(result.machine, self.truth) is None

    def test_the_minority_of_a_contradiction_is_dropped(self):
        traces = [parse_trace("a"), parse_trace("a!"), parse_trace("a!"), parse_trace("a!")]
        assert infer(traces, outliers=1).outliers == (0,)
        with pytest.raises(LarlError, match=r"outliers \(now 1\)"):
            infer([parse_trace("a"), *traces], outliers=1)

    def test_an_outlier_refutes_no_advice(self):
        advice = Dfa.milestones("a", "b")
        traces = [*sample_episodes(make_chain("a", "b"), 30, seed=0, steps=20), parse_trace("cb!")]
        result = infer(traces, advice, outliers=1)
        assert (result.outliers, result.refuted) == ((30,), ())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"timeout": -1}, "timeout"),
        ({"timeout": float("nan")}, "timeout"),
        ({"tolerance": "big"}, "tolerance"),
        ({"outliers": 0.1}, "integer"),
        ({"method": "rpni"}, "auto, paper"),
        ({"advice": 3}, "Give a larl.Dfa"),
        ({"within": []}, "Nfa"),
        ({"seed": -1}, "seed"),
        ({"noise": "gaussian"}, "noise option"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(LarlError, match=message):
        infer([parse_trace("a!")], **options)


@pytest.mark.parametrize("terminated", [True, False])
def test_truncation_logged_as_termination_gives_a_warning(caplog, terminated):
    truncated = [Trace([{name}, set(), set()], [0, 0, 0], terminated) for name in "bc"]
    infer([parse_trace("a!"), *truncated])
    assert ("after exactly 3 steps" in caplog.text) == terminated


class TestNoiseOption:
    truth = make_chain(*"abc")

    def test_a_noisy_final_reward_becomes_its_mean(self):
        rng = np.random.default_rng(0)
        traces = [
            Trace(t.labels, [r * rng.normal(20, 3) if r else -1 for r in t.rewards], t.terminated)
            for t in sample_episodes(self.truth, 150, seed=0, steps=30) * 2
        ]
        with pytest.raises(LarlError, match='noise="auto"'):
            infer(traces)
        result = infer(traces, noise="auto")
        assert result.machine.rewards([{"a"}, {"b"}, {"c"}]) == [-1, -1, pytest.approx(20, abs=1)]
        assert (len(result.machine), result.held_out_accuracy) == (3, None)

    def test_it_excludes_tolerance_and_outliers(self):
        with pytest.raises(LarlError, match="replaces tolerance and outliers"):
            infer([parse_trace("a!")], noise="auto", outliers=1)


def test_a_data_frame_with_other_column_names():
    import pyarrow as pa

    rows = {"run": [0, 0, 1], "events": ["a", "b", "b"], "score": [0, 1, 0]}
    columns = {"episode": "run", "labels": "events", "reward": "score"}
    machine = infer(pa.table(rows), columns=columns).machine
    assert (machine.rewards([{"a"}, {"b"}]), machine.rewards([{"b"}])) == ([0, 1], [0])
