"""Structured values as `name: value` lines, for people who would rather not type JSON."""

import json
from contextlib import suppress
from itertools import pairwise
from typing import Any

import yaml

from evalcore.core.errors import InputError
from evalcore.core.text import as_json

HOW = "Write one name: value on each line, and put quotes around a value that has a colon."


class _Dumper(yaml.SafeDumper):
    """A YAML dumper that quotes any text that `read_outline` would take for a number, like 1e3."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = None if _scalar(data) == data else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def outline(value: Any) -> str:
    """Write a JSON value as `name: value` lines."""
    copy = json.loads(json.dumps(value))  # Shared parts would become anchors.
    written = yaml.dump(copy, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=1 << 20)
    return written.removesuffix("...\n").strip()


def read_outline(text: str) -> Any:
    """Parse `name: value` lines into a JSON value.

    It is YAML with JSON's scalars, so `no`, `0042` and `2026-01-31` stay text.
    """
    try:
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text, yaml.BaseLoader)):
            raise InputError("Put quotes around a value that starts with *.")
        tokens = pairwise(yaml.scan(text, yaml.BaseLoader))
        if any("#" in text[a.end_mark.index : b.start_mark.index] for a, b in tokens):
            raise InputError("Put quotes around a value that has a # in it.")
        node = yaml.compose(text, yaml.BaseLoader)
        return None if node is None else _value(node)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"Line {line} of the fields can't be read. {HOW}") from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(f"The fields can't be read. {HOW}") from None


def _value(node: yaml.Node) -> Any:
    if isinstance(node, yaml.MappingNode):
        fields = {str(key.value): _value(value) for key, value in node.value}
        if len(fields) < len(node.value):
            raise InputError("Two fields have the same name.")
        return fields
    if isinstance(node, yaml.ScalarNode):
        return node.value if node.style else _scalar(node.value)
    return [_value(item) for item in node.value]


def _scalar(text: str) -> Any:
    with suppress(ValueError):
        return as_json(text)
    return text
