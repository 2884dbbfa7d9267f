"""Drawing users' text. It is escaped into HTML here, and is never read as Markdown."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any, Literal

import streamlit as st

from evalcore.golden.differences import Change, Marked, marked_words
from evalcore.golden.wording import label_of
from evalcore.messages import Message, write_messages
from evalcore.results import Score
from evalcore.text import as_text, count

Tone = Literal["plain", "good", "warn", "bad"]

MOST_CHARACTERS = 1_000_000
TURNS_IN_VIEW, CHARACTERS_IN_VIEW = 2, 600
"""A longer history is folded, or it would push the message itself off the screen."""
SPEAKERS = {"user": "Person", "assistant": "Assistant", "tool": "Tool result"}
TONES: dict[str, Tone] = {
    **dict.fromkeys(("pass", "passed", "approved", "positive", "trust"), "good"),
    **dict.fromkeys(("fail", "failed", "rejected", "negative", "distrust"), "bad"),
    **dict.fromkeys(
        ("error", "unmeasured", "pending", "change pending", "unsure", "undecided"), "warn"
    ),
}


def text(value: Any) -> None:
    st.html(_text(value))


def quiet(line: str) -> None:
    st.html(f'<div class="ec-quiet">{escape(line)}</div>')


def notice(message: str, tone: Tone = "plain", details: Sequence[str] = ()) -> None:
    role = "alert" if tone == "bad" else "status"
    items = "".join(f"<li>{escape(line)}</li>" for line in details)
    body = f"<b>{escape(message)}</b><ul>{items}</ul>" if items else escape(message)
    st.html(f'<div class="ec-notice ec-{tone}" role="{role}">{body}</div>')


def heading(title: str, *labels: str | None, below: str = "") -> None:
    """Draw a name in bold with its badges, and a quiet line below."""
    top = f"<b>{escape(title)}</b>&ensp;" if title else ""
    top += "".join(map(_badge, filter(None, labels)))
    st.html(f'<div class="ec-heading">{top}</div><div class="ec-quiet">{escape(below)}</div>')


def facts(lines: Mapping[str, Any]) -> None:
    """Draw labelled values. Those with nothing to say are left out."""
    rows = "".join(
        f"<dt>{escape(name)}</dt><dd>{_escaped(value)}</dd>"
        for name, value in lines.items()
        if value not in (None, "", [])
    )
    if rows:
        st.html(f'<dl class="ec-facts">{rows}</dl>')


def cards(entries: Iterable[tuple[str, Any, Sequence[str]]]) -> None:
    """Draw a card for each entry of a label, a text and some badges."""
    _stack(
        _card(label, _text(body) if body else "", badges=badges) for label, body, badges in entries
    )


def conversation(
    history: Sequence[Message],
    message: Any,
    context: Any = None,
    answers: Mapping[str, Any] | None = None,
) -> None:
    parts = [_earlier_turn(turn) for turn in history]
    if len(history) > TURNS_IN_VIEW or len(as_text(write_messages(history))) > CHARACTERS_IN_VIEW:
        turns = f'<div class="ec-stack">{"".join(parts)}</div>'
        parts = [_folded(count(len(history), "earlier turn"), turns)]
    parts.append(_card("Person", _text(message), "ec-person"))
    if context is not None:
        parts.append(_folded("Context", _text(context)))
    given = (answers or {}).items()
    _stack(parts + [_card(label, _text(answer)) for label, answer in given if answer is not None])


def scores(marks: Mapping[str, Score]) -> None:
    _stack(
        f"<div>{_badge(mark.status)}<b>{escape(name)}</b> {_escaped(mark.reason)}</div>"
        for name, mark in marks.items()
    )


def side_by_side(before: Any, after: Any, labels: tuple[str, str]) -> None:
    """Draw two texts, with the words that differ marked."""
    st.html(_pair(as_text(before, indent=2), as_text(after, indent=2), labels))


def changes(found: Sequence[Change]) -> None:
    labelled = ((label_of(change.field), change) for change in found)
    _stack(_pair(c.before, c.after, (f"{name}, before", f"{name}, after")) for name, c in labelled)


def _earlier_turn(turn: Message) -> str:
    shown = turn.content, [call.to_json() for call in turn.tool_calls]
    body = "".join(_text(part) for part in shown if part)
    classes = "ec-earlier ec-person" if turn.role == "user" else "ec-earlier"
    return _card(SPEAKERS.get(turn.role, turn.role), body, classes)


def _stack(parts: Iterable[str]) -> None:
    st.html(f'<div class="ec-stack">{"".join(parts)}</div>')


def _pair(before: str, after: str, labels: tuple[str, str]) -> str:
    def side(label: str, pieces: Marked, tag: str) -> str:
        marked = (
            f"<{tag}>{_escaped(p)}</{tag}>" if new and p else _escaped(p) for p, new in pieces
        )
        return _card(label, f'<div class="ec-text">{"".join(marked)}</div>')

    left, right = marked_words(before, after)
    return (
        f'<div class="ec-pair">{side(labels[0], left, "del")}{side(labels[1], right, "ins")}</div>'
    )


def _card(label: str, body: str, classes: str = "", badges: Sequence[str] = ()) -> str:
    top = f'<span class="ec-label">{escape(label)}</span>&ensp;{"".join(map(_badge, badges))}'
    return f'<div class="ec-card {classes}">{top if label else ""}{body}</div>'


def _folded(label: str, body: str) -> str:
    return f'<details class="ec-card"><summary class="ec-label">{label}</summary>{body}</details>'


def _badge(label: str) -> str:
    return f'<span class="ec-badge ec-{TONES.get(label, "plain")}">{escape(label)}</span>'


def _text(value: Any) -> str:
    body = _escaped(value) if as_text(value).strip() else '<i class="ec-quiet">Empty</i>'
    return f'<div class="ec-text" dir="auto">{body}</div>'


def _escaped(value: Any) -> str:
    """Escape a value for HTML.

    Line breaks go as entities, since `st.html` strips the indentation of its lines.
    """
    whole = as_text(value, indent=2)
    rest = len(whole) - MOST_CHARACTERS
    shown = whole if rest <= 0 else f"{whole[:MOST_CHARACTERS]}… and {rest:,} more characters"
    return escape(shown).replace("\n", "&#10;")
