import pytest
from hypothesis import given, settings
from support.automata import LABELS, format_tree, generate_formula, randoms

from larl.automata import Dfa, difference
from larl.automata.parsing import parse_ltlf
from larl.errors import LarlError


def evaluate_ltlf(tree, word):
    """The finite-trace semantics, straight from its definition, on a word with a first step."""
    steps = range(len(word))
    match tree:
        case ("true" | "false" as constant,):
            return constant == "true"
        case (name,):
            return name in word[0]
        case ("!", f):
            return not evaluate_ltlf(f, word)
        case ("&", f, g):
            return evaluate_ltlf(f, word) and evaluate_ltlf(g, word)
        case ("|", f, g):
            return evaluate_ltlf(f, word) or evaluate_ltlf(g, word)
        case ("->", f, g):
            return not evaluate_ltlf(f, word) or evaluate_ltlf(g, word)
        case ("X", f):
            return len(word) > 1 and evaluate_ltlf(f, word[1:])
        case ("WX", f):
            return len(word) == 1 or evaluate_ltlf(f, word[1:])
        case ("F", f):
            return any(evaluate_ltlf(f, word[i:]) for i in steps)
        case ("G", f):
            return all(evaluate_ltlf(f, word[i:]) for i in steps)
        case ("U", f, g):
            return any(
                evaluate_ltlf(g, word[i:]) and all(evaluate_ltlf(f, word[j:]) for j in range(i))
                for i in steps
            )
        case ("R", f, g):
            return not evaluate_ltlf(("U", ("!", f), ("!", g)), word)


@settings(max_examples=250)
@given(randoms)
def test_the_dfa_is_minimal_and_follows_the_semantics(random):
    tree = generate_formula(random, 4, ("!", "X", "WX", "F", "G"), ("&", "|", "->", "U", "R"))
    dfa = Dfa.from_ltlf(format_tree(tree))
    assert len(dfa.minimized()) == len(dfa)
    for _ in range(40):
        word = random.choices(LABELS, k=random.randint(1, 6))
        assert dfa.accepts(word) == evaluate_ltlf(tree, word), (format_tree(tree), word)


@pytest.mark.parametrize(
    ("text", "bracketed"),
    [
        ("!a U b & c", "((!a) U b) & c"),
        ("F a U X b", "(F a) U (X b)"),
        ("a U b R c", "a U (b R c)"),
        ('G!a|WX b->"Fc"', '((G (!a)) | (WX b)) -> "Fc"'),
    ],
)
def test_until_and_release_bind_between_prefixes_and_conjunction(text, bracketed):
    assert parse_ltlf(text) == parse_ltlf(bracketed)


@pytest.mark.parametrize(
    ("text", "states", "accepts_no_steps"),
    [
        ("F(coffee & F office) & G !plant", 4, False),
        ("G !plant", 2, True),
        ("G(request -> F reply)", 2, True),
        ("F a & F b & F c & F d & F e", 32, False),
        ("F a & G !a", 1, False),
        ("F goal & " + " & ".join(f"G !hazard{number}" for number in range(30)), 3, False),
    ],
)
def test_known_sizes(text, states, accepts_no_steps):
    dfa = Dfa.from_ltlf(text)
    assert (len(dfa), dfa.accepts([])) == (states, accepts_no_steps)


def test_thirty_nested_goals_are_milestones():
    names = [f"goal{number}" for number in range(30)]
    text = " & X ".join(f"F({name}" for name in names) + ")" * 30
    assert difference(Dfa.from_ltlf(text), Dfa.milestones(*names)) is None


def test_a_proposition_named_like_an_operator_is_quoted():
    assert Dfa.from_ltlf('F "G"').accepts([(), {"G"}])
    for text in ("F G", "F U"):
        with pytest.raises(LarlError, match="Cannot read the formula"):
            Dfa.from_ltlf(text)


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("GF(a) && FG !b", "G F a & F G !b"),
        ("GFa || ~b", "G F a | !b"),
        ("[](a => <>b)", "G(a -> F b)"),
        ("□(a → ◇¬b)", "G(a -> F !b)"),
        ("a /\\ X[!] b \\/ c", "a & X b | c"),
        ("G(a <-> b)", "G(a & b | !a & !b)"),
        ("F(a xor b ^ c)", "F((a <=> b) <=> c)"),
        ("a <-> b -> c", "a <-> (b -> c)"),
        ("a W b", "a U b | G a"),
        ("a M b", "(a R b) & F a"),
        ("True U a & !FALSE", "F a"),
        ("F(a & last)", "F(a & !X true)"),
        ("F(W & F M) & F GF", 'F("W" & F "M") & F "GF"'),
        ("F(Key & F Goal) & G !Fire", 'F("Key" & F "Goal") & G !"Fire"'),
        ("Goal R X1", '"Goal" R "X1"'),
    ],
)
def test_spot_and_ltlf2dfa_spellings(text, canonical):
    assert difference(Dfa.from_ltlf(text), Dfa.from_ltlf(canonical)) is None


@pytest.mark.parametrize(
    "text", ["Fb", "G(a -> Fb)", "G(key -> Fdoor)", "Fkey & Fdoor", "X a & X[!] b", "a -> b <-> c"]
)
def test_an_ambiguous_spelling_is_rejected(text):
    with pytest.raises(LarlError, match="is ambiguous"):
        Dfa.from_ltlf(text)


def test_known_propositions_resolve_ambiguous_spellings():
    assert Dfa.from_ltlf("G(key -> Fdoor)", ["key", "door"]) == Dfa.from_ltlf("G(key -> F door)")
    assert Dfa.from_ltlf("F(Fb & F last)", ["Fb", "last"]).names == {"Fb", "last"}
