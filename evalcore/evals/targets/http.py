"""An HTTP endpoint as a target. Each case is posted as `{"input": ..., "history": [...]}`."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import httpx2

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.core.results import TargetRecord, Trial
from evalcore.core.settings import TargetSettings
from evalcore.core.text import digest, lookup, shorten, storable, strings_in
from evalcore.evals.targets.base import (
    Session,
    Target,
    filtered_trial,
    response_fields,
    trial_from_output,
)
from evalcore.formats.tables.rows import column_key
from evalcore.formats.vendors.replies import (
    ReportedError,
    StreamDecoder,
    decode_reply,
    reported_calls,
)
from evalcore.models.chat.caller import Caller
from evalcore.models.chat.failures import (
    CallError,
    FilteredError,
    RunStoppedError,
    reported_failure,
)
from evalcore.models.http import Endpoint

ANSWER_KEYS = {
    *("output", "answer", "response", "reply", "result", "text", "content", "completion"),
    *("label", "data", "choices", "tool_calls"),
}
"""The normalized keys under which an object with an `error` can still hold an answer."""
_VERSION_1_REPLY_KEYS = ("choices", "stop_reason", "candidates", "object")
"""Keys of the vendor replies that scoring version 1 already read, so they aren't `converted`."""
_TWO_EVENTS = re.compile(r"^data:.*\n\r?\n(data|event|id):", re.MULTILINE)


class HttpTarget(Target):
    def __init__(self, name: str | None, settings: TargetSettings) -> None:
        try:
            headers = {key: os.environ[source] for key, source in settings.headers_from_env.items()}
        except KeyError as unset:
            raise InputError(f"The target {name} needs the environment variable {unset}.") from None
        self._endpoint = Endpoint(settings.use, headers)
        self._settings = settings
        label = self._endpoint.label
        self.record = TargetRecord(
            name=name or label, model=label, output_path=settings.output_path
        )

    def prepare(self, cases: Sequence[Case], caller: Caller) -> str:
        return digest(self._settings.model_dump())

    async def answer(self, case: Case, session: Session, caller: Caller) -> Trial:
        try:
            trial, latency_ms = await caller.attempt(
                "the target", partial(self._call, case, session)
            )
        except FilteredError:
            return filtered_trial()
        except RunStoppedError as error:  # An app may answer 403 or 404 to one input alone.
            raise CallError(str(error)) from None
        trial.latency_ms = latency_ms
        return trial

    async def aclose(self) -> None:
        await self._endpoint.close()

    async def _call(self, case: Case, session: Session) -> Trial:
        """Post a case to the endpoint once, and return its unscored trial."""
        body = {"input": case.input, "history": case.history}
        body |= {} if case.context is None else {"context": case.context}
        body |= {"tool_results": case.tool_results} if case.tool_results else {}
        body |= {} if case.scenario is None else {"conversation_id": session.conversation_id}
        response = await self._endpoint.post(body)
        try:
            return self._read_response(response, self._settings.output_path)
        except ReportedError as error:
            raise reported_failure("The target", *error.args) from None

    def _read_response(self, response: httpx2.Response, path: str | None) -> Trial:
        """Build a trial from a response whose body is a stream, JSON or plain text."""
        if _is_stream(response):
            return _read_stream(response, path)
        kind = response.headers.get("content-type", "")
        if "html" in kind:
            raise CallError("The target answered with a web page, not with text or JSON.")
        try:
            value = response.json() if "json" in kind else response.text
        except (ValueError, RecursionError):
            raise CallError("The target's reply is not valid JSON.") from None
        return self._read_body(value, path)

    def _read_body(self, value: Any, path: str | None) -> Trial:
        """Build a trial from a parsed body, which may be a vendor's reply passed through."""
        fields = value if isinstance(value, dict) else {}
        if _is_only_an_error(fields, path):
            if self._settings.error_is_answer:
                return trial_from_output(value, None)
            failure = reported_failure("The target", fields.get("error") or fields["errors"])
            failure.args = (f"{failure} If that is its answer, set error_is_answer = true for it.",)
            raise failure
        reply = decode_reply(fields)
        if reply and (reply.flaw() or not (path and reply.text)):
            trial = trial_from_output(value, None)
            trial.converted = fields.keys().isdisjoint(_VERSION_1_REPLY_KEYS)
            return trial
        if path:
            return _read_at_path(path, value)
        is_response = "output" in fields or fields.get("tool_calls")
        return trial_from_output(response_fields(fields) if is_response else value, None)


def _read_at_path(path: str, reply: Any) -> Trial:
    """Build a trial from the answer at a dotted path, with the reply's tool calls and context."""
    try:
        answer = lookup(reply, path)
    except LookupError:
        raise CallError(f"The target's reply has nothing at {path}.") from None
    fields, calls = reply if isinstance(reply, dict) else {}, reported_calls(reply)
    extras = {"context": fields["context"]} if any(strings_in(fields.get("context"))) else {}
    extras |= {} if calls is None else {"tool_calls": [call.to_json() for call in calls]}
    trial = trial_from_output({"output": answer} | extras if extras else answer, None)
    trial.converted |= bool(calls) and not fields.get("tool_calls")
    return trial


def _is_only_an_error(fields: dict[str, Any], path: str | None) -> bool:
    """Whether a JSON reply has an error and no answer."""
    if not (fields.get("error") or fields.get("errors")):
        return False
    if path or "output" in fields:
        with suppress(LookupError):
            return lookup(fields, path or "output") in (None, "")
        return True
    return not any(value for key, value in fields.items() if column_key(key) in ANSWER_KEYS)


def _is_stream(response: httpx2.Response) -> bool:
    """Whether a response's body is server-sent events or JSON lines."""
    kind = response.headers.get("content-type", "")
    if re.search(r"event-stream|ndjson|jsonl", kind):
        return True
    return "json" not in kind and bool(_TWO_EVENTS.search(response.text[:2000]))


def _read_stream(response: httpx2.Response, output_path: str | None) -> Trial:
    """Build a trial from a streamed reply. `output_path` locates the text in each event."""
    stream = StreamDecoder([output_path]) if output_path else StreamDecoder()
    events = list(_events(response))
    for name, data in events:
        stream.add_event(name, data)
    calls, reason = stream.tool_calls, stream.finish_reason
    if not (stream.pieces or calls or reason not in (None, "stop")):
        example = f" One is {shorten(events[0][1], 120)}" if events else ""
        raise CallError(
            "No event of the target's stream has text that can be read. Set output_path for this "
            f"target in evalcore.toml to where each event holds it.{example}"
        )
    if stream.is_cut_off:
        raise CallError("The target's stream was cut off before its end.")
    message = {"content": "".join(stream.pieces), "tool_calls": calls}
    trial = trial_from_output(
        {"choices": [{"message": message, "finish_reason": reason or "stop"}]}, None
    )
    trial.calls_unreported = not (calls or stream.reports_calls)
    trial.converted = bool(stream.whole_calls)
    return trial


def _events(response: httpx2.Response) -> Iterator[tuple[str, Any]]:
    """Yield the name and parsed data of each event in a streamed response."""
    if "json" in response.headers.get("content-type", ""):
        yield from (
            ("", _parse_event_data(line)) for line in response.text.split("\n") if line.strip()
        )
        return
    # The SSE standard drops a last event with no blank line after it, so add one.
    content, headers = f"{response.text}\n\n".encode(), {"content-type": "text/event-stream"}
    whole = httpx2.Response(200, content=content, headers=headers, request=response.request)
    for event in httpx2.EventSource(whole, max_event_size=None):
        yield event.event, _parse_event_data(event.data)


def _parse_event_data(data: str) -> Any:
    """Parse a JSON object or quoted string. Anything else, even a number, is a piece of text."""
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(data), dict | str):
            return storable(value)
    return storable(data)
