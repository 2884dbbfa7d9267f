"""One queue for every disagreement about a verdict, and the rulings that settle them."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import or_, select, update
from sqlalchemy.orm import Session

from evalcore.audit.judge.items import (
    LABELS,
    VERDICTS,
    JudgeInput,
    Opinion,
    audit_row,
    awaits_label,
    item_row,
    item_rows,
    standing_labels,
    standing_ruling,
)
from evalcore.errors import InputError
from evalcore.golden.records import content, queue_ends, record, resubmit
from evalcore.store.suites import Suite, require_reviewer
from evalcore.store.tables import AuditRow, CaseRow, ItemRow, LabelRow, OpinionRow, RulingRow
from evalcore.store.tables.base import hand_out

RULINGS = {
    "judge-wrong": "The judge was wrong",
    "label-wrong": "The label or check was wrong",
    "rubric-unclear": "The rubric is unclear",
    "expected-outdated": "The expected answer is out of date",
}
"""The last two send the case back for revision."""
RIVALS = {
    "person": "The judge differs from a person",
    "rules": "The judge differs from the rule checks",
    "second judge": "The judge differs from a second judge",
    "trial": "The judge differs from itself across trials",
}


@dataclass(frozen=True)
class Disagreement:
    """The judge's view comes first. `rulings` counts them all, so that a stale one is noticed."""

    id: str
    material: JudgeInput
    kinds: list[str]
    views: list[Opinion]
    rulings: int
    ruling: Opinion | None
    note: str

    @classmethod
    def of(cls, item: ItemRow, judge: str) -> "Disagreement":
        last = standing_ruling(item)
        ruling = Opinion(RULINGS[last.ruling], last.by, last.label, last.note) if last else None
        material = JudgeInput(**item.material)
        return cls(
            item.id,
            material,
            kinds_of(item),
            views(item, judge),
            len(item.rulings),
            ruling,
            item.note,
        )


def views(item: ItemRow, judge: str) -> list[Opinion]:
    machines = {
        each.by: Opinion(each.source, each.by, each.verdict, each.reason) for each in item.opinions
    }
    people = (
        Opinion("person", each.by, each.label, each.note) for each in standing_labels(item).values()
    )
    return [Opinion("judge", judge, item.verdict, item.reason), *people, *machines.values()]


def kinds_of(item: ItemRow) -> list[str]:
    decided = [view for view in views(item, "") if view.verdict in VERDICTS]
    against = {view.source for view in decided if view.verdict != item.verdict}
    kinds = [words for source, words in RIVALS.items() if source in against]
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
        queue = _queue(session, audit, settled=False)
        for item in queue:
            if item.id in skipped and item.claimed_by == require_reviewer(reviewer):
                item.release()
        order = {item_id: place for place, item_id in enumerate(skipped)}
        mine = hand_out(
            sorted(queue, key=lambda item: order.get(item.id, -1)), require_reviewer(reviewer)
        )
        return Disagreement.of(mine, audit.judge) if mine else None, len(queue)


def save_note(suite: Suite, name: str, item_id: str, note: str) -> None:
    with suite.writing() as session:
        item_row(session, audit_row(session, suite, name), item_id).note = note


def undo(suite: Suite, name: str, reviewer: str) -> str:
    """Take back the reviewer's last ruling, and return its item's id."""
    with suite.writing() as session:
        audit = audit_row(session, suite, name)
        own = select(RulingRow).filter_by(by=require_reviewer(reviewer), undone=False).join(ItemRow)
        last = session.scalar(
            own.where(ItemRow.audit_key == audit.key).order_by(RulingRow.key.desc())
        )
        if last is None:
            raise InputError("There is nothing to undo.")
        held = update(ItemRow).filter_by(audit_key=audit.key, claimed_by=last.by)
        session.execute(held.values(claimed_by=None, claimed_until=None))
        item = session.get_one(ItemRow, last.item_key)
        last.undone, item.note = True, last.note
        item.claim(last.by)
        case = session.scalar(select(CaseRow).filter_by(suite_key=suite.key, id=item.id))
        untouched = case and case.revision == case.approved_revision and not case.draft
        if case and untouched and (case.status, case.why) == ("pending", _why(last)):
            case.status, case.why = "approved", ""
            record(session, case, "undid", last.by, "It had been sent back for revision.")
        return item.id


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
        item.note = ""
        item.release()
        own = select(CaseRow).filter_by(suite_key=suite.key, id=item_id)
        case = session.scalar(own.where(CaseRow.status.in_(["approved", "pending"])))
        if case is None or ruling in ("judge-wrong", "label-wrong"):
            return False
        if content(case).input != item.material["input"]:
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
    """Those with a person come first. An item that awaits a blind label is kept back."""
    disputed = or_(
        ItemRow.labels.any(LabelRow.label != ItemRow.verdict),
        ItemRow.opinions.any(OpinionRow.verdict != ItemRow.verdict),
        ItemRow.rulings.any(),
    )
    items = [
        item
        for item in item_rows(session, audit, disputed)
        if bool(standing_ruling(item)) == settled
        and (settled or kinds_of(item))
        and not awaits_label(item)
    ]
    return sorted(items, key=lambda item: not standing_labels(item))
