"""Langfuse's public API: version 2 of observations, and version 3 of scores."""

import json
import re
from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain, count
from typing import Any
from urllib.parse import quote
from uuid import uuid4

from evalcore.formats.tables.times import read_time
from evalcore.formats.vendors.records import Record, at
from evalcore.workspace.logs.formats.tracing_platforms import scored_trace_id
from evalcore.workspace.logs.readers.feedback import is_from_a_person
from evalcore.workspace.sync.platforms.platform import (
    BATCH_SIZE,
    PAGE_SIZE,
    DatasetChanges,
    Example,
    NotFoundError,
    Period,
    Platform,
    Query,
    Span,
    latest_feedback,
    optional_time,
)

FIELDS = "core,basic,io,model,metadata,trace_context"
ITEMS_PATH = "/api/public/dataset-items"
INTERNAL_ENVIRONMENT = re.compile(r"langfuse-.*|sdk-experiment")
"""Where Langfuse puts the traces of its own judges and experiments."""
STRIPPED_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f]")
"""Langfuse removes these control characters from the text of a data set's items."""


class Langfuse(Platform):
    usual_url = "https://cloud.langfuse.com"
    key_suffixes = ("PUBLIC_KEY", "SECRET_KEY")
    url_variables = ("LANGFUSE_BASE_URL", "LANGFUSE_HOST", "LANGFUSE_BASEURL")
    _scores_since: datetime | None = None

    def feedback(self, spans: Sequence[Span], since: datetime) -> list[Record]:
        self._read_scores(since)
        traces = dict.fromkeys(span.trace for span in spans)
        return latest_feedback(
            (trace, time, score) for trace in traces for time, score in self._scores.get(trace, ())
        )

    def rated_traces(self, since: datetime, started_before: datetime) -> set[str]:
        self._read_scores(since)
        return {
            trace for trace, scores in self._scores.items() if any(t >= since for t, _ in scores)
        }

    def trace_url(self) -> str:
        return f"{self.api.label}/project/{quote(self._project_id)}/traces/"

    def examples(self, dataset: str) -> list[Example]:
        if not self._has_dataset(dataset):
            return []
        items: list[Record] = []
        for page in count(1):
            reply = self.api.get(ITEMS_PATH, datasetName=dataset, page=page, limit=BATCH_SIZE)
            items += self.api.records(reply, "data")
            if page >= (at(reply, "meta.totalPages") or 0):
                break
        return [
            Example(item["input"], item["expectedOutput"] or {}, item["metadata"] or {}, item["id"])
            for item in items
            if item["status"] == "ACTIVE"
        ]

    def change_dataset(self, dataset: str, changes: DatasetChanges) -> None:
        """Apply the changes. Removed items are blanked and archived, to keep their experiments."""
        if not self._has_dataset(dataset):
            self.api.request("POST", "/api/public/v2/datasets", json={"name": dataset})
        for example in (*changes.added, *changes.changed):
            self._upsert_item(dataset, example, "ACTIVE")
        for example in changes.removed:
            self._upsert_item(dataset, Example({}, {}, {}, example.id), "ARCHIVED")

    def as_stored(self, example: Example) -> Example:
        fields = {name: getattr(example, name) for name in ("input", "output", "metadata")}
        return replace(example, **_without_control_characters(fields))

    def _headers(self) -> dict[str, str]:
        keys = ":".join(map(self._required_variable, self.key_suffixes))
        return {"Authorization": f"Basic {b64encode(keys.encode()).decode()}"}

    @cached_property
    def _project_id(self) -> str:
        if not (project := at(self.api.get("/api/public/projects"), "data.0.id")):
            raise self.api.unexpected()
        return str(project)

    def _spans(self, query: Query) -> Iterator[list[Span]]:
        period, filters = query.period, []
        params = {"fields": FIELDS if query.with_content else "core,basic", "limit": PAGE_SIZE}
        params |= {"fromStartTime": period.start.isoformat(), "toStartTime": period.end.isoformat()}
        if query.traces:
            filters.append(_filter("stringOptions", "traceId", "any of", query.traces))
        elif self.source.environment:
            params["environment"] = self.source.environment
        if query.ended_after:
            filters.append(_filter("datetime", "endTime", ">", query.ended_after.isoformat()))
        if filters:
            params["filter"] = json.dumps(filters)
        path = "/api/public/v2/observations"
        for page in self.api.pages("GET", path, params, items="data", cursor="meta.cursor"):
            yield [self._to_span(row) for row in page if row.get("traceId")]

    def _to_span(self, row: Record) -> Span:
        """Convert an observation to a span, which is traffic if its environment is wanted."""
        environment, chosen = row.get("environment") or "default", self.source.environment
        return Span(
            row["traceId"],
            row["id"],
            read_time(row["startTime"]),
            optional_time(row.get("endTime")),
            bool(row.get("isRootObservation") or not row.get("parentObservationId")),
            row,
            environment == chosen if chosen else not INTERNAL_ENVIRONMENT.fullmatch(environment),
        )

    @cached_property
    def _scores(self) -> dict[str, list[tuple[datetime, Record]]]:
        """Human scores since `_scores_since`, by trace, each with its time."""
        return {}

    def _read_scores(self, since: datetime) -> None:
        """Extend `_scores` back to `since`, fetching only the period that is not yet loaded."""
        unread = Period(since, self._scores_since or datetime.now(UTC))
        for score in chain.from_iterable(
            self._query_in_subperiods(unread, "scores", self._score_pages)
        ):
            if is_from_a_person(score["name"]) and (trace := scored_trace_id(score)):
                self._scores.setdefault(trace, []).append((read_time(score["timestamp"]), score))
        self._scores_since = min(unread.start, unread.end)

    def _score_pages(self, period: Period) -> Iterator[list[Record]]:
        """Yield pages of the API and annotation scores that were given in a period."""
        params = {"fields": "subject", "source": "API,ANNOTATION", "limit": BATCH_SIZE}
        params |= {"fromTimestamp": period.start.isoformat(), "toTimestamp": period.end.isoformat()}
        path = "/api/public/v3/scores"
        return self.api.pages("GET", path, params, items="data", cursor="meta.cursor")

    def _has_dataset(self, dataset: str) -> bool:
        try:
            self.api.get(f"/api/public/v2/datasets/{quote(dataset, safe='')}")
        except NotFoundError:
            return False
        return True

    def _upsert_item(self, dataset: str, example: Example, status: str) -> None:
        # Choosing the id here makes a retry idempotent.
        item: Record = {"id": example.id or str(uuid4()), "datasetName": dataset, "status": status}
        item |= {"input": example.input, "expectedOutput": example.output}
        self.api.request("POST", ITEMS_PATH, json=item | {"metadata": example.metadata})


def _filter(kind: str, column: str, operator: str, value: object) -> Record:
    """Build one condition of a Langfuse query's `filter`."""
    return {"type": kind, "column": column, "operator": operator, "value": value}


def _without_control_characters(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_control_characters(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_control_characters(item) for item in value]
    return STRIPPED_CHARACTERS.sub("", value) if isinstance(value, str) else value
