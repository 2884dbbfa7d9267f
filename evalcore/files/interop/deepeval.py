"""DeepEval's goldens, single-turn or conversational."""

from collections.abc import Iterator
from typing import Any

from evalcore.cases import CHECK_FIELDS
from evalcore.files.interop.foreign_case import ForeignCase, first_row
from evalcore.files.tables.rows import Rejected, Row, column_key
from evalcore.files.tables.table import Table, parse_json_cell
from evalcore.text import as_text

DEEPEVAL_FIELDS = {
    "actual_output",
    "retrieval_context",
    "expected_tools",
    "tools_called",
    "source_file",
}
EVALCORE_FIELDS = {"id", "category", "kind", *CHECK_FIELDS} - {"expected_output"}
MATCHED_EXACTLY = (
    "DeepEval keeps its metrics outside the goldens. Until a case has a rubric or a scorer, its "
    "expected output is matched exactly."
)


def read_cases(table: Table) -> Iterator[ForeignCase | Rejected] | None:
    """Return the table's goldens as cases, or None if it is not in DeepEval's format."""
    keys = set(map(column_key, first_row(table)))
    is_golden = "input" in keys and keys & DEEPEVAL_FIELDS
    is_conversation = "scenario" in keys and keys & {"turns", "expected_outcome"}
    if keys & EVALCORE_FIELDS or not (is_golden or is_conversation):
        return None
    return (_draft(row, table.name) if isinstance(row, Row) else row for row in table)


def _draft(row: Row, file: str) -> ForeignCase | Rejected:
    rest = {column_key(k): v for k, v in row.values.items() if v not in (None, "", [], "[]")}
    context = [*_as_list(rest.pop("context", [])), *_as_list(rest.pop("retrieval_context", []))]
    fields = {"context": context or None, "source": rest.pop("source_file", None), "metadata": rest}
    draft = ForeignCase(row.line, as_text(rest.get("name")), fields)
    if "input" in rest:
        fields |= {"input": rest.pop("input"), "expected_output": rest.pop("expected_output", None)}
        draft.warnings += [MATCHED_EXACTLY] if fields["expected_output"] is not None else []
    elif not _read_turns(draft, rest):
        reason = "it has no input and no turn from a person; a scenario alone needs a simulator"
        return Rejected(file, row.line, reason)
    for name in ("tools_called", "additional_metadata"):
        if name in rest:
            rest[name] = parse_json_cell(rest[name])
    if tools := parse_json_cell(rest.pop("expected_tools", None)):
        draft.leave_out("DeepEval's expected_tools", {"expected_tools": tools})
    return draft


def _read_turns(draft: ForeignCase, rest: dict[str, Any]) -> bool:
    """Move a conversation from `rest` into the draft, and return whether a person spoke in it.

    The person's last turn is the input. What was answered to it is only a suggestion.
    """
    turns = [
        {"role": turn.get("role"), "content": turn.get("content")}
        for turn in _as_list(rest.pop("turns", []))
        if isinstance(turn, dict)
    ]
    user_turns = [place for place, turn in enumerate(turns) if turn["role"] == "user"]
    if not user_turns:
        return False
    draft.fields |= {"input": turns[user_turns[-1]]["content"], "history": turns[: user_turns[-1]]}
    if turns[-1]["role"] == "assistant":
        rest["actual_output"] = turns[-1]["content"]
    draft.fields["rubric"] = rest.pop("expected_outcome", None)
    return True


def _as_list(value: Any) -> list[Any]:
    """Read a cell as a list: a JSON array, or items joined with bars as in a CSV."""
    items = parse_json_cell(value)
    return items if isinstance(items, list) else as_text(value).split("|")
