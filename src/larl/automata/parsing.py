"""The parser of guards and LTLf formulas."""

import json
from collections.abc import Collection
from functools import cache, lru_cache
from reprlib import repr as abbreviate
from typing import Any

lazy from lark import Lark, Token, UnexpectedToken

from larl.automata.formula import (
    ELSE,
    FALSE,
    TRUE,
    Formula,
    Guard,
    check_depth,
    make_conjunction,
    make_disjunction,
    make_literal,
)
from larl.automata.labels import is_plain_name, quote_name
from larl.automata.tokens import iter_tokens, list_keywords
from larl.errors import LarlError, check_limit
from larl.limits import MAX_FORMULA_CHARACTERS

# `a -> b <-> c` has no derivation, because Spot and LTLf2DFA group it differently.
_GRAMMAR = """
?start: implication | disjunction IFF start -> build_infix
?implication: disjunction | disjunction IMPLIES implication -> build_infix
?disjunction: exclusive (_OR exclusive)*
?exclusive: conjunction | exclusive XOR conjunction -> build_infix
?conjunction: binary (_AND binary)*
?binary: unary | unary INFIX binary -> build_infix
?unary: PREFIX unary -> build_prefix | _OPEN start _CLOSE
      | KEYWORD -> build_keyword | NAME -> build_name | QUOTED -> build_quoted
%declare IFF IMPLIES _OR XOR _AND INFIX PREFIX _OPEN _CLOSE KEYWORD NAME QUOTED
"""
_GUARD_SYNTAX = "names, true, false, parentheses, !, &, |, -> and <->"
_LTLF_SYNTAX = "names, true, false, last, parentheses, !, &, |, ->, <->, X, WX, F, G, U, W and R"
# `F true` excludes the empty trace, which has no last step.
_LAST = make_conjunction([Formula("WX", (FALSE,)), Formula("F", (TRUE,))])


def parse_guard(text: str, propositions: Collection[str] = ()) -> Guard:
    """Parse a guard such as `coffee & !plant`, or `else`. `propositions` override keywords."""
    word = _validate_text(text, "guard").strip()
    names = frozenset(name for name in list_keywords(text) if name in propositions)
    if word.lower() == "else" and not names:
        return ELSE
    return _parse_formula(text, False, names)


def parse_ltlf(text: str, propositions: Collection[str] = ()) -> Formula:
    """Parse a formula such as `F(coffee & F office)`. `propositions` disambiguate `Fb`."""
    return _parse_formula(_validate_text(text, "formula"), True, frozenset(propositions))


def _validate_text(text: object, what: str) -> str:
    if not isinstance(text, str):
        raise LarlError(f"A {what} is text, such as 'coffee & !plant', not {abbreviate(text)}.")
    check_limit(len(text), MAX_FORMULA_CHARACTERS, f"A {what}", "characters", "Split it.")
    return text


@lru_cache(maxsize=1 << 10)
def _parse_formula(
    text: str, temporal: bool, propositions: frozenset[str] = frozenset()
) -> Formula:
    if is_plain_name(text) and quote_name(text, temporal) == text:
        return make_literal(text)  # Most guards are one name; they need not load the parser.
    parser: Any = build_parser().parse_interactive("")
    try:
        for token in iter_tokens(text, temporal, propositions):
            parser.feed_token(token)
            # The stack holds at most 12 symbols per nesting level.
            check_depth(len(parser.parser_state.state_stack) // 12)
        formula: Formula = parser.feed_eof()
    except UnexpectedToken as error:
        raise _make_syntax_error(text, error.token, temporal) from None
    return formula


@cache
def build_parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_FormulaBuilder())


class _FormulaBuilder:
    """Lark calls the method named after each rule with the rule's children."""

    disjunction = staticmethod(make_disjunction)
    conjunction = staticmethod(make_conjunction)

    def build_prefix(self, children: list[Any]) -> Formula:
        return Formula(str(children[0]), (children[1],))

    def build_infix(self, children: list[Any]) -> Formula:
        """Derived operators are rewritten, so that no algorithm has to handle them."""
        left, operator, right = children
        match operator:
            case "<->":
                implications = Formula("->", (left, right)), Formula("->", (right, left))
                return make_conjunction(implications)
            case "^":
                return self.build_infix([left, "<->", Formula("!", (right,))])
            case "W":
                return Formula("R", (right, make_disjunction([left, right])))
            case "M":
                return Formula("U", (right, make_conjunction([left, right])))
        return Formula(str(operator), (left, right))

    def build_keyword(self, children: list[str]) -> Formula:
        if children[0] == "else":
            raise LarlError(
                "else is a whole guard, which marks a state's fallback edge. "
                'Write "else" in double quotes for a proposition.'
            )
        return {"true": TRUE, "false": FALSE, "last": _LAST}[children[0]]

    def build_name(self, children: list[str]) -> Formula:
        name = str(children[0])
        if not is_plain_name(name):
            raise LarlError(
                f"{abbreviate(name)} is not made of letters, digits and underscores. Put such a "
                "name in straight double quotes; the operators are !, &, | and ->."
            )
        return make_literal(name)

    def build_quoted(self, children: list[str]) -> Formula:
        try:
            return make_literal(json.loads(children[0]))
        except ValueError:
            raise LarlError(
                f"The quoted name {abbreviate(str(children[0]))} is not a JSON string. "
                "Write a backslash as \\\\ and a line break as \\n."
            ) from None


def _make_syntax_error(text: str, token: Token, temporal: bool) -> LarlError:
    if token.type == "$END":
        position, cause = len(text), "it ends too early"
    else:
        position = token.start_pos or 0
        spelling = abbreviate(text[position : token.end_pos])
        cause = f"{spelling} is unexpected at character {position + 1}"
        if token.type == "IFF":
            cause += " (a -> b <-> c is ambiguous without parentheses)"
    start, stop = max(0, position - 60), position + 60
    excerpt = ("..." if start else "") + text[start:stop] + ("..." if stop < len(text) else "")
    what, syntax = ("formula", _LTLF_SYNTAX) if temporal else ("guard", _GUARD_SYNTAX)
    return LarlError(
        f"Cannot read the {what} {excerpt!r}: {cause}. Use {syntax}; "
        'put a name with spaces or signs in double quotes, as in "front door".'
    )
