"""The form of the recorded replies."""

import json

from larl.automata import Dfa


def format_recorded_reply(reasoning: str, dfa: Dfa) -> str:
    """A recorded reply in the form that chat models use: some prose, then the DFA as JSON."""
    return f"{reasoning}\n\n```json\n{json.dumps(dfa.to_json())}\n```"
