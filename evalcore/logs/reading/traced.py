"""Reading files whose rows are the steps of traces."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property

from evalcore.files.tables.rows import Rejected
from evalcore.files.tables.table import Table
from evalcore.logs.formats.base import Step, Traces
from evalcore.logs.log import Log
from evalcore.logs.reading.corrections import CorrectedLog
from evalcore.logs.reading.exchanges import joined_calls
from evalcore.logs.reading.feedback import is_from_a_person, note_feedback
from evalcore.logs.reading.scales import Scale, ScoreRange, scales_of
from evalcore.logs.reading.trace import NoMessageError, log_of
from evalcore.text import listing


@dataclass
class Index:
    """The number of each trace's last row, and the range of each score that a person gave."""

    last_rows: dict[str, int] = field(default_factory=dict)
    scores: dict[str, ScoreRange] = field(default_factory=lambda: defaultdict(ScoreRange))
    alone: int = 0
    truncated: set[str | None] = field(default_factory=set)


class TraceReader:
    """A first pass finds where each trace ends, so that the second holds only the open ones."""

    def __init__(self, format: Traces, tables: Sequence[Table], scale: Scale | None) -> None:
        self.format = format
        self.tables = tables
        self._scale = scale

    @cached_property
    def index(self) -> Index:
        index = Index()
        for number, (_, _, steps) in enumerate(self._rows()):
            for step in steps if isinstance(steps, list) else ():
                if step.trace:
                    index.last_rows[step.trace] = number
                if step.is_truncated:
                    index.truncated.add(step.trace)
                index.alone += not step.trace
                for name in filter(is_from_a_person, step.scores):
                    note_feedback(index.scores[name], step.scores[name])
        return index

    def scales(self) -> dict[str, Scale]:
        """Return the scale of each score that a person gave, or raise if one is in doubt."""
        names = listing(table.name for table in self.tables)
        return scales_of(names, self.index.scores, self._scale)

    def widen_scores(self, earlier: Mapping[str, float]) -> dict[str, float]:
        """Take in the highest that each score was in earlier files, and return the highest now."""
        for name in self.index.scores.keys() & earlier.keys():
            self.index.scores[name].add(earlier[name])
        seen = self.index.scores.items()
        return {**earlier, **{name: each.highest for name, each in seen if each.highest > 1}}

    def steps_of(self, traces: Container[str | None]) -> set[tuple[str | None, str | None]]:
        rows = (steps for _, _, steps in self._rows() if isinstance(steps, list))
        return {(step.trace, step.id) for steps in rows for step in steps if step.trace in traces}

    def __iter__(self) -> Iterator[Log | Rejected]:
        return joined_calls(self._logs())

    def _logs(self) -> Iterator[Log | Rejected]:
        held: dict[str | None, list[Step]] = defaultdict(list)
        places: dict[str | None, tuple[str, int]] = {}
        last_rows, scales = self.index.last_rows, self.scales()
        for number, (file, line, steps) in enumerate(self._rows()):
            if isinstance(steps, Rejected):
                yield steps
                continue
            for step in steps:
                held[step.trace].append(step)
                places.setdefault(step.trace, (file, line))
            for trace in dict.fromkeys(step.trace for step in steps):
                if not trace or last_rows.get(trace, number) == number:
                    yield self._log(held.pop(trace), scales, *places.pop(trace))
        for trace in held:  # The file grew.
            yield self._log(held[trace], scales, *places[trace])

    def _log(
        self, steps: list[Step], scales: dict[str, Scale], file: str, line: int
    ) -> Log | Rejected:
        try:
            if not any(step.cut_input for step in steps):
                return log_of(steps, scales)
            cut = [replace(step, input=step.cut_input or step.input) for step in deepcopy(steps)]
            log = log_of(steps, scales)
            with suppress(NoMessageError):
                log = CorrectedLog.of(log, log_of(cut, scales))
            return log
        except NoMessageError:
            if any(step.is_truncated for step in steps):
                return Rejected(file, line, "the tracing SDK's limits cut off the question")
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
