"""Proxies, certificates and redirects. Every server and proxy is a mock on loopback."""

import os
import traceback
from dataclasses import replace
from importlib.util import find_spec

import pytest
from support.scripted_models import make_completion, serve_responses

from larl import LarlError
from larl.llm import OpenAIChat, ServerClient, parse_endpoint

HELLO = [{"role": "user", "content": "Hello"}]
KEY = "FAKE-KEY-FOR-TESTS"


@pytest.fixture(autouse=True)
def clear_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def server():
    with serve_responses(make_completion("server")) as server:
        yield server


@pytest.fixture
def proxy():
    with serve_responses(make_completion("proxy")) as proxy:
        proxy.address = f"127.0.0.1:{proxy.server_port}"
        yield proxy


def post_as_remote(url):
    """A request that treats the mock at `url` as a server on another machine."""
    endpoint = replace(parse_endpoint(url), is_loopback=False)
    return ServerClient(endpoint, KEY, 5, False).request_json("/chat/completions", {"model": "m"})


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "http_proxy", "ALL_PROXY"])
def test_only_a_remote_server_is_reached_through_the_proxy(variable, server, proxy, monkeypatch):
    monkeypatch.setenv(variable, f"http://{proxy.address}")
    assert OpenAIChat("m", server.url, api_key=KEY)(HELLO) == "server"
    assert not proxy.headers and not proxy.model_list_headers
    post_as_remote(server.url)
    assert proxy.paths == [f"{server.url}/chat/completions"]


def test_each_spelling_of_loopback_is_recognized():
    """Only parses the URLs."""
    loopback = ["LOCALHOST.", "a.localhost", "127.0.0.2", "127.1", "0.0.0.0", "[::1]", "[::]"]
    loopback.append("[::ffff:127.0.0.1]")
    remote = ["localhost.invalid", "127.0.0.1.invalid", "192.0.2.1", "[2001:db8::1]"]
    hosts = [host for host in loopback + remote if parse_endpoint(f"http://{host}:1").is_loopback]
    assert hosts == loopback


@pytest.mark.parametrize(
    ("variable", "value", "remedy"),
    [
        pytest.param(
            "ALL_PROXY",
            f"socks5://user:{KEY}@ADDRESS",
            "socksio",
            marks=pytest.mark.skipif(bool(find_spec("socksio")), reason="SOCKS is supported"),
        ),
        ("ALL_PROXY", f"socks://user:{KEY}@ADDRESS", "socks5://"),
        ("HTTP_PROXY", "http://ADDRESSx", "proxy variable is invalid"),
        ("SSL_CERT_FILE", "missing.pem", "SSL_CERT_FILE"),
        ("SSL_CERT_FILE", __file__, "SSL_CERT_FILE"),
    ],
    ids=["socks5", "socks", "port", "missing certificates", "invalid certificates"],
)
def test_a_bad_network_setting_gets_a_message(variable, value, remedy, server, proxy, monkeypatch):
    monkeypatch.setenv(variable, value.replace("ADDRESS", proxy.address))
    with pytest.raises(LarlError, match=remedy) as caught:
        post_as_remote(server.url.replace("http:", "https:"))
    assert KEY not in "".join(traceback.format_exception(caught.value))
    assert OpenAIChat("m", server.url)(HELLO) == "server", "plain loopback needs neither"


def test_a_failed_tls_handshake_is_explained(server):
    with pytest.raises(LarlError, match="TLS handshake"):
        OpenAIChat("m", server.url.replace("http:", "https:"))(HELLO)


def test_a_proxy_that_refuses_the_tunnel_is_explained(server, proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"http://{proxy.address}")
    with pytest.raises(LarlError, match="proxy refused"):
        post_as_remote(server.url.replace("http:", "https:"))


def test_no_key_follows_a_redirect_to_another_origin(server, monkeypatch):
    with serve_responses((307, "", f"{server.url}/chat/completions")) as first:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{first.url}?api-version=1")
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Token: {KEY}")
        assert OpenAIChat("m", api_key=KEY)(HELLO) == "server"
    assert str(first.headers[0]).count(KEY) == 3 and KEY not in str(server.headers[0])
