"""Reading files of cases for an import, and matching each row with a case or else a new id.

A shared id proves nothing, since many files number their rows. A row is an existing case only if
it asks that case's question, or if it comes from this suite's own export or spreadsheet.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any

from pydantic import TypeAdapter, ValidationError
from sqlalchemy.orm import Session

from evalcore.core.cases import (
    CHECK_FIELDS,
    QUESTION_FIELDS,
    Case,
    SharedCriterion,
    with_extra_as_metadata,
)
from evalcore.core.errors import InputError
from evalcore.core.text import as_text, digest, listing, strings_in
from evalcore.evals.scorers.registry import validate_checks
from evalcore.formats.case_cells import (
    LISTING_FIELDS,
    by_field,
    fields_of,
    is_sheet_row,
    review_date_order,
    split_warnings,
)
from evalcore.formats.columns import ColumnMapping
from evalcore.formats.golden import read_rows
from evalcore.formats.other_tools.conversion import FileCase, generate_id, grouped_warnings
from evalcore.formats.other_tools.reader import KEPT_AS_METADATA, foreign_cases
from evalcore.formats.sheets import unescape_formula
from evalcore.formats.tables.rows import Rejected, Row, normalize_id
from evalcore.formats.tables.table import Table
from evalcore.formats.tables.times import DateOrder
from evalcore.workspace.cases.criteria import known_versions, without_criteria
from evalcore.workspace.cases.records import (
    VARIATION,
    content,
    lineage_of,
    require_message,
    stored_form,
)
from evalcore.workspace.privacy.tombstones import Tombstones
from evalcore.workspace.proposals.suggestion import Suggestion, without_suggestions
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import CaseRow, State
from evalcore.workspace.sync.spreadsheets import SheetRow, added_case, is_alike

_ENDS_IN_HASH = re.compile(r"(.*-)?[0-9a-f]{6,12}(-\d+)?")
"""The ids that imports make, and those that earlier releases' imports made."""
WAS_ERASED = "this case was erased from the suite, and is not taken back"
ID_WAS_ERASED = "this id belonged to an erased case and can't be used again. Choose another"


@dataclass(frozen=True)
class ReadCase(FileCase):
    """A file's case, with what is known if evalcore wrote the file."""

    is_own_format: bool = False
    """Whether it is a row of an export, a spreadsheet or a listing, of this suite or another."""
    sheet_row: SheetRow | None = None


def match_cases(
    read: Sequence[ReadCase], rows: Mapping[str, CaseRow], is_listed: Callable[[CaseRow], object]
) -> list[ReadCase]:
    """Give each row the id of the existing case that it matches, or else an unused id.

    `is_listed` says whether the files' manifest proves that a case was exported with them.
    """
    ids: dict[int, str] = {}
    clashing: dict[int, CaseRow] = {}
    for index, each in enumerate(read):
        if each.released_id:
            continue
        row = rows.get(each.id) or rows.get(_id_after_clash(each.case))
        is_added = each.sheet_row and not each.sheet_row.revision
        is_same = row and (row.state == State.ERASED or has_asked(row, each.case) or is_listed(row))
        if row is None or is_added or is_same:
            ids[index] = row.id if row else each.id
        else:
            clashing[index] = row
    if clashing and _is_from_this_suite(read, clashing, rows):
        ids |= {index: row.id for index, row in clashing.items() if read[index].is_own_format}
    first_copies: dict[tuple[str, str], int] = {}
    originals = {
        index: first_copies.setdefault((each.id, _content_key(each.case)), index)
        for index, each in enumerate(read)
        if index not in ids
    }
    if unmatched := {index: read[index] for index in first_copies.values()}:
        ids |= _match_by_question(unmatched, rows, set(ids.values()))
        new = {index: each for index, each in unmatched.items() if index not in ids}
        ids |= _new_ids(new, {*rows, *ids.values()})
    ids |= {index: ids[original] for index, original in originals.items()}
    renamed = {each.id: ids[i] for i, each in enumerate(read) if each.id != ids[i]}
    return [_with_id(each, ids[i], renamed, rows.get(ids[i])) for i, each in enumerate(read)]


def has_asked(row: CaseRow, case: Case) -> bool:
    """Whether any revision of a case has this question."""
    return any(_has_same_question(revision, case) for revision in _revisions(row))


def _has_same_question(stored: Case, case: Case) -> bool:
    """Whether two cases have the same question, even if one stores part of it as metadata."""
    if stored.question_hash == case.question_hash:
        return True
    kept = list(strings_in(stored.metadata))
    added = [name for name in QUESTION_FIELDS[1:] if not getattr(stored, name)]
    texts = list(strings_in([getattr(case, name) for name in added]))
    return (
        stored.with_fields_of(case, added).question_hash == case.question_hash
        and bool(texts)
        and all(any(text in value for value in kept) for text in texts)
    )


def _is_from_this_suite(
    read: Sequence[ReadCase], clashing: Mapping[int, CaseRow], rows: Mapping[str, CaseRow]
) -> bool:
    """Whether an export or a spreadsheet is this suite's, and not another's with the same ids.

    It is if half of the questions under those ids are still recognizable, or all of their
    expectations are.
    """
    own = [(index, each) for index, each in enumerate(read) if each.is_own_format]
    edited = [(content(clashing[index]), each.case) for index, each in own if index in clashing]
    if any(_id_after_clash(case) in rows for _, case in edited):
        return False  # An earlier import found that it is another's.
    known = sum(each.id in rows for _, each in own)
    unlike = [
        (stored, case) for stored, case in edited if case.input and not is_alike(stored, case)
    ]
    if len(unlike) <= known / 2:
        return True
    return len(own) == known and all(_expects_the_same(*pair) for pair in unlike)


def _expects_the_same(a: Case, b: Case) -> bool:
    """Whether two cases have the same checks, beyond a rubric, which may be the default one."""
    fields = [name for name in CHECK_FIELDS if name != "rubric"]
    first, second = ([getattr(case, name) for name in fields] for case in (a, b))
    return first == second and any(first)


def _match_by_question(
    unmatched: Mapping[int, ReadCase], rows: Mapping[str, CaseRow], taken: set[str]
) -> dict[int, str]:
    """Match rows that have no id, or another case's, to cases that no other row has taken.

    A row is the case that has or had its content. Failing that, it is an edit of the case that an
    import made for its question, unless several rows or several cases could be meant.
    """
    current: dict[str, list[str]] = defaultdict(list)
    former: dict[str, list[str]] = defaultdict(list)
    by_question: dict[str, set[str]] = defaultdict(set)
    for row in (row for row in rows.values() if row.id not in taken):
        for revision, case in zip(row.revisions, _revisions(row), strict=True):
            by_content = current if revision.number == row.revision else former
            by_content[_content_key(case)].append(row.id)
            if _ENDS_IN_HASH.fullmatch(row.id):
                by_question[case.question_hash].add(row.id)
    found: dict[int, str] = {}
    for by_content in (current, former):
        for index, each in unmatched.items():
            same = by_content.get(_content_key(each.case), ()) if index not in found else ()
            if match := next((name for name in same if name not in taken), None):
                found[index] = match
                taken.add(match)

    def candidates(each: ReadCase) -> set[str]:
        without_context = each.case.model_copy(update={"context": None})
        names = by_question[each.case.question_hash] - taken
        if len(bare := by_question[without_context.question_hash]) == 1:
            names |= {name for name in bare if has_asked(rows[name], each.case)}
        if each.released_id:
            return (names | (rows.keys() & {each.id})) - taken
        return {name for name in names - taken if name.startswith(f"{each.id}-")}

    possible = {index: candidates(each) for index, each in unmatched.items() if index not in found}
    wanted = Counter(name for names in possible.values() for name in names)
    for index, (name, *others) in ((i, names) for i, names in possible.items() if names):
        if not others and wanted[name] == 1:
            found[index] = name
    return found


def _new_ids(new: Mapping[int, ReadCase], taken: set[str]) -> dict[int, str]:
    """Make ids from the rows' questions or, where those don't tell them apart, their content."""
    preferred = {
        i: each.id if each.released_id else _id_after_clash(each.case) for i, each in new.items()
    }
    uses, ids = Counter(preferred.values()), {}
    for index, name in preferred.items():
        if uses[name] > 1 or name in taken:
            stem, key = name.rpartition("-")[0], _content_key(new[index].case)
            name = next(each for n in count() if (each := generate_id(stem, key, n)) not in taken)
        ids[index] = name
        taken.add(name)
    return ids


def _id_after_clash(case: Case) -> str:
    """Return the id that a row gets when its own id belongs to a different case."""
    return f"{case.id}-{case.question_hash[:8]}"


def _with_id(
    each: ReadCase, name: str, renamed: Mapping[str, str], row: CaseRow | None
) -> ReadCase:
    """Give a row its id, and update its references to a renamed family or original case."""
    case, lineage = each.case, lineage_of(each.case)
    changes: dict[str, object] = {"family": renamed.get(case.family or "", case.family)}
    if parent := renamed.get(lineage.get("parent", "")):
        changes["metadata"] = case.metadata | {VARIATION: {**lineage, "parent": parent}}
    if name != each.id:
        changes |= {"id": name, "renamed_from": content(row).renamed_from if row else []}
    sheet_row = each.sheet_row if name == each.id else None
    return replace(each, case=case.model_copy(update=changes), sheet_row=sheet_row)


def _revisions(row: CaseRow) -> Iterable[Case]:
    return (content(row, revision.number) for revision in row.revisions)


def _content_key(case: Case) -> str:
    """Hash a case's content, ignoring its id."""
    return digest(stored_form(case) | {"id": None, "renamed_from": None})


@dataclass(frozen=True)
class FileContents:
    """The rows of some files, each under the id that it has or gets in the suite."""

    cases: list[ReadCase]
    rejected: list[Rejected]
    warnings: list[str]
    renamed: dict[str, str]
    """The suite's id for each row whose own id is another case's."""


@dataclass(frozen=True)
class CaseReader:
    """Reads files of cases. A spreadsheet's row is read against its case in the suite."""

    rows: Mapping[str, CaseRow]
    tombstones: Tombstones
    criteria: Sequence[SharedCriterion]
    """The suite's shared criteria. An export adds them to cases, so an import removes them."""

    @classmethod
    def of(cls, session: Session, suite: SuiteStore, rows: Mapping[str, CaseRow]) -> "CaseReader":
        return cls(rows, Tombstones(session, suite), known_versions(session, suite))

    def read(
        self,
        tables: Iterable[Table],
        mapping: ColumnMapping | None,
        is_listed: Callable[[CaseRow], object],
    ) -> FileContents:
        """Parse and validate the files' cases, and match each to its id in the suite."""
        entries = [entry for table in tables for entry in self._entries(table, mapping)]
        given = [entry for entry in entries if isinstance(entry, ReadCase)]
        rejected = [entry for entry in entries if isinstance(entry, Rejected)]
        cases, renamed = [], {}
        for before, each in zip(given, match_cases(given, self.rows, is_listed), strict=True):
            try:
                self._validate(each, before.id)
            except InputError as error:
                rejected.append(Rejected(each.file, each.line, str(error)))
                continue
            cases.append(each)
            if not each.released_id and before.id != each.id:
                renamed[before.id] = each.id
        rejected.sort(key=lambda row: (row.file, row.line))
        warnings = [*grouped_warnings(cases), *(each for each in entries if isinstance(each, str))]
        return FileContents(cases, rejected, warnings, renamed)

    def _entries(
        self, table: Table, mapping: ColumnMapping | None
    ) -> Iterable[ReadCase | Rejected | str]:
        """Yield one file's cases, rejected rows and warnings."""
        if foreign := foreign_cases(table, mapping):
            return (self._current(each) if isinstance(each, FileCase) else each for each in foreign)
        return read_rows(table, partial(self._parse, table, review_date_order(table)))

    def _current(self, read: FileCase) -> ReadCase:
        """Update the ids in a case that erasure has renamed."""
        return replace(ReadCase(**vars(read)), case=self.tombstones.current(read.case))

    def _parse(self, table: Table, order: DateOrder | None, row: Row) -> ReadCase:
        """Parse a row in evalcore's own format."""
        cells = by_field(row)
        suggested = _suggested(cells)
        base, revision = self._base(cells)
        fields = fields_of(cells, base, order)
        is_added = is_sheet_row(cells) and not as_text(fields.get("id")).strip()
        is_listed = is_sheet_row(cells) or cells.keys() >= LISTING_FIELDS
        is_golden_file = table.suffix == ".json" and not is_listed
        own = fields if is_golden_file else with_extra_as_metadata(fields)
        case = self.tombstones.current(added_case(own) if is_added else Case.parse(own))
        case = without_suggestions(without_criteria(case, self.criteria), suggested)
        extra = sorted((fields.keys() - Case.model_fields.keys()) & case.metadata.keys())
        kept = [KEPT_AS_METADATA.format(listing(extra))] if extra else []
        warnings = (*kept, *split_warnings(cells.get("split")))
        sent = None
        if base or is_added:
            sent = SheetRow(case, table.name, row.line, as_text(cells["status"]), revision)
        is_own = not is_added and (is_listed or bool(case.family and case.split))
        return ReadCase(case, table.name, row.line, warnings, None, is_own, sent)

    def _base(self, cells: dict[str, Any]) -> tuple[Case | None, int | None]:
        """Find the revision that a spreadsheet's row was downloaded at, and its number."""
        name = unescape_formula(as_text(cells.get("id"))).strip()
        row = self.rows.get(self.tombstones.current_id(name))
        if row is None or not is_sheet_row(cells):
            return None, None
        number = normalize_id(cells["revision"])
        if number not in {str(revision.number) for revision in row.revisions}:
            if number:
                return None, None  # The sheet is from another workspace.
            raise InputError(f"the id {row.id!r} is taken. Leave the id empty for a new case")
        return content(row, int(number)), int(number)

    def _validate(self, read: ReadCase, id_in_file: str) -> None:
        """Refuse a row with no message or with faulty checks, and one that was erased."""
        case, row = read.case, self.rows.get(read.id)
        is_known = row is not None and has_asked(row, case)
        ids = {case.id, id_in_file, read.released_id or case.id}
        is_erased = any(self.tombstones.has_case(case.to_json() | {"id": name}) for name in ids)
        if (is_erased and not is_known) or (row and row.state == State.ERASED):
            raise InputError(WAS_ERASED)
        if row is None and self.tombstones.new_id(case.id):
            raise InputError(ID_WAS_ERASED)
        if not (is_known or (row is None and read.is_own_format)):
            require_message(case, content(row) if row else None)
        validate_checks(case)


def _suggested(cells: dict[str, Any]) -> list[Suggestion]:
    """Remove and return the unaccepted suggestions that `cases list` added to a row."""
    try:
        found = TypeAdapter(list[Suggestion]).validate_python(cells.get("suggested"))
    except ValidationError:
        return []
    del cells["suggested"]
    return found
