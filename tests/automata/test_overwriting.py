import pytest

from larl.automata import Dfa, RewardMachine, Sample, Trace, check_output_path, write_traces
from larl.errors import LarlError

DFA = Dfa.milestones("a")
MACHINE = RewardMachine.from_dfa(DFA)


@pytest.mark.parametrize("suffix", ["json", "txt", "dot", "svg", "png"])
def test_only_an_earlier_output_may_be_replaced(tmp_path, suffix):
    path = tmp_path / f"out.{suffix}"
    check_output_path(path)
    MACHINE.save(path)
    check_output_path(path)
    for text in ("Buy milk", "42", '{"name": "larl"}', "<svg></svg>", "digraph { a -> b }"):
        path.write_text(text)
        with pytest.raises(LarlError, match="Refusing to overwrite"):
            check_output_path(path)
        assert path.read_text() == text


def test_a_machine_does_not_replace_advice(tmp_path):
    DFA.save(tmp_path / "advice.json")
    check_output_path(tmp_path / "advice.json", Dfa)
    with pytest.raises(LarlError, match="does not hold a reward machine"):
        check_output_path(tmp_path / "advice.json")


def test_converted_traces_do_not_replace_a_log_with_other_columns(tmp_path):
    for name in ("out.jsonl", "out.csv"):
        write_traces(tmp_path / name, [Trace([{"a"}], [1])])
        check_output_path(tmp_path / name, Sample)
    (tmp_path / "out.csv").write_text("episode,action,labels,reward\n1,3,a,1\n")
    with pytest.raises(LarlError, match="Refusing to overwrite"):
        check_output_path(tmp_path / "out.csv", Sample)


def test_an_unsupported_suffix_is_rejected(tmp_path):
    with pytest.raises(LarlError, match="unsupported suffix"):
        check_output_path(tmp_path / "out.pdf")
