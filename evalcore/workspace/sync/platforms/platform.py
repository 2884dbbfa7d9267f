"""What pulling and pushing need of a tracing platform."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import ClassVar, TypeVar
from urllib.parse import urlsplit

from evalcore.core.errors import InputError
from evalcore.core.settings import SourceSettings
from evalcore.formats.tables.times import read_time
from evalcore.formats.vendors.records import Record
from evalcore.models.http import Address
from evalcore.workspace.sync.platforms.client import ApiClient, HeavyQueryError

T = TypeVar("T")
PAGE_SIZE = 1000
AT_ONCE = 100
"""How many ids go in one request, and how many scores or examples come in one page."""
SHORTEST_QUERY, LONGEST_QUERY = timedelta(hours=1), timedelta(days=400)
"""LangSmith refuses a longer period."""
QUERY_GROWTH = 1.1
"""A period that had to be halved grows back slowly, so that few requests are refused."""
_API_PATH = re.compile(r"(/api(/v1)?|/v1/traces)?/*$")


@dataclass(frozen=True)
class Period:
    """From `start`, up to but without `end`."""

    start: datetime
    end: datetime


@dataclass(frozen=True)
class Query:
    """Asks for the spans that started in a period."""

    period: Period
    traces: Sequence[str] = ()
    """Only the spans of these traces, which are at most `AT_ONCE`."""
    ended_after: datetime | None = None
    with_content: bool = True
    """Without it, a span may have only its ids and times."""


@dataclass(frozen=True)
class Span:
    """One step of a trace. `row` is as the platform gave it, which a log format reads."""

    trace: str
    id: str
    start: datetime
    end: datetime | None
    is_root: bool
    row: Record
    is_traffic: bool = True
    """False for the platform's own evaluations, and for environments that the source excludes."""


@dataclass(frozen=True)
class Example:
    """One item of a data set. `id` is the platform's, and is None until it has been stored."""

    input: Record
    output: Record
    metadata: Record
    id: str | None = None


@dataclass(frozen=True)
class DatasetChanges:
    """What is to become of each example of a data set."""

    added: list[Example]
    changed: list[Example]
    removed: list[Example]
    kept: list[Example]


class Platform(ABC):
    """One project on a platform."""

    usual_url: ClassVar[str]
    key_suffixes: ClassVar[tuple[str, ...]]
    """What follows the prefix in the names of its keys' variables."""
    url_variables: ClassVar[tuple[str, ...]]
    """The variables in which its own SDKs look for the server, in their order."""

    def __init__(self, source: SourceSettings, retry_for: float) -> None:
        self.source = source
        self._prefix = source.env_prefix or source.platform.upper()
        address = Address(self.url_of(source), self._headers())
        self._refuse_cloud_for_another_server(address)
        names = [f"{self._prefix}_{suffix}" for suffix in self.key_suffixes]
        self.api = ApiClient(address, names, retry_for)
        self._longest_queries: dict[object, timedelta] = {}

    @classmethod
    def url_of(cls, source: SourceSettings) -> str:
        """Return the source's `url`, or else the server that the environment names."""
        found = cls._url_variable(source.env_prefix) or cls._url_variable(None)
        return source.url or (found[1] if found else cls.usual_url)

    def spans(self, query: Query) -> Iterator[list[Span]]:
        """Yield pages of spans, the latest first."""
        kind = bool(query.traces), query.with_content
        return self._in_parts(
            query.period, kind, lambda part: self._spans(replace(query, period=part))
        )

    @abstractmethod
    def feedback(self, spans: Sequence[Span], since: datetime) -> list[Record]:
        """Return the rows of feedback that these spans lack. Older than `since` may be left out."""

    @abstractmethod
    def rated_traces(self, since: datetime, started_before: datetime) -> set[str]:
        """Return the ids of traces that got feedback since a time, at least of the earlier ones."""

    @abstractmethod
    def trace_url(self) -> str:
        """Return the address that shows a trace, once its id is appended."""

    @abstractmethod
    def examples(self, dataset: str) -> list[Example]:
        """Return a data set's examples, which are none if it doesn't exist."""

    @abstractmethod
    def change_dataset(self, dataset: str, changes: DatasetChanges) -> None:
        """Apply changes to a data set, creating it if need be."""

    def as_stored(self, example: Example) -> Example:
        """Return an example as the platform would give it back."""
        return example

    @abstractmethod
    def _spans(self, query: Query) -> Iterator[list[Span]]:
        """Yield the pages of one query."""

    @abstractmethod
    def _headers(self) -> dict[str, str]:
        """Return the headers that carry the keys."""

    def _in_parts(
        self, period: Period, kind: object, pages: Callable[[Period], Iterator[T]]
    ) -> Iterator[T]:
        """Query a period from its end backwards, in parts as long as the platform accepts.

        Each `kind` of query has a limit of its own. A part that fails midway repeats some pages.
        """
        end = period.end
        while end > period.start:
            longest = self._longest_queries.get(kind, LONGEST_QUERY)
            part = Period(max(period.start, end - longest), end)
            try:
                yield from pages(part)
            except HeavyQueryError:
                if end - part.start <= SHORTEST_QUERY:
                    raise
                self._longest_queries[kind] = (end - part.start) / 2
            else:
                end = part.start
                self._longest_queries[kind] = min(longest * QUERY_GROWTH, LONGEST_QUERY)

    @classmethod
    def _url_variable(cls, prefix: str | None) -> tuple[str, str] | None:
        """Return the name of the first variable that is set, and the server that it names."""
        for usual in cls.url_variables:
            name = f"{prefix}_{usual.partition('_')[2]}" if prefix else usual
            if url := os.environ.get(name, "").strip().strip("\"'"):
                return name, _API_PATH.sub("", url)
        return None

    def _refuse_cloud_for_another_server(self, address: Address) -> None:
        """Send no key to the vendor's cloud while the key's variables name another server."""
        vendor = ".".join(str(urlsplit(self.usual_url).hostname).split(".")[-2:])
        found = self._url_variable(self.source.env_prefix)
        if found and address.url.host.endswith(f".{vendor}"):
            name, url = found
            if Address(url, {}).url.host != address.url.host:
                raise InputError(
                    f"The source's url is {address.label}, but {name} names another server, so "
                    "no key was sent. Remove one of the two, or give the source an env_prefix."
                )

    def _variable(self, suffix: str) -> str:
        return os.environ.get(f"{self._prefix}_{suffix}", "").strip()

    def _required_variable(self, suffix: str) -> str:
        if not (value := self._variable(suffix)):
            raise InputError(f"Set {self._prefix}_{suffix} in the environment.")
        return value


def in_batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + AT_ONCE] for start in range(0, len(items), AT_ONCE))


def optional_time(value: object) -> datetime | None:
    return read_time(value) if value else None


def latest_of_each(feedback: Iterable[tuple[str, datetime, Record]]) -> list[Record]:
    """Of rows with their trace and time, keep the latest that a trace has under each name."""
    in_order = sorted(feedback, key=lambda each: each[1])
    return list({(trace, row.get("name")): row for trace, _, row in in_order}.values())
