"""The baseline file: a run's outcomes without its outputs or times.

Leaving those out keeps its diffs short.
"""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

from evalcore.disk import json_bytes, parse_json, read_text, read_versioned, write_atomically
from evalcore.errors import InputError
from evalcore.results import JudgeRecord, Results, Status


class BaselineCase(BaseModel):
    """A case's outcome, and the hash of its content at the time."""

    id: str
    content: str
    status: Status


class Baseline(BaseModel):
    """The outcomes that later runs are compared with."""

    format: int = 1
    target: str
    judge: JudgeRecord | None
    outcomes: list[BaselineCase]

    @classmethod
    def of(cls, results: Results) -> Self:
        outcomes = [
            BaselineCase(id=result.id, content=result.case.content_hash, status=result.status)
            for result in sorted(results.cases, key=lambda result: result.id)
        ]
        return cls(target=results.target.name, judge=results.judge, outcomes=outcomes)

    def to_bytes(self) -> bytes:
        return json_bytes(self.model_dump(mode="json"))

    def save(self, path: Path) -> None:
        write_atomically(path, self.to_bytes())


def load_baseline(path: Path) -> Baseline:
    """Read a baseline file, or a results file as one."""
    if not path.exists():
        raise InputError(
            f"There is no baseline at {path}. Run with `--no-baseline --out RESULTS`, then make "
            "one with `evalcore baseline RESULTS --out FILE`."
        )
    document = parse_json(read_text(path), str(path))
    if isinstance(document, dict) and "cases" in document:
        return Baseline.of(Results.from_json(document, str(path)))
    return read_versioned(Baseline, document, str(path), "a baseline or results file")
