"""An HTTP endpoint, which is posted `{"input": ..., "history": [...]}`."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any

from evalcore.cases import Case
from evalcore.engine.targets.base import Target, answered
from evalcore.errors import InputError
from evalcore.models.chat.base import CallError, RunStoppedError
from evalcore.models.chat.caller import Caller
from evalcore.models.http import Endpoint
from evalcore.results import TargetRecord, Trial
from evalcore.settings import TargetSettings
from evalcore.text import digest, lookup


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
        body = {"input": case.input, "history": case.history}
        body |= {} if case.context is None else {"context": case.context}
        try:
            response, latency_ms = await caller.attempt(
                "the target", partial(self._endpoint.post, body)
            )
        except RunStoppedError as error:  # An app may answer 403 or 404 to one input alone.
            raise CallError(str(error)) from None
        kind = response.headers.get("content-type", "")
        if "html" in kind:
            raise CallError("The target answered with a web page, not with text or JSON.")
        try:
            value = response.json() if "json" in kind else response.text
        except (ValueError, RecursionError):
            raise CallError("The target's reply is not valid JSON.") from None
        return answered(self._output(value), latency_ms)

    async def aclose(self) -> None:
        await self._endpoint.close()

    def _output(self, value: Any) -> Any:
        if path := self._settings.output_path:
            try:
                return lookup(value, path)
            except LookupError:
                raise CallError(f"The target's reply has nothing at {path}.") from None
        if isinstance(value, dict) and "output" in value:
            return {"output": value["output"], "context": value.get("context")}
        return value
