"""Reading cases that were written for another tool, or in a table with its own column names."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain
from typing import Any, Literal

from evalcore.core.cases import CHECK_FIELDS, Case
from evalcore.core.errors import InputError, remedy
from evalcore.core.field_names import check_meant_by
from evalcore.core.text import as_text, digest, listing
from evalcore.formats.case_cells import (
    LISTING_FIELDS,
    by_field,
    fields_of,
    is_sheet_row,
    split_warnings,
)
from evalcore.formats.columns import (
    INPUT,
    REFERENCE_NAMES,
    ColumnMapping,
    Columns,
    Field,
    Schema,
    field_values,
)
from evalcore.formats.golden import RESULT_FIELDS
from evalcore.formats.other_tools import deepeval, promptfoo
from evalcore.formats.other_tools.conversion import (
    FileCase,
    ForeignCase,
    generate_id,
    list_in,
    set_input,
)
from evalcore.formats.tables.rows import Rejected, Row, by_column_key, column_key
from evalcore.formats.tables.table import Table
from evalcore.formats.tables.times import DateOrder, shown_date_order
from evalcore.formats.vendors.records import without

PASSAGE_NAMES = (
    "context",
    "reference_contexts",
    "retrieval_context",
    "retrieved_contexts",
    "contexts",
)
USUAL_NAMES = {"expected_output": REFERENCE_NAMES, "context": PASSAGE_NAMES}
CASE_SCHEMA = Schema(
    "a case",
    *(
        INPUT if name == "input" else Field(name, USUAL_NAMES.get(name))
        for name in Case.model_fields
    ),
)
ANY_OF_COLUMNS = ("target", "ideal", "ground_truths")
"""A list in these columns holds several right answers. Elsewhere, the list is the answer."""
WORDS_IN_AN_ID = 6
MATCHED_EXACTLY = "With no rubric or scorer to compare it, the expected output is matched exactly."
KEPT_AS_METADATA = (
    "These columns are kept as metadata, so they check nothing and are not sent to the target: {}. "
    "A reference answer belongs in expected_output, and a class in expected_label."
)


def foreign_cases(
    table: Table, mapping: ColumnMapping | None = None
) -> Iterator[FileCase | Rejected | str] | None:
    """Return the cases of a file, or None for a file in evalcore's format with no `mapping`.

    Fields that are not in `mapping` are guessed. Strings are warnings about the whole file. A row
    with no id gets one made from its question, so several rows may get the same id.
    """
    source = _read(table)
    if not mapping and source.is_native:
        return None
    if source.is_own_output:
        raise InputError(f"evalcore wrote {table.name}, so its columns can't be mapped.")
    given = CASE_SCHEMA.resolve(source.columns, mapping or {}) if source.drafts else {}
    chosen = source.mapping(given)
    if source.format == "table":
        CASE_SCHEMA.require(source.columns, chosen)
    warnings = CASE_SCHEMA.warnings(source.guessable_columns, chosen, given)
    return chain(warnings, _cases(source, chosen, given))


def mappable_columns(table: Table) -> tuple[list[str], dict[str, str]]:
    """Return the columns that a mapping can name, and the guessed mapping.

    promptfoo's columns are its variables and metadata. Fields that the promptfoo or DeepEval format
    decides are not in the guess. A spreadsheet that evalcore wrote has no mappable columns.
    """
    source = _read(table)
    return ([], {}) if source.is_own_output else (list(source.columns), source.mapping({}))


@dataclass(frozen=True)
class _Source:
    """A file's tests, before any mapping."""

    file: str
    format: Literal["promptfoo", "deepeval", "table"]
    entries: list[ForeignCase | Rejected]

    @cached_property
    def drafts(self) -> list[ForeignCase]:
        return [entry for entry in self.entries if isinstance(entry, ForeignCase)]

    @cached_property
    def columns(self) -> Columns:
        return Columns.of(self.file, (Row(draft.line, draft.columns) for draft in self.drafts))

    @cached_property
    def guessable_columns(self) -> Columns:
        """The columns whose names say which field they hold."""
        names = set(self.columns) if self.format == "table" else set()
        if self.format == "deepeval":
            fields = deepeval.EVALCORE_FIELDS | deepeval.FIELDS_BESIDE_TOOLS
            names = {name for name in self.columns if column_key(name) in fields}
        # Braintrust's `origin` is an object that points to a log, where a case's is a word.
        if any(isinstance(draft.columns.get("origin"), dict) for draft in self.drafts):
            names.discard("origin")
        guessable = Columns(self.file)
        guessable.update({name: each for name, each in self.columns.items() if name in names})
        return guessable

    def mapping(self, given: ColumnMapping) -> dict[str, str]:
        return CASE_SCHEMA.guess(self.guessable_columns, given)

    def unmapped(self, draft: ForeignCase, mapping: ColumnMapping) -> dict[str, Any]:
        """Return a row's filled cells that neither a field nor the file's format reads."""
        if self.format == "promptfoo":
            return {}
        known = deepeval.KNOWN_COLUMNS if self.format == "deepeval" else ()
        rest = reduce(without, mapping.values(), draft.columns).items()
        return {
            name: cell
            for name, cell in rest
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
    """Read a file as promptfoo tests, DeepEval goldens or a plain table, whichever it is."""
    if tests := promptfoo.read_cases(table):
        return _Source(table.name, "promptfoo", list(tests))
    if goldens := deepeval.read_cases(table):
        return _Source(table.name, "deepeval", list(goldens))
    return _Source(
        table.name, "table", [_unconverted(row) if isinstance(row, Row) else row for row in table]
    )


def _unconverted(row: Row) -> ForeignCase:
    """Wrap a plain table's row as a draft with no fields yet."""
    return ForeignCase(row.line, as_text(by_column_key(row.values).get("name")), row.padded())


def _cases(
    source: _Source, mapping: ColumnMapping, given: ColumnMapping
) -> Iterator[FileCase | Rejected | str]:
    """Apply the mapping to each draft and yield the validated case, or the row's rejection."""
    released: Counter[str] = Counter()
    kept: dict[str, Any] = {}
    line_by_id: dict[str, int] = {}
    dated = source.drafts if "review_by" in mapping else []
    order = shown_date_order(field_values(each.columns, mapping)["review_by"] for each in dated)
    for draft in source.entries:
        if isinstance(draft, Rejected):
            yield draft
            continue
        released_id = None
        try:
            _refuse_unread_checks(unmapped := source.unmapped(draft, mapping), given)
            for name in unmapped if source.format == "table" else ():
                draft.keep(name, unmapped[name])
            _apply_mapping(draft, mapping, order)
            if "id" not in draft.fields:
                released[base := _released_id(draft)] += 1
                released_id = base if released[base] == 1 else f"{base}-{released[base]}"
            case = Case.parse({"id": released_id} | draft.fields)
            if case.id in line_by_id:
                raise InputError(
                    f"the id {case.id!r} is already used on line {line_by_id[case.id]}"
                )
        except InputError as error:
            yield Rejected(source.file, draft.line, str(error))
            continue
        if released_id:
            question = draft.identity if source.format == "promptfoo" else case.question_hash
            case = case.model_copy(update={"id": generate_id("case", question)})
        else:
            line_by_id[case.id] = draft.line
        exact = [MATCHED_EXACTLY] if case.is_matched_exactly else []
        warnings = (*draft.input_warnings, *draft.warnings, *exact)
        yield FileCase(case, source.file, draft.line, warnings, released_id)
        kept |= unmapped
    if kept:
        yield KEPT_AS_METADATA.format(listing(kept))


def _released_id(draft: ForeignCase) -> str:
    """Return the id that release 0.2.0 gave a test, by which erased cases are recognized."""
    case_input, history = draft.identity or (draft.fields.get("input"), draft.fields.get("history"))
    parts = list(case_input.values()) if isinstance(case_input, dict) else [case_input]
    words = re.findall(
        r"[^\W_]{1,20}", (draft.title or " ".join(map(as_text, parts)))[:200].lower()
    )
    return "-".join([*words[:WORDS_IN_AN_ID], digest(case_input, history)[:6]])


def _refuse_unread_checks(unmapped: Iterable[str], given: ColumnMapping) -> None:
    """Raise for an unmapped column that is named like a check, since it would check nothing.

    The column is allowed if the user has mapped that check's field to another column or to none.
    """
    for column in unmapped:
        field = check_meant_by(column, CHECK_FIELDS)
        if (
            field
            and field not in given
            and column_key(column) not in CASE_SCHEMA.fields[field].names
        ):
            advice = remedy(
                terminal=f"Add --map {field}={column}, or --map {field}= to keep it as metadata",
                app="Map it under Map columns to fields, or rename it if it is only data",
            )
            raise InputError(
                f"the column {column!r} looks like an expectation, and nothing would check it. "
                f"Did you mean {field!r}? {advice}"
            )


def _apply_mapping(draft: ForeignCase, mapping: ColumnMapping, order: DateOrder | None) -> None:
    """Fill the draft's fields from the mapped columns that have a value."""
    cells = field_values(draft.columns, mapping)
    filled = {
        field: cell
        for field, cell in cells.items()
        if cell is not None and (field == "input" or as_text(cell).strip())
    }
    values = fields_of(filled, order=order)
    draft.warnings += split_warnings(filled.get("split"))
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
    if column_key(mapping.get("expected_output", "").rpartition(".")[2]) in ANY_OF_COLUMNS:
        _accept_any(draft, list_in(values.get("expected_output")))
    if "input" in mapping:
        if not as_text(case_input).strip() and "id" not in values:
            raise InputError(f"it has nothing in {mapping['input']!r} to use as the input")
        if draft.fields.get("input", case_input) != case_input:
            draft.keep("replaced_input", draft.fields["input"])
        draft.input_warnings.clear()
        set_input(draft, case_input)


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
