"""OpenTelemetry spans: reading their envelopes, and recovering messages that a limit cut off.

An SDK keeps 128 attributes and 128 events a span. Some SDKs drop the oldest and others the newest,
and with the newest goes the question. A limit on length cuts a JSON value in the middle.
"""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from evalcore.core.messages import Message, user_texts
from evalcore.formats.tables import limits
from evalcore.formats.vendors.chats import chat_in, turns
from evalcore.formats.vendors.records import Record, at, decoded, dicts_in, text_at
from evalcore.workspace.logs.formats.base import Step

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
        found = dicts_in(at(self.fields, "events", "span_events"))
        return [Span(event, _attributes(event)) for event in found]

    def listed(self, prefix: str) -> list[Record]:
        """Rebuild a list of objects from `prefix.0.role`, `prefix.0.content` and so on."""
        if whole := dicts_in(self.attributes.get(prefix)):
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
        return dicts_in(_with_lists(tree))

    def step(self) -> Step:
        """Return what every span has, for a convention to complete."""
        fields, attributes = self.fields, self.attributes
        failed = text_at(fields, "status.code", "status.status_code", "status_code") in FAILED
        reason = text_at(fields, "status.message", "status.description", "status_message")
        return Step(
            trace=_hex(text_at(fields, "traceId", "traceID", "trace_id", "context.trace_id")),
            id=_hex(text_at(fields, "spanId", "spanID", "span_id", "context.span_id")),
            parent=_hex(
                text_at(
                    fields, "parentSpanId", "parent_span_id", "parent_id", "references.0.spanID"
                )
            ),
            name=text_at(attributes, "gen_ai.tool.name", "tool.name") or text_at(fields, "name"),
            start=at(
                fields,
                "startTimeUnixNano",
                "start_time_unix_nano",
                "startTime",
                "start_time",
                "timeUnixNano",
            ),
            user=text_at(attributes, "user.id", "enduser.id", "gen_ai.user.id"),
            conversation=text_at(attributes, "gen_ai.conversation.id", "session.id"),
            error=(reason or "error") if failed else text_at(attributes, "error.type"),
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
        for each in dicts_in(inner):
            yield from spans(each)


def plain(value: Any) -> Any:
    """Undo OTLP's typed values, such as `{"stringValue": "hi"}`."""
    match value:
        case {"arrayValue": array}:
            return [plain(item) for item in dicts_in(at(array, "values"))]
        case {"kvlistValue": pairs}:
            return _pairs(at(pairs, "values"))
        case dict() if len(value) == 1 and next(iter(value)).endswith("Value"):
            return next(iter(value.values()))
    return value


def _pairs(pairs: Any) -> Record:
    return {str(pair.get("key")): plain(pair.get("value")) for pair in dicts_in(pairs)}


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


FULL_SPAN = (127, 128)
"""The numbers of attributes at the default limit. Phoenix moves one of them out."""
CONVENTIONS = ("llm.", "gen_ai.")
ADVICE = (
    "Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT, OTEL_SPAN_EVENT_COUNT_LIMIT and "
    "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT where the traces are recorded"
)
_JSON_START = re.compile(r'\s*(\[\s*)*\{\s*"')


class Request(NamedTuple):
    value: Any
    """None where the question itself may be lost."""
    is_truncated: bool = False

    def into(self, step: Step, recorded: Any) -> Step:
        """Give a step this request in place of the one that its span `recorded`."""
        cut = None if self.value is recorded else recorded
        return replace(step, input=self.value, is_truncated=self.is_truncated, cut_input=cut)


def request_of(
    span: Span, prefix: str, listed: list[Any], whole: Any, *, has_reply: bool
) -> Request:
    """Choose between the messages `listed` under a prefix, and the `whole` request as JSON."""
    if not listed:
        return Request(None, is_truncated=True) if is_cut_json(whole) else Request(whole)
    dropped = has_dropped(span, "attributes")
    if is_cut_json(whole) and any(
        len(text) == len(whole) for text in user_texts(turns(listed))[-1:]
    ):
        return Request(None, is_truncated=True)
    if not dropped and len(span.attributes) < min(FULL_SPAN):
        return Request(listed)
    if complete := chat_in(whole):
        return Request(whole if _size(complete) > _size(turns(listed)) else listed)
    has_start = span.has(f"{prefix}.0.") or prefix in span.attributes
    if not (has_start and text_at(listed, "0.role")):
        return Request([each for each in listed if text_at(each, "role")], is_truncated=True)
    if dropped:
        lost_end = not _was_recorded_to_its_end(span, prefix)
    else:  # Phoenix keeps neither the count of dropped attributes nor their order.
        lost_end = len(span.attributes) in FULL_SPAN and not has_reply
    return Request(None, is_truncated=True) if lost_end else Request(listed)


def is_cut_json(value: Any) -> bool:
    return isinstance(value, str) and bool(_JSON_START.match(value)) and decoded(value) is value


def has_dropped(span: Span, what: str) -> bool:
    """Whether a span reports dropped `attributes` or `events`."""
    names = f"dropped{what.title()}Count", f"dropped_{what}_count", f"dropped_{what}"
    number = text_at(span.fields, *names) or text_at(span.attributes, f"otel.dropped_{what}_count")
    return number not in (None, "0")


def _size(messages: list[Message]) -> int:
    return sum(bool(turn.text or turn.tool_calls) for turn in messages if turn.role != "system")


def _was_recorded_to_its_end(span: Span, prefix: str) -> bool:
    """Whether the messages came in order, and the span still took attributes after the last."""
    keys = [key for key in span.attributes if key.startswith(CONVENTIONS)]
    numbered = (re.match(rf"{re.escape(prefix)}\.(\d{{1,6}})\.", key) for key in keys)
    numbers = [int(found[1]) for found in numbered if found]
    return numbers == sorted(numbers) and not "".join(keys[-1:]).startswith(prefix)
