"""Drawing users' text. It is escaped into HTML here, and is never read as Markdown."""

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
def together() -> Iterator[None]:
    """Draw what this module is given meanwhile as one element. Draw no widget inside.

    A browser goes through every element several times for each key press.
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


def quiet(line: str, done: float | None = None) -> None:
    """Draw a line in grey, over a bar if a share is `done`."""
    bar = "" if done is None else f'<progress aria-label="Progress" value="{done:.3f}"></progress>'
    _draw(f'<div class="ec-quiet">{escape(line)}{bar}</div>')


def notice(message: str, tone: Tone = "plain", details: Sequence[str] = ()) -> None:
    role = "alert" if tone == "bad" else "status"
    items = "".join(f"<li>{escape(line)}</li>" for line in details)
    body = f"<b>{escape(message)}</b><ul>{items}</ul>" if items else escape(message)
    _draw(f'<div class="ec-notice ec-{tone}" role="{role}">{body}</div>')


def heading(title: str, *labels: str | None, below: str = "") -> None:
    """Draw a name in bold with its badges, and a quiet line below."""
    top = f"<b>{escape(title)}</b>&ensp;" if title else ""
    top += "".join(map(badge, filter(None, labels)))
    _draw(f'<div class="ec-heading">{top}</div><div class="ec-quiet">{escape(below)}</div>')


def labelled(line: str, label: str) -> None:
    _draw(f"<div>{badge(label)}{escape(line)}</div>")


def facts(lines: Mapping[str, Any]) -> None:
    """Draw labelled values. Those with nothing to say are left out."""
    rows = "".join(
        f"<dt>{escape(name)}</dt><dd>{escaped(value)}</dd>"
        for name, value in lines.items()
        if value not in (None, "", [])
    )
    if rows:
        _draw(f'<dl class="ec-facts">{rows}</dl>')


def cards(entries: Iterable[tuple[str, Any, Sequence[str]]]) -> None:
    """Draw a card for each entry of a label, a text and some badges."""
    _stack(
        card(label, markup.text(body) if body else "", badges=badges)
        for label, body, badges in entries
    )


def scores(marks: Mapping[str, Score]) -> None:
    _stack(
        f"<div>{badge(mark.status)}<b>{escape(name)}</b> {escaped(mark.reason)}</div>"
        for name, mark in marks.items()
    )


def side_by_side(before: Any, after: Any, labels: tuple[str, str], *, marked: bool = True) -> None:
    """Draw two texts, with the words that differ `marked`."""
    if marked:
        _draw(_pair(as_text(before, indent=2), as_text(after, indent=2), labels))
    else:
        sides = (
            card(name, markup.text(own)) for name, own in zip(labels, (before, after), strict=True)
        )
        _draw(f'<div class="ec-pair">{"".join(sides)}</div>')


def changes(found: Sequence[Change]) -> None:
    labelled = ((label_of(change.field), change) for change in found)
    _stack(_pair(c.before, c.after, (f"{name}, before", f"{name}, after")) for name, c in labelled)


def script(code: str) -> None:
    """Run the app's own JavaScript in the browser. It must hold no users' text."""
    with st.container(key=f"unseen-{digest(code)}"):
        st.html(f"<script>{code}</script>", unsafe_allow_javascript=True)


def _draw(html: str) -> None:
    if (pieces := _pieces.get()) is None:
        st.html(html)
    else:
        pieces.append(html)


def _stack(parts: Iterable[str]) -> None:
    _draw(markup.stack(parts))


def _pair(before: str, after: str, labels: tuple[str, str]) -> str:
    def side(label: str, pieces: DiffPieces, tag: str) -> str:
        marked = (f"<{tag}>{escaped(p)}</{tag}>" if new and p else escaped(p) for p, new in pieces)
        return card(label, f'<div class="ec-text">{"".join(marked)}</div>')

    left, right = word_diff(before, after)
    return (
        f'<div class="ec-pair">{side(labels[0], left, "del")}{side(labels[1], right, "ins")}</div>'
    )
