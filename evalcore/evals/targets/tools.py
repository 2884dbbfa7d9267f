"""A model target's tools: their definitions, and the results from a log or from real code."""

import copy
import inspect
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import JsonValue, PydanticUserError, TypeAdapter
from pydantic_core import to_jsonable_python

from evalcore.core.cases import Case
from evalcore.core.disk import parse_json, read_text
from evalcore.core.errors import InputError
from evalcore.core.messages import ToolCall
from evalcore.core.text import as_text, shorten, storable
from evalcore.evals.scorers.factual.words import content_words, is_prose
from evalcore.evals.scorers.scorer import Function
from evalcore.evals.scorers.tools import Difference, differences
from evalcore.evals.scorers.user_code import describe, is_interruption, parameters_of
from evalcore.models.chat.base import Tool
from evalcore.models.chat.failures import CallError
from evalcore.models.threads import in_thread

SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
FUNCTION_TOOL_TYPES = (None, "function", "custom")
"""Any other `type` is a tool that the provider would really run, such as a web search."""
STATE = "state"


def load_tools(given: list[dict[str, Any]] | str, root: Path) -> tuple[Tool, ...]:
    """Load tool definitions from a list, or from a JSON file with a list or a `tools` key."""
    document = parse_json(read_text(root / given), given) if isinstance(given, str) else given
    entries = document.get("tools") if isinstance(document, dict) else document
    if not isinstance(entries, list):
        raise InputError(f"{given} should hold a list of tool definitions.")
    tools = tuple(map(_parse_tool, entries))
    names = [tool.name for tool in tools]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"The tool {repeated[0]} is defined twice.")
    return tools


def _parse_tool(entry: Any) -> Tool:
    """Parse a tool definition in OpenAI's, Anthropic's or MCP's format, or raise InputError."""
    fields = dict(entry) if isinstance(entry, dict) else {}
    if fields.get("type") not in FUNCTION_TOOL_TYPES:
        raise InputError(
            f"The provider would really run the tool {shorten(fields['type'])}, out of evalcore's "
            "sight. Define it as a function, so that its logged results are replayed."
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
    """Answers one trial's tool calls from logged results. Equal calls get them in order."""

    def __init__(self, logged: Sequence[ToolCall], others: Sequence[ToolCall] = ()) -> None:
        """`others` are the calls of the log's other turns, which serve if none of `logged` does."""
        self._logged = [*others, *logged]
        self._used = set(range(len(others)))

    def has_result(self, call: ToolCall) -> bool:
        return any(_argument_distance(logged, call) is not None for logged in self._logged)

    def answer(self, call: ToolCall) -> ToolCall:
        """Return the call with the result of the closest logged call, or with no result.

        An unmatched call gets no error, because the checks ignore calls that failed.
        """
        ranked = [
            (distance, index in self._used, -index if index in self._used else index)
            for index, logged in enumerate(self._logged)
            if (distance := _argument_distance(logged, call)) is not None
        ]
        if not ranked:
            return replace(call, raw=None)
        index = abs(min(ranked)[-1])
        self._used.add(index)
        logged = self._logged[index]
        return replace(call, result=logged.result, error=logged.error, raw=None)


def _argument_distance(logged: ToolCall, call: ToolCall) -> int | None:
    """Count the arguments that differ, or return None if the calls ask for different things.

    Free text, such as a search query, may be reworded, and some arguments may be omitted. An id,
    a name or a number must match, or a lookup of the wrong order would get the right order. A
    logged error is replayed only for an identical call, since any change may have fixed it.
    """
    if logged.name != call.name:
        return None
    found = list(differences(logged.arguments or {}, call.arguments))
    if not found:
        return 0
    left_out = {each.path for each in found if each.actual is None}
    has_none_left = left_out == {each.path for each in differences(logged.arguments, {})}
    if logged.error or has_none_left or not all(map(_is_acceptable, found)):
        return None
    return len(found)


def _is_acceptable(difference: Difference) -> bool:
    """Whether a differing argument was only omitted, or is a rewording of the logged text."""
    logged, given = difference.expected, difference.actual
    if not (isinstance(logged, str) and isinstance(given, str)):
        return given is None
    same_numbers = set(re.findall(r"\d+", logged)) == set(re.findall(r"\d+", given))
    share_a_word = not set(content_words(logged)).isdisjoint(content_words(given))
    return is_prose(logged, fewest_words=2) and same_numbers and share_a_word


class Toolbox:
    """The user's own tools for one trial: the methods of an object, or the functions of a dict.

    Its `state`, a value or a function, is what checks can read at the end.
    """

    def __init__(self, factory: Function, case: Case) -> None:
        try:
            made = factory(copy.deepcopy(case)) if parameters_of(factory) else factory()
        except Exception as error:
            raise CallError(f"The tool factory raised {describe(error)}") from None
        self._made = made
        names = made if isinstance(made, Mapping) else dir(made)
        public = (name for name in names if name != STATE and not name.startswith("_"))
        self._functions = {name: own for name in public if callable(own := self._member(name))}

    def definitions(self) -> tuple[Tool, ...]:
        """Describe the tools by their signatures and docstrings."""
        try:
            return tuple(
                Tool(name, inspect.getdoc(function) or "", TypeAdapter(function).json_schema())
                for name, function in self._functions.items()
            )
        except PydanticUserError as error:
            cause = shorten(error.message, 120)
            raise InputError(f"Define the factory's tools under `tools`. {cause}") from None

    async def answer(self, call: ToolCall) -> ToolCall:
        """Run a call. Whatever the tool raises is its error, which the model is told."""
        function, arguments = self._functions.get(call.name), call.arguments or {}
        if function is None or not isinstance(arguments, dict):
            fault = "Its arguments are not an object." if function else "There is no such tool."
            return replace(call, error=fault, raw=None)
        try:
            result = await in_thread(lambda: function(**copy.deepcopy(arguments)))
            result = await result if inspect.isawaitable(result) else result
        except BaseException as error:
            if is_interruption(error):
                raise
            return replace(call, error=describe(error), raw=None)
        return replace(call, result="" if result is None else _as_data(result), raw=None)

    @property
    def state(self) -> JsonValue:
        state = self._member(STATE)
        try:
            return _as_data(state() if callable(state) else state)
        except Exception as error:
            raise CallError(f"Reading the tools' state raised {describe(error)}") from None

    def _member(self, name: str) -> Any:
        made = self._made
        return made.get(name) if isinstance(made, Mapping) else getattr(made, name, None)


def _as_data(value: Any) -> JsonValue:
    """Copy a value as JSON data, so that later changes to it don't show."""
    data: JsonValue = storable(json.loads(json.dumps(to_jsonable_python(value, fallback=str))))
    return data
