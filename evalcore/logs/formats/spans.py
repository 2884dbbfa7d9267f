"""OpenTelemetry spans, out of the envelopes that OTLP, Tempo, Jaeger, SDKs and Phoenix write."""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from evalcore.files.tables import limits
from evalcore.logs.formats.base import Record, Step
from evalcore.logs.formats.values import at, decoded, name_at, objects

ENVELOPES = (
    *("resourceSpans", "batches", "scopeSpans", "instrumentationLibrarySpans", "spans", "data"),
    *("resource_spans", "scope_spans", "resourceLogs", "scopeLogs", "logRecords"),
)
FAILED = ("2", "ERROR", "STATUS_CODE_ERROR", "StatusCode.ERROR")
GROUPS_IN_DEPTH = 4


@dataclass(frozen=True)
class Span:
    """One span or event. Its `attributes` are flat, with dotted names."""

    fields: Record
    attributes: Record

    def has(self, *prefixes: str) -> bool:
        return any(key.startswith(prefixes) for key in self.attributes)

    def events(self) -> list["Span"]:
        found = objects(at(self.fields, "events", "span_events"))
        return [Span(event, _attributes(event)) for event in found]

    def listed(self, prefix: str) -> list[Record]:
        """Rebuild a list of objects from `prefix.0.role`, `prefix.0.content` and so on."""
        if whole := objects(self.attributes.get(prefix)):
            entries = {f"{n}.{k}": v for n, each in enumerate(whole) for k, v in each.items()}
        else:
            start = f"{prefix}."
            entries = {
                k[len(start) :]: v for k, v in self.attributes.items() if k.startswith(start)
            }
        tree: Record = {}
        for path, value in entries.items():
            *parents, last = path.split(".", limits.NESTING // 10)
            branch = tree
            for step in parents:
                if not isinstance(branch.get(step), dict):
                    branch[step] = {}
                branch = branch[step]
            branch[last] = value
        return objects(_with_lists(tree))

    def step(self) -> Step:
        """Return what every span has, for a convention to complete."""
        fields, attributes = self.fields, self.attributes
        failed = name_at(fields, "status.code", "status.status_code", "status_code") in FAILED
        reason = name_at(fields, "status.message", "status.description", "status_message")
        return Step(
            trace=_hex(name_at(fields, "traceId", "traceID", "trace_id", "context.trace_id")),
            id=_hex(name_at(fields, "spanId", "spanID", "span_id", "context.span_id")),
            parent=_hex(
                name_at(
                    fields, "parentSpanId", "parent_span_id", "parent_id", "references.0.spanID"
                )
            ),
            name=name_at(attributes, "gen_ai.tool.name", "tool.name") or name_at(fields, "name"),
            start=at(
                fields,
                "startTimeUnixNano",
                "start_time_unix_nano",
                "startTime",
                "start_time",
                "timeUnixNano",
            ),
            user=name_at(attributes, "user.id", "enduser.id", "gen_ai.user.id"),
            conversation=name_at(attributes, "gen_ai.conversation.id", "session.id"),
            error=(reason or "error") if failed else name_at(attributes, "error.type"),
        )


def is_envelope(record: Record) -> bool:
    """Whether it has a key that only OpenTelemetry uses, or Jaeger's."""
    telling = (key for key in ENVELOPES if key not in ("spans", "data", "batches"))
    return any(key in record for key in telling) or record.keys() >= {"traceID", "spans"}


def spans(record: Record) -> Iterator[Span]:
    lists = [record[key] for key in ENVELOPES if isinstance(record.get(key), list)]
    if not lists:
        yield Span(record, _attributes(record))
    for inner in lists:
        for each in objects(inner):
            yield from spans(each)


def plain(value: Any) -> Any:
    """Undo OTLP's typed values, such as `{"stringValue": "hi"}`."""
    match value:
        case {"arrayValue": array}:
            return [plain(item) for item in objects(at(array, "values"))]
        case {"kvlistValue": pairs}:
            return _pairs(at(pairs, "values"))
        case dict() if len(value) == 1 and next(iter(value)).endswith("Value"):
            return next(iter(value.values()))
    return value


def _pairs(pairs: Any) -> Record:
    return {str(pair.get("key")): plain(pair.get("value")) for pair in objects(pairs)}


def _attributes(span: Record) -> Record:
    given = decoded(at(span, "attributes", "tags"))
    if isinstance(given, list):
        return _pairs(given)
    if isinstance(given, dict):
        return dict(_flattened(given, "", GROUPS_IN_DEPTH))
    # A table has a column for each attribute, and some dumps hold nothing but the attributes.
    columns = {key: value for key, value in span.items() if "." in key and value not in ("", None)}
    return {key.removeprefix("attributes."): value for key, value in columns.items()}


def _flattened(group: Record, prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in group.items():
        yield prefix + key, value
        if isinstance(value, dict) and depth:
            yield from _flattened(value, f"{prefix}{key}.", depth - 1)


def _with_lists(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    places = [key for key in tree if re.fullmatch(r"[0-9]{1,6}", key)]
    if places:
        return [_with_lists(tree[place]) for place in sorted(places, key=int)]
    return {key: _with_lists(value) for key, value in tree.items()}


def _hex(identifier: str | None) -> str | None:
    """Spell a trace's or a span's id in hexadecimal.

    Protobuf's JSON has ids in base64, where every tracing tool shows hexadecimal.
    """
    if identifier and re.fullmatch(r"[A-Za-z0-9+/]{22}==|[A-Za-z0-9+/]{11}=", identifier):
        return base64.b64decode(identifier).hex()
    return identifier and identifier.removeprefix("0x")
