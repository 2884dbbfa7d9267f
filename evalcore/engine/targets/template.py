"""Prompt templates. Filling one is a single pass, so a case's text is never expanded."""

import re

from evalcore.cases import Case
from evalcore.errors import InputError
from evalcore.text import as_text, lookup

_FIELD = r"(?:input|context|metadata)(?:\.[\w-]+)*"
_PLACEHOLDER = re.compile(rf"\{{\{{\s*({_FIELD})\s*\}}\}}|\{{({_FIELD})\}}")


def render(template: str | None, case: Case) -> str:
    """Replace `{{input}}`, `{{input.field}}`, `{{context}}` and `{{metadata.field}}`."""
    if template is None:
        return as_text(case.input)
    if not any("".join(found).startswith("input") for found in _PLACEHOLDER.findall(template)):
        raise InputError("The prompt template has no {{input}}, so no case would reach the model.")
    values = {"input": case.input, "context": case.context, "metadata": case.metadata}

    def fill(found: re.Match[str]) -> str:
        try:
            return as_text(lookup(values, found[1] or found[2]))
        except LookupError:
            raise InputError(f"The template uses {found[0]}, which {case.id} lacks.") from None

    return _PLACEHOLDER.sub(fill, template)
