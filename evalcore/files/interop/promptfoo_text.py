"""Keeping users' text as text in promptfoo, which expands templates and follows references."""

import re
from typing import Any

EXTERNAL = ("file://", "package:")
"""promptfoo reads or runs what a string names after one of these."""
LITERAL = re.compile(r'\{\{ "([{#]?)" \}\}')

_MARKUP = re.compile(r"\{(?=[{%#])|#(?=\})")
_ENVIRONMENT = re.compile(r"\benv[.\[]")


def escaped(text: str) -> str:
    """Write a Nunjucks template that gives this text, and that names no file or package.

    `{% raw %}` won't do: promptfoo fills in `{{name}}` within it.
    """
    template = _MARKUP.sub(r'{{ "\g<0>" }}', text)
    return '{{ "" }}' + template if template.startswith(EXTERNAL) else template


def unescaped(value: Any) -> Any:
    """Undo `escaped` in a string, or in the strings of a list."""
    if isinstance(value, list):
        return [LITERAL.sub(r"\1", item) if isinstance(item, str) else item for item in value]
    return LITERAL.sub(r"\1", value) if isinstance(value, str) else value


def is_inert(value: Any) -> bool:
    """Return whether promptfoo leaves a value alone where it can't be escaped.

    At any depth of a test, it follows `$ref` and `file://`, and can fill in `{{env.NAME}}`.
    """
    if isinstance(value, dict):
        return "$ref" not in value and all(map(is_inert, value.values()))
    if isinstance(value, list):
        return all(map(is_inert, value))
    if not isinstance(value, str):
        return True
    tags = (part.partition("{{")[2] for part in value.split("}}"))
    return not (value.startswith(EXTERNAL) or any(map(_ENVIRONMENT.search, tags)))
