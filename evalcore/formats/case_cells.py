"""Conversion between a case and a row of text cells."""

import ast
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date
from typing import Any

from evalcore.core.cases import Case, Fact
from evalcore.core.errors import InputError, remedy
from evalcore.core.text import as_json, as_text, shorten
from evalcore.formats.sheets import MARKER, unescape_formula
from evalcore.formats.tables.rows import Rejected, Row, by_column_key, column_key
from evalcore.formats.tables.table import parse_json_cell
from evalcore.formats.tables.times import DateOrder, date_orders, read_time, shown_date_order

LIST_FIELDS = (
    "expected_contains",
    "must_not_contain",
    "forbidden_tools",
    "expected_passages",
    "tags",
)
NESTED_FIELDS = (
    "history",
    "expected_facts",
    "tool_results",
    "other_tool_results",
    "scenario",
    "expected_tools",
    "scorers",
    "shared_criteria",
    "judged_answers",
    "widened",
    "metadata",
    *LIST_FIELDS,
)
FREE_FIELDS = ("input", "expected_output", "context")
"""The column `json_columns` lists those that hold JSON, since text can look like JSON."""
LISTING_FIELDS = {"status", "log_id", "revision", "why", "traffic"}
"""What `cases list` adds to a case. Its output can be imported again."""
SHEET_FIELDS = {"status", "revision", "json_columns"}
SPLITS = dict.fromkeys(("holdout", "held_out", "heldout", "hold_out", "test", "testing"), "holdout")
SPLITS |= dict.fromkeys(("dev", "development", "train", "training"), "dev")
SPLITS |= dict.fromkeys(("validation", "valid", "val"), "dev")
"""The split that each of the usual names in data sets stands for."""

COLUMNS = {
    "id": 30,
    "status": 10,
    "category": 20,
    "kind": 12,
    "input": 60,
    "expected_output": 60,
    "expected_facts": 30,
    "expected_contains": 30,
    "must_not_contain": 30,
    "rubric": 60,
    "expected_label": 16,
    "must_pass": 10,
    "tags": 16,
    "source": 30,
    "review_by": 12,
    "history": 30,
    "context": 30,
    "scorers": 30,
    "metadata": 30,
    "origin": 12,
    "split": 8,
    "family": 30,
    "expected_tools": 30,
    "forbidden_tools": 20,
    "expected_passages": 30,
    "tool_results": 30,
    "other_tool_results": 30,
    "scenario": 30,
    "shared_criteria": 30,
    "json_columns": 14,
    "revision": 9,
}
"""The columns of a spreadsheet of cases, with their widths."""


def cells_of(case: Case) -> dict[str, str]:
    """Return a case's fields as spreadsheet cells, with a list's items on lines where possible."""
    fields = case.to_json()
    cells = {name: as_text(fields.get(name)) for name in Case.model_fields}
    for name in LIST_FIELDS:
        lines = "\n".join(fields.get(name, []))
        if _nested_value(name, lines) == fields.get(name):
            cells[name] = lines
    wordings = (text for fact in case.expected_facts for text in fact.wordings)
    if all("|" not in text and text.splitlines() == [text] for text in wordings):
        cells["expected_facts"] = "\n".join(fact.line for fact in case.expected_facts)
    structured = (name for name in FREE_FIELDS if not isinstance(fields.get(name, ""), str))
    return cells | {"json_columns": ", ".join(structured)}


def by_field(row: Row) -> dict[str, Any]:
    """Return a row's cells, renaming columns such as `Expected Output` to their field names."""
    known = Case.model_fields.keys() | SHEET_FIELDS

    def renamed(cells: dict[str, Any]) -> dict[str, Any]:
        return {column_key(c) if column_key(c) in known else c: cell for c, cell in cells.items()}

    whole = renamed(row.padded())
    return whole if is_sheet_row(whole) else renamed(row.values)


def is_sheet_row(cells: Mapping[str, Any]) -> bool:
    """Return whether the cells are a row of a spreadsheet that evalcore wrote."""
    return "revision" in cells and "status" in cells and not cells.keys() >= LISTING_FIELDS


def fields_of(
    cells: Mapping[str, Any], base: Case | None = None, order: DateOrder | None = None
) -> dict[str, Any]:
    """Parse a table row into a case's fields.

    `base` is the case that a row of evalcore's spreadsheet was downloaded from: an unchanged cell
    keeps its value in `base`. `order` settles dates that could put the day or the month first.
    """
    if not is_sheet_row(cells):
        added = {*LISTING_FIELDS, "suggested"} if cells.keys() >= LISTING_FIELDS else set()
        return {
            name: _field_value(name, cell, order)
            for name, cell in cells.items()
            if name not in added
        }
    fields, written = (base.to_json(), cells_of(base)) if base else ({}, {})
    structured = re.findall(r"\w+", as_text(cells.get("json_columns", written.get("json_columns"))))
    for name in cells.keys() - SHEET_FIELDS:
        cell = unescape_formula(as_text(cells[name]))
        if cell == MARKER and not base:
            raise InputError(f"{name} holds a marker for a value that this workspace doesn't have")
        same_type = (name in structured) == (name in written.get("json_columns", ""))
        if cell == MARKER or (
            same_type
            and _normalise_newlines(cell) == _normalise_newlines(written.get(name, MARKER))
        ):
            continue
        if name == "review_by" and base and base.review_by in _possible_dates(cell):
            continue  # The spreadsheet program only reformatted the date.
        fields[name] = (
            _parse_json_cell(name, cell)
            if name in structured and cell
            else _field_value(name, cell, order)
        )
    return fields


def review_date_order(rows: Iterable[Row | Rejected]) -> DateOrder | None:
    """Return whether a file's `review_by` dates put the day or the month first, if any shows it."""
    readable = (row for row in rows if isinstance(row, Row))
    return shown_date_order(by_column_key(row.values).get("review_by") for row in readable)


def split_warnings(cell: Any) -> list[str]:
    """Say how a split is read if it has another data set's name, such as `train`."""
    name = column_key(as_text(cell))
    split = SPLITS.get(name, name)
    return [f"The split {name!r} is read as {split}."] if name.replace("_", "") != split else []


def _normalise_newlines(text: str) -> str:
    """Turn every line break into a line feed, since spreadsheet programs differ in them."""
    return re.sub(r"\r\n?", "\n", text)


def _parse_json_cell(name: str, cell: str) -> Any:
    try:
        return as_json(cell)
    except ValueError as error:
        cause = error.msg if isinstance(error, json.JSONDecodeError) else error
        raise InputError(f"{name} is in json_columns, but is not valid JSON ({cause})") from None


def _field_value(name: str, cell: Any, order: DateOrder | None) -> Any:
    """Convert a cell to the value that its field takes."""
    if name not in ("review_by", "must_pass", "split") or not isinstance(cell, str):
        return _nested_value(name, cell)
    if name == "must_pass" or not cell.strip():
        return cell.strip()
    if name == "split":
        if split := SPLITS.get(column_key(cell)):
            return split
        how = remedy(terminal="--map split=", app="Map columns to fields")
        raise InputError(
            f"split {shorten(cell)!r} is neither dev nor holdout; to import the column as "
            f"metadata, use {how}"
        )
    if len(dates := _possible_dates(cell)) > 1 and order:
        dates = {read_time(cell, order).date()}
    if len(dates) != 1:
        problem = "could put the day or the month first" if dates else "is not a date"
        raise InputError(f"review_by {shorten(cell)!r} {problem}; write it as 2027-06-30")
    return dates.pop().isoformat()


def _possible_dates(cell: str) -> set[date]:
    """Return each date that a cell can mean: two if the order of day and month is unclear."""
    with suppress(ValueError):
        return {date.fromisoformat(cell.strip())}
    with suppress(InputError):
        return {read_time(cell, order).date() for order in date_orders(cell) or [None]}
    return set()


def _nested_value(name: str, cell: Any) -> Any:
    """Read the list or object in the cell of a nested field. Other cells stay as they are."""
    if name not in NESTED_FIELDS or not isinstance(cell, str):
        return cell
    value = parse_json_cell(cell)
    if name in (*LIST_FIELDS, "expected_facts") and cell.startswith("['"):  # As pandas writes.
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            value = ast.literal_eval(cell)
    if name == "expected_facts" and not isinstance(value, list):
        return [Fact.from_line(line) for line in cell.splitlines() if line.strip()]
    if name in LIST_FIELDS and not (isinstance(value, list) and all(map(_is_phrase, value))):
        return _normalise_newlines(cell).split("\n")
    return value


def _is_phrase(value: Any) -> bool:
    return isinstance(value, str | int | float)
