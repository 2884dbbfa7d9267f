"""One queue for every disagreement about a verdict, and the rulings that settle them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from evalcore.core.errors import InputError
from evalcore.workspace.audits.items import (
    LABELS,
    OWN,
    PAIRS,
    VERDICTS,
    JudgeInput,
    Judgement,
    Opinion,
    audit_row,
    awaits_label,
    item_row,
    item_rows,
    judgement,
    judgements,
    majority_of,
    parts_of,
    single_audit_row,
)
from evalcore.workspace.audits.verdicts import criterion_in_case
from evalcore.workspace.cases import lifecycle
from evalcore.workspace.cases.criteria import current_criteria, with_criteria
from evalcore.workspace.cases.judged_answers import Verdict, judge_answer
from evalcore.workspace.cases.records import REVIEW, content, queue_ends
from evalcore.workspace.store.holdout_filter import IN_SET
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import (
    LIVE,
    AuditRow,
    CaseRow,
    ItemRow,
    LabelRow,
    OpinionRow,
    RulingRow,
    State,
)
from evalcore.workspace.store.work_queue import Draft, WorkQueue

FINAL_RULINGS = ("judge-wrong", "label-wrong")
"""The rulings that settle a label. The others say that the case needs revising."""
QUEUE = WorkQueue("disagreements", ItemRow)
RULINGS = {
    "judge-wrong": "The judge was wrong",
    "label-wrong": "The label or check was wrong",
    "rubric-unclear": "The rubric is unclear",
    "expected-outdated": "The expected answer is out of date",
}
"""The last two rulings send the case back for revision."""
DISAGREEMENT_KINDS = {
    "person": "The judge differs from a person",
    "rules": "The judge differs from the rule checks",
    "second judge": "The judge differs from a second judge",
    "trial": "The judge differs from itself across trials",
}


@dataclass(frozen=True)
class Disagreement:
    """A disputed verdict with every opinion of the output, the judge's first.

    `rulings` counts the item's rulings, so that `settle` can detect a concurrent one.
    """

    id: str
    criterion: str | None
    judge_input: JudgeInput
    kinds: list[str]
    views: list[Opinion]
    rulings: int
    ruling: Opinion | None
    note: str
    reviewers_label: str
    """The default label of a ruling on the rubric or the expected answer."""

    @classmethod
    def of(cls, disputed: Judgement, judge: str) -> "Disagreement":
        item, last = disputed.item, disputed.ruling
        return cls(
            item.id,
            disputed.criterion,
            JudgeInput(**item.judge_input | {"rubric": disputed.rubric}),
            disagreement_kinds(disputed),
            views(disputed, judge),
            len(item.rulings),
            Opinion(RULINGS[last.ruling], last.by, last.label, last.note) if last else None,
            QUEUE.note(item),
            _reviewers_label(disputed),
        )


def views(disputed: Judgement, judge: str) -> list[Opinion]:
    """List every opinion, the judge's first. Other automatic verdicts are only overall ones."""
    is_whole = disputed.criterion is None or len(disputed.item.criteria) == 1
    automatic = {
        each.by: Opinion(each.source, each.by, each.verdict, each.reason)
        for each in disputed.item.opinions
        if is_whole
    }
    people = (Opinion("person", by, v.label, v.note, v.rating) for by, v in disputed.votes.items())
    audited = Opinion("judge", judge, disputed.verdict, disputed.reason, disputed.score)
    return [audited, *people, *automatic.values()]


def disagreement_kinds(disputed: Judgement) -> list[str]:
    decided = [view for view in views(disputed, "") if view.verdict in VERDICTS]
    against = {view.source for view in decided if view.verdict != disputed.verdict}
    kinds = [words for source, words in DISAGREEMENT_KINDS.items() if source in against]
    if disputed.is_split:
        kinds.append("Two people differ")
    if {vote.label for vote in disputed.votes.values()} == {"unsure"}:
        kinds.append("People are unsure")
    return kinds


def disagreements(suite: SuiteStore, name: str, *, settled: bool = False) -> list[Disagreement]:
    with suite.reading() as session:
        audit = single_audit_row(session, suite, name)
        return [Disagreement.of(each, audit.judge) for each in _queue(session, audit, settled)]


def outputs_by_id(
    suite: SuiteStore, name: str, ids: Collection[str], criterion: str | None
) -> list[Disagreement]:
    """Return the items with these ids and every opinion of them, settled or not."""
    with suite.reading() as session:
        audit = single_audit_row(session, suite, name)
        items = item_rows(session, audit, ItemRow.id.in_(ids))
        return [Disagreement.of(judgement(item, criterion), audit.judge) for item in items]


def take_next(
    suite: SuiteStore, name: str, reviewer: str, skipped: Sequence[str] = ()
) -> tuple[Disagreement | None, int]:
    """Lease the next open disagreement, with `skipped` ones last. Also return the open count."""
    with suite.writing() as session:
        audit = single_audit_row(session, suite, name)
        waiting = _queue(session, audit, settled=False)
        keys = {each.item.id: each.item.key for each in waiting}
        last = [keys[item_id] for item_id in skipped if item_id in keys]
        item = QUEUE.take_next(
            session, audit.key, require_reviewer(reviewer), [*keys.values()], last
        )
        first = next((each for each in waiting if each.item is item), None)
        return Disagreement.of(first, audit.judge) if first else None, len(waiting)


def save_note(suite: SuiteStore, name: str, item_id: str, reviewer: str, note: str) -> None:
    with suite.writing() as session:
        item = item_row(session, audit_row(session, suite, name), item_id)
        QUEUE.save_draft(item, Draft(require_reviewer(reviewer), note))


def undo(suite: SuiteStore, name: str, reviewer: str) -> str:
    """Undo the reviewer's last ruling, and return its item's id."""

    def revert(ruling: RulingRow) -> tuple[ItemRow, Draft]:
        item = session.get_one(ItemRow, ruling.item_key)
        sent_back = {"id": item.id, "state": State.CHANGE_PENDING, "why": _revision_reason(ruling)}
        case = session.scalar(select(CaseRow).filter_by(suite_key=suite.key, **sent_back))
        if case and case.revision == case.approved_revision and not REVIEW.draft(case):
            lifecycle.cancel_resubmission(session, case, ruling.by)
        if ruling.ruling in FINAL_RULINGS:
            _remember(session, suite, item, ruling, None)
        return item, Draft(ruling.by, ruling.note)

    with suite.writing() as session:
        audit = audit_row(session, suite, name)
        rulings = select(RulingRow).join(ItemRow).where(ItemRow.audit_key == audit.key)
        return QUEUE.undo(session, require_reviewer(reviewer), rulings, revert).id


def settle(
    suite: SuiteStore,
    name: str,
    item_id: str,
    ruling: str,
    by: str,
    note: str = "",
    label: str | None = None,
    seen: int | None = None,
    criterion: str | None = None,
) -> bool:
    """Store a ruling, and return whether it sent a case back for revision.

    `judge-wrong` and `label-wrong` imply the label. Other rulings use `label`, or the reviewers'.
    `criterion` defaults to the first disputed one. `seen` is the ruling count that was shown.
    """
    if ruling not in RULINGS or label not in (*LABELS, None):
        raise InputError(f"A ruling is one of {', '.join(RULINGS)}.")
    with suite.writing() as session:
        item = item_row(session, single_audit_row(session, suite, name), item_id)
        if seen not in (None, len(item.rulings)):
            raise InputError(f"{item.rulings[-1].by} settled this while you were reading it.")
        disputed = judgements([item], criterion)[0] if criterion else _first_disputed(item)
        opposite = "fail" if disputed.verdict == "pass" else "pass"
        implied = {"judge-wrong": opposite, "label-wrong": disputed.verdict}
        row = RulingRow(by=require_reviewer(by), ruling=ruling, note=note.strip(), undone=False)
        row.label = implied.get(ruling) or label or _reviewers_label(disputed)
        row.criterion = disputed.criterion
        item.rulings.append(row)
        QUEUE.drop_draft_and_leases(item)
        same_id = select(CaseRow).filter_by(suite_key=suite.key, id=item_id)
        case = session.scalar(same_id.where(CaseRow.state.in_(LIVE)))
        if ruling in FINAL_RULINGS:
            _remember(session, suite, item, row, row.label)
        if case is None or ruling in FINAL_RULINGS:
            return False
        if content(case).input != item.judge_input["input"]:
            return False  # Imported verdicts can have the ids of unrelated cases.
        lifecycle.resubmit(
            session, case, row.by, _revision_reason(row), queue_ends(session, suite)[0]
        )
        return True


def _remember(
    session: Session, suite: SuiteStore, item: ItemRow, ruling: RulingRow, label: str | None
) -> None:
    """Store a settled label with its case, for its own criterion alone. None removes it."""
    same_id = select(CaseRow).filter_by(suite_key=suite.key, id=item.id)
    row = session.scalar(same_id.where(IN_SET, ~CaseRow.held_out))
    if row is None or session.get_one(AuditRow, item.audit_key).kind != OWN:
        return
    case = with_criteria(content(row, row.approved_revision), current_criteria(session, suite))
    shown, judged = JudgeInput(**item.judge_input), judgement(item, ruling.criterion)
    criterion = criterion_in_case(case, ruling.criterion, judged.rubric)
    if criterion and (case.input, case.expected_output) == (shown.input, shown.reference):
        verdict: Verdict | None = "pass" if label == "pass" else "fail" if label == "fail" else None
        why = "Settled a label in a judge audit."
        judge_answer(
            session, suite, row, shown.response, verdict, ruling.by, why, criterion=criterion
        )


def count_open(suite: SuiteStore) -> int:
    with suite.reading() as session:
        audits = session.scalars(select(AuditRow).filter_by(suite_key=suite.key)).all()
        return sum(
            len(_queue(session, audit, settled=False)) for audit in audits if audit.kind != PAIRS
        )


def _revision_reason(ruling: RulingRow) -> str:
    finding = f"{RULINGS[ruling.ruling]}, {ruling.by} found in an audit of the judge."
    return f"{finding} {ruling.note}".strip()


def _reviewers_label(disputed: Judgement) -> str:
    majority = majority_of(disputed.votes) if disputed.votes else disputed.final
    return majority if majority and majority in VERDICTS else "unsure"


def _disputes(item: ItemRow) -> list[Judgement]:
    """Return an item's per-criterion judgements, and the overall one if that can be disputed."""
    criteria = [each.criterion for each in item.labels] + [each.criterion for each in item.rulings]
    is_labelled_whole = None in criteria
    has_overall = item.criteria and (
        is_labelled_whole or (item.opinions and len(item.criteria) > 1)
    )
    if not has_overall:
        return parts_of(item)
    whole = judgement(item)
    return [*parts_of(item), whole if is_labelled_whole else replace(whole, votes={})]


def _first_disputed(item: ItemRow) -> Judgement:
    parts = _disputes(item)
    return min(parts, key=lambda each: (not disagreement_kinds(each), bool(each.ruling)))


def _queue(session: Session, audit: AuditRow, settled: bool) -> list[Judgement]:
    """Return the open or the settled disagreements, those with a reviewer's label first.

    Items that await a blind label are excluded.
    """
    disputed = or_(
        ItemRow.labels.any((LabelRow.label != ItemRow.verdict) | LabelRow.criterion.is_not(None)),
        ItemRow.opinions.any(OpinionRow.verdict != ItemRow.verdict),
        ItemRow.rulings.any(),
    )
    found = [
        each
        for item in item_rows(session, audit, disputed)
        if not awaits_label(item)
        for each in _disputes(item)
        if bool(each.ruling) == settled and (settled or disagreement_kinds(each))
    ]
    return sorted(found, key=lambda each: not each.votes)
