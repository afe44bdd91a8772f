"""HTTP requests to a chat completions server: proxies, credentials and retries."""

import os
import ssl
from dataclasses import dataclass, field
from typing import Any

lazy import httpx2
lazy import openai

from larl.llm.endpoint import Endpoint
from larl.llm.errors import ModelError, TransientModelError
from larl.llm.redaction import redact_error
from larl.llm.server_errors import ServerError, find_server_error


@dataclass(frozen=True)
class ServerClient:
    endpoint: Endpoint
    api_key: str = field(repr=False)
    timeout: float
    is_default_server: bool  # only this server receives the headers from OPENAI_* variables

    def request_json(self, path: str, body: dict[str, Any] | None = None) -> Any:
        """POST `body` with two retries, or GET with none. The result is None unless it is JSON."""
        options: Any = {"headers": self._build_headers()}
        if self.endpoint.api_version:
            options["params"] = {"api-version": self.endpoint.api_version}
        timeout = self.timeout if body else min(self.timeout, 10)
        failure: Exception
        with openai.OpenAI(
            base_url=self.endpoint.url,
            api_key=self.api_key or "none",  # required even for a server without authentication
            timeout=openai.Timeout(timeout, connect=min(timeout, 5)),
            max_retries=2 if body else 0,
            http_client=self._create_http_client(),
        ) as client:
            try:
                if body is None:
                    return _decode_body(client.get(path, cast_to=httpx2.Response, options=options))
                response = client.post(path, body=body, cast_to=httpx2.Response, options=options)
                return _decode_body(response)
            except openai.APIStatusError as error:
                failure = _find_response_error(error.response) or ServerError(error.status_code)
            except openai.APIConnectionError as error:
                failure = self._translate_connection_error(error)
        raise failure  # outside the handlers, since the original exception may quote the key

    def _create_http_client(self) -> httpx2.Client:
        hooks: Any = {"request": [self._strip_redirected_headers], "response": [_classify_response]}
        try:
            # An explicit transport disables the environment's proxies.
            transport = None
            if self.endpoint.is_loopback:
                transport = httpx2.HTTPTransport(trust_env=self.endpoint.origin[0] == "https")
            return httpx2.Client(transport=transport, follow_redirects=True, event_hooks=hooks)
        except OSError as error:
            message = (
                f"Cannot load the CA certificates: {error.strerror}. Set SSL_CERT_FILE to a PEM "
                "file, or unset it."
            )
        except ImportError:
            message = (
                "The environment sets a SOCKS proxy, which needs another package. Run "
                "`pip install socksio`, or unset ALL_PROXY, HTTPS_PROXY and HTTP_PROXY."
            )
        except ValueError, httpx2.InvalidURL:
            message = (
                "A proxy variable is invalid. ALL_PROXY, HTTPS_PROXY and HTTP_PROXY take a URL "
                "that starts with http://, https:// or socks5://, and NO_PROXY a list of hosts."
            )
        raise ModelError(message)  # outside the handlers, since a proxy URL may hold a password

    def _build_headers(self) -> dict[str, Any]:
        headers: dict[str, Any] = {}
        if not self.is_default_server:
            headers = dict.fromkeys(_list_ambient_headers(), openai.omit)
            headers["Authorization"] = f"Bearer {self.api_key or 'none'}"
        if self.endpoint.api_version and self.api_key:
            headers["api-key"] = self.api_key
        return headers

    def _strip_redirected_headers(self, request: httpx2.Request) -> None:
        """HTTPX removes only `Authorization` when a redirect leads to another origin."""
        if request.url.origin != httpx2.URL(self.endpoint.url).origin:
            for name in ("api-key", *_list_ambient_headers()):
                request.headers.pop(name, None)

    def _translate_connection_error(self, error: openai.APIConnectionError) -> ModelError:
        url, cause = self.endpoint.url, error.__cause__
        if isinstance(error, openai.APITimeoutError):
            return TransientModelError(
                f"{url} did not answer in time. Raise the timeout, or try later."
            )
        detail = redact_error(str(cause), self.api_key)
        if isinstance(cause, httpx2.ProxyError):
            return ModelError(
                f"The proxy refused the connection to {url} ({detail}). Check HTTPS_PROXY and "
                "ALL_PROXY, or add the host to NO_PROXY."
            )
        if not isinstance(cause, httpx2.ConnectError):
            return TransientModelError(
                f"{url} dropped the connection ({detail}). Check the server, or try later."
            )
        while cause is not None and not isinstance(cause, ssl.SSLError):
            cause = cause.__cause__ or cause.__context__
        if cause is not None:
            return ModelError(
                f"The TLS handshake with {url} failed ({detail}). Use http:// for a server "
                "without TLS, or set SSL_CERT_FILE to the certificate of a private CA."
            )
        proxy_hint = "" if self.endpoint.is_loopback else " Check any HTTPS_PROXY or HTTP_PROXY."
        return ModelError(
            f"Cannot connect to {url} ({detail}). Start the server, or correct the base URL and "
            f"its port.{proxy_hint}"
        )


def _classify_response(response: httpx2.Response) -> None:
    """Make the OpenAI client retry exactly the transient errors, with its own backoff.

    It decides by status alone, so it would retry an exhausted quota (429), and accept an error in
    a body with status 200.
    """
    response.read()
    if error := _find_response_error(response):
        response.status_code = error.status
        if not error.is_transient:
            response.headers["x-should-retry"] = "false"


def _find_response_error(response: httpx2.Response) -> ServerError | None:
    return find_server_error(response.status_code, _decode_body(response) or response.text)


def _decode_body(response: httpx2.Response) -> Any:
    try:
        return response.json()
    except ValueError, RecursionError:
        return None


def _list_ambient_headers() -> list[str]:
    lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
    custom = [line.partition(":")[0].strip() for line in lines if ":" in line]
    return ["OpenAI-Organization", "OpenAI-Project", *custom]
