"""LangSmith's API: version 2 of projects and of the query for runs, feedback, and data sets."""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property
from uuid import uuid4

from evalcore.core.errors import InputError
from evalcore.formats.tables.times import read_time
from evalcore.formats.vendors.records import Record
from evalcore.workspace.logs.readers.feedback import is_from_a_person
from evalcore.workspace.sync.platforms.platform import (
    BATCH_SIZE,
    PAGE_SIZE,
    DatasetChanges,
    Example,
    NotFoundError,
    Platform,
    Query,
    Span,
    in_batches,
    optional_time,
)

IDS_AND_TIMES = ("ID", "TRACE_ID", "START_TIME", "END_TIME")
RUN_FIELDS = (
    *(*IDS_AND_TIMES, "NAME", "RUN_TYPE", "STATUS", "ERROR", "EXTRA", "METADATA"),
    *("INPUTS", "OUTPUTS", "PARENT_RUN_IDS", "THREAD_ID", "TAGS", "FEEDBACK_STATS"),
)


class LangSmith(Platform):
    usual_url = "https://api.smith.langchain.com"
    key_suffixes = ("API_KEY", "WORKSPACE_ID")
    url_variables = ("LANGSMITH_ENDPOINT", "LANGCHAIN_ENDPOINT")

    def feedback(self, spans: Sequence[Span], since: datetime) -> list[Record]:
        """Return nothing, since each run comes with its feedback."""
        return []

    def rated_traces(self, since: datetime, started_before: datetime) -> set[str]:
        query = {"session": self._project["id"], "min_created_at": since.isoformat()}
        given = self.api.by_offset("/api/v1/feedback", BATCH_SIZE, **query)
        traces = (f.get("trace_id") or f.get("run_id") for f in given if is_from_a_person(f["key"]))
        return set(filter(None, traces))

    def trace_url(self) -> str:
        site = re.sub(r"\bapi\.(?=smith\.langchain\.com$)", "", self.api.label)
        return f"{site}/o/{self._project['tenant_id']}/projects/p/{self._project['id']}/r/"

    def examples(self, dataset: str) -> list[Example]:
        if (found := self._find_dataset(dataset)) is None:
            return []
        return [
            Example(row["inputs"], row.get("outputs") or {}, row.get("metadata") or {}, row["id"])
            for row in self.api.by_offset("/api/v1/examples", BATCH_SIZE, dataset=found["id"])
        ]

    def change_dataset(self, dataset: str, changes: DatasetChanges) -> None:
        found = self._find_dataset(dataset) or self.api.request(
            "POST", "/api/v1/datasets", json={"name": dataset, "data_type": "kv"}
        )
        path = f"/api/v1/platform/datasets/{found['id']}/examples"
        for method, examples in (("POST", changes.added), ("PATCH", changes.changed)):
            for batch in in_batches(examples):
                parts = [part for example in batch for part in _multipart_fields(example)]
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
        """The record of the source's project. Raises InputError if there is no such project."""
        query = {"name": self.source.project, "page_size": 1}
        try:
            found = self.api.records(self.api.get("/api/v2/sessions", **query), "items")
        except NotFoundError:  # A self-hosted server may be older than that route.
            found = self.api.records(self.api.get("/api/v1/sessions", name=query["name"], limit=1))
        if not found:
            raise InputError(f"{self.api.label} has no project “{self.source.project}”.")
        return found[0]

    def _find_dataset(self, name: str) -> Record | None:
        found = self.api.records(self.api.get("/api/v1/datasets", name=name, limit=1))
        return next(iter(found), None)

    def _spans(self, query: Query) -> Iterator[list[Span]]:
        body = {"project_ids": [self._project["id"]], "page_size": PAGE_SIZE}
        body["selects"] = RUN_FIELDS if query.with_content else IDS_AND_TIMES
        body["min_start_time"] = query.period.start.isoformat()
        body["max_start_time"] = query.period.end.isoformat()
        if query.traces:
            body["filter"] = f"in(trace_id, {json.dumps(query.traces)})"
        elif query.ended_after:
            body["filter"] = f'gt(end_time, "{query.ended_after.isoformat()}")'
        path = "/api/v2/runs/query"
        for page in self.api.pages("POST", path, body, items="items", cursor="next_cursor"):
            yield list(map(_to_span, page))


def _to_span(run: Record) -> Span:
    """Convert a LangSmith run to a span."""
    start, end = read_time(run["start_time"]), optional_time(run.get("end_time"))
    return Span(run["trace_id"], run["id"], start, end, run["id"] == run["trace_id"], run)


def _multipart_fields(
    example: Example,
) -> Iterator[tuple[str, tuple[None, bytes, str, dict[str, str]]]]:
    """Yield an example as the fields of a multipart request. Each must state its length."""
    name = example.id or str(uuid4())
    values = {
        name: {"metadata": example.metadata},
        f"{name}.inputs": example.input,
        f"{name}.outputs": example.output,
    }
    for part, value in values.items():
        content = json.dumps(value).encode()
        yield part, (None, content, "application/json", {"Content-Length": str(len(content))})
