"""Changing a fact in many cases and shared criteria as one step, which can be undone."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.core.messages import passages_in
from evalcore.core.text import as_json, as_text, count, did_you_mean, folded, listing
from evalcore.workspace.cases import lifecycle
from evalcore.workspace.cases.criteria import current_criteria, revise_criterion
from evalcore.workspace.cases.differences import merge
from evalcore.workspace.cases.fact_search import DATA_KEYS, JUDGED, Mention, is_setting, texts_in
from evalcore.workspace.cases.holdout import log_access
from evalcore.workspace.cases.judged_answers import has_pending_repair
from evalcore.workspace.cases.records import case_row, case_rows, content, queue_ends, revise
from evalcore.workspace.review.approval import conflicts_in
from evalcore.workspace.store.holdout_filter import IN_SET
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import LIVE, CaseRow, CriterionRow, FactChangeRow, State

OUTDATED = "outdated"
"""The `judged_for` of a judged answer that a change of a fact has set aside."""
CHANGED, UNDONE = "Changed a fact in many places.", "Undid a change of a fact."

Edits = Mapping[Mention, str]
"""The new text of each mention. A judged answer is set aside, whatever its new text."""


@dataclass(frozen=True)
class FactChange:
    """A saved change, with how many cases and shared criteria it reached."""

    key: int
    by: str
    at: datetime
    cases: int
    criteria: int

    @classmethod
    def of(cls, row: FactChangeRow) -> "FactChange":
        return cls(row.key, row.by, row.at, len(row.cases), len(row.criteria))

    def __str__(self) -> str:
        criteria = count(self.criteria, "shared criterion", "shared criteria")
        return count(self.cases, "case") + (f" and {criteria}" if self.criteria else "")


def change_fact(suite: SuiteStore, edits: Edits, by: str, why: str = "") -> FactChange:
    """Apply all the edits or none. Approved cases stay approved, and their judged answers lapse."""
    by, why = require_reviewer(by), why.strip() or CHANGED
    by_owner: defaultdict[tuple[bool, str], dict[Mention, str]] = defaultdict(dict)
    for mention, text in edits.items():
        if not mention.is_editable:
            raise InputError(f"Change the {mention.field} of {mention.id} in the case's editor.")
        if text != mention.text or mention.field == JUDGED:
            by_owner[mention.is_criterion, mention.id][mention] = text
    if not by_owner:
        raise InputError("Nothing was changed.")
    with suite.writing() as session:
        change = FactChangeRow(suite_key=suite.key, by=by, cases=[], criteria=[])
        for (is_criterion, name), own in by_owner.items():
            if is_criterion:
                change.criteria.append(_edit_criterion(session, suite, name, own, by, why))
            else:
                change.cases.append(_edit_case(session, suite, name, own, by, why))
        session.add(change)
        session.flush()
        suite.note(session, by, "changed a fact", str(FactChange.of(change)), why)
        return FactChange.of(change)


def latest_change(suite: SuiteStore) -> FactChange | None:
    """Return the newest change of a fact that has not been undone."""
    changes = select(FactChangeRow).filter_by(suite_key=suite.key, undone=False)
    with suite.reading() as session:
        row = session.scalar(changes.order_by(FactChangeRow.key.desc()).limit(1))
        return FactChange.of(row) if row else None


def undo_change(suite: SuiteStore, key: int, by: str) -> FactChange:
    """Revert a change as new revisions, keeping later edits of other fields, or revert nothing."""
    by = require_reviewer(by)
    with suite.writing() as session:
        change = session.scalar(select(FactChangeRow).filter_by(suite_key=suite.key, key=key))
        if change is None or change.undone:
            raise InputError("That change has been undone already.")
        for case_key, *pairs in change.cases:
            if (row := session.get_one(CaseRow, case_key)).state in LIVE:
                contents = [(content(row, old), content(row, new)) for old, new in pairs]
                _amend(session, row, partial(_reverted, contents, row.name), by, UNDONE)
        for criterion_key in change.criteria:
            _revert_criterion(session, suite, session.get_one(CriterionRow, criterion_key), by)
        change.undone = True
        suite.note(session, by, "undid a change of a fact", str(FactChange.of(change)))
        return FactChange.of(change)


def _edit_case(
    session: Session, suite: SuiteStore, case_id: str, edits: Edits, by: str, why: str
) -> list[Any]:
    """Edit a case, and return its key, then each pair of its revisions before and after."""
    row = case_row(session, suite, case_id)
    before = _live_revisions(row)
    known = [content(row, number).to_json() for number in before]
    for mention in edits:
        is_there = any(mention.text in texts_in(each.get(mention.field)) for each in known)
        if row.state not in LIVE or not is_there:
            raise InputError(f"Nothing was changed, since {row.name} has changed. Search again.")
    try:
        _amend(session, row, partial(_edited, edits), by, why)
        faults = conflicts_in(content(row, row.approved_revision)) if row.approved_revision else []
    except InputError as error:
        faults = [str(error)]
    if faults:
        faults += ["Decide on its waiting change first."] * (row.state == State.CHANGE_PENDING)
        why = " ".join(dict.fromkeys(faults))
        raise InputError(f"Nothing was changed, because of {row.name}. {why}")
    if row.held_out:
        log_access(session, suite, by, f"Case #{row.key}", why)
    return [row.key, *zip(before, _live_revisions(row), strict=False)]


def _live_revisions(row: CaseRow) -> list[int]:
    """Return a case's revision in the set, and then any other that waits for review."""
    return list(dict.fromkeys(filter(None, [row.approved_revision, row.revision])))


def _amend(
    session: Session, row: CaseRow, change: Callable[[Case], Case], by: str, why: str
) -> None:
    if has_pending_repair(row):
        lifecycle.withdraw_change(session, row, by)  # It was made for the old expectations.
    if row.approved_revision:
        lifecycle.amend_approved(session, row, change, by, why)
    else:
        revise(row, change(content(row)), by, why)


def _edited(edits: Edits, case: Case) -> Case:
    """Return a case with the edits of its texts, and with the edited judged answers set aside."""
    fields = _with_edits(
        case.to_json(), {m: text for m, text in edits.items() if m.field != JUDGED}
    )
    outdated = {mention.text for mention in edits if mention.field == JUDGED}
    fields[JUDGED] = [
        each | {"judged_for": OUTDATED} if outdated.intersection(texts_in(each["output"])) else each
        for each in fields.get(JUDGED, ())
    ]
    return Case.parse(fields)


def _with_edits(fields: dict[str, Any], edits: Edits) -> dict[str, Any]:
    """Replace the edited texts wherever `texts_in` finds them in their fields."""

    def rewritten(value: Any, key: str, texts: Mapping[str, str]) -> Any:
        if isinstance(value, dict):
            return {
                k: v if is_setting(k, key) else rewritten(v, key if key in DATA_KEYS else k, texts)
                for k, v in value.items()
            }
        if isinstance(value, list):
            return [rewritten(each, key, texts) for each in value]
        text = texts.get(as_text(value))
        with suppress(ValueError):  # A number stays a number.
            return value if text is None else text if isinstance(value, str) else as_json(text)
        return text

    return {
        name: rewritten(value, name, {m.text: text for m, text in edits.items() if m.field == name})
        for name, value in fields.items()
    }


def _reverted(contents: Sequence[tuple[Case, Case]], name: str, case: Case) -> Case:
    """Take a change back out of a case, given its contents before and after that change."""
    merges = (merge(after, before, case) for before, after in contents)
    if clean := next((each for each in merges if not each.conflicts), None):
        return clean.case
    raise InputError(f"Nothing was undone, since the same part of {name} was edited afterwards.")


def _edit_criterion(
    session: Session, suite: SuiteStore, name: str, edits: Edits, by: str, why: str
) -> int:
    """Add a version of a criterion with the edits, and return the version's key."""
    entry = next((each for each in current_criteria(session, suite) if each.name == name), None)
    fields = entry.model_dump(include={"rubric", "must_not_contain"}) if entry else {}
    if not entry or any(m.text not in texts_in(fields[m.field]) for m in edits):
        raise InputError(f"Nothing was changed, since “{name}” has changed. Search again.")
    return revise_criterion(session, suite, entry, by, why, **_with_edits(fields, edits))


def _revert_criterion(session: Session, suite: SuiteStore, row: CriterionRow, by: str) -> None:
    versions = select(CriterionRow).filter_by(suite_key=suite.key, name=row.name)
    before = session.scalars(versions.filter_by(version=row.version - 1)).one()
    for entry in (each for each in current_criteria(session, suite) if each.name == row.name):
        if (entry.rubric, entry.must_not_contain) != (row.rubric, row.must_not_contain):
            raise InputError(f"Nothing was undone, since “{row.name}” was edited afterwards.")
        texts = {"rubric": before.rubric, "must_not_contain": before.must_not_contain}
        revise_criterion(session, suite, entry, by, UNDONE, **texts)


def cited_sources(suite: SuiteStore) -> dict[str, int]:
    """Count the set's cases by each source that they cite, leaving out the held-out cases."""
    found: defaultdict[str, int] = defaultdict(int)
    with suite.reading() as session:
        for row in case_rows(session, suite, IN_SET, ~CaseRow.held_out):
            for source in _sources(content(row, row.approved_revision)):
                found[source] += 1
    return dict(sorted(found.items()))


def review_source(suite: SuiteStore, source: str, by: str) -> int:
    """Send every case of the set that cites a source to review, and return how many."""
    by = require_reviewer(by)
    with suite.writing() as session:
        rows = [
            row
            for row in case_rows(session, suite, IN_SET)
            if folded(_page_of(source))
            in map(folded, _sources(content(row, row.approved_revision)))
        ]
        if not rows:
            known = cited_sources(suite)
            hint = did_you_mean(source, known) or f" They cite {listing(known) or 'nothing'}."
            raise InputError(f"No case cites “{source}”.{hint}")
        first, why = queue_ends(session, suite)[0], f"{by} says that its source has changed."
        for position, row in enumerate(rows, first - len(rows)):
            reason = why if row.state == State.APPROVED else f"{row.why} {why}"
            lifecycle.resubmit(session, row, by, reason, position)
    return len(rows)


def _sources(case: Case) -> set[str]:
    """Return a case's `source`, and the ids of the passages that it requires."""
    texts = {passage.text for passage in passages_in(case.context)}
    cited = [case.source or "", *(each for each in case.expected_passages if each not in texts)]
    return set(filter(None, map(_page_of, cited)))


def _page_of(source: str) -> str:
    """Drop the part of an address that names a section, since the page changes as a whole."""
    return source.strip().partition("#")[0].rstrip("/") or source.strip()
