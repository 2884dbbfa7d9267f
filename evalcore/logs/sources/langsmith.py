"""LangSmith's API: version 2 of the query for runs, feedback, and data sets."""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from uuid import uuid4

from evalcore.errors import InputError
from evalcore.files.tables.times import read_time
from evalcore.logs.formats.base import Record
from evalcore.logs.reading.feedback import is_from_a_person
from evalcore.logs.sources.platform import (
    AT_ONCE,
    PAGE_SIZE,
    DatasetChanges,
    Example,
    Period,
    Platform,
    Span,
    in_batches,
)

SELECTS = (
    *("ID", "NAME", "RUN_TYPE", "STATUS", "START_TIME", "END_TIME", "ERROR", "EXTRA", "METADATA"),
    *("INPUTS", "OUTPUTS", "PARENT_RUN_IDS", "TRACE_ID", "THREAD_ID", "TAGS", "FEEDBACK_STATS"),
)
LONGEST_QUERY = timedelta(days=400)


class LangSmith(Platform):
    usual_url = "https://api.smith.langchain.com"
    key_suffixes = ("API_KEY", "WORKSPACE_ID")

    def spans(self, period: Period) -> Iterator[list[Span]]:
        return self._runs(period, {})

    def spans_of(self, traces: Sequence[str], period: Period) -> Iterator[list[Span]]:
        kept = Period(max(period.start, period.end - LONGEST_QUERY), period.end)
        for trace in traces:
            yield from self._runs(kept, {"trace_id": trace})

    def feedback(self, spans: Sequence[Span], since: datetime) -> list[Record]:
        """Return nothing, since each run comes with its feedback."""
        return []

    def rated_traces(self, since: datetime, started_before: datetime) -> set[str]:
        query = {"session": self._project["id"], "min_created_at": since.isoformat()}
        given = self.api.by_offset("/api/v1/feedback", AT_ONCE, **query)
        traces = (f.get("trace_id") or f.get("run_id") for f in given if is_from_a_person(f["key"]))
        return set(filter(None, traces))

    def trace_url(self) -> str:
        site = re.sub(r"\bapi\.(?=smith\.langchain\.com$)", "", self.api.label)
        return f"{site}/o/{self._project['tenant_id']}/projects/p/{self._project['id']}/r/"

    def examples(self, dataset: str) -> list[Example]:
        if (found := self._named("datasets", dataset)) is None:
            return []
        return [
            Example(row["inputs"], row.get("outputs") or {}, row.get("metadata") or {}, row["id"])
            for row in self.api.by_offset("/api/v1/examples", AT_ONCE, dataset=found["id"])
        ]

    def change_dataset(self, dataset: str, changes: DatasetChanges) -> None:
        found = self._named("datasets", dataset) or self.api.request(
            "POST", "/api/v1/datasets", json={"name": dataset, "data_type": "kv"}
        )
        path = f"/api/v1/platform/datasets/{found['id']}/examples"
        for method, examples in (("POST", changes.added), ("PATCH", changes.changed)):
            for batch in in_batches(examples):
                parts = [part for example in batch for part in _parts(example)]
                self.api.request(method, path, files=parts)
        for batch in in_batches(changes.removed):
            ids = [example.id for example in batch]
            self.api.request("DELETE", "/api/v1/examples", params={"example_ids": ids})

    def _headers(self) -> dict[str, str]:
        workspace = self._variable("WORKSPACE_ID")
        key = {"x-api-key": self._required_variable("API_KEY")}
        return key | {"X-Tenant-Id": workspace} if workspace else key

    @cached_property
    def _project(self) -> Record:
        if (found := self._named("sessions", self.source.project)) is None:
            raise InputError(f"{self.api.label} has no project “{self.source.project}”.")
        return found

    def _named(self, kind: str, name: str) -> Record | None:
        found = self.api.records(self.api.get(f"/api/v1/{kind}", name=name, limit=1))
        return next(iter(found), None)

    def _runs(self, period: Period, more: Record) -> Iterator[list[Span]]:
        query = {"project_ids": [self._project["id"]], "selects": SELECTS, "page_size": PAGE_SIZE}
        query |= {"min_start_time": period.start.isoformat(), **more}
        query |= {"max_start_time": period.end.isoformat()}
        path = "/api/v2/runs/query"
        for page in self.api.pages("POST", path, query, items="items", cursor="next_cursor"):
            yield list(map(_span, page))


def _span(run: Record) -> Span:
    is_finished_root = run["id"] == run["trace_id"] and bool(run.get("end_time"))
    return Span(run["trace_id"], read_time(run["start_time"]), is_finished_root, run)


def _parts(example: Example) -> Iterator[tuple[str, tuple[None, bytes, str, dict[str, str]]]]:
    """Yield an example as the parts of a multipart request. Each must state its length."""
    name = example.id or str(uuid4())
    values = {
        name: {"metadata": example.metadata},
        f"{name}.inputs": example.input,
        f"{name}.outputs": example.output,
    }
    for part, value in values.items():
        content = json.dumps(value).encode()
        yield part, (None, content, "application/json", {"Content-Length": str(len(content))})
