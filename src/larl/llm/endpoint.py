"""The address of a chat completions server."""

import ipaddress
import socket
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from larl.errors import LarlError


@dataclass(frozen=True)
class Endpoint:
    url: str  # without the query; it is shown and stored, so it contains no secret
    origin: tuple[str, str, int]  # scheme, host and port: two URLs share a key only if these agree
    is_loopback: bool
    api_version: str | None  # Azure's query parameter


def parse_endpoint(url: str) -> Endpoint:
    remedy = "Write it like http://localhost:8080/v1, and pass any key as the API key."
    try:
        parts = urlsplit(url.strip())
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        raise LarlError(f"The base URL cannot be parsed. {remedy}") from None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise LarlError(f"The base URL must start with http:// or https:// and a host. {remedy}")
    query = dict(parse_qsl(parts.query, keep_blank_values=True))
    api_version = query.pop("api-version", None)
    if "@" in parts.netloc or query:
        raise LarlError(
            f"The base URL must not contain a password, or a query other than api-version. {remedy}"
        )
    # Azure's portal shows the URL of the operation, not the base URL.
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    origin = parts.scheme, parts.hostname, port
    base_url = f"{parts.scheme}://{parts.netloc}{path}"
    return Endpoint(base_url, origin, _is_loopback(parts.hostname), api_version)


def _is_loopback(host: str) -> bool:
    host = host.rstrip(".")
    if host.rpartition(".")[2] == "localhost" or host == socket.gethostname().lower():
        return True
    with suppress(OSError, ValueError):
        # `inet_aton` accepts the short forms that the resolver does, such as 127.1.
        address = ipaddress.ip_address(host if ":" in host else socket.inet_aton(host))
        return address.is_loopback or address.is_unspecified
    return False
