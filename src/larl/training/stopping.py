"""Evidence against stopping that an agent cannot see: what the user expected and never occurred."""

from collections.abc import Iterable, Sequence

from larl.automata import EMPTY, Dfa, Sample, compute_machine_states, quote_name


def describe_unmet_expectations(
    sample: Sample, propositions: Iterable[str], advice: Sequence[Dfa], limit: int = 5
) -> list[str]:
    """A sentence for the `propositions` that never held, and one for `advice` never accepted."""
    sentences = []
    if unseen := sorted(set(propositions) - EMPTY.union(*sample.alphabet)):
        names = ", ".join(map(quote_name, unseen[:limit])) + " and more" * (len(unseen) > limit)
        sentences.append(f"These propositions were never seen: {names}.")
    if not all(_is_ever_accepted(dfa, sample) for dfa in advice):
        sentences.append("Some advice was never satisfied.")
    return sentences


def _is_ever_accepted(dfa: Dfa, sample: Sample) -> bool:
    table = dfa.table(sample.alphabet)
    states = table.next[compute_machine_states(table.next, sample), sample.symbols]
    return bool(table.accepting[states].any())
