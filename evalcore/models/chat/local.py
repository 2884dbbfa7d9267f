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

MOST_PROMPT_TOKENS = 2048
"""Past this, a small model on a CPU is both slow and lost."""


class LocalChat:
    def __init__(self, name: str) -> None:
        self.service = f"local:{name}"
        self._model = _load(name)

    async def complete(self, request: Request) -> Reply:
        """Answer in a thread.

        After a time-out the model must stop writing, or the next call would wait for it.
        """
        abandoned = threading.Event()
        try:
            return await in_thread(lambda: self._model.reply(request, abandoned))
        finally:
            abandoned.set()

    async def close(self) -> None:
        """Do nothing, so that the weights stay loaded for the next run."""


class _Model:
    """An encoder-decoder or a causal model. Decoding is greedy, so replies repeat."""

    def __init__(self, name: str) -> None:
        import transformers

        config = transformers.AutoConfig.from_pretrained(name)
        self._seq2seq = bool(config.is_encoder_decoder)
        auto = "AutoModelForSeq2SeqLM" if self._seq2seq else "AutoModelForCausalLM"
        self._network = getattr(transformers, auto).from_pretrained(name, dtype="float32").eval()
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self._window: int = getattr(config, "max_position_embeddings", None) or 1 << 20
        self._lock = threading.Lock()

    def reply(self, request: Request, abandoned: threading.Event) -> Reply:
        import torch

        with self._lock, torch.inference_mode():
            prompt = self._prompt(request)
            most = min(MOST_PROMPT_TOKENS, self._window - 8)
            if len(prompt) > most:
                raise CallError(
                    f"The prompt has {len(prompt):,} tokens, and this local model takes {most:,}. "
                    "Use a hosted model for cases this long."
                )
            if request.options:
                return self._choose(prompt, request)
            return self._write(prompt, request, abandoned)

    def _prompt(self, request: Request) -> list[int]:
        messages = request.with_system_message()
        if self._tokenizer.chat_template:
            turns = write_messages(messages)
            encoded = self._tokenizer.apply_chat_template(turns, add_generation_prompt=True)
        else:
            encoded = self._tokenizer("\n\n".join(message.text for message in messages))
        return list(encoded["input_ids"])

    def _write(self, prompt: list[int], request: Request, abandoned: threading.Event) -> Reply:
        import torch

        room = min(request.max_tokens, self._window - len(prompt))
        ids = torch.tensor([prompt])
        written = self._network.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            max_new_tokens=room,
            do_sample=False,
            stopping_criteria=[lambda *_, **__: torch.tensor([abandoned.is_set()])],
        )[0, 1 if self._seq2seq else len(prompt) :]
        ended = len(written) < room or written[-1] == self._tokenizer.eos_token_id
        text = self._tokenizer.decode(written, skip_special_tokens=True).strip()
        flaw = DecodedReply(text, finish_reason="stop" if ended else "length").flaw(
            request.max_tokens
        )
        return Reply(text, len(prompt), len(written), flaw=flaw)

    def _choose(self, prompt: list[int], request: Request) -> Reply:
        import torch

        ids = torch.tensor([prompt])
        encoded = self._network.get_encoder()(ids) if self._seq2seq else None
        scores = [self._log_chance(ids, encoded, option) for option in request.options]
        chances = torch.stack(scores).softmax(0)
        best = int(chances.argmax())
        return Reply(request.options[best], len(prompt), 1, confidence=float(chances[best]))

    def _log_chance(self, prompt: Any, encoded: Any, option: str) -> Any:
        import torch

        option_ids = self._tokenizer(option, add_special_tokens=self._seq2seq, return_tensors="pt")
        answer = option_ids["input_ids"]
        if self._seq2seq:
            logits = self._network(encoder_outputs=encoded, labels=answer).logits
        else:
            logits = self._network(torch.cat([prompt, answer], 1)).logits[
                :, prompt.shape[1] - 1 : -1
            ]
        return logits.log_softmax(-1).gather(-1, answer[..., None]).sum()


@lru_cache(maxsize=2)
def _load(name: str) -> _Model:
    with explain_load_errors(name):
        return _Model(name)
