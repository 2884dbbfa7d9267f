"""Small models from the Hugging Face hub, run on this machine with transformers."""

import threading
from functools import lru_cache
from typing import Any

from evalcore.core.messages import write_messages
from evalcore.formats.vendors.replies import DecodedReply
from evalcore.models.chat.base import Reply, Request
from evalcore.models.chat.failures import CallError
from evalcore.models.hub import explain_load_errors
from evalcore.models.threads import in_thread

MAX_PROMPT_TOKENS = 2048
"""With a longer prompt, a small model on a CPU is both slow and inaccurate."""


class LocalChat:
    def __init__(self, name: str) -> None:
        self.service = f"local:{name}"
        self._model = _load(name)

    async def complete(self, request: Request) -> Reply:
        """Generate a reply in a thread, which stops on a timeout to let the next call start."""
        cancelled = threading.Event()
        try:
            return await in_thread(lambda: self._model.reply(request, cancelled))
        finally:
            cancelled.set()

    async def close(self) -> None:
        """Do nothing, so that the weights stay loaded for the next run."""


class _Model:
    """An encoder-decoder or causal model. Decoding is greedy, so replies are deterministic."""

    def __init__(self, name: str) -> None:
        import transformers

        config = transformers.AutoConfig.from_pretrained(name)
        self._seq2seq = bool(config.is_encoder_decoder)
        auto = "AutoModelForSeq2SeqLM" if self._seq2seq else "AutoModelForCausalLM"
        self._model = getattr(transformers, auto).from_pretrained(name, dtype="float32").eval()
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self._context_length: int = getattr(config, "max_position_embeddings", None) or 1 << 20
        self._lock = threading.Lock()

    def reply(self, request: Request, cancelled: threading.Event) -> Reply:
        """Generate text, or pick one of the request's options. Calls run one at a time."""
        import torch

        with self._lock, torch.inference_mode():
            prompt = self._tokenize_prompt(request)
            limit = min(MAX_PROMPT_TOKENS, self._context_length - 8)
            if len(prompt) > limit:
                raise CallError(
                    f"The prompt has {len(prompt):,} tokens, and this local model takes {limit:,}. "
                    "Use a hosted model for cases this long."
                )
            if request.options:
                return self._choose_option(prompt, request)
            return self._generate(prompt, request, cancelled)

    def _tokenize_prompt(self, request: Request) -> list[int]:
        messages = request.with_system_message()
        if self._tokenizer.chat_template:
            turns = write_messages(messages)
            encoded = self._tokenizer.apply_chat_template(turns, add_generation_prompt=True)
        else:
            encoded = self._tokenizer("\n\n".join(message.text for message in messages))
        return list(encoded["input_ids"])

    def _generate(self, prompt: list[int], request: Request, cancelled: threading.Event) -> Reply:
        import torch

        max_new_tokens = min(request.max_tokens, self._context_length - len(prompt))
        ids = torch.tensor([prompt])
        generated = self._model.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            max_new_tokens=max_new_tokens,
            do_sample=False,
            stopping_criteria=[lambda *_, **__: torch.tensor([cancelled.is_set()])],
        )[0, 1 if self._seq2seq else len(prompt) :]
        ended = len(generated) < max_new_tokens or generated[-1] == self._tokenizer.eos_token_id
        text = self._tokenizer.decode(generated, skip_special_tokens=True).strip()
        flaw = DecodedReply(text, finish_reason="stop" if ended else "length").flaw(
            request.max_tokens
        )
        return Reply(text, len(prompt), len(generated), flaw=flaw)

    def _choose_option(self, prompt: list[int], request: Request) -> Reply:
        """Reply with the request's most likely option, and its probability as the confidence."""
        import torch

        ids = torch.tensor([prompt])
        encoded = self._model.get_encoder()(ids) if self._seq2seq else None
        scores = [self._log_probability(ids, encoded, option) for option in request.options]
        probabilities = torch.stack(scores).softmax(0)
        best = int(probabilities.argmax())
        return Reply(request.options[best], len(prompt), 1, confidence=float(probabilities[best]))

    def _log_probability(self, prompt: Any, encoded: Any, option: str) -> Any:
        """Return the log probability that the model answers a prompt with `option`."""
        import torch

        option_ids = self._tokenizer(option, add_special_tokens=self._seq2seq, return_tensors="pt")
        answer = option_ids["input_ids"]
        if self._seq2seq:
            logits = self._model(encoder_outputs=encoded, labels=answer).logits
        else:
            logits = self._model(torch.cat([prompt, answer], 1)).logits[:, prompt.shape[1] - 1 : -1]
        return logits.log_softmax(-1).gather(-1, answer[..., None]).sum()


@lru_cache(maxsize=2)
def _load(name: str) -> _Model:
    """Load a model by its hub id, and keep it for later calls."""
    with explain_load_errors(name):
        return _Model(name)
