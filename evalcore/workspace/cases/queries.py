"""Reading the golden set. Held-out cases are counted here, but never listed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import selectinload

from evalcore.core.cases import Case, Split
from evalcore.core.errors import InputError
from evalcore.core.text import as_text, did_you_mean
from evalcore.workspace.cases.criteria import current_criteria, with_criteria
from evalcore.workspace.cases.records import (
    REVIEW,
    case_row,
    content,
    contents,
    dev_row,
    is_cut_from_log,
    lineage_of,
    rows_by_ids,
    source_of,
    suggestions_of,
)
from evalcore.workspace.privacy.findings import Scan
from evalcore.workspace.privacy.replacement import replaced_suggestions
from evalcore.workspace.proposals.suggestion import (
    Suggestion,
    applicable,
    verdict_of,
    with_suggestions,
)
from evalcore.workspace.store.holdout_filter import IN_SET
from evalcore.workspace.store.suites import SuiteStore, cached_read
from evalcore.workspace.store.tables import (
    CaseRow,
    CategoryRow,
    DecisionRow,
    LinkRow,
    LogRow,
    State,
    TopicRow,
)
from evalcore.workspace.store.work_queue import Draft
from evalcore.workspace.topics.categories.catalogue import active_categories, category_names


@dataclass(frozen=True)
class StoredCase:
    """A case's current revision, with its source and its review state."""

    case: Case
    state: State
    revision: int
    approved: Case | None
    why: str
    traffic: float | None
    log_key: int | None
    log_id: str | None
    draft: Draft | None
    drafted_by: str | None
    held_out: bool
    suggestions: list[Suggestion]
    scan: Scan

    @classmethod
    def of(cls, row: CaseRow, log_id: str | None = None) -> "StoredCase":
        names = "state", "revision", "why", "traffic", "drafted_by", "held_out"
        case = content(row)
        approved = case if row.approved_revision == row.revision else None
        if row.approved_revision and not approved:
            approved = content(row, row.approved_revision)
        columns = {name: getattr(row, name) for name in names}
        columns |= {"log_key": None, "log_id": None}
        if is_cut_from_log(row):
            columns |= {"log_key": row.log_key, "log_id": log_id}
        columns |= {"draft": REVIEW.draft(row), "suggestions": suggestions_of(row, case)}
        return cls(case, approved=approved, scan=Scan.of(row), **columns)

    @property
    def status(self) -> str:
        return self.state.status

    @property
    def offered(self) -> list[Suggestion]:
        """The suggestions, with personal data replaced by the case's pseudonyms."""
        return replaced_suggestions(self.suggestions, self.case, self.scan)

    @property
    def as_suggested(self) -> Case:
        """The case as it would be if its logged answer were good and its suggestions accepted."""
        return with_suggestions(self.case, self.unaccepted)

    @property
    def unaccepted(self) -> list[Suggestion]:
        offered = applicable(self.offered, verdict_of(self.case))
        return [each for each in offered if not each.is_in(self.case)]

    def to_json(self) -> dict[str, Any]:
        """Serialize the case with its suggestions applied. The key `suggested` lists them."""
        suggested = [
            each.model_dump(mode="json", exclude_defaults=True) for each in self.unaccepted
        ]
        return (
            self.as_suggested.to_json()
            | ({"suggested": suggested} if suggested else {})
            | {
                "status": self.status,
                "split": self.case.split,
                "log_id": self.log_id,
                "revision": self.revision,
                "why": self.why,
                "traffic": self.traffic,
            }
        )


@dataclass(frozen=True)
class CaseQuery:
    """A filter on cases. A match contains every word of `text`, and `#name` matches a tag."""

    text: str = ""
    status: str | None = None
    kind: str | None = None
    category: str | None = None
    in_set: bool = False
    """Only the cases that have an approved revision, even if a change is pending."""

    def conditions(self, suite: SuiteStore) -> list[ColumnElement[bool]]:
        words = self.text.casefold().split()[:50]
        exact = {CaseRow.kind: self.kind, CaseRow.category: self.category}
        states = [state for state in State if not self.status or self.status == state.status]
        return [
            *(CaseRow.suite_key == suite.key, ~CaseRow.held_out, CaseRow.state.in_(states)),
            *(CaseRow.search_text.contains(word, autoescape=True) for word in words),
            *(column == value for column, value in exact.items() if value),
            *([IN_SET] if self.in_set else []),
        ]


EVERY_CASE = CaseQuery()


@dataclass(frozen=True)
class CaseEvent:
    """An entry in a case's history: a decision, or a new revision with its predecessor."""

    at: datetime
    by: str
    what: str
    why: str
    revision: int
    case: Case | None = None
    earlier: Case | None = None
    set_aside: bool = False


def list_cases(
    suite: SuiteStore, query: CaseQuery = EVERY_CASE, limit: int | None = None, offset: int = 0
) -> list[StoredCase]:
    found = select(CaseRow, LogRow.id).outerjoin(LogRow).where(*query.conditions(suite))
    found = found.order_by(CaseRow.id).limit(limit).offset(offset)
    with suite.reading() as session:
        rows = session.execute(
            found.options(*map(selectinload, (CaseRow.revisions, CaseRow.drafts)))
        )
        return sorted((StoredCase.of(*row) for row in rows), key=lambda entry: entry.case.id)


def count_cases(suite: SuiteStore, query: CaseQuery) -> int:
    with suite.reading() as session:
        return session.scalars(select(func.count()).where(*query.conditions(suite))).one()


def get_case(suite: SuiteStore, case_id: str) -> StoredCase:
    with suite.reading() as session:
        row = case_row(session, suite, case_id)
        if row.held_out:
            raise InputError(f"{case_id} is held out. Opening it takes a reason, which is logged.")
        return StoredCase.of(row)


def get_dev_case(suite: SuiteStore, case_id: str) -> StoredCase:
    """Return a case of the dev split. The error doesn't reveal whether another has that id."""
    with suite.reading() as session:
        return StoredCase.of(dev_row(session, suite, case_id))


def dev_split_ids(suite: SuiteStore) -> set[str]:
    """Return the ids of the cases that can never be held out, whether approved or not."""
    with suite.reading() as session:
        return set(session.scalars(select(CaseRow.id).filter_by(suite_key=suite.key, split="dev")))


def get_cases(suite: SuiteStore, ids: Sequence[str]) -> dict[str, StoredCase]:
    """Return a few cases by their ids, without any that is held out."""
    with suite.reading() as session:
        rows = rows_by_ids(session, suite, ids)
        return {row.id: StoredCase.of(row) for row in rows if not row.held_out}


@cached_read
def approved_cases(suite: SuiteStore, split: Split) -> list[Case]:
    """Return the approved revisions of one split, as its golden file would hold them."""
    with suite.reading() as session:
        cases = contents(session, suite, CaseRow.approved_revision, IN_SET, CaseRow.split == split)
        criteria = current_criteria(session, suite)
    return [with_criteria(case, criteria) for case in cases]


def dev_cases(suite: SuiteStore) -> list[Case]:
    return approved_cases(suite, "dev")


def originals(suite: SuiteStore) -> dict[str, str]:
    """Map the id of each dev case that is not a variation to its own message."""
    return {case.id: as_text(case.input) for case in dev_cases(suite) if not lineage_of(case)}


def categories(suite: SuiteStore) -> list[str]:
    """List the defined categories, the categories that cases use, and the topics' themes."""
    used = select(CaseRow.category).filter_by(suite_key=suite.key)
    themes = select(TopicRow.theme).where(suite.live_topics)
    own = select(CategoryRow.name).where(active_categories(suite))
    with suite.reading() as session:
        return sorted(session.scalars(used.union(themes, own)), key=str.casefold)


def require_categories(suite: SuiteStore, names: Iterable[str]) -> list[str]:
    """Return the names, or raise InputError if any is not a category of the suite."""
    known = categories(suite)
    for name in set(names).difference(known):
        raise InputError(f"There is no category “{name}”.{did_you_mean(name, known)}")
    return list(names)


def labels(suite: SuiteStore, without: str = "") -> list[str]:
    """List the labels of the logs and of the approved cases, except the case `without`.

    If no log has a label, the categories count as labels too.
    """
    logged = select(LogRow.label).filter_by(suite_key=suite.key).where(LogRow.label.is_not(None))
    approved = select(CaseRow.label).filter_by(suite_key=suite.key, state=State.APPROVED)
    with suite.reading() as session:
        found = {*session.scalars(logged.distinct())} or {*category_names(session, suite).values()}
        found.update(session.scalars(approved.where(CaseRow.id != without).distinct()))
    return sorted(filter(None, found), key=str.casefold)


def relatives(suite: SuiteStore, case_id: str) -> dict[str, str]:
    """Map the id of each case that is linked to this case to the reason for the link."""
    with suite.reading() as session:
        key = case_row(session, suite, case_id).key
        ends = (LinkRow.case_key, LinkRow.other_key), (LinkRow.other_key, LinkRow.case_key)
        linked = (
            select(CaseRow.id, LinkRow.reason)
            .join(LinkRow, far == CaseRow.key)
            .where(near == key, ~CaseRow.held_out)
            for near, far in ends
        )
        return {name: why for found in linked for name, why in session.execute(found)}


def history(suite: SuiteStore, case_id: str) -> list[CaseEvent]:
    """List every revision of a case and every decision on it, oldest first."""
    with suite.reading() as session:
        row = case_row(session, suite, case_id)
        events, previous = [], None
        for r in row.revisions:
            case, source = content(row, r.number), source_of(r)
            earlier = content(row, source.base) if source.set_aside else previous
            what = f"wrote revision {r.number}"
            events.append(
                CaseEvent(r.at, r.by, what, r.why, r.number, case, earlier, source.set_aside)
            )
            previous = previous if source.set_aside else case
        decisions = select(DecisionRow).filter_by(case_key=row.key).order_by(DecisionRow.key)
        events += [
            CaseEvent(d.at, d.by, d.action, d.reason, d.revision)
            for d in session.scalars(decisions)
        ]
    return sorted(events, key=lambda event: (event.at, event.revision))
