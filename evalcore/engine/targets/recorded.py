"""Outputs that exist already: in a file, or in an earlier run."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from evalcore.cases import Case
from evalcore.engine.targets.answers import answer_only, answered
from evalcore.engine.targets.base import Target
from evalcore.errors import InputError
from evalcore.files.tables.rows import FLOAT_ENDING, Rejected, by_column_key
from evalcore.files.tables.table import Table, parse_json_cell
from evalcore.models.chat.caller import Caller
from evalcore.models.chat.failures import CallError
from evalcore.results import Results, TargetRecord, Trial
from evalcore.text import as_text, digest, shorten


class RecordedTarget(Target):
    """Rows of `id` and `output`, and optionally `context`, `tool_calls` and `latency_ms`."""

    def __init__(self, record: TargetRecord, table: Table) -> None:
        self.record, self.file = record, table.path
        self._rows: dict[str, dict[str, Any]] = {}
        for row in table:
            if isinstance(row, Rejected):
                raise InputError(str(row))
            values = by_column_key(row.padded())
            if not values.keys() >= {"id", "output"}:
                raise InputError(f"{table.name}, line {row.line}: it needs an id and an output.")
            case_id = as_text(values["id"]).strip()
            if case_id in self._rows:
                raise InputError(f"{table.name}, line {row.line}: {case_id} has two outputs.")
            self._rows[case_id] = values | {"latency_ms": _latency(values, table.name, row.line)}

    def prepare(self, cases: Sequence[Case], caller: Caller) -> str:
        return digest(self._rows)

    async def answer(self, case: Case, number: int, caller: Caller) -> Trial:
        row = self._rows.get(case.id) or self._rows.get(case.id + FLOAT_ENDING)
        if row is None or (row["output"] is None and not row.get("tool_calls")):
            raise CallError("No output is recorded for this case.")
        others = {
            name: parse_json_cell(row.get(name)) or None for name in ("context", "tool_calls")
        }
        return answered({"output": row["output"], **others}, row["latency_ms"])


def _latency(values: dict[str, Any], file: str, line: int) -> float | None:
    cell = as_text(values.get("latency_ms")).strip()
    with suppress(ValueError):
        return number if math.isfinite(number := float(cell or "nan")) else None
    raise InputError(f"{file}, line {line}: write latency_ms as 1200.5, not {shorten(cell)!r}.")


class Replay(Target):
    """The outputs of an earlier run, with their latency and cost."""

    def __init__(self, results: Results) -> None:
        self.record = results.target
        self._results = {result.id: result for result in results.cases}
        self._version = results.run_at.isoformat()

    def prepare(self, cases: Sequence[Case], caller: Caller) -> str:
        return self._version

    async def answer(self, case: Case, number: int, caller: Caller) -> Trial:
        earlier = self._results.get(case.id)
        if earlier is None or earlier.case.question_hash != case.question_hash:
            raise CallError("The run has no output for this input, so the case must be run again.")
        trial = earlier.trials[number]
        return Trial.of(
            answer_only(trial.response) if trial.answered else trial.response,
            answered=trial.answered,
            filtered=trial.filtered,
            error=None if trial.answered else trial.error,
            latency_ms=trial.latency_ms,
            cached=True,
            target_spend=trial.target_spend.model_copy(update={"new_cost": 0.0}),
        )
