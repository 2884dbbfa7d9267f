"""A chat model as a target, with its system prompt, prompt template and earlier turns."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.core.messages import Message, ToolCall, calls_in, paired_calls
from evalcore.core.results import Spend, TargetRecord, Trial
from evalcore.core.settings import TargetSettings
from evalcore.core.text import as_text, count, digest, listing, lookup
from evalcore.evals.targets.answers import filtered, replied
from evalcore.evals.targets.base import Target
from evalcore.evals.targets.tools import ToolReplay
from evalcore.models.chat.base import Request, Tool, is_local
from evalcore.models.chat.caller import Call, Caller
from evalcore.models.chat.failures import CallError, FilteredError

EMPTY_MESSAGE = "(empty message)"
"""Providers refuse a blank message, and an empty input is a case worth having."""
NO_RESULT = "No result is recorded for this call."


def with_native_calls(messages: Sequence[Message]) -> Iterator[Message]:
    """Yield the turns with each call's result right after it, under an id of its own.

    Providers refuse a call without a result, a result without a call, and an id that is used
    twice, all of which logs hold.
    """
    results = {place for _, place in paired_calls(messages)}
    numbered = enumerate(calls_in(messages), 1)
    for place, message in enumerate(messages):
        calls = [_sendable(*next(numbered)) for _ in message.tool_calls]
        if calls:
            yield Message("assistant", message.text, tuple(calls))
            yield from map(result_message, calls)
        elif place not in results:
            yield as_text_message(message)


def as_text_message(message: Message) -> Message:
    """Spell a turn's tool calls, or a tool's result, as the text of a plain message."""
    if message.role not in ("user", "assistant"):
        return Message("user", f"[{message.role}] {message.text}")
    calls = [call.to_json() for call in message.tool_calls]
    lines = [message.text, f"[tool calls] {as_text(calls)}" if calls else ""]
    text = "\n".join(filter(None, lines))
    return Message(message.role, text if text.strip() else EMPTY_MESSAGE)


def result_message(call: ToolCall) -> Message:
    """Return the turn that tells a model how its call ended."""
    result = NO_RESULT if call.result is None else as_text(call.result)
    return Message.tool_result(call.error or result, call.id, failed=bool(call.error))


def call_id(number: int) -> str:
    """Make a call's id of nine letters and digits, which is all that Mistral takes."""
    return f"call{number:05}"


def _sendable(number: int, call: ToolCall) -> ToolCall:
    name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "tool"
    return replace(call, name=name, id=call_id(number), raw=None)


_FIELD = r"(?:input|context|metadata)(?:\.[\w-]+)*"
_PLACEHOLDER = re.compile(rf"\{{\{{\s*({_FIELD})\s*\}}\}}|\{{({_FIELD})\}}")


def render(template: str | None, case: Case) -> str:
    """Replace `{{input}}`, `{{input.field}}`, `{{context}}` and `{{metadata.field}}`."""
    if template is None:
        return as_text(case.input)
    if not any("".join(found).startswith("input") for found in _PLACEHOLDER.findall(template)):
        raise InputError("The prompt template has no {{input}}, so no case would reach the model.")
    values = {"input": case.input, "context": case.context, "metadata": case.metadata}

    def fill(found: re.Match[str]) -> str:
        try:
            return as_text(lookup(values, found[1] or found[2]))
        except LookupError:
            raise InputError(f"The template uses {found[0]}, which {case.id} lacks.") from None

    return _PLACEHOLDER.sub(fill, template)


OWN_PARAMETERS = {
    "model",
    "messages",
    "system",
    "tools",
    "stream",
    "n",
    "max_tokens",
    "mcp_servers",
    "web_search_options",
}
"""The fields that other settings fill, that change the reply's form, or that run a real tool."""


class ModelTarget(Target):
    """Asks a model and, where a case has logged tool results, replays them until it answers."""

    def __init__(
        self, record: TargetRecord, settings: TargetSettings, tools: Sequence[Tool] = ()
    ) -> None:
        if is_local(record.model) and (tools or settings.parameters):
            raise InputError(f"{record.name} is a local model, which takes no tools or parameters.")
        if taken := sorted(OWN_PARAMETERS & settings.parameters.keys()):
            raise InputError(f"The parameters of {record.name} can't set {listing(taken)}.")
        self._settings, self._tools = settings, tuple(tools)
        own = settings.model_dump(include={"max_tokens", "parameters"})
        self.record = record.model_copy(update=own | {"tools": [t.to_json() for t in tools]})

    def request(self, case: Case, number: int = 0) -> Request:
        """Return just what the model is first sent."""
        turns = [*case.messages, Message("user", render(self.record.template, case))]
        system = [self.record.system, *(turn.text for turn in turns if _instructs(turn))]
        turns = [turn for turn in turns if not _instructs(turn)]
        is_text = is_local(self.record.model)
        return Request(
            list(map(as_text_message, turns) if is_text else with_native_calls(turns)),
            "\n\n".join(filter(None, system)) or None,
            self._settings.max_tokens,
            trial=number,
            tools=self._tools,
            parameters=self._settings.parameters,
        )

    def expected_calls(self, case: Case) -> int:
        """Return how often the model is called, if it uses its tools one by one as was logged."""
        return min(1 + len(case.logged_calls), self._settings.max_steps) if self._tools else 1

    def prepare(self, cases: Sequence[Case], caller: Caller) -> str:
        prompts = [render(self.record.template, case) for case in cases]
        return digest(caller.connect(self.record.model).service, self._settings.max_steps, prompts)

    async def answer(self, case: Case, number: int, caller: Caller) -> Trial:
        request, replay = self.request(case, number), ToolReplay(case.logged_calls)
        steps: list[Call] = []
        made: list[ToolCall] = []
        try:
            while len(steps) < self._settings.max_steps:
                steps.append(await caller.ask(self.record.model, request, under_test=True))
                reply = steps[-1].reply
                if reply.flaw or not (reply.tool_calls and case.logged_calls):
                    trial = replied(reply, round(sum(step.latency_ms for step in steps), 2))
                    break
                calls = _with_ids(reply.tool_calls, len(request.messages))
                answered = [replay.answer(call) for call in calls]
                turns = [replace(reply, tool_calls=calls).as_message()]
                turns += map(result_message, answered)
                request = replace(request, messages=[*request.messages, *turns])
                made += answered
            else:
                limit = count(len(steps), "step")
                trial = Trial(error=f"It was still calling tools after {limit}, its max_steps.")
        except FilteredError:
            trial = filtered()
        except CallError as error:  # The earlier steps were paid for, so the trial keeps them.
            trial = Trial(error=str(error))
        trial.tool_calls = (*made, *trial.tool_calls)
        trial.cached = bool(steps) and all(step.cached for step in steps)
        trial.target_spend = sum((step.spend for step in steps), Spend())
        return trial


def _instructs(message: Message) -> bool:
    return message.role in ("system", "developer")


def _with_ids(calls: Sequence[ToolCall], turn: int) -> tuple[ToolCall, ...]:
    """Give an id to each call that a server sent without one."""
    return tuple(
        call if call.id else replace(call, id=call_id(100 * turn + number), raw=None)
        for number, call in enumerate(calls)
    )
