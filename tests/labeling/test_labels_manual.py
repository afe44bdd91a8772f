"""Runs the code in docs/labels.md."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "labels.md"
BLOCK = re.compile(r"^(?:<!-- file: (\S+) -->\n)?```\w+\n(.*?)^```", re.MULTILINE | re.DOTALL)


def test_the_page_discovers_the_office_labels_and_reads_its_task_file(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for file, code in BLOCK.findall(PAGE.read_text(encoding="utf-8")):
        if file:
            Path(file).write_text(code, encoding="utf-8")
        else:
            exec(code, namespace)
    output = capsys.readouterr().out
    assert "next_obs == 37" in output
    assert output.endswith("\n1.0\nfrozenset({'goal'})\n")
