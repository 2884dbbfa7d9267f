"""A model target's tool definitions, and the replay of logged results to its calls."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from evalcore.core.disk import parse_json, read_text
from evalcore.core.errors import InputError
from evalcore.core.messages import ToolCall
from evalcore.core.text import as_text, shorten
from evalcore.evals.scorers.factual.words import content_words, is_prose
from evalcore.evals.scorers.tools import Difference, differences
from evalcore.models.chat.base import Tool

SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
OWN_TOOLS = (None, "function", "custom")
"""Any other `type` is a tool that the provider would really run, such as a web search."""


def load_tools(given: list[dict[str, Any]] | str, root: Path) -> tuple[Tool, ...]:
    """Read definitions, or a JSON file that holds a list of them, alone or under `tools`."""
    document = parse_json(read_text(root / given), given) if isinstance(given, str) else given
    entries = document.get("tools") if isinstance(document, dict) else document
    if not isinstance(entries, list):
        raise InputError(f"{given} should hold a list of tool definitions.")
    tools = tuple(map(read_tool, entries))
    names = [tool.name for tool in tools]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"The tool {twice[0]} is defined twice.")
    return tools


def read_tool(entry: Any) -> Tool:
    fields = dict(entry) if isinstance(entry, dict) else {}
    if fields.get("type") not in OWN_TOOLS:
        raise InputError(
            f"The provider would really run the tool {shorten(fields['type'])}, and evalcore runs "
            "none. Define it as a function, so that its logged results are replayed."
        )
    if isinstance(fields.get("function"), dict):
        fields |= fields["function"]
    if not (name := as_text(fields.get("name")).strip()):
        raise InputError(f"This tool definition has no name: {shorten(entry)}")
    schema = next((fields[key] for key in SCHEMA_KEYS if fields.get(key)), Tool(name).parameters)
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        raise InputError(f"The parameters of the tool {name} must be the JSON Schema of an object.")
    description = as_text(fields.get("description"))
    return Tool(name, description, {"type": "object"} | schema, fields.get("strict") is True)


class ToolReplay:
    """The logged results of one trial. Like calls get them in their logged order."""

    def __init__(self, logged: Sequence[ToolCall]) -> None:
        self._logged = logged
        self._used: set[int] = set()

    def answer(self, call: ToolCall) -> ToolCall:
        """Return a call with its logged result. One that matches none gets no result or error.

        An error would count as a call that was not made, and so hide it from the checks.
        """
        ranked = [
            (distance, number in self._used, -number if number in self._used else number)
            for number, logged in enumerate(self._logged)
            if (distance := _distance(logged, call)) is not None
        ]
        if not ranked:
            return replace(call, raw=None)
        number = abs(min(ranked)[-1])
        self._used.add(number)
        logged = self._logged[number]
        return replace(call, result=logged.result, error=logged.error, raw=None)


def _distance(logged: ToolCall, call: ToolCall) -> int | None:
    """Count the arguments that differ, or return None if the call asks for something else.

    Free text, such as a search's query, may be reworded, and some arguments left out. An id, a
    name or a number may not differ, or the wrong order's lookup would get the right order. An
    error is replayed only to the same call, since any change may have mended it.
    """
    if logged.name != call.name:
        return None
    found = list(differences(logged.arguments or {}, call.arguments))
    if not found:
        return 0
    left_out = {each.path for each in found if each.actual is None}
    has_none_left = left_out == {each.path for each in differences(logged.arguments, {})}
    if logged.error or has_none_left or not all(map(_is_harmless, found)):
        return None
    return len(found)


def _is_harmless(difference: Difference) -> bool:
    logged, given = difference.expected, difference.actual
    if not (isinstance(logged, str) and isinstance(given, str)):
        return given is None
    same_numbers = set(re.findall(r"\d+", logged)) == set(re.findall(r"\d+", given))
    share_a_word = not set(content_words(logged)).isdisjoint(content_words(given))
    return is_prose(logged, fewest_words=2) and same_numbers and share_a_word
