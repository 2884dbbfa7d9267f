"""A chat model with a system prompt and a prompt template."""

from collections.abc import Sequence

from evalcore.cases import Case
from evalcore.engine.targets.answers import filtered, replied
from evalcore.engine.targets.base import Target
from evalcore.engine.targets.template import render
from evalcore.messages import Message
from evalcore.models.chat.base import Request
from evalcore.models.chat.caller import Caller
from evalcore.models.chat.failures import FilteredError
from evalcore.results import TargetRecord, Trial
from evalcore.text import as_text, digest

EMPTY_MESSAGE = "(empty message)"
"""Providers refuse a blank message, and an empty input is a case worth having."""


class ModelTarget(Target):
    def __init__(self, record: TargetRecord, max_tokens: int) -> None:
        self.record = record.model_copy(update={"max_tokens": max_tokens})
        self._max_tokens = max_tokens

    def request(self, case: Case, number: int = 0) -> Request:
        """Return just what the model is sent."""
        system, messages = [self.record.system], []
        for message in [*case.messages, Message("user", render(self.record.template, case))]:
            if message.role in ("system", "developer"):
                system.append(message.text)
            else:
                messages.append(_as_text_message(message))
        prompt = "\n\n".join(filter(None, system)) or None
        return Request(messages, prompt, self._max_tokens, trial=number)

    def prepare(self, cases: Sequence[Case], caller: Caller) -> str:
        prompts = [render(self.record.template, case) for case in cases]
        return digest(caller.connect(self.record.model).service, self._max_tokens, prompts)

    async def answer(self, case: Case, number: int, caller: Caller) -> Trial:
        try:
            call = await caller.ask(self.record.model, self.request(case, number))
        except FilteredError:
            return filtered()
        return replied(call.reply, call.latency_ms, cached=call.cached, target_spend=call.spend)


def _as_text_message(message: Message) -> Message:
    """Spell a turn's tool calls, or a tool's result, as the text of a plain message."""
    if message.role not in ("user", "assistant"):
        return Message("user", f"[{message.role}] {message.text}")
    calls = [call.to_json() for call in message.tool_calls]
    lines = [message.text, f"[tool calls] {as_text(calls)}" if calls else ""]
    text = "\n".join(filter(None, lines))
    return Message(message.role, text if text.strip() else EMPTY_MESSAGE)
