"""Reading files as logs, by their format or else by a column mapping."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from evalcore.core.errors import InputError, remedy
from evalcore.core.text import count, listing
from evalcore.formats.tables.rows import Rejected
from evalcore.formats.tables.table import Table
from evalcore.formats.tables.times import DateOrder
from evalcore.workspace.logs.formats import opentelemetry
from evalcore.workspace.logs.formats.base import Chats, Traces
from evalcore.workspace.logs.log import Log
from evalcore.workspace.logs.readers.feedback import Scale
from evalcore.workspace.logs.readers.mapping import LOG_SCHEMA, Survey, guess_mapping, survey
from evalcore.workspace.logs.readers.rows import AmbiguousDatesError, MappedReader
from evalcore.workspace.logs.readers.traces import TraceReader

__all__ = ["AmbiguousDatesError", "LogReader"]


class LogReader:
    """Iterates over the logs of one file.

    The constructor surveys the file, and raises if its mapping, dates or scale are ambiguous. The
    scale of a trace's scores may show in another file, so `check_scales` raises for that instead.
    `format` names the platform that wrote the file. If it is None, `mapping` says how it is read.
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
        self._logs = self._open(LOG_SCHEMA.resolve(self.survey.columns, mapping or {}), dates)

    def __iter__(self) -> Iterator[Log | Rejected]:
        return iter(self._logs)

    @property
    def total(self) -> int:
        """About how many logs there are, for showing progress."""
        if self.traces:
            return len(self.traces.index.last_rows) + self.traces.index.untraced_steps
        return self.survey.rows

    @property
    def warnings(self) -> list[str]:
        """Warnings about answers or turns that the file is missing."""
        format = self.traces and self.traces.format
        if format and format.has_results_apart and not self.sequels and not self.is_sequel:
            return [
                f"{self.table.name} holds a batch's requests, so its logs have no answers. For "
                "those, undo this import and import the requests and the results together."
            ]
        if self.traces and (truncated := self.traces.index.truncated):
            return [
                f"The tracing SDK's limits cut messages from {count(len(truncated), 'trace')}, so "
                f"earlier turns or steps may be missing. {opentelemetry.ADVICE}."
            ]
        return []

    @property
    def traces(self) -> TraceReader | None:
        """The underlying reader, if the file's rows are the spans of traces."""
        return self._logs if isinstance(self._logs, TraceReader) else None

    @property
    def is_sequel(self) -> bool:
        """Whether the file only completes another, as a batch's results complete its requests."""
        return bool(self.traces and self.traces.format.is_sequel(self.survey.format_row))

    def read_with(self, others: Sequence["LogReader"]) -> None:
        """Also read the files of `others`, which hold other parts of this file's traces."""
        self.sequels = list(dict.fromkeys(each.table for each in others))
        if self.traces and self.sequels:
            scale = next((each.scale for each in (self, *others) if each.scale), None)
            self._logs = TraceReader(self.traces.format, [self.table, *self.sequels], scale)

    def check_scales(self) -> None:
        """Raise if the scale of a trace's score is in doubt."""
        if self.traces:
            self.traces.scales()

    def _open(self, given: dict[str, str], dates: DateOrder | None) -> TraceReader | MappedReader:
        """Choose the reader for the file's format or column mapping."""
        format = None if given.get("input") else self.survey.format
        if isinstance(format, Traces):
            if any(given.values()):
                raise InputError(
                    f"{self.table.name} is a {format.name} export, which needs no mapping. To read "
                    f"it as a plain table, name its input too"
                    + remedy(terminal=" (--map input=COLUMN).", app=".")
                )
            self.format = format.name
            return TraceReader(format, [self.table], self.scale)
        mapping = guess_mapping(self.survey, given)
        if isinstance(format, Chats) and (fixed := self._fixed_columns(format, mapping)):
            self.format = format.name
            mapping = guess_mapping(self.survey, fixed | given)
        elif "input" in mapping:
            self.mapping = mapping
        LOG_SCHEMA.require(self.survey.columns, mapping)
        return MappedReader(
            self.table, self.survey, mapping, dates, self.scale, is_api=bool(self.format)
        )

    def _fixed_columns(self, format: Chats, guess: Mapping[str, str]) -> dict[str, str] | None:
        """Return the columns that a format fixes, or None if the file is better read as a table.

        Beside a message and its answer, a list of messages is only the history.
        """
        fixed = format.columns(self.survey.format_row) or {}
        is_history = guess.get("input") not in (None, fixed.get("input")) and (
            "output" in guess or guess["input"] != "prompt"
        )
        return None if is_history and guess.get("history") == fixed.get("input") else fixed


Group = list[LogReader]


def group_readers(readers: Sequence[LogReader]) -> list[LogReader]:
    """Group the files that hold parts of the same traces, and return one reader for each group."""
    groups: list[Group] = []
    for reader in (each for each in readers if not each.is_sequel):
        matching = [
            group for group in groups if any(_complete_each_other(reader, each) for each in group)
        ]
        groups = [group for group in groups if group not in matching] + [
            [*chain(*matching), reader]
        ]
    for sequel in (each for each in readers if each.is_sequel):
        if not (matching := _groups_completed_by(sequel, groups)):
            groups.append([sequel])
        for group in matching:
            group.append(sequel)
    for first, *rest in groups:
        first.read_with(rest)
        first.check_scales()
    return [group[0] for group in groups]


def _shared_traces(a: LogReader, b: LogReader) -> set[str]:
    """Return the trace ids that two files of the same format have in common."""
    if not (a.traces and b.traces and a.traces.format is b.traces.format):
        return set()
    return a.traces.index.last_rows.keys() & b.traces.index.last_rows.keys()


def _complete_each_other(a: LogReader, b: LogReader) -> bool:
    """Whether two files hold different steps of the same traces.

    Files that have the same step of a trace overlap, or only use the same ids.
    """
    shared = _shared_traces(a, b)
    if not (shared and a.traces and b.traces):
        return False
    return a.traces.steps_of(shared).isdisjoint(b.traces.steps_of(shared))


def _groups_completed_by(sequel: LogReader, groups: list[Group]) -> list[Group]:
    """Return the groups that share traces with a file of results. Raise if that is ambiguous."""
    matching = [
        group
        for group in groups
        if any(_shared_traces(sequel, each) for each in group if not each.is_sequel)
    ]
    if len(matching) > 1 and sequel.traces and sequel.traces.format.has_results_apart:
        names = listing(group[0].table.name for group in matching)
        raise InputError(
            f"{sequel.table.name} could be the results of any of {names}, since they use the "
            "same ids. Import one batch's files at a time."
        )
    return matching
