"""An HTTP endpoint, which is posted `{"input": ..., "history": [...]}`."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.core.results import TargetRecord, Trial
from evalcore.core.settings import TargetSettings
from evalcore.core.text import digest, lookup, strings_in
from evalcore.evals.targets import streams
from evalcore.evals.targets.answers import answered, filtered, reported_calls, response_fields
from evalcore.evals.targets.base import Target
from evalcore.evals.targets.provider_replies import provider_reply
from evalcore.formats.tables.rows import column_key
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
"""Where an object that has an `error` can still hold an answer, as `column_key` spells them."""
_ALWAYS_READ_REPLIES = ("choices", "stop_reason", "candidates", "object")
"""Keys of the providers' replies that every scoring version has read from an endpoint."""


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

    async def answer(self, case: Case, number: int, caller: Caller) -> Trial:
        try:
            trial, latency_ms = await caller.attempt("the target", partial(self._call, case))
        except FilteredError:
            return filtered()
        except RunStoppedError as error:  # An app may answer 403 or 404 to one input alone.
            raise CallError(str(error)) from None
        trial.latency_ms = latency_ms
        return trial

    async def aclose(self) -> None:
        await self._endpoint.close()

    async def _call(self, case: Case) -> Trial:
        body = {"input": case.input, "history": case.history}
        body |= {} if case.context is None else {"context": case.context}
        body |= {"tool_results": case.tool_results} if case.tool_results else {}
        response, path = await self._endpoint.post(body), self._settings.output_path
        if streams.is_stream(response):
            return streams.joined(response, path)
        kind = response.headers.get("content-type", "")
        if "html" in kind:
            raise CallError("The target answered with a web page, not with text or JSON.")
        try:
            value = response.json() if "json" in kind else response.text
        except (ValueError, RecursionError):
            raise CallError("The target's reply is not valid JSON.") from None
        return self._read(value, path)

    def _read(self, value: Any, path: str | None) -> Trial:
        """Find the answer in a reply, which may be a model's own that the app passed on."""
        fields = value if isinstance(value, dict) else {}
        if _is_only_an_error(fields, path):
            if self._settings.error_is_answer:
                return answered(value, None)
            failure = reported_failure("The target", fields.get("error") or fields["errors"])
            failure.args = (f"{failure} If that is its answer, set error_is_answer = true for it.",)
            raise failure
        reply = provider_reply(fields)
        if reply and (reply.flaw or not (path and reply.text)):
            trial = answered(value, None)
            trial.converted = fields.keys().isdisjoint(_ALWAYS_READ_REPLIES)
            return trial
        if path:
            return _answer_at(path, value)
        is_response = "output" in fields or fields.get("tool_calls")
        return answered(response_fields(fields) if is_response else value, None)


def _answer_at(path: str, reply: Any) -> Trial:
    """Read the answer at a path of a reply, with the calls and passages that the reply reports."""
    try:
        answer = lookup(reply, path)
    except LookupError:
        raise CallError(f"The target's reply has nothing at {path}.") from None
    fields, calls = reply if isinstance(reply, dict) else {}, reported_calls(reply)
    beside = {"context": fields["context"]} if any(strings_in(fields.get("context"))) else {}
    beside |= {} if calls is None else {"tool_calls": [call.to_json() for call in calls]}
    trial = answered({"output": answer} | beside if beside else answer, None)
    trial.converted |= bool(calls) and not fields.get("tool_calls")
    return trial


def _is_only_an_error(fields: dict[str, Any], path: str | None) -> bool:
    if not (fields.get("error") or fields.get("errors")):
        return False
    if path or "output" in fields:
        with suppress(LookupError):
            return lookup(fields, path or "output") in (None, "")
        return True
    return not any(value for key, value in fields.items() if column_key(key) in ANSWER_KEYS)
