"""What pulling and pushing need of a tracing platform."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, TypeVar

from evalcore.errors import InputError
from evalcore.logs.formats.base import Record
from evalcore.logs.sources.client import ApiClient
from evalcore.models.http import Address
from evalcore.settings import SourceSettings

T = TypeVar("T")
PAGE_SIZE = 1000
AT_ONCE = 100
"""How many ids go in one request, and how many scores or examples come in one page."""


@dataclass(frozen=True)
class Period:
    """From `start`, up to but without `end`."""

    start: datetime
    end: datetime

    def __contains__(self, moment: datetime) -> bool:
        return self.start <= moment < self.end


@dataclass(frozen=True)
class Span:
    """One step of a trace. `row` is as the platform gave it, which a log format reads."""

    trace: str
    start: datetime
    is_finished_root: bool
    row: Record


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

    def __init__(self, source: SourceSettings, retry_for: float) -> None:
        self.source = source
        self._prefix = source.env_prefix or source.platform.upper()
        address = Address(source.url or self.usual_url, self._headers())
        names = [f"{self._prefix}_{suffix}" for suffix in self.key_suffixes]
        self.api = ApiClient(address, names, retry_for)

    @abstractmethod
    def spans(self, period: Period) -> Iterator[list[Span]]:
        """Yield pages of the spans that started in a period, in any order."""

    @abstractmethod
    def spans_of(self, traces: Sequence[str], period: Period) -> Iterator[list[Span]]:
        """Yield pages of the spans of at most `AT_ONCE` traces, which lie in this period."""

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

    @abstractmethod
    def _headers(self) -> dict[str, str]:
        """Return the headers that carry the keys."""

    def _variable(self, suffix: str) -> str:
        return os.environ.get(f"{self._prefix}_{suffix}", "").strip()

    def _required_variable(self, suffix: str) -> str:
        if not (value := self._variable(suffix)):
            raise InputError(f"Set {self._prefix}_{suffix} in the environment.")
        return value


def in_batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + AT_ONCE] for start in range(0, len(items), AT_ONCE))


def latest_of_each(feedback: Iterable[tuple[str, datetime, Record]]) -> list[Record]:
    """Of rows with their trace and time, keep the latest that a trace has under each name."""
    in_order = sorted(feedback, key=lambda each: each[1])
    return list({(trace, row.get("name")): row for trace, _, row in in_order}.values())
