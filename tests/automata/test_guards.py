import unicodedata

import pytest
from hypothesis import given
from support.automata import LABELS, any_names, format_tree, generate_formula, randoms

from larl.automata import format_labels, normalize_label, parse_guard, quote_name
from larl.automata.parsing import parse_ltlf
from larl.errors import LarlError


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("a | b & !c", lambda a, b, c: a or (b and not c)),
        ("!a & b", lambda a, b, c: not a and b),
        ("!(a & b)", lambda a, b, c: not (a and b)),
        ("a | b -> c", lambda a, b, c: c or not (a or b)),
        ("a -> b -> c", lambda a, b, c: not a or not b or c),
        ("~a && b || c => False", lambda a, b, c: not ((not a and b) or c)),
        ("a <-> b", lambda a, b, c: a == b),
        ('true & "a" | false', lambda a, b, c: a),
    ],
)
def test_operators_bind_from_negation_to_implication(text, meaning):
    for label in LABELS:
        assert parse_guard(text).holds(label) == meaning("a" in label, "b" in label, "c" in label)


@given(randoms)
def test_a_printed_guard_reads_back_as_itself(random):
    guard = parse_guard(format_tree(generate_formula(random, 4)))
    assert parse_guard(str(guard)) == guard


@given(any_names)
def test_any_text_is_a_name_once_quoted(name):
    assert quote_name(name).isprintable()
    assert parse_guard(f"!{quote_name(name)}").names == {name}
    assert parse_ltlf(f"F {quote_name(name, temporal=True)}").names == {name}


@pytest.mark.parametrize("name", ["café", "cafe\u0301", "咖啡", "कॉफ़ी", "7", "_", "trueish", "F"])
def test_names_in_any_script_need_no_quotes(name):
    assert quote_name(name) == name
    assert parse_guard(f"{name} & x").names == {unicodedata.normalize("NFC", name), "x"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("front door", "'door' is unexpected at character 7"),
        ("a &", "ends too early"),
        ("", "ends too early"),
        ("a &&& b", "'&' is unexpected at character 5"),
        ("a & else", "fallback edge"),
        ("a€", "not made of letters"),
        ('"a\\x"', "not a JSON string"),
        ("__import__('os')", "unexpected"),
        (None, "is text"),
    ],
)
def test_an_invalid_guard_is_rejected(text, message):
    with pytest.raises(LarlError, match=message):
        parse_guard(text)


@pytest.mark.parametrize("names", ["coffee", {"coffee": False}, [1], [["a"]], None])
def test_an_invalid_label_is_rejected(names):
    with pytest.raises(LarlError, match="A label is"):
        normalize_label(names)


def test_long_sequences_print_briefly():
    assert format_labels([{"g", "J"}, *[()] * 12, {"a b"}, ()]) == '{J, g} {}x12 {"a b"} {}'
    assert format_labels([{"a"}, {"b"}] * 500, limit=4) == "{a} {b} ... {a} {b}"
