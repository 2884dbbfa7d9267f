"""HTML builders. Users' text must pass through `escaped` or `formatted`."""

import re
from collections.abc import Callable, Iterable, Sequence
from html import escape, unescape
from typing import Any, Literal

from markdown_it import MarkdownIt

from evalcore.core.text import as_text, shorten

Tone = Literal["plain", "good", "warn", "bad"]
Spans = Callable[[str], Sequence[tuple[int, int]]]
"""Returns the (start, end) offsets to highlight in a text, in order."""

MAX_LENGTH, MAX_MARKDOWN_LENGTH = 1_000_000, 20_000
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
"""Escapes raw HTML, and leaves links and images as plain text."""
_PLAIN_TAGS = re.compile(r"</?(p|br)>")
_BETWEEN_TAGS = re.compile(r"(?<=>)[^<]+")


def stack(parts: Iterable[str]) -> str:
    return f'<div class="ec-stack">{"".join(parts)}</div>'


def card(label: str, body: str, classes: str = "", badges: Sequence[str] = ()) -> str:
    top = f"{caption(label)}&ensp;{''.join(map(badge, badges))}"
    return f'<div class="ec-card {classes}">{top if label else ""}{body}</div>'


def collapsible(summary: str, body: str, classes: str = "ec-card") -> str:
    """Return a <details> element. `summary` and `body` are HTML."""
    return f'<details class="{classes}"><summary>{summary}</summary>{body}</details>'


def caption(label: str) -> str:
    return f'<span class="ec-label">{escape(label)}</span>'


def badge(label: str) -> str:
    tone = TONES.get(label.partition(" in ")[0], "plain")  # As in "fail in retrieval".
    return f'<span class="ec-badge ec-{tone}">{escape(label)}</span>'


def text(value: Any, highlights: Sequence[str] = ()) -> str:
    """Render a value as plain text, highlighting the given substrings."""
    body = escaped(value) if as_text(value).strip() else '<i class="ec-quiet">Empty</i>'
    if parts := sorted(filter(None, map(escaped, highlights)), key=len, reverse=True):
        body = re.sub("|".join(map(re.escape, parts)), r"<mark>\g<0></mark>", body)
    return f'<div class="ec-text" dir="auto">{body}</div>'


def formatted(value: Any) -> str:
    """Render Markdown, followed by the raw text in a collapsed section."""
    if not isinstance(value, str) or len(value) > MAX_MARKDOWN_LENGTH:
        return text(value)
    html: str = _MARKDOWN.render(value)
    if "<" not in _PLAIN_TAGS.sub("", html):
        return text(value)
    body = html.replace("\n", "&#10;")
    raw = collapsible("Raw text", text(value), "ec-raw")
    return f'<div class="ec-formatted" dir="auto">{body}</div>{raw}'


def highlight(html: str, spans: Spans, kind: str = "ec-finding") -> str:
    """Highlight spans of the text nodes in HTML that this module produced."""

    def replace(match: re.Match[str]) -> str:
        plain, pieces, position = unescape(match[0]), [], 0
        for start, end in spans(plain):
            marked = f'<mark class="{kind}">{escaped(plain[start:end])}</mark>'
            pieces += [escaped(plain[position:start]), marked]
            position = end
        return "".join([*pieces, escaped(plain[position:])]) if pieces else match[0]

    return _BETWEEN_TAGS.sub(replace, html)


def occurrences(phrases: Sequence[str]) -> Spans:
    """Return what finds these phrases in a text, as whole words."""
    longest_first = sorted(map(re.escape, phrases), key=len, reverse=True)
    pattern = re.compile(rf"(?<!\w)(?:{'|'.join(longest_first)})(?!\w)", re.I)
    return lambda text: [match.span() for match in pattern.finditer(text) if match[0]]


def escaped(value: Any) -> str:
    """Escape a value for HTML. Newlines become entities, because `st.html` dedents its input."""
    whole = as_text(value, indent=2)
    rest = len(whole) - MAX_LENGTH
    shown = whole if rest <= 0 else f"{whole[:MAX_LENGTH]}… and {rest:,} more characters"
    return escape(shown).replace("\n", "&#10;")


def in_label(value: Any, width: int = 60) -> str:
    """Wrap a value in a code span, so that a widget's label doesn't parse it as Markdown."""
    return "`" + (shorten(value, width).replace("`", "'") or " ") + "`"
