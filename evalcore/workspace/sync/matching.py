"""Deciding which of the suite's cases each row of a file is, or else which id it gets.

A shared id proves nothing, since many files number their rows. A row is an existing case only if
it asks that case's question, or if it comes from this suite's own export or spreadsheet.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

from evalcore.core.cases import CHECK_FIELDS, QUESTION_FIELDS, Case
from evalcore.core.text import digest, strings_in
from evalcore.formats.other_tools.foreign_case import FileCase, made_id
from evalcore.workspace.cases.records import VARIATION, content, lineage_of, stored_form
from evalcore.workspace.store.tables import CaseRow, State
from evalcore.workspace.sync.spreadsheets import SheetRow, is_alike

_ENDS_IN_HASH = re.compile(r"(.*-)?[0-9a-f]{6,12}(-\d+)?")
"""The ids that imports make, and those that earlier releases' imports made."""


@dataclass(frozen=True)
class ReadCase(FileCase):
    """A file's case, with what is known if evalcore wrote the file."""

    is_own_format: bool = False
    """Whether it is a row of an export, a spreadsheet or a listing, of this suite or another."""
    sheet_row: SheetRow | None = None


def match_cases(read: Sequence[ReadCase], rows: Mapping[str, CaseRow]) -> list[ReadCase]:
    """Give each row the id of the existing case that it matches, or else an unused id."""
    ids: dict[int, str] = {}
    clashing: dict[int, CaseRow] = {}
    for index, each in enumerate(read):
        if each.released_id:
            continue
        row = rows.get(each.id) or rows.get(_id_after_clash(each.case))
        is_added = each.sheet_row and not each.sheet_row.revision
        if row is None or is_added or row.state == State.ERASED or has_asked(row, each.case):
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
    unlike = [(stored, case) for stored, case in edited if not is_alike(stored, case)]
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
            name = next(each for n in count() if (each := made_id(stem, key, n)) not in taken)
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
