"""Protection of existing files from a command's `--out`."""

from os import PathLike

from larl.automata.dfa import Dfa
from larl.automata.formats.drawing import IMAGE_MARKER
from larl.automata.machine import RewardMachine
from larl.automata.reading import read_content
from larl.automata.sample import Sample
from larl.errors import LarlError
from larl.storage import expand_path, report_read_errors

_IMAGE_SUFFIXES = (".dot", ".svg", ".png")
_OUTPUT_TYPES: dict[type, tuple[str, tuple[str, ...]]] = {
    RewardMachine: ("a reward machine", (".json", ".txt", *_IMAGE_SUFFIXES)),
    Dfa: ("a DFA", (".json", *_IMAGE_SUFFIXES)),
    Sample: ("traces", (".jsonl", ".csv")),
}


def check_output_path(path: str | PathLike[str], output_type: type = RewardMachine) -> None:
    """Raise a `LarlError` unless `path` is new, empty, or an earlier output of `output_type`."""
    description, suffixes = _OUTPUT_TYPES[output_type]
    file = expand_path(path)
    if file.suffix.lower() not in suffixes:
        raise LarlError(
            f"{path} has an unsupported suffix. Use {', '.join(suffixes)} for {description}."
        )
    if file.is_dir() or (file.is_file() and not _is_replaceable(path, output_type)):
        raise LarlError(
            f"Refusing to overwrite {path}, which does not hold {description} as larl writes it. "
            "Choose another name, or delete it first."
        )


def _is_replaceable(path: str | PathLike[str], output_type: type) -> bool:
    with report_read_errors(path) as file, file.open("rb") as stream:
        head = stream.read(1024)
    suffix = file.suffix.lower()
    if not head or suffix in _IMAGE_SUFFIXES:
        return not head or IMAGE_MARKER.encode() in head
    # A text file that holds one number parses as a machine, and a log may have other columns.
    signatures = {
        ".txt": b"initial state",
        ".csv": b"episode,labels,reward,terminated\n",
        ".jsonl": b'{"labels": [',
    }
    try:
        return signatures.get(suffix, b"") in head and isinstance(read_content(file), output_type)
    except LarlError:
        return False
