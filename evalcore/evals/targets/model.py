"""A chat model as a target: its prompts, its tools, and the replay of logged tool results."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from evalcore.core.cases import Case
from evalcore.core.disk import parse_json, read_text
from evalcore.core.errors import InputError
from evalcore.core.messages import Message, ToolCall, calls_in, paired_calls
from evalcore.core.results import Spend, TargetRecord, Trial
from evalcore.core.settings import TargetSettings
from evalcore.core.text import as_text, count, digest, listing, lookup, shorten
from evalcore.evals.scorers.factual.words import content_words, is_prose
from evalcore.evals.scorers.tools import Difference, differences
from evalcore.evals.targets.base import Target, filtered_trial, trial_from_reply
from evalcore.models.chat.base import Request, Tool, is_local
from evalcore.models.chat.caller import Call, Caller
from evalcore.models.chat.failures import CallError, FilteredError

EMPTY_MESSAGE = "(empty message)"
"""Providers refuse a blank message, and an empty input is a case worth having."""
NO_RESULT = "No result is recorded for this call."
RESERVED_PARAMETERS = {
    *("model", "messages", "system", "tools", "max_tokens"),
    *("stream", "n", "mcp_servers", "web_search_options"),
}
"""Request fields that other settings fill, that change the reply's form, or that run real tools."""
_FIELD = r"(?:input|context|metadata)(?:\.[\w-]+)*"
_PLACEHOLDER = re.compile(rf"\{{\{{\s*({_FIELD})\s*\}}\}}|\{{({_FIELD})\}}")
SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
FUNCTION_TOOL_TYPES = (None, "function", "custom")
"""Any other `type` is a tool that the provider would really run, such as a web search."""


class ModelTarget(Target):
    """Calls a chat model, answering its tool calls with the case's logged results."""

    def __init__(
        self, record: TargetRecord, settings: TargetSettings, tools: Sequence[Tool] = ()
    ) -> None:
        if is_local(record.model) and (tools or settings.parameters):
            raise InputError(f"{record.name} is a local model, which takes no tools or parameters.")
        if reserved := sorted(RESERVED_PARAMETERS & settings.parameters.keys()):
            raise InputError(f"The parameters of {record.name} can't set {listing(reserved)}.")
        self._settings, self._tools = settings, tuple(tools)
        recorded = settings.model_dump(include={"max_tokens", "parameters"})
        self.record = record.model_copy(update=recorded | {"tools": [t.to_json() for t in tools]})

    def request(self, case: Case, number: int = 0) -> Request:
        """Build the first request that the model is sent for trial `number` of a case."""
        turns = [*case.messages, Message("user", _render_template(self.record.template, case))]
        system = [self.record.system, *(turn.text for turn in turns if _is_system_message(turn))]
        turns = [turn for turn in turns if not _is_system_message(turn)]
        is_text = is_local(self.record.model)
        return Request(
            list(map(_as_text_message, turns) if is_text else _with_paired_results(turns)),
            "\n\n".join(filter(None, system)) or None,
            self._settings.max_tokens,
            trial=number,
            tools=self._tools,
            parameters=self._settings.parameters,
        )

    def expected_calls(self, case: Case) -> int:
        """Estimate a case's number of model calls, assuming one for each logged tool call."""
        return min(1 + len(case.logged_calls), self._settings.max_steps) if self._tools else 1

    def prepare(self, cases: Sequence[Case], caller: Caller) -> str:
        prompts = [_render_template(self.record.template, case) for case in cases]
        return digest(caller.connect(self.record.model).service, self._settings.max_steps, prompts)

    async def answer(self, case: Case, number: int, caller: Caller) -> Trial:
        request, replay = self.request(case, number), ToolReplay(case.logged_calls)
        steps: list[Call] = []
        made_calls: list[ToolCall] = []
        try:
            while len(steps) < self._settings.max_steps:
                steps.append(await caller.ask(self.record.model, request, under_test=True))
                reply = steps[-1].reply
                if reply.flaw or not (reply.tool_calls and case.logged_calls):
                    trial = trial_from_reply(
                        reply, round(sum(step.latency_ms for step in steps), 2)
                    )
                    break
                calls = _fill_call_ids(reply.tool_calls, len(request.messages))
                answered = [replay.answer(call) for call in calls]
                turns = [replace(reply, tool_calls=calls).as_message()]
                turns += map(_result_message, answered)
                request = replace(request, messages=[*request.messages, *turns])
                made_calls += answered
            else:
                limit = count(len(steps), "step")
                trial = Trial(error=f"It was still calling tools after {limit}, its max_steps.")
        except FilteredError:
            trial = filtered_trial()
        except CallError as error:  # The earlier steps were paid for, so the trial keeps them.
            trial = Trial(error=str(error))
        trial.tool_calls = (*made_calls, *trial.tool_calls)
        trial.cached = bool(steps) and all(step.cached for step in steps)
        trial.target_spend = sum((step.spend for step in steps), Spend())
        return trial


def _is_system_message(message: Message) -> bool:
    return message.role in ("system", "developer")


def _fill_call_ids(calls: Sequence[ToolCall], turn: int) -> tuple[ToolCall, ...]:
    """Give an id to each tool call that a server sent without one."""
    return tuple(
        call if call.id else replace(call, id=_call_id(100 * turn + number), raw=None)
        for number, call in enumerate(calls)
    )


def _with_paired_results(messages: Sequence[Message]) -> Iterator[Message]:
    """Yield the messages with each tool call's result right after it, under a unique id.

    Providers reject a call without a result, a result without a call, and a repeated id, all of
    which occur in logs.
    """
    results = {index for _, index in paired_calls(messages)}
    numbered = enumerate(calls_in(messages), 1)
    for index, message in enumerate(messages):
        calls = [_with_valid_name_and_id(*next(numbered)) for _ in message.tool_calls]
        if calls:
            yield Message("assistant", message.text, tuple(calls))
            yield from map(_result_message, calls)
        elif index not in results:
            yield _as_text_message(message)


def _as_text_message(message: Message) -> Message:
    """Rewrite a message's tool calls, or a tool's result, as a plain text message."""
    if message.role not in ("user", "assistant"):
        return Message("user", f"[{message.role}] {message.text}")
    calls = [call.to_json() for call in message.tool_calls]
    lines = [message.text, f"[tool calls] {as_text(calls)}" if calls else ""]
    text = "\n".join(filter(None, lines))
    return Message(message.role, text if text.strip() else EMPTY_MESSAGE)


def _result_message(call: ToolCall) -> Message:
    """Build the tool message that gives a model its call's result or error."""
    result = NO_RESULT if call.result is None else as_text(call.result)
    return Message.tool_result(call.error or result, call.id, failed=bool(call.error))


def _call_id(number: int) -> str:
    """Generate a tool call id of nine letters and digits, the only form that Mistral accepts."""
    return f"call{number:05}"


def _with_valid_name_and_id(number: int, call: ToolCall) -> ToolCall:
    """Return a copy of a logged tool call with a name and an id that providers accept."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "tool"
    return replace(call, name=name, id=_call_id(number), raw=None)


def _render_template(template: str | None, case: Case) -> str:
    """Fill `{{input}}`, `{{input.field}}`, `{{context}}` and `{{metadata.field}}` from a case."""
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


def load_tools(given: list[dict[str, Any]] | str, root: Path) -> tuple[Tool, ...]:
    """Load tool definitions from a list, or from a JSON file with a list or a `tools` key."""
    document = parse_json(read_text(root / given), given) if isinstance(given, str) else given
    entries = document.get("tools") if isinstance(document, dict) else document
    if not isinstance(entries, list):
        raise InputError(f"{given} should hold a list of tool definitions.")
    tools = tuple(map(_parse_tool, entries))
    names = [tool.name for tool in tools]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"The tool {repeated[0]} is defined twice.")
    return tools


def _parse_tool(entry: Any) -> Tool:
    """Parse a tool definition in OpenAI's, Anthropic's or MCP's format, or raise InputError."""
    fields = dict(entry) if isinstance(entry, dict) else {}
    if fields.get("type") not in FUNCTION_TOOL_TYPES:
        raise InputError(
            f"The provider would really run the tool {shorten(fields['type'])}, and evalcore runs "
            "none. Define it as a function, so that its logged results are replayed."
        )
    if isinstance(fields.get("function"), dict):
        fields |= fields["function"]
    if not (name := as_text(fields.get("name")).strip()):
        raise InputError(f"This tool definition has no name: {shorten(entry)}")
    schema = next((fields[key] for key in SCHEMA_KEYS if fields.get(key)), Tool(name).parameters)
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        raise InputError(f"The parameters of the tool {name} must be the JSON Schema of an object.")
    description = as_text(fields.get("description"))
    return Tool(name, description, {"type": "object"} | schema, fields.get("strict") is True)


class ToolReplay:
    """Answers one trial's tool calls from logged results. Equal calls get them in order."""

    def __init__(self, logged: Sequence[ToolCall]) -> None:
        self._logged = logged
        self._used: set[int] = set()

    def answer(self, call: ToolCall) -> ToolCall:
        """Return the call with the result of the closest logged call, or with no result.

        An unmatched call gets no error, because the checks ignore calls that failed.
        """
        ranked = [
            (distance, index in self._used, -index if index in self._used else index)
            for index, logged in enumerate(self._logged)
            if (distance := _argument_distance(logged, call)) is not None
        ]
        if not ranked:
            return replace(call, raw=None)
        index = abs(min(ranked)[-1])
        self._used.add(index)
        logged = self._logged[index]
        return replace(call, result=logged.result, error=logged.error, raw=None)


def _argument_distance(logged: ToolCall, call: ToolCall) -> int | None:
    """Count the arguments that differ, or return None if the calls ask for different things.

    Free text, such as a search query, may be reworded, and some arguments may be omitted. An id,
    a name or a number must match, or a lookup of the wrong order would get the right order. A
    logged error is replayed only for an identical call, since any change may have fixed it.
    """
    if logged.name != call.name:
        return None
    found = list(differences(logged.arguments or {}, call.arguments))
    if not found:
        return 0
    left_out = {each.path for each in found if each.actual is None}
    has_none_left = left_out == {each.path for each in differences(logged.arguments, {})}
    if logged.error or has_none_left or not all(map(_is_acceptable, found)):
        return None
    return len(found)


def _is_acceptable(difference: Difference) -> bool:
    """Whether a differing argument was only omitted, or is a rewording of the logged text."""
    logged, given = difference.expected, difference.actual
    if not (isinstance(logged, str) and isinstance(given, str)):
        return given is None
    same_numbers = set(re.findall(r"\d+", logged)) == set(re.findall(r"\d+", given))
    share_a_word = not set(content_words(logged)).isdisjoint(content_words(given))
    return is_prose(logged, fewest_words=2) and same_numbers and share_a_word
