"""What the runner needs of a system under test."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from evalcore.cases import Case
from evalcore.messages import Response
from evalcore.models.chat.base import CallError
from evalcore.models.chat.caller import Caller
from evalcore.results import TargetRecord, Trial
from evalcore.text import storable


class Target:
    record: TargetRecord
    file: Path | None = None
    """Where its outputs are read from, if they are."""

    def prepare(self, cases: Sequence[Case], caller: Caller) -> str:
        """Refuse what can't work, and return a version: only the same version resumes a run."""
        raise NotImplementedError

    async def answer(self, case: Case, number: int, caller: Caller) -> Trial:
        """Return trial `number` of a case with its output, not yet scored."""
        raise NotImplementedError

    async def aclose(self) -> None:
        """Release any connections."""


def answered(value: Any, latency_ms: float | None) -> Trial:
    """Make a trial of what a target returned.

    An object with just `output` and `context` carries what the target retrieved.
    """
    wrapped = isinstance(value, dict) and value.keys() == {"output", "context"}
    output, context = (value["output"], value["context"]) if wrapped else (value, None)
    if output is None:  # It would pass any check that only forbids.
        raise CallError("The target returned no output.")
    try:
        return Trial.of(
            Response(storable(output), context=storable(context)), latency_ms=latency_ms
        )
    except (ValueError, RecursionError):
        raise CallError("The target's output is nested too deeply.") from None
