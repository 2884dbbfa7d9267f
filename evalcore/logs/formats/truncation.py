"""Recovering a request's messages from a span that OpenTelemetry's limits have cut.

An SDK keeps 128 attributes and 128 events a span. Some SDKs drop the oldest and others the newest,
and with the newest goes the question. A limit on length cuts a JSON value in the middle.
"""

import re
from dataclasses import replace
from typing import Any, NamedTuple

from evalcore.logs.formats.base import Step
from evalcore.logs.formats.chats import chat_in, turns
from evalcore.logs.formats.spans import Span
from evalcore.logs.formats.values import decoded, name_at
from evalcore.messages import Message, user_texts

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
    if not (has_start and name_at(listed, "0.role")):
        return Request([each for each in listed if name_at(each, "role")], is_truncated=True)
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
    number = name_at(span.fields, *names) or name_at(span.attributes, f"otel.dropped_{what}_count")
    return number not in (None, "0")


def _size(messages: list[Message]) -> int:
    return sum(bool(turn.text or turn.tool_calls) for turn in messages if turn.role != "system")


def _was_recorded_to_its_end(span: Span, prefix: str) -> bool:
    """Whether the messages came in order, and the span still took attributes after the last."""
    keys = [key for key in span.attributes if key.startswith(CONVENTIONS)]
    numbered = (re.match(rf"{re.escape(prefix)}\.(\d{{1,6}})\.", key) for key in keys)
    numbers = [int(found[1]) for found in numbered if found]
    return numbers == sorted(numbers) and not "".join(keys[-1:]).startswith(prefix)
