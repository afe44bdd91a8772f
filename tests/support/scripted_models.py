"""Scripted language models: a function, and an HTTP server on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from larl.automata import Dfa


def format_reply(*milestones):
    return f"Here it is.\n```json\n{json.dumps(Dfa.milestones(*milestones).to_json())}\n```"


class ScriptedModel:
    """Returns the replies in order, then repeats the last. An exception among them is raised."""

    def __init__(self, *replies):
        self.replies = replies
        self.requests = []

    def __call__(self, messages):
        reply = self.replies[min(len(self.requests), len(self.replies) - 1)]
        self.requests.append(messages)
        if isinstance(reply, BaseException):
            raise reply
        return reply

    def get_prompt(self, call):
        return self.requests[call][-1]["content"]


DROP_CONNECTION = object()


def make_completion(text, finish_reason="stop", **fields):
    message = {"role": "assistant", "content": text, **fields}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 11, "completion_tokens": 7}}


def make_error(status, message, **fields):
    return status, {"error": {"message": message, **fields}}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.model_list_headers.append(self.headers)
        models = self.server.models
        self.send_body(*(make_error(404, "no") if models is None else (200, {"data": models})))

    def do_POST(self):
        self.server.headers.append(self.headers)
        self.server.paths.append(self.path)
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        response = self.server.script(request)
        if response is not DROP_CONNECTION:
            self.send_body(*(response(request) if callable(response) else response))

    def send_body(self, status, body, location=None):
        is_page = isinstance(body, str)
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if is_page else "application/json")
        self.send_header("Retry-After-Ms", "1")
        if location:
            self.send_header("Location", location)
        self.end_headers()
        self.wfile.write((body if is_page else json.dumps(body)).encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def serve_responses(*responses):
    """A server with `.url`, and the `.requests`, `.headers` and `.paths` of the POSTs received.

    A response is (status, body), a function from the request to that, or `DROP_CONNECTION`.
    `.models` is the model list that it serves, or None for a server without one.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.script, server.headers, server.paths = ScriptedModel(*responses), [], []
        server.requests, server.model_list_headers = server.script.requests, []
        server.models = [{"id": "m", "created": 1, "owned_by": "library"}]
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
