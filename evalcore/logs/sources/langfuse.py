"""Langfuse's public API: version 2 of observations, and version 3 of scores."""

import json
from base64 import b64encode
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property
from itertools import chain, count
from urllib.parse import quote
from uuid import uuid4

from evalcore.files.tables.times import read_time
from evalcore.logs.formats.base import Record
from evalcore.logs.formats.langfuse import scored_trace
from evalcore.logs.formats.values import at
from evalcore.logs.reading.feedback import is_from_a_person
from evalcore.logs.sources.client import NotFoundError
from evalcore.logs.sources.platform import (
    AT_ONCE,
    PAGE_SIZE,
    DatasetChanges,
    Example,
    Period,
    Platform,
    Span,
    latest_of_each,
)

FIELDS = "core,basic,io,model,metadata,trace_context"
ITEMS = "/api/public/dataset-items"


class Langfuse(Platform):
    usual_url = "https://cloud.langfuse.com"
    key_suffixes = ("PUBLIC_KEY", "SECRET_KEY")

    def spans(self, period: Period) -> Iterator[list[Span]]:
        return self._observations(period, {})

    def spans_of(self, traces: Sequence[str], period: Period) -> Iterator[list[Span]]:
        own = {"type": "stringOptions", "column": "traceId", "operator": "any of", "value": traces}
        return self._observations(period, {"filter": json.dumps([own])})

    def feedback(self, spans: Sequence[Span], since: datetime) -> list[Record]:
        scores = self._scores(since)
        traces = dict.fromkeys(span.trace for span in spans)
        return [score for trace in traces for score in scores.get(trace, ())]

    def rated_traces(self, since: datetime, started_before: datetime) -> set[str]:
        return set(self._scores(since))

    def trace_url(self) -> str:
        return f"{self.api.label}/project/{quote(self._project_id)}/traces/"

    def examples(self, dataset: str) -> list[Example]:
        if not self._has_dataset(dataset):
            return []
        items: list[Record] = []
        for page in count(1):
            reply = self.api.get(ITEMS, datasetName=dataset, page=page, limit=AT_ONCE)
            items += self.api.records(reply, "data")
            if page >= (at(reply, "meta.totalPages") or 0):
                break
        return [
            Example(item["input"], item["expectedOutput"] or {}, item["metadata"] or {}, item["id"])
            for item in items
            if item["status"] == "ACTIVE"
        ]

    def change_dataset(self, dataset: str, changes: DatasetChanges) -> None:
        """Archive what is removed, blanked. Deleting an item would delete its experiments too."""
        if not self._has_dataset(dataset):
            self.api.request("POST", "/api/public/v2/datasets", json={"name": dataset})
        for example in (*changes.added, *changes.changed):
            self._store(dataset, example, "ACTIVE")
        for example in changes.removed:
            self._store(dataset, Example({}, {}, {}, example.id), "ARCHIVED")

    def _headers(self) -> dict[str, str]:
        keys = ":".join(map(self._required_variable, self.key_suffixes))
        return {"Authorization": f"Basic {b64encode(keys.encode()).decode()}"}

    @cached_property
    def _project_id(self) -> str:
        if not (project := at(self.api.get("/api/public/projects"), "data.0.id")):
            raise self.api.unexpected()
        return str(project)

    def _observations(self, period: Period, more: Record) -> Iterator[list[Span]]:
        query = {"fields": FIELDS, "limit": PAGE_SIZE, **more}
        query |= {"fromStartTime": period.start.isoformat(), "toStartTime": period.end.isoformat()}
        path = "/api/public/v2/observations"
        for page in self.api.pages("GET", path, query, items="data", cursor="meta.cursor"):
            yield [_span(row) for row in page if row.get("traceId")]

    def _scores(self, since: datetime) -> dict[str, list[Record]]:
        """Return people's scores by trace. They are read once, as a page holds so few."""
        if since not in self._scores_since:
            query = {"fields": "subject", "source": "API,ANNOTATION", "limit": AT_ONCE}
            query["fromTimestamp"] = since.isoformat()
            path = "/api/public/v3/scores"
            pages = self.api.pages("GET", path, query, items="data", cursor="meta.cursor")
            found = [
                (trace, read_time(score["timestamp"]), score)
                for score in chain.from_iterable(pages)
                if is_from_a_person(score["name"]) and (trace := scored_trace(score))
            ]
            by_trace: dict[str, list[Record]] = {}
            for score in latest_of_each(found):
                by_trace.setdefault(str(scored_trace(score)), []).append(score)
            self._scores_since[since] = by_trace
        return self._scores_since[since]

    @cached_property
    def _scores_since(self) -> dict[datetime, dict[str, list[Record]]]:
        return {}

    def _has_dataset(self, dataset: str) -> bool:
        try:
            self.api.get(f"/api/public/v2/datasets/{quote(dataset, safe='')}")
        except NotFoundError:
            return False
        return True

    def _store(self, dataset: str, example: Example, status: str) -> None:
        # With its id chosen here, a request that is tried again adds no second item.
        item: Record = {"id": example.id or str(uuid4()), "datasetName": dataset, "status": status}
        item |= {"input": example.input, "expectedOutput": example.output}
        self.api.request("POST", ITEMS, json=item | {"metadata": example.metadata})


def _span(row: Record) -> Span:
    is_root = row.get("isRootObservation") or not row.get("parentObservationId")
    is_finished_root = bool(is_root and row.get("endTime"))
    return Span(row["traceId"], read_time(row["startTime"]), is_finished_root, row)
