import doctest
import re
from pathlib import Path

from larl import limits
from larl.automata import Dfa, RewardMachine, read_file

DOCS = Path(__file__).parents[2] / "docs"


def list_code_blocks(page, languages):
    text = (DOCS / page).read_text(encoding="utf-8")
    return re.findall(rf"```(?:{languages})\n(.*?)```", text, re.DOTALL)


def test_the_examples_print_what_the_page_shows():
    source = "\n".join(list_code_blocks("automata.md", "pycon"))
    examples = doctest.DocTestParser().get_doctest(source, {}, "automata.md", None, 0)
    result = doctest.DocTestRunner().run(examples)
    assert result.attempted and not result.failed


def test_the_files_shown_can_be_read(tmp_path):
    found = []
    for number, block in enumerate(list_code_blocks("files.md", "json|text|csv")):
        (tmp_path / str(number)).write_text(block, encoding="utf-8")
        found.append(read_file(tmp_path / str(number)))
    assert list(map(type, found)) == [Dfa, RewardMachine, list, list]
    assert found[2] == found[3]


def test_every_limit_is_stated():
    page = (DOCS / "limits.md").read_text(encoding="utf-8")
    for name, value in vars(limits).items():
        if name.startswith("MAX_"):
            assert re.search(rf" {value:,}(?![,\d])", page), name
