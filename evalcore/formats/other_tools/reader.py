"""Cases that were written for another tool, or in a table with columns of its own."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Literal

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.core.text import as_text, digest, listing
from evalcore.formats.case_cells import LISTING_FIELDS, by_field, is_sheet_row
from evalcore.formats.golden import RESULT_FIELDS
from evalcore.formats.other_tools import deepeval, promptfoo
from evalcore.formats.other_tools.columns import (
    ColumnMapping,
    apply_mapping,
    checked,
    guess,
    guess_warnings,
    refuse_unread_checks,
)
from evalcore.formats.other_tools.foreign_case import FileCase, ForeignCase, made_id
from evalcore.formats.tables.rows import Rejected, Row, by_column_key, column_key
from evalcore.formats.tables.table import Table

WORDS_IN_AN_ID = 6
MATCHED_EXACTLY = "With no rubric or scorer to compare it, the expected output is matched exactly."
KEPT_AS_METADATA = (
    "These columns are kept as metadata, so they check nothing and are not sent to the target: {}. "
    "A reference answer belongs in expected_output, and a class in expected_label."
)


def foreign_cases(
    table: Table, mapping: ColumnMapping | None = None
) -> Iterator[FileCase | Rejected | str] | None:
    """Return the cases of a file, or None for one of evalcore's own that has no mapping.

    Fields that are not in `mapping` are guessed. Strings are warnings about the whole file. Rows
    with no id get one from their question, which they may share.
    """
    source = _read(table)
    if not mapping and source.is_native:
        return None
    if source.is_own_output:
        raise InputError(f"evalcore wrote {table.name}, so its columns can't be mapped.")
    given = checked(mapping or {}, source.columns, table.name) if source.drafts else {}
    chosen = source.mapping(given)
    if source.format == "table" and source.drafts and "input" not in chosen:
        raise InputError(
            f"{table.name} has no column for the input, the person's message. Map one to it, or "
            f"rename that column to input. It has {listing(source.columns, 20)}."
        )
    warnings = list(guess_warnings(source.guessable_columns, chosen, given))
    return chain(warnings, _cases(source, chosen, given, table.name))


def mappable_columns(table: Table) -> tuple[list[str], dict[str, str]]:
    """Return the columns that a mapping can name, and the mapping that is guessed without one.

    promptfoo's columns are its variables and metadata. What its own rules or DeepEval's decide is
    not in the guess. A spreadsheet that evalcore wrote has no such columns.
    """
    source = _read(table)
    return ([], {}) if source.is_own_output else (source.columns, source.mapping({}))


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
            ours = deepeval.EVALCORE_FIELDS | deepeval.FIELDS_BESIDE_TOOLS
            return [name for name in self.columns if column_key(name) in ours]
        # Braintrust's `origin` is an object that points to a log, where a case's is a word.
        is_pointer = any(isinstance(draft.columns.get("origin"), dict) for draft in self.drafts)
        return [name for name in self.columns if not (name == "origin" and is_pointer)]

    def mapping(self, given: ColumnMapping) -> dict[str, str]:
        return guess(self.guessable_columns, given)

    def unmapped(self, draft: ForeignCase, mapping: ColumnMapping) -> dict[str, Any]:
        """Return a row's filled cells that neither a field nor the file's format reads."""
        known = deepeval.KNOWN_COLUMNS if self.format == "deepeval" else ()
        return {
            name: cell
            for name, cell in draft.columns.items()
            if self.format != "promptfoo" and name not in mapping.values()
            if column_key(name) not in known and as_text(cell).strip()
        }

    @property
    def is_own_output(self) -> bool:
        """Whether it is evalcore's spreadsheet, listing or results, whose columns are fixed."""
        if self.format != "table" or not self.drafts:
            return False
        first = by_field(Row(0, self.drafts[0].columns))
        return (
            is_sheet_row(first) or first.keys() >= LISTING_FIELDS or first.keys() >= RESULT_FIELDS
        )

    @property
    def is_native(self) -> bool:
        """Whether evalcore wrote the file, or it has ids and calls each field by its own name."""
        if self.format != "table":
            return False
        if self.is_own_output or not self.drafts:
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


def _cases(
    source: _Source, mapping: ColumnMapping, given: ColumnMapping, file: str
) -> Iterator[FileCase | Rejected | str]:
    released: Counter[str] = Counter()
    kept: dict[str, Any] = {}
    line_by_id: dict[str, int] = {}
    for draft in source.entries:
        if isinstance(draft, Rejected):
            yield draft
            continue
        released_id = None
        try:
            refuse_unread_checks(unmapped := source.unmapped(draft, mapping), given)
            for name in unmapped if source.format == "table" else ():
                draft.keep(name, unmapped[name])
            apply_mapping(draft, mapping)
            if "id" not in draft.fields:
                released[base := _released_id(draft)] += 1
                released_id = base if released[base] == 1 else f"{base}-{released[base]}"
            case = Case.parse({"id": released_id} | draft.fields)
            if case.id in line_by_id:
                raise InputError(
                    f"the id {case.id!r} is already used on line {line_by_id[case.id]}"
                )
        except InputError as error:
            yield Rejected(file, draft.line, str(error))
            continue
        if released_id:
            question = draft.identity if source.format == "promptfoo" else case.question_hash
            case = case.model_copy(update={"id": made_id("case", question)})
        else:
            line_by_id[case.id] = draft.line
        exact = [MATCHED_EXACTLY] if case.is_matched_exactly else []
        warnings = (*draft.input_warnings, *draft.warnings, *exact)
        yield FileCase(case, file, draft.line, warnings, released_id)
        kept |= unmapped
    if kept:
        yield KEPT_AS_METADATA.format(listing(kept))


def _released_id(draft: ForeignCase) -> str:
    """Make the id that release 0.2.0 did: a test's first words and a hash of its input."""
    case_input, history = draft.identity or (draft.fields.get("input"), draft.fields.get("history"))
    parts = list(case_input.values()) if isinstance(case_input, dict) else [case_input]
    words = re.findall(
        r"[^\W_]{1,20}", (draft.title or " ".join(map(as_text, parts)))[:200].lower()
    )
    return "-".join([*words[:WORDS_IN_AN_ID], digest(case_input, history)[:6]])
