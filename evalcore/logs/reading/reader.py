"""Turning a file into logs, by its format or else by a mapping."""

from collections.abc import Iterator, Mapping, Sequence

from evalcore.errors import InputError, remedy
from evalcore.files.tables.rows import Rejected
from evalcore.files.tables.table import Table
from evalcore.files.tables.times import DateOrder
from evalcore.logs.formats import truncation
from evalcore.logs.formats.base import Chats, Traces
from evalcore.logs.log import Log
from evalcore.logs.reading.mapped import AmbiguousDatesError, MappedReader
from evalcore.logs.reading.mapping import chosen_columns, guess_mapping
from evalcore.logs.reading.scales import Scale
from evalcore.logs.reading.survey import Survey, survey
from evalcore.logs.reading.traced import TraceReader
from evalcore.text import count, listing

__all__ = ["AmbiguousDatesError", "LogReader"]


class LogReader:
    """The logs of one file.

    Making one surveys the file, and raises if its mapping, dates or scale are in doubt. The
    scale of a trace's scores may show in another file, so `check_scales` raises for that.

    `format` names the platform that wrote the file. Without one, `mapping` tells how it is read.
    """

    def __init__(
        self,
        table: Table,
        mapping: Mapping[str, str] | None = None,
        dates: DateOrder | None = None,
        found: Survey | None = None,
        scale: Scale | None = None,
    ) -> None:
        self.table = table
        self.scale = scale
        self.survey = found or survey(table)
        self.format: str | None = None
        self.mapping: dict[str, str] = {}
        self.sequels: list[Table] = []
        """Files that are read with this one, such as a batch's results."""
        self._logs = self._open(chosen_columns(self.survey, mapping or {}), dates)

    def __iter__(self) -> Iterator[Log | Rejected]:
        return iter(self._logs)

    @property
    def total(self) -> int:
        """About how many logs there are, for showing progress."""
        if self.traces:
            return len(self.traces.index.last_rows) + self.traces.index.alone
        return self.survey.rows

    @property
    def warnings(self) -> list[str]:
        format = self.traces and self.traces.format
        if format and format.has_results_apart and not self.sequels and not self.is_sequel:
            return [
                f"{self.table.name} holds a batch's requests, so its logs have no answers. For "
                "those, undo this import and import the requests and the results together."
            ]
        if self.traces and (truncated := self.traces.index.truncated):
            return [
                f"The tracing SDK's limits cut messages from {count(len(truncated), 'trace')}, so "
                f"earlier turns or steps may be missing. {truncation.ADVICE}."
            ]
        return []

    @property
    def traces(self) -> TraceReader | None:
        return self._logs if isinstance(self._logs, TraceReader) else None

    @property
    def is_sequel(self) -> bool:
        return bool(self.traces and self.traces.format.is_sequel(self.survey.telling_row))

    def read_with(self, others: Sequence["LogReader"]) -> None:
        """Take in the files that hold other parts of this one's traces."""
        self.sequels = list(dict.fromkeys(each.table for each in others))
        if self.traces and self.sequels:
            scale = next((each.scale for each in (self, *others) if each.scale), None)
            self._logs = TraceReader(self.traces.format, [self.table, *self.sequels], scale)

    def check_scales(self) -> None:
        """Raise if the scale of a trace's score is in doubt."""
        if self.traces:
            self.traces.scales()

    def _open(self, given: dict[str, str], dates: DateOrder | None) -> TraceReader | MappedReader:
        format = None if given.get("input") else self.survey.format
        if isinstance(format, Traces):
            if any(given.values()):
                raise InputError(
                    f"{self.table.name} is a {format.name} export, which needs no mapping. To read "
                    f"it as a plain table, name its input too{_how_to_map()}."
                )
            self.format = format.name
            return TraceReader(format, [self.table], self.scale)
        mapping = guess_mapping(self.survey, given)
        if isinstance(format, Chats) and (fixed := self._fixed_columns(format, mapping)):
            self.format = format.name
            mapping = guess_mapping(self.survey, fixed | given)
        elif "input" in mapping:
            self.mapping = mapping
        if "input" not in mapping:
            raise InputError(
                f"Can't tell which column of {self.table.name} holds the person's message. Choose "
                f"one{_how_to_map()} from {listing(self.survey.columns, 30)}."
            )
        return MappedReader(
            self.table, self.survey, mapping, dates, self.scale, is_api=bool(self.format)
        )

    def _fixed_columns(self, format: Chats, guess: Mapping[str, str]) -> dict[str, str] | None:
        """Return the columns that a format fixes, or None if the file is better read as a table.

        Beside a message and its answer, a list of messages is only the history.
        """
        fixed = format.columns(self.survey.telling_row) or {}
        is_history = guess.get("input") not in (None, fixed.get("input")) and (
            "output" in guess or guess["input"] != "prompt"
        )
        return None if is_history and guess.get("history") == fixed.get("input") else fixed


def _how_to_map() -> str:
    return remedy(terminal=" (--map input=COLUMN)")
