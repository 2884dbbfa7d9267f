"""Keeping cases in step as logs are reclassified, and as categories and topics change."""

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
from evalcore.workspace.cases.generated_names import name_removal, remove_name
from evalcore.workspace.cases.records import (
    AUTOMATIC,
    REVIEW,
    case_rows,
    content,
    is_cut_from_log,
    revise,
)
from evalcore.workspace.logs.search import StoredLog
from evalcore.workspace.proposals.from_logs import known_answer, turn_of
from evalcore.workspace.proposals.suggester import Suggester, store_suggestions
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
from evalcore.workspace.topics.categories.catalogue import CategoryList, spelling
from evalcore.workspace.topics.categories.classification import Filing, file_logs, needs_filing
from evalcore.workspace.topics.categories.examples import Part, move_part

IGNORED = "Its topic is ignored."


def follow_ignored_topics(session: Session, suite: SuiteStore) -> int:
    """Reject the proposals of ignored topics, and return how many. Undo that for other topics.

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
        lifecycle.reject(session, row, AUTOMATIC, IGNORED)
    return len(withdrawn)


@dataclass(frozen=True)
class Refiled:
    """The category that cases went to, how many went, and how many approved ones stayed."""

    category: str
    cases: int
    approved_left: int
    new_ids: Sequence[str] = ()
    """Of the cases whose ids were made from a person's name that the category had."""


def file_again(suite: SuiteStore, settings: Settings, progress: Progress = silent) -> Filing:
    """File the logs until nothing new has been taught meanwhile, and the proposals with them."""
    while True:
        filing = file_logs(suite, settings, progress)
        follow_logs(suite)
        if not needs_filing(suite):
            return filing


def follow_logs(suite: SuiteStore) -> int:
    """Give proposals their logs' categories and labels, unless a person has worked on them.

    Return how many left the queue because their logs' topic is ignored.
    """
    untouched = (
        CaseRow.state == State.PENDING,
        CaseRow.linked_words.is_(None),
        ~CaseRow.drafts.any(queue=REVIEW.name),
        ~CaseRow.assignments.any(AssignmentRow.leased_until >= now(), queue=REVIEW.name),
    )
    logs = select(LogRow).join(CaseRow).where(CaseRow.suite_key == suite.key, *untouched)
    suggester = Suggester(suite)
    with suite.writing() as session:
        withdrawn = follow_ignored_topics(session, suite)
        sources = {
            log.key: StoredLog.of(log) for log in session.scalars(logs.where(suite.live_logs))
        }
        for row in case_rows(session, suite, *untouched, CaseRow.log_key.in_(sources)):
            case, source = content(row), sources[row.log_key or 0]
            if row.category == row.theme:
                row.theme = source.filed_under
                case = case.edit(category=row.theme)
            if is_cut_from_log(row) and not case.has_checks:
                case = case.edit(**known_answer(source.log, turn_of(case, source.log).number))
            revise(row, case, AUTOMATIC, "Its log was refiled, or was given a label.")
            if row.suggestions and row.suggestions["for"] != case.content_hash:
                turn = turn_of(case, source.log)
                store_suggestions(row, suggester.suggest(case, source.log, turn))
    return withdrawn


def count_approved(suite: SuiteStore, names: Collection[str], part: Part | None = None) -> int:
    """Count the approved cases that a change of these categories, or of a part, would refile."""
    with suite.reading() as session:
        return sum(bool(row.approved_revision) for row in _cases_in(session, suite, names, part))


def rename_categories(
    suite: SuiteStore, names: Sequence[str], new_name: str, by: str, *, refile_approved: bool
) -> Refiled:
    """Give categories one name. Several, or a name that another has, make this a merge.

    A person's name that this drops is taken out of every case, approved or not.
    """
    by = require_reviewer(by)
    if set(names) == {new_name}:
        raise InputError(f"It is called “{new_name}” already.")
    with suite.writing() as session:
        cases, categories = _cases_in(session, suite, names), CategoryList(session, suite)
        old_names = [categories.get(name).name for name in names]
        removal = name_removal(session, suite, old_names, " ".join(new_name.split()))
        for name in names:
            row = categories.get(name)
            old, new_name = row.name, categories.rename(row, new_name).name
            extend_criteria(session, suite, old, new_name, by)
            suite.note(session, by, "renamed or merged a category", f"{old} to {new_name}")
        done = _refile(session, suite, cases, new_name, by, refile_approved or bool(removal))
        return replace(done, new_ids=remove_name(session, suite, removal, by))


def split_category(
    suite: SuiteStore, name: str, part: Part, new_name: str, by: str, *, refile_approved: bool
) -> Refiled:
    """Move a part of a category to another, with the cases that came from its logs."""
    by = require_reviewer(by)
    with suite.writing() as session:
        if spelling(new_name) == spelling(name):
            raise InputError("The new category needs a name of its own.")
        cases = _cases_in(session, suite, [name], part)
        new_name = move_part(session, suite, part, new_name, by)
        extend_criteria(session, suite, CategoryList(session, suite).get(name).name, new_name, by)
        suite.note(session, by, "split a category", f"{new_name} from {name}")
        return _refile(session, suite, cases, new_name, by, refile_approved)


def _cases_in(
    session: Session, suite: SuiteStore, names: Collection[str], part: Part | None = None
) -> list[CaseRow]:
    """Return the cases under any name that these categories have had, with their variations."""
    categories = CategoryList(session, suite)
    wanted = {categories.get(name).name for name in names}
    rows = case_rows(session, suite, CaseRow.state.in_(LIVE))
    rows = [row for row in rows if categories.current_name(row.category) in wanted]
    if part is None:
        return rows
    logs = set(part.logs)
    ids = {row.id for row in rows if row.log_key in logs}
    return [row for row in rows if row.id in ids or row.parent_id in ids]


def _refile(
    session: Session, suite: SuiteStore, rows: list[CaseRow], name: str, by: str, approved_too: bool
) -> Refiled:
    rows = [row for row in rows if row.category != name]
    moved = [row for row in rows if approved_too or not row.approved_revision]
    for row in moved:
        row.theme = name if row.theme == row.category else row.theme
        amend(session, suite, row, content(row).edit(category=name), by, "Its category changed.")
    return Refiled(name, len(moved), len(rows) - len(moved))
