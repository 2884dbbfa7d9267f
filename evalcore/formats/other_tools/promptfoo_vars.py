"""promptfoo's variables and templates: reading them, and keeping users' text from expanding."""

import math
import re
from itertools import product
from typing import Any

from evalcore.core.errors import InputError
from evalcore.core.text import as_text, listing, lookup, strings_in
from evalcore.formats.columns import QUESTION_NAMES, REFERENCE_NAMES
from evalcore.formats.other_tools.conversion import ForeignCase
from evalcore.formats.tables.rows import column_key
from evalcore.formats.tables.spreadsheets import is_unnamed

EXTERNAL = ("file://", "package:")
"""promptfoo reads or runs what a string names after one of these."""
LITERAL = re.compile(r'\{\{ "([{#]?)" \}\}')

_MARKUP = re.compile(r"\{(?=[{%#])|#(?=\})")
_ENVIRONMENT = re.compile(r"\benv[.\[]")

MAX_RENDERED_LENGTH = 1_000_000
MAX_REFERENCE_DEPTH = 5
ANSWER_NAMES = {"answer", *REFERENCE_NAMES}

_REFERENCE = re.compile(r"\{\{\s*+(\w++(?:\.\w++)*+)\s*+\}\}")
_TAG_START = re.compile(r"\{[{%#]")
_TAG = re.compile(r"\{[{%]((?:(?!\{[{%]).)*?)[%}]\}", re.DOTALL)
_IN_CODE = re.compile(r"""\bvars['"]?\]?(?:\.get\(|\??\.|\[)['"]?(\w+)""")


def escape_template(text: str) -> str:
    """Write a Nunjucks template that gives this text, and that names no file or package.

    `{% raw %}` won't do: promptfoo fills in `{{name}}` within it.
    """
    template = _MARKUP.sub(r'{{ "\g<0>" }}', text)
    return '{{ "" }}' + template if template.startswith(EXTERNAL) else template


def unescape_template(value: Any) -> Any:
    """Undo `escape_template` in a string, or in the strings of a list."""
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


def combinations(variables: dict[str, Any], limit: int) -> list[dict[str, Any]]:
    """Return the variables of each test that promptfoo makes, one for each string of a list."""
    choices = [
        value if isinstance(value, list) and value and isinstance(value[0], str) else [value]
        for value in variables.values()
    ]
    if math.prod(map(len, choices)) > limit:
        raise InputError("its lists of variables make more tests than one file may. Split it up")
    return [dict(zip(variables, values, strict=True)) for values in product(*choices)]


def resolve_variables(variables: dict[str, Any]) -> dict[str, Any]:
    """Return the variables as a prompt gets them: without a last line break, and filled in."""
    values = {k: v.removesuffix("\n") if isinstance(v, str) else v for k, v in variables.items()}
    for _ in range(MAX_REFERENCE_DEPTH):
        values = {k: render(v, values) if isinstance(v, str) else v for k, v in values.items()}
    return values


def render(template: str, variables: dict[str, Any]) -> str:
    """Replace each `{{name}}` or `{{name.key}}` that has a plain value. Other tags stay."""
    added = 0

    def replacement(reference: re.Match[str]) -> str:
        nonlocal added
        try:
            value = lookup(variables, reference[1])
        except (LookupError, ValueError):
            return reference[0]
        items = value if isinstance(value, list) else [value]
        if any(isinstance(item, dict) or as_text(item).startswith(EXTERNAL) for item in items):
            return reference[0]
        text = ",".join(map(as_text, items))
        added += len(text)
        if added > MAX_RENDERED_LENGTH:
            raise InputError(
                f"a template grows past the limit of {MAX_RENDERED_LENGTH:,} characters"
            )
        return text

    return _REFERENCE.sub(replacement, template)


def is_dynamic(value: Any) -> bool:
    """Return whether a value names a file or holds a template, which only promptfoo can fill."""
    texts = value if isinstance(value, list) else [value]
    return any(
        text.startswith(EXTERNAL) or _TAG_START.search(LITERAL.sub(" ", text))
        for text in texts
        if isinstance(text, str)
    )


def names_in(value: Any) -> set[str]:
    """Return every name that the templates and code within a value could take for a variable."""
    names: set[str] = set()
    for text in strings_in(value):
        names.update(_IN_CODE.findall(text))
        for tag in _TAG.findall(LITERAL.sub(" ", text)):
            names.update(re.findall(r"(?<![\w.])\w+", re.sub(r"""'[^']*'|"[^"]*\"""", "", tag)))
    return names


def choose_input(
    draft: ForeignCase, variables: dict[str, Any], in_prompts: set[str], in_assertions: set[str]
) -> None:
    """Make the input of the variables that reach the model, and keep the others as metadata.

    `in_prompts` and `in_assertions` are the variable names that those use.
    """
    if all(map(is_unnamed, variables)):
        raise InputError("it has no variable with a name to use as the input")
    for name in filter(is_unnamed, variables):  # No prompt can refer to these.
        if variables[name]:
            draft.keep(name, variables[name])
            draft.warnings.append(f"The header has no name for {name}, so it is kept as metadata.")
    variables = {name: value for name, value in variables.items() if not is_unnamed(name)}
    sent = [name for name in variables if name in in_prompts]
    reason = "No prompt uses these variables, so they are not sent to the target: {}."
    if not sent:
        sent = [name for name in variables if not _could_be_the_answer(name, in_assertions)]
        reason = (
            "These variables could give the answer away, so they are not sent to the target: {}. "
            "If a prompt needs them, write it out under prompts in the file."
        )
    if not sent:
        sent = [min(variables, key=lambda name: column_key(name) in ANSWER_NAMES)]
        draft.input_warnings.append(
            f"The variable {sent[0]!r} is the input, though it could give the answer away."
        )
    if withheld := {name: value for name, value in variables.items() if name not in sent}:
        draft.keep("vars", withheld)
        draft.input_warnings.append(reason.format(listing(withheld)))
    if any(is_dynamic(variables[name]) for name in sent):
        draft.input_warnings.append("A variable's file or template is not read, and stays as text.")
    draft.fields["input"] = as_input({name: unescape_template(variables[name]) for name in sent})


def as_input(variables: dict[str, Any]) -> Any:
    """Return the value of a single variable, or else all of them as a structured input."""
    return next(iter(variables.values())) if len(variables) == 1 else variables


def _could_be_the_answer(name: str, in_assertions: set[str]) -> bool:
    """Whether a variable is named like a reference, or is used by an assertion."""
    key = column_key(name)
    return key in ANSWER_NAMES or (name in in_assertions and key not in QUESTION_NAMES)
