"""A Python function as a target: plain, async, or a generator of either kind."""

import copy
import inspect
import json
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.core.results import TargetRecord, Trial
from evalcore.evals.scorers.scorer import Function
from evalcore.evals.scorers.user_code import code_version, describe, is_interruption
from evalcore.evals.targets.base import Session, Target, trial_from_output
from evalcore.models.chat.base import MAX_REPLY_BYTES
from evalcore.models.chat.caller import Caller
from evalcore.models.chat.failures import CallError
from evalcore.models.threads import in_thread

OPTIONAL_ARGUMENTS = ("history", "context", "tool_results", "conversation_id")
MAX_PARTS = 1_000_000


class FunctionTarget(Target):
    """Calls a function with a case's input, and any `OPTIONAL_ARGUMENTS` that it accepts."""

    def __init__(self, record: TargetRecord, function: Function, root: Path = Path()) -> None:
        self.record = record
        self._function, self._root = function, root
        try:
            signature = inspect.signature(function)
        except ValueError:  # Some built-ins have no signature.
            signature = inspect.signature(lambda text: text)
        self._extra_arguments = [
            name for name in list(signature.parameters)[1:] if name in OPTIONAL_ARGUMENTS
        ]
        try:
            signature.bind(None, **dict.fromkeys(self._extra_arguments))
        except TypeError as error:
            raise InputError(
                f"{record.name} can't be called with a case's input: {error}."
            ) from None

    def prepare(self, cases: Sequence[Case], caller: Caller) -> str:
        return code_version(self._function, self._root)

    async def answer(self, case: Case, session: Session, caller: Caller) -> Trial:
        value, latency_ms = await caller.attempt("the target", lambda: self._call(case, session))
        try:
            return trial_from_output(json.loads(json.dumps(to_jsonable_python(value))), latency_ms)
        except (ValueError, TypeError, RecursionError) as error:
            raise CallError(f"The target's output is not JSON data: {error}") from None

    async def _call(self, case: Case, session: Session) -> Any:
        """Call the function on a case and return its result, with a generator's parts joined."""
        parts = _GeneratorOutput(case)
        # Chat code often appends to the history that it is given.
        message, extras = copy.deepcopy(
            (
                case.input,
                {
                    n: getattr(session if n == "conversation_id" else case, n)
                    for n in self._extra_arguments
                },
            )
        )

        def start() -> Any:
            value = self._function(message, **extras)
            if not isinstance(value, Iterator):
                return value
            for part in value:
                parts.add(part)
            return parts.joined()

        try:
            value = await in_thread(start)
            if inspect.isawaitable(value):
                value = await value
            if isinstance(value, AsyncIterator):
                async for part in value:
                    parts.add(part)
                value = parts.joined()
        except BaseException as error:
            if is_interruption(error) or parts.is_over_limit:
                raise
            raise CallError(f"The target raised {describe(error)}") from None
        return value


class _GeneratorOutput:
    """Collects what a generator yields for one case, up to the limits on an answer's size."""

    def __init__(self, case: Case) -> None:
        self._case = case
        self._parts: list[Any] = []
        self._characters = 0

    @property
    def is_over_limit(self) -> bool:
        return len(self._parts) > MAX_PARTS or self._characters > MAX_REPLY_BYTES

    def add(self, part: Any) -> None:
        """Append a yielded part. Raise InputError once the output is too large."""
        self._parts.append(part)
        self._characters += len(str(part))
        if self.is_over_limit:
            raise InputError(
                f"The target's answer to {self._case.id} is over the limit of "
                f"{MAX_REPLY_BYTES:,} characters or {MAX_PARTS:,} parts. Does its generator end?"
            )

    def joined(self) -> Any:
        """Return the parts as one text if all are strings, or else as a list.

        With no parts, the result has the type of the case's expected output.
        """
        if not self._parts and isinstance(self._case.expected_output, list):
            return []
        is_text = all(isinstance(part, str) for part in self._parts)
        return "".join(self._parts) if is_text else self._parts
