"""Pieces of HTML. Users' text enters them only through `escaped` or `formatted`."""

import re
from collections.abc import Callable, Iterable, Sequence
from html import escape, unescape
from typing import Any, Literal

from markdown_it import MarkdownIt

from evalcore.core.text import as_text, shorten

Tone = Literal["plain", "good", "warn", "bad"]
Spans = Callable[[str], Sequence[tuple[int, int]]]
"""Returns the start and the end of each part of a text that is to be marked, in order."""

MOST_CHARACTERS, MOST_FORMATTED = 1_000_000, 20_000
TONES: dict[str, Tone] = {
    **dict.fromkeys(("pass", "passed", "approved", "positive", "trust", "expected"), "good"),
    **dict.fromkeys(("fail", "failed", "rejected", "negative", "distrust"), "bad"),
    **dict.fromkeys(
        (
            "error",
            "unmeasured",
            "pending",
            "change pending",
            "unsure",
            "undecided",
            "unclear",
            "flaky",
        ),
        "warn",
    ),
}
_MARKDOWN = MarkdownIt("js-default", {"breaks": True}).disable(
    ["link", "image", "autolink", "reference", "entity", "code"]
)
"""It writes no HTML of the text's own, and leaves a link or an image as the text that it is."""
_PLAIN_TAGS = re.compile(r"</?(p|br)>")
_BETWEEN_TAGS = re.compile(r"(?<=>)[^<]+")


def stack(parts: Iterable[str]) -> str:
    return f'<div class="ec-stack">{"".join(parts)}</div>'


def card(label: str, body: str, classes: str = "", badges: Sequence[str] = ()) -> str:
    top = f"{caption(label)}&ensp;{''.join(map(badge, badges))}"
    return f'<div class="ec-card {classes}">{top if label else ""}{body}</div>'


def collapsible(summary: str, body: str, classes: str = "ec-card") -> str:
    """Make a line that opens for more. Both arguments are HTML."""
    return f'<details class="{classes}"><summary>{summary}</summary>{body}</details>'


def caption(label: str) -> str:
    return f'<span class="ec-label">{escape(label)}</span>'


def badge(label: str) -> str:
    tone = TONES.get(label.partition(" in ")[0], "plain")  # As in "fail in retrieval".
    return f'<span class="ec-badge ec-{tone}">{escape(label)}</span>'


def text(value: Any, marked: Sequence[str] = ()) -> str:
    """Write a value as plain text, with each of the `marked` parts of it highlighted."""
    body = escaped(value) if as_text(value).strip() else '<i class="ec-quiet">Empty</i>'
    if parts := sorted(filter(None, map(escaped, marked)), key=len, reverse=True):
        body = re.sub("|".join(map(re.escape, parts)), r"<mark>\g<0></mark>", body)
    return f'<div class="ec-text" dir="auto">{body}</div>'


def formatted(value: Any) -> str:
    """Write an assistant's Markdown as formatted text, with the raw text one click away."""
    if not isinstance(value, str) or len(value) > MOST_FORMATTED:
        return text(value)
    drawn: str = _MARKDOWN.render(value)
    if "<" not in _PLAIN_TAGS.sub("", drawn):
        return text(value)
    body = drawn.replace("\n", "&#10;")
    raw = collapsible("Raw text", text(value), "ec-raw")
    return f'<div class="ec-formatted" dir="auto">{body}</div>{raw}'


def with_marks(html: str, spans: Spans) -> str:
    """Mark parts of the text in a piece of HTML that this module wrote."""

    def mark(found: re.Match[str]) -> str:
        plain, pieces, done = unescape(found[0]), [], 0
        for start, end in spans(plain):
            marked = f'<mark class="ec-finding">{escaped(plain[start:end])}</mark>'
            pieces += [escaped(plain[done:start]), marked]
            done = end
        return "".join([*pieces, escaped(plain[done:])]) if pieces else found[0]

    return _BETWEEN_TAGS.sub(mark, html)


def escaped(value: Any) -> str:
    """Escape a value for HTML.

    Line breaks go as entities, since `st.html` strips the indentation of its lines.
    """
    whole = as_text(value, indent=2)
    rest = len(whole) - MOST_CHARACTERS
    shown = whole if rest <= 0 else f"{whole[:MOST_CHARACTERS]}… and {rest:,} more characters"
    return escape(shown).replace("\n", "&#10;")


def in_label(value: Any, width: int = 60) -> str:
    """Quote a value for a widget's label, which reads Markdown everywhere but in a code span."""
    return "`" + (shorten(value, width).replace("`", "'") or " ") + "`"
