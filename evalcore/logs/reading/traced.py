"""Reading files whose rows are the steps of traces."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from evalcore.files.tables.rows import Rejected
from evalcore.files.tables.table import Table
from evalcore.logs.formats.base import Step, Traces
from evalcore.logs.log import Log
from evalcore.logs.reading.exchanges import joined_calls
from evalcore.logs.reading.feedback import as_score, is_from_a_person
from evalcore.logs.reading.trace import NoMessageError, log_of


@dataclass
class Index:
    """The number of each trace's last row, and the highest value of each score."""

    last_rows: dict[str, int] = field(default_factory=dict)
    highest: dict[str, float] = field(default_factory=dict)
    alone: int = 0


class TraceReader:
    """A first pass finds where each trace ends, so that the second holds only the open ones."""

    def __init__(self, format: Traces, tables: Sequence[Table]) -> None:
        self.format = format
        self.tables = tables

    @cached_property
    def index(self) -> Index:
        index = Index()
        for number, (_, _, steps) in enumerate(self._rows()):
            for step in steps if isinstance(steps, list) else ():
                if step.trace:
                    index.last_rows[step.trace] = number
                index.alone += not step.trace
                for name in filter(is_from_a_person, step.scores):
                    score = as_score(step.scores[name]) or 0
                    index.highest[name] = max(index.highest.get(name, 0), score)
        return index

    def steps_of(self, traces: Container[str | None]) -> set[tuple[str | None, str | None]]:
        rows = (steps for _, _, steps in self._rows() if isinstance(steps, list))
        return {(step.trace, step.id) for steps in rows for step in steps if step.trace in traces}

    def __iter__(self) -> Iterator[Log | Rejected]:
        return joined_calls(self._logs())

    def _logs(self) -> Iterator[Log | Rejected]:
        held: dict[str | None, list[Step]] = defaultdict(list)
        places: dict[str | None, tuple[str, int]] = {}
        last_rows = self.index.last_rows
        for number, (file, line, steps) in enumerate(self._rows()):
            if isinstance(steps, Rejected):
                yield steps
                continue
            for step in steps:
                held[step.trace].append(step)
                places.setdefault(step.trace, (file, line))
            for trace in dict.fromkeys(step.trace for step in steps):
                if not trace or last_rows.get(trace, number) == number:
                    yield self._log(held.pop(trace), *places.pop(trace))
        yield from (self._log(held[trace], *places[trace]) for trace in held)  # The file grew.

    def _log(self, steps: list[Step], file: str, line: int) -> Log | Rejected:
        try:
            return log_of(steps, self.index.highest)
        except NoMessageError:
            return Rejected(file, line, f"it has no message from a person: {self.format.no_input}")

    def _rows(self) -> Iterator[tuple[str, int, list[Step] | Rejected]]:
        for table in self.tables:
            for row in table:
                if isinstance(row, Rejected):
                    yield table.name, row.line, row
                else:
                    stray = Rejected(
                        table.name, row.line, f"it doesn't fit the format, {self.format.name}"
                    )
                    yield table.name, row.line, list(self.format.steps(row.values)) or stray
