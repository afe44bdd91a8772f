"""Labeled words in the Abbadingo format, as traces.

A word becomes its symbols with reward 0, then an `end` label whose reward is the word's flag. The
minimal machine for the traces is then the minimal DFA for the words.
"""

import re
from collections.abc import Iterator

from larl.automata.labels import normalize_label
from larl.automata.lines import make_line_error
from larl.automata.memo import Memo
from larl.automata.sample import Sample, SampleBuilder

# FlexFringe appends the number of attributes per symbol, as in `2 2:0`.
HEADER = re.compile(r"\s*([0-9]{1,18})\s+[0-9]{1,18}(?::([0-9]{1,18}))?\s*")
_END = "end"
_UNLABELED = ("-1", "?")


def read_abbadingo(lines: Iterator[str]) -> Sample:
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    header_line, text = next(numbered, (1, ""))
    if not (header := HEADER.fullmatch(text)):
        raise make_line_error(header_line, "Expected the word count and the alphabet size.")
    if int(header[2] or 0):
        raise make_line_error(header_line, "Symbols with attributes are unsupported. Remove them.")
    builder, word_count = SampleBuilder(), 0
    symbols: Memo[str, int] = Memo(lambda name: builder.alphabet[normalize_label([name])])
    for number, line in numbered:
        flag, word = _parse_word(number, line.split())
        word_count += 1
        if flag not in _UNLABELED:
            rewards = [0.0] * len(word) + [float(flag)]
            builder.add_episode([*map(symbols.__getitem__, word), symbols[_END]], rewards, None)
    if word_count != int(header[1]):
        raise make_line_error(
            header_line,
            f"The header declares {int(header[1]):,} words but the file holds {word_count:,}. "
            "Check that it is complete, then correct the count.",
        )
    return builder.build_sample()


def _parse_word(line_number: int, fields: list[str]) -> tuple[str, list[str]]:
    flag, word = fields[0], fields[2:]
    if flag not in ("0", "1", *_UNLABELED):
        cause = f"A word starts with 1 (accepted) or 0 (rejected), not {flag!r:.40}."
    elif fields[1:2] != [str(len(word))]:
        cause = f"The word has {len(word)} symbols. Write the flag, that length, then the symbols."
    elif _END in word:
        cause = f"The symbol '{_END}' is reserved for the end of a word. Rename it."
    else:
        return flag, word
    raise make_line_error(line_number, cause)
