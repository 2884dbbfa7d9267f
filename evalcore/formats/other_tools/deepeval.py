"""Reading and writing DeepEval's goldens, with their tool calls.

Single-turn and conversational goldens are read, but only single-turn ones are written. A
conversational golden is for a simulator, holds no reference or expected tools, and can't share a
data set with the others.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from evalcore.core.cases import FORMAT_1_CHECKS, Case
from evalcore.core.disk import json_bytes
from evalcore.core.errors import InputError
from evalcore.core.messages import Message, ToolCall, passages_in, write_messages
from evalcore.core.text import as_text
from evalcore.formats.other_tools.conversion import (
    Check,
    CheckedCases,
    ForeignCase,
    ForeignFile,
    Gap,
    first_row,
    ids_by_gap,
    list_in,
    role_of,
)
from evalcore.formats.tables.rows import Rejected, Row, by_column_key, column_key
from evalcore.formats.tables.table import Table, parse_json_cell

EVERY_CALL = (
    "Each of DeepEval's expected_tools must be called, with any arguments that it lists. "
    "The settings of its metric, which by default compares only names, are not in the file."
)

DEEPEVAL_FIELDS = {
    "actual_output",
    "retrieval_context",
    "expected_tools",
    "tools_called",
    "source_file",
}
KNOWN_COLUMNS = DEEPEVAL_FIELDS | {
    *("input", "expected_output", "context", "expectations", "additional_metadata", "name"),
    *("scenario", "turns", "expected_outcome", "user_description", "comments"),
}
EVALCORE_FIELDS = {"id", "category", "kind", *FORMAT_1_CHECKS} - {"expected_output"}
FIELDS_BESIDE_TOOLS = {"forbidden_tools", "tool_results", "expected_passages"}
"""evalcore fields that are still read when `expected_tools` makes a table look like DeepEval's."""
CARRIED_UNDER = "evalcore"
CARRIED_FIELDS = (
    *("id", "category", "kind", "tags", "history", "tool_results", "expected_label"),
    *("other_tool_results", "expected_facts"),
    *("expected_contains", "must_not_contain", "forbidden_tools", "expected_passages"),
)
"""The fields that a golden has no index for, which an export puts in its `additional_metadata`."""
FILE = "deepeval-goldens.json"
ATTACHMENT = re.compile(r"\[DEEPEVAL:(?:IMAGE|PDF):")
"""DeepEval opens the file or address that follows this, and has no escape for it."""
HAS_ATTACHMENT = Gap("the whole case", "DeepEval would open a file that its text names.")
COMPARE_WITH_REFERENCE = ("exact", "structured", "embedding", "bertscore", "consistent")


def _add_expected_tools(draft: ForeignCase, cell: Any) -> None:
    """Add the calls that must be made, or record that they can't be read."""
    calls, written = _calls_in(cell), {"expected_tools": parse_json_cell(cell)}
    if not calls or not all(c.name and isinstance(c.arguments, dict | None) for c in calls):
        draft.leave_out("This form of DeepEval's expected_tools", written)
        return
    draft.add(
        "expected_tools", *(ToolCall(c.name, c.arguments or None).to_plain_json() for c in calls)
    )
    draft.warnings.append(EVERY_CALL)
    if any(call.result is not None for call in calls):
        draft.leave_out("The output of one of DeepEval's expected_tools", written)


def _add_tool_results(draft: ForeignCase, cell: Any) -> None:
    """Store the outputs of `tools_called` for replay, without making them expected calls."""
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


def read_cases(table: Table) -> Iterator[ForeignCase | Rejected] | None:
    """Return the table's goldens as cases, or None if it is not in DeepEval's format."""
    keys = set(map(column_key, first_row(table)))
    is_golden = "input" in keys and keys & DEEPEVAL_FIELDS
    is_conversation = "scenario" in keys and keys & {"turns", "expected_outcome"}
    could_be_evalcore = "input" in keys and keys & EVALCORE_FIELDS
    if could_be_evalcore or not (is_golden or is_conversation):
        return None
    return (_draft(row, table.name) if isinstance(row, Row) else row for row in table)


def _draft(row: Row, file: str) -> ForeignCase | Rejected:
    """Convert one golden to a draft case, or reject it."""
    rest = {column_key(k): v for k, v in row.values.items() if v not in (None, "", [], "[]")}
    context = [*_as_list(rest.pop("context", [])), *_as_list(rest.pop("retrieval_context", []))]
    fields = {"source": rest.pop("source_file", None), "metadata": rest}
    draft = ForeignCase(row.line, as_text(rest.get("name")), row.padded(), fields)
    if "input" in rest:
        fields["input"] = rest.pop("input")
    else:
        turns = [by_column_key(t) for t in _as_list(rest.pop("turns", [])) if isinstance(t, dict)]
        try:
            _read_turns(draft, turns)
        except InputError as error:
            return Rejected(file, row.line, str(error))
        for turn in turns:
            context += [p for p in _as_list(turn.get("retrieval_context")) if p not in context]
    fields |= {"context": context or None, "rubric": rest.pop("expected_outcome", None)}
    fields["expected_output"] = rest.pop("expected_output", None)
    for name in ("tools_called", "additional_metadata"):
        if name in rest:
            rest[name] = parse_json_cell(rest[name])
    if tools := rest.pop("expected_tools", None):
        _add_expected_tools(draft, tools)
    _add_tool_results(draft, rest.get("tools_called"))
    for name in FIELDS_BESIDE_TOOLS:
        rest.pop(name, None)
    if expectations := rest.pop("expectations", None):
        _add_expectations(draft, parse_json_cell(expectations))
    extra = rest.get("additional_metadata")
    if isinstance(extra, dict) and isinstance(carried := extra.get(CARRIED_UNDER), dict):
        fields |= {name: carried[name] for name in CARRIED_FIELDS if name in carried}
        rest["additional_metadata"] = {k: v for k, v in extra.items() if k != CARRIED_UNDER} or None
    return draft


def _add_expectations(draft: ForeignCase, expectations: Any) -> None:
    """Add a rubric for each `must` and `must_not`, and report any other key as left out."""
    given = by_column_key(expectations) if isinstance(expectations, dict) else {"": expectations}
    for condition in _as_list(given.pop("must", None)):
        draft.add_rubric(as_text(condition))
    for condition in _as_list(given.pop("must_not", None)):
        draft.add_rubric(f"The answer must not do this: {as_text(condition)}")
    if others := {name: value for name, value in given.items() if value}:
        draft.leave_out("This part of DeepEval's expectations", {"expectations": others})


def _read_turns(draft: ForeignCase, turns: list[dict[str, Any]]) -> None:
    """Make the person's last turn the input, and the turns before it the history.

    The answer to the last turn is only a suggestion, and goes in the metadata.
    """
    roles = list(map(role_of, turns))
    if "user" not in roles:
        raise InputError(
            "it has no input and no turn from a person; a scenario alone needs a simulator"
        )
    last = max(index for index, role in enumerate(roles) if role == "user")
    earlier, question, later = turns[:last], turns[last].get("content"), turns[last + 1 :]
    earlier_texts = [{"role": turn.get("role"), "content": turn.get("content")} for turn in earlier]
    draft.identity = question, earlier_texts
    history = write_messages(message for turn in earlier for message in _messages(turn))
    draft.fields |= {"input": question, "history": history}
    if later and roles[-1] == "assistant":
        draft.keep("actual_output", later[-1].get("content"))
    if calls := [call for turn in later for call in _as_list(turn.get("tools_called"))]:
        draft.keep("tools_called", calls)


def _messages(turn: dict[str, Any]) -> Iterator[Message]:
    """Yield a turn with its tool calls, and then each call's result."""
    called = [
        by_column_key(call) if isinstance(call, dict) else {"name": call}
        for call in _as_list(turn.get("tools_called"))
    ]
    calls = (ToolCall(as_text(call.get("name")), call.get("input_parameters")) for call in called)
    yield Message(role_of(turn), turn.get("content"), tuple(calls))
    for call in called:
        yield Message("tool", as_text(call.get("output")))


def _as_list(value: Any) -> list[Any]:
    """Read a cell as a list: an array, or items joined with bars as in a CSV."""
    if (items := list_in(value)) is not None:
        return items
    return as_text(value).split("|") if as_text(value) else []


def write_goldens(cases: CheckedCases) -> ForeignFile:
    """Write one golden for each case."""
    goldens, gaps = [], []
    for case, checks in cases:
        golden = _golden(case, checks)
        if ATTACHMENT.search(as_text(golden)):
            gaps.append((case.id, [HAS_ATTACHMENT]))
        else:
            goldens.append(golden)
            gaps.append((case.id, [*_field_gaps(case), *(_gap(check, case) for check in checks)]))
    return ForeignFile(FILE, json_bytes(goldens), len(goldens), ids_by_gap(gaps))


def _golden(case: Case, checks: Sequence[Check]) -> dict[str, Any]:
    """Convert a case and its checks to one DeepEval golden."""
    fields = case.to_json()
    reference = case.expected_label if case.is_label_whole_answer else case.expected_output
    rubrics = [rubric for check in checks if check.type == "judge" for rubric in check.rubrics]
    calls = [
        {"name": call.name, "input_parameters": call.arguments or {}}
        for call in map(ToolCall.parse, case.expected_tools)
    ]
    carried = {name: fields[name] for name in CARRIED_FIELDS if name in fields}
    shared = [phrase for each in case.shared_criteria for phrase in each.must_not_contain]
    if shared:
        carried["must_not_contain"] = [*case.must_not_contain, *shared]
    return {
        "name": case.id,
        "input": as_text(case.input),
        "expected_output": None if reference is None else as_text(reference),
        "context": [each.text for each in passages_in(case.context) if each.text] or None,
        "expected_tools": calls or None,
        "expectations": {"must": rubrics} if rubrics else None,
        "additional_metadata": {CARRIED_UNDER: carried},
    }


def _gap(check: Check, case: Case) -> Gap:
    """Describe how a check changes in DeepEval. All do, since a golden holds no metric."""
    is_label = check.type == "label" and case.is_label_whole_answer
    if check.type == "judge" and check.rubrics:
        reason = "Its rubric is under expectations, and DeepEval's own judge decides."
    elif check.type in COMPARE_WITH_REFERENCE or is_label:
        reason = "The golden has its expected_output, but you must choose the metric."
    elif check.type == "tools" and case.expected_tools:
        reason = "The golden has its expected_tools, but you must choose and set the metric."
    else:
        return Gap(check.type, "A DeepEval golden has no equivalent.")
    return Gap(check.type, reason, is_left_out=False)


def _field_gaps(case: Case) -> Iterator[Gap]:
    """Yield a gap for each field of a case that DeepEval stores differently."""
    if not isinstance(case.input, str):
        yield Gap("input", "DeepEval takes only text, so it is JSON text.", is_left_out=False)
    texts = [each.text for each in passages_in(case.context)]
    if case.context and case.context not in (texts, *texts):
        yield Gap("context", "Only the passages' texts are kept.", is_left_out=False)
    for name in ("history", "tool_results", "other_tool_results"):
        if getattr(case, name):
            reason = f"It is in additional_metadata.{CARRIED_UNDER}, for your code to send."
            yield Gap(name, reason, is_left_out=False)
