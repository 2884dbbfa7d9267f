"""What the runner needs of a system under test."""

from collections.abc import Sequence
from pathlib import Path

from evalcore.core.cases import Case
from evalcore.core.results import TargetRecord, Trial
from evalcore.models.chat.caller import Caller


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
