"""Phoenix's REST API: spans, annotations and data sets."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import chain
from urllib.parse import quote
from uuid import uuid4

from evalcore.formats.tables.times import read_time
from evalcore.formats.vendors.records import Record
from evalcore.workspace.logs.readers.feedback import is_from_a_person
from evalcore.workspace.sync.platforms.platform import (
    PAGE_SIZE,
    DatasetChanges,
    Example,
    Period,
    Platform,
    Query,
    Span,
    in_batches,
    latest_feedback,
)


class Phoenix(Platform):
    usual_url = "http://localhost:6006"
    key_suffixes = ("API_KEY",)
    url_variables = ("PHOENIX_ENDPOINT", "PHOENIX_COLLECTOR_ENDPOINT", "PHOENIX_BASE_URL")

    def feedback(self, spans: Sequence[Span], since: datetime) -> list[Record]:
        """Return the human annotations of these spans and their traces, each with a trace id."""
        trace_of = {span.id: span.trace for span in spans}
        of_spans = self._annotations("span", list(trace_of))
        found = chain(
            (each | {"trace_id": trace_of[each["span_id"]]} for each in of_spans),
            self._annotations("trace", list(dict.fromkeys(trace_of.values()))),
        )
        return latest_feedback((a["trace_id"], read_time(a["updated_at"]), a) for a in found)

    def rated_traces(self, since: datetime, started_before: datetime) -> set[str]:
        earliest = started_before - timedelta(days=self.source.feedback_days)
        return {
            annotation["trace_id"]
            for page in self.spans(Query(Period(earliest, started_before)))
            for annotation in self.feedback(page, since)
            if read_time(annotation["updated_at"]) >= since
        }

    def trace_url(self) -> str:
        return f"{self.api.label}/redirects/traces/"

    def examples(self, dataset: str) -> list[Example]:
        found = self.api.records(self.api.get("/v1/datasets", name=dataset), "data")
        if not found or not found[0]["example_count"]:
            return []
        reply = self.api.get(f"/v1/datasets/{found[0]['id']}/examples")
        return [
            Example(row["input"], row["output"], row["metadata"], row["id"])
            for row in self.api.records(reply["data"], "examples")
        ]

    def change_dataset(self, dataset: str, changes: DatasetChanges) -> None:
        """Upload the remaining examples as a new version, which deletes all others."""
        examples = [*changes.kept, *changes.changed, *changes.added]
        upload = {
            "action": "update",
            "name": dataset,
            "example_ids": [example.id or str(uuid4()) for example in examples],
            "inputs": [example.input for example in examples],
            "outputs": [example.output for example in examples],
            "metadata": [example.metadata for example in examples],
        }
        self.api.request("POST", "/v1/datasets/upload", params={"sync": True}, json=upload)

    def _headers(self) -> dict[str, str]:
        key = self._variable("API_KEY")
        return {"Authorization": f"Bearer {key}"} if key else {}

    def _spans(self, query: Query) -> Iterator[list[Span]]:
        """Yield pages of spans. Phoenix lists spans by arrival, so `ended_after` needs no query."""
        if query.ended_after:
            return
        period = query.period
        times = {"start_time": period.start.isoformat(), "end_time": period.end.isoformat()}
        for page in self._pages("spans", times | {"trace_id": query.traces}):
            yield list(map(_to_span, page))

    def _annotations(self, subject: str, ids: Sequence[str]) -> Iterator[Record]:
        """Yield the human annotations of these ids, whose `subject` is `span` or `trace`."""
        for batch in in_batches(ids):
            found = chain.from_iterable(
                self._pages(f"{subject}_annotations", {f"{subject}_ids": batch})
            )
            human = (each for each in found if each["annotator_kind"] == "HUMAN")
            yield from (each for each in human if is_from_a_person(each["name"]))

    def _pages(self, kind: str, query: Record) -> Iterator[list[Record]]:
        """Yield pages of one of the project's collections, such as `spans`."""
        path = f"/v1/projects/{quote(self.source.project, safe='')}/{kind}"
        query = query | {"limit": PAGE_SIZE}
        return self.api.pages("GET", path, query, items="data", cursor="next_cursor")


def _to_span(row: Record) -> Span:
    """Convert a Phoenix row to a span. Phoenix only receives spans that have ended."""
    ids, start, end = row["context"], read_time(row["start_time"]), read_time(row["end_time"])
    return Span(ids["trace_id"], ids["span_id"], start, end, not row.get("parent_id"), row)
