"""A chat model with a system prompt and a prompt template."""

from collections.abc import Sequence

from evalcore.cases import Case
from evalcore.engine.targets.base import Target
from evalcore.engine.targets.template import render
from evalcore.models.chat.base import Request
from evalcore.models.chat.caller import Caller
from evalcore.results import TargetRecord, Trial
from evalcore.text import as_text, digest

EMPTY_MESSAGE = "(empty message)"
"""Providers refuse a blank message, and an empty input is a case worth having."""
REFUSAL = "(The model refused to answer.)"


class ModelTarget(Target):
    def __init__(self, record: TargetRecord, max_tokens: int) -> None:
        self.record = record.model_copy(update={"max_tokens": max_tokens})
        self._max_tokens = max_tokens

    def request(self, case: Case, number: int = 0) -> Request:
        """Return just what the model is sent. Earlier tool turns go as text."""
        system, messages = [self.record.system], []
        for turn in case.history:
            role, text = turn["role"], as_text(turn["content"])
            if role in ("system", "developer"):
                system.append(text)
            elif role not in ("user", "assistant"):
                messages.append({"role": "user", "content": f"[{role}] {text}"})
            else:
                calls = (
                    f"[tool calls] {as_text(turn['tool_calls'])}" if turn.get("tool_calls") else ""
                )
                messages.append(
                    {"role": str(role), "content": "\n".join(filter(None, [text, calls]))}
                )
        messages.append({"role": "user", "content": render(self.record.template, case)})
        for message in messages:
            message["content"] = message["content"] if message["content"].strip() else EMPTY_MESSAGE
        prompt = "\n\n".join(filter(None, system)) or None
        return Request(messages, prompt, self._max_tokens, trial=number)

    def prepare(self, cases: Sequence[Case], caller: Caller) -> str:
        prompts = [render(self.record.template, case) for case in cases]
        return digest(caller.connect(self.record.model).service, self._max_tokens, prompts)

    async def answer(self, case: Case, number: int, caller: Caller) -> Trial:
        call = await caller.ask(self.record.model, self.request(case, number))
        reply = call.reply
        return Trial(
            answered=not reply.flaw,
            output=reply.text or (REFUSAL if reply.refused else ""),
            error=reply.flaw,
            latency_ms=None if reply.flaw else call.latency_ms,
            cached=call.cached,
            target_spend=call.spend,
        )
