"""Chat models: servers, in-process models, Python callables and recordings."""

from larl.llm.client import ServerClient
from larl.llm.endpoint import parse_endpoint
from larl.llm.errors import (
    ContextOverflowError,
    ModelError,
    RecordingExhaustedError,
    TransientModelError,
)  # fmt: skip
from larl.llm.local_model import LocalModel
from larl.llm.model import ChatFunction, Message, Model, Reply, Request, Schema, merge_turns
from larl.llm.openai_chat import OpenAIChat
from larl.llm.recordings import Recorded, Replay
from larl.llm.redaction import redact_error
from larl.llm.spec import parse_model_spec
from larl.llm.transcript import Call, Transcript

__all__ = [
    "Call", "ChatFunction", "ContextOverflowError", "LocalModel", "Message", "Model", "ModelError",
    "OpenAIChat", "Recorded", "RecordingExhaustedError", "Replay", "Reply", "Request", "Schema",
    "ServerClient", "Transcript", "TransientModelError", "merge_turns", "parse_endpoint",
    "parse_model_spec", "redact_error",
]  # fmt: skip
