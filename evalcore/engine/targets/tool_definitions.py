"""A model target's tool definitions, in OpenAI's, Anthropic's or MCP's form."""

from pathlib import Path
from typing import Any

from evalcore.disk import parse_json, read_text
from evalcore.errors import InputError
from evalcore.models.chat.base import Tool
from evalcore.text import as_text, shorten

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
