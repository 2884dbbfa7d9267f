"""Cases in the store: loading them, adding revisions and recording decisions."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from functools import cache
from itertools import starmap
from typing import Any, Literal

from sqlalchemy import Select, SQLColumnExpression, bindparam, func, select
from sqlalchemy.orm import Session, joinedload, selectinload

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.core.messages import user_texts
from evalcore.core.text import as_text, digest
from evalcore.workspace.cases.differences import Merge, changed_fields, merge
from evalcore.workspace.proposals.suggestion import Suggestion
from evalcore.workspace.store.holdout_filter import IN_SET
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import WAITING, CaseRow, DecisionRow, RevisionRow, State, now
from evalcore.workspace.store.work_queue import WorkQueue

Action = Literal[
    "approved", "rejected", "skipped", "reopened", "undid", "moved to dev", "retired", "verified"
]

REVIEW = WorkQueue("review", CaseRow)

AUTOMATIC = "evalcore"
"""The author name of changes that no person made."""
SYNTHETIC = ("synthetic", "paraphrase", "mutation", "generated")
"""The origins of cases that a machine wrote."""
STARTER = "starter"
"""The origin of adversarial cases that are built around a logged message."""
SIMULATED = "simulated"
"""The origin of a case that was made from a turn of a scenario's run."""
VARIATION = "variation"
"""The key in a variation's metadata that holds its parent, generator and prompt."""
DEFAULT_RUBRIC_GIVEN = "Given the suite's default rubric."
IN_FILE = "the repository"
"""The author of the draft that holds a file's side of a conflict."""
DELETED_IN_FILE = (
    "It was deleted from the exported files. Reject it to retire it, or approve to keep it."
)
PROVENANCE = "provenance"
"""The key in a stored revision that holds its `RevisionSource`."""


@dataclass(frozen=True)
class RevisionSource:
    """Where a revision came from, for later merges.

    The revision was edited from revision `base`, and changed `fields`. `set_aside` means that it
    never became current. `sheet` and `line` locate the spreadsheet row that it was read from.
    `in_file` marks the state of the case in an exported file: see `sync/file_merge.py`.
    """

    base: int | None = None
    sheet: str | None = None
    line: int | None = None
    fields: Sequence[str] = ()
    set_aside: bool = False
    in_file: Literal["present", "deleted"] | None = None


def dev_row(session: Session, suite: SuiteStore, case_id: str) -> CaseRow:
    row = session.scalar(select(CaseRow).filter_by(suite_key=suite.key, id=case_id, split="dev"))
    if row is None or row.held_out or row.state == State.ERASED:
        raise InputError(f"There is no dev case with the id {case_id!r}.")
    return row


def case_rows(session: Session, suite: SuiteStore, *conditions: Any) -> Sequence[CaseRow]:
    """Load cases with their revisions, in the order of the review queue."""
    rows = select(CaseRow).where(CaseRow.suite_key == suite.key, *conditions)
    related = map(selectinload, (CaseRow.revisions, CaseRow.drafts, CaseRow.assignments))
    return session.scalars(rows.order_by(CaseRow.position, CaseRow.key).options(*related)).all()


def contents(
    session: Session, suite: SuiteStore, revision: SQLColumnExpression[Any], *conditions: Any
) -> list[Case]:
    """Read one revision of each matching case, sorted by id. This is faster than loading rows."""
    chosen = select(RevisionRow.content, CaseRow.split, CaseRow.family).join(CaseRow.revisions)
    chosen = chosen.where(CaseRow.suite_key == suite.key, RevisionRow.number == revision)
    cases = starmap(_case, session.execute(chosen.where(*conditions)))
    return sorted(cases, key=lambda case: case.id)


def approved_and_new(session: Session, suite: SuiteStore) -> tuple[list[Case], list[Case]]:
    """Return the approved revisions of the set's cases, and the pending new cases."""
    is_new = CaseRow.state == State.PENDING
    return (
        contents(session, suite, CaseRow.approved_revision, IN_SET),
        contents(session, suite, CaseRow.revision, is_new),
    )


def case_row(session: Session, suite: SuiteStore, case_id: str) -> CaseRow:
    if not (rows := rows_by_ids(session, suite, [case_id])):
        raise InputError(f"There is no case {case_id!r}.")
    return rows[0]


def rows_by_ids(session: Session, suite: SuiteStore, ids: Sequence[str]) -> Sequence[CaseRow]:
    """Load a few cases in one query, with their revisions, drafts and leases, in any order."""
    return session.scalars(_by_ids(), {"suite": suite.key, "ids": ids}).unique().all()


@cache
def _by_ids() -> Select[CaseRow]:
    """Build the statement once, since that takes longer than running it."""
    named = (
        CaseRow.suite_key == bindparam("suite"),
        CaseRow.id.in_(bindparam("ids", expanding=True)),
    )
    related = map(joinedload, (CaseRow.revisions, CaseRow.drafts, CaseRow.assignments))
    return select(CaseRow).where(*named).options(*related)


def content(row: CaseRow, revision: int | None = None) -> Case:
    """Return a revision, by default the current one, with the case's split and family."""
    return _case(revision_row(row, revision or row.revision).content, row.split, row.family)


def _case(stored: dict[str, Any], split: str | None, family: str | None) -> Case:
    fields = {name: value for name, value in stored.items() if name != PROVENANCE}
    return Case.model_validate(fields | {"split": split, "family": family})


def revision_row(row: CaseRow, number: int) -> RevisionRow:
    return next(each for each in row.revisions if each.number == number)


def author_of(row: CaseRow, revision: int) -> str:
    return revision_row(row, revision).by


def source_of(revision: RevisionRow) -> RevisionSource:
    return RevisionSource(**revision.content.get(PROVENANCE, {}))


def revision_with(row: CaseRow, case: Case) -> int | None:
    """Return the number of a revision with the same content as `case`, or None."""
    return next((r.number for r in row.revisions if same(content(row, r.number), case)), None)


def stored_form(case: Case) -> dict[str, Any]:
    """Serialize a case for a revision: without its split and family, which can change."""
    return {
        name: value for name, value in case.to_json().items() if name not in ("split", "family")
    }


def same(a: Case, b: Case) -> bool:
    """Whether two cases have the same content. It compares hashes, since in Python True == 1."""
    return digest(stored_form(a)) == digest(stored_form(b))


def merge_into(row: CaseRow, mine: Case, base: Case, revision: int) -> Merge:
    """Merge an edit of `base` with a revision.

    A default rubric that was added on approval is nobody's edit, so a written rubric overrides it.
    """
    theirs = content(row, revision)
    given = (content(row, r.number).rubric for r in row.revisions if r.why == DEFAULT_RUBRIC_GIVEN)
    if mine.rubric and not base.rubric and theirs.rubric in given:
        base = base.with_fields_of(theirs, ["rubric"])
    return merge(base, mine, theirs)


def suggestions_of(row: CaseRow, case: Case) -> list[Suggestion]:
    """Return a pending case's suggestions, if they were made for its current content, `case`."""
    if row.state in WAITING and row.suggestions and row.suggestions["for"] == case.content_hash:
        return list(map(Suggestion.model_validate, row.suggestions["items"]))
    return []


def require_message(case: Case, before: Case | None = None) -> None:
    """Reject a case with no message, unless it is an edge case or `before` had none either."""

    def lacks_one(each: Case) -> bool:
        return not as_text(each.input).strip() and each.kind != "edge"

    if lacks_one(case) and not (before and lacks_one(before)):
        raise InputError("Write the person's message. Only a case of the kind edge may have none.")


def is_cut_from_log(row: CaseRow) -> bool:
    """Whether a case is a turn of a log. Some only borrow their log's messages."""
    origin = row.revisions[0].content.get("origin")
    return row.log_key is not None and origin not in (STARTER, SIMULATED)


def lineage_of(case: Case) -> dict[str, str]:
    lineage = case.metadata.get(VARIATION)
    return {k: as_text(v) for k, v in lineage.items()} if isinstance(lineage, dict) else {}


def linking_words(case: Case) -> str:
    return " ".join([*user_texts(case.messages), as_text(case.input)]).strip()


def queue_ends(session: Session, suite: SuiteStore) -> tuple[int, int]:
    """Return the positions just before and just after everything in the queue."""
    ends = select(func.min(CaseRow.position), func.max(CaseRow.position))
    first, last = session.execute(ends.filter_by(suite_key=suite.key)).one()
    return (first or 0) - 1, (last or 0) + 1


def revise(
    row: CaseRow, case: Case, by: str, why: str, source: RevisionSource | None = None
) -> None:
    """Add `case` as the current revision, unless its content is unchanged."""
    if case.id != row.id:
        raise InputError("A case's id can't change.")
    if row.revisions:
        case = case.with_fields_of(current := content(row), ["renamed_from"])
        if same(case, current):
            return
        if case.judged_answers and case.own_hash != current.own_hash:
            case = _with_lapsed_verdicts(case, current)
    if row.drafted_by == AUTOMATIC and by != AUTOMATIC:
        row.drafted_by = None  # With a person's work in it, a repair can no longer be withdrawn.
    if source and row.revisions:
        source = replace(source, fields=changed_fields(content(row), case))
    set_current_revision(row, add_revision(row, case, by, why, source))


def _with_lapsed_verdicts(case: Case, before: Case) -> Case:
    """Tie the verdicts that someone wrote by hand to the content that they were given for."""
    unbound = [each for each in before.judged_answers if each.judged_for is None]
    judged = [
        each.model_copy(update={"judged_for": before.own_hash}) if each in unbound else each
        for each in case.judged_answers
    ]
    return case.model_copy(update={"judged_answers": judged})


def set_aside(row: CaseRow, case: Case, base: int, by: str, why: str) -> int:
    """Keep an edit of revision `base` in the history without applying it, and return its number."""
    source = RevisionSource(base, set_aside=True)
    return revision_with(row, case) or add_revision(row, case, by, why, source)


def add_revision(row: CaseRow, case: Case, by: str, why: str, source: RevisionSource | None) -> int:
    """Add a revision without making it the current one, and return its number."""
    number = row.revisions[-1].number + 1 if row.revisions else 1
    stored = stored_form(case) | ({PROVENANCE: asdict(source)} if source else {})
    row.revisions.append(RevisionRow(number=number, content=stored, by=by, why=why))
    return number


def set_current_revision(row: CaseRow, revision: int) -> None:
    """Make an existing revision the current one."""
    case = content(row, revision)
    row.revision, row.words = revision, linking_words(case)
    row.category, row.kind, row.review_by = case.category, case.kind, case.review_by
    row.label = case.expected_label
    findable = case.id, row.words, as_text(case.expected_output), *(f"#{tag}" for tag in case.tags)
    row.search_text = " ".join(findable).casefold()
    lineage = lineage_of(case)
    row.parent_id = lineage.get("parent")
    row.generator = lineage.get("generator") or (case.origin if case.origin in SYNTHETIC else None)


def record(
    session: Session,
    row: CaseRow,
    action: Action,
    by: str,
    reason: str = "",
    *,
    before: dict[str, Any] | None = None,
    at: datetime | None = None,
) -> None:
    """Record a decision. `before` is the snapshot that lets it be undone."""
    decision = DecisionRow(case_key=row.key, revision=row.revision, action=action, by=by)
    decision.reason, decision.before, decision.at = reason, before, at or now()
    session.add(decision)
    if action not in ("reopened", "moved to dev"):  # The current reviewer keeps the lease.
        REVIEW.end_item_leases(row)
