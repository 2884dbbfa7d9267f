"""The interface of a tracing platform, and the API client that all platforms share."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import count
from typing import Any, ClassVar, TypeVar
from urllib.parse import urlsplit

import httpx2

from evalcore.core.errors import CannotMeasureError, EvalcoreError, InputError
from evalcore.core.settings import SourceSettings
from evalcore.core.text import listing
from evalcore.formats.tables.times import read_time
from evalcore.formats.vendors.records import Record, at
from evalcore.models.chat.failures import CallError, Retries, RunStoppedError, TransientError
from evalcore.models.http import Address
from evalcore.models.threads import run_sync

T = TypeVar("T")
PAGE_SIZE = 1000
BATCH_SIZE = 100
"""How many ids go in one request, and how many scores or examples come in one page."""
MIN_QUERY_PERIOD, MAX_QUERY_PERIOD = timedelta(hours=1), timedelta(days=400)
"""LangSmith refuses a longer period."""
QUERY_GROWTH = 1.1
"""A period that had to be halved grows back slowly, so that few requests are refused."""
_API_PATH = re.compile(r"(/api(/v1)?|/v1/traces)?/*$")
TIMEOUT_SECONDS = 120
RATE_LIMIT_SECONDS = 10.0
"""How long to wait after a 429 response without Retry-After."""


@dataclass(frozen=True)
class Period:
    """A time range that includes `start` and excludes `end`."""

    start: datetime
    end: datetime


@dataclass(frozen=True)
class Query:
    """A request for the spans that started in a period."""

    period: Period
    traces: Sequence[str] = ()
    """If given, only the spans of these traces. There may be at most `BATCH_SIZE`."""
    ended_after: datetime | None = None
    with_content: bool = True
    """If False, a span may have only its ids and times."""


@dataclass(frozen=True)
class Span:
    """One step of a trace. `row` is the platform's raw JSON, which a log format decodes."""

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
    """A dataset's examples, grouped by what a push does to them."""

    added: list[Example]
    changed: list[Example]
    removed: list[Example]
    kept: list[Example]


class Platform(ABC):
    """One project on a tracing platform."""

    usual_url: ClassVar[str]
    key_suffixes: ClassVar[tuple[str, ...]]
    """The names of its keys' environment variables, without the prefix."""
    url_variables: ClassVar[tuple[str, ...]]
    """The environment variables in which its SDKs look for the server's URL, in order."""

    def __init__(self, source: SourceSettings, retry_for: float) -> None:
        self.source = source
        self._prefix = source.env_prefix or source.platform.upper()
        address = Address(self.url_of(source), self._headers())
        self._check_key_matches_server(address)
        names = [f"{self._prefix}_{suffix}" for suffix in self.key_suffixes]
        self.api = ApiClient(address, names, retry_for)
        self._max_periods: dict[object, timedelta] = {}

    @classmethod
    def url_of(cls, source: SourceSettings) -> str:
        """Return the server's URL: from the source, else the environment, else the default."""
        found = cls._url_variable(source.env_prefix) or cls._url_variable(None)
        return source.url or (found[1] if found else cls.usual_url)

    def spans(self, query: Query) -> Iterator[list[Span]]:
        """Yield pages of the spans that match a query, newest first."""
        kind = bool(query.traces), query.with_content
        return self._query_in_subperiods(
            query.period, kind, lambda part: self._spans(replace(query, period=part))
        )

    @abstractmethod
    def feedback(self, spans: Sequence[Span], since: datetime) -> list[Record]:
        """Fetch the human feedback on these spans. Rows older than `since` may be omitted."""

    @abstractmethod
    def rated_traces(self, since: datetime, started_before: datetime) -> set[str]:
        """Return the ids of traces with human feedback since a time.

        Traces that started after `started_before` may be omitted.
        """

    @abstractmethod
    def trace_url(self) -> str:
        """Return the URL prefix that shows a trace when the trace's id is appended."""

    @abstractmethod
    def examples(self, dataset: str) -> list[Example]:
        """Return a dataset's examples, or an empty list if the dataset doesn't exist."""

    @abstractmethod
    def change_dataset(self, dataset: str, changes: DatasetChanges) -> None:
        """Apply changes to a data set, creating it if need be."""

    def as_stored(self, example: Example) -> Example:
        """Return an example as it would be read back after the platform stored it."""
        return example

    @abstractmethod
    def _spans(self, query: Query) -> Iterator[list[Span]]:
        """Yield pages of spans for a query whose period the platform accepts."""

    @abstractmethod
    def _headers(self) -> dict[str, str]:
        """Return the authentication headers."""

    def _query_in_subperiods(
        self, period: Period, kind: object, pages: Callable[[Period], Iterator[T]]
    ) -> Iterator[T]:
        """Query a period newest first, in sub-periods that are halved if the platform refuses one.

        Each `kind` of query has its own limit. A sub-period that fails midway repeats some pages.
        """
        end = period.end
        while end > period.start:
            max_period = self._max_periods.get(kind, MAX_QUERY_PERIOD)
            part = Period(max(period.start, end - max_period), end)
            try:
                yield from pages(part)
            except HeavyQueryError:
                if end - part.start <= MIN_QUERY_PERIOD:
                    raise
                self._max_periods[kind] = (end - part.start) / 2
            else:
                end = part.start
                self._max_periods[kind] = min(max_period * QUERY_GROWTH, MAX_QUERY_PERIOD)

    @classmethod
    def _url_variable(cls, prefix: str | None) -> tuple[str, str] | None:
        """Return the name and URL of the first of `url_variables` that is set, if any."""
        for variable in cls.url_variables:
            name = f"{prefix}_{variable.partition('_')[2]}" if prefix else variable
            if url := os.environ.get(name, "").strip().strip("\"'"):
                return name, _API_PATH.sub("", url)
        return None

    def _check_key_matches_server(self, address: Address) -> None:
        """Refuse to send a key to the vendor's cloud if the environment names another server."""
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
        """Return the environment variable with this source's prefix and `suffix`, or ""."""
        return os.environ.get(f"{self._prefix}_{suffix}", "").strip()

    def _required_variable(self, suffix: str) -> str:
        """Return the environment variable with this suffix. Raise InputError if it is unset."""
        if not (value := self._variable(suffix)):
            raise InputError(f"Set {self._prefix}_{suffix} in the environment.")
        return value


def in_batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """Split items into batches that are small enough for one API request."""
    return (items[start : start + BATCH_SIZE] for start in range(0, len(items), BATCH_SIZE))


def optional_time(value: object) -> datetime | None:
    """Parse a timestamp, or return None for an empty value."""
    return read_time(value) if value else None


def latest_feedback(feedback: Iterable[tuple[str, datetime, Record]]) -> list[Record]:
    """From (trace id, time, row) feedback, keep the latest row for each trace and score name."""
    in_order = sorted(feedback, key=lambda each: each[1])
    return list({(trace, row.get("name")): row for trace, _, row in in_order}.values())


class NotFoundError(InputError):
    """The platform answered 404."""


class HeavyQueryError(CannotMeasureError):
    """The platform answered 422, as Langfuse does when a query covers too much."""


class ApiClient:
    """A client for a JSON API that waits out rate limits and outages.

    `key_names` are the environment variables to mention if the server rejects the key.
    """

    def __init__(self, address: Address, key_names: Sequence[str], retry_for: float) -> None:
        self.label = address.label.rstrip("/")
        self._address, self._key_names, self._retries = address, key_names, Retries(retry_for)
        self._http = httpx2.Client(
            base_url=address.url, headers=address.headers, timeout=TIMEOUT_SECONDS
        )

    def get(self, path: str, **query: Any) -> Any:
        return self.request("GET", path, params=query)

    def request(self, method: str, path: str, **options: Any) -> Any:
        """Send a request with retries, and return its JSON, or None for an empty body."""

        async def attempt() -> httpx2.Response:
            return self._send(method, path, options)

        try:
            response = run_sync(self._retries.run(self.label, attempt))
        except (CallError, RunStoppedError) as failure:
            raise self._user_error(failure) from None
        with suppress(ValueError, RecursionError):
            return response.json() if response.content else None
        raise self.unexpected()

    def pages(
        self, method: str, path: str, query: Record, *, items: str, cursor: str
    ) -> Iterator[list[Record]]:
        """Yield each page's records, from the key `items`, until a page has no `cursor`."""
        cursor_query: Record = {}
        while True:
            options = {"params" if method == "GET" else "json": query | cursor_query}
            reply = self.request(method, path, **options)
            yield self.records(reply, items)
            if not (token := at(reply, cursor)):
                return
            if token == cursor_query.get("cursor"):
                raise self.unexpected()
            cursor_query = {"cursor": token}

    def by_offset(self, path: str, limit: int, **query: Any) -> Iterator[Record]:
        """Yield all the records of an endpoint that is paged by `offset` and `limit`."""
        for offset in count(0, limit):
            yield from (page := self.records(self.get(path, offset=offset, limit=limit, **query)))
            if len(page) < limit:
                return

    def records(self, reply: Any, key: str | None = None) -> list[Record]:
        """Return the list of objects that a reply is or has under `key`, or else raise."""
        found = reply.get(key) if key and isinstance(reply, dict) else reply
        if not isinstance(found, list) or not all(isinstance(each, dict) for each in found):
            raise self.unexpected()
        return found

    def unexpected(self) -> EvalcoreError:
        """Build the error for a response that doesn't have the expected form."""
        return InputError(
            f"{self.label} gave an unexpected answer. Check the source's url and platform."
        )

    def close(self) -> None:
        self._http.close()

    def _send(self, method: str, path: str, options: dict[str, Any]) -> httpx2.Response:
        """Send a request once. Raise a classified failure unless it succeeds."""
        try:
            response = self._http.request(method, path, **options)
        except httpx2.RequestError as error:
            raise self._address.connection_failure(error) from None
        if response.is_success:
            return response
        failure = self._address.status_failure(response)
        if isinstance(failure, TransientError) and failure.status == 429:
            failure.wait = failure.wait or RATE_LIMIT_SECONDS
        raise failure

    def _user_error(self, failure: CallError | RunStoppedError) -> EvalcoreError:
        """Convert a failed call to an error for the user, with a remedy where one is known."""
        message = str(failure).rstrip(".")
        if failure.status in (401, 403):
            return InputError(f"{message}. Check {listing(self._key_names)} in the environment.")
        if failure.status == 404:
            return NotFoundError(f"{message}. Check the source's url and project.")
        return (HeavyQueryError if failure.status == 422 else CannotMeasureError)(f"{message}.")
