"""OpenTelemetry spans: reading their envelopes, and recovering messages that a limit truncated.

An SDK keeps at most 128 attributes and 128 events in a span. Some SDKs drop the oldest, and others
the newest, which include the user's question. A length limit can also cut a JSON value short.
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

ENVELOPE_KEYS = (
    *("resourceSpans", "batches", "scopeSpans", "instrumentationLibrarySpans", "spans", "data"),
    *("resource_spans", "scope_spans", "resourceLogs", "scopeLogs", "logRecords"),
)
ERROR_CODES = ("2", "ERROR", "STATUS_CODE_ERROR", "StatusCode.ERROR")
MAX_ATTRIBUTE_DEPTH = 4
ATTRIBUTE_LIMITS = (127, 128)
"""A span's number of attributes at the default limit. Phoenix stores one of them elsewhere."""
CONVENTION_PREFIXES = ("llm.", "gen_ai.")
ADVICE = (
    "Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT, OTEL_SPAN_EVENT_COUNT_LIMIT and "
    "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT where the traces are recorded"
)
_JSON_START = re.compile(r'\s*(\[\s*)*\{\s*"')


@dataclass(frozen=True)
class Span:
    """One span or event. Its `attributes` are flat, with dotted names."""

    fields: Record
    attributes: Record

    def has_prefix(self, *prefixes: str) -> bool:
        """Whether any attribute's name starts with one of these prefixes."""
        return any(key.startswith(prefixes) for key in self.attributes)

    def events(self) -> list["Span"]:
        found = dicts_in(at(self.fields, "events", "span_events"))
        return [Span(event, _attributes(event)) for event in found]

    def indexed_list(self, prefix: str) -> list[Record]:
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
        return dicts_in(_indexes_to_lists(tree))

    def to_step(self) -> Step:
        """Build a step from the ids, time, user and error that spans of every convention have."""
        fields, attributes = self.fields, self.attributes
        failed = text_at(fields, "status.code", "status.status_code", "status_code") in ERROR_CODES
        reason = text_at(fields, "status.message", "status.description", "status_message")
        return Step(
            trace=_hex_id(text_at(fields, "traceId", "traceID", "trace_id", "context.trace_id")),
            id=_hex_id(text_at(fields, "spanId", "spanID", "span_id", "context.span_id")),
            parent=_hex_id(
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
    """Whether a record is an OTLP or Jaeger container of spans."""
    distinctive = (key for key in ENVELOPE_KEYS if key not in ("spans", "data", "batches"))
    return any(key in record for key in distinctive) or record.keys() >= {"traceID", "spans"}


def spans(record: Record) -> Iterator[Span]:
    """Yield the spans in an envelope, or the record itself if it is a single span."""
    lists = [record[key] for key in ENVELOPE_KEYS if isinstance(record.get(key), list)]
    if not lists:
        yield Span(record, _attributes(record))
    for inner in lists:
        for each in dicts_in(inner):
            yield from spans(each)


def unwrap_otlp_value(value: Any) -> Any:
    """Unwrap an OTLP typed value, such as `{"stringValue": "hi"}`."""
    match value:
        case {"arrayValue": array}:
            return [unwrap_otlp_value(item) for item in dicts_in(at(array, "values"))]
        case {"kvlistValue": pairs}:
            return _pairs_to_dict(at(pairs, "values"))
        case dict() if len(value) == 1 and next(iter(value)).endswith("Value"):
            return next(iter(value.values()))
    return value


def _pairs_to_dict(pairs: Any) -> Record:
    """Convert OTLP's list of `{key, value}` objects to a dict."""
    return {str(pair.get("key")): unwrap_otlp_value(pair.get("value")) for pair in dicts_in(pairs)}


def _attributes(span: Record) -> Record:
    """Return a span's attributes as a flat dict with dotted names, from any export's layout."""
    given = decoded(at(span, "attributes", "tags"))
    if isinstance(given, list):
        return _pairs_to_dict(given)
    if isinstance(given, dict):
        return dict(_flattened(given, "", MAX_ATTRIBUTE_DEPTH))
    # A table has a column for each attribute, and some dumps hold nothing but the attributes.
    columns = {key: value for key, value in span.items() if "." in key and value not in ("", None)}
    return {key.removeprefix("attributes."): value for key, value in columns.items()}


def _flattened(group: Record, prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    """Yield every value in nested dicts with its dotted name, down to `depth` levels."""
    for key, value in group.items():
        yield prefix + key, value
        if isinstance(value, dict) and depth:
            yield from _flattened(value, f"{prefix}{key}.", depth - 1)


def _indexes_to_lists(tree: Any) -> Any:
    """Recursively convert each dict with numeric keys to a list."""
    if not isinstance(tree, dict):
        return tree
    indexes = [key for key in tree if re.fullmatch(r"[0-9]{1,6}", key)]
    if indexes:
        return [_indexes_to_lists(tree[index]) for index in sorted(indexes, key=int)]
    return {key: _indexes_to_lists(value) for key, value in tree.items()}


def _hex_id(identifier: str | None) -> str | None:
    """Normalize a trace or span id to hexadecimal. Protobuf's JSON writes ids in base64."""
    if identifier and re.fullmatch(r"[A-Za-z0-9+/]{22}==|[A-Za-z0-9+/]{11}=", identifier):
        return base64.b64decode(identifier).hex()
    return identifier and identifier.removeprefix("0x")


class RecoveredRequest(NamedTuple):
    """The input of a model call, as well as it could be recovered from a span."""

    value: Any
    """None if the user's question may be lost."""
    is_truncated: bool = False

    def apply_to(self, step: Step, recorded: Any) -> Step:
        """Return the step with this input, keeping the `recorded` input if that differs."""
        cut = None if self.value is recorded else recorded
        return replace(step, input=self.value, is_truncated=self.is_truncated, cut_input=cut)


def recover_request(
    span: Span, prefix: str, listed: list[Any], whole: Any, *, has_reply: bool
) -> RecoveredRequest:
    """Choose a span's most complete input: its `listed` messages, or the `whole` JSON request.

    The result has no value if truncation may have removed the user's last message.
    """
    if not listed:
        return (
            RecoveredRequest(None, is_truncated=True)
            if is_truncated_json(whole)
            else RecoveredRequest(whole)
        )
    dropped = has_dropped(span, "attributes")
    if is_truncated_json(whole) and any(
        len(text) == len(whole) for text in user_texts(turns(listed))[-1:]
    ):
        return RecoveredRequest(None, is_truncated=True)
    if not dropped and len(span.attributes) < min(ATTRIBUTE_LIMITS):
        return RecoveredRequest(listed)
    if complete := chat_in(whole):
        return RecoveredRequest(
            whole if _message_count(complete) > _message_count(turns(listed)) else listed
        )
    has_start = span.has_prefix(f"{prefix}.0.") or prefix in span.attributes
    if not (has_start and text_at(listed, "0.role")):
        return RecoveredRequest(
            [each for each in listed if text_at(each, "role")], is_truncated=True
        )
    if dropped:
        lost_end = not _has_last_message(span, prefix)
    else:  # Phoenix keeps neither the count of dropped attributes nor their order.
        lost_end = len(span.attributes) in ATTRIBUTE_LIMITS and not has_reply
    return RecoveredRequest(None, is_truncated=True) if lost_end else RecoveredRequest(listed)


def is_truncated_json(value: Any) -> bool:
    """Whether a value is text that starts like a JSON object but can't be parsed."""
    return isinstance(value, str) and bool(_JSON_START.match(value)) and decoded(value) is value


def has_dropped(span: Span, what: str) -> bool:
    """Whether a span reports dropped `attributes` or `events`."""
    names = f"dropped{what.title()}Count", f"dropped_{what}_count", f"dropped_{what}"
    number = text_at(span.fields, *names) or text_at(span.attributes, f"otel.dropped_{what}_count")
    return number not in (None, "0")


def _message_count(messages: list[Message]) -> int:
    """Count the non-empty messages, apart from system messages."""
    return sum(bool(turn.text or turn.tool_calls) for turn in messages if turn.role != "system")


def _has_last_message(span: Span, prefix: str) -> bool:
    """Whether the indexed messages are in order, and another attribute follows the last one."""
    keys = [key for key in span.attributes if key.startswith(CONVENTION_PREFIXES)]
    numbered = (re.match(rf"{re.escape(prefix)}\.(\d{{1,6}})\.", key) for key in keys)
    numbers = [int(found[1]) for found in numbered if found]
    return numbers == sorted(numbers) and not "".join(keys[-1:]).startswith(prefix)
