"""A chat model with a system prompt, a prompt template and tools."""

from collections.abc import Sequence
from dataclasses import replace

from evalcore.cases import Case
from evalcore.engine.targets import history
from evalcore.engine.targets.answers import filtered, replied
from evalcore.engine.targets.base import Target
from evalcore.engine.targets.template import render
from evalcore.engine.targets.tool_replay import ToolReplay
from evalcore.errors import InputError
from evalcore.messages import Message, ToolCall
from evalcore.models.chat.base import Request, Tool, is_local
from evalcore.models.chat.caller import Call, Caller
from evalcore.models.chat.failures import CallError, FilteredError
from evalcore.results import Spend, TargetRecord, Trial
from evalcore.settings import TargetSettings
from evalcore.text import count, digest, listing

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
            list(
                map(history.as_text_message, turns) if is_text else history.with_native_calls(turns)
            ),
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
                turns += map(history.result_message, answered)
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
        call if call.id else replace(call, id=history.call_id(100 * turn + number), raw=None)
        for number, call in enumerate(calls)
    )
