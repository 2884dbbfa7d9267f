"""Targets whose outputs already exist, in a file or in an earlier run."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.core.results import Results, TargetRecord, Trial
from evalcore.core.text import as_text, count, digest, shorten
from evalcore.evals.targets.base import Session, Target, trial_from_output
from evalcore.formats.tables.rows import FLOAT_ENDING, Rejected, by_column_key
from evalcore.formats.tables.table import Table, parse_json_cell
from evalcore.formats.vendors.replies import CALL_KEYS
from evalcore.models.chat.caller import Caller
from evalcore.models.chat.failures import CallError

NUMERIC_COLUMNS = {"latency_ms": 1200.5, "cost_usd": 0.004}
"""The columns that hold numbers, each with an example."""


class RecordedTarget(Target):
    """Reads rows of `id` and `output`, with optional `context`, `tool_calls`, latency and cost.

    The rows with one id are that case's trials, in file order. A single row serves every trial.
    """

    can_repeat = can_converse = False

    def __init__(self, record: TargetRecord, table: Table, trials: int = 1) -> None:
        self.record, self.file = record, table.path
        self._rows: dict[str, list[dict[str, Any]]] = {}
        lines: dict[str, int] = {}
        for row in table:
            if isinstance(row, Rejected):
                raise InputError(str(row))
            values, location = by_column_key(row.padded()), f"{table.name}, line {row.line}"
            if "id" not in values or values.keys().isdisjoint({"output", *CALL_KEYS}):
                raise InputError(f"{location}: it needs an id and an output.")
            case_id = as_text(values["id"]).strip()
            numbers = {name: _parse_number(values, name, location) for name in NUMERIC_COLUMNS}
            self._rows.setdefault(case_id, []).append(values | numbers)
            lines[case_id] = row.line
        for case_id, rows in self._rows.items():
            if len(rows) not in (1, trials):
                raise InputError(
                    f"{table.name}, line {lines[case_id]}: {case_id} has {len(rows)} outputs, and "
                    f"the run has {count(trials, 'trial')}. Record one output for each case, or "
                    "one for each trial."
                )

    def prepare(self, cases: Sequence[Case], caller: Caller) -> str:
        return digest(self._rows)

    async def answer(self, case: Case, session: Session, caller: Caller) -> Trial:
        rows = self._rows.get(case.id) or self._rows.get(case.id + FLOAT_ENDING) or [{}]
        row = rows[session.trial if len(rows) > 1 else 0]
        calls = {name: parse_json_cell(row[name]) for name in CALL_KEYS if row.get(name, "") != ""}
        if row.get("output") is None and not any(calls.values()):
            raise CallError("No output is recorded for this case.")
        fields = calls | {"context": parse_json_cell(row.get("context")) or None}
        fields |= {"output": row.get("output"), "cost_usd": row["cost_usd"]}
        trial = trial_from_output(fields, row["latency_ms"])
        trial.target_spend.new_cost = 0.0
        return trial


def _parse_number(values: dict[str, Any], name: str, location: str) -> float | None:
    """Return a column's number, or None if it is blank. Raise InputError if it is not a number."""
    cell = as_text(values.get(name)).strip()
    with suppress(ValueError):
        return number if math.isfinite(number := float(cell or "nan")) else None
    raise InputError(f"{location}: write {name} as {NUMERIC_COLUMNS[name]}, not {shorten(cell)!r}.")


class Replay(Target):
    """Returns the outputs of an earlier run, with their latency and cost, for rescoring."""

    can_converse = False

    def __init__(self, results: Results) -> None:
        self.record, self.can_repeat = results.target, results.confirms_changes
        self._results = {result.id: result for result in results.cases}
        self._version = results.run_at.isoformat()

    def prepare(self, cases: Sequence[Case], caller: Caller) -> str:
        return self._version

    async def answer(self, case: Case, session: Session, caller: Caller) -> Trial:
        earlier = self._results.get(case.id)
        if earlier is None or earlier.case.question_hash != case.question_hash:
            raise CallError("The run has no output for this input, so the case must be run again.")
        if session.trial >= len(trials := [*earlier.trials, *earlier.confirming_trials]):
            raise CallError("The run has no further output for this case.")
        trial = decoded = trials[session.trial]
        if trial.answered:  # An earlier release may have stored a vendor's reply undecoded.
            calls = [call.to_json() for call in trial.tool_calls]
            output = "" if trial.output is None else trial.output
            decoded = trial_from_output(
                {"output": output, "context": trial.context, "tool_calls": calls}, None
            )
        return Trial.of(
            replace(decoded.response, transcript=trial.transcript, state=trial.state),
            answered=trial.answered,
            filtered=trial.filtered,
            calls_unreported=trial.calls_unreported,
            converted=trial.converted or decoded.converted,
            error=None if trial.answered else trial.error,
            latency_ms=trial.latency_ms,
            cached=True,
            target_spend=trial.target_spend.model_copy(update={"new_cost": 0.0}),
            simulator_spend=trial.simulator_spend.model_copy(update={"new_cost": 0.0}),
        )
