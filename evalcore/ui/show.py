"""Displays users' text as escaped HTML, never as Markdown."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from html import escape
from typing import Any

import streamlit as st

from evalcore.core.results import Score
from evalcore.core.text import as_text, digest
from evalcore.ui import markup
from evalcore.ui.markup import Tone, badge, card, escaped
from evalcore.workspace.cases.api import Change, DiffPieces, word_diff
from evalcore.workspace.cases.display import label_of

_pieces: ContextVar[list[str] | None] = ContextVar("pieces", default=None)


@contextmanager
def single_element() -> Iterator[None]:
    """Combine this module's output in the block into one element. Draw no widgets inside.

    Fewer elements are faster: the browser visits each one several times per key press.
    """
    pieces: list[str] = []
    token = _pieces.set(pieces)
    try:
        yield
    finally:
        _pieces.reset(token)
    if pieces:
        _stack(f"<div>{piece}</div>" for piece in pieces)


def text(value: Any) -> None:
    _draw(markup.text(value))


def quiet(line: str, fraction: float | None = None) -> None:
    """Draw a grey line of text, with a progress bar if `fraction` is given."""
    bar = ""
    if fraction is not None:
        bar = f'<progress aria-label="Progress" value="{fraction:.3f}"></progress>'
    _draw(f'<div class="ec-quiet">{escape(line)}{bar}</div>')


def notice(message: str, tone: Tone = "plain", details: Sequence[str] = ()) -> None:
    role = "alert" if tone == "bad" else "status"
    items = "".join(f"<li>{escape(line)}</li>" for line in details)
    body = f"<b>{escape(message)}</b><ul>{items}</ul>" if items else escape(message)
    _draw(f'<div class="ec-notice ec-{tone}" role="{role}">{body}</div>')


def warnings(messages: Iterable[str]) -> None:
    for message in messages:
        notice(message, "warn")


def heading(title: str, *labels: str | None, below: str = "") -> None:
    """Draw a bold title with badges, and a grey line below."""
    top = f"<b>{escape(title)}</b>&ensp;" if title else ""
    top += "".join(map(badge, filter(None, labels)))
    _draw(f'<div class="ec-heading">{top}</div><div class="ec-quiet">{escape(below)}</div>')


def badged_line(line: str, label: str) -> None:
    _draw(f"<div>{badge(label)}{escape(line)}</div>")


def facts(lines: Mapping[str, Any]) -> None:
    """Draw a list of labels and values, skipping empty values."""
    rows = "".join(
        f"<dt>{escape(name)}</dt><dd>{escaped(value)}</dd>"
        for name, value in lines.items()
        if value not in (None, "", [])
    )
    if rows:
        _draw(f'<dl class="ec-facts">{rows}</dl>')


def cards(entries: Iterable[tuple[str, Any, Sequence[str]]]) -> None:
    """Draw a card for each (label, text, badges) entry."""
    _stack(
        card(label, markup.text(body) if body else "", badges=badges)
        for label, body, badges in entries
    )


def scores(by_scorer: Mapping[str, Score]) -> None:
    _stack(
        f"<div>{badge(score.status)}<b>{escape(name)}</b> {escaped(score.reason)}</div>"
        for name, score in by_scorer.items()
    )


def side_by_side(before: Any, after: Any, labels: tuple[str, str], *, diff: bool = True) -> None:
    """Draw two texts side by side. With `diff`, highlight the words that differ."""
    if diff:
        _draw(_diff_html(as_text(before, indent=2), as_text(after, indent=2), labels))
    else:
        pair = map(card, labels, map(markup.text, (before, after)))
        _draw(f'<div class="ec-pair">{"".join(pair)}</div>')


def changes(field_changes: Sequence[Change]) -> None:
    """Draw each changed field before and after the change."""
    labelled = ((label_of(change.field), change) for change in field_changes)
    _stack(
        _diff_html(c.before, c.after, (f"{name}, before", f"{name}, after")) for name, c in labelled
    )


def script(code: str) -> None:
    """Run JavaScript in the browser. `code` must not contain users' text."""
    with st.container(key=f"unseen-{digest(code)}"):
        st.html(f"<script>{code}</script>", unsafe_allow_javascript=True)


def _draw(html: str) -> None:
    if (pieces := _pieces.get()) is None:
        st.html(html)
    else:
        pieces.append(html)


def _stack(parts: Iterable[str]) -> None:
    _draw(markup.stack(parts))


def _diff_html(before: str, after: str, labels: tuple[str, str]) -> str:
    def column(label: str, pieces: DiffPieces, tag: str) -> str:
        marked = (f"<{tag}>{escaped(p)}</{tag}>" if new and p else escaped(p) for p, new in pieces)
        return card(label, f'<div class="ec-text">{"".join(marked)}</div>')

    left, right = word_diff(before, after)
    columns = column(labels[0], left, "del") + column(labels[1], right, "ins")
    return f'<div class="ec-pair">{columns}</div>'
