"""Cases that were written for another tool, or in a table with columns of its own."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Literal

from evalcore.cases import Case
from evalcore.errors import InputError
from evalcore.files.case_cells import LISTING_FIELDS, by_field, is_sheet_row
from evalcore.files.golden import RESULT_FIELDS
from evalcore.files.interop import deepeval, promptfoo
from evalcore.files.interop.columns import (
    CASE_FIELDS,
    apply_mapping,
    checked,
    guess,
    guess_warnings,
)
from evalcore.files.interop.foreign_case import ForeignCase
from evalcore.files.tables.rows import Rejected, Row, by_column_key, column_key
from evalcore.files.tables.table import Table
from evalcore.text import as_text, count, digest, listing

__all__ = ["CASE_FIELDS", "columns_of", "foreign_cases", "guess_case_mapping"]

WORDS_IN_AN_ID = 6
MATCHED_EXACTLY = "Until a case has a rubric or a scorer, its expected output is matched exactly."


def foreign_cases(
    table: Table, mapping: Mapping[str, str] | None = None
) -> Iterator[Case | Rejected | str] | None:
    """Return the cases of a file, or None for one of evalcore's own that has no mapping.

    `mapping` gives fields their columns, and the rest are guessed. An empty column's name stops
    the guess for its field. Strings are warnings, which follow the cases.
    """
    source = _read(table)
    if not mapping and source.is_native:
        return None
    given = checked(mapping or {}, source.columns, table.name) if source.drafts else {}
    chosen = source.mapping(given)
    if source.format == "table" and source.drafts and "input" not in chosen:
        raise InputError(
            f"{table.name} has no column for the input. Map input to one of its columns, or "
            f"rename that column to input. It has {listing(source.columns, 20)}."
        )
    warnings = list(guess_warnings(source.guessable_columns, chosen, given))
    if source.format == "table":
        warnings += _keep_unmapped(source, chosen, spelling_matters=not given)
    return chain(_cases(source, chosen, table.name), warnings)


def columns_of(table: Table) -> list[str]:
    """Return the columns that a mapping can name. promptfoo's are its variables and metadata."""
    return _read(table).columns


def guess_case_mapping(table: Table) -> dict[str, str]:
    """Return the column that each field is taken from when no mapping is given.

    What promptfoo's and DeepEval's own rules decide is not in it.
    """
    return _read(table).mapping({})


@dataclass(frozen=True)
class _Source:
    """A file's tests, before any mapping."""

    format: Literal["promptfoo", "deepeval", "table"]
    entries: list[ForeignCase | Rejected]

    @cached_property
    def drafts(self) -> list[ForeignCase]:
        return [entry for entry in self.entries if isinstance(entry, ForeignCase)]

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for draft in self.drafts for name in draft.columns))

    @cached_property
    def guessable_columns(self) -> list[str]:
        """The columns whose names say which field they hold."""
        if self.format == "promptfoo":
            return []
        if self.format == "deepeval":
            return [name for name in self.columns if column_key(name) in deepeval.EVALCORE_FIELDS]
        # Braintrust's `origin` is an object that points to a log, where a case's is a word.
        is_pointer = any(isinstance(draft.columns.get("origin"), dict) for draft in self.drafts)
        return [name for name in self.columns if not (name == "origin" and is_pointer)]

    def mapping(self, given: Mapping[str, str]) -> dict[str, str]:
        return guess(self.guessable_columns, given)

    @property
    def is_native(self) -> bool:
        """Whether evalcore wrote the file, or it has ids and calls each field by its own name."""
        if self.format != "table":
            return False
        if not self.drafts:
            return True
        first = by_field(Row(0, self.drafts[0].columns))
        if is_sheet_row(first) or first.keys() >= LISTING_FIELDS or first.keys() >= RESULT_FIELDS:
            return True
        mapping = self.mapping({})
        return (
            mapping.keys() >= {"id", "input"}
            and all(column_key(column) == field for field, column in mapping.items())
            and any(as_text(draft.columns.get(mapping["id"])).strip() for draft in self.drafts)
        )


def _read(table: Table) -> _Source:
    if tests := promptfoo.read_cases(table):
        return _Source("promptfoo", list(tests))
    if goldens := deepeval.read_cases(table):
        return _Source("deepeval", list(goldens))
    return _Source("table", [_unconverted(row) if isinstance(row, Row) else row for row in table])


def _unconverted(row: Row) -> ForeignCase:
    return ForeignCase(row.line, as_text(by_column_key(row.values).get("name")), row.padded())


def _keep_unmapped(
    source: _Source, mapping: Mapping[str, str], *, spelling_matters: bool
) -> list[str]:
    """Keep the other columns as metadata, and return a warning that names them.

    With `spelling_matters`, they go through `Case.parse`, which refuses a misspelt check.
    """
    unmapped: dict[str, None] = {}
    for draft in source.drafts:
        for name, value in draft.columns.items():
            if name in mapping.values() or not as_text(value).strip():
                continue
            unmapped[name] = None
            if spelling_matters and column_key(name) not in CASE_FIELDS:
                draft.fields[name] = value
            else:
                draft.keep(name, value)
    if not unmapped:
        return []
    return [
        "These columns are kept as metadata, so they check nothing and are not sent to the "
        f"target: {listing(unmapped)}. A reference answer belongs in expected_output."
    ]


def _cases(
    source: _Source, mapping: Mapping[str, str], file: str
) -> Iterator[Case | Rejected | str]:
    made: Counter[str] = Counter()
    line_by_id: dict[str, int] = {}
    ids_by_warning: dict[str, list[str]] = defaultdict(list)
    for draft in source.entries:
        if isinstance(draft, Rejected):
            yield draft
            continue
        try:
            apply_mapping(draft, mapping)
            if "id" not in draft.fields:
                base = _base_id(draft)
                made[base] += 1
                draft.fields["id"] = base if made[base] == 1 else f"{base}-{made[base]}"
            case = Case.parse(draft.fields)
            if case.id in line_by_id:
                raise InputError(
                    f"the id {case.id!r} is already used on line {line_by_id[case.id]}"
                )
        except InputError as error:
            yield Rejected(file, draft.line, str(error))
            continue
        line_by_id[case.id] = draft.line
        yield case
        warnings = draft.input_warnings + draft.warnings
        if case.expected_output is not None and not (case.rubric or case.scorers):
            warnings.append(MATCHED_EXACTLY)
        for warning in dict.fromkeys(warnings):
            ids_by_warning[warning].append(case.id)
    for warning, ids in ids_by_warning.items():
        yield f"{warning} This concerns {count(len(ids), 'case')}: {listing(ids, 3)}."


def _base_id(draft: ForeignCase) -> str:
    """Make an id from a test's first words and a hash of its input.

    It stays the same when checks change or tests are reordered.
    """
    case_input, history = draft.identity or (draft.fields.get("input"), draft.fields.get("history"))
    parts = list(case_input.values()) if isinstance(case_input, dict) else [case_input]
    words = re.findall(
        r"[^\W_]{1,20}", (draft.title or " ".join(map(as_text, parts)))[:200].lower()
    )
    return "-".join([*words[:WORDS_IN_AN_ID], digest(case_input, history)[:6]])
