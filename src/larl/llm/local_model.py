"""A Hugging Face chat model in this process, with replies constrained by llguidance."""

from functools import cached_property
from pathlib import Path
from typing import Any

lazy import torch
lazy from huggingface_hub import try_to_load_from_cache
lazy from llguidance import LLMatcher
lazy from llguidance.hf import from_tokenizer

from larl.errors import require_extra
from larl.llm.errors import ContextOverflowError, ModelError
from larl.llm.live import (
    LONG_REPLY_TOKENS,
    SHORT_REPLY_TOKENS,
    LiveModel,
    Sampling,
)
from larl.llm.model import SMALL_PARAMETERS, Reply, Request, Schema, merge_turns
from larl.llm.redaction import redact_error

DEFAULT_MODEL = "Qwen/Qwen3-4B-Instruct-2507"
# One space after each separator and no other, as in the examples of the prompts.
_JSON_LAYOUT: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class LocalModel(LiveModel):
    """A chat model from the Hugging Face Hub or from a directory. Needs the `local` extra.

    It is loaded on first use. Code that comes with a model is never run.
    """

    def __init__(
        self,
        model: str | Path = DEFAULT_MODEL,
        *,
        device: str | None = None,
        temperature: float | None = None,
        top_p: float | None = None,
        max_tokens: int | None = None,
        cache: bool = True,
    ) -> None:
        super().__init__(str(model), temperature, top_p, max_tokens, cache)
        self.device = device

    @property
    def parameter_count(self) -> float:
        return float(self._pipeline.model.num_parameters())

    def get_origin(self) -> object:
        """The revision or the modification times, so that new weights get no old replies."""
        if Path(self.name).is_dir():
            files = sorted(Path(self.name).resolve().iterdir())
            return [(str(file), file.stat().st_mtime_ns) for file in files]
        loaded_from = self._pipeline.model.name_or_path  # loading fetches the newest revision
        return str(try_to_load_from_cache(loaded_from, "config.json"))  # a path with the revision

    def generate_reply(self, request: Request, sampling: Sampling) -> Reply:
        model, tokenizer = self._pipeline.model, self._pipeline.tokenizer
        prompt = self._tokenize_prompt(request)
        prompt_tokens = prompt["input_ids"].shape[1]
        limit = LONG_REPLY_TOKENS if request.needs_long_reply else SHORT_REPLY_TOKENS
        limit = self.max_tokens or limit
        if context := getattr(model.config.get_text_config(), "max_position_embeddings", None):
            if prompt_tokens >= context:
                raise ContextOverflowError.from_detail(f"{prompt_tokens} of {context} tokens")
            limit = min(limit, context - prompt_tokens)
        try:
            processors = [self._make_logits_processor(request.schema)] if request.schema else []
            with torch.random.fork_rng():  # the agent may use the same generator
                torch.manual_seed(sampling.seed or 0)
                output = model.generate(
                    **prompt.to(model.device),
                    max_new_tokens=limit,
                    logits_processor=processors,
                    **_get_decoding_options(sampling),
                )
        except Exception as error:  # grammars, memory and devices raise unrelated types
            raise self._translate_exception(error) from error
        tokens = output[0, prompt_tokens:]
        text = tokenizer.decode(tokens, skip_special_tokens=True)
        return Reply(text, prompt_tokens, len(tokens), is_truncated=len(tokens) == limit)

    def _tokenize_prompt(self, request: Request) -> Any:
        """A chat template without a system role raises; it then gets that text as a user turn."""
        for messages in (request.messages, merge_turns(request.messages, system_as_user=True)):
            try:
                return self._pipeline.tokenizer.apply_chat_template(
                    list(messages),
                    add_generation_prompt=True,
                    enable_thinking=request.schema is None,  # a schema excludes reasoning tokens
                    return_dict=True,
                    return_tensors="pt",
                )
            except Exception as error:  # a template can raise any type
                failure = self._translate_exception(error)
        raise failure

    def _translate_exception(self, error: Exception) -> ModelError:
        cause = redact_error(str(error))
        return ModelError(f"{self.name} could not answer: {cause}. Try a smaller or another model.")

    def __getstate__(self) -> dict[str, object]:
        """Another process loads the weights for itself."""
        return {k: v for k, v in vars(self).items() if k not in ("_pipeline", "_vocabulary")}

    @cached_property
    def _pipeline(self) -> Any:
        require_extra("torch", "local")
        require_extra("llguidance", "local")
        transformers: Any = require_extra("transformers", "local")
        try:
            pipeline = transformers.pipeline(
                "text-generation", self.name, device=self.device, trust_remote_code=False
            )
        except Exception as error:  # the hub, the files and the device raise unrelated types
            cause = redact_error(str(error)).strip().partition("\n")[0].rstrip(".")
            raise ModelError(
                f"Cannot load the model {self.name!r}: {cause}. Give the name of a chat model on "
                "the Hugging Face Hub, or its directory; a gated one needs `hf auth login`."
            ) from None
        if getattr(pipeline.tokenizer, "chat_template", None) is None:
            raise ModelError(f"{self.name} is not a chat model. Use its instruction-tuned version.")
        if pipeline.device.type == "cpu" and pipeline.model.num_parameters() < SMALL_PARAMETERS:
            pipeline.model.float()  # most CPUs only emulate half precision
        return pipeline

    @cached_property
    def _vocabulary(self) -> Any:
        model = self._pipeline.model
        size = model.get_output_embeddings().weight.shape[0]
        return from_tokenizer(self._pipeline.tokenizer, size, model.generation_config.eos_token_id)

    def _make_logits_processor(self, schema: Schema) -> _GrammarLogitsProcessor:
        grammar = LLMatcher.grammar_from_json_schema(dict(schema), overrides=_JSON_LAYOUT)
        return _GrammarLogitsProcessor(LLMatcher(self._vocabulary, grammar, log_level=0))


class _GrammarLogitsProcessor:
    """A logits processor that allows only the tokens that continue the grammar."""

    def __init__(self, matcher: Any) -> None:
        self._matcher = matcher
        self._started = False

    def __call__(self, tokens: Any, scores: Any) -> Any:
        if self._started:
            self._matcher.consume_token(int(tokens[0, -1]))
        self._started = True
        allowed = torch.frombuffer(bytearray(self._matcher.compute_logit_bias()), dtype=torch.uint8)
        if self._matcher.is_error():
            raise ValueError(self._matcher.get_error())
        return scores.masked_fill(allowed.to(scores.device) == 0, -torch.inf)


def _get_decoding_options(sampling: Sampling) -> dict[str, object]:
    if not sampling.temperature:
        return {"do_sample": False}
    return {"do_sample": True, "temperature": sampling.temperature, "top_p": sampling.top_p or 1.0}
