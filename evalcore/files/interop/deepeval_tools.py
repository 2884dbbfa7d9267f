"""DeepEval's tool calls, as a case's expected tools and the results to replay."""

import re
from dataclasses import replace
from typing import Any

from evalcore.files.interop.foreign_case import ForeignCase
from evalcore.files.interop.list_cells import list_in
from evalcore.files.tables.table import parse_json_cell
from evalcore.messages import ToolCall

EVERY_CALL = (
    "Each of DeepEval's expected_tools must be called, with any arguments that it lists. "
    "The settings of its metric, which by default compares only names, are not in the file."
)


def add_expected_tools(draft: ForeignCase, cell: Any) -> None:
    """Add the calls that must be made, or record that they can't be read."""
    calls, written = _calls_in(cell), {"expected_tools": parse_json_cell(cell)}
    if not calls or not all(c.name and isinstance(c.arguments, dict | None) for c in calls):
        draft.leave_out("This form of DeepEval's expected_tools", written)
        return
    draft.add("expected_tools", *(ToolCall(c.name, c.arguments).to_plain_json() for c in calls))
    draft.warnings.append(EVERY_CALL)
    if any(call.result is not None for call in calls):
        draft.leave_out("The output of one of DeepEval's expected_tools", written)


def add_tool_results(draft: ForeignCase, cell: Any) -> None:
    """Keep the outputs of `tools_called` to replay. What was called is not what must be."""
    answered = [call for call in _calls_in(cell) if call.name and call.result is not None]
    if answered:
        draft.add("tool_results", *(call.to_plain_json() for call in answered))


def _calls_in(cell: Any) -> list[ToolCall]:
    """Read a list of calls, one call, or names joined with semicolons, bars or commas."""
    items = list_in(cell)
    if items is None:
        value = parse_json_cell(cell)
        items = re.split(r"[;|,]", value) if isinstance(value, str) else [value]
    return [_call(item) for item in items]


def _call(item: Any) -> ToolCall:
    """Read a call. One in an unknown form has an empty name."""
    item = parse_json_cell(item)
    if isinstance(item, str):
        return ToolCall(item.strip() if re.fullmatch(r"[\w .:/-]+", item) else "")
    call = ToolCall.parse(item)
    return replace(call, result=item.get("output", call.result)) if isinstance(item, dict) else call
