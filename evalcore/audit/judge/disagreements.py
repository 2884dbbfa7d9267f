"""One queue for every disagreement about a verdict, and the rulings that settle them."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from evalcore.audit.judge.items import (
    LABELS,
    VERDICTS,
    JudgeInput,
    Opinion,
    audit_row,
    awaits_label,
    current_labels,
    current_ruling,
    item_row,
    item_rows,
)
from evalcore.errors import InputError
from evalcore.golden import lifecycle
from evalcore.golden.lifecycle import resubmit
from evalcore.golden.records import REVIEW, content, queue_ends
from evalcore.store.suites import Suite, require_reviewer
from evalcore.store.tables import (
    LIVE,
    AuditRow,
    CaseRow,
    ItemRow,
    LabelRow,
    OpinionRow,
    RulingRow,
    State,
)
from evalcore.store.work_queue import Draft, WorkQueue

QUEUE = WorkQueue("disagreements", ItemRow)
RULINGS = {
    "judge-wrong": "The judge was wrong",
    "label-wrong": "The label or check was wrong",
    "rubric-unclear": "The rubric is unclear",
    "expected-outdated": "The expected answer is out of date",
}
"""The last two send the case back for revision."""
DISAGREEMENT_KINDS = {
    "person": "The judge differs from a person",
    "rules": "The judge differs from the rule checks",
    "second judge": "The judge differs from a second judge",
    "trial": "The judge differs from itself across trials",
}


@dataclass(frozen=True)
class Disagreement:
    """A disputed verdict, with every opinion of it.

    The judge's view comes first. `rulings` counts them all, so that a stale one is noticed.
    """

    id: str
    judge_input: JudgeInput
    kinds: list[str]
    views: list[Opinion]
    rulings: int
    ruling: Opinion | None
    note: str

    @classmethod
    def of(cls, item: ItemRow, judge: str) -> "Disagreement":
        last = current_ruling(item)
        ruling = Opinion(RULINGS[last.ruling], last.by, last.label, last.note) if last else None
        judge_input = JudgeInput(**item.judge_input)
        return cls(
            item.id,
            judge_input,
            kinds_of(item),
            views(item, judge),
            len(item.rulings),
            ruling,
            QUEUE.note(item),
        )


def views(item: ItemRow, judge: str) -> list[Opinion]:
    machines = {
        each.by: Opinion(each.source, each.by, each.verdict, each.reason) for each in item.opinions
    }
    people = (
        Opinion("person", each.by, each.label, each.note) for each in current_labels(item).values()
    )
    return [Opinion("judge", judge, item.verdict, item.reason), *people, *machines.values()]


def kinds_of(item: ItemRow) -> list[str]:
    decided = [view for view in views(item, "") if view.verdict in VERDICTS]
    against = {view.source for view in decided if view.verdict != item.verdict}
    kinds = [words for source, words in DISAGREEMENT_KINDS.items() if source in against]
    if len({view.verdict for view in decided if view.source == "person"}) > 1:
        kinds.append("Two people differ")
    return kinds


def disagreements(suite: Suite, name: str, *, settled: bool = False) -> list[Disagreement]:
    with suite.reading() as session:
        audit = audit_row(session, suite, name)
        return [Disagreement.of(item, audit.judge) for item in _queue(session, audit, settled)]


def take_next(
    suite: Suite, name: str, reviewer: str, skipped: Sequence[str] = ()
) -> tuple[Disagreement | None, int]:
    """Return one that nobody else holds, and how many are open. Skipped ones come last."""
    with suite.writing() as session:
        audit = audit_row(session, suite, name)
        keys = {item.id: item.key for item in _queue(session, audit, settled=False)}
        last = [keys[item_id] for item_id in skipped if item_id in keys]
        item = QUEUE.take_next(
            session, audit.key, require_reviewer(reviewer), [*keys.values()], last
        )
        return Disagreement.of(item, audit.judge) if item else None, len(keys)


def save_note(suite: Suite, name: str, item_id: str, reviewer: str, note: str) -> None:
    with suite.writing() as session:
        item = item_row(session, audit_row(session, suite, name), item_id)
        QUEUE.save_draft(item, Draft(require_reviewer(reviewer), note))


def undo(suite: Suite, name: str, reviewer: str) -> str:
    """Take back the reviewer's last ruling, and return its item's id."""

    def revert(ruling: RulingRow) -> tuple[ItemRow, Draft]:
        item = session.get_one(ItemRow, ruling.item_key)
        sent_back = {"id": item.id, "state": State.CHANGE_PENDING, "why": _why(ruling)}
        case = session.scalar(select(CaseRow).filter_by(suite_key=suite.key, **sent_back))
        if case and case.revision == case.approved_revision and not REVIEW.draft(case):
            lifecycle.cancel_resubmission(session, case, ruling.by)
        return item, Draft(ruling.by, ruling.note)

    with suite.writing() as session:
        audit = audit_row(session, suite, name)
        rulings = select(RulingRow).join(ItemRow).where(ItemRow.audit_key == audit.key)
        return QUEUE.undo(session, require_reviewer(reviewer), rulings, revert).id


def settle(
    suite: Suite,
    name: str,
    item_id: str,
    ruling: str,
    by: str,
    note: str = "",
    label: str = "unsure",
    seen: int | None = None,
) -> bool:
    """Store a ruling, and say whether it opened a case for revision.

    The first two rulings imply the right label. The others take `label`.
    """
    if ruling not in RULINGS or label not in LABELS:
        raise InputError(f"A ruling is one of {', '.join(RULINGS)}.")
    with suite.writing() as session:
        item = item_row(session, audit_row(session, suite, name), item_id)
        if seen not in (None, len(item.rulings)):
            raise InputError(f"{item.rulings[-1].by} settled this while you were reading it.")
        opposite = "fail" if item.verdict == "pass" else "pass"
        label = {"judge-wrong": opposite, "label-wrong": item.verdict}.get(ruling, label)
        item.rulings.append(
            RulingRow(by=require_reviewer(by), ruling=ruling, label=label, note=note.strip())
        )
        QUEUE.finish(item)
        own = select(CaseRow).filter_by(suite_key=suite.key, id=item_id)
        case = session.scalar(own.where(CaseRow.state.in_(LIVE)))
        if case is None or ruling in ("judge-wrong", "label-wrong"):
            return False
        if content(case).input != item.judge_input["input"]:
            return False  # Imported verdicts can have the ids of unrelated cases.
        resubmit(
            session,
            case,
            require_reviewer(by),
            _why(item.rulings[-1]),
            queue_ends(session, suite)[0],
        )
        return True


def count_open(suite: Suite) -> int:
    with suite.reading() as session:
        audits = session.scalars(select(AuditRow).filter_by(suite_key=suite.key)).all()
        return sum(len(_queue(session, audit, settled=False)) for audit in audits)


def _why(ruling: RulingRow) -> str:
    finding = f"{RULINGS[ruling.ruling]}, {ruling.by} found in an audit of the judge."
    return f"{finding} {ruling.note}".strip()


def _queue(session: Session, audit: AuditRow, settled: bool) -> list[ItemRow]:
    """Return the open or the settled disagreements.

    Those with a person come first. An item that awaits a blind label is kept back.
    """
    disputed = or_(
        ItemRow.labels.any(LabelRow.label != ItemRow.verdict),
        ItemRow.opinions.any(OpinionRow.verdict != ItemRow.verdict),
        ItemRow.rulings.any(),
    )
    items = [
        item
        for item in item_rows(session, audit, disputed)
        if bool(current_ruling(item)) == settled
        and (settled or kinds_of(item))
        and not awaits_label(item)
    ]
    return sorted(items, key=lambda item: not current_labels(item))
