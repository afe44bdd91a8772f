"""The human-readable listing of an automaton."""

from larl.automata.graph import DFA_KIND, Edge, TransitionGraph
from larl.automata.labels import quote_name
from larl.formatting import format_count


def format_listing(automaton: TransitionGraph, max_column_width: int = 40) -> str:
    """Return a heading, then one line per edge in priority order."""
    rows = [
        (quote_name(state), f"on {edge.when}", _format_outcome(edge))
        for state, edges in automaton.outgoing.items()
        for edge in edges
    ]
    widths = [
        max((len(row[column]) for row in rows if len(row[column]) <= max_column_width), default=0)
        for column in (0, 1)
    ]
    lines = [f"  {state:{widths[0]}}  {on:{widths[1]}}  {outcome}" for state, on, outcome in rows]
    return "\n".join([_format_heading(automaton), *lines])


def format_reward(reward: float) -> str:
    """Format `reward` without the digits that are rounding error."""
    return f"{reward:.10g}"


def _format_heading(automaton: TransitionGraph) -> str:
    size = format_count(len(automaton), "state")
    start = f"starting in {quote_name(automaton.initial)}"
    if automaton.kind != DFA_KIND:
        return (
            f"Reward machine with {size}, {start}{'' if automaton.edges else '; all rewards are 0'}"
        )
    accepting = [quote_name(state) for state in automaton.states if state in automaton.accepting]
    return f"DFA with {size}, {start}, accepting in {', '.join(accepting) or 'none'}"


def _format_outcome(edge: Edge) -> str:
    target = "ends" if edge.target is None else f"-> {quote_name(edge.target)}"
    return f"{target}, pays {format_reward(edge.reward)}" if edge.reward else target
