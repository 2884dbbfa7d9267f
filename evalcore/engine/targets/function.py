"""A Python function: plain, async, or a generator of either kind."""

import copy
import inspect
import json
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from evalcore.cases import Case
from evalcore.engine.targets.answers import answered
from evalcore.engine.targets.base import Target
from evalcore.errors import InputError
from evalcore.models.chat.caller import Caller
from evalcore.models.chat.failures import CallError
from evalcore.models.threads import in_thread
from evalcore.results import TargetRecord, Trial
from evalcore.scoring.scorer import Function
from evalcore.scoring.user_code import code_version, describe, is_interruption

OPTIONAL_ARGUMENTS = ("history", "context", "tool_results")


class FunctionTarget(Target):
    """A function of the input, and of those `OPTIONAL_ARGUMENTS` that it has as parameters."""

    def __init__(self, record: TargetRecord, function: Function, root: Path = Path()) -> None:
        self.record = record
        self._function, self._root = function, root
        try:
            signature = inspect.signature(function)
        except ValueError:  # Some built-ins have none.
            signature = inspect.signature(lambda text: text)
        self._wants = [
            name for name in list(signature.parameters)[1:] if name in OPTIONAL_ARGUMENTS
        ]
        try:
            signature.bind(None, **dict.fromkeys(self._wants))
        except TypeError as error:
            raise InputError(
                f"{record.name} can't be called with a case's input: {error}."
            ) from None

    def prepare(self, cases: Sequence[Case], caller: Caller) -> str:
        return code_version(self._function, self._root)

    async def answer(self, case: Case, number: int, caller: Caller) -> Trial:
        value, latency_ms = await caller.attempt("the target", lambda: self._call(case))
        try:
            return answered(json.loads(json.dumps(to_jsonable_python(value))), latency_ms)
        except (ValueError, TypeError, RecursionError) as error:
            raise CallError(f"The target's output is not JSON data: {error}") from None

    async def _call(self, case: Case) -> Any:
        # Chat code often appends to the history that it is given.
        message, extras = copy.deepcopy((case.input, {n: getattr(case, n) for n in self._wants}))

        def start() -> Any:
            value = self._function(message, **extras)
            return _gathered(list(value), case) if isinstance(value, Iterator) else value

        try:
            value = await in_thread(start)
            if inspect.isawaitable(value):
                value = await value
            if isinstance(value, AsyncIterator):
                value = _gathered([part async for part in value], case)
        except BaseException as error:
            if is_interruption(error):
                raise
            raise CallError(f"The target raised {describe(error)}") from None
        return value


def _gathered(parts: list[Any], case: Case) -> Any:
    """Join what a generator yielded into text or a list.

    A generator that yields nothing could mean no text or no items. The case says which.
    """
    if not parts and isinstance(case.expected_output, list):
        return []
    return "".join(parts) if all(isinstance(part, str) for part in parts) else parts
