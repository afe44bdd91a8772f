"""The lexer of guards and LTLf formulas. It accepts the spellings of Spot and LTLf2DFA."""

import re
from collections.abc import Collection, Iterator

lazy from lark import Token

from larl.errors import LarlError

# Each token type, with its operators' spellings. The first spelling is canonical.
_PROPOSITIONAL = {
    "PREFIX": ["! ~ ¬"],
    "_AND": ["& && /\\ ∧"],
    "_OR": ["| || \\/ \N{LOGICAL OR}"],
    "XOR": ["^ ⊕"],
    "IMPLIES": ["-> => --> → ⇒"],
    "IFF": ["<-> <=> <--> ↔ ⇔"],
    "_OPEN": ["("],
    "_CLOSE": [")"],
}
_TEMPORAL = {"PREFIX": ["X X[!] ○ ◯", "WX", "F <> ◇ ◊", "G [] □"], "INFIX": ["U", "R"]}


def _index_spellings(operators: dict[str, list[str]]) -> dict[str, tuple[str, str]]:
    return {
        spelling: (token_type, group.split()[0])
        for token_type, groups in operators.items()
        for group in groups
        for spelling in group.split()
    }


_GUARD_OPERATORS = _index_spellings(_PROPOSITIONAL)
_LTLF_OPERATORS = _GUARD_OPERATORS | _index_spellings(_TEMPORAL)
# These are operators only after an operand, so that they remain valid names.
_GUARD_INFIX_WORDS = {"xor": ("XOR", "^")}
_LTLF_INFIX_WORDS = _GUARD_INFIX_WORDS | {"W": ("INFIX", "W"), "M": ("INFIX", "M")}

_SYMBOLS = sorted((text for text in _LTLF_OPERATORS if not text.isalpha()), key=len, reverse=True)
_NON_ASCII_SYMBOLS = "".join(symbol for symbol in _SYMBOLS if not symbol.isascii())
_TOKEN = re.compile(
    "|".join(map(re.escape, _SYMBOLS))
    + r'|(?P<QUOTED>"[^"\\]*(?:\\.[^"\\]*)*")'
    + rf"|(?P<NAME>[^\s\x00-/:-@\[-^`{{-\x7f{_NON_ASCII_SYMBOLS}]+)|\S"
)
_GUARD_KEYWORD = re.compile(r"(?!true$|false$)(?ai:true|false|else)")
_OPERATOR_PREFIX = re.compile(r"((?:WX|[FGX])+)([a-z]\w*)?")
_OPERAND_START = re.compile(r'\s*(?!(?:U|R|W|M|xor)\b)(?:[\w"(!~¬○◯◇◊□]|<>|\[\])')
_LOWERCASE_NAME = re.compile(r"\b(?!(?:true|false|last|xor)\b)[a-z]")
_TEMPORAL_WORD = re.compile(r"\b(?:WX|[FGXURWM])\b")


def list_keywords(guard: str) -> list[str]:
    """The unquoted words that are either keywords or names: `else`, `True`, `FALSE` and so on."""
    words = (match["NAME"] or "" for match in _TOKEN.finditer(guard))
    return [word for word in words if _GUARD_KEYWORD.fullmatch(word)]


def iter_tokens(text: str, temporal: bool, propositions: Collection[str] = ()) -> Iterator[Token]:
    """Yield canonical tokens. A word in `propositions` is a name wherever it could be one."""
    operators = _LTLF_OPERATORS if temporal else _GUARD_OPERATORS
    infix_words = _LTLF_INFIX_WORDS if temporal else _GUARD_INFIX_WORDS
    names_are_capitalized = bool(_TEMPORAL_WORD.search(text) and not _LOWERCASE_NAME.search(text))
    has_strong_next = "X[!]" in text
    after_operand = after_temporal_operator = False
    for match in _TOKEN.finditer(text):
        word = match[0]
        if word in operators:
            tokens = [operators[word]]
        elif after_operand and word in infix_words:
            tokens = [infix_words[word]]
        elif word.lower() in ("true", "false", "last" if temporal else "else"):
            is_name = word in propositions and word not in ("true", "false")
            tokens = [("NAME", word) if is_name else ("KEYWORD", word.lower())]
        elif temporal and word not in propositions and match.lastgroup == "NAME":
            tokens = _split_word(
                match, propositions, prefer_name=after_temporal_operator or names_are_capitalized
            )
        else:
            tokens = [(match.lastgroup or "INVALID", word)]
        for token_type, value in tokens:
            if value == "X" and word != "X[!]" and token_type == "PREFIX" and has_strong_next:
                raise LarlError(
                    "X is ambiguous in a formula that has X[!]: it is weak in Spot and strong in "
                    "larl. Write WX for the weak next, or X[!] for the strong one."
                )
            yield Token(token_type, value, match.start(), end_pos=match.end())
            after_operand = token_type in ("NAME", "QUOTED", "KEYWORD", "_CLOSE")
            if value not in ("(", "!"):
                after_temporal_operator = token_type in ("PREFIX", "INFIX")


def _split_word(
    match: re.Match[str], propositions: Collection[str], prefer_name: bool
) -> list[tuple[str, str]]:
    """Spot reads `Fb` as `F b`, and so `Goal` as `G oal`. Split a word only if that is certain."""
    word = match[0]
    if not (parts := _OPERATOR_PREFIX.fullmatch(word)):
        return [("NAME", word)]
    operators, name = re.findall("WX|.", parts[1]), parts[2]
    prefixes = [("PREFIX", operator) for operator in operators]
    if name is None:
        return prefixes if _OPERAND_START.match(match.string, match.end()) else [("NAME", word)]
    is_variable = re.fullmatch(r"[a-z]\d*", name)
    if name in propositions or (is_variable and len(operators) > 1):
        return [*prefixes, ("NAME", name)]
    if prefer_name and not is_variable and len(operators) == 1:
        return [("NAME", word)]
    raise LarlError(
        f"{word!r:.80} is ambiguous. Write {' '.join(operators):.80} {name:.80} for the temporal "
        f'operator, or "{word:.80}" in double quotes for a proposition.'
    )
