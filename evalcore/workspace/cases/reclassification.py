"""Updating cases when logs are reclassified, or when categories and topics change."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.core.errors import InputError
from evalcore.core.progress import Progress, silent
from evalcore.core.settings import Settings
from evalcore.workspace.cases import lifecycle
from evalcore.workspace.cases.criteria import extend_criteria
from evalcore.workspace.cases.curation import amend
from evalcore.workspace.cases.records import (
    AUTOMATIC,
    REVIEW,
    case_rows,
    content,
    is_cut_from_log,
    revise,
)
from evalcore.workspace.cases.renames import plan_name_removal, remove_name
from evalcore.workspace.logs.search import StoredLog
from evalcore.workspace.proposals.log_cases import known_answer, suggest_from_logs, turn_of
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import (
    LIVE,
    AssignmentRow,
    CaseRow,
    DecisionRow,
    LogRow,
    RevisionRow,
    State,
    TopicRow,
    now,
)
from evalcore.workspace.topics.categories.catalogue import CategoryList, normalize_name
from evalcore.workspace.topics.categories.classification import (
    ClassificationResult,
    classify_logs,
    needs_classification,
)
from evalcore.workspace.topics.categories.examples import Part, move_part

IGNORED_REASON = "Its topic is ignored."


def sync_ignored_topics(session: Session, suite: SuiteStore) -> int:
    """Reject proposals from ignored topics and return their count. Requeue those no longer ignored.

    A case that a person made, edited or sent to review stays in the queue.
    """
    ignored = select(LogRow.key).join(LogRow.topic).where(TopicRow.ignored, suite.live_topics)
    of_ignored_topic = CaseRow.log_key.in_(ignored)
    decided = select(DecisionRow.case_key).where(
        DecisionRow.by != AUTOMATIC, DecisionRow.action != "skipped"
    )
    untouched = (
        CaseRow.key.not_in(decided),
        ~CaseRow.revisions.any(RevisionRow.by != AUTOMATIC),
        ~CaseRow.drafts.any(queue=REVIEW.name),
    )
    pending, rejected = CaseRow.state == State.PENDING, CaseRow.state == State.REJECTED
    for row in case_rows(session, suite, rejected, ~of_ignored_topic, *untouched):
        lifecycle.resubmit(session, row, AUTOMATIC, "", row.position)
    withdrawn = case_rows(session, suite, pending, of_ignored_topic, *untouched)
    for row in withdrawn:
        lifecycle.reject(session, row, AUTOMATIC, IGNORED_REASON)
    return len(withdrawn)


@dataclass(frozen=True)
class Reclassified:
    """The new category, how many cases moved to it, and how many approved cases did not move."""

    category: str
    cases: int
    approved_left: int
    new_ids: Sequence[str] = ()
    """The new ids of cases whose old ids contained a person's name from the category."""


def reclassify(
    suite: SuiteStore, settings: Settings, progress: Progress = silent
) -> ClassificationResult:
    """Classify the logs and update the proposals, repeating while new examples arrive."""
    while True:
        classification = classify_logs(suite, settings, progress)
        sync_proposals_with_logs(suite)
        if not needs_classification(suite):
            return classification


def sync_proposals_with_logs(suite: SuiteStore) -> int:
    """Copy each log's category and label to its proposal, unless a person has worked on it.

    Return how many proposals left the queue because their topic is ignored.
    """
    untouched = (
        CaseRow.state == State.PENDING,
        CaseRow.linked_words.is_(None),
        ~CaseRow.drafts.any(queue=REVIEW.name),
        ~CaseRow.assignments.any(AssignmentRow.leased_until >= now(), queue=REVIEW.name),
    )
    logs = select(LogRow).join(CaseRow).where(CaseRow.suite_key == suite.key, *untouched)
    stale = []
    with suite.writing() as session:
        withdrawn = sync_ignored_topics(session, suite)
        sources = {
            log.key: StoredLog.of(log) for log in session.scalars(logs.where(suite.live_logs))
        }
        for row in case_rows(session, suite, *untouched, CaseRow.log_key.in_(sources)):
            case, source = content(row), sources[row.log_key or 0]
            if row.category == row.theme:
                row.theme = source.default_category
                case = case.edit(category=row.theme)
            if is_cut_from_log(row) and not case.has_checks:
                case = case.edit(**known_answer(source.log, turn_of(case, source.log).number))
            revise(row, case, AUTOMATIC, "Its log was refiled, or was given a label.")
            if row.suggestions and row.suggestions["for"] != case.content_hash:
                stale.append(row.id)
    suggest_from_logs(suite, stale)
    return withdrawn


def count_approved(suite: SuiteStore, names: Collection[str], part: Part | None = None) -> int:
    """Count the approved cases in the named categories, or in `part` of them."""
    with suite.reading() as session:
        return sum(bool(row.approved_revision) for row in _cases_in(session, suite, names, part))


def rename_categories(
    suite: SuiteStore, names: Sequence[str], new_name: str, by: str, *, refile_approved: bool
) -> Reclassified:
    """Rename a category. Giving several names, or an existing `new_name`, merges the categories.

    If the rename drops a person's name, that name is removed from every case, approved or not.
    """
    by = require_reviewer(by)
    if set(names) == {new_name}:
        raise InputError(f"It is called “{new_name}” already.")
    with suite.writing() as session:
        cases, categories = _cases_in(session, suite, names), CategoryList(session, suite)
        old_names = [categories.get(name).name for name in names]
        removal = plan_name_removal(session, suite, old_names, " ".join(new_name.split()))
        for name in names:
            row = categories.get(name)
            old, new_name = row.name, categories.rename(row, new_name).name
            extend_criteria(session, suite, old, new_name, by)
            suite.note(session, by, "renamed or merged a category", f"{old} to {new_name}")
        done = _move_cases(session, suite, cases, new_name, by, refile_approved or bool(removal))
        return replace(done, new_ids=remove_name(session, suite, removal, by))


def split_category(
    suite: SuiteStore, name: str, part: Part, new_name: str, by: str, *, refile_approved: bool
) -> Reclassified:
    """Move a part of a category to another, with the cases that came from its logs."""
    by = require_reviewer(by)
    with suite.writing() as session:
        if normalize_name(new_name) == normalize_name(name):
            raise InputError("The new category needs a name of its own.")
        cases = _cases_in(session, suite, [name], part)
        new_name = move_part(session, suite, part, new_name, by)
        extend_criteria(session, suite, CategoryList(session, suite).get(name).name, new_name, by)
        suite.note(session, by, "split a category", f"{new_name} from {name}")
        return _move_cases(session, suite, cases, new_name, by, refile_approved)


def _cases_in(
    session: Session, suite: SuiteStore, names: Collection[str], part: Part | None = None
) -> list[CaseRow]:
    """Return the cases under a current or former name of the categories, with their variations."""
    categories = CategoryList(session, suite)
    wanted = {categories.get(name).name for name in names}
    rows = case_rows(session, suite, CaseRow.state.in_(LIVE))
    rows = [row for row in rows if categories.current_name(row.category) in wanted]
    if part is None:
        return rows
    logs = set(part.logs)
    ids = {row.id for row in rows if row.log_key in logs}
    return [row for row in rows if row.id in ids or row.parent_id in ids]


def _move_cases(
    session: Session, suite: SuiteStore, rows: list[CaseRow], name: str, by: str, approved_too: bool
) -> Reclassified:
    rows = [row for row in rows if row.category != name]
    moved = [row for row in rows if approved_too or not row.approved_revision]
    for row in moved:
        row.theme = name if row.theme == row.category else row.theme
        amend(session, suite, row, content(row).edit(category=name), by, "Its category changed.")
    return Reclassified(name, len(moved), len(rows) - len(moved))
