"""Which column of a table holds which field of a case."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from evalcore.core.cases import CHECK_FIELDS, Case
from evalcore.core.errors import InputError, remedy
from evalcore.core.field_names import check_meant_by
from evalcore.core.text import as_text, listing
from evalcore.formats.case_cells import fields_of
from evalcore.formats.other_tools.foreign_case import ForeignCase, list_in, set_input
from evalcore.formats.tables.rows import column_key

ColumnMapping = Mapping[str, str]
"""Each field's column. An empty name leaves the field without one."""

CASE_FIELDS: tuple[str, ...] = tuple(Case.model_fields)
"""The fields that a column can be mapped to."""
USUAL_NAMES = {
    "input": ("user_input", "question", "query", "prompt", "messages"),
    "expected_output": (
        *("reference", "ground_truth", "ground_truths", "expected", "target", "ideal"),
        *("expected_answer", "reference_answer", "expected_response"),
    ),
    "context": ("reference_contexts", "retrieval_context", "retrieved_contexts", "contexts"),
}
"""Other tools' names for a field, best first.

`answer` and `output` are not here, since they are as often what a system said as what it should.
"""
ANY_OF_COLUMNS = ("target", "ideal", "ground_truths")
"""A list in these holds several right answers. Elsewhere, the list is the answer."""


def guess(columns: Sequence[str], given: ColumnMapping) -> dict[str, str]:
    """Complete a mapping by the columns' names. A field given no column stays unmapped."""
    free = [column for column in columns if column not in given.values()]
    found = {field: _candidates(field, free) for field in CASE_FIELDS}
    mapping = {field: names[0] for field, names in found.items() if names} | dict(given)
    return {field: column for field, column in mapping.items() if column}


def checked(given: ColumnMapping, columns: Sequence[str], file: str) -> dict[str, str]:
    """Return a person's mapping with the fields and columns as they are really spelt."""
    mapping = {}
    for field, column in given.items():
        if column_key(field) not in CASE_FIELDS:
            raise InputError(f"{field!r} is not a field. A case has {', '.join(CASE_FIELDS)}.")
        if column and column not in columns:
            alike = [name for name in columns if column_key(name) == column_key(column)]
            if len(alike) != 1:
                raise InputError(f"{file} has no column {column!r}. It has {listing(columns, 20)}.")
            column = alike[0]
        mapping[column_key(field)] = column
    return mapping


def guess_warnings(
    columns: Sequence[str], mapping: ColumnMapping, given: ColumnMapping
) -> Iterator[str]:
    """Name each column that was guessed under another name, or chosen over another column."""
    unused = [column for column in columns if column not in mapping.values()]
    for field, column in mapping.items():
        if field in given:
            continue
        if rivals := _candidates(field, unused):
            yield (
                f"The column {column!r} is read as {field}, though {listing(map(repr, rivals))} "
                f"could be too. Map {field} to choose."
            )
        elif column_key(column) != field:
            yield f"The column {column!r} is read as {field}."


def refuse_unread_checks(unmapped: Iterable[str], given: ColumnMapping) -> None:
    """Raise for a column that reads like an expectation, since as metadata it would check nothing.

    A person who has mapped that field, to another column or to none, has decided otherwise.
    """
    for column in unmapped:
        field = check_meant_by(column, CHECK_FIELDS)
        if field and field not in given and not _candidates(field, [column]):
            advice = remedy(
                terminal=f"Add --map {field}={column}, or --map {field}= to keep it as metadata",
                app="Map it under Map columns to fields, or rename it if it is only data",
            )
            raise InputError(
                f"the column {column!r} looks like an expectation, and nothing would check it. "
                f"Did you mean {field!r}? {advice}"
            )


def apply_mapping(draft: ForeignCase, mapping: ColumnMapping) -> None:
    """Fill the draft's fields from the mapped columns that have a value."""
    cells = {field: draft.columns.get(column) for field, column in mapping.items()}
    filled = {
        field: cell
        for field, cell in cells.items()
        if cell is not None and (field == "input" or as_text(cell).strip())
    }
    values = fields_of(filled)
    if not isinstance(metadata := values.pop("metadata", {}), dict):
        raise InputError("metadata must be an object")
    for name, value in metadata.items():
        draft.keep(name, value)
    case_input = values.pop("input", None)
    for field, value in values.items():
        if draft.fields.get(field) not in (None, value):
            draft.warnings.append(f"The column {mapping[field]!r} replaces the test's own {field}.")
        draft.fields[field] = value
    if (passages := list_in(values.get("context"))) is not None:
        draft.fields["context"] = passages or None
    if column_key(mapping.get("expected_output", "")) in ANY_OF_COLUMNS:
        _accept_any(draft, list_in(values.get("expected_output")))
    if "input" in mapping:
        if not as_text(case_input).strip() and "id" not in values:
            raise InputError(f"it has nothing in {mapping['input']!r} to use as the input")
        if draft.fields.get("input", case_input) != case_input:
            draft.keep("replaced_input", draft.fields["input"])
        draft.input_warnings.clear()
        set_input(draft, case_input)


def _candidates(field: str, columns: Sequence[str]) -> list[str]:
    names = (field, *USUAL_NAMES.get(field, ()))
    return [column for name in names for column in columns if column_key(column) == name]


def _accept_any(draft: ForeignCase, answers: list[Any] | None) -> None:
    """Make the first answer the expected output, and let any of them pass."""
    if answers is None:
        return
    texts = [text for answer in answers if (text := as_text(answer).strip())]
    draft.fields["expected_output"] = texts[0] if texts else None
    if len(texts) < 2:
        return
    draft.keep("accepted_answers", texts)
    if draft.fields.get("rubric") or draft.fields.get("scorers"):
        draft.warnings.append("Of several right answers, only the first is the expected output.")
    else:
        pattern = rf"^\s*(?:{'|'.join(map(re.escape, texts))})\s*\Z"
        draft.fields["scorers"] = [{"type": "regex", "pattern": pattern, "ignore_case": True}]
        draft.warnings.append("Of several right answers, the output must be exactly one.")
