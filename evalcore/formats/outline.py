"""Structured values as `name: value` lines, for people who would rather not type JSON."""

import io
import json
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode
from ruamel.yaml.representer import SafeRepresenter

from evalcore.core.errors import InputError
from evalcore.core.text import as_json

SYNTAX_HINT = "Write one name: value on each line, and put quotes around a value that has a colon."


class _Representer(SafeRepresenter):
    """Quotes any text that `read_outline` would take for a number, such as 1e3."""

    def represent_str(self, data: str) -> ScalarNode:
        style = None if _scalar(data) == data else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Representer.add_representer(str, _Representer.represent_str)


def outline(value: Any) -> str:
    """Write a JSON value as `name: value` lines."""
    writer, stream = YAML(typ="safe", pure=True), io.StringIO()
    writer.Representer, writer.default_flow_style, writer.width = _Representer, False, 1 << 20
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    writer.dump(json.loads(json.dumps(value)), stream)  # In a copy, no shared part gets an anchor.
    return stream.getvalue().removesuffix("...\n").strip()


def read_outline(text: str) -> Any:
    """Parse `name: value` lines into a JSON value.

    It is YAML with JSON's scalars, so `no`, `0042` and `2026-01-31` stay text.
    """
    parser = partial(YAML, typ="base", pure=True)
    try:
        if any(getattr(event, "anchor", None) for event in parser().parse(text)):
            raise InputError("Put quotes around a value that starts with * or &.")
        tokens = pairwise(parser().scan(text))
        if any("#" in text[a.end_mark.index : b.start_mark.index] for a, b in tokens):
            raise InputError("Put quotes around a value that has a # in it.")
        node = parser().compose(text)
        return None if node is None else _json_value(node)
    except (YAMLError, RecursionError, AssertionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"Line {mark.line + 1} of the fields" if mark else "The fields"
        raise InputError(f"{place} can't be read. {SYNTAX_HINT}") from None


def _json_value(node: Node) -> Any:
    """Convert a YAML node to a JSON value. Quoted scalars stay text."""
    if isinstance(node, MappingNode):
        fields = {str(key.value): _json_value(value) for key, value in node.value}
        if len(fields) < len(node.value):
            raise InputError("Two fields have the same name.")
        return fields
    if isinstance(node, ScalarNode):
        return node.value if node.style else _scalar(node.value)
    return [_json_value(item) for item in node.value]


def _scalar(text: str) -> Any:
    """Parse text as a JSON number, boolean or null if it is one, and otherwise keep it."""
    with suppress(ValueError):
        return as_json(text)
    return text
