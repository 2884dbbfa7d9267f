"""A chat model as a target: its prompts, and the loop that answers its tool calls."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.core.messages import Message, ToolCall, calls_in, paired_calls
from evalcore.core.results import Spend, TargetRecord, Trial
from evalcore.core.settings import TargetSettings
from evalcore.core.text import as_text, count, digest, listing, lookup
from evalcore.evals.scorers.scorer import Function
from evalcore.evals.scorers.user_code import code_version, load_function
from evalcore.evals.targets.base import Session, Target, filtered_trial, trial_from_reply
from evalcore.evals.targets.tools import Toolbox, ToolReplay
from evalcore.models.chat.base import Request, Tool, is_local
from evalcore.models.chat.caller import Call, Caller
from evalcore.models.chat.failures import CallError, FilteredError
from evalcore.models.threads import in_thread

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


class ModelTarget(Target):
    """Calls a chat model, answering its tool calls with real tools or with logged results."""

    def __init__(
        self,
        record: TargetRecord,
        settings: TargetSettings,
        tools: Sequence[Tool] = (),
        root: Path = Path(),
    ) -> None:
        if is_local(record.model) and (tools or settings.parameters or settings.tool_factory):
            raise InputError(f"{record.name} is a local model, which takes no tools or parameters.")
        if reserved := sorted(RESERVED_PARAMETERS & settings.parameters.keys()):
            raise InputError(f"The parameters of {record.name} can't set {listing(reserved)}.")
        self._settings, self._tools, self._root = settings, tuple(tools), root
        self._factory: Function | None = None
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
        turns, has_tools = case.expected_turns, self._tools or self._settings.tool_factory
        return (
            min(turns + len(case.logged_calls), turns * self._settings.max_steps)
            if has_tools
            else turns
        )

    def prepare(self, cases: Sequence[Case], caller: Caller) -> str:
        prompts = [_render_template(self.record.template, case) for case in cases]
        version = [caller.connect(self.record.model).service, self._settings.max_steps, prompts]
        if reference := self._settings.tool_factory:  # Its code is imported only for a run.
            self._factory = load_function(reference.removeprefix("python:"), self._root)
            version.append(code_version(self._factory, self._root))
        return digest(*version)

    async def answer(self, case: Case, session: Session, caller: Caller) -> Trial:
        dialogue = await self._dialogue(case, session, caller)
        steps: list[Call] = []
        made_calls: list[ToolCall] = []
        try:
            while len(steps) < self._settings.max_steps:
                steps.append(await caller.ask(self.record.model, dialogue.request, under_test=True))
                reply = steps[-1].reply
                if reply.flaw or not (
                    reply.tool_calls and dialogue.goes_on(case, reply.tool_calls)
                ):
                    latency_ms = round(sum(step.latency_ms for step in steps), 2)
                    trial = trial_from_reply(reply, latency_ms)
                    dialogue.add(Message("assistant", trial.output or EMPTY_MESSAGE))
                    break
                calls = _fill_call_ids(reply.tool_calls, len(dialogue.request.messages))
                answered = [await dialogue.answer(call, caller) for call in calls]
                dialogue.add(replace(reply, tool_calls=calls).as_message())
                dialogue.add(*map(_result_message, answered))
                made_calls += answered
            else:
                limit = count(len(steps), "step")
                trial = Trial(error=f"It was still calling tools after {limit}, its max_steps.")
            if isinstance(dialogue.tools, Toolbox):
                trial = trial.model_copy(update={"state": dialogue.tools.state})
        except FilteredError:
            trial = filtered_trial()
        except CallError as error:  # The earlier steps were paid for, so the trial keeps them.
            trial = Trial(error=str(error))
        trial.tool_calls = (*made_calls, *trial.tool_calls)
        trial.cached = bool(steps) and all(step.cached for step in steps)
        trial.target_spend = sum((step.spend for step in steps), Spend())
        return trial

    async def _dialogue(self, case: Case, session: Session, caller: Caller) -> "_Dialogue":
        """Continue a session's dialogue with the case's message, or start one with fresh tools."""
        if isinstance(dialogue := session.memory, _Dialogue):
            dialogue.add(_as_text_message(Message("user", case.input)))
            return dialogue
        request, others = (
            self.request(case, session.trial),
            map(ToolCall.parse, case.other_tool_results),
        )
        dialogue = _Dialogue(
            request, ToolReplay(case.logged_calls, [*others, *calls_in(case.messages)])
        )
        if factory := self._factory:
            make = partial(in_thread, partial(Toolbox, factory, case))
            tools, _ = await caller.attempt("the tool factory", make)
            dialogue = _Dialogue(replace(request, tools=self._tools or tools.definitions()), tools)
        session.memory = dialogue
        return dialogue


@dataclass
class _Dialogue:
    """The messages so far and the tools of one trial, which last through a scenario's turns."""

    request: Request
    tools: ToolReplay | Toolbox

    def add(self, *messages: Message) -> None:
        self.request = replace(self.request, messages=[*self.request.messages, *messages])

    def goes_on(self, case: Case, calls: Sequence[ToolCall]) -> bool:
        """Whether to answer these calls. If a case checks only calls, they may be its answer."""
        if isinstance(self.tools, Toolbox) or case.logged_calls or case.scenario is not None:
            return True
        may_answer = case.checks_text and bool(self.request.tools)
        return may_answer or all(map(self.tools.has_result, calls))

    async def answer(self, call: ToolCall, caller: Caller) -> ToolCall:
        if isinstance(tools := self.tools, ToolReplay):
            return tools.answer(call)
        if call.name not in {tool.name for tool in self.request.tools}:
            return replace(call, error="There is no such tool.", raw=None)
        answered, _ = await caller.attempt(f"the tool {call.name}", lambda: tools.answer(call))
        return answered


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
