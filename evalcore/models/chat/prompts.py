"""Putting users' text in a prompt so that it stays text."""

from collections.abc import Mapping
from typing import Any

from evalcore.text import as_text, digest


def delimited(sections: Mapping[str, Any]) -> str:
    """Wrap each section in tags that end with a hash of them all, which no section can contain."""
    suffix = digest(dict(sections))[:12]
    return "\n\n".join(
        f"<{name}-{suffix}>\n{as_text(value, indent=2)}\n</{name}-{suffix}>"
        for name, value in sections.items()
    )
