"""Removes credentials from text that is shown or stored."""

import os
import re
from urllib.parse import quote

# Shorter values are placeholders such as "none", which also occur as ordinary words.
_MIN_KEY_LENGTH = 8
_SECRET_VARIABLE = re.compile(r"(?:^|_)(?:API)?(?:KEY|TOKEN|SECRET|PASSWORD)$")
_URL_USERINFO = re.compile(r"(?<=://)[^\s/]+(?=@)")
_URL_QUERY = re.compile(r"(?<=\?)[\w.%-]+=[^\s\"'<>\\]+")
_CREDENTIAL_FIELD = re.compile(
    r"""(\bbearer\ (?=\S*[\d_=-])|authorization\W+basic[ ]
        |(?:api.?key|token|secret|password|passwd|signature)["']?\s*[:=]\s*["']?
        |\bkey=["']?
        |\b(?=sk-|hf_|gsk_|AIza))[^\s"',;]{6,}""",
    re.IGNORECASE | re.VERBOSE,
)


def redact_secrets(text: str, *keys: str) -> str:
    """Replace `keys`, the environment's secrets, and the user information and query of URLs."""
    ambient = [value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name)]
    for key in sorted((key.strip() for key in (*keys, *ambient)), key=len, reverse=True):
        if len(key) >= _MIN_KEY_LENGTH:
            text = text.replace(key, "[key]").replace(quote(os.fsencode(key), safe=""), "[key]")
    return _URL_QUERY.sub("[query]", _URL_USERINFO.sub("[credentials]", text))


def redact_error(text: str, *keys: str) -> str:
    """Also replace values in the form of a credential, which in a reply could be propositions."""
    return _CREDENTIAL_FIELD.sub(r"\1[key]", redact_secrets(text, *keys))
